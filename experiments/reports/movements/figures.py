"""The expression report's figures. Each takes the result of `analyse_expressions` or `apply_expressions`."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ....features.errors import InputError
from ....features.expression.lfm import lfm_matrix, lfm_pairs
from ...expressions.results import table
from ..page import percent, records
from ..paper import (
    COLUMN_IN,
    GREY,
    INK,
    PAGE_IN,
    PALETTE,
    PHRASE_IN,
    ROW_IN,
    drawing,
    intervals,
    label_rows,
    new_figure,
    phrase_rows,
    shaded_table,
    shortened,
    wrapped,
)
from .clusters import find_movement, movement_rows
from .exemplars import filmed_windows, pictures_of, typical_moments
from .face import REGIONS, STROKES, Face, drawn_ends, region_shares
from .people import compared, shares, similarity

MOST_USERS = 8
FEM_BINS = 50
STRATUM_SHADES = {"still": "#D9DEE3", "weak2": "#A9CBE3", "weak1": "#5FA0CC", "medium": "#1F6DA3", "strong": "#08304F"}
SHARE = "share of moving windows"
# The box that holds a face, in its radii, and the room below it for a name.
FACE_WIDTH, FACE_TOP, FACE_BOTTOM, NAME_HEIGHT = 3.7, -1.5, 2.0, 1.7
FACES_ACROSS = 6
ARROW_SHARE = 0.4


@drawing
def plot_movements(result: xr.DataTree, count: int | None = None) -> Figure:
    """The first `count` movements on the average face: grey before, dark after, with arrows where it moves most."""
    _require_movements(result)
    movements = movement_rows(result).iloc[:count]
    rows = -(-len(movements) // FACES_ACROSS)
    columns = -(-len(movements) // rows)
    width_in, height = COLUMN_IN if columns <= 3 else PAGE_IN, FACE_BOTTOM - FACE_TOP + NAME_HEIGHT
    spare = (3 if columns <= 3 else FACES_ACROSS) - columns
    figure = new_figure(width_in, width_in / (columns + spare) / FACE_WIDTH * height * rows)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    shifts = result["movements"]["displacement"].to_numpy()[movements.index]
    for index, (row, shift) in enumerate(zip(records(movements), shifts, strict=True)):
        x, y = FACE_WIDTH * (index % columns + (1 + spare) / 2), height * (index // columns)
        times = _draw_movement(axes, result["movements"]["shape"].to_numpy() + np.array([x, y]), shift)
        name = wrapped(row["movement"], 19)
        axes.text(x, y + FACE_BOTTOM, name, ha="center", va="top", size=7, weight="bold")
        size = "true size" if times == 1 else f"enlarged {times:g}\N{MULTIPLICATION SIGN}"
        below = y + FACE_BOTTOM + 0.45 + 0.38 * name.count("\n")
        axes.text(x, below, f"{percent(row['share'])}; {size}", ha="center", va="top", size=7)
    axes.set(xlim=(0, FACE_WIDTH * (columns + spare)), ylim=(FACE_TOP + height * rows, FACE_TOP))
    axes.set_axis_off()
    return figure


@drawing
def plot_replication(result: xr.DataTree) -> Figure:
    """Each movement's stability, beside that of structureless data."""
    rows = table(result, "clusters").dropna(subset="null_stability")
    if rows.empty:
        raise InputError("This run's movements were not checked by resampling.")
    figure, places = new_figure(COLUMN_IN, 0.7 + PHRASE_IN * len(rows)), np.arange(len(rows))
    axes = figure.subplots()
    axes.hlines(places, rows["null_stability"], rows["stability"], color=GREY, linewidth=0.6)
    axes.plot(rows["stability"], places, "o", color=PALETTE[0], label="these recordings", clip_on=False)
    axes.plot(rows["null_stability"], places, "s", color=GREY, mfc="white", label="structureless data")
    phrase_rows(axes, list(rows["movement"]))
    axes.set(xlabel="stability", xlim=(0, 1))
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@drawing
def plot_profiles(
    result: xr.DataTree,
    by: Literal["person", "file"] = "person",
    stratum: str | None = None,
    *,
    count: int | None = None,
    most: int | None = None,
) -> Figure:
    """Each person's or file's shares of the movements (the paper's Fig. 5), or within one stratum (Fig. 6).

    `count` keeps the first movements, and `most` the people or files with the most windows.
    """
    _require_movements(result)
    wide = shares(result, by, stratum, most).iloc[:, :count]
    return shaded_table(100 * wide, f"{SHARE} (%)", "{:.0f}")


@drawing
def plot_fem(result: xr.DataTree) -> Figure:
    """The distribution of normalised FEM, shaded by stratum."""
    windows, figure = table(result, "windows"), new_figure()
    axes = figure.subplots()
    strata = [name for name in STRATUM_SHADES if name in set(windows["stratum"])]
    parts = [windows["fem"].to_numpy()[windows["stratum"] == name] for name in strata]
    axes.hist(parts, FEM_BINS, stacked=True, color=[STRATUM_SHADES[name] for name in strata], label=strata)
    axes.legend()
    axes.set(xlabel="strength of movement (FEM)", ylabel="windows")
    return figure


@drawing
def plot_similarity(result: xr.DataTree) -> Figure:
    """The overlap between each two people's profiles."""
    _require_movements(result)
    overlap = similarity(shares(result))
    return shaded_table(100 * overlap, "overlap of profiles (%)", "{:.0f}")


