"""Who or what comes first, said no more surely than the draws allow."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

CLEAR, PROBABLE = 0.95, 0.8


class Leaders(NamedTuple):
    """The leader, or in a tie all who cannot be ruled out, with the probability that each comes first."""

    verdict: Literal["clear", "probable", "tie"]
    items: list[int]
    probabilities: list[float]


def leaders(draws: Float[np.ndarray, "draw item"]) -> Leaders | None:
    """Equal values share a draw's first place, and NaN never has it. None if fewer than two items have values."""
    known = np.isfinite(draws)
    if known.any(axis=0).sum() < 2:
        return None
    values = np.where(known, draws, -np.inf)[known.any(axis=1)]
    first = np.isclose(values, values.max(axis=1, keepdims=True))
    probability = (first / first.sum(axis=1, keepdims=True)).mean(axis=0)
    order = np.argsort(-probability, kind="stable")
    best = probability[order[0]]
    verdict = "clear" if best >= CLEAR else "probable" if best >= PROBABLE else "tie"
    items = order[: np.searchsorted(probability[order].cumsum(), CLEAR) + 1 if verdict == "tie" else 1]
    return Leaders(verdict, items.tolist(), probability[items].tolist())
