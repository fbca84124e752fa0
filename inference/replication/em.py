"""Maximum-likelihood fits of the one-variance shadow mixture to unit vectors, many at a time.

The checks need hundreds of fits, which EM gives in the time of one posterior. A window's sign in each cluster is
taken as known, since the other sign is all but impossible wherever the cluster itself is likely.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

type Directions = Float[np.ndarray, "window dim"]

# Every cluster starts from this many imaginary windows, so that none collapses or vanishes.
SMOOTHING = 4.0
# Single precision turns very slow on numbers that are almost zero.
LOWEST_EXPONENT = -30.0


class Fits(NamedTuple):
    means: Float[np.ndarray, "fit cluster dim"]
    variances: Float[np.ndarray, "fit cluster 1"]
    weights: Float[np.ndarray, "fit cluster 1"]

    @property
    def clusters(self) -> int:
        return self.means.shape[1]

    def take(self, index: np.ndarray | list[int]) -> Self:
        return type(self)(*(array[index] for array in self))


def best_fit(
    directions: Directions, clusters: int, rng: np.random.Generator, starts: int, smaller: Fits | None = None
) -> Fits:
    """The likeliest of several fits. Half of the starts add one cluster to the `smaller` fit, if there is one."""
    means = _random_means(directions, starts, clusters, rng)
    if smaller is not None:
        means[::2, 1:] = smaller.means
    fits = improve(directions, start(means), 10)
    for kept, steps in [(max(starts // 6, 2), 15), (1, 25)]:
        best = np.argsort(-log_likelihood(directions, fits).sum(1))[:kept]
        fits = improve(directions, fits.take(best), steps)
    return fits


def refit(
    directions: Directions, counts: Float[np.ndarray, "fit window"], clusters: int, rng: np.random.Generator
) -> Fits:
    """A fit to each resample, which holds every window `counts` times. None starts from the full data's fit."""
    starts = 4
    fits = start(_random_means(directions, starts * len(counts), clusters, rng))
    fits = improve(directions, fits, 14, np.repeat(counts, starts, axis=0))
    # Each resample then takes whichever of all those fits suits it best.
    for _ in range(2):
        fits = improve(directions, fits.take((counts @ log_likelihood(directions, fits).T).argmax(1)), 12, counts)
    return fits


def labels(directions: Directions, fits: Fits) -> Int[np.ndarray, "fit window"]:
    """Each window's likeliest cluster, with the number of clusters added for a window in the shadow."""
    weights, alignment = _log_weights(directions, fits)
    best = weights.argmax(1, keepdims=True)
    return (best + fits.clusters * (np.take_along_axis(alignment, best, axis=1) < 0))[:, 0]


def signed_draws(directions: Directions, fit: Fits, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random labels `(count, window)` under one fit, with the number of clusters added for a window in the shadow."""
    (weights,), (alignment,) = _log_weights(directions, fit)
    drawn = (weights + rng.gumbel(size=(count, *weights.shape))).argmax(1)
    return drawn + len(weights) * (np.take_along_axis(alignment, drawn, axis=0) < 0)


def log_likelihood(directions: Directions, fits: Fits) -> Float[np.ndarray, "fit window"]:
    weights = _log_weights(directions, fits)[0]
    largest = _exponentiate(weights)
    return np.log(weights.sum(1)) + largest[:, 0]


def _random_means(directions: Directions, count: int, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Windows as starting means, each likelier the further it lies from those before it, as in k-means++."""
    means = np.empty((count, clusters, directions.shape[1]), directions.dtype)
    distance = np.ones((count, len(directions)), directions.dtype)
    for cluster in range(clusters):
        total = np.cumsum(distance + 1e-6, axis=1)
        means[:, cluster] = directions[(total < rng.random((count, 1)) * total[:, -1:]).sum(1)]
        distance = np.minimum(distance, 1 - (means[:, cluster] @ directions.T) ** 2).clip(0)
    return 0.7 * means


def start(means: np.ndarray) -> Fits:
    """Equal, wide clusters at these means."""
    ones = np.ones_like(means[..., :1])
    return Fits(means, ones / (2 * means.shape[2]), ones / means.shape[1])


def _log_weights(directions: Directions, fits: Fits) -> tuple[np.ndarray, np.ndarray]:
    """Each `(fit, cluster, window)`'s log weight up to a constant, and a number with the window's sign there."""
    means, variances, weights = fits
    dim = means.shape[2]
    alignment = ((means / variances).reshape(-1, dim) @ directions.T).reshape(*means.shape[:2], -1)
    result = np.abs(alignment)
    result += np.log(weights) - dim / 2 * np.log(variances) - (1 + (means**2).sum(2, keepdims=True)) / (2 * variances)
    return result, alignment


def _exponentiate(weights: np.ndarray) -> np.ndarray:
    """Turn log weights into weights relative to each window's largest, in place, and return the largest."""
    weights -= (largest := weights.max(1, keepdims=True))
    np.maximum(weights, LOWEST_EXPONENT, out=weights)
    np.exp(weights, out=weights)
    return largest


def improve(directions: Directions, fits: Fits, steps: int, counts: np.ndarray | None = None) -> Fits:
    """Steps of EM. Each fit may count each window a different number of times."""
    dim = directions.shape[1]
    for _ in range(steps):
        shares, alignment = _log_weights(directions, fits)
        _exponentiate(shares)
        shares *= (1 if counts is None else counts[:, None]) / shares.sum(1, keepdims=True)
        sizes = shares.sum(2, keepdims=True)
        sums = np.copysign(shares, alignment, out=shares).reshape(-1, len(directions)) @ directions
        means = sums.reshape(fits.means.shape) / (sizes + 0.1)
        scatter = sizes * (1 - (means**2).sum(2, keepdims=True))
        sizes += SMOOTHING
        fits = Fits(means, (scatter + SMOOTHING / 2) / (sizes * dim), sizes / sizes.sum(1, keepdims=True))
    return fits
