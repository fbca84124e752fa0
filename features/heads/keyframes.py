"""A keyframe: a picture of the head at a known pose, laid on the face's surface, with patches to find again."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from ..video.sighting import cut_out
from .geometry import Evidence, Pose
from .shape import Surface

PIXELS_PER_CM = 5.8
_SIDE, _GRID = 128, 32  # of the picture, and of the grid on which its depth is kept
_PATCH = 11
_MOST_PATCHES = 100
_LEAST_FACING = 0.3  # the cosine of the steepest angle at which the surface is still used
_RELIEF_SPREAD_CM = (0.7, 1.2)
_BLUNTING = 0.1  # a patch is 2 cm wide, so on the nose and in the eye sockets it sees less relief than there is
_WARY_BLUNTING = 0.25  # patches that fall behind the compass do so by about this share of the turn
_MISMATCH, _WARY_MISMATCH = 0.65, 0.5  # a patch's mean difference from its match, as a share of its own contrast
_FLOOR, _WARY_FLOOR = 0.02, 0.05  # the least contrast that counts as texture, as a share of the brightness
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)


class View(NamedTuple):
    """Part of a frame. Its pixel p lies on the ray `origin + p * pitch`."""

    image: np.ndarray
    origin: np.ndarray
    pitch: float


class Match(NamedTuple):
    """The patches of a keyframe that were found, and the rays on which they were."""

    key: "Keyframe"
    found: np.ndarray
    rays: np.ndarray
    sought: int

    def evidence(self) -> Evidence:
        """When few patches are found the face has changed, and those few have probably slid with the skin too."""
        trust = min(len(self.found) / max(0.8 * self.sought, 1), 1) ** 2
        return Evidence(self.key.points[self.found], self.rays, self.key.whiten[self.found] * trust)


def texture_of(image: np.ndarray, sigma: float = 3.0, floor: float = _FLOOR) -> np.ndarray:
    """Local contrast about 128, which lighting hardly changes."""
    image = image.astype(np.float32)
    mean = cv2.GaussianBlur(image, (0, 0), sigma)
    detail = image - mean
    # The floor keeps the noise and the shading of smooth skin from being enlarged into texture.
    contrast = cv2.sqrt(cv2.blur(detail * detail, (round(3 * sigma) | 1,) * 2) + (floor * (mean + 25)) ** 2)
    return cv2.convertScaleAbs(cv2.divide(detail, contrast), alpha=40, beta=128)


class Keyframe:
    """Patches keep their rays in the keyframe's own camera, so the pose and depths can be corrected later.

    `bearing` is the compass's reading of the picture, and `behind` says that the patches had fallen behind it. A
    `wary` keyframe leaves out faint and changing patches, which on such a face are shading that does not turn with it.
    """

    def __init__(
        self,
        view: View,
        pose: Pose,
        surface: Surface,
        landmarks: np.ndarray | None,
        *,
        bearing: np.ndarray | None = None,
        behind: bool = False,
        wary: bool = False,
    ) -> None:
        self.landmarks, self.bearing, self.behind = landmarks, bearing, behind
        self._floor, self._mismatch = (_WARY_FLOOR, _WARY_MISMATCH) if wary else (_FLOOR, _MISMATCH)
        self.pitch = 1 / (PIXELS_PER_CM * pose.position[2])
        self.origin = pose.project(np.array([0.0, 0.0, -1.5])) - self.pitch * (_SIDE - 1) / 2
        window = np.column_stack([np.eye(2) * self.pitch, self.origin - view.origin]) / view.pitch
        self.image = cut_out(view.image, window, _SIDE, _SIDE)
        self.texture = texture_of(self.image, floor=self._floor)

        cells, covered = self._lay_out(surface, pose)
        centres = (np.indices((_GRID, _GRID))[::-1].reshape(2, -1).T + 0.5) * (_SIDE / _GRID) - 0.5
        self._grid, self._grid_relief = self._rays(centres), cells[..., 0].reshape(-1, 1) - pose.position[2]
        cells = cv2.resize(cells, (_SIDE, _SIDE))
        inside = cut_out(np.pad(np.ones_like(view.image[2:-2, 2:-2]), 2), window, _SIDE, _SIDE)
        usable = cv2.bitwise_and(cv2.resize(covered, (_SIDE, _SIDE)), inside)
        self.mask = cv2.erode(usable, np.ones((5, 5), np.uint8), borderValue=(0,))
        self.mask[cells[..., 1] < _LEAST_FACING] = 0
        corners = cv2.goodFeaturesToTrack(self.texture, _MOST_PATCHES, 0.02, 5.5, mask=self.mask, blockSize=5)
        self.pixels = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)

        at = tuple(self.pixels.astype(int).T[::-1])
        self.rays = self._rays(self.pixels)
        depths, facing, slack = cells[at][:, :3].T.astype(float)
        # The model knows the front of a face much better than its sides, where there may be hair or an ear.
        sideness = pose.undo(self.rays * depths[:, None])[:, 2]
        self.relief_spread = np.interp(sideness, (-3.5, 1.5), _RELIEF_SPREAD_CM) / facing
        weighted = self.rays / self.relief_spread[:, None]
        bulge = depths - self.rays @ np.linalg.lstsq(weighted, depths / self.relief_spread)[0]
        # `stretch` takes a change of the depths to the share by which the bulge out of their plane has grown.
        self.stretch = bulge / self.relief_spread**2 / max(np.square(bulge / self.relief_spread).sum(), 1)
        depths -= bulge * (_WARY_BLUNTING if wary else np.interp(pose.turn_deg(), (15, 30), (_BLUNTING, 0)))
        self.relief = depths - pose.position[2]  # what the face model expects of each depth

        self._normals = cells[at][:, 3:]
        self._contrast = _contrast(self.texture, self.pixels)
        self.whiten = self._whitening(at, slack)
        self.live = np.ones(len(self.pixels), bool)
        self.links: list[tuple[Keyframe, Match]] = []  # where these patches were found in other keyframes
        self.place(pose, depths)

    def place(self, pose: Pose, depths: np.ndarray) -> None:
        self.pose, self.depths = pose, depths
        self.viewpoint = pose.viewpoint()
        self.points = pose.undo(self.rays * depths[:, None])
        self._head_grid = pose.undo(self._grid * (self._grid_relief + pose.position[2]))
        self._head_normals = self._normals @ pose.rotation

    def view(self) -> View:
        return View(self.image, self.origin, self.pitch)

    def visible(self, pose: Pose, least_facing: float = 0.7 * _LEAST_FACING) -> np.ndarray:
        return self.live & (self._head_normals @ pose.viewpoint() > least_facing)

    def match(self, view: View, pose: Pose) -> Match:
        """Find the patches in a view in which the head is near the given pose."""
        sought = np.flatnonzero(self.visible(pose))
        lookup = self._lookup(view, pose)
        moved, mismatch = _flow(self.texture, self._texture(view, lookup), self.pixels[sought], levels=1)
        good = mismatch < self._mismatch * self._contrast[sought]
        return Match(self, sought[good], view.origin + view.pitch * _sample(lookup, moved[good]), len(sought))

    def carry(self, before: View, after: View, pose: Pose) -> Match:
        """Follow the skin under the patches from one frame, where the head has this pose, to the next."""
        sought = np.flatnonzero(self.visible(pose))
        lookup = self._lookup(before, pose)
        first, second = self._texture(before, lookup), self._texture(after, lookup)
        moved, mismatch = _flow(first, second, self.pixels[sought], levels=2)
        good = mismatch < self._mismatch * _contrast(first, self.pixels[sought])
        shift = _sample(lookup, moved[good]) - _sample(lookup, self.pixels[sought[good]])
        return Match(self, sought[good], pose.project(self.points[sought[good]]) + before.pitch * shift, len(sought))

    def _texture(self, view: View, lookup: np.ndarray) -> np.ndarray:
        return texture_of(_unwarp(view, lookup), floor=self._floor)

    def _rays(self, pixels: np.ndarray) -> np.ndarray:
        return np.column_stack([self.origin + self.pitch * pixels.astype(float), np.ones(len(pixels))])

    def _lookup(self, view: View, pose: Pose) -> np.ndarray:
        """For each pixel of the keyframe, the pixel of the view that shows the same point of the head."""
        coarse = (pose.project(self._head_grid) - view.origin) / view.pitch
        return cv2.resize(coarse.reshape(_GRID, _GRID, 2).astype(np.float32), (_SIDE, _SIDE))

    def _lay_out(self, surface: Surface, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """Depth, facing, slack and normal in each cell of the grid, and which cells the surface covers."""
        seen, facing = pose.apply(surface.points), surface.normals @ pose.viewpoint()
        cell = np.floor(((seen[:, :2] / seen[:, 2:] - self.origin) / self.pitch + 0.5) * _GRID / _SIDE).astype(int)
        front = (facing > 0.05) & ((cell >= 0) & (cell < _GRID)).all(1)
        flat = cell[front] @ (1, _GRID)
        values = np.column_stack([seen[:, 2], facing, surface.slack, surface.normals @ pose.rotation.T])[front]
        total = np.bincount(flat, facing[front], _GRID**2)
        sums = np.stack([np.bincount(flat, facing[front] * column, _GRID**2) for column in values.T], -1)
        cells = (sums / np.maximum(total, 1e-9)[:, None]).reshape(_GRID, _GRID, -1)
        covered = total.reshape(_GRID, _GRID) > 0
        nearest = np.asarray(distance_transform_edt(~covered, return_distances=False, return_indices=True))
        return cells[tuple(nearest)].astype(np.float32), covered.astype(np.uint8)

    def _whitening(self, at: tuple[np.ndarray, ...], slack_cm: np.ndarray) -> np.ndarray:
        """A patch is placed well across its edges and badly along them, and skin that moves is placed worse."""
        dx, dy = (cv2.Sobel(self.texture, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        xx, xy, yy = (cv2.blur(product, (_PATCH, _PATCH))[at] for product in (dx * dx, dx * dy, dy * dy))
        structure = np.stack([xx, xy, xy, yy], -1).reshape(-1, 2, 2) + np.eye(2)
        floor = 0.3**2 + (0.6 * slack_cm * PIXELS_PER_CM) ** 2
        covariance = 25 * np.linalg.inv(structure) + floor[:, None, None] * np.eye(2)
        return np.linalg.inv(np.linalg.cholesky(covariance)) / self.pitch


def _contrast(texture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.absdiff(texture, np.full_like(texture, 128)), (_PATCH, _PATCH))[
        tuple(pixels.astype(int).T[::-1])
    ]


def _unwarp(view: View, lookup: np.ndarray) -> np.ndarray:
    return cv2.remap(view.image, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # pyright: ignore


def _sample(lookup: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    if not len(pixels):
        return np.zeros((0, 2))
    return _unwarp(View(lookup, np.zeros(2), 1.0), pixels[None])[0].astype(float)


def _flow(first: np.ndarray, second: np.ndarray, pixels: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each patch went, and its mean absolute difference there (infinite if it was lost)."""
    if not len(pixels):
        return pixels, np.zeros(0)
    moved, status, mismatch = cv2.calcOpticalFlowPyrLK(
        first, second, pixels, pixels.copy(), winSize=(_PATCH, _PATCH), maxLevel=levels, criteria=_CRITERIA
    )
    return moved.reshape(-1, 2), np.where(status.ravel(), mismatch.ravel(), np.inf)
