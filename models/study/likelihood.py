"""The Gaussian likelihood with each person's and each recording's own effects integrated out."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


def log_marginal(
    residual: Float[Array, "outcome slot take person"],
    variance: Float[Array, "outcome slot take person"],
    seen: Bool[Array, "outcome slot take person"],
    columns: Float[Array, "own slot take person"],
    own_variance: Float[Array, "own outcome"],
    take_variance: Float[Array, " outcome"] | None,
) -> Float[Array, " outcome"]:
    """The log density of residuals that sum three normal parts: a person's effect of each column, a take's
    shift, and an observation's own deviation.

    By Woodbury's identity only a system as large as a person's number of effects is solved. Those are few, so
    the elimination is written out: LAPACK would be called once for every person and outcome.
    """
    weight = seen / variance
    vectors = jnp.concatenate([jnp.broadcast_to(columns[:, None], (len(columns), *weight.shape)), residual[None]])
    total = (seen * jnp.log(2 * jnp.pi * variance)).sum((1, 2, 3))
    weighted = weight * vectors
    if take_variance is not None:
        prior = take_variance[:, None, None, None]
        pivot = 1 + prior * weight.sum(1, keepdims=True)
        weighted -= weight * weighted.sum(2, keepdims=True) * prior / pivot
        total += jnp.log(pivot).sum((1, 2, 3))
    system = (weighted[:, None] * vectors).sum((3, 4))
    for prior in own_variance[..., None]:
        pivot = 1 + prior * system[0, 0]
        system = system[1:, 1:] - system[1:, :1] * system[:1, 1:] * prior / pivot
        total += jnp.log(pivot).sum(1)
    return -0.5 * (total + system[0, 0].sum(1))
