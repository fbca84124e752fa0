"""Forward filtering and backward sampling of a chain that starts from a known state.

The loop bodies hold only products, sums and slices, and their random numbers are drawn beforehand: XLA then compiles
each loop into one kernel. The loops stop at `steps`, so padding costs them nothing.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from ..blocks import put, take


def pick(weights: Float[Array, "*batch option"], uniform: Float[Array, " *batch"]) -> Int[Array, " *batch"]:
    """Draw an option in proportion to its weight."""
    running = (weights[..., :, None] * np.tri(weights.shape[-1], dtype=bool).T).sum(-2)
    return (running <= uniform[..., None] * running[..., -1:]).sum(-1, dtype=jnp.int32)


def add_up(terms: Array, axis: int) -> Array:
    """Sum term by term, which stays vectorised inside a loop where `sum` does not."""
    return sum(jnp.unstack(terms, axis=axis), jnp.zeros(()))


def scan_steps(step: Callable[[Any, Any], tuple[Any, Any]], start: Any, inputs: Any, steps: Any) -> Any:
    """Return the outputs of `jax.lax.scan` over the first `steps` inputs, and ones for the rest."""
    length = len(jax.tree.leaves(inputs)[0])

    def body(t: Array, loop: Any) -> Any:
        carry, now = step(loop[0], _at(inputs, t))
        return carry, _put(loop[1], now, t)

    shapes = jax.eval_shape(lambda: step(start, _at(inputs, 0))[1])
    outputs = jax.tree.map(lambda shape: jnp.ones((length, *shape.shape), shape.dtype), shapes)
    return jax.lax.fori_loop(0, steps, body, (start, outputs))[1]


def filter_forward(
    start: Array, advance: Callable[[Array, Any], Array], inputs: Any, steps: Any, axes: int | tuple[int, ...] = -1
) -> tuple[Array, Array]:
    """Return each step's filtered distribution over `axes`, and the likelihood of that step given the earlier ones.

    `advance(belief, step_inputs)` moves a belief on by one step and weighs it by that step's evidence.
    """

    def step(belief: Array, now: Any) -> tuple[Array, tuple[Array, Array]]:
        weights = advance(belief, now)
        total = weights.sum(axes, keepdims=True)
        return weights / total, (weights / total, total.squeeze(axes))

    return scan_steps(step, start, inputs, steps)


def sample_backward[State](
    last: State,
    earlier: Callable[[State, Array, Any, Array], State],
    filtered: Array,
    inputs: Any,
    uniforms: Array,
    steps: Any,
) -> State:
    """Return a path that ends in `last` after `steps` steps, and is 0 from there on.

    `earlier(state, belief, step_inputs, uniform)` draws the state before `state`, from the belief about it and the
    inputs of the step between the two. It does not use `uniforms[0]`, which is left for drawing `last`.
    """

    def body(done: Array, loop: tuple[State, State]) -> tuple[State, State]:
        (state, path), t = loop, steps - 1 - done
        return earlier(state, _at(filtered, jnp.maximum(t - 1, 0)), *_at((inputs, uniforms), t)), _put(path, state, t)

    path = jax.tree.map(lambda state: jnp.zeros((len(filtered), *state.shape), state.dtype), last)
    return jax.lax.fori_loop(0, steps, body, (last, path))[1]


def delayed(path: Array, first: Any) -> Array:
    """Return each step's predecessor."""
    return jnp.concatenate([jnp.broadcast_to(jnp.asarray(first, path.dtype), (1, *path.shape[1:])), path[:-1]])


def _at(arrays: Any, t: Any) -> Any:
    return jax.tree.map(lambda array: take(array, t), arrays)


def _put(arrays: Any, rows: Any, t: Array) -> Any:
    return jax.tree.map(lambda array, row: put(array, t, row), arrays, rows)
