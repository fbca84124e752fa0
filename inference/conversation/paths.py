"""Draws of the floor and the gaze, each a pure function of uniform random numbers."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from ...models.conversation.model import Transitions
from .factors import FloorPath, GazeEvidence, GazePaths, last_gaze, map_steps
from .hmm import add_up, delayed, filter_forward, pick, sample_backward


def floor_evidence(
    tables: Transitions, speech: Float[Array, "step floor"], gaze: GazePaths, steps: Any
) -> Float[Array, "step floor"]:
    """Return the likelihood of each floor, up to a factor per step, from speech and everyone's gaze."""
    people, aims = tables.gaze.shape[1:3]
    # Scaled so that eight people's product cannot underflow.
    looks = jnp.moveaxis(tables.gaze / tables.gaze.max(0), 0, -1).reshape(people, aims**2, -1)

    def weigh(speech: Array, moves: Array) -> Array:
        return math.prod((looks[person][moves[:, person]] for person in range(people)), start=speech)

    return map_steps(weigh, steps, speech, last_gaze(gaze) * aims + gaze)


def first_gaze(tables: Transitions) -> Float[Array, "person aim"]:
    people, aims = tables.gaze.shape[1:3]
    return jnp.zeros((people, aims)).at[:, people - 1].set(1)


def stays_and_shifts(tables: Transitions) -> tuple[Float[Array, "floor person aim"], Array]:
    """Return the gaze table's diagonal, and the table without it."""
    same = np.eye(tables.gaze.shape[-1])
    return (tables.gaze * same).sum(-1), tables.gaze * (1 - same)


def filter_floor(tables: Transitions, evidence: Float[Array, "step floor"], steps: Any) -> tuple[Array, Array]:
    start = jnp.zeros(len(tables.floor)).at[-1].set(1)
    return filter_forward(start, lambda belief, now: belief @ tables.floor * now, evidence, steps)


def draw_floor(
    tables: Transitions, evidence: Float[Array, "step floor"], uniforms: Float[Array, " step"], steps: Any
) -> FloorPath:
    filtered, into = filter_floor(tables, evidence, steps)[0], tables.floor.T

    def earlier(floor: Array, belief: Array, _: None, uniform: Array) -> Array:
        return pick(belief * into[floor], uniform)

    return sample_backward(pick(filtered[steps - 1], uniforms[0]), earlier, filtered, None, uniforms, steps)


def draw_gaze(
    tables: Transitions, evidence: GazeEvidence, floor: FloorPath, uniforms: Float[Array, "step person"], steps: Any
) -> GazePaths:
    """Draw everyone's gaze at once: given the floor, people are independent."""
    aims, inputs = np.arange(tables.gaze.shape[-1]), (floor, *evidence)
    stays, shifts = stays_and_shifts(tables)
    onward, back = jnp.moveaxis(shifts, 2, 1), jnp.moveaxis(shifts, 3, 1)

    def advance(belief: Array, now: Any) -> Array:
        floor, stay, shift = now
        return add_up(belief.T[..., None] * onward[floor], 0) * shift + belief * stays[floor] * stay

    def earlier(gaze: Array, belief: Array, now: Any, uniform: Array) -> Array:
        (floor, stay, shift), chosen = now, aims == gaze[:, None]
        into = add_up((chosen * shift).T[..., None] * back[floor], 0) + chosen * stays[floor] * stay
        return pick(belief * into, uniform)

    filtered = filter_forward(first_gaze(tables), advance, inputs, steps)[0]
    return sample_backward(pick(filtered[steps - 1], uniforms[0]), earlier, filtered, inputs, uniforms, steps)


def draw_stepwise(
    moves: Any, path: Int[Array, "step *chain"], first: Any, options: int, uniforms: Array, steps: Any
) -> Int[Array, "step *chain"]:
    """Draw each step given its neighbours: the even steps, which are then independent, and then the odd ones.

    `moves(before, after)` is each step's weight of a move, for states with a last axis of options.
    """
    every = jnp.arange(options).reshape(*[1] * path.ndim, options)
    step = jnp.arange(len(path)).reshape(-1, *[1] * (path.ndim - 1))

    def half(parity: Array, path: Array) -> Array:
        onward = jnp.where(step[..., None] < steps - 1, jnp.roll(moves(every, path[..., None]), -1, 0), 1)
        weights = moves(delayed(path, first)[..., None], every)
        # A start that breaks a label can leave no option beside the next step, which is then put right in its turn.
        weights *= jnp.where((weights * onward).any(-1, keepdims=True), onward, 1)
        return jnp.where((step % 2 == parity) & (step < steps), pick(weights, uniforms), path)

    return jax.lax.fori_loop(0, 2, half, path)


def draw_floor_stepwise(
    tables: Transitions, evidence: Array, floor: FloorPath, uniforms: Array, steps: Any
) -> FloorPath:
    def moves(before: Array, after: Array) -> Array:
        return tables.floor[before, after] * jnp.take_along_axis(evidence, after, -1)

    return draw_stepwise(moves, floor, len(tables.floor) - 1, len(tables.floor), uniforms, steps)


def draw_gaze_stepwise(
    tables: Transitions, heads: GazeEvidence, floor: FloorPath, gaze: GazePaths, uniforms: Array, steps: Any
) -> GazePaths:
    everyone = np.arange(gaze.shape[1])

    def moves(before: Array, after: Array) -> Array:
        stay, shift = (jnp.take_along_axis(array, after, -1) for array in heads)
        evidence = jnp.where(before == after, stay, shift)
        return tables.gaze[floor[:, None, None], everyone[:, None], before, after] * evidence

    return draw_stepwise(moves, gaze, len(everyone) - 1, tables.gaze.shape[-1], uniforms, steps)
