"""The default head tracker: each frame is matched to keyframes of the same head.

Tracking grows outward from the clearest, most frontal frame of a stretch, both forward and backward in time, and
always where it is surest. So keyframes are made from clean frames first, and the direction of time does not matter.
"""

import heapq
import itertools
from typing import NamedTuple

import numpy as np

from .adjustment import compass_error
from .atlas import LEAST_PATCHES, Atlas
from .compass import Compass
from .geometry import Evidence, Pose, precision_of, solve_pose
from .keyframes import Keyframe, Match
from .shape import FACE_CENTRE, FACE_WIDTH_CM, landmark_evidence, pose_from_landmarks, surface_of
from .stretches import Stretch

_KEY_SPACING_DEG = 11.0
_MATCH_WITHIN_DEG = 30.0
# The share of a keyframe's patches that are found where the pose puts them.
_ENOUGH, _GOOD, _HELD = 0.6, 0.35, 0.15
_ROUGH = precision_of(10, 5, 15)  # a pose from landmarks, from a search, or from the next frame before any matching
_SLIP = np.linalg.inv(precision_of(0.7, 0.1, 0.5))  # the covariance of what carrying a pose one frame cannot know
_SWAY = precision_of(2, 0.4, 1)  # from one frame to the next, of a head that is nearly at rest
_CLOSE_IN, _POLISH = (8, 4, 1.5, 1), (4, 1.5, 1)
_FRONTAL = 0.2  # the lopsidedness of a face turned about 20°
_SEARCH_EVERY_S = 0.2
_NEW_LOOK_EVERY_S = 1.0
_MOST_NEW_KEYS = 64  # in one stretch


class _Step(NamedTuple):
    """How one frame was solved, kept so that it can be solved again once the keyframes have been adjusted."""

    pose: Pose
    matches: list[Match]
    share: float
    parent: int | None = None
    motion: np.ndarray = np.zeros(6)
    precision: np.ndarray = _ROUGH

    def is_steady(self) -> bool:
        """Whether most patches were found, and the head is no further from the frame before than it may sway."""
        return self.share >= _ENOUGH and self.motion @ _SWAY @ self.motion < 1


class KeyframeTracker:
    """Tracks one person, stretch after stretch."""

    def __init__(self, shape: np.ndarray) -> None:
        self.atlas, self.compass = Atlas(shape, surface_of(shape)), Compass()

    def track(self, stretch: Stretch) -> dict[int, Pose]:
        """The pose in each frame of the stretch in which the head was found."""
        growth = _Growth(self.atlas, self.compass, stretch)
        growth.run()
        poses = growth.solve_again() if self.atlas.refine() else {i: step.pose for i, step in growth.steps.items()}
        self.atlas.prune()
        return poses


