"""Reverse the sign of every window in a cluster at once."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from .conjugate import Hyper, Labels, Scatters, log_evidence, mirror


def sign_flip(key: Array, hyper: Hyper, labels: Labels, sums: Scatters) -> tuple[Labels, Scatters]:
    """Draw each cluster's orientation from its two options, and return the new labels and their `moments`.

    With a prior mean of zero and a fair sign the two are equally likely, and this is an exact symmetry.
    """
    total = len(sums)
    shadow, cluster = jnp.divmod(labels, total)
    kept, flipped = log_evidence(hyper, jnp.stack([sums, mirror(sums)]))
    signs = jax.ops.segment_sum(hyper.log_sign[1 - shadow] - hyper.log_sign[shadow], cluster, total)
    flips = jax.random.uniform(key, (total,)) < jax.nn.sigmoid(flipped - kept + signs)
    return cluster + total * (shadow ^ flips[cluster]), jnp.where(flips[:, None, None], mirror(sums), sums)
