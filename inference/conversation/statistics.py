"""Sufficient statistics of the parameters given the hidden paths, and the likelihood that they imply."""

import functools
from collections.abc import Collection
from typing import NamedTuple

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
from .factors import FloorPath, GazePaths, last_gaze, observations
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
    people, everyone, before = meeting.people, np.arange(meeting.people), last_gaze(gaze)
    tables, present = transition_tables(model, people), meeting.present.astype(float)
    angles = [stream for stream in meeting.streams(model) if isinstance(stream, Angle)]
    uniforms = jax.random.uniform(key, (len(angles) + 1, *gaze.shape))

    floors = jnp.zeros(tables.floor.share.shape).at[delayed(floor, len(tables.floor.share) - 1), floor].add(present)
    looks = jnp.zeros(tables.gaze.share.shape).at[floor[:, None], everyone, target_of(before), target_of(gaze)]
    spoke, speaks = observations(speech := Speech(model=model), meeting)
    talks = jnp.zeros(tables.speech.share.shape).at[floor[:, None], everyone, 1 * (spoke == 1), 1 * (speaks == 1)]
    answers = tables.floor.answers(floors) | tables.gaze.answers(looks.add(present[:, None]))
    answers |= tables.speech.answers(talks.add(1.0 * ~(jnp.isnan(speaks) | speech.afresh(spoke))))

    away, moments = None, {}
    if (weights := sites.get("away_weights")) is not None:
        way, redraw = jnp.maximum(gaze - people + 1, 0), redraw_chance(model.step_s)
        again = redraw * weights[everyone, way]
        drawn = (gaze >= people - 1) & ((gaze != before) | (uniforms[-1] * (again + 1 - redraw) < again))
        away = jnp.zeros(weights.shape).at[everyone, way].add(drawn * present[:, None])
    for angle, uniform in zip(angles, uniforms, strict=False):
        aiming, (last, value) = angle.read(people, sites), observations(angle, meeting)
        terms = jax.vmap(functools.partial(angle.terms, aiming))(Gaze(gaze, gaze != before), last, value)
        level = uniform * sum(terms)
        counted, turns = ~jnp.isnan(value) & (level < terms[0] + terms[1]), level >= terms[0]
        follows = counted & ~jnp.isnan(last)
        features = jnp.stack([counted, follows, jnp.where(counted, value, 0), jnp.where(follows, last, 0)], -1)
        outer = (features[..., None] * features[..., None, :]).reshape(-1, 16)
        cell = ((everyone * aiming.mean.shape[1] + gaze) * 2 + turns).ravel()
        moments[angle.name] = jnp.zeros((aiming.lag.size, 16)).at[cell].add(outer).reshape(*aiming.lag.shape, 4, 4)
        if model.head_turns:
            holds = moments[angle.name][:, :, 0, 0, 0].sum(1)
            answers[angle.site("turn")] = jnp.stack([(follows & (gaze == before)).sum(0) - holds, holds])
    return Statistics(answers, away, moments)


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
