"""The Hamiltonian move on clusters large enough that single windows cannot turn their signs."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special, stats

from shigusa.inference.mixture.conjugate import Hyper, augment, log_evidence, moments, prior_scatter
from shigusa.inference.mixture.sign_axis import TILE, sign_axis


def move(key, points, hyper, labels):
    return sign_axis(key, points, hyper, labels, moments(hyper, points, labels))


def test_move_passes_between_two_axes_in_the_right_proportion():
    """Four corners can be divided across or down. The signs in a corner are exchangeable, so counts list them all."""
    each, corners = 20, np.array([[1, 1], [1, -1]])
    points = augment(jnp.asarray(np.repeat(corners, each, 0), float))
    hyper = Hyper(
        jnp.ones(1), prior_scatter(jnp.array([0.3, 0.1]), 1, 12 * jnp.eye(2)), 4.0, jnp.log(jnp.array([0.52, 0.48]))
    )
    counts = np.array(list(itertools.product(range(each + 1), repeat=2)))
    states = np.int32(np.arange(each) < counts[..., None]).reshape(len(counts), -1)
    evidence = jax.vmap(lambda labels: log_evidence(hyper, moments(hyper, points, labels))[0])(states)
    exact = special.softmax(evidence + hyper.log_sign[states].sum(1) + np.log(special.comb(each, counts)).sum(1))

    before = np.random.default_rng(0).choice(len(states), 10_000, p=exact)
    keys = jax.random.split(jax.random.key(0, impl="philox4x32"), len(before))
    after = (
        jax.jit(jax.vmap(move, (0, None, None, 0)))(keys, points, hyper, states[before]).reshape(-1, 2, each).sum(-1)
    )
    expected, found = exact * len(before), np.bincount(after @ np.array([each + 1, 1]), minlength=len(exact))
    bins = np.where(expected > 20, np.arange(len(exact)), 0)
    used = np.unique(bins)
    assert stats.chisquare(np.bincount(bins, found)[used], np.bincount(bins, expected)[used]).pvalue > 1e-3
    assert ((counts[before] > each / 2) != (after > each / 2)).any(1).mean() > 0.04


def test_move_finds_each_clusters_true_axis_from_a_false_one():
    rng, sizes = np.random.default_rng(0), [8 * TILE, 0, 6 * TILE + 1, 7 * TILE - 1]
    cluster = rng.permutation(np.repeat(np.arange(4, dtype=np.int32), sizes))
    sign = rng.choice([-1, 1], len(cluster))
    scores = rng.normal(size=(len(cluster), 12)) + 2.5 * sign[:, None] * np.eye(12)[cluster]
    hyper = Hyper(jnp.ones(4), jnp.eye(13), 14.0, jnp.log(jnp.full(2, 0.5)))
    labels, step = cluster + 4 * np.int32(scores[:, -1] > 0), jax.jit(move)
    for key in jax.random.split(jax.random.key(0, impl="philox4x32"), 40):
        labels = step(key, augment(scores), hyper, labels)
    np.testing.assert_array_equal(labels % 4, cluster)
    for k in (0, 2, 3):
        assert abs(np.mean((sign * (1 - 2 * (labels // 4)))[cluster == k])) > 0.9
