"""The exact joint chain of the floor and everyone's gaze.

It has N^N states for each floor (4,352 in all for four people), so it serves as a reference and not as a sampler.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from jaxtyping import Float

from ...models.conversation.meeting import Meeting
from ...models.conversation.model import Sites, sample_parameters
from ...models.conversation.priors import SitePriors
from ...models.conversation.settings import Model
from .factors import (
    HeadEvidence,
    Transitions,
    by_move,
    head_densities,
    head_evidence,
    speech_events,
    speech_evidence,
    transitions,
)
from .hmm import filter_forward

MAX_PEOPLE = 5


def summed_model(model: Model, meeting: Meeting, priors: SitePriors) -> None:
    """The conversation model with its discrete sites summed out, which NUTS can sample."""
    sites = sample_parameters(model, meeting.people, priors)
    numpyro.factor("meeting", exact_log_likelihoods(model, meeting, sites).sum())


def exact_log_likelihoods(model: Model, meeting: Meeting, sites: Sites) -> Float[Array, " step"]:
    """Return the log probability of each step's data given the earlier steps."""
    return _filter(*_factors(model, meeting, sites))


def exact_marginals(
    model: Model, meeting: Meeting, sites: Sites
) -> tuple[Float[Array, "step floor"], Float[Array, "step person target"]]:
    """Return the posterior probabilities of each step's floor and gaze, given the parameters."""
    # A state's probability is the derivative of the log likelihood by the log of its evidence.
    tables, speech, heads = _factors(model, meeting, sites)
    by_speech, by_heads = jax.grad(lambda *evidence: _filter(tables, *evidence).sum(), (0, 1))(speech, heads)
    return speech * by_speech, heads.stay * by_heads.stay + heads.shift * by_heads.shift


def _factors(model: Model, meeting: Meeting, sites: Sites) -> tuple[Transitions, Array, HeadEvidence]:
    if meeting.people > MAX_PEOPLE:
        raise ValueError(f"The exact chain is too large for more than {MAX_PEOPLE} people.")
    tables = transitions(model, meeting.people, sites)
    heads = head_evidence(meeting, head_densities(model, sites, meeting))
    return tables, speech_evidence(tables, speech_events(model, meeting)), heads


def _filter(tables: Transitions, speech: Float[Array, "step floor"], heads: HeadEvidence) -> Float[Array, " step"]:
    floors, people = tables.gaze.shape[:2]

    def advance(belief: Float[Array, "floor pattern"], now: Any) -> Array:
        speech, moves = now
        belief = tables.floor.T @ belief * speech[:, None]
        for person in range(people):  # moves the first person's axis, and rotates it to the end
            belief = belief.reshape(floors, people, -1).mT @ (tables.gaze[:, person] * moves[person])
        return belief.reshape(floors, -1)

    all_away = np.ravel_multi_index(tuple(range(people)), (people,) * people)
    start = jnp.zeros((floors, people**people)).at[-1, all_away].set(1)
    return jnp.log(filter_forward(start, advance, (speech, by_move(*heads)), axes=(0, 1))[1])