class _Growth:
    def __init__(self, atlas: Atlas, compass: Compass, stretch: Stretch) -> None:
        self.atlas, self.compass, self.stretch = atlas, compass, stretch
        self.steps: dict[int, _Step] = {}
        self.frontier: list[tuple[bool, float, int, int, _Step]] = []
        self.order = itertools.count()
        self.new_looks_s: list[float] = []
        self.most_keys = len(atlas.keys) + _MOST_NEW_KEYS

    def run(self) -> None:
        """Solve the plainly visible frames first, then those between them, then whatever can still be found."""
        stretch, seeds = self.stretch, self.stretch.frontal_first()
        for index in filter(stretch.is_clear, seeds):
            if index not in self.steps and (not self.atlas.keys or stretch.lopsidedness(index) < _FRONTAL):
                step = self._from_landmarks(index)
                # Landmarks that no keyframe bears out wait until the neighbouring frames have had their say.
                if not self.atlas.keys or step.share >= _HELD:
                    self._offer(index, step)
                    self._grow(clear_only=True)
        self._grow()
        for index in seeds:
            if index not in self.steps:
                step = self._from_landmarks(index)
                if step.share >= _HELD or stretch.is_clear(index):
                    self._offer(index, step)
                    self._grow()
        searched_s = -np.inf
        for index, time_s in enumerate(stretch.times_s):
            if index not in self.steps and self.atlas.keys and time_s - searched_s >= _SEARCH_EVERY_S:
                searched_s = time_s
                for pose in self.atlas.search(stretch.views[index]):
                    step = self._settle(index, pose)
                    if step.share >= _GOOD and not self._is_another(index, step.pose):
                        self._offer(index, step)
                self._grow()

    def solve_again(self) -> dict[int, Pose]:
        poses: dict[int, Pose] = {}
        for index, step in self.steps.items():
            expected = step.pose if step.parent is None else poses[step.parent].moved(step.motion)
            scales = (30, *_CLOSE_IN) if step.parent is None else _POLISH
            poses[index] = self._solve(index, step.matches, expected, step.precision, scales).pose
        return poses

    def _from_landmarks(self, index: int) -> _Step:
        return self._settle(index, pose_from_landmarks(self.atlas.shape, self.stretch.landmarks[index]))

    def _offer(self, index: int, step: _Step) -> None:
        doubt = step.pose.turn_deg() + 40 * (1 - step.share)
        heapq.heappush(self.frontier, (not self.stretch.is_clear(index), doubt, next(self.order), index, step))

    def _grow(self, clear_only: bool = False) -> None:
        while self.frontier and not (clear_only and self.frontier[0][0]):
            *_, index, step = heapq.heappop(self.frontier)
            if index in self.steps:
                continue
            self.steps[index] = step
            self._learn(index, step)
            for neighbour in (index - 1, index + 1):
                within = 0 <= neighbour < len(self.stretch.views) and not self.stretch.cuts[max(index, neighbour)]
                if within and neighbour not in self.steps and (following := self._follow(index, neighbour)):
                    self._offer(neighbour, following)

    def _follow(self, parent: int, index: int) -> _Step | None:
        """Solve a frame from its solved neighbour."""
        if not self.atlas.keys:
            return None
        stretch, before = self.stretch, self.steps[parent].pose
        if self.steps[parent].is_steady():  # the keyframes are near enough to be found directly, at half the cost
            step = self._solve(index, self._match(index, before), before, _SWAY, _POLISH)
            step = step._replace(parent=parent, motion=step.pose.step_from(before), precision=_SWAY)
            if step.is_steady():
                return None if self._is_another(index, step.pose) else step
        carried = self.atlas.nearest(before)[0][1].carry(stretch.views[parent], stretch.views[index], before)
        expected, precision, weights = solve_pose([carried.evidence()], before, _ROUGH, (30, 4, 1.5))
        if (weights > 0.5).sum() >= max(LEAST_PATCHES, _GOOD * carried.sought):
            precision = np.linalg.inv(4 * np.linalg.inv(precision) + _SLIP)  # patches overlap, and so do their errors
            step = self._solve(index, self._match(index, expected), expected, precision, _POLISH)
            step = step._replace(parent=parent, motion=expected.step_from(before), precision=precision)
            if step.share < _HELD and not (index in stretch.landmarks and self._agrees(index, step.pose)):
                return None
        elif (step := self._settle(index, before)).share < _GOOD:
            return None
        return None if self._is_another(index, step.pose) else step

    def _settle(self, index: int, pose: Pose) -> _Step:
        """Solve a frame on its own, from a rough pose."""
        step = _Step(pose, [], 0.0)
        for _ in range(3):
            step = self._solve(index, self._match(index, step.pose), step.pose, _ROUGH, _CLOSE_IN)
        return step

    def _match(self, index: int, pose: Pose) -> list[Match]:
        matches: list[Match] = []
        for angle, key in self.atlas.nearest(pose)[:3]:
            if angle > _MATCH_WITHIN_DEG or sum(len(m.found) / max(m.sought, 1) for m in matches) >= _ENOUGH:
                break
            matches.append(key.match(self.stretch.views[index], pose))
        return matches

    def _solve(
        self, index: int, matches: list[Match], expected: Pose, precision: np.ndarray, scales: tuple[float, ...]
    ) -> _Step:
        evidence: list[Evidence] = [match.evidence() for match in matches]
        if index in self.stretch.landmarks and not (matches and matches[0].key.behind):  # dlib is behind there too
            trust = max(self.stretch.unsureness[index], 1) ** -2
            evidence.append(landmark_evidence(self.atlas.shape, self.stretch.landmarks[index], expected, trust))
        if not evidence:
            return _Step(expected, [], 0.0)
        pose, _, weights = solve_pose(evidence, expected, precision, scales)
        agreeing = [(part > 0.4).sum() for part in np.split(weights, np.cumsum([len(m.found) for m in matches]))]
        shares = [n / m.sought if n >= LEAST_PATCHES else 0.0 for n, m in zip(agreeing, matches, strict=False)]
        best_first = [matches[i] for i in np.argsort(shares)[::-1]]
        return _Step(pose, best_first, max(shares, default=0.0))

    def _agrees(self, index: int, pose: Pose) -> bool:
        """Whether the landmarks lie where the pose puts them, to within an eye's width."""
        errors = np.linalg.norm(pose.project(self.atlas.shape) - self.stretch.landmarks[index], axis=1)
        return float(np.median(errors[17:])) * pose.position[2] < 1.2

    def _is_another(self, index: int, pose: Pose) -> bool:
        """Whether the track has slipped onto a face that is known to be someone else's."""
        nose, reach = pose.project(self.atlas.shape[28]), 0.3 * FACE_WIDTH_CM / pose.position[2]
        others = [] if index in self.stretch.landmarks else self.stretch.others.get(index, [])
        return any(np.linalg.norm(nose - other) < reach for other in others)

    def _learn(self, index: int, step: _Step) -> None:
        """Make a keyframe of a new viewpoint, a turn that patches understate, or a face that no keyframe resembles."""
        atlas, stretch = self.atlas, self.stretch
        parent = step.matches[0].key if step.matches else None
        if parent:
            atlas.last_used[parent] = stretch.start + index
        if len(atlas.keys) >= self.most_keys:
            return
        view, pose, time_s = stretch.views[index], step.pose, stretch.times_s[index]
        asked = (step.share >= _HELD or not atlas.keys) and self.compass.is_due(pose, step.share, atlas.fell_behind())
        bearing = self.compass.read(view, pose) if asked else None
        caught_up = None if bearing is None else _caught_up(step, bearing, atlas.fell_behind())
        if caught_up:
            pose = caught_up
        elif step.share >= _GOOD:
            if atlas.nearest(pose)[0][0] < _KEY_SPACING_DEG:
                return
        elif not stretch.is_clear(index) or any(abs(time_s - t) < _NEW_LOOK_EVERY_S for t in self.new_looks_s):
            return
        else:
            self.new_looks_s.append(time_s)
            parent = None
        behind = caught_up is not None
        landmarks = stretch.landmarks[index] if stretch.is_clear(index) and not behind else None
        bearing = bearing if asked else self.compass.read(view, pose)
        wary = behind or atlas.fell_behind()
        key = Keyframe(view, pose, atlas.surface, landmarks, bearing=bearing, behind=behind, wary=wary)
        atlas.add(key, stretch.start + index, parent)
        self.steps[index] = step._replace(pose=key.pose, matches=[key.match(key.view(), key.pose)])


def _caught_up(step: _Step, bearing: np.ndarray, trusted: bool) -> Pose | None:
    """The pose turned as far as the compass says, if it is clearly behind. Less will do where it has been before."""
    match, (axes, short) = next(iter(step.matches), None), step.pose.shortfalls(bearing)
    if short.max() < compass_error(step.pose, trusted) / (2 if match and match.key.behind else 1):
        return None
    pivot = match.key.points[match.found].mean(0) if match else FACE_CENTRE
    return step.pose.turned(axes[short.argmax()] * short.max(), pivot)
