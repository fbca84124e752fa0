"""The people in a video: who counts, and when their landmarks can be trusted. This loads no video library."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .settings import MAX_FACES

_USUAL_DOUBT = 0.006  # face widths, for a plain frontal face


class Person(NamedTuple):
    """The frames on which one person was seen, and on each the landmarks, detector score and doubt."""

    indices: np.ndarray
    points: np.ndarray
    scores: np.ndarray
    doubts: np.ndarray
    x: float
    size: float
    prominence: float


def principal(people: list[Person], count: int | None = None) -> list[Person]:
    """The people who are in the recording, without passers-by, pictures and false alarms, from left to right.

    With `count`, they are that many of the most prominent.
    """
    prominent = [person for person in people[:MAX_FACES] if person.prominence >= 0.2 * people[0].prominence]
    kept = people[:count] if count else prominent
    return sorted(kept, key=lambda person: person.x)


def unsureness(person: Person) -> np.ndarray:
    """On each frame, the landmarks' doubt over a few frames, as a multiple of what is usual for this person."""
    doubts = np.median(sliding_window_view(np.pad(person.doubts, 3, "reflect"), 7), axis=1)
    return doubts / max(float(np.quantile(doubts, 0.25)), _USUAL_DOUBT)


def covered(person: Person) -> np.ndarray:
    """The frames on which part of the face is hidden, by a hand or by turning away, and the landmarks are guesses.

    The landmarks must be far less sure than usual, or somewhat less while the detector's score is low too.
    """
    return unsureness(person) > np.select([faint(person), faint(person, 0.75)], [1.2, 1.5], 2.4)


def faint(person: Person, share: float = 0.5) -> np.ndarray:
    """The frames whose detector score is under this share of what is usual for the person."""
    return person.scores < share * np.quantile(person.scores, 0.75)
