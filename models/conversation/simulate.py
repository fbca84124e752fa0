"""Meetings drawn from the model, with the truth attached."""

import functools
import string
from collections.abc import Sequence

import jax
import numpy as np
import numpyro.distributions as dist
import xarray as xr
from numpyro import handlers

from .declare import SitePriors, Sites
from .floors import floor_holders, regime_names, regime_of_floor
from .meeting import Meeting, meeting_arrays
from .model import conversation_model, parameter_layout
from .priors import Prior, site_priors
from .settings import Model

KEY_KIND = "philox2x32"  # compiles the model's ten gamma samplers four times faster than the default
CLEAR = Prior(
    typical="clear",
    floor_weight=40,
    gaze_weight=40,
    speech_weight=40,
    away_bias_limit=0.2,
    away_bias_ceiling=0.1,
    yaw_layout="seating",
    yaw_mean_sd_deg=2,
    yaw_gain_sd=0.05,
    side_sd_deg=3,
    away_sd_deg=3,
    yaw_sd_deg=2,
    hold_weight=30,
    head_hold_s=3,
    sites={
        "yaw_offset_deg": dist.Normal(0.0, 5.0),
        "pitch_offset_deg": dist.Normal(0.0, 5.0),
        "eye_yaw_offset_deg": dist.Normal(0.0, 3.0),
        "eye_pitch_offset_deg": dist.Normal(0.0, 3.0),
        "meeting_gain": dist.Normal(0.75, 0.03),
        "away_weights": dist.Dirichlet(np.array([1.0, 30.0, 30.0])),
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
    angles: Sequence[str] = ("yaw_deg",),
) -> xr.Dataset:
    """Draw parameters from `prior`, and then a meeting.

    The result is input for `fit_conversation`: `speaking`, the `angles` of the head and the eyes, each of
    `model.cues`, and `gaze` with no labels. The truth is in `true_regime` (names), `true_gaze` (the target's index,
    the viewer's own for away), `true_speaker` and `true_addressee` (indices; the speaker's own for the group; -1 in
    divergence), and `true_<parameter>`.
    """
    names = list(string.ascii_uppercase[:people] if isinstance(people, int) else people)
    count, grid = len(names), ("time", "person")
    if not (steps := round(duration_s / model.step_s)) > 0:
        raise ValueError(f"duration_s={duration_s} is less than one step of the model.")
    streams = ("speaking", *angles, *(cue.name for cue in model.cues))
    blank = meeting_arrays(xr.Dataset(dict.fromkeys(streams, (grid, np.zeros((steps, count))))), model)
    if unknown := [name for name in streams if name not in blank.values]:
        raise ValueError(f"This model has no angle {unknown[0]}.")
    priors = site_priors(prior.model_copy(update={"yaw_layout": "seating"}), model, blank)
    with jax.enable_x64():
        drawn = jax.device_get(run_forward(model, jax.random.key(seed, impl=KEY_KIND), blank.padded(), priors, {}))
    floor, aim = drawn.pop("floor")[:steps], drawn.pop("gaze")[:steps]
    values = {name: drawn.pop(name)[:steps].astype(float) for name in blank.values}
    holders = floor_holders(count, model.directed_dyads)[floor]
    regimes = np.array(regime_names(names))[regime_of_floor(count, model.directed_dyads).argmax(1)]
    dims, coords = parameter_layout(model, blank, names)
    dims = {name: dims.get(name, [f"{name}_dim_{axis}" for axis in range(a.ndim)]) for name, a in drawn.items()}
    used = {"person"}.union(*dims.values())
    return xr.Dataset(
        {
            **{name: (grid, values[name]) for name in streams},
            "gaze": (grid, np.full((steps, count), -1)),
            "true_regime": ("time", regimes[floor]),
            "true_gaze": (grid, blank.layout(model).targets()[np.arange(count), aim]),
            "true_speaker": ("time", holders[:, 0]),
            "true_addressee": ("time", holders[:, 1]),
            **{f"true_{name}": (dims[name], array) for name, array in drawn.items()},
        },
        coords={"time": np.arange(steps) * model.step_s, **{dim: coords[dim] for dim in coords if dim in used}},
        attrs={"step_s": model.step_s},
    )


@functools.partial(jax.jit, static_argnums=0)
def run_forward(model: Model, key: jax.Array, meeting: Meeting, priors: SitePriors, given: Sites) -> Sites:
    """Return every site of one run of the model: the parameters in `given`, and a draw of the rest."""
    forward = handlers.substitute(handlers.seed(conversation_model, key), data=given)
    trace = handlers.trace(forward).get_trace(model, meeting, priors, observed=False)
    drawn = {name: site for name, site in trace.items() if site["type"] == "sample" and not site["is_observed"]}
    return {name: site["value"] for name, site in drawn.items()}
