"""A real talking face laid on a simulated 3D shape and turned by known angles.

It has real skin, blinks and speech, which rendered heads lack. The source's own slight turns count as error.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator, RBFInterpolator
from scipy.ndimage import uniform_filter1d

from shigusa.experiments.rendering.raster import rasterise
from shigusa.experiments.rendering.trials import Trial
from shigusa.experiments.training.frontalization import FaceModel
from shigusa.features.heads.geometry import Camera, Pose, rotation_of
from shigusa.features.video.decode import frames
from shigusa.features.video.landmarks import video_landmarks

_STEADY = [0, 1, 15, 16, 27, 28, 29, 30, 31, 35, 36, 39, 42, 45]  # landmarks that speech does not move
_FRAMES, _SIZE, _MESH = 200, (640, 480), 76  # drawn at twice the final size
_LAMP = np.array([0.3, -0.5, -0.8])


def _similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return cv2.estimateAffinePartial2D(source[_STEADY], target[_STEADY], method=cv2.LMEDS)[0]


def _mask(outline: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """An oval dome (mesh, mesh, 3) around the landmarks `outline`, which passes through the given depths."""
    radii = np.array([(outline[16, 0] - outline[0, 0]) / 2 + 0.9, (outline[8, 1] + 12.5) / 2 + 0.3])
    centre = np.array([(outline[16, 0] + outline[0, 0]) / 2, outline[8, 1] + 0.3 - radii[1]])

    def dome(xy: np.ndarray) -> np.ndarray:
        return 3 - 8.5 * np.clip(1 - ((xy - centre) / radii) ** 2 @ (1, 0.8), 0, 1) ** 0.45

    square = np.stack(np.meshgrid(*[np.linspace(-1, 1, _MESH)] * 2), -1)
    xy = centre + radii * square * (np.abs(square).max(-1) / np.linalg.norm(square, axis=-1))[..., None]
    on_dome = np.concatenate([xy[[0, -1], ::15].reshape(-1, 2), xy[15:-1:15, [0, -1]].reshape(-1, 2)])
    on_dome = np.concatenate([on_dome, [(centre[0], -8.5), (centre[0] - 4.5, 1), (centre[0] + 4.5, 1)]])
    relief = np.concatenate([(depths - dome(outline))[17:60], np.zeros(len(on_dome))])
    spline = RBFInterpolator(np.concatenate([outline[17:60], on_dome]), relief, smoothing=0.05)
    return np.dstack([xy, dome(xy) + spline(xy.reshape(-1, 2)).reshape(_MESH, _MESH)])


def mask_trial(video: Path, ict68: Path, seed: int, most_yaw_deg: float) -> Trial:
    """The face in the video, with a random ICT-FaceKit person's depths, moving freely before a chequered wall."""
    rng = np.random.default_rng(seed)
    landmarks = video_landmarks(video)["landmarks"].values.astype(float)
    seen = np.isfinite(landmarks[:, 0, 0])
    images = [frame.image for frame, keep in zip(frames(video), seen, strict=True) if keep]
    landmarks = uniform_filter1d(landmarks[seen], 7, axis=0)
    face = (FaceModel.load(ict68).people(rng, 1)[0] - (0, 1, 5)) * (1, -1, -1)
    to_cm = _similarity(landmarks[0], 20 * face[:, :2]) / 20
    mask = _mask(landmarks[0] @ to_cm[:, :2].T + to_cm[:, 2], face[:, 2])
    first_pixels = (mask[..., :2] - to_cm[:, 2]) @ np.linalg.inv(to_cm[:, :2]).T
    normals = np.cross(np.gradient(mask, axis=0), np.gradient(mask, axis=1))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-9
    index = np.arange(_MESH**2).reshape(_MESH, _MESH)
    a, b, c, d = (corner.ravel() for corner in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
    triangles, camera = np.concatenate([[a, b, c], [a, c, d]], axis=1), Camera.of(*_SIZE, 40)
    phase = np.linspace(0, 1, _FRAMES)

    def wander(middle: float, reach: float) -> np.ndarray:
        return middle + reach * PchipInterpolator(np.linspace(0, 1, 6), [0, *rng.uniform(-1, 1, 5)])(phase)

    angles = np.column_stack([most_yaw_deg * np.sin(3.4 * np.pi * phase), wander(0, 15), wander(0, 20)])
    positions = np.column_stack([wander(0, 9), wander(0, 2), wander(68, 7)])
    wall = cv2.resize(rng.uniform(50, 200, (9, 12)), _SIZE, interpolation=cv2.INTER_NEAREST)

    def pictures() -> Iterator[np.ndarray]:
        for i in range(_FRAMES):
            source = len(images) - 1 - abs(i % (2 * len(images) - 2) - len(images) + 1)  # to and fro
            follow, pose = _similarity(landmarks[0], landmarks[source]), Pose(rotation_of(*angles[i]), positions[i])
            lit, lit_at_rest = (0.6 + 0.4 * np.maximum(normals @ lamp, 0) for lamp in (_LAMP @ pose.rotation, _LAMP))
            values = np.dstack([first_pixels @ follow[:, :2].T + follow[:, 2], lit / lit_at_rest]).reshape(-1, 3).T
            points = mask.reshape(-1, 3)
            drawn = rasterise(camera.pixels(pose.project(points)), pose.apply(points)[:, 2], triangles, values, _SIZE)
            rows, columns, (x, y, shade) = drawn
            lookup, picture = np.zeros((2, *wall.shape), np.float32), wall.copy()
            lookup[:, rows, columns] = x, y
            picture[rows, columns] = (
                cv2.remap(images[source], lookup[0], lookup[1], cv2.INTER_LINEAR)[rows, columns] * shade
            )
            picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            yield np.clip(picture + rng.normal(0, 2, picture.shape), 0, 255).astype(np.uint8)

    return Trial(pictures(), angles)
