import jax
import jax.numpy as jnp
import numpy as np
import pytest

from shigusa.inference.mixture.conjugate import Hyper, augment
from shigusa.inference.mixture.start import kmeans_labels, uniform_labels


def hyper(shadow_probability):
    return Hyper(jnp.ones(8), jnp.eye(13), 14.0, jnp.log(jnp.array([1 - shadow_probability, shadow_probability])))


@pytest.fixture
def planted():
    rng = np.random.default_rng(0)
    kind, sign = rng.integers(3, size=600), rng.choice([-1, 1], 600)
    return kind, sign, augment(sign[:, None] * (6 * np.eye(12)[kind] + rng.normal(size=(600, 12))))


def test_kmeans_gives_a_movement_and_its_reverse_one_cluster_and_two_signs(planted):
    kind, sign, scores = planted
    shadow, cluster = np.divmod(np.asarray(kmeans_labels(jax.random.key(0), scores, hyper(0.5))), 8)
    for members in (cluster == k for k in np.unique(cluster)):
        assert np.bincount(kind[members]).max() > 0.95 * members.sum()
        assert abs(np.mean((sign * (1 - 2 * shadow))[members])) > 0.9


@pytest.mark.parametrize("start", [kmeans_labels, uniform_labels])
def test_starts_differ_between_chains_and_the_plain_mixture_has_no_shadows(planted, start):
    first, second = (start(jax.random.key(seed), planted[2], hyper(0.0)) for seed in (0, 1))
    assert max(first.max(), second.max()) < 8
    assert (first != second).mean() > 0.3
