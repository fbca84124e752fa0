"""How long and how many the chains are."""

from pydantic import BaseModel, Field


class Mcmc(BaseModel, frozen=True, extra="forbid"):
    """`warmup` and `draws` are per chain, and each is `thin` steps of the kernel."""

    chains: int = Field(default=4, ge=1, le=256)
    warmup: int = Field(default=300, ge=0, le=1_000_000)
    draws: int = Field(default=1000, ge=4, le=1_000_000)
    thin: int = Field(default=1, ge=1, le=10_000)
    checkpoint_s: float = Field(default=2.0, ge=0)
