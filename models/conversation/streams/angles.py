"""The head's yaw and pitch, and the eyes' within the head. Each angle x holds, or turns toward its aim's mean m:

    x[t] ~ Normal(m + lag (x[t-1] - m), sd)         if it turns
           Normal(m + drift (x[t-1] - m), tremor)   if it holds; `drift` is nearly 1 for a head

It turns whenever the gaze moves, and now and then in between. After a gap it turns with no lag. A head's means lie
near an offset plus a gain times each aim's direction, and the eyes' at an offset plus a gain times the head's.
"""

import dataclasses
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import Partial
from jaxtyping import Float

from ..declare import Builder, SitePriors, Sites
from ..distributions import ScaledInverseChi, episode_counts
from ..layout import Layout
from ..settings import Model
from .cue import Cue, Gaze, Values

if TYPE_CHECKING:
    from ..priors import Prior

GLITCH, _GLITCH_DEG = 1e-6, 45.0
"""The chance of a wild value, which keeps one from ruling out every path, and the scale of its Cauchy distribution."""


class Motion(NamedTuple):
    """The centres of an angle's priors."""

    gain: float
    gain_sd: float
    sd_deg: float
    lag_s: float
    hold_s: float


class Habit(NamedTuple):
    axis: int
    """0 for yaw and 1 for pitch."""
    head: str | None
    """For the eyes, the head's angle about the same axis."""
    drift_s: float
    tremor_deg_per_root_s: float
    motion: Motion | None
    """None for the head's yaw, whose priors are settings."""

    def used(self, model: Model) -> bool:
        wanted = (model.eyes or not self.head) and (model.pitch or not self.axis)
        return self.motion is None or (model.head_turns and wanted)


HABITS = {
    "yaw_deg": Habit(0, None, 12.0, 2.0, None),
    "pitch_deg": Habit(1, None, 6.0, 3.0, Motion(0.43, 0.08, 5.0, 0.6, 3.5)),
    "eye_yaw_deg": Habit(0, "yaw_deg", 3.0, 6.0, Motion(0.4, 0.1, 8.0, 0.5, 1.0)),
    "eye_pitch_deg": Habit(1, "pitch_deg", 2.0, 6.0, Motion(1.3, 0.3, 7.5, 0.55, 1.0)),
}
_YAW_SITES = {"turn": "head_turn", "lag": "head_lag", "tremor_deg": "head_tremor_deg"}
PARTS = ("offset_deg", "gain", "mean_deg", "away_deg", "sd_deg", *_YAW_SITES)


def site_name(stream: str, part: str) -> str:
    return (_YAW_SITES if stream == "yaw_deg" else {}).get(part, f"{stream.removesuffix('_deg')}_{part}")


class Aiming(NamedTuple):
    """An angle's parameters. `move` is a hold and then a turn."""

    mean: Float[Array, "person aim"]
    lag: Float[Array, "person aim move"]
    sd: Float[Array, "person aim move"]
    turn: Float[Array, " person"]


