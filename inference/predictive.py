"""Predictive checks, under the same two names for both models."""

from typing import Any

import numpy as np
import xarray as xr

from .conversation import predictive as conversation
from .mixture import predictive as mixture


def with_predictive(tree: xr.DataTree, **settings: Any) -> xr.DataTree:
    """Return a fit with the groups `prior`, `prior_predictive` and `posterior_predictive`, from its own model.

    The settings are `draws`, `seed`, and `prior` for one that holds your own code when the fit comes from a file.
    """
    return (mixture if "components" in tree.children else conversation).with_predictive(tree, **settings)


def prior_predictive(data: xr.Dataset | xr.DataArray | np.ndarray, **settings: Any) -> xr.DataTree:
    """Return the groups `prior` and `prior_predictive` before any fit, for a meeting or for scores shaped like `data`.

    The settings are `prior`, `draws` and `seed`, and the fit's own `model` or `shadow`.
    """
    if isinstance(data, xr.Dataset):
        return conversation.prior_predictive(data, **settings)
    return mixture.prior_predictive(data, **settings)
