"""Indexing for inner loops. Plain `array[index]` adds a test for negative indices, and `.at[].set` is a scatter."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

CACHED_WINDOWS = 4096


def take(array: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Array, value: Array, axis: int = 0) -> Array:
    value, axis = value.astype(array.dtype), axis % array.ndim
    return lax.dynamic_update_index_in_dim(array, value, index, axis, allow_negative_indices=False)


def look_up(table: Array, indices: Array) -> Array:
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def in_blocks[Result](work: Callable[..., Result], *arrays: Array) -> Result:
    """Stack the results of `work` on equal blocks of rows that fit the CPU's cache. Zeros fill the last block."""
    rows = len(arrays[0])
    blocks = -(-rows // CACHED_WINDOWS)
    padded = (jnp.pad(array, [(0, -rows % blocks)] + [(0, 0)] * (array.ndim - 1)) for array in arrays)
    return lax.map(lambda block: work(*block), [array.reshape(blocks, -1, *array.shape[1:]) for array in padded])
