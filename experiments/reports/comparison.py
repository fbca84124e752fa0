"""The report and the figures of `shigusa compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .page import records, write_page
from .paper import (
    COLUMN_IN,
    GREY,
    INK,
    PAGE_IN,
    PHRASE_IN,
    ROW_IN,
    colour,
    drawing,
    label_rows,
    new_figure,
    phrase_rows,
    shaded_table,
    shortened,
)

AGREEMENT = {"expressions": "adjusted Rand index", "conversation": "share of time with the same regime"}
KINDS = ("convergence", "dyad", "divergence")
FATES = {
    "stays": ("o", colour(0)),
    "splits": ("<", colour(1)),
    "merges": (">", colour(2)),
    "vanishes": ("x", colour(5)),
    "new": ("P", INK),
}
MOST_MOVEMENTS = 30
# A predictive score is clearly worse if it falls short by this much, and by twice its standard error.
LEAST_ELPD = 4
HEADINGS = {
    "label": "Settings",
    "status": "Status",
    "reported_clusters": "Movements",
    "checked": "Checked by resampling",
    "mean_stability": "Mean stability",
    "share_still": "Share of still windows",
    "mean_entropy_all": "Mean entropy index",
    **{f"share_{kind}": f"Share of {kind}" for kind in KINDS},
    "regime_accuracy": "Regime accuracy",
    "gaze_accuracy": "Gaze accuracy",
    "converged": "Converged",
    "rhat": "R-hat",
}


def write_report(
    result: xr.Dataset, matches: Mapping[str, pd.DataFrame], path: str | Path, settings: Mapping[str, Any]
) -> Path:
    """`result` is from `compare_runs`, and `matches` holds each later run's rows of matches.csv."""
    runs: Any = result.drop_dims("other").to_dataframe().assign(name=_names(result))
    runs["worse"] = -runs["elpd_diff"] > (2 * runs["elpd_diff_se"]).clip(lower=LEAST_ELPD)
    command, finished = result.attrs["command"], result.sel(run=runs.index[runs["status"] == "finished"])
    matches = {runs["name"][run]: rows for run, rows in matches.items() if len(rows)}
    figures = {"fates": plot_fates(matches)} if matches else {"findings": _panel(finished, _draw_findings)}
    if runs["rank"].notna().any():
        figures["prediction"] = _panel(finished, _draw_scores)
    agreed = finished["agreement"].sel(other=finished["run"].to_numpy()).to_numpy()
    if np.isfinite(agreed).sum() > len(agreed):
        figures["agreement"] = drawing(shaded_table)(
            pd.DataFrame(agreed, _names(finished), _short_names(finished)), AGREEMENT[command], "{:z.2f}", 1
        )
    shown = [key for key in HEADINGS if key in runs]
    rest = [key for key in runs if key not in (*shown, "error", "effect", "name", "worse")]
    return write_page(
        "comparison.html",
        path,
        title="Comparison of runs",
        settings=settings,
        figures=figures,
        command=command,
        runs=records(runs),
        matches={name: records(rows) for name, rows in matches.items()},
        most=MOST_MOVEMENTS,
        headings=["Run", *_short_names(result)],
        table=[[HEADINGS[key], *map(_cell, runs[key])] for key in shown],
        rest=[[key, *map(_cell, runs[key])] for key in rest],
    )


@drawing
def comparison_figure(result: xr.Dataset) -> Figure:
    """Findings, predictive scores and agreement side by side, for the result of `compare_runs`."""
    figure = new_figure(10, 1.3 + 0.3 * result.sizes["run"])
    findings, scores, agreement = figure.subplots(1, 3, sharey=True)
    _draw_findings(findings, result)
    _draw_scores(scores, result)
    figure.colorbar(agreement.imshow(result["agreement"], vmin=0, vmax=1, cmap="Blues", aspect="auto"))
    agreement.set_xticks(range(result.sizes["run"]), _short_names(result))
    agreement.set_xlabel(AGREEMENT[result.attrs["command"]])
    label_rows(findings, _names(result), 50)
    return figure


