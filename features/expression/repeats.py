"""Recordings that came in twice in different forms: a table that was saved again, or a video that was converted."""

import hashlib
import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .landmark_files import Track
from .recording import Recording

MOMENTS = 32
SAME_LENGTH_S = 0.15
SAME_MOVEMENT = 0.9  # a correlation
# Encoding a video again changes dlib's jitter, and so lowers the correlation, but leaves each point where it was.
LIKE_MOVEMENT, SAME_PLACES = 0.5, 0.025  # the second in face radii


class _Sketch(NamedTuple):
    """The points at moments spread over a recording, and their moves between these, as vectors."""

    recording: Recording
    length_s: float
    places: np.ndarray
    moves: np.ndarray

    def matches(self, other: "_Sketch", jittery: bool) -> bool:
        if abs(self.length_s - other.length_s) >= SAME_LENGTH_S or (alike := self.moves @ other.moves) < LIKE_MOVEMENT:
            return False
        return alike > SAME_MOVEMENT or (jittery and float(np.linalg.norm(self.places - other.places)) < SAME_PLACES)


class Repeats:
    """Remembers each recording's landmarks by a digest, and its face's path by a sketch."""

    def __init__(self) -> None:
        self.digests: dict[bytes, Recording] = {}
        self.sketches: dict[tuple[str, int], dict[Path, list[_Sketch]]] = defaultdict(lambda: defaultdict(list))

    def original(self, recording: Recording, track: Track) -> Recording | None:
        """The earlier recording that this one repeats, if there is one."""
        low = np.searchsorted(track.time_s, recording.start_s)
        high = np.searchsorted(track.time_s, recording.end_s or math.inf, side="right")
        seen = low + np.flatnonzero(np.isfinite(track.landmarks[low:high, 0, 0]))
        if len(seen) < 2:
            return None
        digest = hashlib.sha256(track.landmarks[seen[:: len(seen) // 1000 + 1]].tobytes()).digest()
        if (known := self.digests.setdefault(digest, recording)).path != recording.path:
            return known
        first, last = track.time_s[[low, high - 1]]
        sketch, step = _sketch(recording, track, seen, first, last), int((last - first) / SAME_LENGTH_S)
        for near in (step - 1, step, step + 1):
            for path, parts in self.sketches[recording.person, near].items():
                for other in parts if path != recording.path else ():
                    if sketch.matches(other, track.tracker.startswith("dlib")):
                        return other.recording
        self.sketches[recording.person, step][recording.path].append(sketch)
        return None


def _sketch(recording: Recording, track: Track, seen: np.ndarray, first_s: float, last_s: float) -> _Sketch:
    position = np.interp(np.linspace(first_s, last_s, MOMENTS + 1), track.time_s[seen], np.arange(len(seen)))
    below, above = seen[np.floor(position).astype(int)], seen[np.ceil(position).astype(int)]
    share = (position % 1)[:, None, None]
    places = (1 - share) * track.landmarks[below] + share * track.landmarks[above]
    moves = np.diff(places, axis=0)
    moves = (moves - moves.mean(axis=0)).reshape(MOMENTS, -1)
    # Each moment counts more nearly the same, so that one large movement in two takes does not make them alike.
    moves /= np.sqrt(np.linalg.norm(moves, axis=1, keepdims=True)) + 1e-9
    moves /= np.linalg.norm(moves) + 1e-9
    places = (places - places.mean(axis=(0, 1))) / np.linalg.norm(places - places.mean(axis=1, keepdims=True))
    return _Sketch(recording, last_s - first_s, places.ravel().astype(np.float32), moves.ravel().astype(np.float32))
