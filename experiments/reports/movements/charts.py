"""The expression report's charts, for Plotly to draw in the browser."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..page import Chart, literal
from .clusters import Movement
from .face import REGIONS
from .palette import DIVERGING, SEQUENTIAL, STRATUM_COLOURS, cluster_colour

FEM_BINS = 50
LONGEST_LABEL = 26
NUMBERED_SHARE = 0.02


def fem_counts(windows: pd.DataFrame) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The edges of a histogram of normalised FEM, and each stratum's counts."""
    fem, strata = windows["fem"].to_numpy(), windows["stratum"].to_numpy()
    edges = np.linspace(0, fem.max(), FEM_BINS + 1)
    return edges, {name: np.histogram(fem[strata == name], edges)[0] for name in STRATUM_COLOURS if name in strata}


def fem_chart(windows: pd.DataFrame) -> Chart:
    edges, counts = fem_counts(windows)
    bars = [
        {"type": "bar", "name": name, "x": (edges[1:] + edges[:-1]) / 2, "y": counts[name]}
        | {"marker": {"color": STRATUM_COLOURS[name]}}
        for name in counts
    ]
    axes = {"xaxis": {"title": {"text": "strength of movement (FEM)"}}, "yaxis": {"title": {"text": "windows"}}}
    return {
        "data": bars,
        "layout": {"legend": {"traceorder": "reversed"}, "barmode": "stack", "bargap": 0.05, "height": 300, **axes},
    }


def profile_chart(shares: pd.DataFrame, movements: Sequence[Movement]) -> Chart:
    bars = []
    for movement in movements:
        share = shares[movement.stratum, movement.cluster].to_numpy()
        bars.append(
            {
                "type": "bar",
                "orientation": "h",
                "x": share,
                "name": movement.stratum,
                "legendgroup": movement.stratum,
                "showlegend": movement.cluster == 1,
                "text": np.where(share >= NUMBERED_SHARE, str(movement.cluster), ""),
                "textposition": "inside",
                "insidetextanchor": "middle",
                "textangle": 0,
                "textfont": {"color": "#000"},
                "hovertemplate": f"{movement.name} ({movement.description}): %{{x:.1%}}<extra></extra>",
                "marker": {
                    "color": cluster_colour(movement.stratum, movement.cluster),
                    "line": {"color": "#fff", "width": 0.5},
                },
            }
        )
    layout = {
        "barmode": "stack",
        "height": 110 + 26 * len(shares),
        "uniformtext": {"mode": "hide", "minsize": 9},
        "legend": {"traceorder": "normal", "itemclick": False, "itemdoubleclick": False, "y": 1},
        "xaxis": {"tickformat": ".0%", "range": [0, 1], "title": {"text": "share of windows"}},
        "yaxis": _names(shares.index) | {"range": [len(shares) - 0.5, -0.5]},
    }
    return {"data": bars, "layout": layout}


def similarity_chart(overlap: pd.DataFrame) -> Chart:
    names = [literal(name) for name in overlap.index]
    cells = {
        "type": "heatmap",
        "z": np.where(np.eye(len(overlap)), np.nan, overlap.to_numpy()),
        "text": [[f"{first} and {second}" for second in names] for first in names],
        "hovertemplate": "%{text}: %{z:.0%}<extra></extra>",
        "hoverongaps": False,
        "colorscale": _scale(SEQUENTIAL),
        "colorbar": {"tickformat": ".0%", "thickness": 12},
    }
    square = _names(overlap.index) | {"constrain": "domain", "showgrid": False}
    layout = {"xaxis": square, "yaxis": square | {"autorange": "reversed", "scaleanchor": "x"}}
    return {
        "data": [cells],
        "layout": layout | {"plot_bgcolor": "#C9D0D6", "height": int(np.clip(150 + 18 * len(names), 320, 1000))},
    }


def lfm_chart(movement: Movement) -> Chart:
    cells = {
        "type": "heatmap",
        "z": np.rint(99 * movement.lfm / (np.abs(movement.lfm).max() or 1)).astype(int),
        "zmin": -99,
        "zmax": 99,
        "colorscale": _scale(DIVERGING),
        "showscale": False,
        "hoverinfo": "skip",
    }
    axis = {"tickvals": [np.mean(points) for points in REGIONS.values()], "ticktext": list(REGIONS)}
    axis |= {"constrain": "domain", "showgrid": False, "tickfont": {"size": 10}}
    layout = {"xaxis": axis | {"tickangle": -90}, "yaxis": axis | {"autorange": "reversed", "scaleanchor": "x"}}
    return {"data": [cells], "layout": layout | {"height": 180, "margin": {"t": 2}}, "config": {"staticPlot": True}}


def shortened(name: str) -> str:
    """A name that leaves room for its chart. Files differ most at the end."""
    return name if len(name) <= LONGEST_LABEL else f"{name[:8]}…{name[9 - LONGEST_LABEL :]}"


def _names(names: pd.Index) -> dict[str, object]:
    return {"tickvals": np.arange(len(names)), "ticktext": [literal(shortened(name)) for name in names]}


def _scale(colours: Sequence[str]) -> list[tuple[float, str]]:
    return list(zip(np.linspace(0, 1, len(colours)).tolist(), colours, strict=True))
