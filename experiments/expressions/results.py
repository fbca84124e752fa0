"""An expression result as a DataTree.

| node | what |
|---|---|
| `windows` | the features of `extract_windows`, with the columns of `windows.csv` |
| `movements` | each movement's mean `displacement` of the average face, `shape` |
| `clusters`, `profiles` | the tables of the same names, along `row` |
| `replication` | the test for structure, and the mean stability at each number of clusters that was refitted |
| `basis`, `parts` | the thresholds and components of `fit_basis`, and the `catalogue`: what `apply` needs |
| `posterior/all`, or one for each stratum | an ArviZ DataTree from `fit_mixture`; none if no movement was found |
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...features.expression.settings import POOLED, STRATA
from ..runs import finished_record, load_tree, read_record
from .migration import from_format_1
from .summaries import movement_probabilities, summarise

# The two shapes of a window take a kilobyte. A larger result leaves them out.
MOST_SHAPES = 200_000


def assemble(
    windows: xr.Dataset,
    parts: xr.Dataset,
    basis: xr.Dataset,
    replication: xr.Dataset,
    posteriors: Mapping[str, xr.DataTree],
    attrs: Mapping[str, Any],
) -> xr.DataTree:
    windows = windows.drop_vars("overlap_shift", errors="ignore")
    if windows.sizes["window"] > MOST_SHAPES:
        windows = windows.drop_vars(["before", "after"], errors="ignore")
    nodes = summarise(windows, parts) | {"parts": parts, "basis": basis, "replication": replication}
    result = xr.DataTree.from_dict(nodes | {f"posterior/{name}": tree for name, tree in posteriors.items()})
    clusters = result["clusters"].to_dataset()
    stability = clusters["stability"].to_numpy()
    result.attrs = {
        **attrs,
        "movements": len(stability),
        "stability": float(stability.mean()) if len(stability) else np.nan,
    }
    return result


def table(result: xr.DataTree, name: str) -> pd.DataFrame:
    """Return `windows`, `recordings`, `clusters` or `profiles` as it is written to CSV."""
    windows = result["windows"].to_dataset()
    if name == "windows":
        windows["fem"] = windows["fem"] / result["basis"]["fem_scale"]
        columns = ["file", "person", "start_s", "end_s", "fem", "stratum", "cluster", "sign", "probability", "movement"]
        return pd.DataFrame({column: windows[column].values for column in columns})
    if name == "recordings":
        columns = {column: windows[f"recording_{column}"].values for column in ("file", "person", "group")}
        columns |= {column: windows[column].values for column in ("seconds", "used")}
        columns["still"] = np.bincount(windows["source"][~windows["moving"]], minlength=windows.sizes["recording"])
        columns |= {
            f"left_out_{reason}": windows["left_out"].sel(reason=reason).values for reason in windows["reason"].values
        }
        columns |= {column: windows[column].values for column in ("error", "notes")}
        for variable, values in zip(windows["variable"].values, windows["variables"].values.T, strict=True):
            columns[f"manifest_{variable}" if variable in columns else str(variable)] = values
        return pd.DataFrame(columns)
    return result[name].to_dataset().to_dataframe().reset_index(drop=True)


def memberships(result: xr.DataTree) -> xr.DataArray:
    """Each window's probability of each movement. What a row lacks of 1 is the probability of none."""
    windows = result["windows"].to_dataset()
    coords = {"window": windows["window"].values, "movement": result["movements"]["movement"].values}
    return xr.DataArray(movement_probabilities(windows, result["parts"].to_dataset()), coords, list(coords))


def findings(result: xr.DataTree) -> str:
    """What a command prints."""
    lines = [
        result.attrs["replication"],
        f"{1 - result['windows']['moving'].mean().item():.0%} of the windows are still.",
    ]
    if "fit" in result.attrs:
        lines.append(result.attrs["fit"])
    clusters = table(result, "clusters")
    if not result.attrs["checked"] and len(clusters):
        lines[1] = f"{len(clusters)} clusters."
        if (entropy := clusters.entropy).notna().any():
            lines[1] += (
                f" Entropy index: mean {entropy.mean():.2f}, median {entropy.median():.2f} (1 is shared by all)."
            )
    else:
        rows = zip(clusters.share, clusters.movement, clusters.stability, strict=True)
        lines += [f"{share:5.0%}  {name} (stability {stability:.2f})" for share, name, stability in rows]
    posteriors = result["posterior"].children if "posterior" in result else {}
    if unsettled := [str(name) for name, tree in posteriors.items() if not tree.attrs["converged"]]:
        lines.append(f"NOT converged: {', '.join(f'posterior/{name}' for name in unsettled)}.")
    return "\n".join(lines)


def load_expressions(folder: str | Path) -> xr.DataTree:
    """Read a finished run of `expressions`, `apply` or `rename` back as its function returned it."""
    folder = Path(folder)
    record = finished_record(folder, "apply" if read_record(folder)["command"] == "apply" else "expressions")
    result = load_tree(folder / "result.nc")
    for stratum in (POOLED, *STRATA):
        if (name := f"posterior/{stratum}.nc") in record["files"]:
            result[f"posterior/{stratum}"] = load_tree(folder / name)
    return from_format_1(result, record) if record["format"] == 1 else result
