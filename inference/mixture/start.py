"""Where a chain's labels start."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from .conjugate import Hyper, Labels, Points, used_rows

ROUNDS = 10


def uniform_labels(key: Array, points: Points, hyper: Hyper) -> Labels:
    """The paper's start."""
    first, second = jax.random.uniform(key, (2, len(points)))
    return jnp.int32(first * (hyper.alpha > 0).sum()) + len(hyper.alpha) * (second < jnp.exp(hyper.log_sign[1]))


def kmeans_labels(key: Array, points: Points, hyper: Hyper) -> Labels:
    """K-means from random windows, with each centre's reverse as its shadow.

    From random signs every mean starts at zero. In many dimensions a cluster can then settle on a wrong axis for its
    signs, or break into fragments, and stay so for the whole run.
    """
    total, scores = len(hyper.alpha), points[:, :-1]
    barred = jnp.where(jnp.isfinite(hyper.log_sign)[:, None] & (hyper.alpha > 0), 0, -jnp.inf).ravel()

    def improve(centres: Array, _: None) -> tuple[Array, Labels]:
        both = jnp.vstack([centres, -centres])
        labels = jnp.argmax(scores @ both.T - jnp.square(both).sum(1) / 2 + barred, axis=1)
        signed = jnp.column_stack([jnp.where(labels[:, None] < total, scores, -scores), points[:, -1]])
        sums = jax.ops.segment_sum(signed, labels % total, total)
        return sums[:, :-1] / jnp.maximum(sums[:, -1:], 1), labels

    seeds = jnp.int32(jax.random.uniform(key, (total,)) * used_rows(points))
    return jax.lax.scan(improve, scores[seeds], length=ROUNDS)[1][-1]
