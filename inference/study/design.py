"""A study as plain arrays, and the levels at which its terms vary."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

type Labels = Int[np.ndarray, " row"]
"""The numbers 0, 1, ..., each of them in use."""

# A term is compared within people, meetings or teams if this much of its variation lies there.
WITHIN_SHARE = 1 / 3


class Outcomes(NamedTuple):
    names: list[str]
    values: Float[np.ndarray, "row outcome"]
    """NaN where an outcome is undefined."""
    variance: Float[np.ndarray, "row outcome"]
    """What the first stage leaves uncertain about each value."""
    part: Bool[np.ndarray, " outcome"]
    """The shares of one whole. They sum to one, or are all undefined, in each row."""


class Term(NamedTuple):
    variables: tuple[str, ...]
    columns: Float[np.ndarray, "row column"]

    @property
    def name(self) -> str:
        return ":".join(self.variables)


class Design(NamedTuple):
    terms: list[Term]
    person: Labels
    recording: Labels
    meeting: Labels | None = None

    def teams(self) -> Labels:
        """The sets of people whom meetings connect. Without meetings, each person is one."""
        if self.meeting is None:
            return self.person
        size = self.person.max() + self.meeting.max() + 2
        links = coo_array((np.ones(len(self.person)), (self.person, size - 1 - self.meeting)), shape=(size, size))
        return labels(connected_components(links, directed=False)[1][self.person])


def labels(*keys: np.ndarray) -> Labels:
    """Number the distinct combinations of the keys."""
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()


def means(values: np.ndarray, group: Labels, weight: np.ndarray | None = None) -> np.ndarray:
    """The weighted mean of each column in each group; 0 where a group has no weight."""
    weight = np.broadcast_to(1.0 if weight is None else weight, values.shape)
    total = totals(weight, group)
    return totals(np.where(weight > 0, values * weight, 0), group) / np.where(total > 0, total, 1)


def totals(values: np.ndarray, group: Labels) -> np.ndarray:
    sums = np.zeros((group.max() + 1, *values.shape[1:]))
    np.add.at(sums, group, values)
    return sums


def within_share(columns: Float[np.ndarray, "row column"], group: Labels) -> float:
    """The share of the columns' sum of squares that lies within groups."""
    return float(np.sum((columns - means(columns, group)[group]) ** 2) / np.sum((columns - columns.mean(0)) ** 2))