@dataclasses.dataclass(frozen=True)
class Angle(Cue):
    model: Model
    layout: Layout

    @property
    def habit(self) -> Habit:
        return HABITS[self.name]

    @property
    def seats(self) -> int:
        """How many aims `mean_deg` covers; `away_deg` has the rest. In the paper "away" is like a seat."""
        return self.layout.people - self.model.head_turns

    @property
    def pull(self) -> Float[np.ndarray, " aim"]:
        """How firmly each aim draws the angle. A look down can point anywhere along the table."""
        down = (np.arange(self.layout.aims) == self.seats) & self.model.head_turns & (self.habit.axis == 0)
        return np.where(down, 0.5, 1.0)

    def site(self, part: str) -> str:
        return site_name(self.name, part)

    def priors(self, prior: Prior, known: Any, seating: bool) -> dict[str, Builder]:
        """Return the usual prior of each site. `known` says which aims' directions about each axis are known."""
        habit, step_s = self.habit, self.model.step_s
        motion = habit.motion or Motion(
            prior.yaw_gain, prior.yaw_gain_sd, prior.yaw_sd_deg, prior.head_lag_s, prior.head_hold_s
        )
        parts: dict[str, Builder] = {"sd_deg": Partial(ScaledInverseChi, prior.yaw_weight, motion.sd_deg)}
        shared: dict[str, Builder] = {}
        if seating or habit.motion:
            parts["offset_deg"] = Partial(dist.Normal, 0.0, 40.0)
            parts["gain"] = Partial(dist.Normal, motion.gain, motion.gain_sd)
            if not habit.motion:
                shared["meeting_gain"] = Partial(dist.Normal, motion.gain, 0.15)
                parts["gain"] = Partial(dist.Normal, scale=motion.gain_sd)
        if not habit.head:
            seat = 1.0 if habit.axis else prior.yaw_mean_sd_deg
            heavy = () if habit.axis or prior.yaw_mean_df is None else (prior.yaw_mean_df,)
            parts["mean_deg"] = Partial(dist.StudentT if heavy else dist.Normal, *heavy, 0.0, seat)
            if self.layout.aims > self.seats:
                spread = np.where(known[habit.axis], prior.place_sd_deg, prior.away_sd_deg) / (2.5 if habit.axis else 1)
                if self.model.head_turns and not habit.axis:
                    # A look down says where ahead is. If it may stray, the seats can all shift toward a screen.
                    spread[:, self.seats], spread[:, self.seats + 1 : self.layout.first_place] = seat, prior.side_sd_deg
                parts["away_deg"] = Partial(dist.Normal, 0.0, spread[:, self.seats :])
        if self.model.head_turns:
            tremor = habit.tremor_deg_per_root_s * math.sqrt(step_s)
            parts["turn"] = Partial(dist.Beta, *episode_counts(motion.hold_s, prior.hold_weight, step_s))
            parts["lag"] = Partial(dist.Normal, math.exp(-step_s / motion.lag_s), prior.head_lag_sd)
            parts["tremor_deg"] = Partial(ScaledInverseChi, prior.yaw_weight, tremor)
        return shared | {self.site(part): builder for part, builder in parts.items()}

    def declare(self, people: int, priors: SitePriors, sites: Sites) -> Sites:
        site, aims = self.site, self.layout.aims
        own = {} if self.habit.motion else priors.sample("meeting_gain")
        own |= priors.sample(site("gain"), people, given=tuple(own.values()))
        own |= priors.sample(site("offset_deg"), people)
        if not self.habit.head:
            expected = self.expected(priors, own)
            own |= priors.sample(site("mean_deg"), people, self.seats, about=expected[:, : self.seats])
            own |= priors.sample(site("away_deg"), people, aims - self.seats, about=expected[:, self.seats :])
        own |= priors.sample(site("sd_deg"), *((people,) if self.model.head_turns else (people, aims)))
        for part in _YAW_SITES:
            own |= priors.sample(site(part), people)
        return own

    def expected(self, priors: SitePriors, sites: Sites) -> Any:
        """Return where a head's means are expected."""
        if self.site("gain") not in priors.builders:
            return priors.yaw_centre_deg
        return self._line(sites, priors.directions_deg[self.habit.axis])

    def means(self, sites: Sites) -> Float[Array, "person aim"]:
        if head := self.habit.head:
            return self._line(sites, dataclasses.replace(self, name=head).means(sites))
        return jnp.hstack([sites[name] for name in map(self.site, ("mean_deg", "away_deg")) if name in sites])

    def _line(self, sites: Sites, along: Any) -> Array:
        return sites[self.site("offset_deg")][:, None] + sites[self.site("gain")][:, None] * along

    def read(self, people: int, sites: Sites) -> Aiming:
        mean, sd = self.means(sites), sites[self.site("sd_deg")]
        if not self.model.head_turns:
            return Aiming(mean, jnp.zeros((*mean.shape, 2)), jnp.stack([sd, sd], -1), jnp.ones(people))
        drift = jnp.full(people, math.exp(-self.model.step_s / self.habit.drift_s))
        lag = 1 - self.pull[:, None] * (1 - jnp.stack([drift, sites[self.site("lag")]], -1))[:, None]
        sds = jnp.stack([sites[self.site("tremor_deg")], sd], -1)[:, None]
        return Aiming(mean, jnp.asarray(lag), jnp.broadcast_to(sds, lag.shape), sites[self.site("turn")])

    def _moves(self, aiming: Aiming, gaze: Gaze, last: Values) -> list[tuple[Array, Array, Array]]:
        """Return the chance, the mean and the sd of a hold and of a turn."""
        mean, lag, sd = (array[np.arange(len(last)), gaze.aim] for array in aiming[:3])
        turn = jnp.where(jnp.isnan(last) | gaze.moved, 1.0, aiming.turn)
        behind = jnp.where(jnp.isnan(last), 0.0, jnp.nan_to_num(last) - mean)
        chances = [(1 - GLITCH) * chance for chance in (1 - turn, turn)]
        return [(chance, mean + lag[:, move] * behind, sd[:, move]) for move, chance in enumerate(chances)]

    def distribution(self, parameters: Aiming, state: Gaze, last: Values) -> dist.Distribution:
        hold, turn = self._moves(parameters, state, last)
        chances = dist.CategoricalProbs(jnp.column_stack([hold[0], turn[0], jnp.full(len(last), GLITCH)]))
        wild = dist.Cauchy(jnp.zeros(len(last)), _GLITCH_DEG)
        return dist.MixtureGeneral(chances, [dist.Normal(*hold[1:]), dist.Normal(*turn[1:]), wild])

    def terms(self, parameters: Aiming, state: Gaze, last: Values, value: Values) -> list[Values]:
        """Return the density of the value together with a hold, a turn and a glitch."""
        value = jnp.where(jnp.isnan(value), 0.0, value)  # a NaN would reach the gradient even where it is not used
        normals = [
            jnp.exp(-0.5 * ((value - mean) * (1 / sd)) ** 2) * (1 / (sd * math.sqrt(2 * math.pi))) * chance
            for chance, mean, sd in self._moves(parameters, state, last)
        ]
        return [*normals, GLITCH * _GLITCH_DEG / math.pi / (_GLITCH_DEG**2 + value**2)]

    def likelihood(self, parameters: Aiming, state: Gaze, last: Values, value: Values) -> Values:
        hold, turn, glitch = self.terms(parameters, state, last, value)
        return jnp.where(jnp.isnan(value), 1.0, hold + turn + glitch)