@drawing
def plot_distinctive(result: xr.DataTree) -> Figure:
    """Each person's distinctive movements, with 95% intervals, beside the others' mean share."""
    rows = compared(result).query("distinctive")
    figure = new_figure(PAGE_IN, 0.9 + ROW_IN * max(len(rows), 1))
    axes = figure.subplots()
    labels = [f"{shortened(person)}: {shortened(name)}" for person, name in rows[["person", "movement"]].to_numpy()]
    _draw_shares(axes, rows, labels)
    label_rows(axes, labels, longest=60)
    axes.plot(rows["others"], range(len(rows)), "x", color=PALETTE[5], label="the others")
    figure.legend(loc="outside upper right")
    return figure


@drawing
def plot_movement(result: xr.DataTree, stratum: str, cluster: int) -> Figure:
    """One movement: on the average face, its LFM, the regions that move, and the people with the highest shares."""
    movement, shape = find_movement(result, stratum, cluster), result["movements"]["shape"].to_numpy()
    figure = new_figure(PAGE_IN, 2.1)
    face, lfm, regions, users = figure.subplots(1, 4, width_ratios=[1.1, 1.25, 0.7, 0.9])
    times = _draw_movement(face, shape, movement.shift)
    _frame(face)
    face.set_title("true size" if times == 1 else f"enlarged {times:g} times")

    matrix = lfm_matrix(lfm_pairs((shape - movement.shift / 2)[None], (shape + movement.shift / 2)[None])[0])
    limit, ticks = np.abs(matrix).max(), [float(np.mean(points)) for points in REGIONS.values()]
    figure.colorbar(lfm.imshow(matrix, "RdBu_r", vmin=-limit, vmax=limit), label="LFM (face radii)", shrink=0.8)
    lfm.set_xticks(ticks, list(REGIONS), rotation=90)
    lfm.set_yticks(ticks, list(REGIONS))

    moving = region_shares(movement.shift)
    regions.barh(list(moving)[::-1], list(moving.values())[::-1], color=PALETTE[0])
    regions.set_xlabel("share of travel")
    regions.xaxis.set_major_formatter(PercentFormatter(1, 0))

    profiles = table(result, "profiles")
    rows = profiles.loc[profiles["movement"] == movement.name].nlargest(MOST_USERS, "share")
    _draw_shares(users, rows, list(rows["person"]))
    figure.suptitle(movement.name)
    return figure


@drawing
def plot_exemplars(result: xr.DataTree, stratum: str, cluster: int, count: int = 4) -> Figure:
    """A movement's most typical moments, before and after (the paper's Fig. 3). Without video, their landmarks."""
    movement, windows, filmed = find_movement(result, stratum, cluster), result["windows"], filmed_windows(result)
    chosen = [window for window, _ in typical_moments(movement, count, windows["person"].to_numpy(), filmed)]
    if not chosen:
        raise InputError(f"No window of this result belongs to {movement.name}.")
    pictures = pictures_of(result, (window for window in chosen if filmed[window]), 2)
    figure = new_figure(min(1.8 * len(chosen), PAGE_IN), 4.2)
    for column, window in zip(figure.subplots(2, len(chosen), squeeze=False).T, chosen, strict=True):
        for end, (axes, name) in enumerate(zip(column, ("before", "after"), strict=True)):
            if window in pictures:
                axes.imshow(pictures[window][end])
                axes.set_axis_off()
            elif name not in windows:
                raise InputError("This result is too large to keep its landmarks, and the video is not at hand.")
            else:
                _draw_face(axes, windows[name].to_numpy()[window], PALETTE[0])
                _frame(axes)
        file, start_s, end_s = (windows[name].to_numpy()[window] for name in ("file", "start_s", "end_s"))
        column[0].set_title(f"{shortened(file)}\n{start_s:.2f} s")
        column[1].set_title(f"{end_s:.2f} s")
    figure.suptitle(movement.name)
    return figure


def _require_movements(result: xr.DataTree) -> None:
    if not result["clusters"]["movement"].size:
        raise InputError("This result has no movement to draw.")


def _draw_movement(axes: Axes, shape: Face, shift: Face) -> float:
    before, after, times = drawn_ends(shape, shift)
    _draw_face(axes, before, "#B8C0C7")
    _draw_face(axes, after, INK)
    travel = np.linalg.norm(shift, axis=1)
    far = travel >= ARROW_SHARE * travel.max()
    arrow = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches", "width": 0.007, "minshaft": 0.5}
    axes.quiver(*before[far].T, *(after - before)[far].T, color=PALETTE[5], zorder=3, headwidth=4, **arrow)
    return times


def _draw_face(axes: Axes, face: Face, shade: str) -> None:
    axes.add_collection(LineCollection([face[stroke] for stroke in STROKES], colors=shade, linewidths=0.7))


def _frame(axes: Axes) -> None:
    axes.set(xlim=(-FACE_WIDTH / 2, FACE_WIDTH / 2), ylim=(FACE_BOTTOM, FACE_TOP), aspect="equal")
    axes.set_axis_off()


def _draw_shares(axes: Axes, rows: pd.DataFrame, labels: Sequence[str]) -> None:
    intervals(axes, labels, rows["share"], rows["lower"], rows["upper"])
    axes.set_xlabel(SHARE)
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
