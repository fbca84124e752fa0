"""Redraw all the signs in each cluster together, by a Hamiltonian move on the axis that divides them.

In a large cluster near the origin the signs and the mean hold each other in place, and single windows turn the mean
only by slow diffusion. Given the clusters, the signs enter the collapsed density through (1 - |m|^2)^(-nu/2), where
m is the cluster's signed sum, whitened by the sign-free part of its scatter. That is the mean of exp(h . m) over

    t ~ Gamma(nu / 2),    h ~ Normal(0, 2 t I),

and given h the signs are independent. So: draw t and h given the signs, move h with the signs summed out, and draw
the signs given h. Because t follows |h| closely, the move holds fixed its ratio to its mode, not t itself.

Every direction along which a cluster happens to look two-humped is a mode of h. To pass between them, the trajectory
speeds up through its first half and slows down as much through its second: tempering, as in Neal's *MCMC Using
Hamiltonian Dynamics*.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .conjugate import Hyper, Labels, Points, Scatters, invert

LEAPFROGS = 64
# The step is between these multiples of a Gibbs sweep's, which is about sqrt(count).
STEPS = (1.0, 4.0)
# The log of the factor by which the momentum grows in the first half is between these.
HEATS = (0.4, 1.5)
TILE = 64

type Axes = Float[Array, "cluster dim"]
type Tiles = Float[Array, "tile dim place"]


def sign_axis(key: Array, points: Points, hyper: Hyper, labels: Labels, sums: Scatters) -> Labels:
    """Return labels with the same clusters and new signs. `sums` are the labels' `moments`."""
    total, size = sums.shape[:2]
    gamma_key, normal_key, uniform_key = jax.random.split(key, 3)
    cluster, scatter = labels % total, hyper.scatter + sums
    beta, nu = scatter[:, -1, -1], hyper.nu + sums[:, -1, -1]
    whitening = invert(jnp.linalg.cholesky(scatter[:, :-1, :-1])) / jnp.sqrt(beta)[:, None, None]
    signed_sum, shape = jnp.matvec(whitening, scatter[:, -1, :-1]), (nu - size + 1) / 2
    prior_sum, lean = whitening @ hyper.scatter[-1, :-1], (hyper.log_sign[0] - hyper.log_sign[1]) / 2
    tiles, owners, places = _tiled(points[:, :-1], cluster, jnp.rint(sums[:, -1, -1]).astype(jnp.int32))
    noise, momentum = jax.random.normal(normal_key, (2, total, size - 1))
    uniforms = jax.random.uniform(uniform_key, (3 * total + len(labels),))
    (spread, warmth, accept), coins = uniforms[: 3 * total].reshape(3, total, 1), uniforms[3 * total :]

    def mode(axes: Axes) -> Array:
        return (shape + jnp.sqrt(shape**2 + jnp.vecdot(axes, axes))) / 2

    t = jax.random.gamma(gamma_key, nu / 2) / (1 - jnp.vecdot(signed_sum, signed_sum))
    start = 2 * t[:, None] * signed_sum + jnp.sqrt(2 * t)[:, None] * noise
    ratio = t / mode(start)

    def without_windows(axes: Axes) -> Array:
        t = ratio * mode(axes)
        return t - shape * jnp.log(t) + jnp.vecdot(axes, axes) / (4 * t) - jnp.vecdot(axes, prior_sum)

    def fields(axes: Axes, tiles: Tiles) -> Float[Array, "tile place"]:
        return jnp.vecmat(jnp.vecmat(axes, whitening).astype(tiles.dtype)[owners], tiles)

    def energy(axes: Axes, momentum: Axes) -> Array:
        field = fields(axes, tiles)
        windows = jnp.logaddexp(hyper.log_sign[0] + field, hyper.log_sign[1] - field).sum(1)
        return without_windows(axes) - jax.ops.segment_sum(windows, owners, total) + jnp.vecdot(momentum, momentum) / 2

    step = jnp.sqrt(nu)[:, None] * STEPS[0] * (STEPS[1] / STEPS[0]) ** spread
    heat = jnp.exp((HEATS[0] + (HEATS[1] - HEATS[0]) * warmth) / LEAPFROGS)
    # Any force that depends on the axes alone keeps the move exact, so single precision will do for it.
    rough = jnp.float32(tiles)

    def leapfrog(index: Array, state: tuple[Axes, Axes]) -> tuple[Axes, Axes]:
        gain = jnp.where(index < LEAPFROGS // 2, heat, 1 / heat)
        axes = state[0] + step / 2 * gain * state[1]
        pulls = jnp.matvec(rough, jnp.tanh(fields(axes, rough) + jnp.float32(lean)))
        pull = jnp.matvec(whitening, jax.ops.segment_sum(pulls, owners, total))
        momentum = gain * state[1] + step * (pull - jax.grad(lambda axes: without_windows(axes).sum())(axes))
        return axes + step / 2 * momentum, gain * momentum

    end = jax.lax.fori_loop(0, LEAPFROGS, leapfrog, (start, momentum))
    before, after = jax.vmap(energy)(*map(jnp.stack, zip((start, momentum), end, strict=True)))
    axes = jnp.where(jnp.log(accept) < (before - after)[:, None], end[0], start)
    return cluster + total * (2 * coins - 1 >= jnp.tanh(fields(axes, tiles).ravel()[places] + lean))


def _tiled(
    scores: Float[Array, "window dim"], cluster: Labels, counts: Int[Array, " cluster"]
) -> tuple[Tiles, Int[Array, " tile"], Int[Array, " window"]]:
    """Lay the windows out in tiles of one cluster each, filled up with zeros, which add nothing to the energy.

    Also returns each tile's cluster, and each window's place among the tiles.
    """
    (windows, dim), spare = scores.shape, -counts % TILE
    tiles, order = windows // TILE + len(counts), jnp.argsort(cluster)
    places = jnp.zeros_like(cluster).at[order].set(np.arange(windows, dtype=np.int32))
    places += (jnp.cumsum(spare) - spare)[cluster]
    laid_out = jnp.zeros((tiles * TILE, dim)).at[places].set(scores).reshape(tiles, TILE, dim).mT
    return laid_out, jnp.zeros(tiles, cluster.dtype).at[places // TILE].set(cluster), places