@drawing
def plot_fates(matches: Mapping[str, pd.DataFrame]) -> Figure:
    """A row for each of the first run's movements, and a column for each other run."""
    names = [name for name in dict.fromkeys(next(iter(matches.values()))["movement"]) if name][:MOST_MOVEMENTS]
    wide = len(matches) > 2
    figure = new_figure(PAGE_IN if wide else COLUMN_IN, 0.6 + PHRASE_IN * (len(names) + 1) + 0.6 * (len(matches) > 5))
    axes = figure.subplots()
    for column, rows in enumerate(matches.values()):
        for name, own in rows.groupby("movement"):
            if name in (*names, ""):
                row, fate = [*names, ""].index(name), str(own["fate"].iloc[0])
                axes.plot(column, row, FATES[fate][0], color=FATES[fate][1], markersize=5)
                words = {"splits": f"splits in {len(own)}", "new": f"{len(own)} new"}.get(fate, fate)
                if len(matches) <= 8:
                    axes.annotate(words, (column, row), (5, 0), textcoords="offset points", va="center", size=7)
    if len(matches) > 8:
        keys = [axes.plot([], [], marker, color=shade)[0] for marker, shade in FATES.values()]
        figure.legend(keys, FATES, loc="outside lower center", ncols=len(keys))
    phrase_rows(axes, names + ["(others)"] * any((rows["fate"] == "new").any() for rows in matches.values()))
    longest = 30 if len(matches) > 5 else (110 if wide else 38) // len(matches)
    turned = {"rotation": 30 * (len(matches) > 5), "ha": "left", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(matches)), [shortened(name, longest) for name in matches], **turned)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set_xlim(-0.12, len(matches))
    axes.spines[:].set_visible(False)
    return figure


@drawing
def _panel(result: xr.Dataset, draw: Any) -> Figure:
    figure = new_figure(COLUMN_IN, 0.8 + 1.3 * ROW_IN * result.sizes["run"])
    axes = figure.subplots()
    draw(axes, result)
    label_rows(axes, _names(result), 24)
    return figure


def _draw_findings(axes: Axes, result: xr.Dataset) -> None:
    rows = np.arange(result.sizes["run"])
    if result.attrs["command"] == "expressions":
        axes.barh(rows, result["reported_clusters"], 0.6, color=colour(0))
        axes.set(xlabel="movements", xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return
    for index, kind in enumerate(kind for kind in KINDS if f"share_{kind}" in result):
        axes.plot(result[f"share_{kind}"], rows, "osD"[index], color=colour(index), label=kind)
    axes.set(xlabel="share of the time", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, columnspacing=0.3, handletextpad=0, borderpad=0)


def _draw_scores(axes: Axes, result: xr.Dataset) -> None:
    if result["rank"].isnull().all():
        axes.text(0.5, 0.5, "No two runs modelled\nthe same data", ha="center", va="center", transform=axes.transAxes)
        axes.set_xticks([])
        return
    axes.axvline(0, color=GREY, linewidth=0.6)
    rows = np.arange(result.sizes["run"])
    axes.errorbar(result["elpd_diff"], rows, xerr=result["elpd_diff_se"], fmt="o", color=colour(0))
    axes.set_xlabel("score less the best (± SE)")


def _short_names(result: xr.Dataset) -> list[str]:
    """The folders' own names, unless two are the same."""
    paths = [str(run) for run in result["run"].values]
    names = [Path(path).name for path in paths]
    return names if len(set(names)) == len(names) else paths


def _names(result: xr.Dataset) -> list[str]:
    pairs = zip(_short_names(result), result["label"].values, strict=True)
    return [f"{shortened(label, 80)} (run {name})" if label else name for name, label in pairs]


def _cell(value: Any) -> str | None:
    if pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return value if isinstance(value, str) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"
