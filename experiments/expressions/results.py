"""An expression result as a DataTree, and as the files of a run folder.

| node | what |
|---|---|
| `windows` | the features of `extract_windows`, with each window's `stratum`, `cluster`, `sign` and `probability` |
| `basis` | the thresholds and principal components of `fit_basis` |
| `clusters`, `profiles`, `groups` | the tables of the same names, along `row`; `groups` needs two groups |
| `posterior/<stratum>` | an ArviZ DataTree from `fit_mixture` |
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ...features.expression.settings import STRATA
from ..runs import finished_record, load_tree
from ..tables import write_table
from .summaries import Labelled, cluster_table, group_table, profile_table

TABLES = ("clusters", "profiles", "groups")
SUMMARY_DRAWS = 400


def label_windows(
    windows: xr.Dataset, labels: Mapping[str, xr.Dataset], draws: Mapping[str, np.ndarray], counts: Mapping[str, int]
) -> Labelled:
    """Join the strata: their `classify` results by window, draws of their clusters, and their numbers of clusters.

    A draw of 0 is a cluster that the summary does not report. There the window keeps its most probable cluster.
    """
    clusters = pd.MultiIndex.from_tuples(
        [(stratum, cluster + 1) for stratum, count in counts.items() for cluster in range(count)],
        names=["stratum", "cluster"],
    )
    positions = np.empty((SUMMARY_DRAWS, windows.sizes["window"]), np.int16)
    for stratum, found in labels.items():
        drawn = np.where(draws[stratum] > 0, draws[stratum], found["cluster"].to_numpy().astype(np.int16))
        positions[:, found["window"]] = drawn + clusters.get_indexer([(stratum, 1)]).astype(np.int16) - 1
    parts = [
        found.assign(stratum=("window", np.full(found.sizes["window"], name, object))) for name, found in labels.items()
    ]
    return Labelled(windows.merge(xr.concat(parts, "window").sortby("window"), join="exact"), clusters, positions)


def assemble(labelled: Labelled, basis: xr.Dataset, posteriors: Mapping[str, xr.DataTree], seed: int) -> xr.DataTree:
    rng = np.random.default_rng(seed)
    tables = zip(
        TABLES, [cluster_table(labelled), profile_table(labelled, rng), group_table(labelled, rng)], strict=True
    )
    nodes = {name: xr.Dataset.from_dataframe(rows.rename_axis("row")) for name, rows in tables if rows is not None}
    nodes |= {"windows": labelled.windows, "basis": basis}
    return xr.DataTree.from_dict(nodes | {f"posterior/{stratum}": tree for stratum, tree in posteriors.items()})


def table(result: xr.DataTree, name: str) -> pd.DataFrame:
    """Return `windows`, `recordings`, `clusters`, `profiles` or `groups` as it is written to CSV."""
    windows = result["windows"].to_dataset()
    if name == "windows":
        windows["fem"] = windows["fem"] / result["basis"]["fem_scale"]
        columns = ["file", "person", "start_s", "end_s", "fem", "stratum", "cluster", "sign", "probability"]
        return pd.DataFrame({column: windows[column].values for column in columns})
    if name == "recordings":
        columns = {column: windows[f"recording_{column}"].values for column in ("file", "person", "group")}
        columns |= {column: windows[column].values for column in ("seconds", "used")}
        columns |= {
            f"left_out_{reason}": windows["left_out"].sel(reason=reason).values for reason in windows["reason"].values
        }
        return pd.DataFrame(columns | {column: windows[column].values for column in ("error", "notes")})
    return result[name].to_dataset().to_dataframe().reset_index(drop=True)


def save(result: xr.DataTree, folder: Path) -> None:
    for name in ["windows", "recordings", *(name for name in TABLES if name in result)]:
        write_table(table(result, name), folder / f"{name}.csv")
    for stratum, tree in result["posterior"].children.items() if "posterior" in result else ():
        (folder / "posterior").mkdir(exist_ok=True)
        tree.copy().to_netcdf(folder / "posterior" / f"{stratum}.nc", engine="h5netcdf")
    result.drop_nodes("posterior", errors="ignore").to_netcdf(folder / "result.nc", engine="h5netcdf")


def load_expressions(folder: str | Path) -> xr.DataTree:
    """Read a finished run back as `analyse_expressions` returned it."""
    folder = Path(folder)
    files = finished_record(folder, "expressions")["files"]
    result = load_tree(folder / "result.nc")
    for stratum in STRATA:
        if (name := f"posterior/{stratum}.nc") in files:
            result[f"posterior/{stratum}"] = load_tree(folder / name)
    return result
