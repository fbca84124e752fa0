"""One person's keyframes: choosing among them, adding to them and searching a picture for them."""

import math

import cv2
import numpy as np

from .adjustment import adjust
from .geometry import Pose
from .keyframes import Keyframe, View, texture_of
from .shape import Surface

LEAST_PATCHES = 8
_MOST_KEYS = 64
_LINK_DEG, _MOST_LINKS = 38.0, 6


class Atlas:
    def __init__(self, shape: np.ndarray, surface: Surface) -> None:
        self.shape, self.surface = shape, surface
        self.keys: list[Keyframe] = []
        self.last_used: dict[Keyframe, int] = {}
        self._grown = False

    def nearest(self, pose: Pose) -> list[tuple[float, Keyframe]]:
        """The keyframes, each with the angle in degrees between its viewpoint and the pose's, nearest first."""
        cosines = np.reshape([key.viewpoint for key in self.keys], (-1, 3)) @ pose.viewpoint()
        return [(math.degrees(math.acos(min(cosines[i], 1))), self.keys[i]) for i in np.argsort(-cosines)]

    def fell_behind(self) -> bool:
        """Whether the patches have been found to understate this person's turns."""
        return any(key.behind for key in self.keys)

    def yaw_error(self) -> float | None:
        """The turn about the head's vertical axis, in radians, at which the keyframes agree with the compass."""
        keys = [(key.pose, key.bearing) for key in self.keys if key.bearing is not None]
        errors = [np.cross(bearing, pose.viewpoint())[1] for pose, bearing in keys]
        weights = [(1 + (pose.turn_deg() / 20) ** 2) ** -2 for pose, _ in keys]
        return float(np.average(errors, weights=weights)) if keys else None

    def add(self, key: Keyframe, frame: int, parent: Keyframe | None) -> None:
        """Keep a keyframe. Patches that its parent should show, but does not, are on something else: a hand, say."""
        if parent:
            expected = key.visible(parent.pose, least_facing=0.55)
            expected[key.match(parent.view(), parent.pose).found] = False
            key.live &= ~expected
        if key.live.sum() < 2 * LEAST_PATCHES:
            return
        near = [other for angle, other in self.nearest(key.pose) if angle < _LINK_DEG]
        # Wide baselines tell the most about depth, so the links are spread over the whole range.
        near = [near[index] for index in np.linspace(0, len(near) - 1, min(len(near), _MOST_LINKS)).astype(int)]
        for other in near:
            self._link(key, other)
            self._link(other, key)
        self.keys.append(key)
        self.last_used[key] = frame
        # At once, because the side of a face is so nearly flat that a wrong depth there can reverse a turn.
        adjust([key, *near], self.shape, (4, 2, 1))
        self._grown = True

    def refine(self) -> bool:
        """Adjust all the keyframes together. False if none has been added since the last time."""
        grown, self._grown = self._grown, False
        if grown:
            adjust(self.keys, self.shape, (2, 1.5, 1, 1))
        return grown

    def prune(self) -> None:
        """Forget the keyframes that have gone unused longest, so that cost does not grow with the video's length."""
        self.keys = sorted(self.keys, key=lambda key: -self.last_used[key])[:_MOST_KEYS]
        self.last_used = {key: self.last_used[key] for key in self.keys}
        for key in self.keys:
            key.links = [link for link in key.links if link[0] in self.last_used][-4 * _MOST_LINKS :]

    def search(self, view: View) -> list[Pose]:
        """The likeliest poses of the head in a view, with no landmarks to go by."""
        scene = texture_of(cv2.resize(view.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2.0)
        found = []
        for key in self.keys:
            zoom = key.pitch / view.pitch / 2
            x, y, width, height = cv2.boundingRect(key.mask)
            small = cv2.resize(key.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            left, top = round(x * zoom), round(y * zoom)
            template = texture_of(small, 2.0)[top : top + round(height * zoom), left : left + round(width * zoom)]
            if template.size and (np.array(template.shape) <= scene.shape).all():
                _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(scene, template, cv2.TM_CCOEFF_NORMED))
                shift = view.origin - key.origin + (np.subtract(corner, (left, top)) * 2 + 0.5) * view.pitch
                found.append((score, key.pose.shifted(shift - (1 / zoom - 1) / 2 * key.pitch)))
        return [pose for score, pose in sorted(found, key=lambda item: -item[0])[:2] if score > 0.35]

    def _link(self, key: Keyframe, other: Keyframe) -> None:
        match = key.match(other.view(), other.pose)
        if len(match.found) >= LEAST_PATCHES:
            key.links.append((other, match))
