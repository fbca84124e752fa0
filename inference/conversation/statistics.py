"""Sufficient statistics of the parameters given the hidden paths, and the likelihood that they imply."""

import functools
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import xlog1py, xlogy
from jaxtyping import Float

from ...models.conversation.declare import Sites
from ...models.conversation.layout import redraw_chance, target_of
from ...models.conversation.meeting import Meeting
from ...models.conversation.settings import Model
from ...models.conversation.streams.angles import PARTS, Aiming, Angle, site_name
from ...models.conversation.streams.cue import Gaze
from ...models.conversation.streams.speech import Speech
from ...models.conversation.transitions import transition_tables
from .factors import FloorPath, GazePaths, last_gaze, observations, sum_steps
from .hmm import delayed

type Moments = Float[Array, "person aim move 4 4"]
"""The sum over an angle's holds and turns of the outer product of (1, has a last value, value, last value)."""


class Statistics(NamedTuple):
    answers: dict[str, Float[Array, "2 *element"]]
    """For each site that is a probability, its counts of yes and no."""
    away: Float[Array, "person away"] | None
    """How often each way of looking away was drawn."""
    moments: dict[str, Moments]

    def about(self, names: Collection[str]) -> Statistics:
        """Leave out what says nothing of these sites. The eyes' means depend on the head's, so angles go together."""
        angles = any(site_name(angle, part) in names for angle in self.moments for part in PARTS)
        answers = {name: counts for name, counts in self.answers.items() if name in names}
        return Statistics(answers, self.away if "away_weights" in names else None, self.moments if angles else {})


def collect(key: Array, model: Model, meeting: Meeting, sites: Sites, floor: FloorPath, gaze: GazePaths) -> Statistics:
    """Draw what the model sums out at each step, such as whether a head turned, and count given that."""
    people, everyone, tables = meeting.people, np.arange(meeting.people), transition_tables(model, meeting.people)
    angles = [stream for stream in meeting.streams(model) if isinstance(stream, Angle)]
    aimings, speech = [angle.read(people, sites) for angle in angles], Speech(model=model)

    def count(time: Array, floors: Any, gazes: Any, talk: Any, values: Any) -> tuple[list[Array], Statistics]:
        """`time` counts from 1, and is 0 in the padding. Each other input is the step before's, and the step's own."""
        (before, gaze), floor, (spoke, speaks), present = gazes, floors[1][:, None], talk, time[:, None] > 0
        uniforms = jax.random.uniform(jax.random.fold_in(key, time[0]), (len(angles) + 1, *gaze.shape))
        heard = present & ~(jnp.isnan(speaks) | speech.afresh(spoke))
        uses = [
            _tally(tables.floor.share.shape, floors, present[:, 0]),
            _tally(tables.gaze.share.shape, (floor, everyone, target_of(before), target_of(gaze)), present),
            _tally(tables.speech.share.shape, (floor, everyone, spoke == 1, speaks == 1), heard),
        ]
        answers, away, moments = {}, None, {}
        if (weights := sites.get("away_weights")) is not None:
            way, redraw = jnp.maximum(gaze - people + 1, 0), redraw_chance(model.step_s)
            again = redraw * weights[everyone, way]
            drawn = (gaze >= people - 1) & ((gaze != before) | (uniforms[-1] * (again + 1 - redraw) < again))
            away = _tally(weights.shape, (everyone, way), drawn & present)
        for angle, aiming, (last, value), uniform in zip(angles, aimings, values, uniforms, strict=False):
            terms = jax.vmap(functools.partial(angle.terms, aiming))(Gaze(gaze, gaze != before), last, value)
            level = uniform * sum(terms)
            counted, turns = present & ~jnp.isnan(value) & (level < terms[0] + terms[1]), level >= terms[0]
            counted, turns = jax.lax.optimization_barrier((counted, turns))  # or each use works the terms out again
            follows = counted & ~jnp.isnan(last)
            features = jnp.stack([counted, follows, jnp.where(counted, value, 0), jnp.where(follows, last, 0)], -1)
            outer = features[..., None] * features[..., None, :]
            moments[angle.name] = _tally(aiming.lag.shape, (everyone, gaze, turns), outer)
            if model.head_turns:
                holds = moments[angle.name][:, :, 0, 0, 0].sum(1)
                answers[angle.site("turn")] = jnp.stack([(follows & (gaze == before)).sum(0) - holds, holds])
        return uses, Statistics(answers, away, moments)

    time = jnp.arange(1, len(floor) + 1, dtype=jnp.int32) * meeting.present
    floors, gazes = (delayed(floor, len(tables.floor.share) - 1), floor), (last_gaze(gaze), gaze)
    talk, *values = (observations(stream, meeting) for stream in (speech, *angles))
    uses, found = sum_steps(count, meeting.steps, time, floors, gazes, talk, values)
    for table, used in zip(tables, uses, strict=True):
        found.answers.update(table.answers(used))
    return found


def _tally(shape: tuple[int, ...], indices: Any, weights: Array) -> Array:
    """Add up the weights, which may have further axes, in the cells that the indices name."""
    cell = jnp.ravel_multi_index([jnp.int32(index) for index in indices], shape, mode="clip")
    more = weights.shape[cell.ndim :]
    rows = jnp.broadcast_to(weights.astype(float), (*cell.shape, *more)).reshape(cell.size, -1)
    return jax.ops.segment_sum(rows, cell.ravel(), math.prod(shape), mode="promise_in_bounds").reshape(*shape, *more)


def moment(moments: Moments, left: tuple, right: tuple) -> Float[Array, "person aim move"]:
    """Return the sum of the product of two linear combinations of the four features."""
    a, b = (jnp.stack([jnp.broadcast_to(w, moments.shape[:3]) for w in side], -1) for side in (left, right))
    return (a[..., None] * moments * b[..., None, :]).sum((-1, -2))


def squares(moments: Moments, aiming: Aiming) -> Float[Array, "person aim move"]:
    """Return the sum of the squared residuals."""
    mean = aiming.mean[..., None]
    residual = (-mean, aiming.lag * mean, 1.0, -aiming.lag)
    return jnp.maximum(moment(moments, residual, residual), 0)


def log_likelihood(model: Model, meeting: Meeting, statistics: Statistics, sites: Sites) -> Array:
    """Return the log probability of whatever the statistics count, up to a constant."""
    terms = [xlogy(yes, sites[name]) + xlog1py(no, -sites[name]) for name, (yes, no) in statistics.answers.items()]
    if statistics.away is not None:
        terms.append(xlogy(statistics.away, sites["away_weights"]))
    for stream in meeting.streams(model):
        if (moments := statistics.moments.get(stream.name)) is not None:
            aiming = stream.read(meeting.people, sites)
            terms.append(-moments[..., 0, 0] * jnp.log(aiming.sd) - squares(moments, aiming) / (2 * aiming.sd**2))
    return sum((term.sum() for term in terms), jnp.zeros(()))
