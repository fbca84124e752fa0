"""Plain names for movements, from their geometry, and the FACS action units that they resemble."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

type Face = Float[np.ndarray, "68 2"]


class Words(NamedTuple):
    name: str
    phrase: str
    action_units: str = ""


class Gesture(NamedTuple):
    """The travel of some points against others, along `direction`.

    `weight` makes a small part's full range count as much as a large part's. The gesture is written so that `more`
    leads away from a resting face.
    """

    points: Sequence[int]
    against: Sequence[int]
    direction: tuple[int, int]
    weight: float
    more: Words
    less: Words


DOWN, UP, RIGHT = (0, 1), (0, -1), (1, 0)
NOSE, EYE_CORNERS, LEFT_BROW, RIGHT_BROW = (31, 33, 35), (36, 39, 42, 45), (23, 24, 25), (18, 19, 20)
# Left and right are the person's own.
GESTURES = (
    Gesture((65, 66, 67), (61, 62, 63), DOWN, 1.0,
        Words("lip parting", "lips part", "AU25"), Words("lip closing", "lips close", "AU24")),
    Gesture((7, 8, 9), NOSE, DOWN, 1.4,
        Words("jaw drop", "jaw drops", "AU26"), Words("jaw raise", "jaw rises", "AU17")),
    Gesture((54,), (48,), RIGHT, 0.85,
        Words("mouth widening", "mouth widens", "AU12 AU20"), Words("lip rounding", "mouth narrows", "AU18 AU22")),
    Gesture((48, 54), (51, 57, 62, 66), UP, 1.0,
        Words("corner raise", "mouth corners rise", "AU12"), Words("corner drop", "mouth corners drop", "AU15")),
    Gesture((50, 51, 52), NOSE, UP, 1.2,
        Words("upper lip raise", "upper lip rises", "AU10"), Words("upper lip drop", "upper lip drops")),
    Gesture((56, 57, 58), (7, 8, 9), DOWN, 1.0,
        Words("lower lip drop", "lower lip drops", "AU16"), Words("lower lip raise", "lower lip rises", "AU17")),
    Gesture((*LEFT_BROW, *RIGHT_BROW), EYE_CORNERS, UP, 1.8,
        Words("brow raise", "brows rise", "AU1 AU2"), Words("brow lowering", "brows lower", "AU4")),
    Gesture((21,), (22,), RIGHT, 1.6,
        Words("brow knit", "brows draw together", "AU4"), Words("brow spread", "brows draw apart")),
    Gesture((37, 38, 43, 44), (40, 41, 46, 47), DOWN, 3.0,
        Words("blink", "eyes close", "AU45 AU43"), Words("eye opening", "eyes open", "AU5")),
    Gesture((48, 51, 54, 57), NOSE, RIGHT, 1.0,
        Words("mouth shift to the left", "mouth moves left", "AD30"),
        Words("mouth shift to the right", "mouth moves right", "AD30")),
    Gesture(LEFT_BROW, RIGHT_BROW, UP, 1.1,
        Words("left brow lift", "left brow rises above the right", "AU2"),
        Words("right brow lift", "right brow rises above the left", "AU2")),
)  # fmt: skip
# A second gesture is named if it is at least this share of the first.
NAMED_SHARE = 0.5


def outward(shift: Face) -> int:
    """+1 if this movement leads away from a resting face, as opening the mouth does, and -1 if its reverse does."""
    changes = _changes(shift)
    # Lips at rest can only part, whatever else happens.
    leading = 0 if abs(changes[0]) > NAMED_SHARE * np.abs(changes).max() else np.abs(changes).argmax()
    return 1 if changes[leading] >= 0 else -1


def in_words(shift: Face, gestures: int | None = None) -> Words:
    """The largest `gestures` in a movement; by default one, or two if the second is large."""
    changes = _changes(shift)
    order = np.argsort(-np.abs(changes))
    # The lips part when the jaw drops, so only the larger of the two is news.
    if changes[0] * changes[1] > 0:
        order = order[order != np.abs(changes[:2]).argmin()]
    gestures = gestures or 1 + int(abs(changes[order[1]]) >= NAMED_SHARE * abs(changes[order[0]]))
    first, *rest = chosen = [GESTURES[i].more if changes[i] >= 0 else GESTURES[i].less for i in order[:gestures]]
    return Words(
        first.name + (" with " + " and ".join(words.name for words in rest) if rest else ""),
        ", ".join(words.phrase for words in chosen),
        " ".join(dict.fromkeys(unit for words in chosen for unit in words.action_units.split())),
    )


def distinct_names(shifts: Sequence[Face]) -> list[str]:
    """A name for each movement. One that is taken gets a further gesture, and failing that a number."""
    names: list[str] = []
    for shift in shifts:
        options = [in_words(shift, gestures).name for gestures in (None, 2, 3)]
        options += [f"{options[0]} {number}" for number in range(2, len(shifts) + 2)]
        taken = [sorted(name.split()) for name in names]
        names.append(next(name for name in options if sorted(name.split()) not in taken))
    return names


def _changes(shift: Face) -> np.ndarray:
    return np.array(
        [g.weight * (shift[list(g.points)].mean(0) - shift[list(g.against)].mean(0)) @ g.direction for g in GESTURES]
    )
