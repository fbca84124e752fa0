"""Each move against the exact posterior of six windows and three clusters, found by listing all 46,656 labellings.

The prior is lopsided in every way: a non-zero mean, a full scale matrix, unequal alphas and an unfair sign.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from shigusa.inference.mixture.collapsed_scan import collapsed_scan
from shigusa.inference.mixture.conjugate import Hyper, augment, draw_parameters, moments, prior_scatter
from shigusa.inference.mixture.sign_axis import sign_axis
from shigusa.inference.mixture.sign_flip import sign_flip
from shigusa.inference.mixture.split_merge import split_merge
from shigusa.inference.mixture.vectorised_sweep import vectorised_sweep

POINTS = np.array([[1.0, 0.4], [1.3, 0.1], [-0.9, -0.6], [0.1, 1.5], [-0.2, -1.9], [0.3, -0.2]])
ALPHA, CENTRE, BETA, NU = np.array([0.3, 0.6, 1.1]), np.array([0.8, -0.5]), 0.7, 3.5
PSI, SIGN = np.array([[0.6, 0.2], [0.2, 0.9]]), np.array([0.6, 0.4])
N, K, SAMPLES = len(POINTS), len(ALPHA), 30_000
PLACES = (2 * K) ** np.arange(N)[::-1]


@functools.cache
def evidence(signs):
    """The density of the points with these signs (0: absent), as a product of the paper's eq. 7."""
    centre, beta, nu, psi, total = CENTRE, BETA, NU, PSI, 0.0
    for x in (sign * point for sign, point in zip(signs, POINTS, strict=True) if sign):
        total += stats.multivariate_t.logpdf(x, centre, psi * (beta + 1) / (beta * (nu - 1)), nu - 1)
        psi = psi + beta / (beta + 1) * np.outer(x - centre, x - centre)
        centre, beta, nu = (beta * centre + x) / (beta + 1), beta + 1, nu + 1
    return total


@functools.cache
def exact():
    states = np.array(list(itertools.product(range(2 * K), repeat=N)), np.int32)
    log_joint = np.log(SIGN)[states // K].sum(1) + special.gammaln(ALPHA.sum()) - special.gammaln(ALPHA.sum() + N)
    for k in range(K):
        signs = (states == k).astype(int) - (states == K + k)
        log_joint += special.gammaln(ALPHA[k] + np.abs(signs).sum(1)) - special.gammaln(ALPHA[k])
        log_joint += [evidence(tuple(row)) for row in signs.tolist()]
    return states, log_joint


def hyper(centre=CENTRE):
    return Hyper(jnp.array(ALPHA), prior_scatter(jnp.array(centre), BETA, PSI), jnp.array(NU), jnp.log(SIGN))


def vectorised(key, points, hyper, labels):
    first, second = jax.random.split(key)
    parameters = draw_parameters(first, hyper, moments(points, labels, K))
    return vectorised_sweep(second, points, parameters, hyper.log_sign)[0]


def scan(key, points, hyper, labels, **options):
    return collapsed_scan(key, points, hyper, labels, moments(points, labels, K), **options)[0]


MOVES = {
    "scan": scan,
    "focused": functools.partial(scan, sweeps=4, focused=3),
    "antithetic": functools.partial(scan, antithetic=True),
    "split_merge": split_merge,
    "sign_axis": lambda key, points, hyper, labels: sign_axis(key, points, hyper, labels, moments(points, labels, K)),
    "sign_flip": lambda key, points, hyper, labels: sign_flip(key, hyper, labels, moments(points, labels, K))[0],
    "vectorised": vectorised,
}


def p_value(labels):
    """A chi-squared test on whole labellings, with the rare ones pooled by probability."""
    probability = special.softmax(exact()[1])
    order = np.argsort(probability)
    bins = np.empty(len(order), int)
    bins[order] = np.unique((np.cumsum(probability[order]) * 300).astype(int), return_inverse=True)[1]
    expected = np.bincount(bins, probability) * len(labels)
    return stats.chisquare(np.bincount(bins[labels @ PLACES], minlength=len(expected)), expected).pvalue


@pytest.mark.slow
@pytest.mark.parametrize("name", MOVES)
def test_move_keeps_the_exact_posterior(name):
    states, log_joint = exact()
    before = states[np.random.default_rng(0).choice(len(states), SAMPLES, p=special.softmax(log_joint))]
    keys, points = jax.random.split(jax.random.key(1, impl="philox4x32"), SAMPLES), augment(jnp.array(POINTS))
    batch = 1000 if jax.default_backend() != "cpu" else None

    @jax.jit
    def move(hyper):
        return jax.lax.map(lambda pair: MOVES[name](pair[0], points, hyper, pair[1]), (keys, before), batch_size=batch)

    after = np.asarray(move(hyper()))
    assert p_value(after) > 1e-3
    assert (after != before).any(1).mean() > 0.2
    # The test has the power to see a kernel that drops the prior mean.
    assert p_value(np.asarray(move(hyper(0 * CENTRE)))) < 1e-9


def test_scan_gives_each_window_its_density_given_the_others():
    (_, log_joint), points = exact(), augment(jnp.array(POINTS))
    before = np.array([0, 0, 3, 1, 4, 2], np.int32)
    after, densities = jax.jit(collapsed_scan)(jax.random.key(0), points, hyper(), before, moments(points, before, K))
    for window in range(N):
        others = np.concatenate([after[:window], [0], before[window + 1 :]])
        joint = special.logsumexp(log_joint[others @ PLACES + PLACES[window] * np.arange(2 * K)])
        rest = np.where(np.arange(N) == window, -1, others)
        signs = [(rest == k).astype(int) - (rest == K + k) for k in range(K)]
        without = sum(evidence(tuple(row)) for row in signs) + np.log(SIGN)[rest[rest >= 0] // K].sum()
        without += (special.gammaln(ALPHA + np.abs(signs).sum(1)) - special.gammaln(ALPHA)).sum()
        without += special.gammaln(ALPHA.sum()) - special.gammaln(ALPHA.sum() + N - 1)
        assert float(densities[window]) == pytest.approx(joint - without, abs=1e-4)
