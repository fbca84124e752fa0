"""Sufficient statistics of the parameters given the hidden paths, and the likelihood that they imply."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import xlog1py, xlogy
from jaxtyping import Float

from ...models.conversation.meeting import Meeting
from ...models.conversation.model import Sites, aims
from ...models.conversation.seating import seat_of_target
from ...models.conversation.settings import Model
from ...models.conversation.transitions import transition_tables
from .factors import HeadDensities, add_up, last_gaze, last_yaw, speech_events
from .hmm import delayed
from .paths import FloorPath, GazePaths


class Statistics(NamedTuple):
    answers: dict[str, Float[Array, "2 *element"]]
    """For each site that is a probability, its counts of yes and no."""
    turns: Float[Array, "person aim 4 4"] | None = None
    """The sum over turns of the outer product of (1, has a last yaw, yaw, last yaw)."""
    holds: Float[Array, "2 person"] | None = None
    """The number of holds and the sum of their squared changes of yaw."""


def count_answers(model: Model, meeting: Meeting, floor: FloorPath, gaze: GazePaths) -> dict[str, Array]:
    tables, everyone = transition_tables(model, meeting.people), np.arange(meeting.people)
    floors = jnp.zeros(tables.floor.share.shape).at[delayed(floor, len(tables.floor.share) - 1), floor].add(1)
    looks = jnp.zeros(tables.gaze.share.shape).at[floor[:, None], everyone, last_gaze(gaze), gaze].add(1)
    speech = jnp.zeros((len(floors), meeting.people, 6)).at[floor[:, None], everyone, speech_events(model, meeting)]
    speech = speech.add(1)[..., :4].reshape(tables.speech.share.shape)
    return tables.floor.answers(floors) | tables.gaze.answers(looks) | tables.speech.answers(speech)


def collect(
    model: Model,
    meeting: Meeting,
    densities: HeadDensities | None,
    floor: FloorPath,
    gaze: GazePaths,
    uniforms: Float[Array, "step person"],
) -> Statistics:
    """Draw what the head did at each step, which the model sums out, and return the statistics given that."""
    answers = count_answers(model, meeting, floor, gaze)
    if densities is None:
        return Statistics(answers)
    yaw, people, everyone = jnp.asarray(meeting.yaw_deg), meeting.people, np.arange(meeting.people)
    last, did, options = last_yaw(model, yaw), jnp.asarray(seat_of_target(people))[everyone, gaze], people
    follows, stays = ~jnp.isnan(yaw - last), gaze == last_gaze(gaze)
    if model.head_turns:
        # Away, a turn is to one of the directions; else to the seat. What is left of the total is a hold.
        away, seat = people - 1 == did.T, jnp.take_along_axis(densities.seats, did.T[:, None], 1, mode="clip")[:, 0]
        turn = jnp.where(away, add_up(densities.away), seat)
        level = uniforms.T * (turn + stays.T * densities.hold / densities.turn_chance)
        running = itertools.accumulate(jnp.unstack(densities.away[:, :-1], axis=1))
        direction, options = (
            sum((total <= level).astype(jnp.int32) for total in running),
            people + densities.away.shape[1],
        )
        did = jnp.where(level >= turn, options - 1, did.T + away * direction).T
    features = jnp.stack([~jnp.isnan(yaw), follows, jnp.nan_to_num(yaw), jnp.where(follows, last, 0)], -1)
    turns = jnp.zeros((people, options, 4, 4)).at[everyone, did].add(features[..., None] * features[..., None, :])
    if not model.head_turns:
        return Statistics(answers, turns)
    holds, drift = turns[:, -1, 0, 0], jnp.where(did == options - 1, (yaw - last) ** 2, 0).sum(0)
    answers["head_turn"] = jnp.stack([(follows & stays).sum(0) - holds, holds])
    return Statistics(answers, turns[:, :-1], jnp.stack([holds, drift]))


def away_counts(turns: Float[Array, "person aim 4 4"]) -> Float[Array, "person direction"]:
    return turns[:, len(turns) - 1 :, 0, 0]


def lag_of(sites: Sites) -> Float[Array, "person 1"]:
    return sites.get("head_lag", jnp.zeros(len(sites["yaw_mean_deg"])))[:, None]


def moment(turns: Float[Array, "person aim 4 4"], left: tuple, right: tuple) -> Float[Array, "person aim"]:
    """Return the sum over turns of the product of two linear combinations of the four features."""
    a, b = (jnp.stack([jnp.broadcast_to(w, turns.shape[:2]) for w in side], -1) for side in (left, right))
    return (a[..., None] * turns * b[..., None, :]).sum((-1, -2))


def _turn_squares(model: Model, turns: Float[Array, "person aim 4 4"], sites: Sites) -> Float[Array, "person aim"]:
    mean, lag = aims(model, sites)[0], lag_of(sites)
    residual = (-mean, lag * mean, 1.0, -lag)
    return jnp.maximum(moment(turns, residual, residual), 0)


def residuals(model: Model, statistics: Statistics, sites: Sites) -> dict[str, tuple[Array, Array]]:
    """Return the count and the sum of squares of the residuals of each site that is a standard deviation."""
    if statistics.turns is None:
        return {}
    count, squares = statistics.turns[..., 0, 0], _turn_squares(model, statistics.turns, sites)
    if statistics.holds is None:
        return {"yaw_sd_deg": (count, squares)}
    seats = len(count) - 1
    return {
        "yaw_sd_deg": (count[:, :seats].sum(1), squares[:, :seats].sum(1)),
        "head_tremor_deg": (statistics.holds[0], statistics.holds[1]),
    }


def log_likelihood(model: Model, statistics: Statistics, sites: Sites) -> Array:
    """Return the log probability of the paths, the turns and the data, up to a constant."""
    answers, turns, holds = statistics
    terms = [xlogy(yes, sites[name]) + xlog1py(no, -sites[name]) for name, (yes, no) in answers.items()]
    if turns is not None:
        terms.append(_gaussians(turns[..., 0, 0], _turn_squares(model, turns, sites), aims(model, sites)[1]))
        if holds is not None:
            terms.append(_gaussians(holds[0], holds[1], sites["head_tremor_deg"]))
            terms.append(xlogy(away_counts(turns), sites["away_weights"]))
    return sum((term.sum() for term in terms), jnp.zeros(()))


def _gaussians(count: Array, squares: Array, sd: Array) -> Array:
    return -count * jnp.log(sd) - squares / (2 * sd**2)
