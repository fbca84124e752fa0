"""How people and recordings differ in their use of the movements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import pdist, squareform

from ....features.errors import InputError
from ...expressions.results import table
from ...study import movements as study
from ...study.traits import trait_tables
from ..page import records
from ..ranking import Leaders, leaders
from .clusters import movement_index, movement_rows

RESAMPLES = 1000
# With fewer people or recordings than this, resampling them says too little.
FEWEST_UNITS = 4


def recording_counts(result: xr.DataTree, chosen: np.ndarray | None = None) -> pd.DataFrame:
    """Each recording's moving windows, or `chosen` ones, by movement and last with none. Rows are (person, file)."""
    windows, names = result["windows"].to_dataset(), [*result["clusters"]["movement"].to_numpy().tolist(), ""]
    chosen = windows["moving"].to_numpy() if chosen is None else chosen
    cells = windows["source"].to_numpy().astype(np.int64) * len(names) + movement_index(result) % len(names)
    counts = np.bincount(cells[chosen], minlength=windows.sizes["recording"] * len(names)).reshape(-1, len(names))
    keys = {name: windows[f"recording_{name}"].to_numpy() for name in ("person", "file")}
    return pd.DataFrame(counts, pd.MultiIndex.from_frame(pd.DataFrame(keys)), names).loc[counts.any(axis=1)]


def shares(
    result: xr.DataTree, by: str = "person", stratum: str | None = None, most: int | None = None
) -> pd.DataFrame:
    """The movements' shares of each `person`'s or `file`'s moving windows, or of those in one stratum.

    `most` keeps those with the most windows.
    """
    names = list(movement_rows(result)["movement"])
    counts: Any = recording_counts(
        result, None if stratum is None else result["windows"]["stratum"].to_numpy() == stratum
    )
    if stratum is not None and counts.empty:
        raise InputError(f"The result has no stratum {stratum}.")
    counts = counts.groupby(by).sum()
    counts = counts.loc[counts.index.isin(counts.sum(axis=1).nlargest(most or len(counts)).index)]
    if by == "person" and stratum is None:
        profiles = table(result, "profiles").pivot(index="person", columns="movement", values="share")
        return profiles.loc[counts.index, names]
    return counts.div(counts.sum(axis=1), axis=0)[[name for name in names if counts[name].any()]]


def similarity(profiles: pd.DataFrame) -> pd.DataFrame:
    """The overlap of each two profiles, the sum over movements of the smaller share, with like people side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = pdist(profiles.to_numpy(), "cityblock") / 2
    order = leaves_list(linkage(distances, "average")) if len(profiles) > 1 else [0]
    totals = profiles.to_numpy().sum(axis=1)
    overlap = (totals + totals[:, None]) / 2 - squareform(distances)
    return pd.DataFrame(overlap, profiles.index, profiles.index).iloc[order, order]


def commonest(result: xr.DataTree, names: Sequence[str]) -> Leaders | None:
    """Which movement has the most windows, when people are resampled, or recordings if people are too few."""
    recordings: Any = recording_counts(result)[list(names)]
    for counts in (recordings.groupby("person").sum().to_numpy(), recordings.to_numpy()):
        if len(counts) >= FEWEST_UNITS:
            picks = np.random.default_rng(0).multinomial(len(counts), [1 / len(counts)] * len(counts), RESAMPLES)
            return leaders(picks.astype(float) @ counts)
    return None


def compared(result: xr.DataTree) -> pd.DataFrame:
    """profiles.csv with the mean share of the `others`, and whether the movement is `distinctive` of the person.

    That is decided as in a study, so it must hold in both halves of the person's recordings.
    """
    profiles, traits = table(result, "profiles"), trait_tables(study.movement_rows(result))["traits"]
    by_movement: Any = profiles.groupby("movement")["share"]
    rest = by_movement.transform("count") - 1
    profiles["others"] = (by_movement.transform("sum") - profiles["share"]) / rest.where(rest > 0)
    marked = {(row["person"], row["outcome"]) for row in records(traits) if row["distinctive"]}
    return profiles.assign(
        distinctive=[pair in marked for pair in zip(profiles["person"], profiles["movement"], strict=True)]
    )
