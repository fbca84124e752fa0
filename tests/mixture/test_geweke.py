"""Geweke's joint-distribution test: alternating the kernel with fresh data must leave the prior unchanged.

Independent chains start from exact prior draws, so each statistic's change has mean zero and a known error.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import handlers

from shigusa.inference.mixture.hamiltonian import Metric
from shigusa.inference.mixture.kernel import MixtureGibbs, State
from shigusa.inference.mixture.settings import Sampler
from shigusa.models.mixture.model import shadow_mixture
from shigusa.models.mixture.priors import LkjHalfNormal, NormalInverseWishart, OneVariance

K, N, D, CHAINS, STEPS = 3, 7, 2, 1500, 6
CONJUGATE = NormalInverseWishart(clusters=K, alpha=0.6, centre=0.7, beta=0.8, extra_dof=2.5)
METRIC = Metric(np.full((K, D + 2), 0.4), np.float32(0.6 * np.eye(K * (D + 2)) + 0.1), np.ones((K, D)))
CASES = {
    "scan": (Sampler(scans=1, antithetic=False, sign_flip=False, vectorised=0), CONJUGATE),
    "default_with_hyperprior": (
        Sampler(scans=3, vectorised=2),
        CONJUGATE.model_copy(update={"alpha": dist.Gamma(4.0, 5.0)}),
    ),
    "round": (
        Sampler(scans=1, leapfrogs=3),
        OneVariance(clusters=K, alpha=0.6, centre=0.7, beta=0.8, spread=dist.Uniform(0.5, 2)),
    ),
    "nuts": (Sampler(), LkjHalfNormal(clusters=K, alpha=0.6)),
}


def signs(prior):
    """The round case also learns how often a movement is reversed."""
    return dist.Beta(3.0, 2.0) if isinstance(prior, OneVariance) else 0.5


def forward(key, prior, given):
    trace = handlers.trace(handlers.substitute(handlers.seed(shadow_mixture, key), given)).get_trace(
        prior, None, signs(prior), (N, D)
    )
    sites = {name: site["value"] for name, site in trace.items() if site["type"] == "sample"}
    sites |= {name: sites[name].astype(jnp.int32) for name in ("cluster", "shadow")}
    return sites, trace["scores"]["fn"]


def statistics(key, prior, z):
    sites, likelihood = forward(key, prior, z)
    counts, own = jnp.bincount(z["cluster"], length=K), z["cluster"][0]
    covariance, sign = likelihood.factors[own] @ likelihood.factors[own].T, 1 - 2 * z["shadow"]
    values = [(counts > 0).sum(), counts.max(), z["weights"][own], sign.mean(), sign[0] * sign[1], z.get("alpha", own)]
    values += [jnp.log(covariance[0, 0]), covariance[0, 1] / jnp.sqrt(covariance[0, 0] * covariance[1, 1])]
    if "spread" in z:
        values[-1:] = z["spread"] * jnp.log(covariance[0, 0]), (z["shadow_probability"] - 0.6) * sign.mean()
    return jnp.array([*values, *jnp.arcsinh(likelihood.means[own]), jnp.log(jnp.square(sites["scores"]).sum())])


@pytest.mark.parametrize("name", CASES)
def test_kernel_leaves_the_joint_distribution_unchanged(name):
    sampler, prior = CASES[name]

    def chain(key, believed):
        start, keys = forward(key, prior, {})[0], jax.random.split(jax.random.fold_in(key, 1), STEPS + 1)
        del start["scores"]

        def alternate(state, key):
            scores = forward(key, prior, state.z)[0]["scores"]
            return MixtureGibbs(sampler).sample(state, (believed, scores, signs(prior)), {}), statistics(
                key, prior, state.z
            )

        state = State(start, jnp.zeros(()), jnp.zeros(N), jnp.array(0.3), METRIC, jnp.int32(0), keys[0])
        history = jax.lax.scan(alternate, state, keys[1:])[1]
        return history[-1] - history[0]

    keys = jax.random.split(jax.random.key(0, impl="philox4x32"), CHAINS)
    batch = CHAINS if jax.default_backend() != "cpu" else None
    run = jax.jit(lambda believed: jax.lax.map(lambda key: chain(key, believed), keys, batch_size=batch))

    def worst_z(believed):
        change = np.asarray(run(believed))
        return np.abs(change.mean(0) / change.std(0) * np.sqrt(CHAINS)).max()

    assert worst_z(prior) < 4
    # The test has the power to see a kernel that reads one hyperparameter wrongly.
    assert worst_z(prior.model_copy(update={"scale_sd": 2.0} if name == "nuts" else {"centre": 0.0})) > 6
