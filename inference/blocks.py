"""Work on padded arrays, a block of rows at a time, so that only the rows in use cost anything.

Inputs of many lengths can then share one compiled program. A block also stays in the CPU's cache.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

GPU_BLOCK = 32768


def take(array: Any, index: Any) -> Array:
    """For inner loops, where plain `array[index]` would add a test for a negative index."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Any, value: Array, axis: int = 0) -> Array:
    """For inner loops, where `.at[].set` would be a scatter."""
    value, axis = value.astype(array.dtype), axis % array.ndim
    return lax.dynamic_update_index_in_dim(array, value, index, axis, allow_negative_indices=False)


def map_blocks[Result](work: Callable[..., Result], most: int, used: Any, *inputs: Any) -> Result:
    """Return a row of `work` for each row of the inputs. Past the block that holds row `used - 1` they are zeros."""

    def start(shape: Any, blocks: int) -> Array:
        return jnp.zeros((blocks, *shape.shape), shape.dtype)

    stacked = _loop(work, most, used, inputs, start, put)
    return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:])[: len(jax.tree.leaves(inputs)[0])], stacked)


def sum_blocks[Result](work: Callable[..., Result], most: int, used: Any, *inputs: Any) -> Result:
    """Return the sum of `work` over the blocks that hold the first `used` rows. Padding must add nothing to it."""
    return _loop(work, most, used, inputs, lambda shape, _: jnp.zeros_like(shape), lambda old, _, new: old + new)


def _loop(work: Callable[..., Any], most: int, used: Any, inputs: Any, start: Any, merge: Any) -> Any:
    """The blocks are equal, and have at `most` that many rows. Zeros fill the last."""
    length = len(jax.tree.leaves(inputs)[0])
    count = -(-length // (most if jax.default_backend() == "cpu" else GPU_BLOCK))
    size, work = -(-length // count), jax.jit(work)  # so that it is traced once, for its shapes and for the loop

    def split(array: Any) -> Array:
        padding = [(0, count * size - length)] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, padding).reshape(count, size, *array.shape[1:])

    def add(index: Any, results: Any) -> Any:
        found = work(*jax.tree.map(lambda array: take(array, index), blocks))
        return jax.tree.map(lambda old, new: merge(old, index, new), results, found)

    blocks = jax.tree.map(split, inputs)
    shapes = jax.eval_shape(work, *jax.tree.map(lambda array: array[0], blocks))
    return lax.fori_loop(0, -(-used // size), add, jax.tree.map(lambda shape: start(shape, count), shapes))
