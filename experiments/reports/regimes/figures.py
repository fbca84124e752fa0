"""The conversation report's figures. Each takes a result of `analyse_conversation`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Patch
from matplotlib.ticker import PercentFormatter

from ....features.errors import InputError
from ...conversation.frames import people_of, target_names
from ...conversation.people import people_table
from ...conversation.results import meetings_of
from ...conversation.summaries import pattern_table
from ..page import clock, percent
from ..paper import (
    COLUMN_IN,
    GREY,
    INK,
    PAGE_IN,
    PALE,
    ROW_IN,
    colour,
    drawing,
    intervals,
    label_rows,
    new_figure,
    shortened,
)
from .shapes import SEAT_RADIUS, addressing_weights, arrows, name_places, reach, seats, yaw_histograms
from .standing import HEADLINES, PAIR_HEADLINES, headlines
from .timeline import binned, regime_phrases, timeline

NAME_LENGTH = 16
UNSEEN = {"facecolor": "white", "edgecolor": GREY, "hatch": "////", "linewidth": 0, "hatch_linewidth": 0.4}


@drawing
def plot_people(result: xr.DataTree) -> Figure:
    """Each person's speech, and the address and gaze that they get, with 95% intervals."""
    table = people_table(result)
    panels = {title: table.loc[table["measure"] == measure] for measure, title in headlines(result).items()}
    panels = {title: rows for title, rows in panels.items() if len(rows)}
    if not panels:
        raise InputError("Too little of this meeting was seen to measure anyone.")
    heights = [len(rows) for rows in panels.values()]
    figure = new_figure(COLUMN_IN, 0.4 + 0.3 * len(panels) + ROW_IN * sum(heights))
    column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, rows) in zip(column, panels.items(), strict=True):
        names = [shortened(name, NAME_LENGTH) for name in rows["person"]]
        intervals(axes, names, rows["mean"], rows["lower"], rows["upper"])
        axes.set_title(title, loc="left", weight="bold")
        axes.grid(axis="x", color=PALE, linewidth=0.5)
        axes.set_axisbelow(True)
    column[-1].set(xlim=(0, None), xlabel="share of the time")
    column[-1].xaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure


