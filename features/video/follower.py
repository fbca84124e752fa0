"""Following every face in a video from frame to frame, with the detector run only when it is needed."""

import itertools
import math
from collections import deque
from pathlib import Path

import numpy as np
from tqdm import tqdm

from .ahead import single_threaded
from .cuts import CutFinder
from .decode import Frame, frames, probe
from .identity import Person
from .linking import link_people
from .settings import MAX_FACES, Following
from .sighting import DETECTOR_WINDOW, FaceReader, Place, scan
from .tracklet import Tracklet

_SMALLEST_PIXELS = 30  # below this a face has no usable landmarks, however far it is enlarged
_COARSE_FACE = 0.22  # the quick search finds faces down to this share of the shorter side
_ROLLS = (0.0, 0.6, -0.6, 0.0)  # the detector copes with about 25° of tilt, so some searches lean either way
_START_MARGIN = 0.4  # a new face must score this much more than one that is being followed
_LINGER_S = 3.0  # how long a lost face is looked for on every frame where it was last seen
_RESUME_S = 1.0  # within this time, a face that looks as it did is the same face
_OPENING_S = 2.0  # when the number of faces is unknown, the search is keen for this long
_OVERLAP = 0.5  # face widths
# Pixels that whole-picture searches may examine per second of video.
_KEEN_RATE, _WATCH_RATE = 600_000, 100_000
_KEEN_S = 0.4  # the longest wait for a quick search while someone is missing
_HISTORY_FRAMES, _HISTORY_BYTES = 64, 2**27


def follow(
    path: str | Path, settings: Following, wanted: int | None
) -> tuple[np.ndarray, np.ndarray, list[Person], list[str], float]:
    """The fields of `Followed`, and the width in pixels of the smallest face that was looked for."""
    info = probe(path)
    follower = _Follower(FaceReader(settings.predictor), settings, wanted, info.width, info.height)
    finder = CutFinder()
    total = round(info.duration_s * info.rate) or None
    progress = tqdm(frames(path), f"Faces in {Path(path).name}", total, leave=False, disable=None)
    with single_threaded():
        for index, frame in enumerate(progress):
            follower.step(index, frame, finder.add(*frame))
    times_s, cuts = np.array(finder.times_s), finder.cuts()
    notes = []
    if info.duration_s - times_s[-1] > 0.5 + np.diff(times_s).max(initial=0):
        notes.append(f"The file may be truncated: its frames end at {times_s[-1]:.1f} s of {info.duration_s:.1f} s.")
    return times_s, cuts, link_people(follower.tracklets, cuts), notes, follower.smallest


