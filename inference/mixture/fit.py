"""From scores to an ArviZ DataTree: scale them, pad them, run the chains, and summarise the draws."""

import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array

from ...models.mixture.model import Prior, shadow_mixture
from ...models.mixture.priors import MixturePrior, NormalInverseWishart, OneVariance, PaddedOneVariance
from ..checkpoints import Draws
from ..contract import site_densities
from ..declared import dump
from ..diagnostics import STOP_ESS, judge
from ..driver import TRACING, run_chains
from ..errors import SamplerError
from ..settings import WARMUP_FROM_START, Mcmc
from .kernel import MixtureGibbs, State, check
from .settings import Sampler
from .structure import LABELS, Structure, base, run
from .summary import COMPONENT_STRIDE, summarise

MONITORED = ("lp", "n_clusters")
# Round clusters are sampled until their weights and means agree this well too, or for this many draws.
STOP_RHAT, STOP_DRAWS = 1.01, 2000
# They are padded to these sizes times a power of four, so that new data finds its kernel compiled.
PADDED_WINDOWS, PADDED_CLUSTERS = 8192, 16


def check_prior(prior: Prior, sampler: Sampler = Sampler()) -> Structure:
    """Refuse a prior that the sampler cannot honour, before there are any data."""
    with TRACING, jax.enable_x64():
        try:
            return check(functools.partial(shadow_mixture, prior, jax.device_put(np.ones((2, 3)))), sampler)
        except (TypeError, ValueError) as error:
            raise SamplerError(f"prior: {str(error).splitlines()[0]}") from error


def fit_mixture(
    scores: xr.DataArray | np.ndarray,
    *,
    shadow: bool = True,
    prior: Prior = NormalInverseWishart(),
    sampler: Sampler = Sampler(),
    mcmc: Mcmc = Mcmc(),
    seed: int = 0,
    checkpoint: Path | None = None,
    start: np.ndarray | None = None,
    label: str = "mixture",
) -> xr.DataTree:
    """Fit the mixture to (window, dimension) scores, after dividing each dimension by its root mean square.

    Under a prior with one variance a cluster, all are divided by the windows' root-mean-square length instead. The
    chains start from the rows of `start` in turn: a label for each window, k for cluster k and K + k for its shadow.

    Clusters are numbered from 1 by size, and each points the way of its mean's largest entry. Besides ArviZ's usual
    groups, `components` holds draws of all the components for `classify` and `with_predictive`.
    """
    values = np.asarray(scores, float)
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise SamplerError(f"{label}: the scores must be a table of finite numbers, with a row for each window.")
    if isinstance(prior, OneVariance) and type(prior) is OneVariance:  # a subclass may declare other sites
        total, spherical = prior.size, True
        traced = PaddedOneVariance(**dict(prior) | {"clusters": max(total, PADDED_CLUSTERS)}, used=total)
    else:
        with TRACING, jax.enable_x64():
            _, total, spherical, *_ = check(functools.partial(shadow_mixture, prior, jax.device_put(values)), sampler)
        traced = prior if isinstance(prior, MixturePrior) else jax.tree_util.Partial(prior)
    windows, scale = len(values), np.sqrt(np.mean(values**2, axis=0))
    scale = np.full_like(scale, np.linalg.norm(scale)) if spherical else scale
    if not scale.all():
        raise SamplerError(f"{label}: dimension {scale.argmin()} of the scores is zero throughout. Leave it out.")
    size = next(size for n in range(16) if (size := PADDED_WINDOWS * 4**n) >= windows) if spherical else windows
    values, starts = values / scale, [None]
    if start is not None:
        start, count = np.atleast_2d(start), total * (1 + shadow)
        if start.shape[1:] != (windows,) or not np.isin(start, np.arange(count)).all():
            raise SamplerError(f"{label}: start needs a label from 0 to {count - 1} for each window.")
        padded = np.pad(start, ((0, 0), (0, size - windows))).astype(np.int32)
        starts = [{"cluster": row % total, "shadow": row // total} for row in padded]
        if spherical and mcmc.warmup is None:
            mcmc = mcmc.model_copy(update={"warmup": WARMUP_FROM_START})
    names, trees = scores[scores.dims[0]].values if isinstance(scores, xr.DataArray) else np.arange(windows), {}

    def tree(draws: Draws) -> xr.DataTree:
        if (length := draws["lp"].shape[1]) not in trees:
            trees.clear()
            found = trees[length] = summarise(draws, values, names, scale, 0.5 * shadow, spherical)
            verdict = judge(found, (*MONITORED, "weights", "mean") if spherical else MONITORED)
            found.attrs = {"converged": int(verdict.converged), "rhat": verdict.rhat, "ess": verdict.ess}
            found.attrs |= {"verdict": verdict.text, "prior": dump(prior), "warmup": mcmc.discarded}
        return trees[length]

    def enough(draws: Draws) -> bool:
        if not spherical or draws["lp"].shape[1] >= STOP_DRAWS:
            return True
        return not tree(draws).attrs["rhat"] > STOP_RHAT and tree(draws).attrs["ess"] >= STOP_ESS

    present = np.arange(size) < windows if spherical else None
    chains = run_chains(
        MixtureGibbs(sampler),
        (traced, np.pad(values, ((0, size - windows), (0, 0))), 0.5 * shadow, None, present),
        record=_record,
        mcmc=mcmc,
        seed=seed,
        checkpoint=checkpoint,
        label=label,
        monitor=MONITORED,
        enough=enough,
        strides={"scale_tril": COMPONENT_STRIDE},
        crops={"labels": windows, "log_likelihood": windows, "weights": total, "mean": total, "scale_tril": total},
        starts=starts,
    )
    return tree(chains.draws)


def _record(state: State, prior: Prior, *model_args: Any) -> dict[str, Array]:
    sites = run(functools.partial(shadow_mixture, prior, *model_args), state.z)
    likelihood, parameters = base(sites, "scores"), {name: sites[name] for name in state.z if name not in LABELS}
    total, cluster = len(likelihood.means), likelihood.cluster
    labels = cluster + jnp.int32(getattr(prior, "used", total)) * likelihood.shadow
    present = jnp.ones(len(cluster), bool) if model_args[-1] is None else model_args[-1]
    recorded = {
        "lp": state.lp,
        "n_clusters": jnp.zeros(total, bool).at[cluster].max(present).sum(),
        "labels": labels.astype(jnp.uint8 if total <= 128 else jnp.int16),
        "log_likelihood": jnp.float32(state.log_likelihood),
        "weights": jnp.float32(base(sites, "cluster").probs),
        "mean": jnp.float32(likelihood.means),
        "scale_tril": jnp.float32(likelihood.factors),
        **{f"log_prior:{name}": value for name, value in site_densities(parameters).items()},
    }
    for name, site in parameters.items():
        value, plates = site["value"], [plate.name for plate in site["cond_indep_stack"]]
        if (
            value is likelihood.means
            or value is base(sites, "cluster").probs
            or (value.ndim > 2 and "component" in plates)
        ):
            continue  # stored above; a matrix for each cluster is in `scale_tril`
        recorded[f"{'component' if plates == ['component'] else 'site'}:{name}"] = value
    return recorded
