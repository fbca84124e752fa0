"""A mixture prior as a researcher would write one, outside the package."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from shigusa.models.mixture.model import Components


def equicorrelated(dim, clusters=2, spread=1.0):
    correlation = numpyro.sample("correlation", dist.Uniform(0, 0.9))
    with numpyro.plate("component", clusters):
        logit = numpyro.sample("logit", dist.Normal(0, 1))
        variance = numpyro.sample("variance", dist.LogNormal(-1, 1))
        mean = numpyro.sample("mean", dist.StudentT(4, 0, spread).expand([dim]).to_event())
    return Components(jax.nn.softmax(logit), mean, variance[:, None, None] * jnp.where(jnp.eye(dim), 1, correlation))
