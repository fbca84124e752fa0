"""Results of format version 1, whose strata were always fitted apart, in today's form."""

import json
from typing import Any

import numpy as np
import xarray as xr

from .catalogue import UNCHECKED, catalogue, components, label
from .summaries import summarise


def from_format_1(result: xr.DataTree, record: dict[str, Any]) -> xr.DataTree:
    """Add names and what else is new. Every stored value stays as it is, and so does the table `groups`."""
    stored, basis, clusters = (result[name].to_dataset() for name in ("windows", "basis", "clusters"))
    windows = stored.assign(floor=xr.zeros_like(stored["fem"]), moving=xr.ones_like(stored["fem"], bool))
    windows["variables"] = ("recording", "variable"), np.empty((stored.sizes["recording"], 0), str)
    windows["variable"] = np.empty(0, str)
    if "posterior" in result:
        trees = result["posterior"].children
        scores = {
            name: tree["observed_data"].to_dataset()["scores"] * components(tree)["scale"]
            for name, tree in trees.items()
        }
        windows = label(windows, basis, scores, {name: components(tree) for name, tree in trees.items()})
    else:  # `apply` stored only each window's likeliest cluster
        slots = xr.DataArray(np.arange(1, clusters["cluster"].to_numpy().max() + 1), dims="slot")
        windows["signed"] = (stored["cluster"] == slots) * stored["sign"] * stored["probability"]
    listed = zip(clusters["stratum"].values, clusters["cluster"].values, strict=True)
    parts = catalogue(windows, basis, {(str(stratum), int(n)): np.nan for stratum, n in listed}, orient=False)
    for name, node in summarise(windows, parts).items():
        result[name] = node.assign(result[name].to_dataset().data_vars) if name in result else node
    result["parts"], result["replication"] = parts, xr.Dataset()
    settings = result.attrs.get("settings", json.dumps(record["config"]))
    result.attrs |= {"settings": settings, "replication": UNCHECKED, "checked": 0}
    return result
