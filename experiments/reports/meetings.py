"""The overview of many meetings, which links to each one's own report."""

import json
from pathlib import Path

import pandas as pd
import xarray as xr

from ...inference.conversation.fit import verdict
from ..conversation.results import meetings_of
from ..conversation.summaries import summary_tables
from .page import link, records, write_page
from .regimes import figures, wording
from .regimes.standing import HEADLINES, PAIR_HEADLINES, firsts, seating_check

MOST_DRAWN = 60


def write_meetings_report(result: xr.DataTree, path: str | Path) -> Path:
    """Write the overview of a result of many meetings. Its links hold if `path` is in their run folder."""
    path, parts, tables = Path(path), meetings_of(result), summary_tables(result)
    files, people = records(tables["meetings"]), tables["people"]
    finished = [row for row in files if row["status"] == "finished"]
    for row in finished:
        part, page = parts[row["meeting"]], path.parent / row["folder"] / "report.html"
        row |= {"firsts": firsts(part), "seating": seating_check(part)[0], "verdict": verdict(part)}
        row["link"] = link(page, path)
    columns = PAIR_HEADLINES if all(row["people"] == 2 for row in finished) else HEADLINES
    rows = people.loc[people["measure"].isin(columns)]
    return write_page(
        "meetings.html",
        path,
        title=f"Conversation in {len(finished)} {'meeting' if len(finished) == 1 else 'meetings'}",
        settings=json.loads(result.attrs["settings"]),
        figures={"meetings": figures.plot_meetings(result, MOST_DRAWN)} if len(rows) else {},
        meetings=finished,
        others=[row for row in files if row["status"] != "finished"],
        columns=columns,
        people={
            key: {row["measure"]: row for row in records(own)}
            for key, own in rows.groupby(["meeting", "person"], sort=False)
        },
        scores=records(_mean_scores(tables["scores"])) if "scores" in tables else [],
        score_label=wording.score_label,
        methods=wording.methods(list(parts.values())),
        most_drawn=MOST_DRAWN,
    )


def _mean_scores(scores: pd.DataFrame) -> pd.DataFrame:
    totals = scores.loc[scores["person"] == ""].groupby("measure", sort=False)
    return totals.agg(value=("value", "mean"), baseline=("baseline", "mean"), meetings=("value", "count")).reset_index()
