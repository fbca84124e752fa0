"""Which moves the conversation sampler makes."""

from pydantic import BaseModel, Field


class Sampler(BaseModel, frozen=True, extra="forbid"):
    """Every choice samples the same posterior."""

    blocked: bool = True
    """Draw whole paths of the floor and of each gaze. If false, each step is drawn given its two neighbours."""
    joint: bool = True
    """Draw the floor together with the gaze of one person, chosen at random. Needs `blocked`."""
    collapsed: bool = True
    """Add a Metropolis move of each person's yaw means with their gaze summed out. Needs `blocked`."""
    sweeps: int = Field(default=3, ge=1, le=1000)
    """Sweeps per draw. The yaw means move slowly, and recording a draw costs more than a sweep."""
