"""Train the frontalization and head-pose weights on simulated views of a 3D morphable face."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from ...features.expression.frontalization import POINTS, Shapes, align, frontalize, regressors
from ...features.expression.lfm import lfm_pairs

type Faces = Float[np.ndarray, "n 68 3"]

MAX_YAW_DEG, MAX_PITCH_DEG = 38.0, 25.0
DISTANCE_CM = (45.0, 300.0)
# Trackers place the jaw line loosely, and turn a face as if it had another depth. Their errors vary smoothly across
# the face, over about ERROR_REACH_CM. Training with such errors keeps the map from trusting what they get wrong.
JAW_ERROR_CM, DEPTH_ERROR_CM, ERROR_REACH_CM = 0.5, 0.6, 4.0
# The ridge penalty, as the standard deviation of landmark noise (in face radii) that it stands for.
NOISE = 0.02
CALIBRATION_VIEWS = 2000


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
    resting = model.people(rng, views)
    faces = resting + model.expressions(rng, views)
    pose = rng.triangular(-1, 0, 1, size=(views, 2)) * [MAX_YAW_DEG, MAX_PITCH_DEG]
    distance = 1 / rng.uniform(*np.reciprocal(DISTANCE_CM[::-1]), size=views)
    errors = _smooth_errors(rng, model, views)
    camera = (pose[:, 0], pose[:, 1], distance, rng.random(views))
    seen = photograph(faces + errors * [0, 0, DEPTH_ERROR_CM], *camera)
    toward_the_ears = 0.2 + 0.8 * np.abs(np.linspace(-1, 1, 17))
    seen[:, :17] += JAW_ERROR_CM * toward_the_ears[:, None] * errors[:, :17, :2]
    inputs = regressors(align(seen).shapes)

    # The target keeps the resting face's origin and size, so an opening jaw does not seem to shrink the eyes.
    rest = align(resting[..., :2] * [1, -1])
    frontal = (faces[..., :2] * [1, -1] - rest.centre[:, None]) / rest.radius[:, None, None]
    weights = _ridge(inputs, regressors(frontal)[:, :-1])

    # A ridge regression shrinks toward the mean face. Stretch it back until expressions keep their true size.
    gain = 1 / _kept_share(weights, resting[:CALIBRATION_VIEWS], faces[:CALIBRATION_VIEWS])
    mean = inputs.mean(axis=0) @ weights
    weights *= gain
    weights[-1] += (1 - gain) * mean
    # Pose is fitted without the trackers' errors, which would shrink its angles.
    pose_weights = _ridge(regressors(align(photograph(faces, *camera)).shapes), pose)
    trained = {"frontal": weights, "pose": pose_weights, "mean_face": rest.shapes.mean(axis=0)}
    return {name: array.astype(np.float32) for name, array in trained.items()}


def _smooth_errors(rng: np.random.Generator, model: FaceModel, count: int) -> Faces:
    distances = np.linalg.norm(model.neutral[:, None] - model.neutral, axis=-1)
    covariance = np.exp(-0.5 * (distances / ERROR_REACH_CM) ** 2) + 1e-6 * np.eye(POINTS)
    return np.linalg.cholesky(covariance) @ rng.normal(size=(count, POINTS, 3))


def _kept_share(weights: np.ndarray, resting: Faces, faces: Faces) -> float:
    """The slope of the frontalized LFM on the true one, for expressions made straight to the camera."""
    before, after = (photograph(face, 0, 0, np.inf) for face in (resting, faces))
    true = lfm_pairs(before, after) / align(before).radius[:, None]
    found = lfm_pairs(frontalize(align(before).shapes, weights), frontalize(align(after).shapes, weights))
    return float(np.sum(found * true) / np.sum(true * true))


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    penalty = len(inputs) * NOISE**2 * np.diag([*np.ones(2 * POINTS), 0])
    return np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets)
