"""The landmark feature map (eq. 1) and the facial expression metric (eq. 2)."""

from functools import cache

import numpy as np
from jaxtyping import Float
from threadpoolctl import threadpool_limits

from .frontalization import POINTS, Shapes, mean_face

PAIRS = np.triu_indices(POINTS, k=1)
# An LFM has 17 times as many numbers as a shape, so LFMs are made a block at a time and never kept.
BLOCK = 256
# Products of that size gain nothing from threads, and take many times longer when other jobs hold the cores.
one_thread = threadpool_limits.wrap(limits=1, user_api="blas")


def lfm_pairs(before: Shapes, after: Shapes) -> Float[np.ndarray, "n 2278"]:
    """The change in distance between each pair of points: the upper triangle of the symmetric LFM."""
    return _distances(after) - _distances(before)


def lfm_matrix(pairs: Float[np.ndarray, " 2278"]) -> Float[np.ndarray, "68 68"]:
    """The whole LFM from its upper triangle."""
    upper = np.zeros((POINTS, POINTS))
    upper[PAIRS] = pairs
    return upper + upper.T


def fem(before: Shapes, after: Shapes) -> Float[np.ndarray, " n"]:
    """The Frobenius norm of each window's LFM."""
    norms = np.empty(len(before))
    for start in range(0, len(before), BLOCK):
        block = slice(start, start + BLOCK)
        norms[block] = np.linalg.norm(lfm_pairs(before[block], after[block]), axis=1)
    return np.sqrt(2) * norms


def on_mean_face(shifts: Shapes) -> Float[np.ndarray, "n 133"]:
    """The LFMs that these displacements make on the average face, to first order, in orthonormal coordinates.

    Lengths are FEMs and angles are those between LFMs, but the person's own shape has no part in them.
    """
    return shifts.reshape(len(shifts), 2 * POINTS) @ mean_face_map()


@cache
def mean_face_map() -> Float[np.ndarray, "136 133"]:
    step = 1e-4 * np.eye(2 * POINTS).reshape(-1, POINTS, 2)
    jacobian = lfm_pairs(mean_face() - step, mean_face() + step) / 2e-4
    values, vectors = np.linalg.eigh(jacobian @ jacobian.T)
    # Moving or turning the whole face changes no distance.
    return (vectors[:, 3:] * np.sqrt(2 * values[3:])).astype(np.float32)


def _distances(shapes: Shapes) -> Float[np.ndarray, "n 2278"]:
    # With the windows along the last axis, taking a pair copies two whole rows.
    x, y = np.ascontiguousarray(shapes.T)
    first, second = PAIRS
    return np.sqrt((x[first] - x[second]) ** 2 + (y[first] - y[second]) ** 2).T
