"""The parts of a 68-point face, and how to draw one that moves."""

import numpy as np
from jaxtyping import Float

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
# Each upper eyelid or inner lip point, and the one below it.
UPPER, LOWER = [37, 38, 43, 44, 61, 62, 63], [41, 40, 47, 46, 67, 66, 65]
EYELIDS = 4
VISIBLE_RADII, MOST_ENLARGED = 0.2, 6


def drawn_ends(shape: Face, shift: Face) -> tuple[Face, Face, float]:
    """The face before and after a movement, and how much it was enlarged to be seen.

    The movement starts from `shape`, unless that would shut the lips or the eyes through each other. Then it
    starts earlier, from a more open face.
    """
    times = VISIBLE_RADII / max(np.linalg.norm(shift, axis=1).max(), 1e-9)
    gap, change = (face[LOWER, 1] - face[UPPER, 1] for face in (shape, shift))
    # Eyelids have little room, so they go no further than from open to shut.
    times = min(times, 1.2 * gap[:EYELIDS].mean() / max(abs(change[:EYELIDS].mean()), 1e-9))
    times = float(np.clip(round(2 * times) / 2, 1, MOST_ENLARGED))
    before, after = shape.copy(), shape + times * shift
    overlap = -(gap + times * change)[EYELIDS:].mean()
    if overlap > 0 and (closing := -times * change[EYELIDS:].mean()) > 0:
        earlier = min(overlap / closing, 1) * times * shift
        before, after = before - earlier, after - earlier
    for face in (before, after):
        middle = (face[UPPER, 1] + face[LOWER, 1]) / 2
        face[UPPER, 1], face[LOWER, 1] = np.minimum(face[UPPER, 1], middle), np.maximum(face[LOWER, 1], middle)
    return before, after, times


def region_shares(shift: Face) -> dict[str, float]:
    """Each region's share of the movement, by the mean squared travel of its points, largest first."""
    travel = {name: float(np.mean(shift[points] ** 2)) for name, points in REGIONS.items()}
    total = sum(travel.values()) or 1.0
    return {name: travel[name] / total for name in sorted(travel, key=lambda name: -travel[name])}


def svg_path(face: Face) -> str:
    """Path data for the face's strokes, in hundredths of its radius."""
    points = [f"{x:.0f},{y:.0f}" for x, y in 100 * face]
    return "".join("M" + " ".join(points[point] for point in stroke) for stroke in STROKES)
