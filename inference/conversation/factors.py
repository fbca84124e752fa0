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
from ..blocks import map_blocks, sum_blocks
from .hmm import delayed

type FloorPath = Int[Array, " step"]
type GazePaths = Int[Array, "step person"]

BLOCK = 200


class GazeEvidence(NamedTuple):
    """The likelihood of each step's streams that follow the gaze."""

    stay: Float[Array, "step person aim"]
    """If the aim is that of the step before."""
    shift: Float[Array, "step person aim"]


def map_steps[Result](work: Callable[..., Result], steps: Any, *inputs: Any) -> Result:
    return map_blocks(work, BLOCK, steps, *inputs)


def sum_steps[Result](work: Callable[..., Result], steps: Any, *inputs: Any) -> Result:
    return sum_blocks(work, BLOCK, steps, *inputs)


def last_gaze(gaze: GazePaths) -> GazePaths:
    return delayed(gaze, gaze.shape[1] - 1)


def observations(stream: Cue, meeting: Meeting) -> tuple[Float[Array, "step person"], Float[Array, "step person"]]:
    """Return each step's last value and its own."""
    value = jnp.asarray(meeting.values[stream.name])
    return delayed(value, stream.before), value


def speech_evidence(model: Model, meeting: Meeting, sites: Sites) -> Float[Array, "step floor"]:
    """Return the likelihood of each step's streams that follow the floor."""
    people, (likelihood, seen) = meeting.people, _likelihood(model, meeting, sites, "floor")
    floors = np.arange(len(list_floors(people, model.directed_dyads)))

    def evidence(seen: Any, ones: Array) -> Array:
        each = jax.vmap(lambda floor: likelihood(Roles.of(floor, people, model.directed_dyads), seen, ones))(floors)
        return jnp.asarray(math.prod(jnp.unstack(each, axis=-1))).T

    return map_steps(evidence, meeting.steps, seen, jnp.ones(meeting.seen.shape))


def gaze_evidence(model: Model, meeting: Meeting, sites: Sites) -> GazeEvidence:
    people, (likelihood, seen) = meeting.people, _likelihood(model, meeting, sites, "gaze")

    def evidence(seen: Any, ones: Array) -> GazeEvidence:
        def of_aim(aim: Any) -> list[Array]:
            return [likelihood(Gaze(jnp.full(people, aim), jnp.full(people, m)), seen, ones) for m in (False, True)]

        both = jax.lax.optimization_barrier(jax.vmap(of_aim)(np.arange(meeting.layout(model).aims)))
        return GazeEvidence(*(jnp.moveaxis(array, 0, -1) for array in both))

    return map_steps(evidence, meeting.steps, seen, jnp.ones(meeting.seen.shape))


def _likelihood(model: Model, meeting: Meeting, sites: Sites, follows: str) -> tuple[Callable[..., Array], Any]:
    """Return the (step, person) likelihood of the streams that follow a state, and the observations that it takes."""
    streams = [stream for stream in meeting.streams(model) if stream.follows == follows]
    parameters = [stream.read(meeting.people, sites) for stream in streams]

    def likelihood(state: Any, seen: Any, ones: Array) -> Array:
        each = [
            jax.vmap(functools.partial(stream.likelihood, own, state))(*observed)
            for stream, own, observed in zip(streams, parameters, seen, strict=True)
        ]
        return math.prod(each, start=ones)

    return likelihood, [observations(stream, meeting) for stream in streams]


def path_log_density(
    model: Model, meeting: Meeting, stream: Cue, sites: Sites, floor: FloorPath, gaze: GazePaths
) -> Array:
    """Return the log density of one stream, given the hidden paths."""
    likelihood = functools.partial(stream.likelihood, stream.read(meeting.people, sites))

    def density(present: Array, floor: FloorPath, states: Any, *observed: Array) -> Array:
        if stream.follows == "floor":
            states = jax.vmap(lambda floor: Roles.of(floor, meeting.people, model.directed_dyads))(floor)
        return jnp.log(jax.vmap(likelihood)(states, *observed)).sum(where=present[:, None])

    inputs = meeting.present, floor, Gaze(gaze, gaze != last_gaze(gaze)), *observations(stream, meeting)
    return sum_steps(density, meeting.steps, *inputs)


def by_move(stay: Float[Array, "*batch aim"], shift: Float[Array, "*batch aim"]) -> Array:
    """Return the evidence for each (previous aim, aim)."""
    return jnp.where(np.eye(stay.shape[-1], dtype=bool), stay[..., None, :], shift[..., None, :])
