"""Algorithm 1 of the paper: collapsed Gibbs sampling of one window's label after another, over 2K labels.

Each cluster keeps the inverse P of its scatter. Adding the point p multiplies the scatter's determinant by
1 + p' P p, which gives the Student-t predictive of eq. 7. The window's own cluster is scored as if the window had
been removed, so P changes only when the label does.

An *antithetic* sweep lays the labels round a circle, each as long as its weight, and goes from a uniform place in the
current label to the opposite place. That keeps the same conditional, and leaves the label as often as any move can.

On the CPU, XLA compiles the loop into a single function as long as it holds only slices, elementwise arithmetic
and matrix-vector products, and touches only one large array. That is why the windows go in blocks, the random
numbers are drawn first and the running total is a product.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from ..blocks import put, take
from .conjugate import Hyper, Labels, Points, Scatters, invert, log_determinant, predictive_constants

# Weights are relative to the current label's. In equilibrium one passes this with a probability below e^-60.
MAX_LOG_WEIGHT = 60
BLOCK = 2048


class Clusters(NamedTuple):
    inverse: Float[Array, "cluster dim+1 dim+1"]
    weights: Float[Array, "pair cluster"]
    odd_weights: Float[Array, "dim cluster"]
    """`inverse` again, laid out so that one product scores every cluster, and the part that a sign changes."""
    counts: Int[Array, " cluster"]
    log_det: Float[Array, " cluster"]
    offset: Float[Array, " cluster"]
    power: Float[Array, " cluster"]
    """A point's log weight is offset - power * log(1 + p' P p)."""


type Block = tuple[Clusters, Array, Array]
"""The clusters, with some windows' labels and densities: each the current label's log weight, and a factor."""


def collapsed_scan(
    key: Array,
    points: Points,
    hyper: Hyper,
    labels: Labels,
    sums: Scatters,
    sweeps: int | Array = 1,
    antithetic: bool = False,
) -> tuple[Labels, Float[Array, " window"]]:
    """`sums` are the labels' `moments`. Also returns each window's log density given the others and their labels."""
    windows, size = points.shape
    total, length, blocks = np.int32(len(hyper.alpha)), min(windows, BLOCK), -(-windows // BLOCK)
    constants = predictive_constants(hyper, windows)
    running_total = np.triu(np.ones((2 * total, 2 * total), np.float32))

    def predictive(alpha: Array, count: Array, log_det: Array) -> tuple[Array, Array]:
        constant = constants.at[count].get(mode="promise_in_bounds", wrap_negative_indices=False)
        offset = constant - log_det / 2 + jnp.log(jnp.float32(alpha + count))
        return offset, (hyper.nu + count + 1) / 2

    def update(clusters: Clusters, point: Array, label: Array, change: int) -> Clusters:
        k = lax.rem(label, total)
        point = jnp.where((label >= total) & (np.arange(size) == size - 1), -1, point)
        # Finishing every read before any write lets XLA update the arrays in place, not copy them.
        rows = take(clusters.inverse, k), take(clusters.counts, k), take(clusters.log_det, k)
        (inverse, count, log_det), clusters = lax.optimization_barrier((rows, clusters))
        solved = point @ inverse
        ratio = 1 + change * solved @ point
        inverse = lax.optimization_barrier(inverse - jnp.outer(change / ratio * solved, solved))
        count, log_det = count + change, log_det + jnp.log(ratio)
        values = (*_weights(hyper, inverse), count, log_det, *predictive(take(hyper.alpha, k), count, log_det))
        columns = (put(old, k, new, axis=-1) for old, new in zip(clusters[1:], values, strict=True))
        return Clusters(put(clusters.inverse, k, inverse), *columns)

    def alternatives(clusters: Clusters, products: Array, label: Array) -> tuple[Array, Array]:
        """Return the other labels' weights relative to the current label's, and its log weight."""
        side, k = lax.div(label, total), lax.rem(label, total)
        direct = products @ clusters.weights
        linear = products[-size:-1] @ clusters.odd_weights
        # Without the window, its own cluster's determinant is `rest` times as large.
        even, odd = take(direct, k) - take(linear, k), (1 - 2 * side) * take(linear, k)
        rest, cross = 1 - even - odd, even - 2 * take(clusters.weights[-1], k)
        log_rest, log_sign = jnp.log(jnp.float32(rest)), take(hyper.log_sign, side)
        count, log_det = take(clusters.counts, k) - 1, take(clusters.log_det, k) + log_rest
        offset, power = predictive(take(hyper.alpha, k), count, log_det)
        current = offset + power * log_rest + log_sign
        reverse = take(hyper.log_sign, 1 - side) - log_sign
        reverse -= power * jnp.log(jnp.float32(rest * (1 + even - odd) + cross**2))
        offsets = jnp.concatenate([clusters.offset + jnp.float32(prior) for prior in hyper.log_sign])
        ratios = jnp.float32(jnp.concatenate([1 + direct, 1 + direct - 2 * linear]))
        # The barriers leave the logarithms and exponentials a loop of their own, which XLA then vectorises.
        offsets, powers, ratios = lax.optimization_barrier((offsets, jnp.tile(clusters.power, 2), ratios))
        weights = lax.optimization_barrier(_bounded_exp(offsets - powers * jnp.log(ratios) - jnp.float32(current)))
        weights = put(weights, k + total * (1 - side), _bounded_exp(reverse))
        return put(weights, label, jnp.zeros(())), current

    def visit(state: Block, place: Array, products: Array, uniform: Array) -> Block:
        clusters, labels, densities = state
        label, point = take(labels, place), products[-size:]
        weights, current = alternatives(clusters, products, label)
        whole = 1 + weights @ running_total[0]
        # How far past the end of the current label, which is 1 long, the draw lands.
        beyond = uniform + whole / 2 - 1 if antithetic else uniform * whole - 1

        def move() -> tuple[Clusters, Labels]:
            totals = weights @ running_total
            threshold = take(totals, label) + beyond
            threshold = jnp.where(threshold > totals[-1], threshold - totals[-1], threshold)
            new = jnp.sum(totals < jnp.minimum(threshold, totals[-1]), dtype=jnp.int32)
            return update(update(clusters, point, label, -1), point, new, 1), put(labels, place, new)

        moved = lax.cond((beyond > 0) & (beyond < whole - 1), move, lambda: (clusters, labels))
        return *moved, put(densities, place, jnp.stack([current, whole]))

    def scan_block(index: Array, state: Block) -> Block:
        block = index % blocks
        uniforms = jax.random.uniform(jax.random.fold_in(key, index), (length,), jnp.float32)

        def step(place: Array, state: Block) -> Block:
            point = lax.optimization_barrier(take(points, block * length + place))
            return visit(state, place, lax.optimization_barrier(hyper.products(point)), take(uniforms, place))

        start = state[0], take(state[1], block), take(state[2], block)
        clusters, labels, densities = lax.fori_loop(0, jnp.minimum(length, windows - block * length), step, start)
        return clusters, put(state[1], block, labels), put(state[2], block, densities)

    cholesky = jnp.linalg.cholesky(hyper.scatter + sums)
    root, count, log_det = invert(cholesky), jnp.rint(sums[:, -1, -1]).astype(jnp.int32), log_determinant(cholesky)
    inverse = root.mT @ root
    offset, power = map(jnp.float32, predictive(hyper.alpha, count, log_det))
    clusters = Clusters(inverse, *_weights(hyper, inverse), count, log_det, offset, power)
    labels = jnp.pad(labels, (0, blocks * length - windows)).reshape(blocks, length)
    state = lax.fori_loop(0, sweeps * blocks, scan_block, (clusters, labels, jnp.zeros((blocks, length, 2))))
    current, whole = state[2].reshape(-1, 2)[:windows].T
    densities = current + jnp.log(whole / (hyper.alpha.sum() + windows - 1)) - (size - 1) / 2 * np.log(np.pi)
    return state[1].ravel()[:windows], densities


def _weights(hyper: Hyper, inverse: Scatters) -> tuple[Array, Array]:
    return hyper.pack(inverse).T, 2 * inverse[..., -1, :-1].T


def _bounded_exp(log_weight: Array) -> Array:
    return jnp.exp(jnp.minimum(jnp.float32(log_weight), MAX_LOG_WEIGHT))
