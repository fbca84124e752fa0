"""Settings of speech detection. Importing this loads no sound library."""

from typing import Literal

import pydantic
from pydantic import Field

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 512
FRAME_S = FRAME_SAMPLES / SAMPLE_RATE
MAX_CHANNELS = 32
SILENT_DB = -120.0


class SpeechDetection(pydantic.BaseModel, frozen=True, extra="forbid"):
    """How sound becomes turns.

    Attributes:
        attribution: What tells speakers apart. "auto" takes the microphones if they differ enough, else the mouths.
        threshold: The voice probability at which speech starts. It ends at half of this.
        min_pause_s: A shorter pause is part of the turn.
        min_turn_s: A shorter turn is dropped.
        padding_s: How far each turn is lengthened at both ends, where speech is too faint to be detected.
        overlap_margin_db: How far a microphone must rise above the expected cross-talk to count as a second speaker.
    """

    attribution: Literal["auto", "microphones", "mouths"] = "auto"
    threshold: float = Field(default=0.15, gt=0, lt=1)
    min_pause_s: float = Field(default=0.5, ge=0, le=5)
    min_turn_s: float = Field(default=0.15, ge=0, le=5)
    padding_s: float = Field(default=0.1, ge=0, le=1)
    overlap_margin_db: float = Field(default=4.0, ge=0, le=60)
