"""Hamiltonian Monte Carlo on round clusters' weights, means and variances, with every label summed out.

Where clusters overlap, the labels and the parameters hold each other in place, and Gibbs moves carry a boundary only by
diffusion. This move does not see the labels, which must be drawn again after it. The gradient is that of the
complete-data density at its expected sums, so a leapfrog costs one E-step of EM.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ..blocks import map_blocks, put, sum_blocks
from .conjugate import Hyper, Parameters, Points, Scatters, centre_and_spread, used_rows
from .vectorised_sweep import NEVER, label_weights

type Position = Float[Array, "cluster dim+2"]
"""Each cluster's mean, its log variance, and its log weight up to a constant that they share."""

# Steps of this over the fourth root of the number of parameters are accepted about four times in five.
STEP = 1.9
# No direction is taken to be more than this many times wider than it is given the labels.
MAX_STRETCH = 4
# The E-step is compiled for these numbers of clusters too, so that padding to more costs little.
WIDTHS = (6, 10)


class Metric(NamedTuple):
    """The shape of the posterior, which sets the steps. It must be fixed once warm-up is over."""

    scale: Position
    """The standard deviations given the labels."""
    stretch: Float[Array, "parameter parameter"]
    """How much wider it is without them, while each mean points the way of its row of `axes`."""
    axes: Float[Array, "cluster dim"]


def given_labels(hyper: Hyper, sums: Scatters) -> Metric:
    dim, count, scatter = sums.shape[-1] - 1, sums[:, -1, -1], hyper.scatter + sums
    shape, (centre, psi) = dim * (hyper.nu + count) / 2, centre_and_spread(scatter)
    of_mean = jnp.linalg.trace(psi) / (2 * shape * scatter[:, -1, -1])
    variances = jnp.column_stack([*[of_mean] * dim, 1 / shape, 1 / (hyper.alpha + count)])
    scale = jnp.sqrt(jnp.where(hyper.alpha[:, None] > 0, variances, 0))
    return Metric(scale, jnp.eye(scale.size, dtype=jnp.float32), jnp.zeros_like(centre))


def stretched(points: Points, hyper: Hyper, parameters: Parameters, scale: Position) -> Metric:
    """Measure the curvature at these parameters, by differences of the gradient."""
    density, start, nudge = _marginal(points, hyper, ()), _position(parameters), 0.1

    def probe(index: Array, forces: Array) -> Array:
        shift = nudge * scale * (jnp.arange(scale.size) == index - 1).reshape(scale.shape)
        return put(forces, index, (scale * density(start + shift)[1]).ravel())

    forces = lax.fori_loop(0, jnp.sum(scale > 0) + 1, probe, jnp.zeros((scale.size + 1, scale.size)))
    curvatures, directions = jnp.linalg.eigh((forces[0] - forces[1:]) / nudge * (scale.reshape(-1, 1) > 0))
    stretch = directions / jnp.sqrt(jnp.maximum(curvatures, MAX_STRETCH**-2)) @ directions.T
    return Metric(scale, jnp.float32(stretch), parameters.mean)


def linear_forms(hyper: Hyper, position: Position) -> tuple[Float[Array, "cluster dim+2"], Array]:
    """Return the weights of a window's `products` in each cluster's log density, and the position's log prior."""
    mean, log_variance, used = position[:, :-2], position[:, -2], hyper.alpha > 0
    log_weights = jax.nn.log_softmax(jnp.where(used, position[:, -1], NEVER))
    log_volume, half_precision = mean.shape[1] / 2 * log_variance, jnp.exp(-log_variance)[:, None] / 2
    forms = half_precision * jnp.column_stack([-jnp.ones(len(mean)), 2 * mean, -jnp.vecdot(mean, mean)])
    pseudo = jnp.append(jnp.trace(hyper.scatter[:-1, :-1]), hyper.scatter[-1])
    prior = forms @ pseudo + hyper.alpha * log_weights - (hyper.nu + 1) * log_volume
    return forms.at[:, -1].add(log_weights - log_volume), prior.sum(where=used)


def hamiltonian(
    key: Array, points: Points, hyper: Hyper, parameters: Parameters, metric: Metric, leapfrogs: int
) -> Parameters:
    density, start, dim = _marginal(points, hyper, WIDTHS), _position(parameters), parameters.mean.shape[1]

    def reversed_at(position: Position) -> Array:
        return (jnp.vecdot(position[:, :dim], metric.axes)[:, None] < 0) & (np.arange(dim + 2) < dim)

    def stretch(vector: Position) -> Position:
        return (metric.stretch @ jnp.float32(vector).ravel()).reshape(vector.shape)

    def leapfrog(index: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        """The first turn only finds the force where the trajectory starts."""
        position, momentum, first, _ = state
        position += (index > 0) * step * stretch(momentum)
        value, force = density(position)
        momentum += jnp.where((index == 0) | (index == leapfrogs), 0.5, 1) * stretch(step * force)
        return position, momentum, jnp.where(index == 0, value, first), value

    normal_key, uniform_key = jax.random.split(key)
    momentum, (jitter, coin) = jax.random.normal(normal_key, start.shape), jax.random.uniform(uniform_key, (2,))
    size = STEP * (0.7 + jitter / 2) / jnp.sum(metric.scale > 0) ** 0.25
    step = jnp.where(reversed_at(start), -size, size) * metric.scale
    end, final, before, after = lax.fori_loop(0, leapfrogs + 1, leapfrog, (start, momentum, *jnp.zeros(2)))
    # The steps depend on which way the means point, so the way back is the same only if none has turned.
    accept = jnp.log(coin) < after - before + jnp.sum(momentum**2 - final**2) / 2
    end = jnp.where(accept & jnp.all(reversed_at(start) == reversed_at(end)), end, start)
    root = jnp.exp(-end[:, dim, None, None] / 2) * np.eye(dim)
    return Parameters(jax.nn.log_softmax(jnp.where(hyper.alpha > 0, end[:, -1], NEVER)), end[:, :dim], root)


def _position(parameters: Parameters) -> Position:
    return jnp.column_stack([parameters.mean, -2 * jnp.log(parameters.root[:, 0, 0]), parameters.log_weights])


def _marginal(points: Points, hyper: Hyper, widths: tuple[int, ...]) -> Callable[[Position], tuple[Array, Position]]:
    """Return a function that gives the log density of a position, and its gradient."""
    total, dim, used = len(hyper.alpha), points.shape[1] - 1, used_rows(points)
    products = map_blocks(lambda block: jnp.float32(hyper.products(block)), hyper.BLOCK, used, points)
    widths = (*(width for width in widths if width < total), total)
    narrowest = jnp.sum(np.array(widths) <= jnp.arange(total).max(where=hyper.alpha > 0, initial=0))

    def expect(width: int, forms: Array) -> tuple[Array, Array]:
        def add(block: Array) -> tuple[Array, Array]:
            shares, densities = label_weights(block.T, forms[:width], dim, jnp.float32(hyper.log_sign))
            return (shares @ block).astype(float), jnp.sum(densities * block[:, -1], dtype=float)

        sums, density = sum_blocks(add, hyper.BLOCK, used, products)
        return jnp.pad(sums[:width] + sums[width:] * np.r_[1, [-1] * dim, 1], ((0, total - width), (0, 0))), density

    def density(position: Position) -> tuple[Array, Position]:
        (forms, prior), pull_back = jax.vjp(functools.partial(linear_forms, hyper), position)
        sums, value = lax.switch(narrowest, [functools.partial(expect, w) for w in widths], jnp.float32(forms))
        return prior + value, pull_back((sums, jnp.ones(())))[0]

    return density
