"""Posterior probabilities of windows' clusters, from stored draws of the components.

The run's own windows and new ones go through the same function, so applying a run to its input reproduces it.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from jaxtyping import Float

# This many label weights at a time stay in the CPU's cache.
BLOCK_WEIGHTS = 200_000


def membership(components: xr.Dataset, scores: np.ndarray) -> Float[np.ndarray, "window side component"]:
    """Return the probability that each window is in each component (side 0) or in its shadow (side 1).

    `components` is that group of a posterior, and `scores` are in the units of its `observed_data`.
    """
    result = np.empty((len(scores), 2, components.sizes["component"]), np.float32)
    for rows, weights in _blocks(components, scores):
        result[rows] = weights
    return result


def classify(components: xr.Dataset, scores: np.ndarray) -> xr.Dataset:
    """Return each window's most probable `cluster`, its `probability`, and its `sign` there."""
    clusters, best, sides = int(components["reported"].sum()), np.empty(len(scores), int), np.empty((len(scores), 2))
    for rows, weights in _blocks(components, scores):
        best[rows] = weights[..., :clusters].sum(1).argmax(1)
        sides[rows] = weights[np.arange(len(weights)), :, best[rows]]
    own, shadow = sides.T
    values = {"cluster": best + 1, "sign": np.where(own >= shadow, 1, -1), "probability": np.minimum(own + shadow, 1)}
    return xr.Dataset({name: ("window", value) for name, value in values.items()})


def is_round(factors: Float[np.ndarray, "*batch dim dim"]) -> bool:
    return np.array_equal(factors, factors[..., :1, :1] * np.eye(factors.shape[-1]))


def _blocks(components: xr.Dataset, scores: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """`membership`, a few windows at a time. A log weight is linear in a window's products, its scores and 1."""
    weights, mean, factors = (components[name].to_numpy().astype(float) for name in ("weights", "mean", "scale_tril"))
    (draws, total, dim), shadow = mean.shape, float(components["shadow_probability"])
    precision, (i, j) = np.linalg.inv(factors @ factors.mT), np.tril_indices(dim)
    linear, spherical = np.matvec(precision, mean), is_round(factors)
    quadratic = -precision[..., 0, :1] / 2 if spherical else -precision[..., i, j] / np.where(i == j, 2, 1)
    constant = np.log(np.maximum(weights, 1e-300)) - np.linalg.slogdet(factors)[1] - np.vecdot(linear, mean) / 2
    sides = [
        np.dstack([quadratic, sign * linear, constant + np.log(max(share, 1e-300)) - 1e30 * (share == 0)])
        for sign, share in ((1, 1 - shadow), (-1, shadow))
    ]
    # Free covariances can be so narrow that single precision would not do.
    forms = np.hstack(sides).reshape(draws * 2 * total, -1).astype(np.float32 if spherical else float)
    size = max(BLOCK_WEIGHTS // len(forms), 64)
    for first in range(0, len(scores), size):
        x = np.asarray(scores[first : first + size], forms.dtype).T
        features = np.vstack([np.square(x).sum(0) if spherical else x[i] * x[j], x, np.ones_like(x[0])])
        logits = (forms @ features).reshape(draws, 2 * total, -1)
        logits -= logits.max(1, keepdims=True)
        # The floor keeps clear of denormal numbers, which are slow.
        shares = np.exp(np.maximum(logits, -60, dtype=np.float32))
        mean_shares = np.einsum("slw,sw->wl", shares, 1 / (draws * shares.sum(1)))
        yield slice(first, first + size), mean_shares.reshape(-1, 2, total)
