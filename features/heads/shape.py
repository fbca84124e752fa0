"""One person's face in three dimensions: 68 points fitted to their landmarks, and a surface through them."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator

from ..video.sighting import place_of
from .geometry import Evidence, Pose, linearise, precision_of, robust_weights, rotation_of, solve_pose

FACE_WIDTH_CM = 15.5  # of the detector's box
FACE_CENTRE = np.array([0.0, 0.0, -5.0])

_LANDMARK_NOISE_CM = 0.3
_JAW_NOISE_CM = 1.2  # dlib marks the outline, which slides over the cheek as the head turns
# Forehead, temple, side and cheek of an average adult's left half, where there are no landmarks.
_SKULL = np.array(
    [
        [1.5, -8.0, -5.1],
        [4.5, -8.0, -3.3],
        [6.7, -6.0, 0.0],
        [7.6, -4.0, 4.0],
        [2.5, -11.0, -2.0],
        [5.5, -9.5, 2.0],
        [7.4, 1.0, 4.5],
        [7.2, -2.0, 7.0],
        [5.8, 5.5, 3.0],
        [2.0, 0.0, -4.9],
        [4.4, 0.6, -4.0],
        [6.0, -0.6, -2.2],
        [4.2, 3.6, -3.7],
    ]
)
# Hair at the sides may hang still while the head turns.
_SKULL_SLACK_CM = np.array([0.05, 0.05, 0.05, 0.15, 0.05, 0.1, 0.15, 0.25, 0.25, 0.05, 0.08, 0.05, 0.2])
_EYE_SLACK_CM = 0.25  # the iris and the lids move, though the eye's corners do not


class Surface(NamedTuple):
    """Dense points of the head with their outward normals, and how far expressions move them (cm)."""

    points: np.ndarray
    normals: np.ndarray
    slack: np.ndarray


@functools.cache
def face_model() -> dict[str, np.ndarray]:
    with np.load(Path(__file__).with_name("face_model.npz")) as stored:
        model = {name: stored[name].astype(float) for name in stored}
    noise = np.where(np.arange(68) < 17, _JAW_NOISE_CM, _LANDMARK_NOISE_CM)
    return model | {"whiten": np.eye(2) / np.hypot(noise, model["slack"])[:, None, None]}


def landmark_evidence(shape: np.ndarray, rays: np.ndarray, pose: Pose, trust: float = 1.0) -> Evidence:
    """Landmarks as evidence of a pose near the given one. dlib understates turns, more so the larger they are."""
    trust /= 1 + (pose.turn_deg() / 25) ** 2
    return Evidence(shape, rays, face_model()["whiten"] * (pose.position[2] * trust))


def pose_from_landmarks(shape: np.ndarray, rays: np.ndarray) -> Pose:
    """The pose that landmarks alone give."""
    x, y, size, roll = place_of(rays * 1000)
    ray = np.array([x / 1000, y / 1000, 1])
    facing_camera = rotation_of(-np.degrees(np.arctan(ray[0])), np.degrees(np.arctan(ray[1])), np.degrees(roll))
    pose = Pose(facing_camera, ray * (FACE_WIDTH_CM * 1000 / size + 5))
    return solve_pose([landmark_evidence(shape, rays, pose)], pose, precision_of(60, 30, 100), (20, 8, 3, 1.5, 1)).pose


def fit_shape(views: np.ndarray) -> np.ndarray:
    """The face of the model (68, 3) that best explains one person's landmarks, given as rays (view, 68, 2)."""
    model = face_model()
    shape, modes = model["mean"], model["modes"]
    amounts = np.zeros(len(modes))
    for _ in range(3):
        normal, gradient = np.eye(len(modes)), -amounts
        for rays in views:
            pose = pose_from_landmarks(shape, rays)
            errors, jacobian = linearise(shape @ pose.rotation.T, pose.position, landmark_evidence(shape, rays, pose))
            # dlib repeats its errors from frame to frame, so all the views together count as one.
            root = np.sqrt(robust_weights(errors) / len(views))[:, None]
            by_mode = np.einsum("nij,mnj,ni->nim", jacobian[..., 3:], modes @ pose.rotation.T, root).reshape(136, -1)
            by_pose = np.linalg.qr((jacobian * root[..., None]).reshape(136, 6))[0]
            by_mode -= by_pose @ (by_pose.T @ by_mode)
            normal += by_mode.T @ by_mode
            gradient = gradient + by_mode.T @ (errors * root).ravel()
        amounts = amounts + np.linalg.solve(normal, gradient)
        shape = model["mean"] + np.tensordot(amounts, modes, 1)
    return shape


def surface_of(shape: np.ndarray) -> Surface:
    """A smooth surface through the face's points, from ear to ear and from the jaw line to the hair."""
    model = face_model()
    skull = _SKULL * (np.ptp(shape[:, 0]) / np.ptp(model["mean"][:, 0]), 1, 1)
    known = np.concatenate([shape[:60], skull, skull * (-1, 1, 1)])
    slack = np.concatenate([model["slack"][:60], _SKULL_SLACK_CM, _SKULL_SLACK_CM])
    radius = np.linalg.norm(known, axis=1)
    bearings = np.column_stack([np.arctan2(known[:, 0], -known[:, 2]), np.arcsin(known[:, 1] / radius)])
    around, down = np.meshgrid(np.radians(np.linspace(-134, 134, 135)), np.radians(np.linspace(-62, 62, 83)))
    spline = RBFInterpolator(bearings, np.column_stack([radius, slack]), smoothing=1e-3)
    radius, slack = spline(np.column_stack([around.ravel(), down.ravel()])).T.reshape(2, *around.shape)
    directions = np.stack([np.sin(around) * np.cos(down), np.sin(down), -np.cos(around) * np.cos(down)], -1)
    points = radius[..., None] * directions
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    for eye in (shape[36:42], shape[42:48]):
        slack = np.maximum(slack, _EYE_SLACK_CM * np.exp(-np.square(points - eye.mean(0)).sum(-1) / 2))
    # The neck does not turn with the head.
    neck = down > np.interp(np.abs(around), np.radians([0, 50, 115, 134]), np.radians([60, 52, 25, 12]))
    return Surface(points[~neck], normals[~neck], slack[~neck].clip(0.02))
