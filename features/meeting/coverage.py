"""Which steps of a meeting were seen, so that findings can leave out the rest."""

import numpy as np
import xarray as xr

from ..speech.runs import runs
from .grid import EPSILON

UNSEEN_S = 10.0


def coverage_of(data: xr.Dataset, step_s: float) -> xr.Dataset:
    """`seen(time, person)` and `covered(time)`, from `speaking`, `yaw_deg` and `gaze`.

    A person is unseen throughout any gap of over `UNSEEN_S` with neither head direction nor a gaze label. A step is
    covered if someone's speech is known, and at least half of those who are ever seen are seen in it.
    """
    data = data.transpose("time", "person", ...)
    observed = np.isfinite(data["yaw_deg"].to_numpy()) | (data["gaze"].to_numpy() >= 0)
    ever = observed.any(axis=0)
    seen = np.transpose([_bridged(column, step_s) for column in observed.T])
    heard = _bridged(np.isfinite(data["speaking"].to_numpy()).any(axis=1), step_s)
    covered = heard & (2 * seen.sum(axis=1) >= max(ever.sum(), 1))
    coords = {"time": data["time"], "person": data["person"]}
    return xr.Dataset({"seen": (("time", "person"), seen), "covered": ("time", covered)}, coords)


def _bridged(observed: np.ndarray, step_s: float) -> np.ndarray:
    bridged = np.full(len(observed), observed.any())
    for start, end in runs(~observed):
        if (end - start) * step_s > UNSEEN_S + EPSILON:
            bridged[start:end] = False
    return bridged
