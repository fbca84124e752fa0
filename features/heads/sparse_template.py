"""What the paper's tracker takes from pictures: its sparse templates, and the head region.

Otsuka, Yamato & Murase, "Modeling and Probabilistic Inference of Conversation Structures in Multiparty
Face-to-face Setting Based on Visual Head Tracking", sections 3.3 and 3.4.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from .geometry import Pose
from .keyframes import View

HEAD_CENTRE = np.array([0.0, 0.0, 3.0])  # where the head turns, in the face model's axes
DEPTH_OFFSET_CM = 8.0  # from there to the plane of the face
POINTS = 192
_HALF_WIDTH_CM, _TOP_CM, _BOTTOM_CM = 5.5, -6.0, 6.5  # brows to lower lip
_MOUTH_CM = 2.5  # the partial template ends above this
_STEP_CM = 0.1  # about 14,000 pixels in all, of which the points are 1.4%
_DIPOLE_CM = 0.35  # from a boundary to each pole
_MEMORY = 0.8  # of the accumulated differences, per frame


class Templates(NamedTuple):
    """Points about the head's centre, their brightness J, and which belong to each template (the base one first)."""

    points: Float[np.ndarray, "point 3"]
    brightness: Float[np.ndarray, " point"]
    members: Float[np.ndarray, "template point"]


def smoothed(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1.0)


def make_templates(view: View, pose: Pose) -> Templates:
    """Cut a flat template from a face at a known pose. Half its points are extrema, and half are poles of dipoles."""
    x, y = np.meshgrid(np.arange(-_HALF_WIDTH_CM, _HALF_WIDTH_CM, _STEP_CM), np.arange(_TOP_CM, _BOTTOM_CM, _STEP_CM))
    plane = np.stack([x, y, np.full_like(x, -DEPTH_OFFSET_CM)], -1)
    lookup = ((pose.project(plane + HEAD_CENTRE) - view.origin) / view.pitch).astype(np.float32)
    picture = cv2.remap(smoothed(view.image), lookup[..., 0], lookup[..., 1], cv2.INTER_LINEAR)
    laplacian = cv2.Laplacian(cv2.GaussianBlur(picture, (0, 0), 2.5), cv2.CV_32F)

    block = np.ones((3, 3), np.uint8)
    extreme = (picture == cv2.dilate(picture, block)) | (picture == cv2.erode(picture, block))
    extrema = _spread_out(np.abs(laplacian) * extreme, POINTS // 2, 3)
    slope = np.stack([cv2.Sobel(picture, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))], -1)
    steepness = np.linalg.norm(slope, axis=-1)
    zero_crossing = (cv2.dilate(laplacian, block) > 0) & (laplacian <= 0)
    boundary = _spread_out(steepness * zero_crossing, (POINTS - len(extrema)) // 2, 7)
    across: Any = (slope / (steepness[..., None] + 1e-6))[boundary[:, 1], boundary[:, 0]] * _DIPOLE_CM / _STEP_CM
    chosen = np.rint(np.concatenate([extrema, boundary + across, boundary - across])).astype(int)
    chosen = np.resize(chosen, (POINTS, 2))  # repeats a few, so that every person shares one compiled filter
    at = chosen[:, 1].clip(0, x.shape[0] - 1), chosen[:, 0].clip(0, x.shape[1] - 1)
    members = np.stack([np.ones(POINTS), y[at] < _MOUTH_CM])
    return Templates(plane[at].astype(np.float32), picture[at].clip(1), members.astype(np.float32))


def _spread_out(strength: np.ndarray, most: int, spacing: int) -> np.ndarray:
    """The strongest pixels (x, y) that lie at least `spacing` apart."""
    strength, chosen = strength.astype(np.float32), []
    while len(chosen) < most and (peak := cv2.minMaxLoc(strength))[1] > 0:
        chosen.append(peak[3])
        cv2.circle(strength, peak[3], spacing, (0,), -1)
    return np.array(chosen, int).reshape(-1, 2)


class HeadRegion:
    """The part of the picture that has been moving, from accumulated differences between frames."""

    def __init__(self, image: np.ndarray) -> None:
        self._previous: Any = image
        self._moved: Any = np.zeros_like(image)
        self._mask = np.ones(image.shape, np.uint8)

    def update(self, image: np.ndarray) -> np.ndarray:
        change: Any = cv2.absdiff(image, self._previous)
        difference = (change - 3).clip(0)  # less than this is noise
        self._previous, self._moved = image, _MEMORY * self._moved + difference
        moving = self._moved > max(0.1 * float(self._moved.max()), 5)
        # Smooth skin shows no difference, so each row is filled between its ends. At rest, the last region stays.
        if moving.sum() > 300:
            rows: Any = cv2.dilate(moving.astype(np.uint8), np.ones((9, 1), np.uint8))
            self._mask = np.maximum.accumulate(rows, 1) & np.maximum.accumulate(rows[:, ::-1], 1)[:, ::-1]
        return self._mask
