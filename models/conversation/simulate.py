"""Meetings drawn from the model, with the truth attached."""

import functools
import string
from collections.abc import Sequence

import jax
import numpy as np
import numpyro.distributions as dist
import xarray as xr
from numpyro import handlers

from .floors import list_floors, regime_names, regime_of_floor
from .meeting import Meeting
from .model import Sites, conversation_model, parameter_layout
from .priors import Prior, SitePriors, site_priors
from .seating import AWAY_DIRECTIONS_DEG
from .settings import Model

KEY_KIND = "philox2x32"  # compiles the model's ten gamma samplers four times faster than the default
CLEAR = Prior(
    typical="clear",
    floor_weight=40,
    gaze_weight=40,
    speech_weight=40,
    away_bias_limit=0.2,
    yaw_layout="seating",
    yaw_mean_sd_deg=2,
    yaw_sd_deg=2,
    hold_weight=30,
    head_hold_s=3,
    sites={
        "yaw_offset_deg": dist.Normal(0.0, 5.0),
        "meeting_gain": dist.Normal(0.75, 0.03),
        "away_weights": dist.Dirichlet(np.where(np.abs(AWAY_DIRECTIONS_DEG) >= 80, 30.0, 1.0)),
    },
)
"""Well-separated targets and roles that are easy to read. Real meetings are much less clear."""


def simulate_meeting(
    people: int | Sequence[str] = 4,
    duration_s: float = 300.0,
    seed: int = 0,
    *,
    model: Model = Model(),
    prior: Prior = CLEAR,
) -> xr.Dataset:
    """Draw parameters from `prior`, and then a meeting.

    The result is input for `fit_conversation`: `speaking`, `yaw_deg`, and `gaze` with no labels. The truth is in
    `true_regime` (names), `true_gaze` (the target's index, the viewer's own for away), `true_speaker` and
    `true_addressee` (indices; the speaker's own for the group; -1 in divergence), and `true_<parameter>`.
    """
    names = list(string.ascii_uppercase[:people] if isinstance(people, int) else people)
    floors = list_floors(len(names), model.directed_dyads)
    if not (steps := round(duration_s / model.step_s)) > 0:
        raise ValueError(f"duration_s={duration_s} is less than one step of the model.")
    blank = Meeting(np.zeros((steps, len(names))), np.zeros((steps, len(names))), np.full((steps, len(names)), -1))
    priors = site_priors(prior.model_copy(update={"yaw_layout": "seating"}), model, blank)
    with jax.enable_x64():
        drawn = jax.device_get(run_forward(model, jax.random.key(seed, impl=KEY_KIND), blank, priors, {}))
    floor, grid = drawn["floor"], ("time", "person")
    holders = np.array([(f.holders[0], f.holders[-1]) if f.holders else (-1, -1) for f in floors])[floor]
    regimes = np.array(regime_names(names))[regime_of_floor(len(names), model.directed_dyads).argmax(1)]
    dims, coords = parameter_layout(model, names)
    return xr.Dataset(
        {
            "speaking": (grid, drawn["speaking"].astype(float)),
            "yaw_deg": (grid, drawn["yaw_deg"]),
            "gaze": (grid, blank.gaze_label),
            "true_regime": ("time", regimes[floor]),
            "true_gaze": (grid, drawn["gaze"]),
            "true_speaker": ("time", holders[:, 0]),
            "true_addressee": ("time", holders[:, 1]),
            **{f"true_{name}": (dims[name], drawn[name]) for name in dims if name in drawn},
        },
        coords={"time": np.arange(steps) * model.step_s, **coords},
        attrs={"step_s": model.step_s},
    )


@functools.partial(jax.jit, static_argnums=0)
def run_forward(model: Model, key: jax.Array, meeting: Meeting, priors: SitePriors, given: Sites) -> Sites:
    """Return every site of one run of the model: the parameters in `given`, and a draw of the rest."""
    forward = handlers.substitute(handlers.seed(conversation_model, key), data=given)
    trace = handlers.trace(forward).get_trace(model, meeting, priors, observed=False)
    return {name: site["value"] for name, site in trace.items() if site["type"] == "sample"}
