"""The conversation's names and settings, turned into a reader's words."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ....inference.conversation.fit import verdict
from ...conversation.frames import people_of, places_of
from ...conversation.measures import MEASURES
from ...conversation.results import coverage
from ..page import records

QUANTITIES = {
    "lp": "the log joint density",
    "yaw_mean_deg": "the fitted head directions",
    "regime_share": "the shares of the regimes",
    "gaze_share": "the shares of gaze",
}
STREAMS = ("speech", "heads", "video", "gaze", "addressees")
CUES = {"yaw_deg": "head yaw", "pitch_deg": "head pitch", "eye_yaw_deg": "eye direction"}
SWITCHES = {"pitch_deg": "pitch", "eye_yaw_deg": "eyes"}


def plain(text: str) -> str:
    """A sampler's verdict, with the variable that it names in brackets put into words."""
    return re.sub(r"\(([a-z_]+)\)", lambda found: f"({QUANTITIES.get(found[1], found[1].replace('_', ' '))})", text)


def score_label(measure: str) -> str:
    name, _, role = measure.partition(":")
    return name.replace("_", " ").capitalize() + (f" for the role of {role}" if role else "")


def measure_rows(table: pd.DataFrame, people: Sequence[str]) -> list[dict[str, Any]]:
    """people.csv with a row for each measure: its `name`, `phrase`, `unit`, and a cell or None for each person."""
    rows = []
    for measure, own in table.groupby("measure", sort=False):
        kind, _, which = str(measure).partition(":")
        cells = {row["person"]: row for row in records(own)}
        phrase = f"{MEASURES[kind].phrase}: {which}" if which else MEASURES[kind].phrase
        row = {"name": measure, "phrase": phrase[0].upper() + phrase[1:], "unit": MEASURES[kind].unit}
        order = list(MEASURES).index(kind), people.index(which) if which in people else 0
        rows.append(row | {"cells": [cells.get(person) for person in people], "order": order})
    return sorted(rows, key=lambda row: row["order"])


def methods(results: Sequence[xr.DataTree]) -> dict[str, Any]:
    """What the methods say of meetings that were analysed with the same settings."""
    configs, verdicts = [json.loads(part.attrs["settings"]) for part in results], [verdict(part) for part in results]
    observed = [part["observed_data"].to_dataset() for part in results]
    model = configs[0]["model"]
    unused = [name for name, switch in SWITCHES.items() if not (model.get(switch) and model.get("head_turns"))]
    return {
        "config": configs[0],
        "files": [{name: bool(config["meeting"].get(name)) for name in STREAMS} for config in configs],
        "sizes": sorted({len(people_of(part)) for part in results}),
        "duration_s": sum(part["marginals"].sizes["time"] * part.attrs["step_s"] for part in results),
        "covered_s": sum(int(coverage(part)["covered"].sum()) * part.attrs["step_s"] for part in results),
        "cues": [
            words
            for name, words in CUES.items()
            if name not in unused
            and any(name in data and np.isfinite(data[name].to_numpy()).any() for data in observed)
        ],
        "places": list(dict.fromkeys(place for part in results for place in places_of(part))),
        "chains": results[0]["posterior"].sizes["chain"],
        "draws": sorted({part["posterior"].sizes["draw"] for part in results}),
        "rhat": max(found.rhat for found in verdicts),
        "ess": min(found.ess for found in verdicts),
        "unconverged": sum(not found.converged for found in verdicts),
    }
