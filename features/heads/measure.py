"""The two passes over a video: follow the faces, then track each head."""

from pathlib import Path

import numpy as np
import xarray as xr
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..video.ahead import read_ahead, single_threaded
from ..video.decode import probe
from ..video.follow import follow_faces
from ..video.identity import Person, covered, principal, unsureness
from ..video.settings import Following
from .atlas import Atlas
from .geometry import Camera, angles_of
from .settings import HeadTracking
from .shape import FACE_CENTRE, FACE_WIDTH_CM, fit_shape, pose_from_landmarks
from .stretches import stretches
from .tracker import KeyframeTracker

_SHAPE_VIEWS, _FORWARD_VIEWS = 12, 50


def measure_video(path: str | Path, count: int | None, settings: HeadTracking) -> xr.Dataset:
    """What `track_heads` returns, uncached."""
    following = Following(smallest_face=settings.smallest_face, predictor=settings.predictor)
    followed = follow_faces(path, following, count)
    people = principal(followed.people, count)
    if count and len(people) < count:
        raise InputError(f"{path} shows {len(people)} face(s), fewer than the {count} people who should be in it.")
    notes = list(followed.notes)
    if others := len(followed.people) - len(people):
        places = ", ".join(f"{person.x:.0f}" for person in people)
        notes.append(f"{others} other face(s) are left out. Those tracked, seen most and largest, are at x = {places}.")

    info = probe(path)
    if settings.tracker == "paper":
        from .condensation import CondensationTracker  # JAX takes a while to load

        camera = Camera.of(info.width, info.height, 1.0)  # weak perspective is a camera far away
        trackers = [CondensationTracker(settings.particles, settings.seed) for _ in people]
    else:
        camera = Camera.of(info.width, info.height, settings.field_of_view_deg)
        shapes = [fit_shape(camera.rays(person.points[_surest(person)])) for person in people]
        trackers = [KeyframeTracker(shape) for shape in shapes]

    size = len(followed.times_s), len(people)
    rotations, faces = np.full((*size, 3, 3), np.nan, np.float32), np.full((*size, 3), np.nan, np.float32)
    with single_threaded():
        for number, stretch in read_ahead(stretches(path, followed, people, camera), 1):
            for index, pose in trackers[number].track(stretch).items():
                at = stretch.start + index, number
                rotations[at], faces[at] = pose.rotation, pose.apply(FACE_CENTRE)
    for number, tracker in enumerate(trackers):
        if isinstance(tracker, KeyframeTracker):
            rotations[:, number] @= _forward(rotations[:, number], people[number], tracker.atlas, camera)

    widths, openings = FACE_WIDTH_CM * camera.focal / faces[..., 2], np.full(size, np.nan, np.float32)
    for number, person in enumerate(people):
        gaps = np.linalg.norm(person.points[:, 61:64] - person.points[:, 67:64:-1], axis=-1).mean(1)
        openings[person.indices, number] = np.where(covered(person), np.nan, gaps / widths[person.indices, number])
    yaw, pitch, roll = angles_of(rotations)
    series = {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll, "size": widths, "mouth_opening": openings}
    centres = camera.pixels(faces[..., :2] / faces[..., 2:]).astype(np.float32)
    return xr.Dataset(
        {"centre": (("time", "face", "xy"), centres)} | {k: (("time", "face"), v) for k, v in series.items()},
        {"time": ("time", followed.times_s, {"units": "s"}), "xy": ["x", "y"]},
        {"notes": "\n".join(notes), "focal_px": camera.focal},
    )


def _surest(person: Person) -> np.ndarray:
    """Rows spread over the video, among those where the landmarks are surest."""
    return _spread(np.flatnonzero(person.doubts <= np.quantile(person.doubts, 0.3)), _SHAPE_VIEWS)


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)]


def _forward(rotations: np.ndarray, person: Person, atlas: Atlas, camera: Camera) -> np.ndarray:
    """The turn of the head's axes that makes the track agree, on average, with the landmarks of frontal frames.

    Matching gives only changes of pose. Without this, zero would rest on the few frames that became keyframes.
    The zero of yaw is the compass's, since dlib leans to one side and takes a turned face for a nearly frontal one.
    """
    rows = _spread(np.flatnonzero(np.isfinite(rotations[person.indices, 0, 0])), _FORWARD_VIEWS)
    if not len(rows):
        return np.eye(3)
    poses = [pose_from_landmarks(atlas.shape, camera.rays(points)) for points in person.points[rows]]
    offsets = Rotation.from_matrix(rotations[person.indices[rows]].mT @ [pose.rotation for pose in poses])
    turns_deg = np.array([pose.turn_deg() for pose in poses])
    flaws = unsureness(person)[rows].clip(1) * (1 + (turns_deg / 20) ** 2) * (1 + (offsets.magnitude() / 0.2) ** 2)
    pitch, yaw, roll = offsets.mean(flaws**-2).as_rotvec()
    return Rotation.from_rotvec([pitch, yaw if (error := atlas.yaw_error()) is None else error, roll]).as_matrix()
