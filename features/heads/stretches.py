"""Cutting a video into stretches of small pictures around each head, so that memory does not grow with length."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from ..video.decode import frames
from ..video.follow import Followed
from ..video.identity import Person, faint, unsureness
from ..video.sighting import place_of
from .geometry import Camera
from .keyframes import PIXELS_PER_CM, View
from .shape import FACE_WIDTH_CM

_MOST_FRAMES, _MOST_BYTES = 750, 2**26  # for one person
_CLEAR = 1.4
_MARGIN = 1.4  # face widths around wherever the face was seen: room to move while dlib cannot see it


class Stretch(NamedTuple):
    """Successive frames of one person's surroundings. Dictionaries are keyed by the frame's place in the stretch."""

    start: int
    times_s: np.ndarray
    cuts: np.ndarray
    views: list[View]
    landmarks: dict[int, np.ndarray]  # as rays
    unsureness: dict[int, float]  # of the landmarks; about 1 for a plain view
    others: dict[int, list[np.ndarray]]  # the rays to other people's faces

    def is_clear(self, index: int) -> bool:
        """Whether the frame has landmarks that can be believed on their own."""
        return self.unsureness.get(index, np.inf) < _CLEAR

    def lopsidedness(self, index: int) -> float:
        """How far the nose is from the middle of the face, in face widths."""
        jaw_left, nose, jaw_right = self.landmarks[index][[1, 29, 15]]
        across = jaw_right - jaw_left
        return abs((nose - jaw_left) @ across / (across @ across) - 0.5)

    def frontal_first(self) -> list[int]:
        """The frames with landmarks, the clearest and most frontal first."""
        return sorted(self.landmarks, key=lambda index: 3 * self.lopsidedness(index) + self.unsureness[index])


def stretches(
    path: str | Path, followed: Followed, people: list[Person], camera: Camera
) -> Generator[tuple[int, Stretch]]:
    """Each person's stretches, with the person's position in the list, from one pass over the video."""
    plans = [_plan(followed, person, camera) for person in people]
    current = [next(plan) for plan in plans]
    progress = tqdm(frames(path), f"Heads in {Path(path).name}", len(followed.times_s), leave=False, disable=None)
    for frame in progress:
        for number, (stretch, (low, high, zoom)) in enumerate(current):
            part = frame.image[low[1] : high[1], low[0] : high[0]]
            while zoom < 0.5:  # halving is fast, and keeps the last step from aliasing
                part, zoom = cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * zoom
            pitch = 1 / current[number][1].zoom
            origin = camera.rays(low + (pitch - 1) / 2)
            stretch.views.append(View(cv2.resize(part, None, fx=zoom, fy=zoom), origin, pitch / camera.focal))
            if len(stretch.views) == len(stretch.times_s):
                yield number, stretch
                current[number] = next(plans[number], current[number])


class _Region(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    zoom: float


def _plan(followed: Followed, person: Person, camera: Camera) -> Iterator[tuple[Stretch, _Region]]:
    # In profile, dlib may fit a frontal shape to half the face and be sure of it. Only the score gives that away.
    unsure = np.maximum(unsureness(person), _CLEAR * faint(person))
    strangers = [other for other in followed.people if other is not person and other.scores.max() > 1]
    start, total = 0, len(followed.times_s)
    while start < total:
        count = min(_MOST_FRAMES, total - start)
        while True:
            first, last = np.searchsorted(person.indices, [start, start + count])
            region = _region(person.points[max(first - 1, 0) : last + 1], camera)
            if count <= 32 or count * np.prod(region.high - region.low) * region.zoom**2 < _MOST_BYTES:
                break
            count //= 2
        rows = {int(person.indices[row]) - start: row for row in range(first, last)}
        others: dict[int, list[np.ndarray]] = {}
        for other in strangers:
            for row in range(*np.searchsorted(other.indices, [start, start + count])):
                others.setdefault(int(other.indices[row]) - start, []).append(camera.rays(other.points[row, 28]))
        landmarks = {index: camera.rays(person.points[row]) for index, row in rows.items()}
        doubts = {index: float(unsure[row]) for index, row in rows.items()}
        span = slice(start, start + count)
        yield Stretch(start, followed.times_s[span], followed.cuts[span], [], landmarks, doubts, others), region
        start += count


def _region(points: np.ndarray, camera: Camera) -> _Region:
    size = float(np.median([place_of(face).size for face in points[:: len(points) // 20 + 1]]))
    centres, extent = points.mean(1), np.rint(2 * camera.centre + 1).astype(int)
    low = np.clip(centres.min(0) - _MARGIN * size, 0, extent - 16).astype(int)
    high = np.clip(centres.max(0) + _MARGIN * size, low + 16, extent).astype(int)
    return _Region(low, high, FACE_WIDTH_CM * PIXELS_PER_CM / size)
