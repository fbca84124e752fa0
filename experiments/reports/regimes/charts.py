"""The report's Plotly charts."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgb

from ...conversation.frames import people_of, target_names
from ..page import Chart, colour, literal
from .shapes import SEAT_RADIUS, Point, addressing_weights, arrows, name_places, reach, seats, yaw_histograms
from .timeline import INK, Binned, target_colour, timeline

ROW_PX, LABEL_LENGTH = 15, 14


def timeline_chart(result: xr.DataTree, bins: Binned) -> Chart:
    """Time is given as milliseconds on a date axis, so that its ticks read as a clock at every zoom."""
    bands, headings, labels = timeline(result, bins)
    traces = [
        {"type": "heatmap", "z": np.rint(100 * band.values).astype(int), "zmin": 0, "zmax": 100, "showscale": False}
        | {"x0": 1000 * (bins.start_s + bins.bin_s / 2), "dx": 1000 * bins.bin_s, "y0": band.row, "dy": 1}
        | {"colorscale": [[0, _tint(band.colour, 0)], [1, _tint(band.colour, 1)]], "hoverinfo": "none"}
        for band in bands
    ]
    formats = [
        {"dtickrange": [None, 999], "value": "%M:%S.%1f"},
        {"dtickrange": [1000, None], "value": "%-H:%M:%S" if bins.end_s >= 3600 else "%-M:%S"},
    ]
    span = [1000 * bins.start_s, 1000 * bins.end_s]
    time_axis = {"type": "date", "range": span, "minallowed": span[0], "maxallowed": span[1], "side": "top"}
    row_axis = {"range": [max(labels) + 0.7, -0.8], "fixedrange": True, "showgrid": False, "tickfont": {"size": 11}}
    layout = {
        "height": ROW_PX * (max(labels) + 1) + 50,
        "dragmode": "zoom",
        "xaxis": time_axis | {"tickformatstops": formats, "tickangle": 0},
        "yaxis": row_axis | {"tickvals": list(labels), "ticktext": [_short(name) for name in labels.values()]},
        "annotations": [
            {"text": f"<b>{literal(text)}</b>", "xref": "paper", "x": 0, "y": row - 0.2, "xanchor": "left"}
            | {"showarrow": False}
            for row, text in headings.items()
        ],
        "shapes": [
            {"type": "line", "x0": span[0], "x1": span[0], "yref": "paper", "y0": 0, "y1": 1}
            | {"line": {"color": INK, "width": 1.5}}
        ],
    }
    return {"data": traces, "layout": layout, "config": {"showTips": False, "doubleClick": "reset"}}


def seating_chart(people: list[str]) -> Chart:
    """The first annotations are every possible gaze arrow, hidden. The page's script shows those of the moment."""
    hidden = [
        _arrow(*ends, colour(viewer), 3) | {"visible": False} for (viewer, _), ends in arrows(len(people)).items()
    ]
    return _table_chart(people, hidden)


def addressing_chart(result: xr.DataTree) -> Chart:
    people = people_of(result)
    (seconds, weights), ends = addressing_weights(result), arrows(len(people))
    drawn = [_arrow(*ends[pair], colour(pair[0]), 1 + 6 * weight) for pair, weight in weights.items()]
    chart = _table_chart(people, drawn, [f"{value:.0f}" for value in seconds.diagonal()])
    return chart | {"layout": chart["layout"] | {"height": 320}}


def yaw_charts(result: xr.DataTree) -> dict[str, Chart]:
    people, charts = people_of(result), {}
    for viewer, (edges, seconds, means) in yaw_histograms(result).items():
        bars = [
            {"type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "y": seconds[target], "name": _short(name)}
            | {"marker": {"color": target_colour(viewer, target)}, "hoverinfo": "none"}
            for target, name in sorted(enumerate(target_names(people, viewer)), key=lambda pair: pair[0] == viewer)
        ]
        lines = [
            {"type": "line", "x0": mean, "x1": mean, "yref": "paper", "y0": 0, "y1": 1}
            | {"line": {"color": colour(target), "dash": "dash", "width": 1.5}}
            for target, mean in means.items()
        ]
        axes = {"xaxis": {"title": {"text": "yaw (degrees)"}}, "yaxis": {"title": {"text": "seconds"}}}
        layout = {"barmode": "stack", "bargap": 0, "height": 240, "shapes": lines, "legend": {"traceorder": "normal"}}
        charts[people[viewer]] = {"data": bars, "layout": layout | axes}
    return charts


def _table_chart(people: list[str], drawn: list[dict[str, Any]], inside: list[str] | None = None) -> Chart:
    places = seats(len(people))
    circles = [
        {"type": "circle", "x0": x - SEAT_RADIUS, "x1": x + SEAT_RADIUS, "y0": y - SEAT_RADIUS, "y1": y + SEAT_RADIUS}
        | {"line": {"color": colour(person), "width": 3}, "fillcolor": "#fff", "layer": "below"}
        for person, (x, y) in enumerate(places)
    ]
    text = {"mode": "text", "hoverinfo": "skip", "cliponaxis": False}
    x, y = name_places(len(people)).T
    traces = [text | {"x": x, "y": y, "text": [_short(name) for name in people], "textfont": {"size": 13}}]
    if inside:
        traces.append(text | {"x": places[:, 0], "y": places[:, 1], "text": inside, "textfont": {"size": 11}})
    axis = {
        "visible": False,
        "range": [-reach(len(people)), reach(len(people))],
        "fixedrange": True,
        "constrain": "domain",
    }
    layout = {"height": 260, "showlegend": False, "shapes": circles, "annotations": drawn, "margin": {"t": 0, "b": 0}}
    return {"data": traces, "layout": layout | {"xaxis": axis, "yaxis": axis | {"scaleanchor": "x"}}}


def _arrow(tail: Point, head: Point, arrow_colour: str, width: float) -> dict[str, Any]:
    ends = {"ax": tail[0], "ay": tail[1], "x": head[0], "y": head[1], "axref": "x", "ayref": "y"}
    return ends | {"text": "", "arrowhead": 2, "arrowsize": 0.9, "arrowwidth": width, "arrowcolor": arrow_colour}


def _tint(hex_colour: str, alpha: float) -> str:
    return f"rgba({','.join(str(round(255 * part)) for part in to_rgb(hex_colour))},{alpha})"


def _short(name: str) -> str:
    return literal(name if len(name) <= LABEL_LENGTH else name[: LABEL_LENGTH - 1] + "…")
