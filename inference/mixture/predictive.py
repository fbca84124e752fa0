"""Simulated data sets for prior and posterior predictive checks."""

import jax
import numpy as np
import xarray as xr
from jaxtyping import Array
from numpyro import handlers

from ...models.mixture.model import Components, Prior, shadow_mixture


def stored_components(components: xr.Dataset) -> Components:
    weights, means, factors = (components[name].to_numpy().astype(float) for name in ("weights", "mean", "scale_tril"))
    return Components(*jax.device_put((weights, means, factors @ factors.mT)))


@jax.enable_x64()
def with_predictive(tree: xr.DataTree, prior: Prior | None = None, draws: int = 50, seed: int = 0) -> xr.DataTree:
    """Return a stratum's posterior with a `posterior_predictive` group, and a `prior_predictive` one given a prior."""
    observed, components = tree["observed_data"]["scores"], tree["components"].to_dataset()
    chosen = components.isel(sample=np.linspace(0, components.sizes["sample"] - 1, draws, dtype=int))
    keys = jax.random.split(jax.random.key(seed), (2, draws))

    def simulate(key: Array, prior: Prior) -> Array:
        model = handlers.trace(handlers.seed(shadow_mixture, key))
        return model.get_trace(prior, None, float(components["shadow_probability"]), observed.shape)["scores"]["value"]

    def given(key: Array, draw: Components) -> Array:
        return simulate(key, lambda _: draw)

    groups = {"posterior_predictive": jax.lax.map(lambda pair: given(*pair), (keys[0], stored_components(chosen)))}
    if prior is not None:
        groups["prior_predictive"] = jax.lax.map(lambda key: simulate(key, prior), keys[1])
    tree = tree.copy()
    for name, scores in groups.items():
        coords = {"chain": [0], "draw": np.arange(draws), **observed.coords}
        tree[name] = xr.Dataset({"scores": (("chain", "draw", *observed.dims), np.asarray(scores)[None])}, coords)
    return tree
