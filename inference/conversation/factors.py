"""The model's density as arrays over time: what each step's data say about the floor and the gaze."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from ...models.conversation.meeting import Meeting
from ...models.conversation.model import Sites, aims
from ...models.conversation.seating import seat_of_target
from ...models.conversation.settings import Model
from ...models.conversation.transitions import transition_tables
from .hmm import delayed


class Transitions(NamedTuple):
    floor: Float[Array, "floor floor"]
    gaze: Float[Array, "floor person target target"]
    speech: Float[Array, "floor person 6"]
    """By `speech_events`."""


class HeadDensities(NamedTuple):
    """The probability of each step's yaw together with each thing that the head may have done.

    Time is the last axis because that is the one over which XLA vectorises. A missing yaw has density 1.
    """

    seats: Float[Array, "person seat step"]
    """Given a turn to that seat."""
    away: Float[Array, "person direction step"]
    """Given a turn away. It has no directions in the paper's model, where "away" is the last seat."""
    hold: Float[Array, "person step"]
    """Given that the gaze stays."""
    turn_chance: Float[Array, "person step"]
    """Given that the gaze stays."""


class HeadEvidence(NamedTuple):
    """The likelihood of each step's yaw and gaze label."""

    stay: Float[Array, "step person target"]
    """If the target is that of the step before."""
    shift: Float[Array, "step person target"]


def transitions(model: Model, people: int, sites: Sites) -> Transitions:
    floor, gaze, speech = (table.probabilities(sites) for table in transition_tables(model, people))
    constants = jnp.broadcast_to(jnp.array([0.5, 1.0]), (len(floor), people, 2))
    return Transitions(floor, gaze, jnp.concatenate([speech.reshape(len(floor), people, 4), constants], -1))


def speech_events(model: Model, meeting: Meeting) -> Int[Array, "step person"]:
    """Return 2 * spoke + speaks; 4 for the coin toss after a gap; 5 where speech is unknown."""
    speaks = jnp.asarray(meeting.speaking)
    spoke = delayed(speaks, 0) if model.speech_memory else 0
    return jnp.where(jnp.isnan(speaks), 5, jnp.where(jnp.isnan(spoke), 4, 2 * spoke + speaks)).astype(jnp.int32)


def speech_evidence(tables: Transitions, events: Int[Array, "step person"]) -> Float[Array, "step floor"]:
    return tables.speech.transpose(1, 2, 0)[np.arange(events.shape[1]), events].prod(1)


def last_gaze(gaze: Int[Array, "step person"]) -> Int[Array, "step person"]:
    return delayed(gaze, np.arange(gaze.shape[1]))


def last_yaw(model: Model, yaw: Float[Array, "step person"]) -> Float[Array, "step person"]:
    """Return the yaw that each step's yaw depends on, and NaN where it depends on none."""
    return delayed(yaw, jnp.nan) if model.head_turns else jnp.full_like(yaw, jnp.nan)


def turn_densities(
    model: Model, sites: Sites, yaw: Float[Array, "step person"], which: slice
) -> Float[Array, "person aim step"]:
    yaw, last = yaw.T[:, None], last_yaw(model, yaw).T[:, None]
    mean, sd = (array[:, which, None] for array in aims(model, sites))
    if model.head_turns:
        mean += sites["head_lag"][:, None, None] * jnp.where(jnp.isnan(last), 0, last - mean)
    return _gaussian(yaw - mean, sd, if_missing=1.0)


def head_densities(model: Model, sites: Sites, meeting: Meeting) -> HeadDensities | None:
    if meeting.yaw_deg is None:
        return None
    yaw, count = jnp.asarray(meeting.yaw_deg), model.seats(meeting.people)
    seats, away = (turn_densities(model, sites, yaw, which) for which in (slice(count), slice(count, None)))
    change = (yaw - last_yaw(model, yaw)).T
    if not model.head_turns:
        return HeadDensities(seats, away, jnp.zeros_like(change), jnp.ones_like(change))
    chance = sites["head_turn"][:, None]
    hold = (1 - chance) * _gaussian(change, sites["head_tremor_deg"][:, None], if_missing=0.0)
    away *= sites["away_weights"][..., None]
    return HeadDensities(seats, away, hold, jnp.where(jnp.isnan(change), 1.0, chance))


def _gaussian(residual: Array, sd: Array, if_missing: float) -> Array:
    missing = jnp.isnan(residual)
    residual = jnp.where(missing, 0, residual)  # a NaN would reach the gradient even from the branch not taken
    # The bound, e^-350 in double precision, keeps a wild yaw from ruling out every path that the labels leave.
    exponent = jnp.maximum(-0.5 * (residual * (1 / sd)) ** 2, float(np.log(jnp.finfo(sd.dtype).tiny)) / 2)
    return jnp.where(missing, if_missing, jnp.exp(exponent) * (1 / (sd * math.sqrt(2 * math.pi))))


def head_evidence(meeting: Meeting, densities: HeadDensities | None) -> HeadEvidence:
    label, people = jnp.asarray(meeting.gaze_label)[..., None], meeting.people
    allowed = ((label < 0) | (label == np.arange(people))).astype(float)
    if densities is None:
        return HeadEvidence(allowed, allowed)
    seats, away, hold, chance = densities
    by_seat = jnp.concatenate([seats, add_up(away)[:, None]], 1) if away.size else seats
    shift = by_seat[np.arange(people)[:, None], seat_of_target(people)]
    stay = chance[:, None] * shift + hold[:, None]
    return HeadEvidence(allowed * jnp.moveaxis(stay, -1, 0), allowed * jnp.moveaxis(shift, -1, 0))


def add_up(terms: Float[Array, "person term step"]) -> Float[Array, "person step"]:
    """Sum term by term, which stays vectorised over time where `sum` does not."""
    return sum(jnp.unstack(terms, axis=1), jnp.zeros(()))


def by_move(stay: Float[Array, "*batch target"], shift: Float[Array, "*batch target"]) -> Array:
    """Return the evidence for each (previous target, target)."""
    return jnp.where(np.eye(stay.shape[-1], dtype=bool), stay[..., None, :], shift[..., None, :])
