"""Conversation runs as a study's observations: each person's measures in each meeting."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ...features.errors import InputError
from ...inference.study.design import Outcomes
from ..conversation.measures import MEASURES
from ..conversation.people import people_group
from ..conversation.results import meetings_of
from .names import listed
from .rows import POINTS, Rows

UNITS = {"share": POINTS, "s": "seconds", "per_min": "per minute"}


def gather_meetings(results: Mapping[str, xr.DataTree]) -> dict[str, xr.DataTree]:
    """Each meeting's own result under its name."""
    meetings, homes = {}, {}
    for run, result in results.items():
        for name, meeting in meetings_of(result).items():
            if name in meetings:
                raise InputError(
                    f"{homes[name]} and {run} both hold a meeting named {name}. "
                    "Give each meeting once, and different meetings each a `name:` in their files."
                )
            meetings[name], homes[name] = meeting, run
    return meetings


def measure_rows(meetings: Mapping[str, xr.DataTree], chosen: Sequence[str] | None = None) -> Rows:
    """A measure's variance is that of the draws behind its interval in `people.csv`."""
    group = xr.concat([people_group(meeting) for meeting in meetings.values()], "row")
    long = pd.DataFrame({name: group[name].to_numpy() for name in ("meeting", "person", "measure", "value")})
    long["variance"] = pd.DataFrame(group["draws"].to_numpy(), dtype=float).var(axis=1)
    found = sorted(set(long["measure"]), key=lambda name: (list(MEASURES).index(name.partition(":")[0]), name))
    if unknown := [name for name in chosen or () if name not in found]:
        raise InputError(f"outcomes: there is no {listed(unknown)}. The choice is: {listed(found, 30)}.")
    names = list(dict.fromkeys(chosen or [name for name in found if ":" not in name]))
    wide = long.pivot(index=["meeting", "person"], columns="measure")
    values, variance = (np.asarray(wide[figure][names], float) for figure in ("value", "variance"))
    values = np.where(np.isfinite(variance), values, np.nan)
    units = [UNITS[MEASURES[name.partition(":")[0]].unit] for name in names]
    outcomes = Outcomes(names, values, variance, np.zeros(len(names), bool))
    return Rows(wide.index.to_frame(index=False).astype(str), outcomes, 1.0 * ~np.isnan(values), units)
