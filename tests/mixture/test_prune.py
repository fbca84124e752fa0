import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from shigusa.inference.mixture.conjugate import Hyper, augment, moments
from shigusa.inference.mixture.kernel import MixtureGibbs
from shigusa.inference.mixture.prune import prune
from shigusa.inference.mixture.settings import PRUNE_AT, Sampler
from shigusa.models.mixture.priors import NormalInverseWishart

K, D, N = 6, 8, Hyper.BLOCK + 101


def planted(shadow_probability):
    """Two large clusters and a cluster of five, with their true labels."""
    rng = np.random.default_rng(0)
    cluster, shadow = np.r_[np.full(5, 5), rng.integers(2, size=N - 5)], rng.random(N) < shadow_probability
    scores = (7 * np.eye(D)[cluster] + rng.normal(size=(N, D))) * np.where(shadow, -1, 1)[:, None]
    return scores, np.int32(cluster + K * shadow)


def with_surplus(scores, labels):
    return np.int32(labels + 3 * ((labels % K == 0) & (scores[:, 3] > 0.5)))


@pytest.mark.parametrize("shadow_probability", [0.5, 0])
def test_only_a_surplus_cluster_is_dissolved(shadow_probability):
    scores, labels = planted(shadow_probability)
    hyper = Hyper(
        jnp.full(K, 0.1), jnp.eye(D + 1), D + 2.0, jnp.log(jnp.array([1 - shadow_probability, shadow_probability]))
    )
    pruned = jax.jit(
        lambda labels: prune(jax.random.key(0), augment(scores), hyper, labels, moments(hyper, augment(scores), labels))
    )
    np.testing.assert_array_equal(pruned(labels), labels)
    np.testing.assert_array_equal(pruned(with_surplus(scores, labels)), labels)
    np.testing.assert_array_equal(pruned(labels // K * K), labels // K * K)


def test_the_kernel_prunes_in_warm_up_and_never_after():
    scores, labels = planted(0.5)
    shadow, cluster = np.divmod(with_surplus(scores, labels), K)
    kernel = MixtureGibbs(Sampler(scans=0, sign_flip=False))
    arguments = NormalInverseWishart(clusters=K), scores
    start = kernel.init(jax.random.key(0), 0, {"cluster": cluster, "shadow": shadow}, arguments, {})
    step = jax.jit(kernel.sample)
    during, after = (step(start._replace(warmup_left=jnp.int32(left)), arguments, {}) for left in (PRUNE_AT[0], 0))
    assert adjusted_rand_score(during.z["cluster"], labels % K) > 0.99
    assert adjusted_rand_score(after.z["cluster"], labels % K) < 0.9
