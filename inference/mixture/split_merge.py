"""Collapsed split-merge: pick pairs of clusters at random, and deal each pair's windows out again.

A deal visits the pair's windows in a random order, and gives each a cluster and a sign from its predictive given
the windows before it (sequential allocation). It may use both clusters or one, so one move splits, merges and
rearranges. A deal's importance weight is the product of its normalising constants. Several deals run side by
side, the first of them retracing the current labels, and one is drawn by weight. That is a conditional importance
sampler, which leaves the posterior of the pair's labels invariant.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from .conjugate import Hyper, Labels, Points, invert, log_determinant, predictive_constants
from .indexing import look_up, put, take

DEALS = 8
PAIRS = 3


class Deals(NamedTuple):
    """One pair's deals. A lane is one cluster in one deal: the pair's first cluster in each, then its second."""

    inverse: Float[Array, "dim+1 dim+1 lane"]
    counts: Int[Array, " lane"]
    log_det: Float[Array, " lane"]
    log_weight: Float[Array, " deal"]


def split_merge(key: Array, points: Points, hyper: Hyper, labels: Labels) -> Labels:
    """Redeal a few separate pairs of clusters, empty ones included."""
    windows, total = len(labels), len(hyper.alpha)
    if not (pairs := min(PAIRS, total // 2)):
        return labels
    uniforms = jax.random.uniform(key, (windows + total, DEALS + 1), jnp.float32)
    matching = jnp.argsort(uniforms[windows:, -1]).astype(jnp.int32)
    place = jnp.argsort(matching).astype(jnp.int32)[labels % total]
    pair = place // 2
    order = jnp.lexsort((uniforms[:windows, -1], pair))
    starts = (pair < np.arange(pairs + 1)[:, None]).sum(1)
    # A choice is 0 or 1 for the pair's first or second cluster, plus 2 for the shadow.
    current = place % 2 + 2 * (labels // total)
    constants = predictive_constants(hyper, windows)
    cholesky = jnp.linalg.cholesky(hyper.scatter)
    root, lanes = invert(cholesky), 2 * DEALS
    empty = Deals(
        jnp.repeat((root.T @ root)[..., None], lanes, -1),
        jnp.zeros(lanes, jnp.int32),
        jnp.full(lanes, log_determinant(cholesky)),
        jnp.zeros(DEALS),
    )

    def redeal(choices: Array, plan: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        start, stop, alpha = plan

        def visit(index: Array, state: tuple[Deals, Array]) -> tuple[Deals, Array]:
            window = take(order, index)
            inputs = take(points, window), take(current, window), take(uniforms, window)[:-1]
            deals, choice = _deal(hyper, constants, alpha, state[0], *inputs)
            return deals, put(state[1], window, choice)

        deals, choices = lax.fori_loop(start, stop, visit, (empty, choices))
        return choices, deals.log_weight

    alphas = jnp.repeat(hyper.alpha[matching[: 2 * pairs]].reshape(-1, 2), DEALS, 1)
    choices, log_weights = lax.scan(redeal, jnp.tile(current[:, None], DEALS), (starts[:-1], starts[1:], alphas))
    winners = jnp.argmax(log_weights - jnp.log(-jnp.log(uniforms[windows : windows + pairs, :-1])), axis=1)
    choice = choices[np.arange(windows), winners.at[pair].get(mode="clip")]
    # A window outside the pairs has its current choice in every deal.
    return matching[2 * pair + choice % 2] + total * (choice // 2)


def _deal(
    hyper: Hyper, constants: Array, alpha: Array, deals: Deals, point: Array, current: Array, uniforms: Array
) -> tuple[Deals, Int[Array, " deal"]]:
    """Give one window a place in every deal. The barriers stop XLA from computing a logarithm once per use."""
    solved = (point @ deals.inverse.reshape(len(point), -1)).reshape(len(point), -1)
    direct = 1 + point @ solved
    mirrored = direct - 4 * solved[-1] + 4 * deals.inverse[-1, -1]
    offset = jnp.float32(look_up(constants, deals.counts) - deals.log_det / 2) + jnp.log(
        jnp.float32(alpha + deals.counts)
    )
    power = jnp.float32(hyper.nu + deals.counts + 1) / 2
    logs = lax.optimization_barrier([jnp.log(jnp.float32(ratio)) for ratio in (direct, mirrored)])
    sides = [offset + jnp.float32(prior) - power * log for prior, log in zip(hyper.log_sign, logs, strict=True)]
    scores = [half for side in lax.optimization_barrier(sides) for half in jnp.split(side, 2)]
    best = jnp.maximum(jnp.maximum(*scores[:2]), jnp.maximum(*scores[2:]))
    weights = lax.optimization_barrier([jnp.exp(score - best) for score in scores])
    totals = [sum(weights[1:count], weights[0]) for count in (1, 2, 3, 4)]
    drawn = sum(jnp.int32(total <= uniforms * totals[-1]) for total in totals[:-1])
    choice = jnp.where(np.arange(DEALS) == 0, current, drawn)
    joins, shadow = lax.optimization_barrier(
        (jnp.concatenate([choice & 1 == 0, choice & 1 == 1]), jnp.tile(choice >= 2, 2))
    )
    solved = jnp.where(shadow, solved - 2 * deals.inverse[-1], solved)
    solved, scaled = lax.optimization_barrier((solved, solved * joins / jnp.where(shadow, mirrored, direct)))
    log_det = deals.log_det + joins * jnp.where(shadow, logs[1], logs[0])
    log_weight = deals.log_weight + best + jnp.log(totals[-1])
    return Deals(deals.inverse - scaled[:, None] * solved, deals.counts + joins, log_det, log_weight), choice
