"""Log densities of a draw: the joint one, and the likelihood with the floor and the gaze summed out."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from ...models.conversation.declare import Sites
from ...models.conversation.meeting import Meeting
from ...models.conversation.model import transitions
from ...models.conversation.settings import Model
from .factors import gaze_evidence, last_gaze, path_log_density, speech_evidence, sum_steps
from .hmm import add_up, delayed, scan_steps
from .paths import first_gaze, stays_and_shifts


def path_densities(model: Model, meeting: Meeting, sites: Sites) -> Sites:
    """Return the log density of each site that runs over time, at values of all the latent sites."""
    floor, gaze = sites["floor"], sites["gaze"]
    floors, looks = (jnp.log(table) for table in transitions(model, meeting, sites))

    def chains(present: Array, last_floor: Array, floor: Array, last_gaze: Array, gaze: Array) -> Sites:
        return {
            "floor": floors[last_floor, floor].sum(where=present),
            "gaze": looks[floor[:, None], np.arange(meeting.people), last_gaze, gaze].sum(where=present[:, None]),
        }

    paths = delayed(floor, len(floors) - 1), floor, last_gaze(gaze), gaze
    streams = {s.name: path_log_density(model, meeting, s, sites, floor, gaze) for s in meeting.streams(model)}
    return sum_steps(chains, meeting.steps, meeting.present, *paths) | streams


def step_log_likelihoods(model: Model, meeting: Meeting, sites: Sites) -> Float[Array, " step"]:
    """Return the log probability of each step's data given the earlier steps and the parameters.

    The exact filter has a state for every pattern of gaze. This one keeps the floor's distribution and each person's
    gaze given the floor, and drops the dependence between people that remains after each step (Boyen and Koller's
    projection) and between the gaze and a floor that has just begun. It is exact where the gaze is known.
    """
    tables = transitions(model, meeting, sites)
    lasts = jnp.diag(tables.floor)
    stays, shifts = (jnp.moveaxis(table, 0, -1) for table in stays_and_shifts(tables))

    def step(before: tuple[Float[Array, "person aim floor"], Array], now: Any) -> Any:
        (belief, floors), (stay, shift, speech) = before, now
        scale = add_up(stay + shift, -1)[:, None]  # so that eight people's product cannot underflow
        stay, shift = stay / scale, shift / scale
        onward = floors @ tables.floor
        moved = belief * lasts + belief.sum(-1, keepdims=True) * (onward - floors * lasts)
        weights = add_up(moved[:, :, None] * shifts, 1) * shift[..., None] + moved * stays * stay[..., None]
        each = add_up(weights, 1)
        floors = onward * speech * math.prod(jnp.unstack(each / onward))
        belief = weights * (floors / floors.sum() / each)[:, None]
        return (belief, floors / floors.sum()), jnp.log(floors.sum()) + jnp.log(scale).sum()

    inputs = *gaze_evidence(model, meeting, sites), speech_evidence(model, meeting, sites)
    floors = jnp.eye(len(lasts))[-1]
    start = first_gaze(tables)[..., None] * floors, floors
    return scan_steps(step, start, inputs, meeting.steps) * meeting.present
