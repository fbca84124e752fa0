"""Warm-up only: dissolve the large clusters that the posterior would rather be without.

A chain starts with too many clusters. In many dimensions a surplus one of some hundreds of windows can outlast any
run, although the posterior is hundreds of nats against it, because its neighbours have grown round it and no move
on one window or one pair can undo that. Every chain may keep the same one, so R-hat does not show it.

Each large cluster in turn is therefore left out, the others are refitted by EM, and the evidence of the two modes is
compared. This is a search, not a move that keeps the posterior. Small clusters and their windows take no part.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.scipy.special import entr, xlogy
from jaxtyping import Array, Bool, Float

from ..blocks import sum_blocks
from .conjugate import (
    Hyper,
    Labels,
    Parameters,
    Points,
    Scatters,
    centre_and_spread,
    fold,
    invert,
    log_evidence,
    log_partition,
)
from .vectorised_sweep import NEVER, gaussian_forms, label_weights, vectorised_sweep

ROUNDS = 24
# A difference in evidence is estimated to within some tens of nats, and a dissolved cluster seldom comes back.
MARGIN = 30
WINDOWS_PER_DIMENSION = 4


class Mode(NamedTuple):
    kept: Bool[Array, " cluster"]
    sums: Scatters
    log_evidence: Float[Array, ""]


def prune(key: Array, points: Points, hyper: Hyper, labels: Labels, sums: Scatters) -> Labels:
    """Try leaving out each large cluster, the smallest first. If none is better left out, the labels stay."""
    total, size = len(hyper.alpha), points.shape[1]
    large = sums[:, -1, -1] >= WINDOWS_PER_DIMENSION * size
    taking_part = large[labels % total]
    # The first turn leaves out no cluster, and gives the evidence to beat.
    turns = jnp.append(total, jnp.argsort(jnp.where(large, sums[:, -1, -1], jnp.inf)))

    def attempt(turn: Array, best: Mode) -> Mode:
        start = best._replace(kept=best.kept & (jnp.arange(total) != turns[turn]))
        found = lax.fori_loop(0, ROUNDS, lambda _, mode: _improve(points, taking_part, hyper, mode), start)
        return lax.cond(
            start.kept.any() & (found.log_evidence > best.log_evidence + MARGIN), lambda: found, lambda: best
        )

    best = lax.fori_loop(0, large.sum() + 1, attempt, Mode(large, sums, jnp.asarray(-jnp.inf)))
    redrawn = vectorised_sweep(key, points, hyper, _fitted(hyper, best))[0]
    return jnp.where(taking_part & (best.kept != large).any(), redrawn, labels)


def _fitted(hyper: Hyper, mode: Mode) -> Parameters:
    count, (centre, psi) = mode.sums[:, -1, -1], centre_and_spread(hyper.scatter + mode.sums)
    root = invert(jnp.linalg.cholesky(psi / (hyper.nu + count)[:, None, None]))
    return Parameters(jnp.where(mode.kept, jnp.log(hyper.alpha + count), NEVER), centre, root)


def _improve(points: Points, taking_part: Bool[Array, " window"], hyper: Hyper, mode: Mode) -> Mode:
    """One round of EM. The evidence is the variational bound, plus an estimate of how far short that falls.

    The bound takes the parameters to be as well known as if the labels were. Where the labels hold back a share f of
    the information on a parameter, its posterior is wider by 1 / sqrt(1 - f). A cluster's f is taken to be the chance
    that one of its windows would be drawn elsewhere.
    """
    forms, total = hyper.pack(gaussian_forms(_fitted(hyper, mode))), len(hyper.alpha)

    def expect(block: Points, counted: Array) -> tuple[Array, Array, Array]:
        products = hyper.products(block)
        shares = label_weights(products.T, forms, block.shape[1] - 1, hyper.log_sign)[0] * counted
        return shares @ products, entr(shares).sum(dtype=float), jnp.square(shares[:total] + shares[total:]).sum(1)

    packed, entropy, staying = sum_blocks(expect, hyper.BLOCK, len(points), points, taking_part)
    sums, signs = fold(hyper, packed), packed[:, -1].reshape(2, total).sum(1)
    count = sums[:, -1, -1]
    bound = log_evidence(hyper, sums).sum() + log_partition(hyper.alpha, count) + entropy
    shortfall = -packed.shape[1] / 2 * jnp.log((staying + 1) / (count + 1)).sum()
    return Mode(mode.kept, sums, bound + xlogy(signs, jnp.exp(hyper.log_sign)).sum() + shortfall)
