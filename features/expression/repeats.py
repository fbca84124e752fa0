"""Recordings that came in twice in different forms: a table that was saved again, or a video that was converted."""

import hashlib
import math
from collections import defaultdict

import numpy as np

from .landmark_files import Track
from .recording import Recording

MOMENTS = 32
SAME_LENGTH_S = 0.15
SAME_MOVEMENT = 0.9  # a correlation


class Repeats:
    """Remembers each recording's landmarks by a digest, and its face's path by a sketch."""

    def __init__(self) -> None:
        self.digests: dict[bytes, Recording] = {}
        self.sketches: dict[tuple[str, int], list[tuple[float, np.ndarray, Recording]]] = defaultdict(list)

    def original(self, recording: Recording, track: Track) -> Recording | None:
        """The earlier recording that this one repeats, if there is one."""
        inside = (track.time_s >= recording.start_s) & (track.time_s <= (recording.end_s or math.inf))
        seen = np.flatnonzero(inside & np.isfinite(track.landmarks[:, 0, 0]))
        if len(seen) < 2:
            return None
        digest = hashlib.sha256(track.landmarks[seen[:: len(seen) // 1000 + 1]].tobytes()).digest()
        if (known := self.digests.setdefault(digest, recording)).path != recording.path:
            return known
        first, last = track.time_s[inside][[0, -1]]
        sketch, step = _sketch(track, seen, first, last), int((last - first) / SAME_LENGTH_S)
        for near in (step - 1, step, step + 1):
            for length_s, other_sketch, other in self.sketches[recording.person, near]:
                alike = abs(length_s - (last - first)) < SAME_LENGTH_S and sketch @ other_sketch > SAME_MOVEMENT
                if alike and other.path != recording.path:
                    return other
        self.sketches[recording.person, step].append((last - first, sketch, recording))
        return None


def _sketch(track: Track, seen: np.ndarray, first_s: float, last_s: float) -> np.ndarray:
    """How the points move between moments that are spread over the recording, as a vector of unit length."""
    position = np.interp(np.linspace(first_s, last_s, MOMENTS + 1), track.time_s[seen], np.arange(len(seen)))
    below, above = seen[np.floor(position).astype(int)], seen[np.ceil(position).astype(int)]
    share = (position % 1)[:, None, None]
    moves = np.diff((1 - share) * track.landmarks[below] + share * track.landmarks[above], axis=0)
    moves = (moves - moves.mean(axis=0)).reshape(MOMENTS, -1)
    # Each moment counts more nearly the same, so that one large movement in two takes does not make them alike.
    moves /= np.sqrt(np.linalg.norm(moves, axis=1, keepdims=True)) + 1e-9
    return (moves / (np.linalg.norm(moves) + 1e-9)).ravel().astype(np.float32)
