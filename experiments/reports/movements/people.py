"""How people and recordings differ in their use of the movements."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import pdist, squareform

from ....features.errors import InputError
from ...expressions.results import table
from ..ranking import Leaders, leaders

STILL = "still"
DISTINCTIVE_RATIO = 1.25
RESAMPLES = 2000
# With fewer people or recordings than this, resampling them says too little.
FEWEST_UNITS = 4


def moving_windows(result: xr.DataTree) -> pd.DataFrame:
    return table(result, "windows").assign(source=result["windows"]["source"].to_numpy()).query("stratum != @STILL")


def shares(result: xr.DataTree, names: Sequence[str], by: str = "person", stratum: str | None = None) -> pd.DataFrame:
    """The named movements' shares of each `person`'s or `file`'s moving windows, or of those in one stratum."""
    windows = moving_windows(result)
    if by == "person" and stratum is None:
        found = table(result, "profiles").pivot(index="person", columns="movement", values="share")
        return found.reindex(columns=names).dropna(how="all")
    if stratum is not None and (windows := windows.loc[windows["stratum"] == stratum]).empty:
        raise InputError(f"The result has no stratum {stratum}.")
    found = pd.crosstab(windows[by], windows["movement"], normalize="index")
    return found.reindex(columns=[name for name in names if name in found])


def similarity(profiles: pd.DataFrame) -> pd.DataFrame:
    """The overlap of each two profiles, from 0 (no movement in common) to 1, with like people side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = pdist(profiles.to_numpy(), "cityblock") / 2
    order = leaves_list(linkage(distances, "average")) if len(profiles) > 1 else [0]
    return pd.DataFrame(1 - squareform(distances), profiles.index, profiles.index).iloc[order, order]


def commonest(result: xr.DataTree, names: Sequence[str]) -> Leaders | None:
    """Which movement has the most windows, when people are resampled, or recordings if people are too few."""
    windows = moving_windows(result)
    for unit in ("person", "source"):
        counts = pd.crosstab(windows[unit], windows["movement"]).reindex(columns=names, fill_value=0).to_numpy()
        if len(counts) >= FEWEST_UNITS:
            picks = np.random.default_rng(0).multinomial(len(counts), [1 / len(counts)] * len(counts), RESAMPLES)
            return leaders(picks.astype(float) @ counts)
    return None


def compared(result: xr.DataTree) -> pd.DataFrame:
    """profiles.csv with the mean share of the `others`, and whether the movement is `distinctive` of the person.

    It is if the whole interval lies above the others' share, and each half of the person's recordings, taken alone,
    has a share well above theirs. So nothing is distinctive of a person who was recorded once.
    """
    profiles, windows = table(result, "profiles"), moving_windows(result)
    by_movement = profiles.groupby("movement")["share"]
    rest = by_movement.transform("count") - 1
    profiles["others"] = (by_movement.transform("sum") - profiles["share"]) / rest.where(rest > 0)
    order = windows.groupby("person")["source"].rank(method="dense")
    earlier = order <= order.groupby(windows["person"]).transform("max") / 2
    pairs = pd.MultiIndex.from_frame(profiles[["person", "movement"]])
    halves = [
        half.groupby("person")["movement"].value_counts(normalize=True).reindex(pairs, fill_value=0).to_numpy()
        for half in (windows.loc[earlier], windows.loc[~earlier])
    ]
    held = np.minimum(*halves) >= DISTINCTIVE_RATIO * profiles["others"]
    return profiles.assign(distinctive=held & (profiles["lower"] > profiles["others"]))
