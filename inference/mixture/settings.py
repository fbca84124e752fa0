"""Which moves make up one step of the mixture's sampler."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

VISITS_PER_STEP = 25_000
# With this many scans a step, real strata of under 1,000 windows settle in half of the default warm-up.
WARMUP_SCANS = 13
# From here up, the large clusters set hard. Warm-up then prunes them.
LARGE_STRATUM = 1500
# The numbers of warm-up steps left at which a large stratum's clusters are pruned.
PRUNE_AT = (80, 30)


class Sampler(BaseModel, frozen=True, extra="forbid"):
    scans: int | None = Field(default=None, ge=0, le=1000)
    """Sweeps of Algorithm 1 in a step. None gives a step about the same work whatever the number of windows.
    Round clusters then make none, since beside the Hamiltonian move they add nothing."""
    antithetic: bool = True
    """Make each visit of a sweep leave the window's label as often as it can, instead of drawing the label afresh."""
    prune: bool = True
    """In a large stratum, have warm-up try leaving out each large cluster."""
    sign_flip: bool = True
    leapfrogs: int = Field(default=4, ge=0, le=1000)
    """The length of the Hamiltonian move on round clusters, which has the labels summed out. 0 leaves it out."""
    vectorised: int = Field(default=1, ge=0, le=1000)
    """Vectorised sweeps in a step. They are the only move on the labels under a prior that is not conjugate."""
    kmeans_start: bool = True
    """Start each chain from its own run of k-means, and not from uniform labels as the paper does."""

    @model_validator(mode="after")
    def _moves_labels(self) -> Self:
        if self.scans == 0 and not self.vectorised:
            raise ValueError("a step needs scans or vectorised, or the labels never move")
        return self

    def scans_for(self, windows: int, warmup: bool = False) -> int:
        most = WARMUP_SCANS if warmup else 32
        return min(max(VISITS_PER_STEP // windows, 7), most) if self.scans is None else self.scans
