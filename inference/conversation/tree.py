"""The chains' records as ArviZ's groups, with named dimensions and without the padding."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ...models.conversation.floors import KINDS, regime_names
from ...models.conversation.meeting import meeting_arrays
from ...models.conversation.model import parameter_layout
from ...models.conversation.settings import Model
from ..driver import Chains
from . import summaries
from .patterns import gaze_patterns

BLOCK_S = 10.0
"""The stretch of time that is one observation for `az.loo`."""


def block_steps(model: Model) -> int:
    return round(BLOCK_S / model.step_s)


def prefixed(draws: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in draws.items() if name.startswith(prefix)}


def layout_of(data: xr.Dataset, model: Model) -> tuple[dict[str, list[str]], dict[str, Any]]:
    """Return the dimensions of every variable that the package names, and their coordinates."""
    people, places = ([str(name) for name in data.indexes.get(dim, ())] for dim in ("person", "place"))
    dims, coords = parameter_layout(model, meeting_arrays(data, model), people, places)
    coords |= dict.fromkeys(("target", "speaker", "addressee", "viewer"), people)
    coords |= {"regime": regime_names(people), "regime_kind": list(KINDS), "pattern": gaze_patterns(len(people)).names}
    time = data["time"].to_numpy()
    return dims | summaries.DIMS | {"meeting": ["block"]}, coords | {"time": time, "block": time[:: block_steps(model)]}


def draws_dataset(
    arrays: Mapping[str, np.ndarray], dims: Mapping[str, list[str]], coords: dict[str, Any]
) -> xr.Dataset:
    """Name the dimensions of (chain, draw, ...) arrays."""
    variables = {}
    for name, array in arrays.items():
        own = dims.get(name, [f"{name}_dim_{axis}" for axis in range(array.ndim - 2)])
        variables[name] = ("chain", "draw", *own[: array.ndim - 2]), array
        coords = coords | dict(zip(("chain", "draw"), map(np.arange, array.shape), strict=False))
    return _dataset(variables, coords)


def build_tree(data: xr.Dataset, model: Model, chains: Chains) -> xr.DataTree:
    (dims, coords), draws, patterns = layout_of(data, model), chains.draws, gaze_patterns(data.sizes["person"])
    groups = {
        "posterior": {name: draws[name] for name in summaries.DIMS if name in draws} | prefixed(draws, "site:"),
        "sample_stats": {"lp": draws["lp"]},
        "log_likelihood": {"meeting": draws["log_likelihood"][..., : len(coords["block"])]},
        "log_prior": prefixed(draws, "log_prior:"),
    }
    observed = data.drop_vars([name for name in data.data_vars if str(name).startswith("true_")])
    observed = observed.drop_dims(set(observed.dims) - {"time", "person", "place"}).transpose("time", "person", ...)
    for name, absent in (("yaw_deg", np.nan), ("gaze", -1)):
        if name not in observed:
            observed[name] = ("time", "person"), np.full(observed["speaking"].shape, absent)
    marginals = {
        name: (("time", *summaries.STEP_DIMS[name]), means.mean(0)[: data.sizes["time"]])
        for name, means in chains.means.items()
    }
    constants = {
        "pattern_chance": (("pattern",), patterns.chance),
        "pattern_example": (("pattern", "person"), patterns.examples),
    }
    return xr.DataTree.from_dict(
        {name: draws_dataset(arrays, dims, coords) for name, arrays in groups.items()}
        | {"observed_data": observed.drop_attrs()}
        | {"constant_data": _dataset(constants, coords), "marginals": _dataset(marginals, coords)}
    )


def _dataset(variables: Mapping[str, tuple[Any, np.ndarray]], coords: Mapping[str, Any]) -> xr.Dataset:
    used = {dim for names, _ in variables.values() for dim in names}
    return xr.Dataset(variables, {dim: values for dim, values in coords.items() if dim in used})
