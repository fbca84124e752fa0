"""ArviZ's diagnostics and a trace plot, for a report's `diagnostics` macro."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats.base.array import array_stats

from .page import Chart, colour, literal

TRACE_POINTS = 300


def chain_diagnostics(series: Mapping[str, xr.DataArray]) -> list[dict[str, Any]]:
    """A summary and a trace chart for each named `(chain, draw)` series. Undefined figures are None."""
    rows = []
    for name, array in series.items():
        values = array.transpose("chain", "draw").to_numpy().astype(float)
        row = {"name": name, "mean": values.mean(), "sd": values.std(), "trace": _trace(name, values)}
        figures: dict[str, Any] = {"ess_bulk": np.nan, "ess_tail": np.nan, "rhat": np.nan}
        if np.ptp(values) > 1e-9 * np.abs(values).max():
            with np.errstate(divide="ignore", invalid="ignore"):
                figures["ess_bulk"] = array_stats.ess(values, method="bulk")
                figures["ess_tail"] = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
                figures["rhat"] = array_stats.rhat(values) if len(values) > 1 else np.nan
        rows.append(row | {key: None if np.isnan(value) else float(value) for key, value in figures.items()})
    return rows


def _trace(name: str, values: np.ndarray) -> Chart:
    step = -(-values.shape[1] // TRACE_POINTS)
    lines = [
        {"y": chain[::step], "dx": step, "mode": "lines", "name": f"chain {index}", "opacity": 0.75}
        | {"line": {"width": 1, "color": colour(index)}}
        for index, chain in enumerate(values)
    ]
    layout = {"title": {"text": literal(name), "font": {"size": 13}}, "height": 190, "showlegend": False}
    return {"data": lines, "layout": layout | {"margin": {"t": 30}, "xaxis": {"title": {"text": "draw"}}}}
