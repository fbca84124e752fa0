"""From one stratum's scores to an ArviZ DataTree whose variables mean the same in every draw."""

import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array

from ...models.mixture.model import Prior, shadow_mixture
from ...models.mixture.priors import MixturePrior, NormalInverseWishart
from ..diagnostics import judge
from ..driver import run_chains
from ..errors import SamplerError
from ..settings import Mcmc
from .classify import is_round, membership
from .consensus import Matching, find_consensus, relabel
from .kernel import MixtureGibbs, State, check
from .settings import Sampler
from .structure import LABELS, log_prior, run

MONITORED = ("lp", "n_clusters")
COMPONENT_STRIDE = 5
MAX_COMPONENT_DRAWS = 800
ROUND_DRAWS = 64


def check_prior(prior: Prior, sampler: Sampler = Sampler()) -> None:
    """Refuse a prior that the sampler cannot honour, before there are any data."""
    with jax.enable_x64():
        try:
            check(functools.partial(shadow_mixture, prior, jax.device_put(np.ones((2, 3)))), sampler)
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
    scale = np.sqrt(np.mean(values**2, axis=0))
    with jax.enable_x64():
        structure = check(functools.partial(shadow_mixture, prior, jax.device_put(values[:2])), sampler)
    if spherical := structure.spread == "variance":
        scale = np.full_like(scale, np.linalg.norm(scale))
    if not scale.all():
        raise SamplerError(f"{label}: dimension {scale.argmin()} of the scores is zero throughout. Leave it out.")
    values, shadow_probability = values / scale, 0.5 * shadow
    starts = [None]
    if start is not None:
        start, total = np.atleast_2d(start), structure.shapes["weights"].shape[0]
        if start.shape[1:] != (len(values),) or not np.isin(start, np.arange(total * (1 + shadow))).all():
            raise SamplerError(f"{label}: start needs a label from 0 to {total * (1 + shadow) - 1} for each window.")
        starts = [{"cluster": row % total, "shadow": row // total} for row in start.astype(np.int32)]
    draws = run_chains(
        MixtureGibbs(sampler),
        (prior if isinstance(prior, MixturePrior) else jax.tree_util.Partial(prior), values, shadow_probability),
        record=_record,
        mcmc=mcmc,
        seed=seed,
        checkpoint=checkpoint,
        label=label,
        starts=starts,
        monitor=MONITORED,
        strides={"scale_tril": COMPONENT_STRIDE},
    ).draws
    chains, length, total = draws["weights"].shape
    labels = draws["labels"].reshape(chains * length, -1)
    matching = find_consensus(labels, total)
    matching, reported = _canonical(matching, _components(draws, matching, shadow_probability), values)
    components = _components(draws, matching, shadow_probability).assign(reported=("component", reported))
    matching = Matching(*(array[:, reported] for array in matching))
    labels, count = relabel(labels, matching, total), int(reported.sum())

    def per_draw(array: np.ndarray, *dims: str) -> tuple[tuple[str, ...], np.ndarray]:
        return ("chain", "draw", *dims), array.reshape(chains, length, *array.shape[array.ndim - len(dims) :])

    def prefixed(prefix: str) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        found = {name.removeprefix(prefix): array for name, array in draws.items() if name.startswith(prefix)}
        return {name: per_draw(a, *(f"{name}_dim_{i}" for i in range(a.ndim - 2))) for name, a in found.items()}

    sizes = np.stack([np.bincount(draw, minlength=2 * count + 1)[:-1].reshape(2, -1).sum(0) for draw in labels])
    weights, mean = _matched(draws["weights"], draws["mean"], matching)
    by_draw = {"chain": np.arange(chains), "draw": np.arange(length)}
    windows = {"window": scores[scores.dims[0]].values if isinstance(scores, xr.DataArray) else np.arange(len(values))}
    dimensions = {"dimension": np.arange(1, len(scale) + 1)}
    posterior = {
        "n_clusters": per_draw(draws["n_clusters"]),
        "cluster_size": per_draw(sizes, "cluster"),
        "weights": per_draw(weights, "cluster"),
        "mean": per_draw(mean, "cluster", "dimension"),
        **prefixed("site:"),
    }
    members = np.where(labels < 2 * count, labels % count + 1, 0).astype(np.uint8)
    groups = {
        "posterior": xr.Dataset(posterior, by_draw | dimensions | {"cluster": np.arange(1, count + 1)}),
        "sample_stats": xr.Dataset({"lp": per_draw(draws["lp"])}, by_draw),
        "log_likelihood": xr.Dataset({"scores": per_draw(draws["log_likelihood"], "window")}, by_draw | windows),
        "log_prior": xr.Dataset(prefixed("log_prior:"), by_draw),
        "observed_data": xr.Dataset({"scores": (("window", "dimension"), values)}, windows | dimensions),
        "constant_data": xr.Dataset({"scale": ("dimension", scale)}, dimensions),
        "labels": xr.Dataset({"cluster": per_draw(members, "window")}, by_draw | windows),
        "components": components,
    }
    tree = xr.DataTree.from_dict(groups)
    verdict = judge(tree, (*MONITORED, "weights", "mean") if spherical else MONITORED)
    tree.attrs = {
        "converged": int(verdict.converged),
        "rhat": verdict.rhat,
        "ess": verdict.ess,
        "verdict": verdict.text,
    }
    return tree


def _record(state: State, *model_args: Any) -> dict[str, Array]:
    sites = run(functools.partial(shadow_mixture, *model_args), state.z)
    likelihood, parameters = sites["scores"]["fn"], [name for name in state.z if name not in LABELS]
    total = len(likelihood.means)
    return {
        "lp": state.lp,
        "n_clusters": (jnp.bincount(likelihood.cluster, length=total) > 0).sum(),
        "labels": (likelihood.cluster + total * likelihood.shadow).astype(jnp.uint8 if total <= 128 else jnp.int16),
        "log_likelihood": jnp.float32(state.log_likelihood),
        "weights": jnp.float32(sites["cluster"]["fn"].base_dist.probs),
        "mean": jnp.float32(likelihood.means),
        "scale_tril": jnp.float32(likelihood.factors),
        # A site with a row per cluster is subject to label switching, and is stored through the three above.
        **{f"site:{name}": state.z[name] for name in parameters if state.z[name].shape[:1] != (total,)},
        **{f"log_prior:{name}": value for name, value in log_prior(sites, parameters).items()},
    }


def _matched(weights: np.ndarray, mean: np.ndarray, matching: Matching) -> tuple[np.ndarray, np.ndarray]:
    """Put (chain, draw, component, ...) arrays in the summary's order and orientation, with the draws on one axis."""
    index = np.arange(len(matching.source))[:, None], matching.source
    mean = mean.reshape(-1, *mean.shape[2:])[index]
    return weights.reshape(-1, weights.shape[2])[index], np.where(matching.flipped[..., None], -mean, mean)


def _components(draws: dict[str, np.ndarray], matching: Matching, shadow_probability: float) -> xr.Dataset:
    chains, length = draws["lp"].shape
    rows = np.arange(chains * length).reshape(chains, length)[:, ::COMPONENT_STRIDE].ravel()
    chosen = np.unique(
        np.linspace(0, len(rows) - 1, ROUND_DRAWS if is_round(draws["scale_tril"]) else MAX_COMPONENT_DRAWS, dtype=int)
    )
    weights, mean = (array[rows[chosen]] for array in _matched(draws["weights"], draws["mean"], matching))
    factors = draws["scale_tril"].reshape(len(rows), *draws["scale_tril"].shape[2:])
    dims = ("sample", "component", "dimension", "column")
    return xr.Dataset(
        {
            "weights": (dims[:2], weights),
            "mean": (dims[:3], mean),
            "scale_tril": (dims, factors[chosen[:, None], matching.source[rows[chosen]]]),
            "shadow_probability": shadow_probability,
        }
    )


def _canonical(matching: Matching, components: xr.Dataset, values: np.ndarray) -> tuple[Matching, np.ndarray]:
    """Order the clusters by size and orient them, and return which of them to report.

    A cluster is reported if some window is more likely in it than not. The others are places where matching has
    gathered the small clusters that come and go from draw to draw.
    """
    weights = membership(components, values)
    surest = weights.sum(1).max(0)
    best = np.where((surest > 0.5) | (surest == surest.max()), weights.sum(1), -1).argmax(1)
    sizes = np.bincount(best, minlength=weights.shape[-1])
    means = ((weights[:, 0] - weights[:, 1]) * np.eye(len(sizes))[best]).T @ values
    reverse = means[np.arange(len(means)), np.abs(means).argmax(1)] < 0
    order = np.argsort(-sizes, kind="stable")
    flipped = matching.flipped ^ (reverse & bool(components["shadow_probability"]))
    return Matching(matching.source[:, order], flipped[:, order]), sizes[order] > 0
