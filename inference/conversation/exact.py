"""The exact joint chain of the floor and everyone's gaze.

With heads it has 22,032 states for four people, so it serves as a reference and not as a sampler.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from jaxtyping import Float

from ...models.conversation.declare import SitePriors, Sites
from ...models.conversation.meeting import Meeting
from ...models.conversation.model import Transitions, sample_parameters, transitions
from ...models.conversation.settings import Model
from .factors import GazeEvidence, by_move, gaze_evidence, speech_evidence

MAX_PEOPLE = 5


def summed_model(model: Model, meeting: Meeting, priors: SitePriors) -> None:
    """The conversation model with its discrete sites summed out, which NUTS can sample."""
    sites = sample_parameters(model, meeting, priors)
    numpyro.factor("meeting", exact_log_likelihoods(model, meeting, sites).sum())


def exact_log_likelihoods(model: Model, meeting: Meeting, sites: Sites) -> Float[Array, " step"]:
    """Return the log probability of each step's data given the earlier steps."""
    return _filter(*_factors(model, meeting, sites))


def exact_marginals(
    model: Model, meeting: Meeting, sites: Sites
) -> tuple[Float[Array, "step floor"], Float[Array, "step person aim"]]:
    """Return the posterior probabilities of each step's floor and gaze, given the parameters."""
    # A state's probability is the derivative of the log likelihood by the log of its evidence.
    tables, speech, heads = _factors(model, meeting, sites)
    by_speech, by_heads = jax.grad(lambda *evidence: _filter(tables, *evidence).sum(), (0, 1))(speech, heads)
    return speech * by_speech, heads.stay * by_heads.stay + heads.shift * by_heads.shift


def _factors(model: Model, meeting: Meeting, sites: Sites) -> tuple[Any, ...]:
    if meeting.people > MAX_PEOPLE:
        raise ValueError(f"The exact chain is too large for more than {MAX_PEOPLE} people.")
    return tuple(factor(model, meeting, sites) for factor in (transitions, speech_evidence, gaze_evidence))


def _filter(tables: Transitions, speech: Float[Array, "step floor"], heads: GazeEvidence) -> Float[Array, " step"]:
    floors, people, aims = tables.gaze.shape[:3]

    def step(belief: Float[Array, "floor pattern"], now: Any) -> tuple[Array, Array]:
        speech, moves = now
        belief = tables.floor.T @ belief * speech[:, None]
        for person in range(people):  # moves the first person's axis, and rotates it to the end
            belief = belief.reshape(floors, aims, -1).mT @ (tables.gaze[:, person] * moves[person])
        return belief.reshape(floors, -1) / belief.sum(), belief.sum()

    all_away = np.ravel_multi_index((people - 1,) * people, (aims,) * people)
    start = jnp.zeros((floors, aims**people)).at[-1, all_away].set(1)
    return jnp.log(jax.lax.scan(step, start, (speech, by_move(*heads)))[1])
