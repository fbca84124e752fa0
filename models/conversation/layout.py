"""What a viewer can look at, and where that is.

An *aim* is counted from the viewer: 0 is the next person in the seating order, and so on round the table. The ways of
looking away come after the people, and the meeting's named places last.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

AWAY_DEG = {"down": (0.0, -23.0), "right": (-90.0, 4.0), "left": (90.0, 4.0)}
"""The yaw and pitch at which each way of looking away is expected. The one to a side finds a screen or a window."""
AWAY_DWELL_S = 6.0
"""The mean time for which someone who keeps looking away stays with one way of doing so."""


class Layout(NamedTuple):
    people: int
    kinds: int
    """The ways of looking away: all of `AWAY_DEG`, or one if nothing could tell them apart."""
    places: int

    @property
    def aims(self) -> int:
        return self.people - 1 + self.kinds + self.places

    @property
    def first_place(self) -> int:
        return self.people - 1 + self.kinds

    def targets(self) -> Int[np.ndarray, "person aim"]:
        """Return who each aim is. The viewer's own index is "away", which includes every place."""
        seats = np.minimum(np.arange(self.aims) + 1, self.people)
        return (np.arange(self.people)[:, None] + seats) % self.people

    def directions_deg(self, place_deg: Float[np.ndarray, "2 person place"]) -> Float[np.ndarray, "2 person aim"]:
        """Return the yaw and the pitch of each aim, NaN where a place has none."""
        away = list(AWAY_DEG.values()) if self.kinds > 1 else [(0.0, 0.0)]
        fixed = np.array([*((bearing, 0.0) for bearing in bearings_deg(self.people)), *away]).T
        return np.concatenate([np.repeat(fixed[:, None], self.people, 1), place_deg], -1)


def bearings_deg(people: int) -> Float[np.ndarray, " seat"]:
    """Return the direction of each other person at a round table, rising."""
    return 180 * (np.arange(1, people) / people - 0.5)


def target_of(aim: Int[Any, "*step person"]) -> Int[Array, "*step person"]:
    people = aim.shape[-1]
    return (np.arange(people) + jnp.minimum(aim + 1, people)) % people


def redraw_chance(step_s: float) -> float:
    """Return the chance that the way of looking away is drawn afresh in a step."""
    return float(-np.expm1(-step_s / AWAY_DWELL_S))


def aim_table(
    layout: Layout, step_s: float, gaze: Float[Array, "floor person target target"], weights: Array | None
) -> Float[Array, "floor person aim aim"]:
    """Share each move to "away" among the ways and places, by each person's `weights`."""
    targets, everyone, seats = layout.targets(), np.arange(layout.people), layout.people - 1
    table = gaze[:, everyone[:, None, None], targets[:, :, None], targets[:, None, :]]
    if weights is None:
        return table
    redraw = np.where(np.arange(layout.aims) < seats, 1.0, redraw_chance(step_s))[:, None]
    within = redraw * weights[:, None] + (1 - redraw) * np.eye(layout.aims)[:, seats:]
    return table * jnp.concatenate([jnp.ones((layout.people, layout.aims, seats)), within], -1)
