"""A study's observations: one row for each recording, stretch of a recording, or person in a meeting."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from ...inference.study.design import Outcomes

POINTS = "points"
"""The unit of a share's effects. One point is a hundredth."""


class Rows(NamedTuple):
    keys: pd.DataFrame
    """Text: `person`, the variables, and `file` or `meeting` or both. The index numbers the recordings."""
    outcomes: Outcomes
    weight: Float[np.ndarray, "row outcome"]
    """What each value counts for in a person's mean: its windows, or one for a meeting."""
    units: list[str]

    def select(self, rows: np.ndarray, outcomes: np.ndarray | None = None) -> Self:
        """Keep what two masks mark."""
        kept = np.arange(len(self.units))[slice(None) if outcomes is None else outcomes]
        names, values, variance, part = self.outcomes
        chosen = Outcomes([names[k] for k in kept], values[rows][:, kept], variance[rows][:, kept], part[kept])
        return type(self)(self.keys.loc[rows], chosen, self.weight[rows][:, kept], [self.units[k] for k in kept])
