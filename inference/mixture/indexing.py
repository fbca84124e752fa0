"""Indexing for inner loops. Plain `array[index]` adds a test for negative indices, and `.at[].set` is a scatter."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

if TYPE_CHECKING:
    from .conjugate import Hyper

GPU_BLOCK = 32768


def take(array: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Array, value: Array, axis: int = 0) -> Array:
    value, axis = value.astype(array.dtype), axis % array.ndim
    return lax.dynamic_update_index_in_dim(array, value, index, axis, allow_negative_indices=False)


def look_up(table: Array, indices: Array) -> Array:
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def used_rows(points: Array) -> Array:
    """How many rows there are before the padding, whose rows are zeros."""
    return jnp.arange(1, len(points) + 1, dtype=jnp.int32).max(where=points[:, -1] > 0, initial=1)


def used_blocks(hyper: Hyper, points: Array) -> Array:
    return -(-used_rows(points) // _block(hyper, points))


def in_blocks[Result](work: Callable[..., Result], hyper: Hyper, points: Array, *arrays: Array) -> Result:
    """Stack the results of `work` on equal blocks of rows that fit the CPU's cache. Zeros fill the last block.

    Blocks of padding cost nothing, and their results are zeros.
    """
    size = _block(hyper, points)
    padded = (jnp.pad(array, [(0, -len(points) % size)] + [(0, 0)] * (array.ndim - 1)) for array in (points, *arrays))
    blocks, work = [array.reshape(-1, size, *array.shape[1:]) for array in padded], jax.jit(work)

    def fill(index: Array, results: Result) -> Result:
        return jax.tree.map(lambda old, new: put(old, index, new), results, work(*(take(b, index) for b in blocks)))

    shapes = jax.eval_shape(work, *(block[0] for block in blocks))
    empty = jax.tree.map(lambda shape: jnp.zeros((len(blocks[0]), *shape.shape), shape.dtype), shapes)
    return lax.fori_loop(0, used_blocks(hyper, points), fill, empty)


def _block(hyper: Hyper, points: Array) -> int:
    most = hyper.BLOCK if jax.default_backend() == "cpu" else GPU_BLOCK
    return -(-len(points) // -(-len(points) // most))
