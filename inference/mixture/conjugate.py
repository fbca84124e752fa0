"""The algebra that the mixture's kernels share.

A window x with sign s is the augmented point (s x, 1). The normal-inverse-Wishart posterior of a cluster is then
one matrix, its *scatter*: the prior's plus the outer product of each of its points,

    [[Psi_n + beta_n m_n m_n', beta_n m_n], [beta_n m_n', beta_n]]       (eqs. 8 to 11).

Its determinant is beta_n |Psi_n|, and adding or removing a point is a rank-one update. A *label* is the paper's:
k for cluster k, and K + k for its shadow.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, Int

from ..blocks import sum_blocks

type Points = Float[Array, "window dim+1"]
type Labels = Int[Array, " window"]
type Scatters = Float[Array, "*cluster dim+1 dim+1"]


class Hyper(NamedTuple):
    alpha: Float[Array, " cluster"]
    """Zero for a cluster that is only padding."""
    scatter: Float[Array, "dim+1 dim+1"]
    nu: Float[Array, ""]
    log_sign: Float[Array, "2"]
    """The prior log probabilities of a cluster itself and of its shadow."""

    BLOCK = 4096  # pyright: ignore[reportAssignmentType]

    def products(self, points: Float[Array, "*window dim+1"]) -> Float[Array, "*window pair"]:
        """Each point's `pairs` multiplied, so that a quadratic form or a scatter is one matrix product.

        They are cheaper to make again than to fetch from main memory, so they are never kept for a whole large stratum.
        """
        return jnp.concatenate([points[..., i : i + 1] * points[..., : i + 1] for i in range(points.shape[-1])], -1)

    def pack(self, matrix: Scatters) -> Float[Array, "*cluster pair"]:
        """Return w such that `products(p) @ w` is p' matrix p for each point p."""
        rows, columns = pairs(len(self.scatter))
        return matrix[..., rows, columns] * np.where(rows == columns, 1, 2).astype(np.int8)

    def unpack(self, sums: Float[Array, "*cluster pair"]) -> Scatters:
        """The scatter of some points, from the sum of their `products`."""
        index, (rows, columns) = np.zeros(self.scatter.shape, np.int32), pairs(len(self.scatter))
        index[rows, columns] = index[columns, rows] = np.arange(len(rows))
        return sums[..., index]


class SphericalHyper(Hyper):
    """With one variance a cluster, only a scatter's trace counts, and the inverse gamma's shape is dim * nu / 2."""

    BLOCK = 256

    def products(self, points: Float[Array, "*window dim+1"]) -> Float[Array, "*window pair"]:
        return jnp.concatenate([jnp.square(points[..., :-1]).sum(-1, keepdims=True), points], -1)

    def pack(self, matrix: Scatters) -> Float[Array, "*cluster pair"]:
        return jnp.concatenate([matrix[..., 0, :1], 2 * matrix[..., -1, :-1], matrix[..., -1, -1:]], -1)

    def unpack(self, sums: Float[Array, "*cluster pair"]) -> Scatters:
        dim = len(self.scatter) - 1
        last = np.arange(dim + 1) == dim
        border = jnp.where(last[:, None], sums[..., None, 1:], last * sums[..., 1:, None])
        return border + sums[..., :1, None] * np.diag(~last / dim)


class Parameters(NamedTuple):
    log_weights: Float[Array, " cluster"]
    mean: Float[Array, "cluster dim"]
    root: Float[Array, "cluster dim dim"]
    """Lower triangular, with root' root the precision: the inverse of the covariance's Cholesky factor."""


