"""A Metropolis move of each person's yaw means with their gaze and turns summed out.

Given the gaze, the means are pinned to a fraction of a degree, so Gibbs updates alone creep, and cannot leave a mode
in which every mean sits on the next seat.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from ...models.conversation.meeting import Meeting
from ...models.conversation.model import Sites
from ...models.conversation.priors import SitePriors
from ...models.conversation.seating import bearings_deg
from ...models.conversation.settings import Model
from .factors import HeadDensities, HeadEvidence, Transitions, head_evidence, turn_densities
from .paths import FloorPath, filter_gaze
from .site_priors import LOCATIONS, parameter_trace


class Filtered(NamedTuple):
    """Everything about the gaze that follows from the floor and the parameters."""

    densities: HeadDensities | None
    heads: HeadEvidence
    beliefs: Float[Array, "step person target"]
    likelihood: Float[Array, "step person"]


def move_means(
    key: Array,
    model: Model,
    meeting: Meeting,
    priors: SitePriors,
    tables: Transitions,
    floor: FloorPath,
    sites: Sites,
    current: Filtered,
) -> tuple[Sites, Filtered]:
    """Return the sites after the move, and what follows from them. The gaze must be drawn next."""
    normals = jax.random.normal(key, (meeting.people, model.seats(meeting.people) + 6))
    # Without the barriers XLA fuses these few numbers into the loops over time, and works them out at every step.
    proposal = jax.lax.optimization_barrier(_propose(sites, normals[:, 2:]))
    assert current.densities is not None
    seats = turn_densities(model, proposal, jnp.asarray(meeting.yaw_deg), slice(model.seats(meeting.people)))
    heads = head_evidence(meeting, current.densities._replace(seats=seats))
    beliefs, likelihood = filter_gaze(tables, heads, floor)

    def log_prior(values: Sites) -> Float[Array, " person"]:
        trace = parameter_trace(model, meeting.people, priors, values)
        terms = [trace[name]["fn"].base_dist.log_prob(values[name]) for name in LOCATIONS if name in trace]
        return jnp.column_stack(terms).sum(1)

    log_ratio = jnp.log(likelihood / current.likelihood).sum(0) + log_prior(proposal) - log_prior(sites)
    exponentials = (normals[:, :2] ** 2).sum(1) / 2
    accept = jax.lax.optimization_barrier(log_ratio > -exponentials)

    def choose(new: Array, old: Array, axis: int = 1) -> Array:
        return jnp.where(accept.reshape(-1, *[1] * (new.ndim - axis - 1)), new, old)

    moved = {name: choose(proposal[name], sites[name], 0) for name in LOCATIONS if name in sites}
    densities = current.densities._replace(seats=choose(seats, current.densities.seats, 0))
    return sites | moved, Filtered(densities, *jax.tree.map(choose, (heads, beliefs, likelihood), tuple(current[1:])))


def _propose(sites: Sites, normals: Float[Array, "person seat+4"]) -> Sites:
    """A symmetric step of all seats together, or of one alone, by anything from a degree to the next seat."""
    people, seats = sites["yaw_mean_deg"].shape
    size, together = 5 * jnp.exp(normals[:, :1]) * normals[:, 1:2], normals[:, 2:3] > 0
    offset, gain = together * size, together * size * normals[:, 3:4] / 100
    alone = jax.nn.one_hot(normals[:, 4:].argmax(1), seats) * size
    means = jnp.where(together, offset + gain * bearings_deg(people, seats), alone)
    steps = zip(LOCATIONS, (offset[:, 0], gain[:, 0], means), strict=True)
    return sites | {name: sites[name] + step for name, step in steps if name in sites}
