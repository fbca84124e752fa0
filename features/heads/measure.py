"""The two passes over a video: follow the faces, then track each head."""

from pathlib import Path

import numpy as np
import xarray as xr

from ..errors import InputError
from ..video.decode import probe
from ..video.follow import follow_faces
from ..video.identity import Person, covered, principal
from ..video.settings import Following
from .geometry import Camera
from .settings import HeadTracking
from .shape import FACE_WIDTH_CM, fit_shape
from .stretches import stretches
from .tracker import KeyframeTracker

_FACE_CENTRE = np.array([0.0, 0.0, -5.0])
_SHAPE_VIEWS = 12


def measure_video(path: str | Path, count: int | None, settings: HeadTracking) -> xr.Dataset:
    """What `track_heads` returns, uncached."""
    following = Following(smallest_face=settings.smallest_face, predictor=settings.predictor)
    followed = follow_faces(path, following, count)
    people = principal(followed.people) if count is None else sorted(followed.people[:count], key=lambda p: p.x)
    if count and len(people) < count:
        raise InputError(f"{path} shows {len(people)} face(s), fewer than the {count} people who should be in it.")
    info = probe(path)
    if settings.tracker == "paper":
        from .condensation import CondensationTracker  # JAX takes a while to load

        camera = Camera.of(info.width, info.height, 1.0)  # weak perspective is a camera far away
        trackers = [CondensationTracker(settings.particles, settings.seed) for _ in people]
    else:
        camera = Camera.of(info.width, info.height, settings.field_of_view_deg)
        trackers = [KeyframeTracker(fit_shape(camera.rays(_clearest(person)))) for person in people]

    values = np.full((len(followed.times_s), len(people), 7), np.nan, np.float32)
    for number, stretch in stretches(path, followed, people, camera):
        for index, pose in trackers[number].track(stretch).items():
            size = FACE_WIDTH_CM * camera.focal / pose.apply(_FACE_CENTRE)[2]
            values[stretch.start + index, number, :6] = (
                *pose.angles_deg(),
                *camera.pixels(pose.project(_FACE_CENTRE)),
                size,
            )
    for number, person in enumerate(people):
        gaps = np.linalg.norm(person.points[:, 61:64] - person.points[:, 67:64:-1], axis=-1).mean(1)
        values[person.indices, number, 6] = np.where(covered(person), np.nan, gaps / values[person.indices, number, 5])
    notes = list(followed.notes)
    if others := len(followed.people) - len(people):
        places = ", ".join(f"{person.x:.0f}" for person in people)
        notes.append(
            f"{others} other face(s) are left out. Those seen most and largest are tracked, near x = {places}."
        )
    columns = {"yaw_deg": 0, "pitch_deg": 1, "roll_deg": 2, "size": 5, "mouth_opening": 6}
    return xr.Dataset(
        {name: (("time", "face"), values[..., column]) for name, column in columns.items()}
        | {"centre": (("time", "face", "xy"), values[..., 3:5])},
        {"time": ("time", followed.times_s, {"units": "s"}), "xy": ["x", "y"]},
        {"notes": "\n".join(notes)},
    )


def _clearest(person: Person) -> np.ndarray:
    """Landmarks from frames spread over the video, among those where they are surest."""
    rows = np.flatnonzero(person.doubts <= np.quantile(person.doubts, 0.3))
    return person.points[rows[np.linspace(0, len(rows) - 1, _SHAPE_VIEWS).astype(int)]]
