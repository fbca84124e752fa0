"""Each move against the exact posterior of six windows and three clusters, found by listing all 46,656 labellings.

The prior is lopsided in every way: a non-zero mean, a full scale matrix, unequal alphas and an unfair sign. Round
clusters are padded with two windows and a cluster, and must still keep the posterior of the problem without them.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from shigusa.inference.mixture.collapsed_scan import collapsed_scan
from shigusa.inference.mixture.conjugate import Hyper, SphericalHyper, augment, draw_parameters, moments, prior_scatter
from shigusa.inference.mixture.hamiltonian import Metric, hamiltonian
from shigusa.inference.mixture.one_variance_scan import one_variance_scan
from shigusa.inference.mixture.sign_flip import sign_flip
from shigusa.inference.mixture.vectorised_sweep import vectorised_sweep

POINTS = np.array([[1.0, 0.4], [1.3, 0.1], [-0.9, -0.6], [0.1, 1.5], [-0.2, -1.9], [0.3, -0.2]])
ALPHA, CENTRE, BETA, NU = np.array([0.3, 0.6, 1.1]), np.array([0.8, -0.5]), 0.7, 3.5
PSI, SIGN = np.array([[0.6, 0.2], [0.2, 0.9]]), np.array([0.6, 0.4])
N, K, SAMPLES = len(POINTS), len(ALPHA), 30_000
PLACES = (2 * K) ** np.arange(N)[::-1]


@functools.cache
def evidence(signs, spherical=False):
    """The density of the points with these signs (0: absent), as a product of the paper's eq. 7 or its round form."""
    centre, beta, nu, psi, total = CENTRE, BETA, NU, PSI, 0.0
    for x in (sign * point for sign, point in zip(signs, POINTS, strict=True) if sign):
        spread, dof = (np.trace(psi) * np.eye(2), 2 * nu) if spherical else (psi, nu - 1)
        total += stats.multivariate_t.logpdf(x, centre, spread * (beta + 1) / (beta * dof), dof)
        psi = psi + beta / (beta + 1) * np.outer(x - centre, x - centre)
        centre, beta, nu = (beta * centre + x) / (beta + 1), beta + 1, nu + 1
    return total


@functools.cache
def exact(spherical=False):
    states = np.array(list(itertools.product(range(2 * K), repeat=N)), np.int32)
    log_joint = np.log(SIGN)[states // K].sum(1) + special.gammaln(ALPHA.sum()) - special.gammaln(ALPHA.sum() + N)
    for k in range(K):
        signs = (states == k).astype(int) - (states == K + k)
        log_joint += special.gammaln(ALPHA[k] + np.abs(signs).sum(1)) - special.gammaln(ALPHA[k])
        log_joint += [evidence(tuple(row), spherical) for row in signs.tolist()]
    return states, log_joint


def hyper(centre=CENTRE, spherical=False):
    kind, alpha = (SphericalHyper, np.append(ALPHA, 0)) if spherical else (Hyper, ALPHA)
    return kind(jnp.array(alpha), prior_scatter(jnp.array(centre), BETA, PSI), jnp.array(NU), jnp.log(SIGN))


def vectorised(key, points, hyper, labels, sums, trajectories=0):
    keys = jax.random.split(key, 2 + trajectories)
    parameters = draw_parameters(keys[0], hyper, sums)
    if trajectories:
        # So many that the parameters forget their exact draw, with steps that are often rejected.
        scale = jnp.where(hyper.alpha > 0, 0.4, 0)[:, None] * jnp.ones(4)
        metric = Metric(scale, jnp.float32(0.6 * np.eye(16) + 0.15), jnp.ones((4, 2)))
        parameters = jax.lax.scan(
            lambda p, key: (hamiltonian(key, points, hyper, p, metric, 3), None), parameters, keys[2:]
        )[0]
    return vectorised_sweep(keys[1], points, hyper, parameters)[0]


MOVES = {
    "scan": lambda *chain: collapsed_scan(*chain)[0],
    "antithetic": lambda *chain: collapsed_scan(*chain, sweeps=2, antithetic=True)[0],
    "sign_flip": lambda *chain: sign_flip(*chain)[0],
    "vectorised": vectorised,
    "round scan": functools.partial(one_variance_scan, sweeps=1, antithetic=False),
    "round antithetic": functools.partial(one_variance_scan, sweeps=2, antithetic=True),
    "round sign_flip": lambda *chain: sign_flip(*chain)[0],
    "round vectorised": vectorised,
    "round hamiltonian": functools.partial(vectorised, trajectories=3),
}


def p_value(labels, spherical):
    """A chi-squared test on whole labellings, with the rare ones pooled by probability."""
    probability = special.softmax(exact(spherical)[1])
    order = np.argsort(probability)
    bins = np.empty(len(order), int)
    bins[order] = np.unique((np.cumsum(probability[order]) * 300).astype(int), return_inverse=True)[1]
    expected = np.bincount(bins, probability) * len(labels)
    return stats.chisquare(np.bincount(bins[labels @ PLACES], minlength=len(expected)), expected).pvalue


@pytest.mark.parametrize("name", MOVES)
def test_move_keeps_the_exact_posterior(name):
    states, log_joint = exact(spherical := name.startswith("round"))
    before = states[np.random.default_rng(0).choice(len(states), SAMPLES, p=special.softmax(log_joint))]
    keys, total = jax.random.split(jax.random.key(1, impl="philox4x32"), SAMPLES), K + spherical
    points = np.pad(np.column_stack([POINTS, np.ones(N)]), ((0, 2 * spherical), (0, 0)))
    padded = np.pad(before % K + total * (before // K), ((0, 0), (0, 2 * spherical)))
    batch = 1000 if jax.default_backend() != "cpu" else None

    @jax.jit
    def compiled(hyper, points):
        def one(pair):
            return MOVES[name](pair[0], points, hyper, pair[1], moments(hyper, points, pair[1]))

        return jax.lax.map(one, (keys, padded), batch_size=batch)

    def move(centre):
        shadow, cluster = np.divmod(np.asarray(compiled(hyper(centre, spherical), points))[:, :N], total)
        assert cluster.max() < K
        return cluster + K * shadow

    after = move(CENTRE)
    assert p_value(after, spherical) > 1e-3
    assert (after != before).any(1).mean() > 0.2
    # The test has the power to see a kernel that drops the prior mean.
    assert p_value(move(0 * CENTRE), spherical) < 1e-9


def test_scan_gives_each_window_its_density_given_the_others():
    (_, log_joint), points = exact(), augment(jnp.array(POINTS))
    before = np.array([0, 0, 3, 1, 4, 2], np.int32)
    after, densities = jax.jit(collapsed_scan)(
        jax.random.key(0), points, hyper(), before, moments(hyper(), points, before)
    )
    for window in range(N):
        others = np.concatenate([after[:window], [0], before[window + 1 :]])
        joint = special.logsumexp(log_joint[others @ PLACES + PLACES[window] * np.arange(2 * K)])
        rest = np.where(np.arange(N) == window, -1, others)
        signs = [(rest == k).astype(int) - (rest == K + k) for k in range(K)]
        without = sum(evidence(tuple(row)) for row in signs) + np.log(SIGN)[rest[rest >= 0] // K].sum()
        without += (special.gammaln(ALPHA + np.abs(signs).sum(1)) - special.gammaln(ALPHA)).sum()
        without += special.gammaln(ALPHA.sum()) - special.gammaln(ALPHA.sum() + N - 1)
        assert float(densities[window]) == pytest.approx(joint - without, abs=1e-4)
