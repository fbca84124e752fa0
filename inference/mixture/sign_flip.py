"""Reverse the sign of every window in a cluster at once."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from .conjugate import Hyper, Labels, Points, Scatters, log_evidence, mirror


def sign_flip(key: Array, points: Points, hyper: Hyper, labels: Labels, sums: Scatters) -> tuple[Labels, Scatters]:
    """Draw each cluster's orientation from its two options, and return the new labels and their `moments`.

    With a prior mean of zero and a fair sign the two are equally likely, and this is an exact symmetry.
    """
    total = len(sums)
    kept, flipped = log_evidence(hyper, jnp.stack([sums, mirror(sums)]))
    own, shadows = jax.ops.segment_sum(points[:, -1], labels, 2 * total).reshape(2, total)
    signs = jnp.where(own == shadows, 0, (own - shadows) * (hyper.log_sign[1] - hyper.log_sign[0]))
    flips = jax.random.uniform(key, (total,)) < jax.nn.sigmoid(flipped - kept + signs)
    turned = jnp.arange(2 * total, dtype=labels.dtype) + total * jnp.concatenate([1 * flips, -1 * flips])
    return turned.astype(labels.dtype)[labels], jnp.where(flips[:, None, None], mirror(sums), sums)
