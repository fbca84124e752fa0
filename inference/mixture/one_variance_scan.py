"""Algorithm 1 for clusters with one variance each, where a cluster is just its count, its sum and its sum of squares.

The predictive is a spherical Student-t. `collapsed_scan` explains the antithetic draw, and the shape of the loop.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import gammaln
from jaxtyping import Array, Float

from .conjugate import Hyper, Labels, Points, Scatters
from .indexing import look_up, put, take

BLOCK = 2048


def one_variance_scan(
    key: Array,
    points: Points,
    hyper: Hyper,
    labels: Labels,
    sums: Scatters,
    sweeps: int | Array = 1,
    antithetic: bool = False,
) -> tuple[Labels, Float[Array, " window"]]:
    """Run `sweeps` sweeps. Also returns each window's log density given the other windows and their labels."""
    (windows, size), total = points.shape, np.int32(len(hyper.alpha))
    dim, length, blocks, lanes = size - 1, min(windows, BLOCK), -(-windows // BLOCK), np.arange(total, dtype=np.int32)
    count, beta = jnp.arange(windows + 1), hyper.scatter[-1, -1]
    shape = dim * (hyper.nu + count) / 2
    constants = gammaln(shape + dim / 2) - gammaln(shape) - dim / 2 * jnp.log(np.pi * (1 + 1 / (beta + count)))
    constants = jnp.float32(constants)
    running_total = np.triu(np.ones((2 * total, 2 * total), np.float32))
    features = jnp.column_stack([jnp.square(points[:, :-1]).sum(1), points])
    odd = (np.arange(size + 1) > 0) & (np.arange(size + 1) < size)

    def shift(state: Array, point: Array, label: Array, change: int) -> Array:
        signed = change * jnp.where(odd & (label >= total), -point, point)
        return state + jnp.where(lanes == lax.rem(label, total), signed[:, None], 0)

    def visit(state: Array, point: Array, label: Array, uniform: Array) -> tuple[Array, Array, Array]:
        state = lax.optimization_barrier(shift(state, point, label, -1))
        along, squares = (point * odd) @ state, odd.astype(state.dtype) @ jnp.square(state)
        weight, count = state[-1], jnp.rint(state[-1] - beta).astype(jnp.int32)
        spread = state[0] - squares / weight
        scale = 1 / (spread * weight * (weight + 1))
        even, cross = (point[0] * weight**2 + squares) * scale, 2 * weight * along * scale
        ratios = jnp.float32(jnp.concatenate([even - cross, even + cross]))
        share = jnp.float32(hyper.alpha + count)
        offset = look_up(constants, count) + jnp.log(share) - dim / 2 * jnp.log(jnp.float32(spread))
        offset, ratios, power = lax.optimization_barrier(
            (offset, ratios, jnp.float32(dim * (hyper.nu + count + 1) / 2))
        )
        offsets = jnp.concatenate([offset + jnp.float32(prior) for prior in hyper.log_sign])
        logits = lax.optimization_barrier(offsets - jnp.tile(power, 2) * jnp.log1p(ratios))
        current = take(logits, label)
        totals = lax.optimization_barrier(jnp.exp(jnp.minimum(logits - current, 60))) @ running_total
        whole = totals[-1]
        place = take(totals, label) - uniform + whole / 2 if antithetic else uniform * whole
        place = jnp.where(place > whole, place - whole, place)
        new = jnp.sum(totals < jnp.clip(place, 1e-30, whole), dtype=jnp.int32)
        return shift(state, point, new, 1), new, jnp.stack([current, whole])

    def scan_block(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        block = index % blocks
        uniforms = jax.random.uniform(jax.random.fold_in(key, index), (length,), jnp.float32)

        def step(place: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            point = lax.optimization_barrier(take(features, block * length + place))
            state, new, density = visit(carry[0], point, take(carry[1], place), take(uniforms, place))
            return state, put(carry[1], place, new), put(carry[2], place, density)

        start = carry[0], take(carry[1], block), take(carry[2], block)
        state, labels, densities = lax.fori_loop(0, jnp.minimum(length, windows - block * length), step, start)
        return state, put(carry[1], block, labels), put(carry[2], block, densities)

    scatter = hyper.scatter + sums
    state = jnp.vstack([jnp.trace(scatter[:, :-1, :-1], axis1=1, axis2=2), scatter[:, -1].T])
    labels = jnp.pad(labels, (0, blocks * length - windows)).reshape(blocks, length)
    carry = lax.fori_loop(0, sweeps * blocks, scan_block, (state, labels, jnp.zeros((blocks, length, 2), jnp.float32)))
    current, whole = carry[2].reshape(-1, 2)[:windows].T
    return carry[1].ravel()[:windows], current + jnp.log(whole / (hyper.alpha.sum() + windows - 1))
