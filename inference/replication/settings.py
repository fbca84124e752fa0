"""How hard movements are checked."""

from pydantic import BaseModel, Field

MIN_WINDOWS = 100


class Replication(BaseModel, frozen=True, extra="forbid"):
    resamples: int = Field(default=12, ge=2, le=1000)
    """Refits on people drawn with replacement."""
    null_draws: int = Field(default=6, ge=1, le=100)
    """Structureless data sets that are fitted and refitted in the same way."""
    min_stability: float = Field(default=0.5, ge=0, le=1)
    """A movement whose mean Jaccard index with the refits is lower is not reported."""
    windows: int = Field(default=4000, ge=MIN_WINDOWS, le=20_000)
    """The checks use at most this many. With unlimited windows, any cut of any cloud would be stable."""
    fit_windows: int = Field(default=4000, ge=MIN_WINDOWS, le=500_000)
    """The sampler is given at most this many, evenly spread. All windows are labelled from its draws."""
