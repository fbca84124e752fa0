"""Algorithm 1 for round clusters, each of which is just its count, its sum and its sum of squares.

The predictive is a spherical Student-t. `collapsed_scan` explains the antithetic draw, and the shape of the loop.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from ..blocks import put, take
from .conjugate import Hyper, Labels, Points, Scatters, used_rows

BLOCK = 128


def one_variance_scan(
    key: Array, points: Points, hyper: Hyper, labels: Labels, sums: Scatters, sweeps: int, antithetic: bool
) -> Labels:
    dim, total, windows = points.shape[1] - 1, np.int32(len(hyper.alpha)), used_rows(points)
    odd, length = np.r_[False, [True] * dim, False], jnp.minimum(windows, BLOCK)
    visits, scatter = sweeps * windows, hyper.scatter + sums
    running_total = np.triu(np.ones((2 * total, 2 * total), np.float32))

    def shift(state: Array, point: Array, label: Array) -> Array:
        signed = jnp.where(odd & (label >= total), -point, point)
        return state + jnp.where(np.arange(total) == lax.rem(label, total), signed[:, None], 0)

    def visit(state: Array, point: Array, label: Array, uniform: Array) -> tuple[Array, Array]:
        state = lax.optimization_barrier(shift(state, -point, label))
        along, squares, beta = (point * odd) @ state, odd.astype(state.dtype) @ jnp.square(state), state[-1]
        count, spread = jnp.rint(beta - hyper.scatter[-1, -1]), state[0] - squares / beta
        power, width = dim * (hyper.nu + count + 1) / 2, spread * (1 + 1 / beta)
        offset = _log_rising(power - dim / 2, dim / 2) + _log(hyper.alpha + count) - dim / 2 * _log(width)
        ratios = (point[0] + (squares / beta + np.array([[-2], [2]]) * along) / beta) / width
        offset, ratios = lax.optimization_barrier((offset, jnp.float32(ratios)))
        logits = lax.optimization_barrier((offset + hyper.log_sign[:, None] - power * jnp.log1p(ratios)).ravel())
        weights = jnp.exp(jnp.minimum(jnp.float32(logits - take(logits, label)), 60))
        totals = lax.optimization_barrier(weights) @ running_total
        place = take(totals, label) - uniform + totals[-1] / 2 if antithetic else uniform * totals[-1]
        place = jnp.where(place > totals[-1], place - totals[-1], place)
        new = jnp.sum(totals < jnp.clip(place, 1e-30, totals[-1]), dtype=jnp.int32)
        return shift(state, point, new), new

    def scan_block(index: Array, carry: tuple[Array, Labels]) -> tuple[Array, Labels]:
        uniforms = jax.random.uniform(jax.random.fold_in(key, index), (BLOCK,), jnp.float32)
        rows = (index * length + np.arange(BLOCK)) % windows
        products = hyper.products(points[rows])

        def step(place: Array, carry: tuple[Array, Labels]) -> tuple[Array, Labels]:
            state, new = visit(carry[0], take(products, place), take(carry[1], place), take(uniforms, place))
            return state, put(carry[1], place, new)

        state, new = lax.fori_loop(0, jnp.minimum(length, visits - index * length), step, (carry[0], carry[1][rows]))
        return state, carry[1].at[jnp.where(np.arange(BLOCK) < length, rows, len(labels))].set(new, mode="drop")

    state = jnp.vstack([jnp.linalg.trace(scatter[:, :-1, :-1]), scatter[:, -1].T])
    return lax.fori_loop(0, -(-visits // length), scan_block, (state, labels))[1]


def _log(value: Array | float) -> Array:
    return jnp.log(jnp.float32(value))


def _log_rising(start: Array, length: float) -> Array:
    """gammaln(start + length) - gammaln(start) + length by Stirling's series, since `gammaln` would split the loop."""
    low, high = start + 4, start + 4 + length
    series = (1 / high - 1 / low) / 12 - (high**-3 - low**-3) / 360
    shifted = math.prod((start + i) / (start + length + i) for i in range(4))
    return (low - 0.5) * jnp.log1p(jnp.float32(length / low)) + length * _log(high) + series + _log(shifted)
