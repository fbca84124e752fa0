"""Indexing for inner loops. Plain `array[index]` adds a test for negative indices, and `.at[].set` is a scatter."""

from jax import lax
from jaxtyping import Array


def take(array: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Array, value: Array, axis: int = 0) -> Array:
    value, axis = value.astype(array.dtype), axis % array.ndim
    return lax.dynamic_update_index_in_dim(array, value, index, axis, allow_negative_indices=False)


def look_up(table: Array, indices: Array) -> Array:
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
