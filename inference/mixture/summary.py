"""The chains' draws as an ArviZ DataTree whose variables mean the same in every draw."""

import numpy as np
import xarray as xr

from ..checkpoints import Draws
from .classify import membership
from .consensus import Matching, find_consensus, relabel

COMPONENT_STRIDE = 5
# The draws that `classify` averages over. Round clusters have few parameters, so fewer will do.
COMPONENT_DRAWS, ROUND_DRAWS = 800, 64


def summarise(
    draws: Draws, values: np.ndarray, names: np.ndarray, scale: np.ndarray, shadow_probability: float, spherical: bool
) -> xr.DataTree:
    """`values` are the scores as fitted, and `names` the windows' coordinate."""
    chains, length, total = draws["weights"].shape
    labels, kept = draws["labels"].reshape(chains * length, -1), ROUND_DRAWS if spherical else COMPONENT_DRAWS
    matching = find_consensus(labels, total)
    matching, reported = _canonical(matching, _components(draws, matching, shadow_probability, kept), values)
    components = _components(draws, matching, shadow_probability, kept).assign(reported=("component", reported))
    matching, count = Matching(*(array[:, reported] for array in matching)), int(reported.sum())
    labels = relabel(labels, matching, total)
    members = np.append(np.tile(np.arange(1, count + 1), 2), 0).astype(np.uint8)[labels]

    def per_draw(array: np.ndarray, *dims: str) -> tuple[tuple[str, ...], np.ndarray]:
        return ("chain", "draw", *dims), array.reshape(chains, length, *array.shape[array.ndim - len(dims) :])

    def prefixed(prefix: str, *first: str) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        found = {name.removeprefix(prefix): array for name, array in draws.items() if name.startswith(prefix)}
        dims = {name: (f"{name}_dim_{i}" for i in range(len(first), array.ndim - 2)) for name, array in found.items()}
        return {name: per_draw(_matched(a, matching) if first else a, *first, *dims[name]) for name, a in found.items()}

    by_draw, windows = {"chain": np.arange(chains), "draw": np.arange(length)}, {"window": names}
    dimensions = {"dimension": np.arange(1, len(scale) + 1)}
    posterior = {
        "n_clusters": per_draw(draws["n_clusters"]),
        "cluster_size": per_draw(np.stack([np.bincount(row, minlength=count + 1)[1:] for row in members]), "cluster"),
        "weights": per_draw(_matched(draws["weights"], matching), "cluster"),
        "mean": per_draw(_means(draws, matching), "cluster", "dimension"),
    }
    for name, site in (prefixed("site:") | prefixed("component:", "cluster")).items():
        posterior[f"{name}_site" if name in posterior else name] = site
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
    return xr.DataTree.from_dict(groups)


def _matched(array: np.ndarray, matching: Matching) -> np.ndarray:
    """Put a (chain, draw, component, ...) array in the summary's order, with the draws on one axis."""
    return array.reshape(-1, *array.shape[2:])[np.arange(len(matching.source))[:, None], matching.source]


def _means(draws: Draws, matching: Matching) -> np.ndarray:
    return _matched(draws["mean"], matching) * (1 - 2 * matching.flipped[..., None].astype(np.int8))


def _components(draws: Draws, matching: Matching, shadow_probability: float, most: int) -> xr.Dataset:
    rows = np.arange(draws["lp"].size).reshape(draws["lp"].shape)[:, ::COMPONENT_STRIDE].ravel()
    chosen = np.unique(np.linspace(0, len(rows) - 1, most, dtype=int))
    factors = _matched(draws["scale_tril"], Matching(*(array[rows] for array in matching)))
    dims = ("sample", "component", "dimension", "column")
    return xr.Dataset(
        {
            "weights": (dims[:2], _matched(draws["weights"], matching)[rows[chosen]]),
            "mean": (dims[:3], _means(draws, matching)[rows[chosen]]),
            "scale_tril": (dims, factors[chosen]),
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
