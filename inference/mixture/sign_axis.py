"""Redraw all the signs in each cluster together, by a Hamiltonian move on the axis that divides them.

In a large cluster near the origin the signs and the mean hold each other in place, and single windows turn the mean
only by slow diffusion. Given the clusters, the signs enter the collapsed density through (1 - |m|^2)^(-nu/2), where
m is the cluster's signed sum, whitened by the sign-free part of its scatter. That is the mean of exp(h . m) over

    t ~ Gamma(nu / 2),    h ~ Normal(0, 2 t I),

and given h the signs are independent. So: draw t and h given the signs, move h with the signs summed out, and draw
the signs given h. Because t follows |h| closely, the move holds fixed its ratio to its mode, not t itself.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from .conjugate import Hyper, Labels, Points, Scatters, invert

LEAPFROGS = 12
# The step is between these multiples of a Gibbs sweep's, which is about sqrt(count).
STEPS = (0.7, 6.0)

type Axes = Float[Array, "cluster dim"]


def sign_axis(key: Array, points: Points, hyper: Hyper, labels: Labels, sums: Scatters) -> Labels:
    """Return labels with the same clusters and new signs. `sums` are the labels' `moments`."""
    (total, size), scores = sums.shape[:2], points[:, :-1]
    gamma_key, normal_key, uniform_key = jax.random.split(key, 3)
    cluster, scatter = labels % total, hyper.scatter + sums
    beta, nu = scatter[:, -1, -1], hyper.nu + sums[:, -1, -1]
    whitening = invert(jnp.linalg.cholesky(scatter[:, :-1, :-1])) / jnp.sqrt(beta)[:, None, None]
    signed_sum, shape = jnp.matvec(whitening, scatter[:, -1, :-1]), (nu - size + 1) / 2
    noise, momentum = jax.random.normal(normal_key, (2, total, size - 1))
    spread, accept, coins = jnp.split(jax.random.uniform(uniform_key, (2 * total + len(labels),)), [total, 2 * total])

    def mode(axes: Axes) -> Array:
        return (shape + jnp.sqrt(shape**2 + jnp.vecdot(axes, axes))) / 2

    t = jax.random.gamma(gamma_key, nu / 2) / (1 - jnp.vecdot(signed_sum, signed_sum))
    start = 2 * t[:, None] * signed_sum + jnp.sqrt(2 * t)[:, None] * noise
    ratio = t / mode(start)

    def without_windows(axes: Axes) -> Array:
        t = ratio * mode(axes)
        prior = jnp.vecmat(axes, whitening) @ hyper.scatter[-1, :-1]
        return t - shape * jnp.log(t) + jnp.vecdot(axes, axes) / (4 * t) - prior

    def fields(axes: Axes) -> Float[Array, " window"]:
        return (jnp.vecmat(axes, whitening)[cluster] * scores).sum(1)

    def mean_signs(axes: Axes) -> Float[Array, " window"]:
        return jnp.tanh(fields(axes) + (hyper.log_sign[0] - hyper.log_sign[1]) / 2)

    def energy(axes: Axes, momentum: Axes) -> Array:
        windows = jnp.logaddexp(hyper.log_sign[0] + fields(axes), hyper.log_sign[1] - fields(axes))
        return without_windows(axes) - jax.ops.segment_sum(windows, cluster, total) + jnp.vecdot(momentum, momentum) / 2

    step = (jnp.sqrt(nu) * STEPS[0] * (STEPS[1] / STEPS[0]) ** spread)[:, None]

    def leapfrog(_: Array, state: tuple[Axes, Axes]) -> tuple[Axes, Axes]:
        axes = state[0] + step / 2 * state[1]
        pull = jnp.matvec(whitening, jax.ops.segment_sum(mean_signs(axes)[:, None] * scores, cluster, total))
        momentum = state[1] + step * (pull - jax.grad(lambda axes: without_windows(axes).sum())(axes))
        return axes + step / 2 * momentum, momentum

    end = jax.lax.fori_loop(0, LEAPFROGS, leapfrog, (start, momentum))
    before, after = jax.vmap(energy)(*map(jnp.stack, zip((start, momentum), end, strict=True)))
    axes = jnp.where((jnp.log(accept) < before - after)[:, None], end[0], start)
    return cluster + total * (2 * coins - 1 >= mean_signs(axes))
