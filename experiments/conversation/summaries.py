"""Totals over the meeting, each with its posterior mean and credible interval."""

import numpy as np
import pandas as pd
import xarray as xr

from ...features.meeting.file import AWAY

INTERVAL = 0.95
GROUP = "(group)"


def summary_tables(result: xr.DataTree) -> dict[str, pd.DataFrame]:
    """The tables of a run folder that are not by frame, under their files' names."""
    posterior = result["posterior"].to_dataset()
    duration = posterior["regime_duration_s"]
    mutual = interval_table(posterior["mutual_gaze_s"], "_s")
    above_diagonal = np.triu(np.ones((posterior.sizes["person"],) * 2, bool), 1).ravel()
    tables = {
        "regimes": interval_table(posterior["regime_share"]),
        "regime_durations": interval_table(duration.where(duration > 0), "_s"),
        "addressing": _named_diagonal(interval_table(posterior["addressing_s"], "_s"), GROUP),
        "gaze": _named_diagonal(interval_table(posterior["gaze_share"]), AWAY),
        "attention": attention_table(result),
        "mutual_gaze": mutual.loc[above_diagonal].rename(columns={"target": "partner"}),
        "gaze_patterns": pattern_table(result),
    }
    if "scores" in result:
        tables["scores"] = result["scores"].to_dataset().to_dataframe()
    return {name: table.reset_index(drop=True) for name, table in tables.items()}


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
    speaks = (result["observed_data"]["speaking"] == 1).any("time").rename(person="speaker")
    own = xr.DataArray(np.eye(attention.sizes["viewer"], dtype=bool), dims=("speaker", "viewer"))
    mean = attention.where(~own).mean("viewer")
    return _named_diagonal(interval_table(attention.where(~own, mean).where(speaks)), GROUP)


def pattern_table(result: xr.DataTree) -> pd.DataFrame:
    """The paper's Fig. 1: gaze patterns up to a renaming of the people, by how far they exceed chance."""
    table = interval_table(result["posterior"].to_dataset()["gaze_pattern_share"])
    table["chance"] = result["constant_data"]["pattern_chance"].to_numpy()
    table["times_chance"] = table["mean"] / table["chance"]
    return table.loc[table["mean"] > 0].sort_values("times_chance", ascending=False, kind="stable")


def _named_diagonal(table: pd.DataFrame, name: str) -> pd.DataFrame:
    first, second = table.columns[:2]
    return table.assign(**{str(second): table[second].where(table[first] != table[second], name)})
