"""Where a chain's labels start."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from .conjugate import Hyper, Labels

ROUNDS = 10


def uniform_labels(key: Array, scores: Float[Array, "window dim"], hyper: Hyper) -> Labels:
    """The paper's start."""
    total, uniforms = len(hyper.alpha), jax.random.uniform(key, (2, len(scores)))
    return (uniforms[0] * total).astype(jnp.int32) + total * (uniforms[1] < jnp.exp(hyper.log_sign[1]))


def kmeans_labels(key: Array, scores: Float[Array, "window dim"], hyper: Hyper) -> Labels:
    """K-means from random windows, with each centre's reverse as its shadow.

    From random signs every mean starts at zero. In many dimensions a cluster can then settle on a wrong axis for its
    signs, or break into fragments, and stay so for the whole run.
    """
    total = len(hyper.alpha)
    barred = jnp.repeat(jnp.where(jnp.isfinite(hyper.log_sign), 0, -jnp.inf), total)

    def improve(centres: Float[Array, "cluster dim"], _: None) -> tuple[Array, Labels]:
        both = jnp.vstack([centres, -centres])
        labels = jnp.argmax(scores @ both.T - jnp.square(both).sum(1) / 2 + barred, axis=1)
        signed = jnp.column_stack([jnp.where(labels[:, None] < total, scores, -scores), jnp.ones(len(scores))])
        sums = jax.ops.segment_sum(signed, labels % total, total)
        return sums[:, :-1] / jnp.maximum(sums[:, -1:], 1), labels

    seeds = (jax.random.uniform(key, (total,)) * len(scores)).astype(jnp.int32)
    return jax.lax.scan(improve, scores[seeds], length=ROUNDS)[1][-1]
