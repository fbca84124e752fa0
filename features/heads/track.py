"""The head pose of each person on every frame of a video."""

import logging
from pathlib import Path

import xarray as xr

from ..cache import cached
from ..errors import InputError
from ..video.isolation import call_apart
from ..video.settings import MAX_FACES
from .settings import HeadTracking
from .weights import face_mesh_weights

logger = logging.getLogger(__name__)


def track_heads(path: str | Path, people: int | None = None, settings: HeadTracking = HeadTracking()) -> xr.Dataset:
    """Track the heads in a video. The result is cached.

    Args:
        path: The video.
        people: How many people it shows. None counts them, leaving out passers-by.
        settings: The tracker and its settings.

    Returns:
        `yaw_deg` (nose to the picture's right), `pitch_deg` (nose up) and `roll_deg` (clockwise) over `(time, face)`,
        with faces from left to right; the face's `centre` and `size` in pixels; and `mouth_opening`, the gap between
        the lips in face widths. All are NaN where the head is lost, and the last also where dlib has no landmarks.
    """
    if people is not None and not 1 <= people <= MAX_FACES:
        raise InputError(f"{path}: from 1 to {MAX_FACES} people can be tracked in one video, not {people}.")

    def compute() -> xr.Dataset:
        if settings.tracker == "keyframes":
            face_mesh_weights()  # if they cannot be had, say so before the long first pass
        return call_apart(f"{__package__}.measure:measure_video", path, people, settings)

    result = cached("heads", [path, *filter(None, [settings.predictor])], [people, settings], compute)
    for note in result.attrs["notes"].splitlines():
        logger.warning("%s: %s", path, note)
    return result
