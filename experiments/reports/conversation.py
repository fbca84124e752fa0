"""The report of a conversation run."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic
import xarray as xr

from ...inference.conversation.fit import verdict
from ..conversation.frames import people_of
from ..conversation.summaries import GROUP, summary_tables
from .chains import chain_diagnostics
from .page import write_page
from .regimes import charts
from .regimes.shapes import arrows
from .regimes.timeline import KIND_COLOURS, Binned, binned, regime_phrases

PATTERNS_SHOWN = 7


class ConversationReport(pydantic.BaseModel, frozen=True, extra="forbid"):
    """`video` also writes `overlay.mp4`, the meeting's video with gaze and regime drawn on it."""

    video: bool = False


def write_report(result: xr.DataTree, path: str | Path) -> Path:
    """Write the result of `analyse_conversation` as one HTML file that opens offline."""
    people, posterior, tables = people_of(result), result["posterior"].to_dataset(), summary_tables(result)
    settings, bins, phrases = json.loads(result.attrs["settings"]), binned(result), regime_phrases(result)
    tables["regimes"]["phrase"] = phrases
    kinds = [str(name).partition(":")[0] for name in posterior["regime"].to_numpy()]
    kind_shares = posterior["regime_share"].assign_coords(kind=("regime", kinds)).groupby("kind").sum()
    series = {"log probability": result["sample_stats"].to_dataset()["lp"]}
    series |= {f"share of {kind}": kind_shares.sel(kind=kind) for kind in KIND_COLOURS}
    return write_page(
        "conversation.html",
        path,
        title=f"Conversation: {Path(settings['input']).parent.name}/{Path(settings['input']).name}",
        settings=settings,
        config=settings,
        people=people,
        group=GROUP,
        minutes=result["observed_data"].sizes["time"] * result.attrs["step_s"] / 60,
        verdict=verdict(result),
        mirrored=bool(result.attrs.get("mirrored")),
        notes=result.attrs["notes"].splitlines(),
        tables={
            name: _records(table.head(PATTERNS_SHOWN) if name == "gaze_patterns" else table)
            for name, table in tables.items()
        },
        kind_shares=kind_shares.mean(["chain", "draw"]).to_series().to_dict(),
        kind_colours=KIND_COLOURS,
        certainty=float(result["marginals"]["regime_probability"].to_numpy().max(axis=1).mean()),
        coverage=_coverage(result),
        timeline=charts.timeline_chart(result, bins),
        seating=charts.seating_chart(people),
        moments=_moments(bins, people, phrases),
        addressing=charts.addressing_chart(result),
        yaw=charts.yaw_charts(result),
        chains=chain_diagnostics(series),
        sampled=dict(posterior.sizes),
    )


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _coverage(result: xr.DataTree) -> list[dict[str, Any]]:
    """For each person, the share of the meeting in which each stream says something."""
    meeting = result["observed_data"]
    tracked, labelled = meeting["yaw_deg"].notnull(), meeting["gaze"] >= 0
    masks = {"speaks": meeting["speaking"] == 1, "heard": meeting["speaking"].notnull()}
    masks |= {"tracked": tracked, "labelled": labelled, "seen": tracked | labelled}
    return _records(xr.Dataset(masks).mean("time").to_dataframe().reset_index())


def _moments(bins: Binned, people: list[str], phrases: list[str]) -> dict[str, Any]:
    """What the seating diagram shows in each bin of the timeline."""

    def percent(shares: np.ndarray) -> np.ndarray:
        return np.rint(100 * shares).astype(int)

    return {
        "start": bins.start_s,
        "step": bins.bin_s,
        "people": people,
        "phrases": phrases,
        "arrows": list(arrows(len(people))),
        "regime": bins.regime.argmax(axis=1),
        "regimePercent": percent(bins.regime.max(axis=1)),
        "gaze": bins.gaze.argmax(axis=2).T,
        "gazePercent": percent(bins.gaze.max(axis=2).T),
        "speaking": (bins.speaking.T >= 0.5).astype(int),
    }
