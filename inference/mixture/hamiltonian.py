"""Hamiltonian Monte Carlo on round clusters' weights, means and variances, with every label summed out.

Where clusters overlap, the labels and the parameters hold each other in place, and Gibbs moves carry a boundary only by
diffusion. This move does not see the labels, which must be drawn again after it. The gradient is that of the
complete-data density at its expected sums, so a leapfrog costs one E-step of EM.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from .conjugate import Hyper, Parameters, Points, Scatters, centre_and_spread
from .indexing import in_blocks, take, used_blocks
from .vectorised_sweep import NEVER, label_weights

type Position = Float[Array, "cluster dim+2"]
"""Each cluster's mean, its log variance, and its log weight up to a constant that they share."""

# Steps of this over the fourth root of the number of parameters are accepted about four times in five.
STEP = 1.9
# The E-step is compiled for these numbers of clusters too, so that padding to more costs little.
WIDTHS = (6, 8, 12)


def scales(hyper: Hyper, sums: Scatters) -> Position:
    """The posterior's standard deviations given these labels. As step sizes they must be fixed once warm-up is over."""
    dim, count, scatter = sums.shape[-1] - 1, sums[:, -1, -1], hyper.scatter + sums
    shape = dim * (hyper.nu + count) / 2
    mean = jnp.linalg.trace(centre_and_spread(scatter)[1]) / (2 * shape * scatter[:, -1, -1])
    variances = jnp.column_stack([*[mean] * dim, 1 / shape, 1 / (hyper.alpha + count)])
    return jnp.sqrt(jnp.where(hyper.alpha[:, None] > 0, variances, 0))


def linear_forms(hyper: Hyper, position: Position) -> tuple[Float[Array, "cluster dim+2"], Array]:
    """Return the weights of a window's `products` in each cluster's log density, and the position's log prior."""
    mean, log_variance, used = position[:, :-2], position[:, -2], hyper.alpha > 0
    log_weights, log_volume = (
        jax.nn.log_softmax(jnp.where(used, position[:, -1], NEVER)),
        mean.shape[1] / 2 * log_variance,
    )
    forms = (
        jnp.column_stack([-jnp.ones(len(mean)), 2 * mean, -jnp.vecdot(mean, mean)])
        * jnp.exp(-log_variance)[:, None]
        / 2
    )
    pseudo = jnp.append(jnp.trace(hyper.scatter[:-1, :-1]), hyper.scatter[-1])
    prior = forms @ pseudo + hyper.alpha * log_weights - (hyper.nu + 1) * log_volume
    return forms.at[:, -1].add(log_weights - log_volume), prior.sum(where=used)


def hamiltonian(
    key: Array, points: Points, hyper: Hyper, parameters: Parameters, scale: Position, leapfrogs: int | Array
) -> Parameters:
    (total, dim), used = parameters.mean.shape, hyper.alpha > 0
    blocks, count = (
        in_blocks(lambda block: jnp.float32(hyper.products(block)).T, hyper, points),
        used_blocks(hyper, points),
    )
    widths = [width for width in WIDTHS if width < total] + [total]
    narrowest = jnp.sum(np.array(widths) <= jnp.arange(total).max(where=used, initial=0))

    def expect(width: int, forms: Array) -> tuple[Array, Array]:
        def add(index: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            products = take(blocks, index)
            shares, densities = label_weights(products, forms[:width], dim, jnp.float32(hyper.log_sign))
            return sums[0] + shares @ products.T, sums[1] + jnp.sum(densities * products[-1], dtype=float)

        sums, density = lax.fori_loop(0, count, add, (jnp.zeros((2 * width, dim + 2)), jnp.zeros(())))
        return jnp.pad(sums[:width] + sums[width:] * np.r_[1, [-1] * dim, 1], ((0, total - width), (0, 0))), density

    def leapfrog(index: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        """The first turn only finds the force where the trajectory starts."""
        position, momentum, first, _ = state
        position += (index > 0) * step * momentum
        (forms, prior), pull_back = jax.vjp(functools.partial(linear_forms, hyper), position)
        sums, density = lax.switch(narrowest, [functools.partial(expect, w) for w in widths], jnp.float32(forms))
        kick = jnp.where((index == 0) | (index == leapfrogs), 0.5, 1) * step * pull_back((sums, jnp.ones(())))[0]
        return position, momentum + kick, jnp.where(index == 0, prior + density, first), prior + density

    normal_key, uniform_key = jax.random.split(key)
    momentum, (jitter, coin) = jax.random.normal(normal_key, scale.shape), jax.random.uniform(uniform_key, (2,))
    step = scale * STEP * (0.7 + jitter / 2) / (used.sum() * (dim + 2)) ** 0.25
    start = jnp.column_stack([parameters.mean, -2 * jnp.log(parameters.root[:, 0, 0]), parameters.log_weights])
    end, final, before, after = lax.fori_loop(0, leapfrogs + 1, leapfrog, (start, momentum, *jnp.zeros(2)))
    end = jnp.where(jnp.log(coin) < after - before + jnp.sum(momentum**2 - final**2) / 2, end, start)
    root = jnp.exp(-end[:, dim, None, None] / 2) * np.eye(dim)
    return Parameters(jax.nn.log_softmax(jnp.where(used, end[:, -1], NEVER)), end[:, :dim], root)
