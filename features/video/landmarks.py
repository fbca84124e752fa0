"""The 68 landmarks of one person on every frame of a video."""

import logging
from pathlib import Path

import numpy as np
import xarray as xr

from ..cache import cached
from ..errors import InputError
from .settings import Following

log = logging.getLogger(__name__)


def video_landmarks(path: str | Path, settings: Following = Following()) -> xr.Dataset:  # noqa: B008
    """Follow one person through a video. The result is cached.

    Returns:
        `landmarks(time, point, xy)` in pixels of the upright picture, NaN where that person's face is absent or
        hidden, and `cut(time)`, True on the first frame after a scene cut.
    """
    files = [path, *filter(None, [settings.predictor])]
    result = cached("landmarks", files, settings, lambda: _compute(path, settings))
    warn_if_truncated(path, result)
    if result.attrs["others_s"] >= 0.5:
        log.warning(
            "%s shows other faces, for %.1f s in all. Only the person near x = %.0f, seen from %.1f s, is followed%s.",
            path,
            result.attrs["others_s"],
            result.attrs["face_x"],
            result.attrs["first_seen_s"],
            "" if settings.face else "; the setting `face` chooses another, counting from the left",
        )
    return result


def warn_if_truncated(path: str | Path, result: xr.Dataset) -> None:
    """Tell the user when a result's frames end well before the time that the file declares."""
    times_s, declared_s = result["time"].values, result.attrs["declared_s"]
    if declared_s - times_s[-1] > 0.5 + np.diff(times_s).max(initial=0):
        log.warning("%s may be truncated: its frames end at %.1f s of %.1f s.", path, times_s[-1], declared_s)


def _compute(path: str | Path, settings: Following) -> xr.Dataset:
    # Imported here, so that a cached result loads no video library.
    from .follow import follow_faces
    from .identity import covered, principal

    followed = follow_faces(path, settings, wanted=None if settings.face else 1)
    person = followed.people[0]
    if settings.face:
        people = principal(followed.people)
        if settings.face > len(people):
            raise InputError(f"{path} shows {len(people)} face(s), so there is no face {settings.face}.")
        person = people[settings.face - 1]
    times_s = followed.times_s
    points = np.full((len(times_s), 68, 2), np.nan, np.float32)
    points[person.indices] = person.points
    if settings.drop_covered:
        points[person.indices[covered(person)]] = np.nan
    durations_s = np.diff(times_s, append=times_s[-1])
    return xr.Dataset(
        {"landmarks": (("time", "point", "xy"), points), "cut": ("time", followed.cuts)},
        {"time": ("time", times_s, {"units": "s"}), "xy": ["x", "y"]},
        {
            "declared_s": followed.declared_s,
            "face_x": person.x,
            "first_seen_s": times_s[person.indices[0]],
            "others_s": sum(durations_s[other.indices].sum() for other in followed.people if other is not person),
        },
    )
