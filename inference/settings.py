"""How long and how many the chains are."""

from typing import Annotated

from pydantic import BaseModel, Field

type Seed = Annotated[int, Field(ge=0, lt=2**63, strict=True)]

WARMUP, WARMUP_FROM_START = 200, 50


class Mcmc(BaseModel, frozen=True, extra="forbid"):
    """`warmup` and `draws` are per chain, and each is `thin` steps of the kernel."""

    chains: int = Field(default=4, ge=1, le=256)
    warmup: int | None = Field(default=None, ge=0, le=1_000_000)
    """None is the sampler's own: 50 for round clusters from given labels, 100 for a conversation, otherwise 200."""
    draws: int | None = Field(default=None, ge=4, le=1_000_000)
    """None starts with 250, and adds a third or a half at a time until the chains agree, up to 16,000."""
    thin: int = Field(default=1, ge=1, le=10_000)
    checkpoint_s: float = Field(default=2.0, ge=0)

    @property
    def discarded(self) -> int:
        return WARMUP if self.warmup is None else self.warmup

    def lengths(self) -> list[int]:
        """The numbers of draws at which sampling may stop."""
        return [self.draws] if self.draws else [first * 2**n for n in range(7) for first in (250, 375)][:-1]
