"""Simulated meetings for prior and posterior predictive checks."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from ...models.conversation.meeting import meeting_arrays
from ...models.conversation.priors import Prior, site_priors
from ...models.conversation.settings import Model
from ...models.conversation.simulate import KEY_KIND, run_forward
from ..errors import SamplerError
from .summaries import DIMS


@jax.enable_x64()
def with_predictive(
    tree: xr.DataTree, *, model: Model = Model(), prior: Prior = Prior(), draws: int = 50, seed: int = 0
) -> xr.DataTree:
    """Return a fit with `prior_predictive` and `posterior_predictive` groups. Give the fit's own model and prior.

    Each draw is a whole new meeting, with a new floor and gaze, and with gaps wherever `observed_data` has them.
    """
    observed = tree["observed_data"].to_dataset()
    meeting = meeting_arrays(observed)
    priors = site_priors(prior, model, meeting)
    posterior = tree["posterior"].to_dataset().drop_vars(DIMS)
    if tree.attrs["step_s"] != model.step_s or priors.builders.keys() - posterior.data_vars.keys():
        raise SamplerError("This fit was made with another model or prior. Give the ones that it used.")
    rows = np.linspace(0, posterior.sizes["chain"] * posterior.sizes["draw"] - 1, draws, dtype=int)
    fitted = {str(name): array.values.reshape(-1, *array.shape[2:])[rows] for name, array in posterior.items()}
    keys, tree = jax.random.split(jax.random.key(seed, impl=KEY_KIND), (2, draws)), tree.copy()
    for group, group_keys, given in zip(("prior", "posterior"), keys, ({}, fitted), strict=True):
        drawn = jax.lax.map(lambda pair: run_forward(model, pair[0], meeting, priors, pair[1]), (group_keys, given))
        known = {name: observed[name].notnull().values for name in ("speaking", "yaw_deg") if name in drawn}
        arrays = {name: jnp.where(mask, drawn[name], jnp.nan) for name, mask in known.items()} | {"gaze": drawn["gaze"]}
        tree[f"{group}_predictive"] = xr.Dataset(
            {name: (("chain", "draw", "time", "person"), np.asarray(array)[None]) for name, array in arrays.items()},
            {"chain": [0], "draw": np.arange(draws), **observed.coords},
        )
    return tree
