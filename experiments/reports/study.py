"""The study's report, and its figures for a manuscript."""

import json
import textwrap
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation

from ...features.errors import InputError
from ...features.expression.frontalization import mean_face
from ..conversation.measures import MEASURES
from ..study.movements import MOVING, OTHER
from ..study.rows import POINTS
from ..study.sentences import amount, findings, p_text
from ..study.stored import study_table
from .chains import chain_diagnostics
from .movements.face import STROKES, drawn_ends
from .page import records, write_page
from .paper import COLUMN_IN, GREY, INK, PAGE_IN, PALETTE, ROW_IN, drawing, intervals, label_rows, new_figure, shortened

MOST_PANELS, MOST_FACES, MOST_TRACES = 3, 10, 6
FACE_ROW_IN = 0.55
# A person is named as the highest only with this probability.
SURE = 0.95
MEANINGS = {name: measure.phrase for name, measure in MEASURES.items()}


def write_study_report(result: xr.DataTree, path: str | Path) -> Path:
    """Write the page, and its figures beside it."""
    tables = {name: _worded(study_table(result, name)) for name in ("effects", "means", "reliability", "traits")}
    terms, effects, settings = study_table(result, "terms"), tables["effects"], json.loads(result.attrs["settings"])
    observed, posterior = result["observed_data"].to_dataset(), result["posterior"].to_dataset()
    keys, units = (
        pd.DataFrame(observed["keys"].to_pandas()),
        dict(zip(map(_words, observed["outcome"].values), observed["unit"].values, strict=True)),
    )
    figures = {f"effects-{number}": plot_effects(result, term) for number, term in enumerate(terms["term"], 1)}
    if len(tables["reliability"]):
        figures["reliability"] = plot_reliability(result)
    traits = tables["traits"]
    rows = effects.assign(excludes_zero=effects["lower"] * effects["upper"] > 0)
    return write_page(
        "study.html",
        path,
        title="Study" if terms.empty else f"Study: {settings['formula']}",
        settings=settings,
        figures=figures,
        run=result.attrs,
        config=settings,
        notes=result.attrs["notes"].splitlines(),
        findings=findings(terms, effects, result.attrs["subject"]),
        terms=records(terms.assign(p_text=[None if np.isnan(p) else p_text(p) for p in terms["p"]])),
        effects={term: records(own) for term, own in rows.groupby("term")},
        means={term: records(own) for term, own in tables["means"].groupby("term")},
        reliability=records(tables["reliability"]),
        distinctive=records(traits.loc[traits["distinctive"].astype(bool)]),
        highest=records(
            traits.sort_values("probability_highest", kind="stable").groupby("outcome").tail(1).sort_index()
        ),
        sure=SURE,
        most_panels=MOST_PANELS,
        faces=result.attrs["subject"] == "facial movements",
        units=units,
        points=POINTS,
        moving=MOVING if MOVING in units else None,
        other=OTHER if OTHER in units else None,
        amount=amount,
        counts={name: len(set(keys[name])) for name in keys} | {"recordings": len(set(observed["recording"].values))},
        observations=len(keys),
        spreads=[str(name).removesuffix("_sd") for name in posterior if str(name).endswith("_sd")],
        slopes="source" in posterior.dims and posterior.sizes["source"] > 1,
        chains=posterior.sizes["chain"],
        draws=posterior.sizes["draw"],
        diagnostics=chain_diagnostics(_traced(result)),
    )


