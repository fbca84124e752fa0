"""Reading conversation runs back: of one meeting or many, and of any format."""

import json
from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from ...features.errors import InputError
from ..runs import finished_record, load_tree
from .people import people_group
from .results import coverage

INDEX = "meetings.nc"


def load_conversation(folder: str | Path) -> xr.DataTree:
    """Read a finished run back as `analyse_conversation` returned it."""
    folder = Path(folder)
    if "meetings" not in finished_record(folder, "conversation")["config"]:
        return completed(load_tree(folder / "posterior.nc"))
    index, parts = load_tree(folder / INDEX), {}
    for name, checksum in json.loads(index.attrs.pop("checksums")).items():
        part = folder / "meetings" / Path(name).name
        if posterior_checksum(part) != checksum:
            raise InputError(f"{part} has been run again since {folder} was written. Run the whole command again.")
        parts[name] = completed(load_tree(part / "posterior.nc"))
    return with_meetings(index, parts)


def posterior_checksum(folder: Path) -> str:
    return finished_record(folder, "conversation")["sha256"]["posterior.nc"]


def with_meetings(index: xr.DataTree, parts: Mapping[str, xr.DataTree]) -> xr.DataTree:
    result = index.copy()
    result["meetings"] = xr.DataTree(children=parts)
    result["people"] = xr.DataTree(people_group(result))
    return result


def completed(result: xr.DataTree) -> xr.DataTree:
    """One meeting's result with its group `people`, and with the coverage that a run of format 1 did not store."""
    if "seen" not in result["observed_data"]:
        result["observed_data"] = xr.DataTree(result["observed_data"].to_dataset().assign(coverage(result)))
        result.attrs["totals_include_unseen"] = 1
    result["people"] = xr.DataTree(people_group(result))
    return result
