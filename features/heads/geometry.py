"""Rigid pose seen through a pinhole camera.

Camera and head share their axes when the face is frontal: x to the right, y down, z away from the camera, in
centimetres. A ray is a point of the picture at unit depth, (x / z, y / z).
"""

import math
from typing import NamedTuple

import cv2
import numpy as np


class Camera(NamedTuple):
    focal: float
    centre: np.ndarray

    @classmethod
    def of(cls, width: int, height: int, field_of_view_deg: float) -> "Camera":
        focal = min(width, height) / 2 / math.tan(math.radians(field_of_view_deg) / 2)
        return cls(focal, np.array([width - 1, height - 1]) / 2)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.centre) / self.focal

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        return rays * self.focal + self.centre


class Pose(NamedTuple):
    """Takes a point p of the head to `rotation @ p + position` before the camera."""

    rotation: np.ndarray
    position: np.ndarray

    def apply(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.position

    def undo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position) @ self.rotation

    def project(self, points: np.ndarray) -> np.ndarray:
        seen = self.apply(points)
        return seen[..., :2] / seen[..., 2:]

    def moved(self, step: np.ndarray) -> "Pose":
        """The pose after a turn about the head's centre (a rotation vector) and a shift, six numbers in all."""
        return Pose(cv2.Rodrigues(step[:3])[0] @ self.rotation, self.position + step[3:])

    def shifted(self, shift: np.ndarray) -> "Pose":
        """The pose that looks the same from the camera, with the head's ray moved by `shift`."""
        position = self.position + np.append(shift, 0) * self.position[2]
        turn = np.cross(self.position, position) / np.linalg.norm(self.position) / np.linalg.norm(position)
        return self.moved(np.concatenate([turn, position - self.position]))

    def step_from(self, other: "Pose") -> np.ndarray:
        turn = cv2.Rodrigues(self.rotation @ other.rotation.T)[0].ravel()
        return np.concatenate([turn, self.position - other.position])

    def viewpoint(self) -> np.ndarray:
        """The direction of the camera from the head, in the head's axes. The face's appearance depends on it alone."""
        return -self.position @ self.rotation / np.linalg.norm(self.position)

    def turn_deg(self) -> float:
        """How far the face is turned from the camera."""
        return math.degrees(math.acos(min(max(-self.viewpoint()[2], -1), 1)))

    def shortfalls(self, viewpoint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two axes (2, 3), and the radians about each by which the head is less turned than the viewpoint says.

        The first axis turns the face further from the camera, and the second turns one ear toward it.
        """
        camera = -self.position / np.linalg.norm(self.position)
        axes = np.cross([self.rotation[:, 2], self.rotation[:, 0] * np.sign(viewpoint[0])], camera)
        axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-9
        return axes, axes @ np.cross(self.rotation @ viewpoint, camera)

    def turned(self, turn: np.ndarray, pivot: np.ndarray) -> "Pose":
        """The pose after a turn (a rotation vector) that leaves one point of the head where it is."""
        rotation = cv2.Rodrigues(turn)[0] @ self.rotation
        return Pose(rotation, self.apply(pivot) - rotation @ pivot)


def angles_of(rotations: np.ndarray) -> np.ndarray:
    """Yaw (nose to the picture's right), pitch (nose up) and roll (clockwise) in degrees, along a new first axis."""
    r = np.moveaxis(rotations, (-2, -1), (0, 1))
    return np.degrees([-np.arctan2(r[0, 2], r[2, 2]), np.arcsin(r[1, 2].clip(-1, 1)), np.arctan2(r[1, 0], r[1, 1])])


def rotation_of(yaw_deg: float, pitch_deg: float, roll_deg: float) -> np.ndarray:
    """The inverse of `angles_of`."""
    yaw, pitch, roll = np.radians(np.diag([-pitch_deg, -yaw_deg, roll_deg]))[[1, 0, 2]]
    return cv2.Rodrigues(yaw)[0] @ cv2.Rodrigues(pitch)[0] @ cv2.Rodrigues(roll)[0]


class Evidence(NamedTuple):
    """Points of the head (n, 3) that were seen along rays (n, 2). `whiten` (n, 2, 2) gives errors unit variance."""

    points: np.ndarray
    rays: np.ndarray
    whiten: np.ndarray


def linearise(turned: np.ndarray, position: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Whitened errors (n, 2) of points at `turned + position`, and the Jacobian (n, 2, 6) for `Pose.moved`."""
    seen = turned + position
    rays = seen[:, :2] / seen[:, 2:]
    scaled = evidence.whiten / seen[:, 2, None, None]
    jacobian = np.empty((len(seen), 2, 6))
    jacobian[..., 3], jacobian[..., 4] = a, b = scaled[..., 0], scaled[..., 1]
    jacobian[..., 5] = c = -(a * rays[:, :1] + b * rays[:, 1:])
    x, y, z = turned.T[..., None]
    jacobian[..., 0], jacobian[..., 1], jacobian[..., 2] = y * c - z * b, z * a - x * c, x * b - y * a
    return np.einsum("nij,nj->ni", evidence.whiten, evidence.rays - rays), jacobian


def robust_weights(errors: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Geman-McClure weights, which let a point that is several standard deviations out count for nothing."""
    return (1 + np.einsum("ni,ni->n", errors, errors) / (3 * scale) ** 2) ** -2


class Solution(NamedTuple):
    """A pose, its precision matrix for `Pose.moved`, and the robust weight that each point was given."""

    pose: Pose
    precision: np.ndarray
    weights: np.ndarray


def solve_pose(evidence: list[Evidence], expected: Pose, precision: np.ndarray, scales: tuple[float, ...]) -> Solution:
    """The pose that best explains the evidence, with a Gaussian prior of the given precision about `expected`.

    There is one Gauss-Newton step for each of `scales`, which narrow the robust function as the fit closes in.
    """
    joined = Evidence(*map(np.concatenate, zip(*evidence, strict=True))) if len(evidence) > 1 else evidence[0]
    pose, offset, normal, weights = expected, np.zeros(6), precision, np.zeros(0)
    for scale in scales:
        errors, jacobian = linearise(joined.points @ pose.rotation.T, pose.position, joined)
        weights = robust_weights(errors, scale)
        weighted = (jacobian * weights[:, None, None]).reshape(-1, 6).T
        normal = weighted @ jacobian.reshape(-1, 6) + precision
        step = np.linalg.solve(normal, weighted @ errors.ravel() - precision @ offset)
        pose, offset = pose.moved(step), offset + step
    return Solution(pose, normal, weights)


def precision_of(turn_deg: float, shift_cm: float, depth_cm: float) -> np.ndarray:
    """The precision matrix of a pose with these standard deviations."""
    return np.diag(np.array([*[math.radians(turn_deg)] * 3, shift_cm, shift_cm, depth_cm]) ** -2.0)
