"""A stretch of frames over which one face was followed, with no doubt that it stayed the same face."""

from array import array
from typing import Any

import numpy as np

from .decode import Frame
from .sighting import Place, Sighting, face_score, portrait_of, read_face

_SAME_LOOK = 0.8  # successive frames of one face correlate above this; two people's faces stay below it
_UNCHANGED_LOOK = 0.93  # a face this like the one that the detector last saw needs no new check
_CHECK_EVERY_S = 0.5
_ROW = 2 + 68 * 2


class Tracklet:
    """The sightings of one face, and its best portrait for telling later whose it is."""

    def __init__(self, index: int, frame: Frame, sighting: Sighting, score: float) -> None:
        self.indices, self._rows = array("i"), array("f")
        self.portrait, self.portrait_score = portrait_of(frame.image, sighting.points), score
        self.first_place = sighting.place
        self._first_look = sighting.look
        self.liveliness = 0.0  # the furthest its look strayed from the first: near 0 for a photograph
        self._note_check(frame, sighting, score)
        self._append(index, frame, sighting)

    def extend(self, index: int, frame: Frame, place: Place, predictor: Any, min_score: float) -> bool:
        """Add the frame if this same face is still seen near the place."""
        sighting = read_face(frame.image, place, predictor)
        if sighting.look @ self._look < _SAME_LOOK:
            return False
        changed = sighting.look @ self._checked_look < _UNCHANGED_LOOK
        if changed or self._score < min_score + 0.5 or abs(frame.time_s - self._checked_s) > _CHECK_EVERY_S:
            score = face_score(sighting)
            if score < min_score:
                return False
            self._note_check(frame, sighting, score)
        self._append(index, frame, sighting)
        return True

    def precede(self, earlier: list[tuple[int, Frame]], predictor: Any, min_score: float) -> None:
        """Follow a face that has just been found back through earlier frames, given latest first."""
        state = self.place, self.last_s, self._look, self._checked_look, self._checked_s, self._score
        for index, frame in earlier:
            if not self.extend(index, frame, self.place, predictor, min_score):
                break
        self.first_place = self.place
        self.place, self.last_s, self._look, self._checked_look, self._checked_s, self._score = state
        self.indices.reverse()
        self._rows = array("f", np.frombuffer(self._rows, np.float32).reshape(-1, _ROW)[::-1].tobytes())

    def take(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Hand over the landmarks (frame, 68, 2), detector scores and doubts, keeping no copy."""
        rows, self._rows = np.frombuffer(self._rows, np.float32).reshape(-1, _ROW), array("f")
        return rows[:, 2:].reshape(-1, 68, 2), rows[:, 0], rows[:, 1]

    def _note_check(self, frame: Frame, sighting: Sighting, score: float) -> None:
        self._checked_look, self._checked_s, self._score = sighting.look, frame.time_s, score
        if score > self.portrait_score + 0.1:
            self.portrait, self.portrait_score = portrait_of(frame.image, sighting.points), score

    def _append(self, index: int, frame: Frame, sighting: Sighting) -> None:
        self.place, self.last_s, self._look = sighting.place, frame.time_s, sighting.look
        self.liveliness = max(self.liveliness, 1 - float(sighting.look @ self._first_look))
        self.indices.append(index)
        self._rows.extend((self._score, sighting.doubt))
        self._rows.frombytes(sighting.points.astype(np.float32).tobytes())
