"""The report and the figure of `shigusa compare`."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from .page import Chart, colour, literal, write_page
from .paper import finish, new_figure

FINDINGS = {"expressions": ("n_clusters_", "Clusters in a draw"), "conversation": ("share_", "Share of time")}
AGREEMENT = {"expressions": "Adjusted Rand index", "conversation": "Share of time with the same regime"}
NOT_RANKED = "No two runs observed\nthe same data"


def comparison_figure(result: xr.Dataset) -> Figure:
    """Predictive scores, cluster counts or regime shares, and agreement, for the result of `compare_runs`."""
    names, command = _names(result), result.attrs["command"]
    rows = np.arange(len(names))
    figure = new_figure(11, 1.9 + 0.32 * len(names))
    scores, findings, agreement = figure.subplots(1, 3, sharey=True)
    scores.errorbar(result["elpd_diff"], rows, xerr=result["elpd_diff_se"], fmt="o", color=colour(0))
    scores.set(xlabel="elpd below the best run on the same data (± SE)", yticks=rows, yticklabels=names)
    if result["rank"].isnull().all():
        scores.text(0.5, 0.5, NOT_RANKED, ha="center", va="center", transform=scores.transAxes)
        scores.set(xticks=[])
    for index, (label, values) in enumerate(_findings(result).items()):
        findings.plot(values, rows, "osD^"[index % 4], color=colour(index), label=label)
    findings.set(xlabel=FINDINGS[command][1], xlim=(0, None))
    findings.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, columnspacing=0.5, handletextpad=0
    )
    image = agreement.imshow(result["agreement"], vmin=0, vmax=1, cmap="cividis", aspect="auto")
    agreement.set(xlabel=AGREEMENT[command], xticks=rows, xticklabels=[Path(run).name for run in result["run"].values])
    figure.colorbar(image, ax=agreement)
    return finish(figure)


def write_report(result: xr.Dataset, path: str | Path, settings: Mapping[str, Any]) -> Path:
    runs: Any = result.drop_dims("other").to_dataframe()
    finished = runs[runs["status"] == "finished"]
    names = dict(zip(runs.index, _names(result), strict=True))
    return write_page(
        "comparison.html",
        path,
        title="Comparison of runs",
        settings=settings,
        command=result.attrs["command"],
        runs=len(runs),
        unfinished={
            names[run]: row["error"] if pd.notna(row["error"]) else row["status"]
            for run, row in runs.drop(finished.index).iterrows()
        },
        unconverged=[names[run] for run in finished.index[~finished["converged"].astype(bool)]],
        best=[names[run] for run in runs.index[runs["rank"] == 1]],
        clearly_worse=[names[run] for run in runs.index[-runs["elpd_diff"] > (2 * runs["elpd_diff_se"]).clip(lower=4)]],
        data_differ=runs["data"].nunique() > 1,
        unreliable=finished["high_pareto_k"].max(),
        agreement=AGREEMENT[result.attrs["command"]],
        charts=_charts(result),
        table=[[name, *map(_cell, column)] for name, column in runs.drop(columns="error").items()],
        headings=["Run", *runs.index],
    )


def _names(result: xr.Dataset) -> list[str]:
    """Each run's name, with as much of its label as fits beside an axis."""
    pairs = zip(result["run"].values, result["label"].values, strict=True)
    names = [f"{Path(run).name}: {label}".removesuffix(": ") for run, label in pairs]
    return [textwrap.shorten(name, 60, placeholder=" …") for name in names]


def _findings(result: xr.Dataset) -> dict[str, np.ndarray]:
    prefix = FINDINGS[result.attrs["command"]][0]
    return {str(name).removeprefix(prefix): result[name].values for name in result if str(name).startswith(prefix)}


def _cell(value: Any) -> str | None:
    if pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return value if isinstance(value, str) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"


def _charts(result: xr.Dataset) -> dict[str, Chart]:
    names, command = (
        [literal(name).replace(" ", "<br>", 2).replace("<br>", " ", 1) for name in _names(result)],
        result.attrs["command"],
    )
    rows = np.arange(len(names))
    side = {"tickvals": rows, "ticktext": names, "range": [len(names) - 0.5, -0.5], "zeroline": False}

    def chart(data: list[dict[str, Any]], xaxis: dict[str, Any]) -> Chart:
        return {"data": data, "layout": {"height": 130 + 36 * len(names), "yaxis": side, "xaxis": xaxis}}

    dots = {"y": rows, "mode": "markers", "hoverinfo": "x+name"}
    scores = dots | {
        "x": result["elpd_diff"].values,
        "error_x": {"array": result["elpd_diff_se"].values},
        "name": "elpd",
    }
    findings = [
        dots | {"x": values, "name": label, "marker": {"color": colour(index), "symbol": index, "size": 9}}
        for index, (label, values) in enumerate(_findings(result).items())
    ]
    heat = {"type": "heatmap", "z": result["agreement"].values, "zmin": 0, "zmax": 1, "colorscale": "Cividis"}
    heat |= {"texttemplate": "%{z:.2f}", "hoverinfo": "z", "showscale": False}
    return {
        "scores": chart([scores], {"title": {"text": "elpd below the best"}}),
        "findings": chart(findings, {"title": {"text": FINDINGS[command][1]}, "rangemode": "tozero"}),
        "agreement": chart(
            [heat], {"tickvals": rows, "ticktext": [literal(Path(run).name) for run in result["run"].values]}
        ),
    }
