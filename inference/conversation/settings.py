"""Which moves the conversation sampler makes."""

from pydantic import BaseModel, Field

from ...models.conversation.meeting import Meeting


class Sampler(BaseModel, frozen=True, extra="forbid"):
    """Every choice samples the same posterior."""

    blocked: bool = True
    """Draw whole paths of the floor and of each gaze. If false, each step is drawn given its two neighbours."""
    sweeps: int | None = Field(default=None, ge=1, le=1000)
    """Sweeps per draw. None is 3 with heads, whose means move slowly, and 1 without."""
    seating: bool = True
    """After a fit with heads, try other seating orders in short chains of their own."""

    def sweeps_for(self, meeting: Meeting) -> int:
        return self.sweeps or (3 if "yaw_deg" in meeting.values else 1)
