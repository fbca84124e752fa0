"""Log densities of a draw: the joint one, and the likelihood with the floor and the gaze summed out."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from ...models.conversation.meeting import Meeting
from ...models.conversation.model import Sites
from ...models.conversation.priors import SitePriors
from ...models.conversation.settings import Model
from .factors import by_move, head_densities, head_evidence, last_gaze, speech_events, speech_evidence, transitions
from .hmm import delayed
from .site_priors import log_priors, parameter_trace


def log_joint(model: Model, meeting: Meeting, priors: SitePriors, sites: Sites) -> Array:
    """Return the model's log density at values of all its latent sites."""
    floor, gaze, everyone = sites["floor"], sites["gaze"], np.arange(meeting.people)
    floors, looks, speech = (jnp.log(table) for table in transitions(model, meeting.people, sites))
    each = looks[floor[:, None], everyone, last_gaze(gaze), gaze]
    each += speech[floor[:, None], everyone, speech_events(model, meeting)]
    heads = head_evidence(meeting, head_densities(model, sites, meeting))
    stay, shift = (jnp.take_along_axis(array, gaze[..., None], -1)[..., 0] for array in heads)
    each += jnp.log(jnp.where(gaze == last_gaze(gaze), stay, shift))
    prior = sum(log_priors(parameter_trace(model, meeting.people, priors, sites)).values())
    return prior + floors[delayed(floor, len(floors) - 1), floor].sum() + each.sum()


def step_log_likelihoods(model: Model, meeting: Meeting, sites: Sites) -> Float[Array, " step"]:
    """Return the log probability of each step's data given the earlier steps and the parameters.

    The exact filter has N^N states per floor. This one keeps the floor's distribution and each person's gaze given
    the floor, and drops the dependence between people that remains after each step (Boyen and Koller's projection).
    It is exact where the gaze is known.
    """
    tables = transitions(model, meeting.people, sites)
    stay, shift = head_evidence(meeting, head_densities(model, sites, meeting))
    scale = jnp.maximum(stay, shift).max(-1, keepdims=True)
    looks, speech = jnp.moveaxis(tables.gaze, 0, -1), speech_evidence(tables, speech_events(model, meeting))

    def step(belief: Float[Array, "person target floor"], now: Any) -> tuple[Array, Array]:
        stay, shift, speech = now
        moved = belief @ tables.floor
        floors = moved[0].sum(0)
        weights = (moved[:, :, None] * looks * by_move(stay, shift)[..., None]).sum(1)
        each = weights.sum(1, keepdims=True)
        floors = floors * speech * (each[:, 0] / floors).prod(0)
        return weights * (floors / floors.sum() / each), floors.sum()

    start = jnp.zeros(looks.shape[1:]).at[..., -1].set(jnp.eye(meeting.people))
    return jnp.log(jax.lax.scan(step, start, (stay / scale, shift / scale, speech))[1]) + jnp.log(scale).sum((1, 2))
