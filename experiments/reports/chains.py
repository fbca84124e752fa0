"""ArviZ's diagnostics and a trace plot, for a report's `diagnostics` macro."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats.base.array import array_stats

TRACE_POINTS = 200


def chain_diagnostics(series: Mapping[str, xr.DataArray]) -> list[dict[str, Any]]:
    """A summary and traces for each named `(chain, draw)` series. Undefined figures are None."""
    rows = []
    for name, array in series.items():
        values = array.transpose("chain", "draw").to_numpy().astype(float)
        row = {"name": name, "mean": values.mean(), "sd": values.std(), "traces": _traces(values)}
        figures: dict[str, Any] = {"ess_bulk": np.nan, "ess_tail": np.nan, "rhat": np.nan}
        if np.ptp(values) > 1e-9 * np.abs(values).max():
            with np.errstate(divide="ignore", invalid="ignore"):
                figures["ess_bulk"] = array_stats.ess(values, method="bulk")
                figures["ess_tail"] = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
                figures["rhat"] = array_stats.rhat(values) if len(values) > 1 else np.nan
        rows.append(row | {key: None if np.isnan(value) else float(value) for key, value in figures.items()})
    return rows


def _traces(values: np.ndarray) -> list[str]:
    """The points of an SVG polyline for each chain, in a box of 1000 by 100."""
    shown = np.nan_to_num(values[:, :: -(-values.shape[1] // TRACE_POINTS)])
    heights = 98 - 96 * (shown - shown.min()) / np.ptp(shown) if np.ptp(shown) else np.full(shown.shape, 50)
    across = np.linspace(0, 1000, shown.shape[1])
    return [" ".join(f"{x:.0f},{y:.0f}" for x, y in zip(across, chain, strict=True)) for chain in heights]
