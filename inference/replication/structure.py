"""Structureless data, and a test that tells real directions from them.

The directions of any one elliptical cloud, whatever its covariance and tails, follow an angular central Gaussian.
Undoing its shape spreads them evenly over the sphere, so whatever still bunches then is more than one cloud.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from .em import Directions

# A few movements show best in the leading dimensions, and small ones only in all of them.
LEADING = (3, 6, None)
LEAST_Z = 4.0
TESTED_WINDOWS = 1500
# Clouds with added noise, a floor or an offset are not quite elliptical. They stay under half of this.
LEAST_BUNCHING = 0.015


class Bunching(NamedTuple):
    excess: float
    """By what share the mean fourth power of the cosine between two units' windows exceeds one cloud's."""
    z: float

    @property
    def found(self) -> bool:
        return self.excess > LEAST_BUNCHING and self.z > LEAST_Z


def bunching(directions: Directions, unit: Int[np.ndarray, " window"]) -> Bunching:
    """The clearest evidence that windows of different units lie in the same places, beyond what one cloud gives."""
    return max(_bunchings(directions, unit), key=lambda result: (result.found, result.z))


def blurred(own: Directions, own_unit: np.ndarray, other: Directions, other_unit: np.ndarray) -> bool:
    """Whether the `other` windows bunch clearly less than these, as blends of them would."""
    pairs = zip(_bunchings(own, own_unit), _bunchings(other, other_unit), strict=False)
    return any(a.found and a.excess - b.excess > max(0.2 * a.excess, 0.03, 6 * a.excess / a.z) for a, b in pairs)


def _bunchings(directions: Directions, unit: Int[np.ndarray, " window"]) -> list[Bunching]:
    rows = evenly(len(directions), TESTED_WINDOWS)
    directions, apart, results = directions[rows], unit[rows, None] != unit[rows], []
    # Dimensions that hold only rounding error have no shape to undo.
    filled = int(np.count_nonzero(np.mean(directions**2, axis=0) > 1e-6))
    if filled < 2:
        return [Bunching(0.0, 0.0)]
    for leading in LEADING:
        part = unit_length(directions[:, :filled][:, :leading])
        even = unit_length(part @ np.linalg.inv(_shape_root(part)).T).astype(np.float32)
        squares, dim = ((even @ even.T) ** 2)[apart], part.shape[1]
        # The fourth Gegenbauer polynomial, which the fitted shape cannot move.
        terms = (squares - 6 / (dim + 4)) * squares + 3 / ((dim + 2) * (dim + 4))
        mean = float(terms.mean(dtype=float))
        error = float(terms.std(dtype=float)) / np.sqrt(len(terms) / 2)
        results.append(Bunching(mean * dim * (dim + 2) / 3, mean / max(error, 1e-12)))
    return results


def structureless(directions: Directions, unit: Int[np.ndarray, " window"], rng: np.random.Generator) -> Directions:
    """Directions from one Gaussian cloud for each unit, with that unit's second moments: people still differ."""
    drawn = np.empty_like(directions)
    for index in np.unique(unit):
        own = directions[rows := unit == index]
        root = np.linalg.qr(own, mode="r")
        drawn[rows] = rng.standard_normal((len(own), len(root))) @ root
    return unit_length(drawn)


def evenly(total: int, most: int) -> Int[np.ndarray, " kept"]:
    return np.linspace(0, total - 1, min(total, most)).round().astype(int)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def _shape_root(directions: Directions) -> Float[np.ndarray, "dim dim"]:
    """A square root of Tyler's estimate of the cloud's shape."""
    points, root = directions.astype(float), np.eye(directions.shape[1])
    for _ in range(30):
        scaled = points / np.linalg.norm(points @ np.linalg.inv(root).T, axis=1, keepdims=True).clip(1e-12)
        shape = scaled.T @ scaled
        root = np.linalg.cholesky(shape / np.trace(shape) + 1e-10 * np.eye(len(shape)))
    return root
