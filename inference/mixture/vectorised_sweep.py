"""Every label at once, given the weights, means and covariances: one matrix product over quadratic features."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .conjugate import Labels, Parameters, Points, Scatters, log_determinant, pair_products, quadratic_weights
from .indexing import in_blocks


def gaussian_forms(parameters: Parameters) -> Scatters:
    """Return Q for each cluster such that p' Q p is log(weight * density) at the augmented point p."""
    root, dim = parameters.root, parameters.mean.shape[1]
    whitening = jnp.concatenate([root, -root @ parameters.mean[..., None]], axis=-1)
    constant = parameters.log_weights + (log_determinant(root) - dim * np.log(2 * np.pi)) / 2
    corner = np.arange(dim + 1) == dim
    return jnp.where(np.outer(corner, corner), constant[:, None, None], 0) - whitening.mT @ whitening / 2


def label_weights(
    products: Float[Array, "window pair"], parameters: Parameters, log_sign: Float[Array, "2"]
) -> tuple[Float[Array, "label window"], Float[Array, " window"]]:
    """Return each window's probability of each label, and its log density with the label summed out.

    The windows run along the last axis, so that the sums and maxima over labels are vectorised.
    """
    odd, weights = slice(-parameters.mean.shape[1] - 1, -1), quadratic_weights(gaussian_forms(parameters))
    direct = weights @ products.T
    logits = jnp.vstack([direct + log_sign[0], direct - 2 * weights[:, odd] @ products[:, odd].T + log_sign[1]])
    best = logits.max(0)
    relative = jnp.exp(jnp.float32(logits - best))
    whole = relative.sum(0)
    return relative / whole, best + jnp.log(whole)


def vectorised_sweep(
    key: Array, points: Points, parameters: Parameters, log_sign: Float[Array, "2"]
) -> tuple[Labels, Float[Array, " window"]]:
    """Return new labels, and each window's log density given the parameters."""

    def draw(block: Points, uniforms: Array) -> tuple[Labels, Array]:
        probabilities, densities = label_weights(pair_products(block), parameters, log_sign)
        # A GPU would otherwise round this product to ten bits.
        totals = jnp.matmul(np.tri(len(probabilities), dtype=np.float32), probabilities, precision="highest")
        return jnp.sum(totals[:-1] <= uniforms * totals[-1], axis=0, dtype=jnp.int32), densities

    labels, densities = in_blocks(draw, points, jax.random.uniform(key, (len(points),), jnp.float32))
    return labels.ravel()[: len(points)], densities.ravel()[: len(points)]
