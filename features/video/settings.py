"""Settings and limits of face following. Importing this loads no video library."""

import pydantic
from pydantic import Field

MAX_PIXELS = 8192 * 4608
MAX_DURATION_S = 24 * 3600.0
MAX_FACES = 16


class Following(pydantic.BaseModel, frozen=True, extra="forbid"):
    """How faces are found and followed.

    Attributes:
        face: Whom to follow when several people are in view, counted from the left from 1. None takes the
            person who is seen most and largest.
        people: How many people the video shows, if that is known. `face` then counts among that many, and shares
            the work with head tracking of the same video.
        smallest_face: The width of the smallest face to look for, as a share of the picture's shorter side.
        min_score: The score of dlib's detector below which a followed face counts as hidden.
        drop_covered: Give no landmarks while something, such as a hand, hides part of the face.
        predictor: A dlib 68-point shape predictor. None takes the one in `face-recognition-models`.
    """

    face: int | None = Field(default=None, ge=1, le=MAX_FACES)
    people: int | None = Field(default=None, ge=1, le=MAX_FACES)
    smallest_face: float = Field(default=0.06, ge=0.015, le=0.5)
    min_score: float = Field(default=-0.2, ge=-1.0, le=3.0)
    drop_covered: bool = True
    predictor: str | None = None
