"""The structure of the conversation model."""

from pydantic import BaseModel, Field

MIN_PEOPLE, MAX_PEOPLE = 3, 8


class Model(BaseModel, frozen=True, extra="forbid"):
    """The three switches are this package's additions. Otsuka, Yamato and Murase's model has none of them."""

    step_s: float = Field(default=0.5, ge=0.02, le=2.0)
    """The model's time step, whatever the frame rate of the input."""
    directed_dyads: bool = True
    """A dyad has a speaker and an addressee, who behave differently."""
    speech_memory: bool = True
    """The regime drives starting and stopping to speak, not each step's speech afresh."""
    head_turns: bool = True
    """A head holds still or turns toward its target, and "away" is a mixture of directions. The paper draws each
    step's yaw afresh from one Gaussian per viewer and target."""

    def seats(self, people: int) -> int:
        """Return how many of a viewer's targets have a mean yaw of their own. In the paper "away" has one."""
        return people - self.head_turns