@drawing
def plot_meetings(result: xr.DataTree, most: int | None = None) -> Figure:
    """For a result of many meetings: a row for each of the first `most`, with a dot for each person."""
    table, parts = people_table(result), meetings_of(result)
    names = list(parts)[:most]
    titles = PAIR_HEADLINES if all(len(people_of(part)) == 2 for part in parts.values()) else HEADLINES
    table = table.loc[table["meeting"].isin(names)]
    figure = new_figure(PAGE_IN, 0.75 + 0.24 * len(names))
    panels = figure.subplots(1, len(titles), sharey=True)
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        rows = table.loc[table["measure"] == measure]
        turn = rows.groupby("meeting")["mean"].rank(method="first") - 0.5
        place = rows["meeting"].map(names.index) + 0.7 * (turn / turn.groupby(rows["meeting"]).transform("size") - 0.5)
        for row in range(0, len(names), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f1f3f5", linewidth=0)
        axes.hlines(place, rows["lower"], rows["upper"], color=colour(0), linewidth=0.6)
        axes.plot(rows["mean"], place, "o", color=colour(0), markersize=2.5)
        axes.set(title=title, xlim=(0, None), xlabel="share of the time")
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        label_rows(axes, names)
    return figure


@drawing
def plot_timeline(result: xr.DataTree, start_s: float = -np.inf, end_s: float = np.inf) -> Figure:
    """Speech, regimes and gaze over time, paler where they are less probable (the paper's Fig. 9)."""
    bins = binned(result, start_s, end_s, most_bins=1000)
    blocks = timeline(result, bins)
    lines = [line for heading, rows in blocks for line in (heading, *rows)]
    figure = new_figure(PAGE_IN, 0.5 + 0.12 * len(lines))
    axes, picture = figure.subplots(), np.ones((len(lines), len(bins.regime), 4))
    across = {"transform": axes.get_yaxis_transform(), "va": "center", "size": 7}
    for place, line in enumerate(lines):
        if isinstance(line, str):
            axes.text(0.003, place, shortened(line, 60), weight="bold", **across)
        else:
            picture[place, :, :3] -= np.outer(np.nan_to_num(line.values).clip(0, 1), 1 - np.array(to_rgb(line.colour)))
            picture[place, :, 3] = np.isfinite(line.values)
            axes.text(-0.006, place, shortened(line.label, NAME_LENGTH), ha="right", **across)
    if not picture[..., 3].all():
        axes.axvspan(bins.start_s, bins.end_s, zorder=-1, **UNSEEN)
        figure.legend(handles=[Patch(label="not seen", **UNSEEN)], loc="outside upper right")
    # Some viewers smooth a picture as they stretch it, which would blur the rows into each other.
    picture = picture.repeat(8, axis=0).repeat(max(1000 // len(bins.regime), 1), axis=1)
    axes.imshow(picture, extent=(bins.start_s, bins.end_s, len(lines) - 0.5, -0.5), aspect="auto", interpolation="none")
    axes.set(xlabel="time (s)", yticks=[], xlim=(bins.start_s, bins.end_s))
    axes.spines["left"].set_visible(False)
    return figure


@drawing
def plot_seating(result: xr.DataTree, time_s: float) -> Figure:
    """The table from above at one moment, with gaze as arrows and speakers filled in (the paper's Fig. 10)."""
    bins, people = binned(result, time_s, time_s), people_of(result)
    figure = new_figure(COLUMN_IN, 3.6)
    axes = figure.subplots()
    _draw_seats(axes, people, bins.speaking[0] >= 0.5)
    for viewer, target in enumerate(bins.targets[0]):
        if target != viewer and target < len(people) and np.isfinite(bins.gaze[0, viewer, target]):
            _draw_arrow(axes, len(people), (viewer, target), colour(viewer), 2.5, bins.gaze[0, viewer, target])
    regime = bins.regime[0].argmax()
    sure = bins.regime[0, regime]
    phrase = "not seen" if np.isnan(sure) else f"{regime_phrases(result)[regime]} ({percent(sure)})"
    axes.set_title(f"{clock(time_s)}  {phrase}")
    return figure


@drawing
def plot_addressing(result: xr.DataTree) -> Figure:
    """Who addresses whom. Arrows are as wide as the time is long; a seat holds the seconds addressed to the group."""
    people, (seconds, weights) = people_of(result), addressing_weights(result)
    figure = new_figure(COLUMN_IN, 2.9)
    axes = figure.subplots()
    _draw_seats(axes, people, np.zeros(len(people), bool))
    for pair, weight in weights.items():
        _draw_arrow(axes, len(people), pair, colour(pair[0]), 0.7 + 4 * weight)
    for (x, y), value in zip(seats(len(people)), seconds.diagonal(), strict=True):
        axes.text(x, y, f"{value:.0f}", ha="center", va="center", size=8)
    return figure


@drawing
def plot_yaw(result: xr.DataTree) -> Figure:
    """Each person's yaw histogram, coloured by inferred target (grey for away), with a line at each fitted mean."""
    people, histograms = people_of(result), yaw_histograms(result)
    if not histograms:
        raise InputError("This meeting has no head direction to plot.")
    rows = -(-len(histograms) // 2)
    figure = new_figure(PAGE_IN, 1.7 * rows)
    for place, (viewer, (edges, seconds, means)) in enumerate(histograms.items(), start=1):
        axes, bottom = figure.add_subplot(rows, 2, place), np.zeros(len(edges) - 1)
        order, names = [*means, viewer], [shortened(name, NAME_LENGTH) for name in target_names(people, viewer)]
        shades = {target: colour(target) for target in means} | {viewer: PALE}
        for target in order:
            top = bottom + seconds[target]
            axes.stairs(top, edges, baseline=bottom, fill=True, color=shades[target])
            bottom = top
        for target, mean in means.items():
            axes.axvline(mean, color=colour(target), linestyle="--", linewidth=0.8)
            axes.text(mean, 1, names[target], transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=7)
        axes.set_title(shortened(people[viewer]), loc="left", weight="bold", pad=11)
        axes.set(xlabel="head turn to own left (degrees)", ylabel="seconds")
    return figure


@drawing
def plot_gaze_patterns(result: xr.DataTree, count: int = 7) -> Figure:
    """The gaze patterns that most exceed chance, whoever fills each place (the paper's Fig. 1)."""
    table, examples = pattern_table(result).head(count), result["constant_data"]["pattern_example"]
    figure = new_figure(PAGE_IN, 1.5)
    for place, row in enumerate(table.to_dict("records"), start=1):
        axes, targets = figure.add_subplot(1, len(table), place), examples.sel(pattern=row["pattern"]).to_numpy()
        axes.scatter(*seats(len(targets)).T, s=22, color=INK)
        for viewer, target in enumerate(targets):
            if target != viewer:
                _draw_arrow(axes, len(targets), (viewer, target), INK, 0.8)
        axes.add_patch(Circle((0, 0), 1.25, color="#eef1f4", zorder=0))
        _frame(axes, 1.3)
        axes.set_title(f"{row['times_chance']:.1f} \N{MULTIPLICATION SIGN} chance\n{row['mean']:.1%}", size=8)
    return figure


def _draw_seats(axes: Axes, people: list[str], filled: np.ndarray) -> None:
    for person, (seat, (x, y)) in enumerate(zip(seats(len(people)), name_places(len(people)), strict=True)):
        fill = colour(person) if filled[person] else "white"
        axes.add_patch(Circle(tuple(seat), SEAT_RADIUS, edgecolor=colour(person), facecolor=fill, linewidth=2))
        axes.text(x, y, shortened(people[person], NAME_LENGTH), ha="center", va="center")
    _frame(axes, reach(len(people)))


def _draw_arrow(axes: Axes, count: int, pair: tuple[int, int], shade: str, width: float, alpha: float = 1) -> None:
    tail, head = map(tuple, arrows(count)[pair])
    style = {"arrowstyle": "-|>", "mutation_scale": 5 + 3 * width, "shrinkA": 0, "shrinkB": 0, "joinstyle": "miter"}
    axes.add_patch(FancyArrowPatch(tail, head, color=shade, linewidth=width, alpha=min(alpha, 1), **style))


def _frame(axes: Axes, half_side: float) -> None:
    axes.set(xlim=(-half_side, half_side), ylim=(-half_side, half_side), aspect="equal")
    axes.set_axis_off()
