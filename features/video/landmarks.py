"""The 68 landmarks of one person on every frame of a video."""

from pathlib import Path

import numpy as np
import xarray as xr

from ..cache import cached
from ..errors import InputError
from .settings import Following


def video_landmarks(path: str | Path, settings: Following = Following()) -> xr.Dataset:
    """Follow one person through a video. The result is cached.

    Returns:
        `landmarks(time, point, xy)` in pixels of the upright picture, NaN where that person's face is absent or
        hidden, and `cut(time)`, True on the first frame after a scene cut. The attribute `notes` holds what the
        user should be told, such as who was chosen among several, one sentence a line.
    """
    files = [path, *filter(None, [settings.predictor])]
    return cached("landmarks", files, settings, lambda: _compute(path, settings))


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
    notes, durations_s = list(followed.notes), np.diff(times_s, append=times_s[-1])
    others_s = sum(durations_s[other.indices].sum() for other in followed.people if other is not person)
    if others_s >= 0.3:
        notes.append(
            f"Other faces are in view for {others_s:.1f} s in all. Only the person near x = {person.x:.0f}, first seen "
            f"at {times_s[person.indices[0]]:.1f} s, is followed; the setting `face` chooses, counting from the left."
        )
    return xr.Dataset(
        {"landmarks": (("time", "point", "xy"), points), "cut": ("time", followed.cuts)},
        {"time": ("time", times_s, {"units": "s"}), "xy": ["x", "y"]},
        {"notes": "\n".join(notes)},
    )
