"""The parts of a 68-point face, and words for how they move."""

import numpy as np
from jaxtyping import Float

from ....features.expression.frontalization import mean_face

type Face = Float[np.ndarray, "68 2"]

REGIONS = {
    "jaw": range(17),
    "brows": range(17, 27),
    "nose": range(27, 36),
    "eyes": range(36, 48),
    "mouth": range(48, 68),
}
STROKES = (
    *(list(range(*ends)) for ends in [(0, 17), (17, 22), (22, 27), (27, 31), (31, 36)]),
    *([*range(*ends), ends[0]] for ends in [(36, 42), (42, 48), (48, 60), (60, 68)]),
)
# A gesture is a change in the distance between two groups of points. Its weight makes a small part's full range
# count as much as a large part's, and is positive where a rise in the distance leads away from rest.
GESTURES = [
    ([61, 62, 63], [65, 66, 67], 1.0, "lips part", "lips close"),
    ([48], [54], 0.9, "mouth widens", "mouth narrows"),
    ([18, 19, 20, 23, 24, 25], [31, 33, 35], 1.6, "brows rise", "brows lower"),
    ([21], [22], -1.6, "brows draw apart", "brows draw together"),
    ([37, 38, 43, 44], [40, 41, 46, 47], -2.5, "eyes open", "eyes close"),
    ([7, 8, 9], [27, 28], 0.6, "chin drops", "chin rises"),
]
NAMED_SHARE = 0.45
LEAST_VISIBLE_RADII = 0.15


def outward(shift: Face) -> int:
    """+1 if this movement leads away from a resting face, as opening the mouth does, and -1 if its reverse does."""
    changes = _changes(shift)
    # Lips at rest can only part, whatever else happens.
    leading = 0 if abs(changes[0]) > NAMED_SHARE * np.abs(changes).max() else np.abs(changes).argmax()
    return 1 if changes[leading] >= 0 else -1


def in_words(shift: Face) -> str:
    """The one or two largest gestures in a movement."""
    changes = _changes(shift)
    words = []
    for index in np.argsort(-np.abs(changes))[:2]:
        *_, weight, grows, shrinks = GESTURES[index]
        if abs(changes[index]) >= NAMED_SHARE * np.abs(changes).max():
            words.append(grows if changes[index] * weight > 0 else shrinks)
    return ", ".join(words)


def region_shares(shift: Face) -> dict[str, float]:
    """Each region's share of the movement, by the mean squared travel of its points, largest first."""
    travel = {name: float(np.mean(shift[points] ** 2)) for name, points in REGIONS.items()}
    total = sum(travel.values()) or 1.0
    return {name: travel[name] / total for name in sorted(travel, key=lambda name: -travel[name])}


def magnification(shift: Face) -> int:
    """How much to enlarge a movement for it to be seen."""
    return int(np.clip(round(LEAST_VISIBLE_RADII / max(np.linalg.norm(shift, axis=1).max(), 1e-9)), 1, 20))


def svg_path(face: Face) -> str:
    """Path data for the face's strokes, in hundredths of its radius."""
    points = [f"{x:.0f},{y:.0f}" for x, y in 100 * face]
    return "".join("M" + " ".join(points[point] for point in stroke) for stroke in STROKES)


def _changes(shift: Face) -> np.ndarray:
    # Half the step each way from a face with parted lips, so that the reverse gives exactly the opposite changes.
    face = mean_face()
    face[65:68, 1] += 1
    ends = np.stack([face - shift / 2, face + shift / 2])
    return np.array(
        [
            weight * np.diff(np.linalg.norm(ends[:, first].mean(axis=1) - ends[:, second].mean(axis=1), axis=1))[0]
            for first, second, weight, *_ in GESTURES
        ]
    )
