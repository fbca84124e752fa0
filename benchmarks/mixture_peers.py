"""Other samplers of the shadow mixture's posterior under the paper's prior, for scores with a mean square of 1.

Each returns labels (draw, window), with k for cluster k and K + k for its shadow.
"""

import math

import jax
import jax.numpy as jnp
import numba
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS
from scipy.special import gammaln

from shigusa.inference.mixture.conjugate import Hyper, Parameters, augment
from shigusa.inference.mixture.vectorised_sweep import gaussian_forms, label_weights, vectorised_sweep

CLUSTERS, ALPHA, EXTRA_DOF = 20, 0.1, 2.0


def paper_hyper(dim: int) -> Hyper:
    return Hyper(jnp.full(CLUSTERS, ALPHA), jnp.eye(dim + 1), jnp.asarray(dim + EXTRA_DOF), jnp.log(jnp.full(2, 0.5)))


def numba_algorithm1(scores: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
    """Algorithm 1 with rank-one updates, compiled."""
    labels = np.random.default_rng(seed).integers(2 * CLUSTERS, size=len(scores))
    return _compiled(np.ascontiguousarray(scores), sweeps, seed, labels)


@numba.njit(fastmath=True, inline="always")
def _offset(count: float, log_det: float, dim: int) -> float:
    nu, beta = dim + EXTRA_DOF + count, 1 + count
    gammas = math.lgamma((nu + 1) / 2) - math.lgamma((nu + 1 - dim) / 2)
    return math.log(ALPHA + count) + gammas + dim / 2 * math.log(beta / (beta + 1)) - log_det / 2


@numba.njit(fastmath=True, nogil=True)
def _compiled(scores: np.ndarray, sweeps: int, seed: int, labels: np.ndarray) -> np.ndarray:
    np.random.seed(seed)
    windows, dim = scores.shape
    history = np.empty((sweeps, windows), np.int8)
    # The cluster is the last axis, so that the loops over it are vectorised.
    precision, mean, pulled = np.zeros((dim, dim, CLUSTERS)), np.zeros((CLUSTERS, dim)), np.zeros((dim, CLUSTERS))
    count, log_det, own = np.zeros(CLUSTERS), np.zeros(CLUSTERS), np.zeros(CLUSTERS)
    offset = np.full(CLUSTERS, _offset(0.0, 0.0, dim))
    gap, solved, square, cross = np.empty(dim), np.empty(dim), np.empty(CLUSTERS), np.empty(CLUSTERS)
    weights = np.empty(2 * CLUSTERS)
    for i in range(dim):
        precision[i, i] = 1

    def update(n: int, change: float) -> None:
        k, sign, distance = labels[n] % CLUSTERS, 1 - 2 * (labels[n] // CLUSTERS), 0.0
        beta = 1 + count[k]
        for i in range(dim):
            gap[i] = sign * scores[n, i] - mean[k, i]
            mean[k, i] += change * gap[i] / (beta + change)
        for i in range(dim):
            total = 0.0
            for j in range(dim):
                total += precision[i, j, k] * gap[j]
            solved[i] = total
            distance += total * gap[i]
        gain = change * beta / (beta + change)
        step, own[k] = gain / (1 + gain * distance), 0
        for i in range(dim):
            total = 0.0
            for j in range(dim):
                precision[i, j, k] -= step * solved[i] * solved[j]
                total += precision[i, j, k] * mean[k, j]
            pulled[i, k] = total
            own[k] += total * mean[k, i]
        count[k] += change
        log_det[k] += math.log(1 + gain * distance)
        offset[k] = _offset(count[k], log_det[k], dim)

    for n in range(windows):
        update(n, 1.0)
    for sweep in range(sweeps):
        for n in range(windows):
            update(n, -1.0)
            square[:], cross[:] = own, 0
            for i in range(dim):
                for k in range(len(cross)):
                    cross[k] += 2 * scores[n, i] * pulled[i, k]
                for j in range(i + 1):
                    product = scores[n, i] * scores[n, j] * (1 if i == j else 2)
                    for k in range(len(square)):
                        square[k] += product * precision[i, j, k]
            for k in range(CLUSTERS):
                shrink, power = (1 + count[k]) / (2 + count[k]), (dim + EXTRA_DOF + count[k] + 1) / 2
                weights[k] = offset[k] - power * math.log(1 + shrink * (square[k] - cross[k]))
                weights[CLUSTERS + k] = offset[k] - power * math.log(1 + shrink * (square[k] + cross[k]))
            best, total = weights.max(), 0.0
            for k in range(2 * CLUSTERS):
                total += math.exp(weights[k] - best)
                weights[k] = total
            labels[n] = np.searchsorted(weights[:-1], np.random.random() * total)
            update(n, 1.0)
        history[sweep] = labels
    return history


def numpy_algorithm1(scores: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
    """The same chain in NumPy: a Python loop over windows, vectorised over clusters, with rank-one updates."""
    rng, (windows, dim) = np.random.default_rng(seed), scores.shape
    labels, history = rng.integers(2 * CLUSTERS, size=windows), []
    precision, mean = np.tile(np.eye(dim), (CLUSTERS, 1, 1)), np.zeros((CLUSTERS, dim))
    count, log_det, signs = np.zeros(CLUSTERS), np.zeros(CLUSTERS), np.array([1, -1])

    def update(n: int, change: int) -> None:
        side, k = divmod(labels[n], CLUSTERS)
        gap, beta = signs[side] * scores[n] - mean[k], 1 + count[k]
        solved, gain = precision[k] @ gap, change * beta / (beta + change)
        ratio = 1 + gain * gap @ solved
        precision[k] -= gain / ratio * np.outer(solved, solved)
        mean[k] += change * gap / (beta + change)
        count[k] += change
        log_det[k] += np.log(ratio)

    for n in range(windows):
        update(n, 1)
    for _ in range(sweeps):
        for n in range(windows):
            update(n, -1)
            gaps, nu = signs[:, None] * scores[n] - mean[:, None], dim + EXTRA_DOF + count
            shrink, distance = (1 + count) / (2 + count), (gaps @ precision * gaps).sum(-1).T
            offset = np.log(ALPHA + count) + gammaln((nu + 1) / 2) - gammaln((nu + 1 - dim) / 2)
            logits = offset + (dim * np.log(shrink) - log_det - (nu + 1) * np.log1p(shrink * distance)) / 2
            labels[n] = np.argmax(logits.ravel() + rng.gumbel(size=2 * CLUSTERS))
            update(n, 1)
        history.append(labels.copy())
    return np.array(history)


def _summed_out(scores: jax.Array) -> None:
    dim = scores.shape[1]
    weights = numpyro.sample("weights", dist.Dirichlet(jnp.full(CLUSTERS, ALPHA)))
    with numpyro.plate("component", CLUSTERS):
        factor = numpyro.sample("factor", dist.InverseWishartCholesky(dim + EXTRA_DOF, jnp.eye(dim)))
        mean = numpyro.sample("mean", dist.MultivariateNormal(jnp.zeros(dim), scale_tril=factor))
    root = numpyro.deterministic(
        "root", jax.scipy.linalg.solve_triangular(factor, jnp.eye(dim) + 0 * factor, lower=True)
    )
    hyper, forms = paper_hyper(dim), gaussian_forms(Parameters(jnp.log(weights), mean, root))
    products = hyper.products(augment(scores)).T
    numpyro.factor("scores", label_weights(products, hyper.pack(forms), dim, hyper.log_sign)[1].sum())


@jax.enable_x64()
def nuts(scores: np.ndarray, draws: int, seed: int, chains: int) -> np.ndarray:
    """NumPyro's NUTS with the labels summed out, then the labels given each draw: (chain, draw, window)."""
    mcmc = MCMC(
        NUTS(_summed_out, max_tree_depth=8),
        num_warmup=draws,
        num_samples=draws,
        num_chains=chains,
        chain_method="sequential",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(seed), scores)
    z, points = mcmc.get_samples(), augment(jnp.asarray(scores))
    inputs = (
        jax.random.split(jax.random.key(seed), chains * draws),
        Parameters(jnp.log(z["weights"]), z["mean"], z["root"]),
    )
    labels = jax.lax.map(
        lambda pair: vectorised_sweep(pair[0], points, paper_hyper(scores.shape[1]), pair[1])[0], inputs
    )
    return np.asarray(labels).reshape(chains, draws, -1)