class _Follower:
    def __init__(self, reader: FaceReader, settings: Following, wanted: int | None, width: int, height: int) -> None:
        self.reader, self.min_score, self.wanted = reader, settings.min_score, wanted
        self.area = width * height
        self.smallest = max(settings.smallest_face * min(width, height), _SMALLEST_PIXELS)
        self.coarse = max(_COARSE_FACE * min(width, height), self.smallest)
        self.tracklets: list[Tracklet] = []
        self.active: list[Tracklet] = []
        self.lost: list[Tracklet] = []
        self.history: deque[tuple[int, Frame]] = deque(maxlen=min(_HISTORY_FRAMES, _HISTORY_BYTES // self.area))
        self.quick_s = self.thorough_s = -math.inf  # when each search of the whole picture last ran
        self.quick_rolls, self.thorough_rolls = itertools.cycle(_ROLLS), itertools.cycle((0.0, *_ROLLS))
        self.most_seen = 0
        self.first_s, self.cut_s = math.inf, -math.inf

    def step(self, index: int, frame: Frame, after_cut: bool) -> None:
        self.first_s = min(self.first_s, frame.time_s)
        if after_cut:
            self.history.clear()
            self.cut_s, self.quick_s, self.most_seen = frame.time_s, -math.inf, 0
        before, self.active = self.active, []
        for tracklet in before:
            kept = not after_cut and tracklet.extend(index, frame, tracklet.place, self.reader, self.min_score)
            # Of two boxes that have run onto one face, the newcomer is no more to be trusted than the other.
            rivals = [other for other in self.active if other.place.distance(tracklet.place) < _OVERLAP]
            if kept and not rivals:
                self.active.append(tracklet)
            else:
                self.active = [other for other in self.active if not (kept and other in rivals)]
                self.lost += [tracklet, *rivals] if kept else [tracklet]
        self.lost = [t for t in self.lost if frame.time_s - t.last.time_s < _LINGER_S][-MAX_FACES:]
        for tracklet in reversed(self.lost[:]):
            if tracklet in self.lost:  # the look for another that was lost at the same place may have settled it
                self._look_near(tracklet, index, frame)
        self._search(index, frame)
        self.history.append((index, frame))

    def _taken(self, place: Place) -> bool:
        return any(tracklet.place.distance(place) < _OVERLAP for tracklet in self.active)

    def _look_near(self, tracklet: Tracklet, index: int, frame: Frame) -> None:
        place, waited = tracklet.place, index - tracklet.indices[-1]
        if self._taken(place):
            self.lost.remove(tracklet)
        elif waited == 1:
            self._adopt(place, index, frame)
        if tracklet in self.lost and waited % 3 == 1 and not self._taken(place):
            roll = place.roll if waited % 2 else 0.0
            for found in scan(frame.image, 0.8 * place.size, roll, around=place):
                self._adopt(found, index, frame)

    def _search(self, index: int, frame: Frame) -> None:
        """Search the whole picture when that is due. Dearer searches are due less often."""
        # The quick search looks for large faces, and for those about as large as the ones already seen.
        known = [0.7 * tracklet.place.size for tracklet in self.active or self.tracklets[-1:]]
        smallest = max(min([self.coarse, *known]), self.smallest)
        opening = self.wanted is None and frame.time_s - self.first_s < _OPENING_S
        keen = opening or len(self.active) < (self.wanted or 1)
        interval_s = self._interval_s(smallest, keen)
        if frame.time_s - self.quick_s >= (min(interval_s, _KEEN_S) if keen else interval_s):
            self.quick_s = frame.time_s
            for place in scan(frame.image, smallest, next(self.quick_rolls) if keen else 0.0):
                self._adopt(place, index, frame)

        # The thorough search is for small faces. It is keen only until everyone has been seen in this shot.
        self.most_seen = max(self.most_seen, len(self.active))
        keen = self.most_seen < (self.wanted or 1)
        if self.wanted and len(self.active) >= self.wanted:
            self.thorough_s = frame.time_s
        elif frame.time_s - self.thorough_s >= self._interval_s(self.smallest, keen):
            self.thorough_s = frame.time_s
            for place in scan(frame.image, self.smallest, next(self.thorough_rolls) if keen else 0.0):
                self._adopt(place, index, frame)

    def _interval_s(self, smallest: float, keen: bool) -> float:
        pixels = self.area * (DETECTOR_WINDOW / smallest) ** 2
        return max(pixels / _KEEN_RATE, 0.25) if keen else max(pixels / _WATCH_RATE, 1.0)

    def _adopt(self, place: Place, index: int, frame: Frame) -> None:
        """Start to follow a detection, if it is a face and a new one."""
        if self._taken(place) or len(self.active) >= MAX_FACES:
            return
        sighting = self.reader.read(frame.image, place)
        check = self.reader.check(sighting)
        if check.score < self.min_score + _START_MARGIN or self._taken(sighting.place):
            return
        near = [tracklet for tracklet in self.lost if tracklet.place.distance(sighting.place) < _OVERLAP]
        self.lost = [tracklet for tracklet in self.lost if tracklet not in near]
        for old in near:
            recent = max(self.cut_s, frame.time_s - _RESUME_S) <= old.last.time_s < frame.time_s
            if recent and old.extend(index, frame, sighting.place, self.reader, self.min_score):
                self.active.append(old)
                return
        tracklet = Tracklet(index, frame, sighting, check)
        # Going back stops where an earlier tracklet held this place, so that no frame of a face is read twice.
        held = [t.indices[-1] for t in self.tracklets[-64:] if t.place.distance(sighting.place) < 2 * _OVERLAP]
        since = max((last for last in held if last < index), default=-1)
        tracklet.precede([item for item in reversed(self.history) if item[0] > since], self.reader, self.min_score)
        self.tracklets.append(tracklet)
        self.active.append(tracklet)
