"""Posterior probabilities of windows' clusters, from stored draws of the components.

The run's own windows and new ones go through the same function, so applying a run to its input reproduces it.
"""

import numpy as np
import xarray as xr
from jax import device_put, enable_x64, jit, lax
from jax import numpy as jnp
from jaxtyping import Array, Float

from ...models.mixture.model import Components
from .conjugate import Parameters, augment, invert, pair_products
from .indexing import in_blocks
from .vectorised_sweep import label_weights


def membership(components: xr.Dataset, scores: np.ndarray) -> Float[np.ndarray, "window side component"]:
    """Return the probability that each window is in each component (side 0) or in its shadow (side 1).

    `components` is that group of a posterior, and `scores` are in the units of its `observed_data`.
    """
    with enable_x64():
        return np.asarray(_mean_weights(stored_components(components), scores, float(components["shadow_probability"])))


def classify(components: xr.Dataset, scores: np.ndarray) -> xr.Dataset:
    """Return each window's most probable `cluster`, its `probability`, and its `sign` there."""
    clusters = int(components["reported"].sum())
    weights = membership(components, scores)[..., :clusters]
    best = weights.sum(1).argmax(1)
    own, shadow = weights[np.arange(len(best)), :, best].T
    values = {"cluster": best + 1, "sign": np.where(own >= shadow, 1, -1), "probability": np.minimum(own + shadow, 1)}
    return xr.Dataset({name: ("window", value) for name, value in values.items()})


def stored_components(components: xr.Dataset) -> Components:
    weights, means, factors = (components[name].to_numpy().astype(float) for name in ("weights", "mean", "scale_tril"))
    return Components(*device_put((weights, means, factors @ factors.mT)))


@jit
def _mean_weights(components: Components, scores: Array, shadow_probability: Array) -> Array:
    log_sign = jnp.log(jnp.stack([1 - shadow_probability, shadow_probability]))
    roots = invert(jnp.linalg.cholesky(components.covariances))
    parameters, (draws, clusters) = Parameters(jnp.log(components.weights), components.means, roots), roots.shape[:2]

    def summed(points: Array) -> Array:
        products = pair_products(points)

        def add(total: Array, draw: Parameters) -> tuple[Array, None]:
            return total + label_weights(products, draw, log_sign)[0], None

        return lax.scan(add, jnp.zeros((2 * clusters, len(points))), parameters)[0].T

    return in_blocks(summed, augment(scores)).reshape(-1, 2, clusters)[: len(scores)] / draws
