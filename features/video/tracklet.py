"""A stretch of frames over which one face was followed, with no doubt that it stayed the same face."""

from array import array
from typing import NamedTuple

import numpy as np

from .decode import Frame
from .sighting import Check, FaceReader, Place, Sighting, portrait_of

_SAME_LOOK = 0.8  # successive frames of one face correlate above this; two people's faces stay below it
_UNCHANGED_LOOK = 0.9  # a face this like the one that was last checked needs no new check
_CHECK_EVERY_S = 0.4
_SOUND_MARGIN, _SOUND_DOUBT = 0.5, 0.01  # a face that scores less than this above the limit, or doubts more, is watched
_ROW = len(Check._fields) + 68 * 2


class _Moment(NamedTuple):
    time_s: float
    place: Place
    look: np.ndarray


class Tracklet:
    """The sightings of one face, and its best portrait for telling later whose it is."""

    def __init__(self, index: int, frame: Frame, sighting: Sighting, check: Check) -> None:
        self.indices, self._rows = array("i"), array("f")
        self.portrait, self.portrait_score = portrait_of(frame.image, sighting.points), check.score
        self.first = self.last = self._checked = _Moment(frame.time_s, sighting.place, sighting.look)
        self.liveliness = 0.0  # the furthest its look strayed from the first: near 0 for a photograph
        self._check = check
        self._append(index, sighting)

    @property
    def place(self) -> Place:
        return self.last.place

    def extend(self, index: int, frame: Frame, place: Place, reader: FaceReader, min_score: float) -> bool:
        """Add the frame if this same face is still seen near the place."""
        sighting = reader.read(frame.image, place)
        if sighting.look @ self.last.look < _SAME_LOOK:
            return False
        now = _Moment(frame.time_s, sighting.place, sighting.look)
        sound = self._check.score > min_score + _SOUND_MARGIN and self._check.doubt < _SOUND_DOUBT
        unchanged = now.look @ self._checked.look > _UNCHANGED_LOOK
        if not (sound and unchanged and abs(now.time_s - self._checked.time_s) < _CHECK_EVERY_S):
            check = reader.check(sighting)
            if check.score < min_score:
                return False
            self._checked, self._check = now, check
            if check.score > self.portrait_score + 0.1:
                self.portrait, self.portrait_score = portrait_of(frame.image, sighting.points), check.score
        self.last = now
        self._append(index, sighting)
        return True

    def precede(self, earlier: list[tuple[int, Frame]], reader: FaceReader, min_score: float) -> None:
        """Follow a face that has just been found back through earlier frames, given latest first."""
        present = self.last, self._checked, self._check
        for index, frame in earlier:
            if not self.extend(index, frame, self.place, reader, min_score):
                break
        self.first = self.last
        self.last, self._checked, self._check = present
        self.indices.reverse()
        self._rows = array("f", np.frombuffer(self._rows, np.float32).reshape(-1, _ROW)[::-1].tobytes())

    def take(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Hand over the landmarks (frame, 68, 2), detector scores and doubts, keeping no copy."""
        rows, self._rows = np.frombuffer(self._rows, np.float32).reshape(-1, _ROW), array("f")
        return rows[:, 2:].reshape(-1, 68, 2), rows[:, 0], rows[:, 1]

    def _append(self, index: int, sighting: Sighting) -> None:
        self.liveliness = max(self.liveliness, 1 - float(sighting.look @ self.first.look))
        self.indices.append(index)
        self._rows.extend(self._check)
        self._rows.frombytes(sighting.points.astype(np.float32).tobytes())
