"""The structure of the conversation model."""

from pydantic import BaseModel, Field, InstanceOf

from .streams.cue import Cue


class Model(BaseModel, frozen=True, extra="forbid"):
    """The switches are this package's additions. Otsuka, Yamato and Murase's model has none of them."""

    step_s: float = Field(default=0.5, ge=0.02, le=2.0)
    """The model's time step, whatever the frame rate of the input."""
    directed_dyads: bool = True
    """A dyad has a speaker and an addressee, who behave differently."""
    speech_memory: bool = True
    """The regime drives starting and stopping to speak, not each step's speech afresh."""
    head_turns: bool = True
    """A head holds still or turns toward its target, and there are several ways of looking away. The paper draws each
    step's yaw afresh from one Gaussian per viewer and target."""
    pitch: bool = True
    """Use the head's pitch where the meeting has it. Needs `head_turns`."""
    eyes: bool = True
    """Use the eyes' direction within the head where the meeting has it. Needs `head_turns`."""
    cues: tuple[InstanceOf[Cue], ...] = ()
    """Observed streams of your own."""
