"""How people and recordings differ in their use of the clusters."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform

from ...expressions.results import table

DISTINCTIVE_RATIO = 1.5


def shares(result: xr.DataTree, by: str = "person", most: int | None = None) -> pd.DataFrame:
    """Each `person`'s or `file`'s share of each (stratum, cluster). `most` keeps those with the most windows."""
    windows, clusters = table(result, "windows"), table(result, "clusters")
    if by == "person":
        found = table(result, "profiles").set_index(["person", "stratum", "cluster"])["share"]
    else:
        found = windows.groupby(by)[["stratum", "cluster"]].value_counts(normalize=True)
    columns = pd.MultiIndex.from_arrays([clusters["stratum"], clusters["cluster"]])
    wide = pd.DataFrame(found.unstack([1, 2], fill_value=0.0)).reindex(columns=columns, fill_value=0.0)
    return wide.loc[sorted(windows[by].value_counts().index[:most])]


def similarity(profiles: pd.DataFrame) -> pd.DataFrame:
    """The overlap of each two profiles, from 0 (no cluster in common) to 1, with like people side by side."""
    distances = pdist(profiles.to_numpy(), "cityblock") / 2
    order = leaves_list(linkage(distances, "average")) if len(profiles) > 1 else [0]
    return pd.DataFrame(1 - squareform(distances), profiles.index, profiles.index).iloc[order, order]


def distinctive(result: xr.DataTree, count: int = 3) -> pd.DataFrame:
    """The rows of profiles.csv that set a person apart, with the mean share of the `others`; `count` for each person.

    The whole interval must lie above the others' share, and the estimate at least half as high again.
    """
    profiles = table(result, "profiles")
    people = len(set(profiles["person"]))
    total = profiles.groupby(["stratum", "cluster"])["share"].transform("sum")
    profiles["others"] = (total - profiles["share"]) / (people - 1) if people > 1 else np.nan
    profiles["excess"] = profiles["lower"] - profiles["others"]
    chosen = profiles.loc[(profiles["excess"] > 0) & (profiles["share"] >= DISTINCTIVE_RATIO * profiles["others"])]
    return chosen.sort_values(["person", "excess"], ascending=[True, False]).groupby("person").head(count)
