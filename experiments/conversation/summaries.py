"""Totals over the meeting, each with its posterior mean and credible interval."""

import numpy as np
import pandas as pd
import xarray as xr

from ...features.meeting.file import AWAY
from .frames import people_of, places_of
from .people import INTERVAL, people_table
from .results import coverage, meeting_table, meetings_of, stored_table, totals_coverage
from .turn_taking import turn_table

GROUP = "(group)"


def summary_tables(result: xr.DataTree) -> dict[str, pd.DataFrame]:
    """The tables of a run folder that are not by frame, under their files' names.

    `covered_s` is the time that a row's figures are over. They are empty where there is none.
    """
    if "marginals" not in result:
        return _tables_of_many(result)
    posterior, step_s, known = result["posterior"].to_dataset(), result.attrs["step_s"], totals_coverage(result)
    seen, covered_s = known["seen"].to_numpy().astype(float), step_s * float(known["covered"].sum())
    duration, above_diagonal = posterior["regime_duration_s"], np.triu(np.ones((seen.shape[1],) * 2, bool), 1).ravel()
    mutual = _over(interval_table(posterior["mutual_gaze_s"], "_s"), step_s * (seen.T @ seen).ravel())
    tables = {
        "people": people_table(result),
        "coverage": coverage_table(result),
        "turn_taking": turn_table(result),
        "regimes": _over(interval_table(posterior["regime_share"]), covered_s),
        "regime_durations": _over(interval_table(duration.where(duration > 0), "_s"), covered_s),
        "addressing": _over(addressing_table(result), covered_s),
        "gaze": gaze_table(result),
        "attention": attention_table(result),
        "mutual_gaze": mutual.loc[above_diagonal].rename(columns={"target": "partner"}),
        "gaze_patterns": pattern_table(result),
    }
    tables |= {name: stored_table(result, name) for name in ("scores", "calibration") if name in result}
    if "seating" in result:
        tables["seating"] = result["seating"].to_dataset()[["advantage"]].to_dataframe().round(1).reset_index()
    return {name: table.reset_index(drop=True) for name, table in tables.items()}


def _tables_of_many(result: xr.DataTree) -> dict[str, pd.DataFrame]:
    tables = {"meetings": meeting_table(result), "people": people_table(result)}
    parts = meetings_of(result).items()
    stacked = {
        "coverage": {name: coverage_table(part) for name, part in parts},
        "scores": {name: stored_table(part, "scores") for name, part in parts if "scores" in part},
    }
    for name, by_meeting in stacked.items():
        if by_meeting:
            tables[name] = pd.concat(by_meeting, names=["meeting"]).reset_index("meeting").reset_index(drop=True)
    return tables


def coverage_table(result: xr.DataTree) -> pd.DataFrame:
    """For how long each person's speech is known and they are seen, and for how long the meeting is covered."""
    known, heard = coverage(result), result["observed_data"]["speaking"].notnull()
    steps = {"duration_s": heard.sizes["time"], "heard_s": heard.sum("time").to_numpy()}
    steps |= {"seen_s": known["seen"].sum("time").to_numpy(), "covered_s": int(known["covered"].sum())}
    return pd.DataFrame({"person": people_of(result)} | {name: n * result.attrs["step_s"] for name, n in steps.items()})


def addressing_table(result: xr.DataTree) -> pd.DataFrame:
    table, people = interval_table(result["posterior"].to_dataset()["addressing_s"], "_s"), people_of(result)
    if len(people) == 2:  # the group is the partner
        return table.query("speaker == addressee").assign(addressee=people[::-1])
    return _named_diagonal(table, GROUP)


def gaze_table(result: xr.DataTree) -> pd.DataFrame:
    """The share of the time seen in which each person looks at each person, away, or at each named place."""
    posterior, people = result["posterior"].to_dataset(), people_of(result)
    shares = posterior["gaze_share"]
    if places_of(result):
        places = posterior["place_share"].rename(place="target")
        own = xr.DataArray(np.eye(len(people)), dims=("person", "target"))
        shares = xr.concat([(shares - own * places.sum("target")).clip(0), places], "target")
    seen_s = result.attrs["step_s"] * totals_coverage(result)["seen"].sum("time").to_numpy()
    return _over(_named_diagonal(interval_table(shares), AWAY), seen_s.repeat(shares.sizes["target"]))


def interval_table(draws: xr.DataArray, unit: str = "") -> pd.DataFrame:
    """The mean and the equal-tailed interval of each element, over the draws in which it is defined."""
    elements = draws.isel(chain=0, draw=0, drop=True).to_series().index
    samples = pd.DataFrame(draws.transpose("chain", "draw", ...).to_numpy().reshape(-1, len(elements)), dtype=float)
    lower, upper = samples.quantile([(1 - INTERVAL) / 2, (1 + INTERVAL) / 2]).to_numpy()
    figures = {f"mean{unit}": np.asarray(samples.mean()), f"lower{unit}": lower, f"upper{unit}": upper}
    return pd.DataFrame(figures, elements).round(5).reset_index()


def attention_table(result: xr.DataTree) -> pd.DataFrame:
    """The share of each person's talking time in which each viewer looks at them, and the mean over the viewers."""
    attention = result["posterior"].to_dataset()["attention"]
    talks = (result["observed_data"]["speaking"] == 1).to_numpy().astype(float)
    own = np.eye(talks.shape[1], dtype=bool)
    watched_s = result.attrs["step_s"] * (talks.T @ totals_coverage(result)["seen"].to_numpy()) * ~own
    attention = attention.where(xr.DataArray(watched_s > 0, dims=("speaker", "viewer")))
    table = interval_table(attention.where(xr.DataArray(~own, dims=("speaker", "viewer")), attention.mean("viewer")))
    return _over(_named_diagonal(table, GROUP), np.where(own, watched_s.max(axis=1), watched_s).ravel())


def pattern_table(result: xr.DataTree) -> pd.DataFrame:
    """The paper's Fig. 1: gaze patterns up to a renaming of the people, by how far they exceed chance."""
    table = interval_table(result["posterior"].to_dataset()["gaze_pattern_share"])
    table["chance"] = result["constant_data"]["pattern_chance"].to_numpy()
    table["times_chance"] = table["mean"] / table["chance"]
    seen = totals_coverage(result)["seen"].to_numpy()
    table = _over(table, result.attrs["step_s"] * float(seen[:, seen.any(axis=0)].all(axis=1).sum()))
    return table.loc[table["mean"] > 0].sort_values("times_chance", ascending=False, kind="stable")


def _over(table: pd.DataFrame, covered_s: float | np.ndarray) -> pd.DataFrame:
    figures = table.select_dtypes("number").columns
    table = table.assign(covered_s=covered_s)
    table.loc[table["covered_s"] == 0, figures] = np.nan
    return table


def _named_diagonal(table: pd.DataFrame, name: str) -> pd.DataFrame:
    first, second = table.columns[:2]
    return table.assign(**{str(second): table[second].where(table[first] != table[second], name)})
