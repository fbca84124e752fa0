"""Posterior probabilities of windows' clusters, from stored draws of the components.

The run's own windows and new ones go through the same function, so applying a run to its input reproduces it.
"""

import numpy as np
import xarray as xr
from jax import device_put, enable_x64, jit, lax
from jax import numpy as jnp
from jaxtyping import Array, Float

from ...models.mixture.model import Components
from .conjugate import Parameters, invert, prepare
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
    data, log_sign = prepare(scores), jnp.log(jnp.stack([1 - shadow_probability, shadow_probability]))

    def add(total: Array, draw: Components) -> tuple[Array, None]:
        parameters = Parameters(jnp.log(draw.weights), draw.means, invert(jnp.linalg.cholesky(draw.covariances)))
        return total + label_weights(data, parameters, log_sign)[0], None

    draws, clusters = components.weights.shape
    return lax.scan(add, jnp.zeros((len(scores), 2 * clusters)), components)[0].reshape(-1, 2, clusters) / draws
