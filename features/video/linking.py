"""Joining tracklets into people, by where they were and by what they look like."""

from typing import NamedTuple

import numpy as np

from .identity import Person
from .settings import MAX_FACES
from .sighting import describe, place_of
from .tracklet import Tracklet

# Distances between dlib's descriptors, below which two tracklets are one person. In grey pictures one person's
# frames lie 0.1 to 0.5 apart, and different people 0.6 to 1.
_SAME_PERSON = 0.58
_SAME_PICTURE = 0.2  # asked of a face that is further away than anyone could have moved
_TOP_SPEED = 4.0  # face widths a second
_TOP_GROWTH = 0.5  # of the logarithm of a face's width, in a second
_SAME_SEAT_BONUS = 0.08  # no cut, and back where the other was lost
_POOR_PORTRAIT_BONUS = 0.15  # the same, when one was only ever seen turned away or half covered
_PHOTOGRAPH = 0.01
_SHARED_FRAMES = 5  # one face may briefly be held by two tracklets, as one ends and the next reaches back


def link_people(tracklets: list[Tracklet], cuts: np.ndarray) -> list[Person]:
    """The people in a video, the most prominent first. Brief, faint tracklets are false alarms and are dropped."""
    real = [t for t in tracklets if t.portrait_score > 0.8 or t.last.time_s - t.first.time_s > 0.3]
    shots = np.cumsum(cuts)
    descriptors: dict[Tracklet, np.ndarray] = {}

    def descriptor(tracklet: Tracklet) -> np.ndarray:
        if tracklet not in descriptors:
            descriptors[tracklet] = describe(tracklet.portrait)
        return descriptors[tracklet]

    def excess(group: _Group, tracklet: Tracklet) -> float:
        """Negative if the tracklet may continue the group, and lowest for the likeliest group."""
        last = group.tracklets[-1]
        apart = last.place.distance(tracklet.first.place)
        same_seat, same_shot = apart < 1, shots[last.indices[-1]] == shots[tracklet.indices[0]]
        if last.indices[-1] >= tracklet.indices[0] + _SHARED_FRAMES * same_seat:
            return np.inf
        allowed = _SAME_PERSON
        gap_s, growth = (
            abs(tracklet.first.time_s - last.last.time_s),
            np.log(tracklet.first.place.size / last.place.size),
        )
        if same_shot and (apart > 0.4 + _TOP_SPEED * gap_s or abs(growth) > 0.25 + _TOP_GROWTH * gap_s):
            allowed = _SAME_PICTURE
        elif same_shot and same_seat:
            poor = min(tracklet.portrait_score, group.best[0].portrait_score) < 1
            allowed += _POOR_PORTRAIT_BONUS if poor else _SAME_SEAT_BONUS
        distance = min(float(np.linalg.norm(descriptor(tracklet) - descriptor(known))) for known in group.best)
        return distance - allowed if distance > allowed else distance - allowed - 0.2 * same_seat

    groups: list[_Group] = []
    for tracklet in sorted(real, key=lambda tracklet: tracklet.indices[0]):
        likeliest = min(groups, key=lambda group: excess(group, tracklet), default=None)
        if likeliest is None or excess(likeliest, tracklet) > 0:
            groups.append(likeliest := _Group([], []))
        likeliest.tracklets.append(tracklet)
        likeliest.best[:] = sorted([*likeliest.best, tracklet], key=lambda known: -known.portrait_score)[:3]
        if len(groups) > 8 * MAX_FACES:  # a crowd passing by must not make each new face dearer than the last
            groups.remove(min(groups[: 4 * MAX_FACES], key=lambda group: sum(len(t.indices) for t in group.tracklets)))
    return sorted((_person(group.tracklets) for group in groups), key=lambda person: -person.prominence)


class _Group(NamedTuple):
    tracklets: list[Tracklet]
    best: list[Tracklet]


def _person(tracklets: list[Tracklet]) -> Person:
    indices = np.unique(np.concatenate([tracklet.indices for tracklet in tracklets]))
    points, (scores, doubts) = np.empty((len(indices), 68, 2), np.float32), np.empty((2, len(indices)), np.float32)
    for tracklet in reversed(tracklets):  # so that the earlier of two has the frames that they share
        rows = np.searchsorted(indices, tracklet.indices)
        points[rows], scores[rows], doubts[rows] = tracklet.take()
    x, _, size, _ = np.median([place_of(face) for face in points[:: len(points) // 100 + 1]], axis=0)
    still = max(tracklet.liveliness for tracklet in tracklets) < _PHOTOGRAPH
    return Person(indices, points, scores, doubts, x, size, len(indices) * size**0.5 * (0.15 if still else 1))
