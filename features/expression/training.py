"""Train the frontalization and head-pose weights on simulated views of a 3D morphable face."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from .frontalization import POINTS, Shapes, align, regressors

type Faces = Float[np.ndarray, "n 68 3"]

MAX_YAW_DEG, MAX_PITCH_DEG = 38.0, 25.0
DISTANCE_CM = (45.0, 300.0)
# How far one tracker's idea of a point lies from another's. It keeps the map from leaning on exact positions.
TRACKER_BIAS_CM = 0.03
# The ridge penalty, as the standard deviation of landmark noise (in face radii) that it stands for.
FRONTAL_NOISE, POSE_NOISE = 0.004, 0.02


class FaceModel(NamedTuple):
    """A face at the 68 landmarks in centimetres (y up, z forward), with offsets for identity and expression."""

    neutral: Float[np.ndarray, "68 3"]
    identity: Faces
    expression: Faces

    @classmethod
    def load(cls, path: str | Path) -> "FaceModel":
        with np.load(path, allow_pickle=False) as archive:
            return cls(*(archive[name] for name in cls._fields))

    def people(self, rng: np.random.Generator, count: int) -> Faces:
        """Random faces at rest."""
        return self.neutral + np.tensordot(rng.normal(size=(count, len(self.identity))), self.identity, axes=1)

    def expressions(self, rng: np.random.Generator, count: int) -> Faces:
        """Offsets that each mix about five of the model's expressions at random strengths."""
        size = (count, len(self.expression))
        return np.tensordot(rng.random(size) * (rng.random(size) < 5 / size[1]), self.expression, axes=1)


def photograph(
    faces: Faces,
    yaw_deg: np.ndarray | float,
    pitch_deg: np.ndarray | float,
    distance_cm: np.ndarray | float,
    outline: np.ndarray | float = 0.0,
) -> Shapes:
    """The landmarks in a pinhole camera's image, y down, for heads turned to image right and up by these angles.

    Trackers put the far side's jaw points on the outline of the cheek once it hides them. `outline` goes from
    0, where the points stay fixed to the skin, to 1, where they slide all the way.
    """
    yaw, pitch, distance, outline = np.broadcast_arrays(yaw_deg, pitch_deg, distance_cm, outline, np.empty(len(faces)))[
        :4
    ]
    faces = faces - faces.mean(axis=1, keepdims=True)
    # A level slice of the cheek is taken as an ellipse from the jaw point forward to the depth of the mouth.
    jaw = faces[:, :17]
    width, depth = jaw[..., 0].copy(), np.maximum(faces[:, 57:58, 2] - jaw[..., 2], 0)
    tangent = np.tan(np.radians(yaw))[:, None]
    angle = outline[:, None] * np.arctan2(depth * np.abs(tangent), np.abs(width) + 1) * (width * tangent > 0)
    jaw[..., 0] = width * np.cos(angle)
    jaw[..., 2] += depth * np.sin(angle)
    turn = Rotation.from_euler("YX", np.stack([yaw, -pitch], axis=1), degrees=True).as_matrix()
    turned = faces @ turn.transpose(0, 2, 1)
    return turned[..., :2] * [1, -1] / (1 - turned[..., 2:] / distance[:, None, None])


def train_weights(model: FaceModel, views: int = 60_000, seed: int = 0) -> dict[str, np.ndarray]:
    """Ridge regressions from aligned landmarks to `frontal` ones and to head `pose`, and the `mean_face`."""
    rng = np.random.default_rng(seed)
    resting = model.people(rng, views) + TRACKER_BIAS_CM * rng.normal(size=(views, POINTS, 3))
    faces = resting + model.expressions(rng, views)
    pose = rng.triangular(-1, 0, 1, size=(views, 2)) * [MAX_YAW_DEG, MAX_PITCH_DEG]
    distance = 1 / rng.uniform(*np.reciprocal(DISTANCE_CM[::-1]), size=views)
    inputs = regressors(align(photograph(faces, pose[:, 0], pose[:, 1], distance, rng.random(views))).shapes)
    # The target keeps the resting face's origin and size, so an opening jaw does not seem to shrink the eyes.
    rest = align(resting[..., :2] * [1, -1])
    frontal = (faces[..., :2] * [1, -1] - rest.centre[:, None]) / rest.radius[:, None, None]
    return {
        "frontal": _ridge(inputs, regressors(frontal)[:, :-1], FRONTAL_NOISE),
        "pose": _ridge(inputs, pose, POSE_NOISE),
        "mean_face": rest.shapes.mean(axis=0).astype(np.float32),
    }


def _ridge(inputs: np.ndarray, targets: np.ndarray, noise: float) -> np.ndarray:
    penalty = len(inputs) * noise**2 * np.diag([*np.ones(2 * POINTS), 0])
    return np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets).astype(np.float32)
