"""Simulated meetings for prior and posterior predictive checks."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from ...models.conversation.declare import SitePriors, Sites
from ...models.conversation.meeting import Meeting, meeting_arrays
from ...models.conversation.model import STATES
from ...models.conversation.priors import Prior, site_priors
from ...models.conversation.settings import Model
from ...models.conversation.simulate import KEY_KIND, run_forward
from ..declared import restore
from ..errors import SamplerError
from .summaries import DIMS, totals
from .tree import draws_dataset, layout_of


def prior_predictive(
    data: xr.Dataset, *, model: Model = Model(), prior: Prior = Prior(), draws: int = 50, seed: int = 0
) -> xr.DataTree:
    """Look at a prior before any fit: the groups `prior` and `prior_predictive`, for meetings shaped like `data`."""
    parameters, streams = _simulate(data, model, prior, {}, draws, seed)
    return xr.DataTree.from_dict({"prior": parameters, "prior_predictive": streams})


def with_predictive(
    tree: xr.DataTree, *, model: Model | None = None, prior: Prior | None = None, draws: int = 50, seed: int = 0
) -> xr.DataTree:
    """Return a fit with the groups `prior`, `prior_predictive` and `posterior_predictive`.

    Each draw is a whole new meeting, with a new floor and gaze, and with gaps wherever `observed_data` has them. The
    model and prior are the fit's own. Give them only if they hold code of your own and the fit comes from a file.
    """
    if "model" not in tree.attrs:
        raise SamplerError("This fit was made with an earlier form of the model. Fit the meeting again.")
    structure: Model = model or restore(tree.attrs["model"])
    priors: Prior = prior or restore(tree.attrs["prior"])
    observed, posterior = tree["observed_data"].to_dataset(), tree["posterior"].to_dataset()
    posterior = posterior.drop_vars(DIMS, errors="ignore")
    sites = site_priors(priors, structure, meeting_arrays(observed, structure)).builders
    if tree.attrs["step_s"] != structure.step_s or sites.keys() - posterior.data_vars.keys():
        raise SamplerError("This fit was made with another model or prior. Give the ones that it used.")
    rows = np.linspace(0, posterior.sizes["chain"] * posterior.sizes["draw"] - 1, draws, dtype=int)
    fitted = {str(name): array.values.reshape(-1, *array.shape[2:])[rows] for name, array in posterior.items()}
    tree = tree.copy()
    tree["prior"], tree["prior_predictive"] = _simulate(observed, structure, priors, {}, draws, seed)
    tree["posterior_predictive"] = _simulate(observed, structure, priors, fitted, draws, seed)[1]
    return tree


@jax.enable_x64()
def _simulate(
    data: xr.Dataset, model: Model, prior: Prior, given: dict[str, np.ndarray], draws: int, seed: int
) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the parameters with the summaries that they lead to, and the streams."""
    meeting, (dims, coords) = meeting_arrays(data, model), layout_of(data, model)
    keys = jax.random.split(jax.random.key(seed, impl=KEY_KIND), (2, draws))[int(bool(given))]
    drawn = jax.device_get(_meetings(model, keys, meeting, site_priors(prior, model, meeting), given))
    targets = meeting.layout(model).targets()[np.arange(meeting.people), drawn["gaze"]]
    streams = {
        name: np.where(np.isnan(values), np.nan, drawn[name])[None]
        for name, values in meeting.values.items()
        if name in drawn
    } | {"gaze": targets[None]}
    parameters = {name: array[None] for name, array in drawn.items() if name not in (*STATES, *streams)}
    grid = {name: ["time", "person"] for name in streams}
    return draws_dataset(parameters, dims, coords), draws_dataset(streams, grid, coords)


@functools.partial(jax.jit, static_argnums=0)
def _meetings(model: Model, keys: jax.Array, meeting: Meeting, priors: SitePriors, given: Sites) -> Sites:
    def one(pair: tuple[jax.Array, Sites]) -> Sites:
        drawn = run_forward(model, pair[0], meeting, priors, pair[1])
        speaking = jnp.where(jnp.isnan(meeting.values["speaking"]), np.nan, drawn["speaking"])
        return drawn | totals(
            model, meeting._replace(values=meeting.values | {"speaking": speaking}), drawn["floor"], drawn["gaze"]
        )

    return jax.lax.map(one, (keys, given))
