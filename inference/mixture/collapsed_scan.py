"""Algorithm 1 of the paper: collapsed Gibbs sampling of one window's label after another, over 2K labels.

Each cluster keeps the inverse P of its scatter. Adding the point p multiplies the scatter's determinant by
1 + p' P p, which gives the Student-t predictive of eq. 7. The window's own cluster is scored as if the window had
been removed, so P changes only when the label does.

A cluster that holds much of the data changes slowly and takes most of the visits. So a *focused* sweep leaves out
clusters of more than a third of the windows, and lets no other grow past that. Which clusters those are does not
change during such a sweep, so it is a Gibbs sweep too.

On the CPU, XLA compiles the loop into a single function as long as it holds only slices, elementwise arithmetic
and matrix-vector products. That is why the random numbers are drawn first and the running total is a product.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from .conjugate import Data, Hyper, Labels, Scatters, invert, log_determinant, predictive_constants, quadratic_weights
from .indexing import look_up, put, take

# Weights are relative to the current label's. In equilibrium one passes this with a probability below e^-60.
MAX_LOG_WEIGHT = 60
FOCUS_SHARE = 1 / 3


class Clusters(NamedTuple):
    inverse: Float[Array, "cluster dim+1 dim+1"]
    weights: Float[Array, "pair cluster"]
    """`inverse` again, laid out so that one product scores every cluster."""
    counts: Int[Array, " cluster"]
    log_det: Float[Array, " cluster"]
    offset: Float[Array, " cluster"]
    power: Float[Array, " cluster"]
    """A point's log weight is offset - power * log(1 + p' P p)."""


def collapsed_scan(
    key: Array, data: Data, hyper: Hyper, labels: Labels, sums: Scatters, sweeps: int = 1, focused: int = 0
) -> tuple[Labels, Float[Array, " window"]]:
    """Run `sweeps` sweeps that end with a whole one, with `focused` ones between each two whole ones.

    `sums` are the labels' `moments`. Also returns each window's log density given the other windows and their labels.
    """
    windows, size = data.points.shape
    total = np.int32(len(hyper.alpha))
    constants = predictive_constants(hyper, windows)
    running_total = np.tri(2 * total, dtype=np.float32)

    def predictive(alpha: Array, count: Array, log_det: Array) -> tuple[Array, Array]:
        offset = look_up(constants, count) - log_det / 2 + jnp.log(jnp.float32(alpha + count))
        return offset, (hyper.nu + count + 1) / 2

    def update(clusters: Clusters, point: Array, label: Array, change: int) -> Clusters:
        k = lax.rem(label, total)
        point = jnp.where((label >= total) & (np.arange(size) == size - 1), -1, point)
        solved = point @ take(clusters.inverse, k)
        ratio = 1 + change * solved @ point
        inverse = put(clusters.inverse, k, take(clusters.inverse, k) - jnp.outer(change / ratio * solved, solved))
        count, log_det = take(clusters.counts, k) + change, take(clusters.log_det, k) + jnp.log(ratio)
        values = (count, log_det, *predictive(take(hyper.alpha, k), count, log_det))
        weights = put(clusters.weights, k, quadratic_weights(take(inverse, k)), axis=1)
        return Clusters(inverse, weights, *(put(old, k, new) for old, new in zip(clusters[2:], values, strict=True)))

    def alternatives(clusters: Clusters, window: Array, label: Array, largest: Array) -> tuple[Array, Array]:
        """Return the other labels' weights relative to the current label's, and its log weight."""
        side, k = lax.div(label, total), lax.rem(label, total)
        direct = take(data.products, window) @ clusters.weights
        linear = take(data.points, window)[:-1] @ clusters.weights[-size:-1]
        # Without the window, its own cluster's determinant is `rest` times as large.
        even, odd = take(direct, k) - take(linear, k), (1 - 2 * side) * take(linear, k)
        rest, cross = 1 - even - odd, even - 2 * take(clusters.weights[-1], k)
        log_rest, log_sign = jnp.log(jnp.float32(rest)), take(hyper.log_sign, side)
        count, log_det = take(clusters.counts, k) - 1, take(clusters.log_det, k) + log_rest
        offset, power = predictive(take(hyper.alpha, k), count, log_det)
        current = offset + power * log_rest + log_sign
        reverse = take(hyper.log_sign, 1 - side) - log_sign
        reverse -= power * jnp.log(jnp.float32(rest * (1 + even - odd) + cross**2))
        offsets = jnp.where(clusters.counts < largest, clusters.offset, -np.inf)
        weights = [
            _bounded_exp(offsets + jnp.float32(prior - current) - clusters.power * jnp.log(jnp.float32(ratio)))
            for prior, ratio in zip(hyper.log_sign, (1 + direct, 1 + direct - 2 * linear), strict=True)
        ]
        weights = put(jnp.concatenate(weights), k + total * (1 - side), _bounded_exp(reverse))
        return put(weights, label, jnp.zeros(())), current

    def visit(index: Array, state: tuple[Clusters, Labels, Array]) -> tuple[Clusters, Labels, Array]:
        clusters, labels, densities = state
        sweeps_left, window = sweeps - 1 - lax.div(index, windows), lax.rem(index, windows)
        largest = jnp.int32(jnp.where(lax.rem(sweeps_left, focused + 1) == 0, windows, int(FOCUS_SHARE * windows)))
        label = take(labels, window)

        def redraw() -> tuple[Clusters, Labels, Array]:
            weights, current = alternatives(clusters, window, label, largest)
            whole = 1 + weights @ running_total[-1]
            threshold = take(uniforms, index) * whole - 1

            def move() -> tuple[Clusters, Labels]:
                totals, point = running_total @ weights, take(data.points, window)
                new = jnp.sum(totals < jnp.minimum(threshold, totals[-1]), dtype=jnp.int32)
                return update(update(clusters, point, label, -1), point, new, 1), put(labels, window, new)

            moved = lax.cond(threshold > 0, move, lambda: (clusters, labels))
            return *moved, put(densities, window, current + jnp.log(whole))

        return lax.cond(take(clusters.counts, lax.rem(label, total)) <= largest, redraw, lambda: state)

    cholesky = jnp.linalg.cholesky(hyper.scatter + sums)
    root, count, log_det = invert(cholesky), jnp.rint(sums[:, -1, -1]).astype(jnp.int32), log_determinant(cholesky)
    inverse = root.mT @ root
    offset, power = map(jnp.float32, predictive(hyper.alpha, count, log_det))
    clusters = Clusters(inverse, quadratic_weights(inverse).T, count, log_det, offset, power)
    uniforms = jax.random.uniform(key, (sweeps * windows,), jnp.float32)
    _, labels, densities = lax.fori_loop(0, len(uniforms), visit, (clusters, labels, jnp.zeros(windows)))
    return labels, densities - (size - 1) / 2 * np.log(np.pi) - jnp.log(hyper.alpha.sum() + windows - 1)


def _bounded_exp(log_weight: Array) -> Array:
    return jnp.exp(jnp.minimum(jnp.float32(log_weight), MAX_LOG_WEIGHT))
