"""The expression report's figures for a paper. Each takes the result of `analyse_expressions`."""

from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ....features.errors import InputError
from ....features.expression.frontalization import mean_face
from ...expressions.results import table
from ..page import PALETTE
from ..paper import finish, new_figure
from .charts import NUMBERED_SHARE, fem_counts, shortened
from .clusters import find_movement, find_movements
from .exemplars import gather_exemplars
from .face import REGIONS, STROKES, Face, magnification, region_shares
from .palette import DIVERGING, SEQUENTIAL, STRATUM_COLOURS, cluster_colour
from .people import distinctive, shares, similarity

MOST_USERS = 8


def plot_fem(result: xr.DataTree) -> Figure:
    """The distribution of normalised FEM, coloured by stratum."""
    edges, counts = fem_counts(table(result, "windows"))
    figure = new_figure(5, 3)
    axes = figure.subplots()
    colours = [STRATUM_COLOURS[name] for name in counts]
    axes.hist([edges[:-1]] * len(counts), edges.tolist(), weights=list(counts.values()), stacked=True, color=colours)
    axes.legend(list(counts), frameon=False)
    axes.set(xlabel="strength of movement (FEM)", ylabel="windows")
    return finish(figure)


def plot_profiles(result: xr.DataTree, by: Literal["person", "file"] = "person", stratum: str | None = None) -> Figure:
    """Each person's or file's shares of the clusters (the paper's Fig. 5), or of one stratum's (Fig. 6)."""
    wide = shares(result, by)
    if stratum is not None:
        if stratum not in wide:
            raise InputError(f"The result has no stratum {stratum}.")
        wide = wide.loc[:, [stratum]]
        wide = wide.div(wide.sum(axis=1), axis=0).fillna(0)
    figure = new_figure(7, 1.2 + 0.24 * len(wide))
    axes, left = figure.subplots(), np.zeros(len(wide))
    for (name, cluster), share in zip(wide.columns, wide.to_numpy().T, strict=True):
        bars = axes.barh(range(len(wide)), share, left=left, color=cluster_colour(name, cluster), ec="white", lw=0.4)
        labels = [str(cluster) if value >= NUMBERED_SHARE else "" for value in share]
        axes.bar_label(bars, labels, label_type="center", fontsize=6)
        left += share
    keys = [Patch(color=cluster_colour(name, 1), label=name) for name in wide.columns.unique(0)]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    axes.set_yticks(range(len(wide)), wide.index)
    axes.set(xlim=(0, 1), ylim=(len(wide) - 0.5, -0.5), xlabel="share of windows")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return finish(figure)


def plot_similarity(result: xr.DataTree) -> Figure:
    """The overlap between each two people's profiles."""
    overlap = similarity(shares(result))
    side = 2.5 + 0.18 * len(overlap)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    image = axes.imshow(overlap, LinearSegmentedColormap.from_list("overlap", SEQUENTIAL), vmin=0, vmax=1)
    figure.colorbar(image, label="overlap of profiles", format=PercentFormatter(1))
    axes.set_xticks(range(len(overlap)), overlap.index, rotation=90)
    axes.set_yticks(range(len(overlap)), overlap.index)
    return finish(figure)


def plot_distinctive(result: xr.DataTree) -> Figure:
    """Each person's most distinctive clusters, with 95% intervals, beside the others' mean share."""
    rows = distinctive(result).to_dict("records")
    words = {(movement.stratum, movement.cluster): movement.description for movement in find_movements(result)}
    figure = new_figure(8, 1.3 + 0.22 * len(rows))
    axes = figure.subplots()
    _intervals(
        axes,
        rows,
        [f"{r['person']}: {r['stratum']} #{r['cluster']} ({words[r['stratum'], r['cluster']]})" for r in rows],
    )
    axes.plot([row["others"] for row in rows], range(len(rows)), "x", color=PALETTE[5], label="the others")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return finish(figure)


def plot_movement(result: xr.DataTree, stratum: str, cluster: int) -> Figure:
    """One cluster: its movement on an average face, its LFM, the regions that move, and who uses it most."""
    movement = find_movement(result, stratum, cluster)
    figure = new_figure(10, 2.8)
    face, lfm, regions, users = figure.subplots(1, 4, width_ratios=[1, 1.25, 0.7, 0.9])
    times = magnification(movement.shift)
    _wireframe(face, mean_face(), "#B8C0C7")
    _wireframe(face, mean_face() + times * movement.shift, PALETTE[0])
    face.set_title("movement" if times == 1 else f"movement, enlarged {times} times", fontsize=10)

    limit, ticks = np.abs(movement.lfm).max(), [float(np.mean(points)) for points in REGIONS.values()]
    image = lfm.imshow(movement.lfm, LinearSegmentedColormap.from_list("lfm", DIVERGING), vmin=-limit, vmax=limit)
    figure.colorbar(image, label="LFM (face radii)", shrink=0.8)
    lfm.set_xticks(ticks, list(REGIONS), rotation=90)
    lfm.set_yticks(ticks, list(REGIONS))

    moving = region_shares(movement.shift)
    regions.barh(list(moving)[::-1], list(moving.values())[::-1], color=PALETTE[0])
    regions.set_xlabel("share of movement")
    regions.xaxis.set_major_formatter(PercentFormatter(1, 0))

    profiles = table(result, "profiles").query("stratum == @stratum and cluster == @cluster")
    rows = profiles.nlargest(MOST_USERS, "share").to_dict("records")
    _intervals(users, rows, [row["person"] for row in rows])
    figure.suptitle(f"{movement.name}: {movement.description}")
    return finish(figure)


def plot_exemplars(result: xr.DataTree, stratum: str, cluster: int, count: int = 4) -> Figure:
    """A cluster's most typical moments, before and after (the paper's Fig. 3). Without video, their landmarks."""
    movement = find_movement(result, stratum, cluster)
    (exemplars,) = gather_exemplars(result, [movement], count)
    figure = new_figure(0.4 + 1.9 * len(exemplars), 4.6)
    for column, exemplar in zip(figure.subplots(2, len(exemplars), squeeze=False).T, exemplars, strict=True):
        for moment, axes in enumerate(column):
            if exemplar.pictures is None:
                _wireframe(axes, exemplar.landmarks[moment], PALETTE[0])
            else:
                axes.imshow(exemplar.pictures[moment])
                axes.set_axis_off()
        column[0].set_title(f"{shortened(exemplar.file)}\n{exemplar.start_s:.2f} s", fontsize=8)
        column[1].set_title(f"{exemplar.end_s:.2f} s", fontsize=8)
    figure.suptitle(f"{movement.name}: {movement.description}")
    return finish(figure)


def _wireframe(axes: Axes, face: Face, colour: str) -> None:
    for stroke in STROKES:
        axes.plot(*face[stroke].T, color=colour, linewidth=1.2)
    axes.set(xlim=(-1.7, 1.7), ylim=(2.1, -1.5), aspect="equal")
    axes.set_axis_off()


def _intervals(axes: Axes, rows: list[dict], labels: list[str]) -> None:
    positions = range(len(rows))
    axes.hlines(positions, [row["lower"] for row in rows], [row["upper"] for row in rows], color=PALETTE[0])
    axes.plot([row["share"] for row in rows], positions, "o", color=PALETTE[0], markersize=4, label="this person")
    axes.set_yticks(positions, labels, fontsize=8)
    axes.set(xlabel="share of own windows", ylim=(max(len(rows), 1) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
