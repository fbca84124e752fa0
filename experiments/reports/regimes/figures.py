"""The conversation report's figures in Matplotlib, for papers. Each takes the result of `analyse_conversation`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Patch

from ...conversation.frames import people_of, target_names
from ...conversation.summaries import pattern_table
from ..page import colour
from ..paper import finish, new_figure
from .shapes import SEAT_RADIUS, addressing_weights, arrows, name_places, reach, seats, yaw_histograms
from .timeline import INK, KIND_COLOURS, binned, clock, regime_phrases, target_colour, timeline


def plot_timeline(result: xr.DataTree, start_s: float = -np.inf, end_s: float = np.inf) -> Figure:
    """Regimes, speech and gaze over time, paler where they are less probable (the paper's Fig. 9)."""
    bins = binned(result, start_s, end_s, most_bins=2000)
    bands, headings, labels = timeline(result, bins)
    figure = new_figure(6.5, 0.9 + 0.125 * max(labels))
    axes = figure.subplots()
    for band in bands:
        picture = np.dstack([np.broadcast_to(to_rgb(band.colour), (*band.values.shape, 3)), band.values.clip(0, 1)])
        extent = (bins.start_s, bins.end_s, band.row + len(picture) - 0.5, band.row - 0.5)
        axes.imshow(picture, extent=extent, aspect="auto", interpolation="none")
    for row, text in headings.items():
        axes.text(0.005, row - 0.1, text, transform=axes.get_yaxis_transform(), va="center", size=8, weight="bold")
    axes.set_yticks(list(labels), list(labels.values()), size=7)
    axes.set(ylim=(max(labels) + 0.7, -0.8), xlabel="time (s)")
    axes.tick_params(axis="y", length=0)
    handles = [Patch(color=shade, label=kind) for kind, shade in KIND_COLOURS.items()]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False, fontsize=8)
    return finish(figure)


def plot_seating(result: xr.DataTree, time_s: float) -> Figure:
    """The table from above at one moment, with gaze as arrows and speakers filled in (the paper's Fig. 10)."""
    bins, people = binned(result, time_s, time_s), people_of(result)
    figure = new_figure(3.4, 3.6)
    axes = figure.subplots()
    _draw_seats(axes, people, bins.speaking[0] >= 0.5)
    for viewer, target in enumerate(bins.gaze[0].argmax(axis=1)):
        if target != viewer:
            _draw_arrow(axes, len(people), (viewer, target), colour(viewer), 2.5, bins.gaze[0, viewer, target])
    regime = bins.regime[0].argmax()
    axes.set_title(f"{clock(time_s)}  {regime_phrases(result)[regime]} ({bins.regime[0, regime]:.0%})", size=9)
    return finish(figure)


def plot_addressing(result: xr.DataTree) -> Figure:
    """Who addresses whom. Arrows are as wide as the time is long; a seat holds the seconds addressed to the group."""
    people, (seconds, weights) = people_of(result), addressing_weights(result)
    figure = new_figure(3.6, 3.6)
    axes = figure.subplots()
    _draw_seats(axes, people, np.zeros(len(people), bool))
    for pair, weight in weights.items():
        _draw_arrow(axes, len(people), pair, colour(pair[0]), 0.7 + 4 * weight)
    for (x, y), value in zip(seats(len(people)), seconds.diagonal(), strict=True):
        axes.text(x, y, f"{value:.0f}", ha="center", va="center", size=8)
    return finish(figure)


def plot_yaw(result: xr.DataTree) -> Figure:
    """Each person's yaw histogram, coloured by inferred target, with a line at each fitted mean."""
    people, histograms = people_of(result), yaw_histograms(result)
    if not histograms:
        raise ValueError("This meeting has no head direction to plot.")
    rows = -(-len(histograms) // 2)
    figure = new_figure(6.5, 2.1 * rows)
    for place, (viewer, (edges, seconds, means)) in enumerate(histograms.items(), start=1):
        axes, bottom = figure.add_subplot(rows, 2, place), np.zeros(len(edges) - 1)
        order = [*means, viewer]
        bars = []
        for target in order:
            top = bottom + seconds[target]
            bars.append(axes.stairs(top, edges, baseline=bottom, fill=True, color=target_colour(viewer, target)))
            bottom = top
        for target, mean in means.items():
            axes.axvline(mean, color=colour(target), linestyle="--", linewidth=1)
        axes.set(title=people[viewer], xlabel="yaw (degrees)", ylabel="seconds")
        axes.legend(bars, [target_names(people, viewer)[target] for target in order], fontsize=7, frameon=False)
    return finish(figure)


def plot_gaze_patterns(result: xr.DataTree, count: int = 7) -> Figure:
    """The gaze patterns that most exceed chance, whoever fills each place (the paper's Fig. 1)."""
    table, examples = pattern_table(result).head(count), result["constant_data"]["pattern_example"]
    figure = new_figure(6.5, 1.5)
    for place, row in enumerate(table.to_dict("records"), start=1):
        axes, targets = figure.add_subplot(1, len(table), place), examples.sel(pattern=row["pattern"]).to_numpy()
        axes.scatter(*seats(len(targets)).T, s=22, color=INK)
        for viewer, target in enumerate(targets):
            if target != viewer:
                _draw_arrow(axes, len(targets), (viewer, target), INK, 0.8)
        axes.add_patch(Circle((0, 0), 1.25, color="#eef1f4", zorder=0))
        _frame(axes, 1.3)
        axes.set_title(f"{row['times_chance']:.1f} \N{MULTIPLICATION SIGN} chance\n{row['mean']:.1%}", size=8)
    return finish(figure)


def _draw_seats(axes: Axes, people: list[str], filled: np.ndarray) -> None:
    for person, (seat, (x, y)) in enumerate(zip(seats(len(people)), name_places(len(people)), strict=True)):
        fill = colour(person) if filled[person] else "white"
        axes.add_patch(Circle(tuple(seat), SEAT_RADIUS, edgecolor=colour(person), facecolor=fill, linewidth=2))
        axes.text(x, y, people[person], ha="center", va="center", size=9)
    _frame(axes, reach(len(people)))


def _draw_arrow(axes: Axes, count: int, pair: tuple[int, int], shade: str, width: float, alpha: float = 1) -> None:
    tail, head = map(tuple, arrows(count)[pair])
    style = {"arrowstyle": "-|>", "mutation_scale": 5 + 3 * width, "shrinkA": 0, "shrinkB": 0, "joinstyle": "miter"}
    axes.add_patch(FancyArrowPatch(tail, head, color=shade, linewidth=width, alpha=min(alpha, 1), **style))


def _frame(axes: Axes, half_side: float) -> None:
    axes.set(xlim=(-half_side, half_side), ylim=(-half_side, half_side), aspect="equal")
    axes.set_axis_off()
