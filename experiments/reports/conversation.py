"""The report of one meeting."""

import json
from pathlib import Path
from typing import Any

import pydantic
import xarray as xr

from ...inference.conversation.fit import verdict
from ..conversation.frames import people_of, places_of, regime_holders
from ..conversation.results import coverage, meeting_name
from ..conversation.summaries import GROUP, summary_tables
from .chains import chain_diagnostics
from .page import records, write_page
from .regimes import figures, wording
from .regimes.standing import firsts, headlines, seating_check
from .regimes.timeline import regime_phrases
from .regimes.viewer import viewer

PATTERNS_SHOWN = 7


class ConversationReport(pydantic.BaseModel, frozen=True, extra="forbid"):
    """`video` also writes `overlay.mp4`, the meeting's video with gaze and regime drawn on it."""

    video: bool = False


def write_report(result: xr.DataTree, path: str | Path) -> Path:
    """Write the result of `analyse_conversation` as one HTML file, with its figures in a folder beside it."""
    if "marginals" not in result:
        from .meetings import write_meetings_report

        return write_meetings_report(result, path)
    people, tables, settings = people_of(result), summary_tables(result), json.loads(result.attrs["settings"])
    tables["regimes"]["phrase"] = regime_phrases(result)
    tables["gaze_patterns"] = tables["gaze_patterns"].head(PATTERNS_SHOWN)
    kinds = [("divergence", "convergence", "dyad")[len(holders)] for holders in regime_holders(result)]
    shares = (
        result["posterior"].to_dataset()["regime_share"].assign_coords(kind=("regime", kinds)).groupby("kind").sum()
    )
    series = {"log joint density": result["sample_stats"].to_dataset()["lp"]}
    series |= {f"share of {kind}": shares.sel(kind=kind) for kind in dict.fromkeys(kinds)}
    covered, seen = coverage(result)["covered"].to_numpy(), _seen(result)
    drawn = {"timeline": figures.plot_timeline(result)}
    if headlines(result).keys() & set(tables["people"]["measure"]):
        drawn["people"] = figures.plot_people(result)
    if len(people) > 2 and covered.any():
        drawn["addressing"] = figures.plot_addressing(result)
    if any(row["tracked"] for row in seen):
        drawn["heads"] = figures.plot_yaw(result)
    certainty = result["marginals"]["regime_probability"].to_numpy().max(axis=1)[covered]
    return write_page(
        "conversation.html",
        path,
        title=f"Conversation: {meeting_name(result)}",
        settings=settings,
        figures=drawn,
        people=people,
        places=places_of(result),
        group=GROUP,
        duration_s=len(covered) * result.attrs["step_s"],
        covered_s=covered.sum() * result.attrs["step_s"],
        seen=seen,
        firsts=firsts(result),
        seating=seating_check(result),
        verdict=verdict(result),
        verdict_text=wording.plain(verdict(result).text),
        notes=result.attrs["notes"].splitlines(),
        tables={name: records(table) for name, table in tables.items()},
        measures=wording.measure_rows(tables["people"], people),
        score_label=wording.score_label,
        kind_shares=shares.mean(["chain", "draw"]).to_series().to_dict(),
        certainty=certainty.mean() if len(certainty) else None,
        viewer=viewer(result),
        methods=wording.methods([result]),
        diagnostics=chain_diagnostics(series),
    )


def _seen(result: xr.DataTree) -> list[dict[str, Any]]:
    """For each person, the share of the meeting in which each stream says something."""
    meeting = result["observed_data"].to_dataset()
    masks = {"heard": meeting["speaking"].notnull(), "seen": coverage(result)["seen"]}
    masks |= {"tracked": meeting["yaw_deg"].notnull(), "labelled": meeting["gaze"] >= 0}
    return records(xr.Dataset(masks).mean("time").to_dataframe().reset_index())
