"""The streams' own densities, evaluated at every step: for each state in turn, or along one path."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from ...models.conversation.declare import Sites
from ...models.conversation.floors import list_floors
from ...models.conversation.meeting import Meeting
from ...models.conversation.settings import Model
from ...models.conversation.streams.cue import Cue, Gaze, Roles
from .hmm import delayed

type FloorPath = Int[Array, " step"]
type GazePaths = Int[Array, "step person"]


class GazeEvidence(NamedTuple):
    """The likelihood of each step's streams that follow the gaze."""

    stay: Float[Array, "step person aim"]
    """If the aim is that of the step before."""
    shift: Float[Array, "step person aim"]


def last_gaze(gaze: GazePaths) -> GazePaths:
    return delayed(gaze, gaze.shape[1] - 1)


def observations(stream: Cue, meeting: Meeting) -> tuple[Float[Array, "step person"], Float[Array, "step person"]]:
    """Return each step's last value and its own."""
    value = jnp.asarray(meeting.values[stream.name])
    return delayed(value, stream.before), value


def speech_evidence(model: Model, meeting: Meeting, sites: Sites) -> Float[Array, "step floor"]:
    """Return the likelihood of each step's streams that follow the floor."""
    people, likelihood = meeting.people, _likelihood(model, meeting, sites, "floor")
    floors = np.arange(len(list_floors(people, model.directed_dyads)))
    each = jax.vmap(lambda floor: likelihood(Roles.of(floor, people, model.directed_dyads)))(floors)
    return jnp.asarray(math.prod(jnp.unstack(each, axis=-1))).T


def gaze_evidence(model: Model, meeting: Meeting, sites: Sites) -> GazeEvidence:
    people, likelihood = meeting.people, _likelihood(model, meeting, sites, "gaze")

    def of_aim(aim: Any) -> tuple[Array, ...]:
        return tuple(likelihood(Gaze(jnp.full(people, aim), jnp.full(people, moved))) for moved in (False, True))

    both = jax.lax.optimization_barrier(jax.vmap(of_aim)(np.arange(meeting.layout(model).aims)))
    return GazeEvidence(*(jnp.moveaxis(array, 0, -1) for array in both))


def _likelihood(model: Model, meeting: Meeting, sites: Sites, follows: str) -> Callable[[Any], Array]:
    """Return the function from one state to the (step, person) likelihood of the streams that follow it."""
    streams = [stream for stream in meeting.streams(model) if stream.follows == follows]
    # Without the barrier XLA fuses these few numbers into the loops over time, and works them out at every step.
    parameters = jax.lax.optimization_barrier([stream.read(meeting.people, sites) for stream in streams])

    def likelihood(state: Any) -> Array:
        each = [
            jax.vmap(functools.partial(stream.likelihood, own, state))(*observations(stream, meeting))
            for stream, own in zip(streams, parameters, strict=True)
        ]
        return math.prod(each, start=jnp.ones(meeting.seen.shape))

    return likelihood


def path_log_density(
    model: Model, meeting: Meeting, stream: Cue, sites: Sites, floor: FloorPath, gaze: GazePaths
) -> Array:
    """Return the log density of one stream, given the hidden paths."""
    states: Any = Gaze(gaze, gaze != last_gaze(gaze))
    if stream.follows == "floor":
        states = jax.vmap(lambda floor: Roles.of(floor, meeting.people, model.directed_dyads))(floor)
    likelihood = functools.partial(stream.likelihood, stream.read(meeting.people, sites))
    return jnp.log(jax.vmap(likelihood)(states, *observations(stream, meeting))).sum()


def by_move(stay: Float[Array, "*batch aim"], shift: Float[Array, "*batch aim"]) -> Array:
    """Return the evidence for each (previous aim, aim)."""
    return jnp.where(np.eye(stay.shape[-1], dtype=bool), stay[..., None, :], shift[..., None, :])
