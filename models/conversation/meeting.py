"""A meeting as the plain arrays that the model and the kernel take."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import Float, Int


class Meeting(NamedTuple):
    speaking: Float[Array | np.ndarray, "step person"]
    """0 or 1; NaN where unknown."""
    yaw_deg: Float[Array | np.ndarray, "step person"] | None
    """NaN where missing. None if no head was measured at all, and the model then has no yaw parameters."""
    gaze_label: Int[Array | np.ndarray, "step person"]
    """The target's index, the person's own for "away", and -1 where unlabelled."""

    @property
    def people(self) -> int:
        return self.speaking.shape[1]


def meeting_arrays(data: xr.Dataset) -> Meeting:
    """Return the arrays of a Dataset with `speaking`, `yaw_deg` and `gaze` over `time` and `person`."""
    speaking, yaw, gaze = (
        data[name].transpose("time", "person").to_numpy() for name in ("speaking", "yaw_deg", "gaze")
    )
    if not (np.isnan(speaking) | np.isin(speaking, (0, 1))).all():
        raise ValueError("`speaking` must be 0, 1 or NaN.")
    if np.isinf(yaw).any():
        raise ValueError("`yaw_deg` must be finite or NaN.")
    if not np.isin(gaze, range(-1, gaze.shape[1])).all():
        raise ValueError("`gaze` must be the index of a person, or -1 where it is unlabelled.")
    return Meeting(speaking.astype(float), None if np.isnan(yaw).all() else yaw.astype(float), gaze.astype(np.int32))
