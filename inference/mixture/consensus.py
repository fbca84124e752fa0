"""One partition that summarises many draws, whatever each draw calls its clusters and whichever way they point.

Each draw's clusters are matched one to one with the summary's, so as to share the most windows, and turned so that
most of those windows agree in sign. The summary is then recomputed from the matched draws, and the two steps
alternate. Each round raises the same agreement score, which also picks the best of several starts.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Integer
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

STARTS = 4
ROUNDS = 10
SEARCH_DRAWS = 600
# Bounds the memory of one batch of draws.
BATCH_LABELS = 2_000_000

type Draws = Integer[np.ndarray, "draw window"]
type Membership = Float[np.ndarray, "window side cluster"]
"""The share of draws in which a window is in each of the summary's clusters (side 0) and its shadow (side 1)."""


class Matching(NamedTuple):
    source: Int[np.ndarray, "draw cluster"]
    """Which of the draw's own clusters plays each cluster of the summary."""
    flipped: Bool[np.ndarray, "draw cluster"]


def find_consensus(labels: Draws, total: int) -> Matching:
    """Match every draw to one summary. `labels` are in [0, 2 * total), and the result has `total` clusters."""
    sample = labels[:: -(-len(labels) // SEARCH_DRAWS)]
    candidates = []
    for start in np.linspace(0, len(sample) - 1, STARTS, dtype=int):
        membership, score = np.eye(2 * total, dtype=np.float32)[sample[start]].reshape(-1, 2, total), 0.0
        for _ in range(ROUNDS):
            membership = _average(sample, _match(sample, membership), total)
            before, score = score, float(np.square(membership.sum(1)).sum())
            if score < before * (1 + 1e-4):
                break
        candidates.append((score, membership))
    membership = max(candidates, key=lambda candidate: candidate[0])[1]
    return _match(labels, membership)


def relabel(labels: Draws, matching: Matching, total: int) -> Draws:
    """Return the draws in the summary's terms: c for its cluster c, C + c for the shadow, and 2C for neither."""
    draws, kept = matching.source.shape
    table = np.full((draws, 2 * total), 2 * kept, np.int16)
    for side in (0, 1):
        new = np.arange(kept) + kept * (matching.flipped ^ bool(side))
        np.put_along_axis(table, matching.source + side * total, new, axis=1)
    return np.stack([row[draw] for row, draw in zip(table, labels, strict=True)])


def _match(labels: Draws, membership: Membership) -> Matching:
    windows, _, total = membership.shape
    source, flipped = np.empty((len(labels), total), int), np.empty((len(labels), total), bool)
    size = max(BATCH_LABELS // max(windows, 4 * total**2), 1)
    for first in range(0, len(labels), size):
        batch = labels[first : first + size]
        columns = (batch.T + 2 * total * np.arange(len(batch))).ravel()
        members = csr_array(
            (np.ones(batch.size, np.float32), columns, len(batch) * np.arange(windows + 1)),
            shape=(windows, 2 * total * len(batch)),
        )
        overlap = (members.T @ membership.reshape(windows, -1)).reshape(-1, 2, total, 2, total)
        agree, oppose = overlap[:, 0, :, 0] + overlap[:, 1, :, 1], overlap[:, 0, :, 1] + overlap[:, 1, :, 0]
        rows = np.stack([linear_sum_assignment(shared.T, maximize=True)[1] for shared in agree + oppose])
        source[first : first + size] = rows
        flipped[first : first + size] = np.take_along_axis(oppose > agree, rows[:, None], axis=1)[:, 0]
    return Matching(source, flipped)


def _average(labels: Draws, matching: Matching, total: int) -> Membership:
    cells = relabel(labels, matching, total) + 2 * total * np.arange(labels.shape[1])
    counts = np.bincount(cells.ravel(), minlength=2 * total * labels.shape[1])
    return (counts / len(labels)).astype(np.float32).reshape(-1, 2, total)
