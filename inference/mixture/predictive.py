"""Draws from the prior, and simulated data sets for predictive checks."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array
from numpyro import handlers

from ...models.mixture.model import Components, Prior, shadow_mixture
from ...models.mixture.priors import NormalInverseWishart
from ..declared import restore
from .structure import LABELS, base, run


def prior_predictive(
    scores: xr.DataArray | np.ndarray,
    *,
    prior: Prior = NormalInverseWishart(),
    shadow: bool = True,
    draws: int = 50,
    seed: int = 0,
) -> xr.DataTree:
    """Look at a prior before any fit: the groups `prior` and `prior_predictive`, for data shaped like `scores`."""
    shape = scores.shape[0], scores.shape[1]

    def simulate(key: Array) -> dict[str, Array]:
        sites = run(handlers.seed(lambda: shadow_mixture(prior, None, 0.5 * shadow, shape), key), {})
        plates.update({name: [plate.name for plate in site["cond_indep_stack"]] for name, site in sites.items()})
        values = {name: site["value"] for name, site in sites.items() if name not in LABELS}
        likelihood, weights = base(sites, "scores"), base(sites, "cluster").probs
        sizes = jnp.bincount(likelihood.cluster, length=len(weights))
        return values | {
            "weights": weights,
            "mean": likelihood.means,
            "cluster_size": sizes,
            "n_clusters": (sizes > 0).sum(),
        }

    with jax.enable_x64():
        plates = {}
        drawn = jax.device_get(jax.lax.map(simulate, jax.random.split(jax.random.key(seed, impl="philox4x32"), draws)))
    dims = {name: ["cluster"] for name in plates if plates[name] == ["component"]}
    dims |= {
        "weights": ["cluster"],
        "cluster_size": ["cluster"],
        "mean": ["cluster", "dimension"],
        "scores": ["window", "dimension"],
    }
    group = _group(drawn, dims)
    return xr.DataTree.from_dict(
        {"prior": group.drop_vars(["scores", "window"]), "prior_predictive": group[["scores"]]}
    )


@jax.enable_x64()
def with_predictive(tree: xr.DataTree, prior: Prior | None = None, draws: int = 50, seed: int = 0) -> xr.DataTree:
    """Return a fit with `prior`, `prior_predictive` and `posterior_predictive` groups. The prior is the fit's own."""
    observed, components, tree = tree["observed_data"]["scores"], tree["components"].to_dataset(), tree.copy()
    chosen = components.isel(sample=np.linspace(0, components.sizes["sample"] - 1, draws, dtype=int))
    weights, means, factors = (chosen[name].to_numpy().astype(float) for name in ("weights", "mean", "scale_tril"))
    shadow, keys = (
        float(components["shadow_probability"]),
        jax.random.split(jax.random.key(seed + 1, impl="philox4x32"), draws),
    )

    def simulate(key: Array, draw: Components) -> Array:
        model = handlers.seed(
            lambda: shadow_mixture(lambda _: draw, None, shadow, (len(observed), means.shape[-1])), key
        )
        return run(model, {})["scores"]["value"]

    scores = jax.lax.map(
        lambda pair: simulate(*pair), (keys, Components(*jax.device_put((weights, means, factors @ factors.mT))))
    )
    tree["posterior_predictive"] = _group({"scores": scores}, {"scores": observed.dims}).assign_coords(observed.coords)
    # A fit of format version 1 does not hold its prior.
    if prior or "prior" in tree.attrs:
        before = prior_predictive(
            observed.to_numpy(), prior=prior or restore(tree.attrs["prior"]), shadow=shadow > 0, draws=draws, seed=seed
        )
        tree["prior"] = before["prior"].to_dataset()
        tree["prior_predictive"] = before["prior_predictive"].to_dataset().assign_coords(observed.coords)
    return tree


def _group(drawn: dict, dims: dict) -> xr.Dataset:
    group = xr.Dataset()
    for name, values in drawn.items():
        known = dims.get(name, [])
        rest = (f"{name}_dim_{i}" for i in range(len(known), values.ndim - 1))
        group[name] = ("chain", "draw", *known, *rest), np.asarray(values)[None]
    return group.assign_coords(
        {dim: np.arange(size) + (dim in ("cluster", "dimension")) for dim, size in group.sizes.items()}
    )
