"""Forward filtering and backward sampling of a chain that starts from a known state.

The loop bodies hold only products, sums and slices, and their random numbers are drawn beforehand: XLA then compiles
each loop into one kernel.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int


def pick(weights: Float[Array, "*batch option"], uniform: Float[Array, " *batch"]) -> Int[Array, " *batch"]:
    """Draw an option in proportion to its weight."""
    running = (weights[..., :, None] * np.tri(weights.shape[-1], dtype=bool).T).sum(-2)
    return (running <= uniform[..., None] * running[..., -1:]).sum(-1, dtype=jnp.int32)


def filter_forward(
    start: Array, advance: Callable[[Array, Any], Array], inputs: Any, axes: int | tuple[int, ...] = -1
) -> tuple[Array, Array]:
    """Return each step's filtered distribution over `axes`, and the likelihood of that step given the earlier ones.

    `advance(belief, step_inputs)` moves a belief on by one step and weighs it by that step's evidence.
    """

    def step(belief: Array, now: Any) -> tuple[Array, tuple[Array, Array]]:
        weights = advance(belief, now)
        total = weights.sum(axes, keepdims=True)
        return weights / total, (weights / total, total.squeeze(axes))

    return jax.lax.scan(step, start, inputs)[1]


def sample_backward[State](
    last: State, earlier: Callable[[State, Array, Any, Array], State], filtered: Array, inputs: Any, uniforms: Array
) -> State:
    """Return a path that ends in `last`.

    `earlier(state, belief, step_inputs, uniform)` draws the state before `state`, from the belief about it and the
    inputs of the step between the two. It does not use `uniforms[0]`, which is left for drawing `last`.
    """

    def step(state: State, t: Array) -> tuple[State, State]:
        now, uniform = jax.tree.map(lambda array: array[t], (inputs, uniforms))
        return earlier(state, filtered[jnp.maximum(t - 1, 0)], now, uniform), state

    return jax.lax.scan(step, last, jnp.arange(len(filtered)), reverse=True)[1]


def delayed(path: Array, first: Any) -> Array:
    """Return each step's predecessor."""
    return jnp.concatenate([jnp.broadcast_to(jnp.asarray(first, path.dtype), (1, *path.shape[1:])), path[:-1]])
