"""Draws of the floor and the gaze, each a pure function of uniform random numbers."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from .factors import HeadEvidence, Transitions, by_move, last_gaze
from .hmm import delayed, filter_forward, pick, sample_backward

type FloorPath = Int[Array, " step"]
type GazePaths = Int[Array, "step person"]


def floor_evidence(
    tables: Transitions, events: Int[Array, "step person"], gaze: GazePaths, without: Array | int = -1
) -> Float[Array, "step floor"]:
    """Return the likelihood of each floor, up to a factor per step, from everyone's speech and gaze but `without`'s."""
    everyone = np.arange(gaze.shape[1])
    looks = jnp.where((everyone == without)[:, None, None], 1.0, tables.gaze)
    both = looks[..., None] * tables.speech[:, :, None, None]
    both = jnp.moveaxis(both / both.max(0), 0, -1)  # scaled so that eight people's product cannot underflow
    return both[everyone, last_gaze(gaze), gaze, events].prod(1)


def filter_floor(table: Float[Array, "floor floor"], evidence: Float[Array, "step floor"]) -> tuple[Array, Array]:
    start = jnp.zeros(len(table)).at[-1].set(1)
    return filter_forward(start, lambda belief, now: belief @ table * now, evidence)


def draw_floor(tables: Transitions, evidence: Float[Array, "step floor"], uniforms: Float[Array, " step"]) -> FloorPath:
    filtered, into = filter_floor(tables.floor, evidence)[0], tables.floor.T

    def earlier(floor: Array, belief: Array, _: None, uniform: Array) -> Array:
        return pick(belief * into[floor], uniform)

    return sample_backward(pick(filtered[-1], uniforms[0]), earlier, filtered, None, uniforms)


def filter_gaze(
    tables: Transitions, heads: HeadEvidence, floor: FloorPath
) -> tuple[Float[Array, "step person target"], Float[Array, "step person"]]:
    """Filter everyone's gaze at once: given the floor, people are independent."""

    def advance(belief: Array, now: Any) -> Array:
        floor, stay, shift = now
        return (belief[..., None] * tables.gaze[floor] * by_move(stay, shift)).sum(1)

    return filter_forward(jnp.eye(heads.stay.shape[1]), advance, (floor, heads.stay, heads.shift))


def draw_gaze(
    tables: Transitions,
    heads: HeadEvidence,
    floor: FloorPath,
    filtered: Float[Array, "step person target"],
    uniforms: Float[Array, "step person"],
) -> GazePaths:
    targets = np.arange(filtered.shape[1])

    def earlier(gaze: Array, belief: Array, now: Any, uniform: Array) -> Array:
        floor, stay, shift = now
        into = (tables.gaze[floor] * by_move(stay, shift) * (targets == gaze[:, None, None])).sum(-1)
        return pick(belief * into, uniform)

    last = pick(filtered[-1], uniforms[0])
    return sample_backward(last, earlier, filtered, (floor, heads.stay, heads.shift), uniforms)


def draw_floor_and_gaze(
    tables: Transitions,
    heads: HeadEvidence,
    evidence: Float[Array, "step floor"],
    person: Array,
    uniforms: Float[Array, "step 2"],
) -> tuple[FloorPath, Int[Array, " step"]]:
    """Draw the floor and one person's gaze as one chain. `evidence` must leave that person's gaze out."""
    looks = tables.gaze[:, person]
    by_target, into = jnp.moveaxis(looks, 0, -1), tables.floor.T
    moves = by_move(heads.stay[:, person], heads.shift[:, person])

    def advance(belief: Float[Array, "target floor"], now: Any) -> Array:
        moves, evidence = now
        # A matrix product splits the loop's kernel, which pays only in larger groups.
        moved = belief @ tables.floor if belief.size > 200 else (belief[..., None] * tables.floor).sum(1)
        return (moved[:, None] * by_target * moves[..., None]).sum(0) * evidence

    def pick_both(weights: Float[Array, "target floor"], uniform: Array) -> tuple[Array, Array]:
        target = pick(weights.sum(1), uniform[0])
        return pick(weights[target], uniform[1]), target

    def earlier(state: tuple[Array, Array], belief: Array, moves: Array, uniform: Array) -> tuple[Array, Array]:
        floor, target = state
        return pick_both(belief * into[floor] * (looks[floor] * moves)[:, target, None], uniform)

    start = jnp.zeros(by_target.shape[1:]).at[person, -1].set(1)
    filtered = filter_forward(start, advance, (moves, evidence), axes=(0, 1))[0]
    return sample_backward(pick_both(filtered[-1], uniforms[0]), earlier, filtered, moves, uniforms)


def draw_stepwise(
    moves: Any, path: Int[Array, "step *chain"], first: Any, options: int, uniforms: Float[Array, "step *chain"]
) -> Int[Array, "step *chain"]:
    """Draw each step given its neighbours: the even steps, which are then independent, and then the odd ones.

    `moves(before, after)` is each step's weight of a move, for states with a last axis of options.
    """
    every = jnp.arange(options).reshape(*[1] * path.ndim, options)
    step = jnp.arange(len(path)).reshape(-1, *[1] * (path.ndim - 1))

    def half(parity: Array, path: Array) -> Array:
        onward = jnp.roll(moves(every, path[..., None]), -1, 0).at[-1].set(1)
        drawn = pick(moves(delayed(path, first)[..., None], every) * onward, uniforms)
        return jnp.where(step % 2 == parity, drawn, path)

    return jax.lax.fori_loop(0, 2, half, path)


def draw_floor_stepwise(tables: Transitions, evidence: Array, floor: FloorPath, uniforms: Array) -> FloorPath:
    def moves(before: Array, after: Array) -> Array:
        return tables.floor[before, after] * jnp.take_along_axis(evidence, after, -1)

    return draw_stepwise(moves, floor, len(tables.floor) - 1, len(tables.floor), uniforms)


def draw_gaze_stepwise(
    tables: Transitions, heads: HeadEvidence, floor: FloorPath, gaze: GazePaths, uniforms: Array
) -> GazePaths:
    everyone = np.arange(gaze.shape[1])

    def moves(before: Array, after: Array) -> Array:
        stay, shift = (jnp.take_along_axis(array, after, -1) for array in heads)
        return tables.gaze[floor[:, None, None], everyone[:, None], before, after] * jnp.where(
            before == after, stay, shift
        )

    return draw_stepwise(moves, gaze, everyone, len(everyone), uniforms)