def pairs(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The lower triangle of a matrix. Its last `size - 1` entries but one are those that a sign changes."""
    rows, columns = np.tril_indices(size)
    return rows.astype(np.int32), columns.astype(np.int32)


def augment(scores: Float[Array, "window dim"]) -> Points:
    return jnp.pad(scores, ((0, 0), (0, 1)), constant_values=1)


def used_rows(points: Points) -> Array:
    """How many rows there are before the padding, whose rows are zeros."""
    return jnp.arange(1, len(points) + 1, dtype=jnp.int32).max(where=points[:, -1] > 0, initial=1)


def prior_scatter(mean: Float[Array, " dim"], beta: Float[Array, ""], psi: Float[Array, "dim dim"]) -> Scatters:
    point = jnp.append(mean, 1)
    return jnp.pad(psi, (0, 1)) + beta * jnp.outer(point, point)


def mirror(scatter: Scatters) -> Scatters:
    """The scatter of the same points with every sign reversed."""
    signs = np.append(np.ones(scatter.shape[-1] - 1, np.int8), np.int8(-1))
    return scatter * np.outer(signs, signs)


def moments(hyper: Hyper, points: Points, labels: Labels) -> Scatters:
    """Each cluster's sum of outer products. The last diagonal entry is its count."""

    def add(block: Points, own: Labels) -> Array:
        return jax.ops.segment_sum(hyper.products(block), own, 2 * len(hyper.alpha))

    return fold(hyper, sum_blocks(add, hyper.BLOCK, used_rows(points), points, labels))


def fold(hyper: Hyper, by_label: Float[Array, "label pair"]) -> Scatters:
    """From each label's sum of `products` to each cluster's `moments`."""
    own, shadow = jnp.split(hyper.unpack(by_label), 2)
    return own + mirror(shadow)


def centre_and_spread(scatter: Scatters) -> tuple[Float[Array, "cluster dim"], Float[Array, "cluster dim dim"]]:
    """Each cluster's m_n and Psi_n."""
    centre = scatter[:, -1, :-1] / scatter[:, -1:, -1]
    return centre, scatter[:, :-1, :-1] - scatter[:, :-1, -1:] * centre[:, None, :]


def log_determinant(cholesky: Scatters) -> Float[Array, " *cluster"]:
    return 2 * jnp.log(jnp.diagonal(cholesky, axis1=-2, axis2=-1)).sum(-1)


def invert(triangle: Scatters) -> Scatters:
    return solve_triangular(triangle, jnp.broadcast_to(jnp.eye(triangle.shape[-1]), triangle.shape), lower=True)


def log_evidence(hyper: Hyper, sums: Scatters) -> Float[Array, " *cluster"]:
    """The log density of each cluster's points, with its mean and covariance integrated out."""
    dim = len(hyper.scatter) - 1
    with_empty = jnp.concatenate([jnp.zeros_like(hyper.scatter)[None], sums.reshape(-1, dim + 1, dim + 1)])
    if isinstance(hyper, SphericalHyper):
        count, psi = with_empty[:, -1, -1], centre_and_spread(hyper.scatter + with_empty)[1]
        shape, log_beta = dim * (hyper.nu + count) / 2, jnp.log(hyper.scatter[-1, -1] + count)
        terms = gammaln(shape) - dim / 2 * (count * np.log(np.pi) + log_beta) - shape * jnp.log(jnp.linalg.trace(psi))
        return (terms[1:] - terms[0]).reshape(sums.shape[:-2])
    count, log_det = with_empty[:, -1, -1], log_determinant(jnp.linalg.cholesky(hyper.scatter + with_empty))
    nu, log_beta = hyper.nu + count, jnp.log(hyper.scatter[-1, -1] + count)
    log_gamma = gammaln((nu[:, None] - np.arange(dim)) / 2).sum(-1)
    terms = log_gamma - dim / 2 * (count * np.log(np.pi) + log_beta) - nu / 2 * (log_det - log_beta)
    return (terms[1:] - terms[0]).reshape(sums.shape[:-2])


def log_partition(alpha: Float[Array, " cluster"], counts: Float[Array, " cluster"]) -> Float[Array, ""]:
    """The log probability of the windows' clusters, with Dirichlet weights integrated out."""
    before, added = jnp.append(jnp.where(alpha > 0, alpha, 1), alpha.sum()), jnp.append(counts, counts.sum())
    terms = gammaln(before + added) - gammaln(before)
    return terms[:-1].sum() - terms[-1]


def predictive_constants(hyper: Hyper, windows: int) -> Float[Array, " count"]:
    """The part of a cluster's log predictive density that depends only on its count, for every count."""
    dim, count = len(hyper.scatter) - 1, jnp.arange(windows + 1)
    nu, beta = hyper.nu + count, hyper.scatter[-1, -1] + count
    gammas = gammaln((nu + 1) / 2) - gammaln((nu + 1 - dim) / 2)
    return gammas + (nu - dim) / 2 * jnp.log1p(1 / beta) + jnp.log(beta + 1) / 2


def draw_log_weights(key: Array, alpha: Float[Array, " cluster"], sums: Scatters) -> Float[Array, " cluster"]:
    return jax.nn.log_softmax(jax.random.loggamma(key, alpha + sums[:, -1, -1]))


def draw_parameters(key: Array, hyper: Hyper, sums: Scatters) -> Parameters:
    """Draw the weights, means and covariances given the labels, by Bartlett's decomposition."""
    gamma_key, normal_key = jax.random.split(key)
    clusters, dim = len(sums), len(hyper.scatter) - 1
    count, scatter = sums[:, -1:, -1], hyper.scatter + sums
    beta, (centre, psi) = scatter[:, -1:, -1], centre_and_spread(scatter)
    if isinstance(hyper, SphericalHyper):
        log_gamma = jax.random.loggamma(
            gamma_key, jnp.hstack([hyper.alpha[:, None] + count, dim * (hyper.nu + count) / 2])
        )
        root = jnp.sqrt(2 * jnp.exp(log_gamma[:, 1:]) / jnp.linalg.trace(psi)[:, None])
        mean = centre + jax.random.normal(normal_key, centre.shape) / (root * jnp.sqrt(beta))
        return Parameters(jax.nn.log_softmax(log_gamma[:, 0]), mean, root[..., None] * np.eye(dim))
    shapes = jnp.hstack([hyper.alpha[:, None] + count, (hyper.nu + count - dim + 1 + np.arange(dim)) / 2])
    log_gamma = jax.random.loggamma(gamma_key, shapes)
    normal = jax.random.normal(normal_key, (clusters, dim, dim))
    bartlett = jnp.tril(normal, -1) + jnp.sqrt(2 * jnp.exp(log_gamma[:, None, 1:])) * np.eye(dim)
    root = bartlett @ invert(jnp.linalg.cholesky(psi))
    noise = solve_triangular(root, jnp.diagonal(normal, axis1=1, axis2=2)[..., None], lower=True)[..., 0]
    return Parameters(jax.nn.log_softmax(log_gamma[:, 0]), centre + noise / jnp.sqrt(beta), root)
