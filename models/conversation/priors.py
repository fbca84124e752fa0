"""Priors of the conversation model: a few readable settings, and any NumPyro distribution in place of a site's own."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import Partial
from jaxtyping import Float
from pydantic import BaseModel, Field, FilePath

from .declare import Builder, SitePriors, Sites
from .distributions import episode_counts
from .hierarchy import INFERRED, TRAITS, TRUST, look_up, section_of, tilt
from .layout import bearings_deg
from .meeting import Meeting
from .settings import Model
from .streams.angles import HABITS, PARTS, Angle, site_name
from .streams.labels import GazeLabels
from .transitions import transition_tables

type Replacement = dist.Distribution | Callable[[dist.Distribution], dist.Distribution]

SITES = (
    *TRAITS,
    *("floor_change", "floor_next", "gaze_change", "gaze_next", "speech_change", "speech_share"),
    *("away_weights", "meeting_gain"),
    *(site_name(stream, part) for stream in HABITS for part in PARTS),
)
_TWO_PEOPLE = 0.01
"""The share of the weights that holds for two people, whose speech alone keeps the roles from drifting. Inferred
gaze keeps its whole weight, or the looks away would take those at the partner."""


class Prior(BaseModel, frozen=True, extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False):
    """A weight is the number of events that the prior is worth, for each of its parameters."""

    typical: Literal["ami", "clear"] | FilePath = "ami"
    """The dwell times and choices on which the floor, gaze and speech priors peak: a shipped set or a YAML file."""
    floor_weight: float = Field(default=3000.0, ge=0)
    gaze_weight: float = Field(default=3000.0, ge=0)
    speech_weight: float = Field(default=3000.0, ge=0)
    spread_scale: float = Field(default=1.0, gt=0)
    """Multiplies how far a meeting's traits may lie from the typical meeting's."""
    away_bias_limit: float = Field(default=1.0, ge=0)
    """How far a meeting may differ from the typical one in the log of its pull away from people; 0 for not at all."""
    away_bias_ceiling: float = -0.3
    """Where the gaze is inferred, `away_bias` lies within the limit below this. "Away" can explain
    any direction, so without a ceiling it takes looks at people too."""
    dwell_scale: float = Field(default=1.0, gt=0)
    """Multiplies the typical duration of every floor."""
    yaw_layout: Literal["auto", "seating", "range"] = "auto"
    """Where the yaw means are expected: at each seat's bearing, or from the least to the greatest measured yaw as
    in the paper's section 3.4. "auto" is "range" for a model without `head_turns`."""
    yaw_gain: float = Field(default=0.65, gt=0)
    """The share of the way to a target that the head turns; the eyes do the rest."""
    yaw_gain_sd: float = Field(default=0.02, gt=0)
    """How far a person's gain may lie from the meeting's. If it is wide, one person's seats can spread out to a
    screen or collapse onto each other, and the chains then disagree."""
    yaw_mean_sd_deg: float = Field(default=3.0, gt=0)
    """How far the mean toward a person, or of a look down, may lie from where it is expected."""
    yaw_mean_df: float | None = Field(default=None, gt=0)
    """Degrees of freedom of a Student-t for that distance; None for a Gaussian."""
    side_sd_deg: float = Field(default=13.0, gt=0)
    """The same for a look to one side. If it is wide, a side that nobody looks to wanders in among the seats."""
    away_sd_deg: float = Field(default=20.0, gt=0)
    """The same for a place without a direction."""
    place_sd_deg: float = Field(default=5.0, gt=0)
    """The same for a place with a direction."""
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
    may call `numpyro.sample` for hyperparameters. A mean takes the distribution of the distance above."""


def site_priors(prior: Prior, model: Model, meeting: Meeting) -> SitePriors:
    """Return the prior of every site that `model` has for `meeting`."""
    layout, builders, centre = meeting.layout(model), _table_priors(prior, model, meeting), None
    directions = layout.directions_deg(np.asarray(meeting.place_deg))
    known, directions = ~np.isnan(directions), np.nan_to_num(directions)
    if layout.aims > layout.people:
        # Half of all looks away are down.
        builders["away_weights"] = Partial(dist.Dirichlet, np.r_[6.0, np.full(layout.aims - layout.people, 3.0)])
    seating = prior.yaw_layout == "seating" or (prior.yaw_layout == "auto" and model.head_turns)
    for stream in meeting.streams(model):
        if isinstance(stream, Angle):
            builders |= stream.priors(prior, known, seating)
    if "yaw_deg" in meeting.values and not seating:
        centre = _range_centres(np.asarray(meeting.values["yaw_deg"]), prior.yaw_gain * directions[0])
    for site, replacement in prior.sites.items():
        if site in builders:
            if isinstance(replacement, dist.Distribution):
                builders[site] = Partial(_given, jax.tree.map(lambda leaf: np.asarray(leaf, float), replacement))
            else:
                builders[site] = Partial(_derived, Partial(replacement), builders[site])
    return SitePriors(builders, directions, centre)


def _given(distribution: dist.Distribution, *_: Any) -> dist.Distribution:
    return distribution


def _derived(
    function: Callable[[dist.Distribution], dist.Distribution], usual: Builder, *given: Any
) -> dist.Distribution:
    return function(usual(*given))


def _table_priors(prior: Prior, model: Model, meeting: Meeting) -> dict[str, Builder]:
    people, builders, traits = meeting.people, {}, set()
    labels = np.isfinite(meeting.values.get(GazeLabels.name, np.nan)).sum()
    inferred = labels < meeting.steps * people / 2
    for site, questions in transition_tables(model, people).questions.items():
        values = np.array([look_up(prior.typical, section_of(model, people), site, q) for q in questions])
        weight = getattr(prior, f"{site.split('_')[0]}_weight")
        if people == 2 and not (inferred and site.startswith("gaze")):
            weight *= _TWO_PEOPLE
        if site.endswith("_change"):
            yes, no = episode_counts(
                values * (prior.dwell_scale if site == "floor_change" else 1), weight, model.step_s
            )
        else:
            yes, no = 1 + weight * values, 1 + weight * (1 - values)
        if inferred and model.directed_dyads and people > 2:
            no = no * np.exp(-tilt(INFERRED, questions))
        tilts = {trait: signs for trait, shifts in TRAITS.items() if (signs := tilt(shifts, questions)).any()}
        builders[site], traits = Partial(_tilted, yes, no, tilts), traits | tilts.keys()
    for trait in sorted(traits):
        spread = look_up(prior.typical, "traits", "spread", trait) * (2 if people == 2 else TRUST[trait])
        spread *= prior.spread_scale
        if trait != "away_bias":
            builders[trait] = Partial(dist.Normal, 0.0, spread)
        elif limit := min(prior.away_bias_limit, np.sqrt(3) * spread):  # a uniform of that standard deviation
            ceiling = prior.away_bias_ceiling
            low, high = (ceiling - limit, ceiling) if inferred else (-limit, limit)
            builders[trait] = Partial(dist.Uniform, float(low), float(high))
    return builders


def _tilted(yes: Array, no: Array, tilts: dict[str, Array], sites: Sites) -> dist.Distribution:
    return dist.Beta(yes, no * jnp.exp(-sum(signs * sites.get(trait, 0.0) for trait, signs in tilts.items())))


def _range_centres(yaw_deg: np.ndarray, turns_deg: Float[np.ndarray, "person aim"]) -> Float[np.ndarray, "person aim"]:
    """Put the two neighbours at the least and the greatest yaw, and measure the other turns from the mean."""
    bearings, centres = bearings_deg(yaw_deg.shape[1]), turns_deg.copy()
    for person, yaw in enumerate(yaw_deg.T):
        if (yaw := yaw[~np.isnan(yaw)]).size:
            centres[person] += yaw.mean()
            if len(bearings) > 1:
                ends = [bearings[0], 0, bearings[-1]]
                centres[person, : len(bearings)] = np.interp(bearings, ends, [yaw.min(), yaw.mean(), yaw.max()])
    return centres
