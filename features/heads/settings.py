"""Settings of head tracking. Importing this loads no video library."""

from typing import Literal

import pydantic
from pydantic import Field

from ..video.settings import Following


class HeadTracking(pydantic.BaseModel, frozen=True, extra="forbid"):
    """How head pose is measured.

    Attributes:
        tracker: "keyframes" matches each frame to pictures of the person on a face-shaped surface. "paper" is the
            Sparse Template Condensation tracker of Otsuka, Yamato & Murase.
        field_of_view_deg: The camera's angle of view across the picture's shorter side. It corrects the pose of a
            face that is off centre. The paper's tracker does not use it.
        smallest_face: The width of the smallest face to look for, as a share of the picture's shorter side.
        predictor: A dlib 68-point shape predictor. None takes the one in `face-recognition-models`.
        particles: The number of particles in the paper's tracker.
        seed: The seed of the paper's tracker. The default tracker draws no random numbers.
    """

    tracker: Literal["keyframes", "paper"] = "keyframes"
    field_of_view_deg: float = Field(default=40.0, ge=1.0, le=120.0)
    smallest_face: float = Field(default=Following().smallest_face, ge=0.015, le=0.5)
    predictor: str | None = None
    particles: int = Field(default=2000, ge=100, le=100_000)
    seed: int = Field(default=0, ge=0, lt=2**32)
