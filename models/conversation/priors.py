"""Priors of the conversation model: a few readable settings, and any NumPyro distribution in place of a site's own."""

import fnmatch
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import yaml
from jax import Array
from jax.tree_util import Partial
from jaxtyping import Float
from pydantic import BaseModel, Field, FilePath

from .distributions import ScaledInverseChi
from .meeting import Meeting
from .seating import AWAY_DIRECTIONS_DEG, bearings_deg
from .settings import Model
from .transitions import transition_tables

type Replacement = dist.Distribution | Callable[[dist.Distribution], dist.Distribution]
type Builder = Callable[..., dist.Distribution]
"""Those of the floor, gaze and speech are given `away_bias`, and that of `yaw_gain` is given `meeting_gain`."""

TYPICAL = Path(__file__).parent / "typical"
SITES = (
    *("away_bias", "floor_change", "floor_next", "gaze_change", "gaze_next", "speech_change", "speech_share"),
    *("yaw_offset_deg", "meeting_gain", "yaw_gain", "yaw_mean_deg", "yaw_sd_deg", "away_weights"),
    *("head_turn", "head_lag", "head_tremor_deg"),
)
_TREMOR_DEG_PER_ROOT_S = 2.0


class Prior(BaseModel, frozen=True, extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False):
    """A weight is the number of events that the prior is worth, for each of its parameters."""

    typical: Literal["ami", "clear"] | FilePath = "ami"
    """The dwell times and choices on which the floor, gaze and speech priors peak: a shipped set or a YAML file."""
    floor_weight: float = Field(default=1000.0, ge=0)
    gaze_weight: float = Field(default=1000.0, ge=0)
    speech_weight: float = Field(default=1000.0, ge=0)
    away_bias_limit: float = Field(default=1.0, ge=0)
    """How far a meeting may differ from the typical one in the log of its pull away from people; 0 for not at all.
    Without a limit, a long meeting can settle on reading every look away as a look at someone."""
    dwell_scale: float = Field(default=1.0, gt=0)
    """Multiplies the typical duration of every floor."""
    yaw_layout: Literal["auto", "seating", "range"] = "auto"
    """Where the yaw means are expected: at each seat's bearing, or from the least to the greatest measured yaw as
    in the paper's section 3.4. "auto" is "range" for a model without `head_turns`."""
    yaw_gain: float = Field(default=0.65, gt=0)
    """The share of the way to a target that the head turns; the eyes do the rest."""
    yaw_gain_sd: float = Field(default=0.05, gt=0)
    """How far a person's gain may lie from the meeting's. If it is wide, one person's seats can spread out to a
    screen or collapse onto each other, and the chains then disagree."""
    yaw_mean_sd_deg: float = Field(default=3.0, gt=0)
    """How far a mean may lie from where it is expected."""
    yaw_mean_df: float | None = Field(default=None, gt=0)
    """Degrees of freedom of a Student-t for that distance; None for a Gaussian."""
    yaw_sd_deg: float = Field(default=7.0, gt=0)
    head_lag_s: float = Field(default=0.4, gt=0)
    """The time constant of a turn."""
    head_lag_sd: float = Field(default=0.01, gt=0)
    """The uncertainty of the share of a turn that is still to be made after one step."""
    yaw_weight: float = Field(default=30.0, gt=0)
    """For the spread of turns and the tremor of holds."""
    head_hold_s: float = Field(default=3.5, gt=0)
    """The mean time between turns while the gaze stays where it is."""
    hold_weight: float = Field(default=3000.0, ge=0)
    sites: dict[Literal[SITES], Replacement] = {}  # pyright: ignore[reportInvalidTypeForm]
    """For a site, the distribution of each of its elements, or a function from its usual prior to another. A function
    may call `numpyro.sample` for hyperparameters. `yaw_mean_deg` takes the distribution of the distance above."""


class SitePriors(NamedTuple):
    """A prior as the model takes it. Its numbers are leaves, so that changing one compiles nothing."""

    builders: dict[str, Builder]
    yaw_centre_deg: Float[np.ndarray, "person seat"] | None
    """The expected yaw means of the "range" layout."""


def site_priors(prior: Prior, model: Model, meeting: Meeting) -> SitePriors:
    """Return the prior of every site that `model` has for `meeting`."""
    builders, centre = _transition_priors(prior, model, meeting.people), None
    if meeting.yaw_deg is not None:
        seating = prior.yaw_layout == "seating" or (prior.yaw_layout == "auto" and model.head_turns)
        builders |= _yaw_priors(prior, model, seating)
        centre = None if seating else _range_centres(np.asarray(meeting.yaw_deg), model.seats(meeting.people))
    for site, replacement in prior.sites.items():
        if site in builders:
            if isinstance(replacement, dist.Distribution):
                builders[site] = Partial(_given, jax.tree.map(lambda leaf: np.asarray(leaf, float), replacement))
            else:
                builders[site] = Partial(_derived, Partial(replacement), builders[site])
    return SitePriors(builders, centre)


