"""Every label at once, given the weights, means and covariances: one matrix product over quadratic features."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..blocks import map_blocks
from .conjugate import Hyper, Labels, Parameters, Points, Scatters, log_determinant, used_rows

NEVER = -1e9  # not -inf, which the zeros that fill a block would turn into NaN


def gaussian_forms(parameters: Parameters) -> Scatters:
    """Return Q for each cluster such that p' Q p is log(weight * density) at the augmented point p."""
    root, dim = parameters.root, parameters.mean.shape[1]
    whitening = jnp.concatenate([root, -root @ parameters.mean[..., None]], axis=-1)
    constant = jnp.maximum(parameters.log_weights, NEVER) + (log_determinant(root) - dim * np.log(2 * np.pi)) / 2
    corner = np.arange(dim + 1) == dim
    return jnp.where(np.outer(corner, corner), constant[:, None, None], 0) - whitening.mT @ whitening / 2


def label_weights(
    products: Float[Array, "pair window"], forms: Float[Array, "cluster pair"], dim: int, log_sign: Float[Array, "2"]
) -> tuple[Float[Array, "label window"], Float[Array, " window"]]:
    """Return each window's probability of each label, and its log density with the label summed out.

    The windows run along the last axis, so that the sums and maxima over labels are vectorised.
    """
    odd, direct = slice(-dim - 1, -1), forms @ products
    logits = jnp.vstack([direct + log_sign[0], direct - 2 * forms[:, odd] @ products[odd] + log_sign[1]])
    best = logits.max(0)
    relative = jnp.exp(jnp.float32(logits - best))
    whole = relative.sum(0)
    return relative / whole, best + jnp.log(whole)


def vectorised_sweep(
    key: Array, points: Points, hyper: Hyper, parameters: Parameters
) -> tuple[Labels, Float[Array, " window"]]:
    """Return new labels, and each window's log density given the parameters."""
    forms, dim = hyper.pack(gaussian_forms(parameters)), points.shape[1] - 1

    def draw(block: Points, rows: Array) -> tuple[Labels, Array]:
        probabilities, densities = label_weights(hyper.products(block).T, forms, dim, hyper.log_sign)
        # A GPU would otherwise round this product to ten bits.
        totals = jnp.matmul(np.tri(len(probabilities), dtype=np.float32), probabilities, precision="highest")
        uniforms = 1 - jax.random.uniform(jax.random.fold_in(key, rows[0]), (len(block),), jnp.float32)
        return jnp.sum(totals[:-1] < uniforms * totals[-1], axis=0, dtype=jnp.int32), densities

    return map_blocks(draw, hyper.BLOCK, used_rows(points), points, jnp.arange(len(points), dtype=jnp.int32))
