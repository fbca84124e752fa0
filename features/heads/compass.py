"""A second opinion on how far a head is turned, which does not depend on the frames before.

Matching patches understates real turns. Shading stays with the light and the outline stays with the camera, so part
of each turn passes for a shift; the next keyframe is then laid on the wrong part of the surface, and the error grows.
A mesh read from one picture is a few degrees out, but its errors do not add up. Past about 55° it falls short too, so
it is taken as the least that the head has turned.
"""

import math

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from .geometry import Pose
from .keyframes import View
from .mesh import FACE_HEIGHT_CM, read_meshes

_FROM_DEG = 22.0  # nearer the front the patches do well, and a hand over the mouth misleads the mesh more
_EVERY_DEG, _KEEN_DEG = 8.0, 3.0
# A turn that goes unnoticed leaves the viewpoint where it was, and shows only in that fewer patches are found.
_SURE_SHARE, _POOR_SHARE, _FEWER = 0.7, 0.5, 0.1
# Points of the mesh: pairs that mirror each other (eyes, mouth, temples, cheeks), the forehead, the chin and the nose.
_LEFT, _RIGHT = [33, 133, 61, 234, 93, 127, 70, 205], [263, 362, 291, 454, 323, 356, 300, 425]
_TOP, _BOTTOM, _NOSE = 10, 152, 1
_FIRM_HALF_WIDTH_CM, _FIRM_BELOW_NOSE_CM = 5.0, 1.5  # the outline slides, and the jaw moves


class Compass:
    """Reads one person's bearing: the direction of the camera in the head's axes, like `Pose.viewpoint`."""

    def __init__(self) -> None:
        self._references: list[tuple[np.ndarray, np.ndarray]] = []
        self._level = np.eye(3)
        self._asked = np.zeros((0, 4))  # viewpoints, and the share of patches that was found at each

    def is_due(self, pose: Pose, share: float, keen: bool) -> bool:
        """Whether the head is turned in a way that has not been checked. If so, it counts as checked from now on."""
        if pose.turn_deg() < _FROM_DEG:
            return False
        viewpoint, reach = pose.viewpoint(), math.radians(_KEEN_DEG if keen or share < _POOR_SHARE else _EVERY_DEG)
        shares = self._asked[self._asked[:, :3] @ viewpoint > math.cos(reach), 3]
        if len(shares) and share > min(_SURE_SHARE, shares.min() - _FEWER):
            return False
        self._asked = np.vstack([self._asked, [*viewpoint, share]])
        return True

    def read(self, view: View, pose: Pose) -> np.ndarray | None:
        """The bearing of a head that is roughly at this pose, or None if no face is seen there."""
        if (meshes := read_meshes(view, pose)) is None:
            return None
        if not self._references:
            self._references = [_firm_part(mesh, side) for mesh, side in zip(meshes, (1, -1), strict=True)]
            # Symmetry gives the mesh its own zero of yaw. That of pitch is a convention, and the landmarks set it.
            self._level = cv2.Rodrigues(np.cross(self._bearing(meshes), pose.viewpoint()) * (1, 0, 0))[0]
        return self._level @ self._bearing(meshes)

    def _bearing(self, meshes: np.ndarray) -> np.ndarray:
        total = np.zeros(3)
        for mesh, (firm, reference) in zip(meshes, self._references, strict=True):
            total -= Rotation.align_vectors(mesh[firm] - mesh[firm].mean(0), reference)[0].as_matrix()[2]
        return total / np.linalg.norm(total)


def _firm_part(mesh: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Which points move with the skull, and where they are in the head's axes. A mirrored mesh has `side` -1."""
    across, down = side * (mesh[_RIGHT] - mesh[_LEFT]).sum(0), mesh[_BOTTOM] - mesh[_TOP]
    across /= np.linalg.norm(across)
    down -= across * (across @ down)
    height = np.linalg.norm(down)
    axes = np.column_stack([across, down / height, np.cross(across, down / height)])
    own = (mesh - mesh[_NOSE]) @ axes * FACE_HEIGHT_CM / height
    firm = (np.abs(own[:, 0]) < _FIRM_HALF_WIDTH_CM) & (own[:, 1] < _FIRM_BELOW_NOSE_CM)
    return firm, own[firm] - own[firm].mean(0)