def _given(distribution: dist.Distribution, *_: Any) -> dist.Distribution:
    return distribution


def _derived(
    function: Callable[[dist.Distribution], dist.Distribution], usual: Builder, *given: Any
) -> dist.Distribution:
    return function(usual(*given))


def _transition_priors(prior: Prior, model: Model, people: int) -> dict[str, Builder]:
    path = prior.typical if isinstance(prior.typical, Path) else TYPICAL / f"{prior.typical}.yaml"
    section = "directed" if model.directed_dyads else "undirected"
    typical, builders = _parse(path.read_text("utf-8")), {}
    for site, questions in transition_tables(model, people).questions.items():
        values = np.array([_look_up(typical, section, site, question, path) for question in questions])
        weight = getattr(prior, f"{site.split('_')[0]}_weight")
        if site.endswith("_change"):
            yes, no = _episodes(values * (prior.dwell_scale if site == "floor_change" else 1), weight, model)
        else:
            yes, no = 1 + weight * values, 1 + weight * (1 - values)
        tilt = np.array([question.endswith(" at away") - question.endswith(": away") for question in questions], float)
        builders[site] = Partial(_tilted, yes, no, tilt)
    if prior.away_bias_limit:
        builders["away_bias"] = Partial(dist.Uniform, -prior.away_bias_limit, prior.away_bias_limit)
    return builders


def _tilted(yes: Array, no: Array, tilt: Array, away_bias: Array) -> dist.Distribution:
    """A bias lengthens looks away, and raises the odds of starting one, by the same factor in every role."""
    return dist.Beta(yes, no * jnp.exp(tilt * away_bias))


_parse = functools.cache(yaml.safe_load)


def _look_up(typical: Any, section: str, site: str, question: str, path: Path) -> float:
    """Return the value of the first pattern that matches: seconds for a `_change` site, else a probability."""
    try:
        value = next(float(v) for pattern, v in typical[section][site].items() if fnmatch.fnmatch(question, pattern))
    except StopIteration, KeyError, TypeError, ValueError, AttributeError:
        raise ValueError(f"{path} has no number for '{question}' under {section}.{site}.") from None
    if not 0 < value < (np.inf if site.endswith("_change") else 1):
        raise ValueError(f"{path}: {value} is out of range for '{question}' under {section}.{site}.")
    return value


def _episodes(dwell_s: np.ndarray | float, weight: float, model: Model) -> tuple[Any, Any]:
    """Return the Beta counts of a chance per step, after `weight` episodes that lasted `dwell_s` on average."""
    return 1 + weight, 1 + weight / np.expm1(model.step_s / dwell_s)


def _yaw_priors(prior: Prior, model: Model, seating: bool) -> dict[str, Builder]:
    builders: dict[str, Builder] = {
        "yaw_mean_deg": Partial(dist.Normal, 0.0, prior.yaw_mean_sd_deg)
        if prior.yaw_mean_df is None
        else Partial(dist.StudentT, prior.yaw_mean_df, 0.0, prior.yaw_mean_sd_deg),
        "yaw_sd_deg": Partial(ScaledInverseChi, prior.yaw_weight, prior.yaw_sd_deg),
    }
    if seating:
        builders["yaw_offset_deg"] = Partial(dist.Normal, 0.0, 40.0)
        builders["meeting_gain"] = Partial(dist.Normal, prior.yaw_gain, 0.15)
        builders["yaw_gain"] = Partial(dist.Normal, scale=prior.yaw_gain_sd)
    if model.head_turns:
        tremor = _TREMOR_DEG_PER_ROOT_S * np.sqrt(model.step_s)
        builders["away_weights"] = Partial(dist.Dirichlet, np.full_like(AWAY_DIRECTIONS_DEG, 4.0))
        builders["head_turn"] = Partial(dist.Beta, *_episodes(prior.head_hold_s, prior.hold_weight, model))
        builders["head_lag"] = Partial(dist.Normal, np.exp(-model.step_s / prior.head_lag_s), prior.head_lag_sd)
        builders["head_tremor_deg"] = Partial(ScaledInverseChi, prior.yaw_weight, tremor)
    return builders


def _range_centres(yaw_deg: np.ndarray, seats: int) -> Float[np.ndarray, "person seat"]:
    """Put the two neighbours at the least and the greatest yaw, and straight ahead and "away" at the mean."""
    bearings = bearings_deg(yaw_deg.shape[1], seats)
    centres = np.zeros((yaw_deg.shape[1], seats))
    for person, yaw in enumerate(yaw_deg.T):
        if (yaw := yaw[~np.isnan(yaw)]).size:
            ends = [bearings.min(), 0, bearings.max()]
            centres[person] = np.interp(bearings, ends, [yaw.min(), yaw.mean(), yaw.max()])
    return centres
