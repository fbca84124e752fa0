"""The Markov-switching model of a conversation (Otsuka, Yamato and Murase, section 2.2 and Fig. 2).

At each step the floor S follows a Markov chain. It gives each person i a role, which drives their gaze X and
speech u. Gaze drives head yaw h:

    S[t]    ~ floor table  [S[t-1]]
    X[t, i] ~ gaze table   [S[t], i, X[t-1, i]]
    u[t, i] ~ speech table [S[t], i, u[t-1, i]]
    h[t, i] ~ Normal(m + lag (h[t-1, i] - m), sd)    if the head turns toward m, the direction of X[t, i]
              Normal(h[t-1, i], tremor)              if it holds

The head turns whenever the gaze moves, and now and then in between. A turn "away" picks one of several fixed
directions, with weights that are learned for each person. Before the first step the floor is divergence, and everyone
is silent and looks away. A missing value has no likelihood, and its stream starts afresh after the gap: speech with a
coin toss, yaw with a turn that has no lag.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jaxtyping import Float
from numpyro.contrib.control_flow import scan
from numpyro.distributions.transforms import AffineTransform

from .meeting import Meeting
from .priors import SitePriors
from .seating import AWAY_DIRECTIONS_DEG, AWAY_SD_DEG, bearings_deg, seat_of_target
from .settings import Model
from .transitions import transition_tables

type Sites = dict[str, Array]

STATES = ("floor", "gaze")
_HEAD_SITES = ("head_turn", "head_lag", "head_tremor_deg")


def sample_parameters(model: Model, people: int, priors: SitePriors) -> Sites:
    """The part of the model that does not depend on time."""
    sites: Sites = {}

    def sample(
        name: str, *shape: int, given: tuple[Any, ...] = (), about: Any = None, event: tuple[int, ...] = ()
    ) -> None:
        if name in priors.builders:
            prior: Any = priors.builders[name](*given)
            if prior.event_shape != event or not _fits(prior.batch_shape, shape):
                raise ValueError(f"The prior of {name} needs event shape {event} and a batch shape that fits {shape}.")
            prior = prior.expand(shape)
            if about is not None:
                prior = dist.TransformedDistribution(prior, AffineTransform(about, 1.0, domain=prior.support))
            sites[name] = jnp.asarray(numpyro.sample(name, prior.to_event()))

    sample("away_bias")
    for name, questions in transition_tables(model, people).questions.items():
        sample(name, len(questions), given=(sites.get("away_bias", 0.0),))
    sample("yaw_offset_deg", people)
    sample("meeting_gain")
    sample("yaw_gain", people, given=(sites.get("meeting_gain"),))
    expected, seats = priors.yaw_centre_deg, model.seats(people)
    if "yaw_gain" in sites:
        expected = sites["yaw_offset_deg"][:, None] + sites["yaw_gain"][:, None] * bearings_deg(people, seats)
    sample("yaw_mean_deg", people, seats, about=expected)
    sample("yaw_sd_deg", *((people,) if model.head_turns else (people, people)))
    sample("away_weights", people, event=AWAY_DIRECTIONS_DEG.shape)
    for name in _HEAD_SITES:
        sample(name, people)
    return sites


def conversation_model(model: Model, meeting: Meeting, priors: SitePriors, observed: bool = True) -> None:
    """With `observed=False` it runs forward, and `meeting` only says which values are missing."""
    everyone = jnp.arange(meeting.people)
    sites = sample_parameters(model, meeting.people, priors)
    floor_table, gaze_table, speech_table = (t.probabilities(sites) for t in transition_tables(model, meeting.people))

    def observe(name: str, distribution: dist.Distribution, value: Array, kind: type) -> Array:
        known = ~jnp.isnan(value)
        given = jnp.nan_to_num(value).astype(kind) if observed else None
        return jnp.where(known, numpyro.sample(name, distribution.mask(known).to_event(1), obs=given), jnp.nan)

    def step(last: tuple[Array, ...], now: Any) -> tuple[tuple[Array, ...], None]:
        last_floor, last_gaze, spoke, yaw = last
        floor = jnp.asarray(numpyro.sample("floor", dist.CategoricalProbs(floor_table[last_floor])), int)
        targets = dist.CategoricalProbs(gaze_table[floor, everyone, last_gaze]).to_event(1)
        gaze = jnp.asarray(numpyro.sample("gaze", targets), int)
        if observed:
            numpyro.factor("gaze_label", jnp.log(((now.gaze_label < 0) | (now.gaze_label == gaze)).all()))
        chance = speech_table[floor, everyone, (spoke == 1).astype(int), 1]
        chance = jnp.where(jnp.isnan(spoke) & model.speech_memory, 0.5, chance)
        speaks = observe("speaking", dist.Bernoulli(chance), now.speaking, int)
        if now.yaw_deg is not None:
            yaw = observe("yaw_deg", _head(model, sites, last_gaze, gaze, yaw), now.yaw_deg, float)
        return (floor, gaze, speaks, yaw), None

    silent = jnp.zeros(meeting.people)
    scan(step, (jnp.asarray(len(floor_table) - 1), everyone, silent, silent + jnp.nan), meeting)


def parameter_layout(model: Model, people: Sequence[str]) -> tuple[dict[str, list[str]], dict[str, list[Any]]]:
    """Return the dimensions of each parameter and their coordinates."""
    questions = transition_tables(model, len(people)).questions
    dims = {site: [f"{site}_case"] for site in questions}
    dims |= {site: ["person"] for site in ("yaw_offset_deg", "yaw_gain", *_HEAD_SITES)}
    dims |= {"yaw_mean_deg": ["person", "seat"], "yaw_sd_deg": ["person"] if model.head_turns else ["person", "seat"]}
    dims |= {"away_bias": [], "meeting_gain": [], "away_weights": ["person", "direction_deg"]}
    seats = [*(f"+{seat}" for seat in range(1, len(people))), "away"][: model.seats(len(people))]
    coords = {f"{site}_case": names for site, names in questions.items()}
    return dims, coords | {"person": list(people), "seat": seats, "direction_deg": list(AWAY_DIRECTIONS_DEG)}


def aims(model: Model, sites: Sites) -> tuple[Float[Array, "person aim"], Float[Array, "person aim"]]:
    """Return the mean and sd of yaw for each seat, and then for each kind of "away"."""
    mean, sd = sites["yaw_mean_deg"], sites["yaw_sd_deg"]
    if not model.head_turns:
        return mean, sd
    away = np.tile(AWAY_DIRECTIONS_DEG, (len(mean), 1))
    return jnp.hstack([mean, away]), jnp.hstack([jnp.broadcast_to(sd[:, None], mean.shape), 0 * away + AWAY_SD_DEG])


def _head(model: Model, sites: Sites, last_gaze: Array, gaze: Array, last_yaw: Array) -> dist.Distribution:
    people, everyone = len(gaze), jnp.arange(len(gaze))
    (mean, sd), seat = aims(model, sites), jnp.asarray(seat_of_target(people))[everyone, gaze]
    if not model.head_turns:
        return dist.Normal(mean[everyone, seat], sd[everyone, seat])
    afresh, start = jnp.isnan(last_yaw), jnp.nan_to_num(last_yaw)
    turn = jnp.where(afresh | (gaze != last_gaze), 1.0, sites["head_turn"])
    aim = jnp.hstack([seat[:, None] == np.arange(people - 1), (gaze == everyone)[:, None] * sites["away_weights"]])
    landing = mean + jnp.where(afresh, 0.0, sites["head_lag"])[:, None] * (start[:, None] - mean)
    return dist.MixtureSameFamily(
        dist.CategoricalProbs(jnp.column_stack([turn[:, None] * aim, 1 - turn])),
        dist.Normal(jnp.column_stack([landing, start]), jnp.column_stack([sd, sites["head_tremor_deg"]])),
    )


def _fits(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(given) <= len(shape) and all(a in (1, b) for a, b in zip(given[::-1], shape[::-1], strict=False))
