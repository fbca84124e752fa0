"""Where a viewer's targets are.

Targets are counted in seats from the viewer: index 0 is the next person in the seating order, and the last index,
which comes round to the viewer again, is "away".
"""

import numpy as np
from jaxtyping import Float, Int

AWAY_DIRECTIONS_DEG = np.arange(-100.0, 101.0, 20.0)
AWAY_SD_DEG = 9.0
"""The kinds of "away". Fixed directions with learned weights fit a screen and a desk without adding modes to the
posterior, as free directions would."""


def seat_of_target(people: int) -> Int[np.ndarray, "person target"]:
    return (np.arange(people) - np.arange(people)[:, None] - 1) % people


def bearings_deg(people: int, seats: int) -> Float[np.ndarray, " seat"]:
    """Return the direction of the first `seats` targets at a round table, rising; "away" is straight ahead."""
    return np.append(180 * (np.arange(1, people) / people - 0.5), 0.0)[:seats]
