"""The 68 landmarks of one person on every frame of a video."""

from pathlib import Path

import numpy as np
import xarray as xr

from ..errors import InputError
from .follow import follow_faces
from .identity import covered, principal
from .settings import Following


def video_landmarks(path: str | Path, settings: Following = Following(), *, apart: bool = False) -> xr.Dataset:
    """Follow one person through a video. The following is cached, and shared with head tracking.

    With `apart`, the video is decoded in another process, so that a crash there is only an `InputError` here.

    Returns:
        `landmarks(time, point, xy)` in pixels of the upright picture, NaN where that person's face is absent or
        hidden, and `cut(time)`, True on the first frame after a scene cut. The attribute `notes` holds what the
        user should be told, such as who was chosen among several, one sentence a line, and `tracker` names the tracker.
    """
    followed = follow_faces(path, settings, settings.people or (None if settings.face else 1), apart=apart)
    person = followed.people[0]
    if settings.face:
        people = principal(followed.people, settings.people)
        if max(settings.face, settings.people or 0) > len(people):
            raise InputError(
                f"{path} shows {len(people)} face(s), so there is no face {max(settings.face, settings.people or 0)}."
            )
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
    tracker = f"dlib with {Path(settings.predictor).name}" if settings.predictor else "dlib"
    return xr.Dataset(
        {"landmarks": (("time", "point", "xy"), points), "cut": ("time", followed.cuts)},
        {"time": ("time", times_s, {"units": "s"}), "xy": ["x", "y"]},
        {"notes": "\n".join(notes), "tracker": tracker},
    )