@drawing
def plot_effects(result: xr.DataTree, term: str) -> Figure:
    """A term's effect on each outcome with its 95% interval. Of many contrasts, the three clearest are drawn."""
    effects = study_table(result, "effects")
    if not len(own := effects.loc[effects["term"] == term]):
        raise InputError(f"The study has no term {term}. Its terms are: {', '.join(effects['term'].unique())}.")
    strength = (own["mean"].abs() / own["detectable"]).groupby(own["contrast"], sort=False).max()
    contrasts = [name for name in strength.index if name in strength.nlargest(MOST_PANELS).index]
    counts = own.groupby("unit", sort=False)["outcome"].nunique()
    with_faces = "movements" in result and counts.sum() <= MOST_FACES
    height_in = (FACE_ROW_IN if with_faces else ROW_IN) * counts.sum() + 0.45 * len(counts) + 0.35
    figure = new_figure(COLUMN_IN if len(contrasts) == 1 and "movements" in result else PAGE_IN, height_in)
    grid = figure.subplots(len(counts), len(contrasts), sharex="row", squeeze=False, height_ratios=counts.to_numpy())
    for row, unit in zip(grid, counts.index, strict=True):
        for axes, contrast in zip(row, contrasts, strict=True):
            part = own.loc[(own["unit"] == unit) & (own["contrast"] == contrast)]
            clear, places = (part["lower"] * part["upper"] > 0).to_numpy(), np.arange(len(part))
            axes.axvline(0, color=GREY, linewidth=0.6)
            axes.hlines(places, part["lower"], part["upper"], color=PALETTE[0])
            axes.scatter(
                part["mean"], places, 18, np.where(clear, PALETTE[0], "white"), edgecolors=PALETTE[0], zorder=3
            )
            names = [textwrap.fill(name, 16, max_lines=3) if with_faces else _words(name) for name in part["outcome"]]
            label_rows(axes, names if axes is row[0] else [""] * len(names), 60)
            axes.xaxis.set_major_locator(MaxNLocator(5))
            axes.set_xlabel("percentage points" if unit == POINTS else unit)
            if row[0] is grid[0, 0]:
                title = contrast.replace(" - ", " \N{MINUS SIGN} ")
                axes.set_title(textwrap.fill(shortened(title if len(contrasts) > 1 else f"{term}: {title}", 80), 28))
            if with_faces and axes is row[0]:
                _draw_faces(axes, result["movements"].to_dataset()["displacement"], list(part["outcome"]))
    return figure


@drawing
def plot_reliability(result: xr.DataTree) -> Figure:
    """How well one recording of a person agrees with another, for each outcome."""
    table = _worded(study_table(result, "reliability"))
    if table.empty:
        raise InputError("Reliability needs two people who each have several recordings.")
    wide = table["outcome"].str.len().max() > 30
    figure = new_figure(PAGE_IN if wide else COLUMN_IN, ROW_IN * len(table) + 0.6)
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.6)
    intervals(axes, list(table["outcome"]), table["reliability"], table["lower"], table["upper"])
    label_rows(axes, list(table["outcome"]), 60)
    axes.set_xlim(right=1)
    axes.set_xlabel("test-retest reliability")
    return figure


def _draw_faces(axes: Axes, displacement: xr.DataArray, outcomes: list[str]) -> None:
    """A standard face between each label and its row, so that no recorded face is drawn."""
    axes.tick_params(axis="y", pad=72 * FACE_ROW_IN)
    known = displacement["movement"].to_numpy().tolist()
    # A face is about 3.7 of its radii across, and its middle lies a quarter of one below its origin.
    inches = Affine2D().translate(-2, -0.25).scale(FACE_ROW_IN / 4, -FACE_ROW_IN / 4) + axes.figure.dpi_scale_trans
    for row, outcome in enumerate(outcomes):
        if outcome in known:
            ends = drawn_ends(mean_face(), displacement.isel(movement=known.index(outcome)).to_numpy())[:2]
            place = inches + ScaledTranslation(0, 1 - (row + 0.5) / len(outcomes), cast(Affine2D, axes.transAxes))
            for face, shade in zip(ends, (GREY, INK), strict=True):
                lines = [face[stroke] for stroke in STROKES]
                drawn = LineCollection(lines, colors=shade, linewidths=0.5, transform=place, clip_on=False)
                axes.add_collection(drawn, autolim=False).set_in_layout(False)


def _worded(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(outcome=table["outcome"].map(_words))


def _words(outcome: str) -> str:
    """A measure's meaning in place of its column name."""
    measure, _, partner = outcome.partition(":")
    return outcome if measure not in MEANINGS else MEANINGS[measure] + (f" ({partner})" if partner else "")


def _traced(result: xr.DataTree) -> dict[str, xr.DataArray]:
    """The log density, and the effects that lie furthest from zero."""
    series: dict[str, Any] = {"log density": result["sample_stats"]["lp"]}
    if "effect" in result["posterior"]:
        effect = result["posterior"]["effect"].stack(pair=("contrast", "outcome"))
        clarity = np.abs(effect.mean(["chain", "draw"]) / effect.std(["chain", "draw"]))
        for index in np.argsort(-np.asarray(clarity))[: MOST_TRACES - 1]:
            contrast, outcome = effect.indexes["pair"][index]
            series[f"{contrast}, on {_words(outcome)}"] = effect.isel(pair=index)
    return series
