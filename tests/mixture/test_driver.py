"""The driver that both samplers share, on a model small enough to compile at once."""

import dataclasses
import shutil
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from shigusa.inference.contract import breaches, enforce
from shigusa.inference.driver import run_chains
from shigusa.inference.errors import SamplerError
from shigusa.inference.settings import Mcmc


class State(NamedTuple):
    z: dict
    rng_key: jax.Array


@dataclasses.dataclass(frozen=True)
class NormalGibbs:
    """Reads the mean from the model, and takes the variance to be 1."""

    model: Callable

    def mean(self):
        return numpyro.handlers.trace(numpyro.handlers.seed(self.model, 0)).get_trace()["x"]["fn"].mean

    def init(self, key, *_):
        z = {"x": jnp.zeros(300)}
        enforce(breaches(key, self.model, lambda z: {"x": -jnp.square(z["x"] - self.mean()).sum() / 2}, z))
        return State(z, key)

    def sample(self, state, *_):
        key, draw = jax.random.split(state.rng_key)
        return State({"x": self.mean() + jax.random.normal(draw, (300,))}, key)


def record(state):
    return {"lp": state.z["x"][150]}


def sample(checkpoint=None, draws=4, shift=0.0, sd=1.0, extra=False):
    def model():
        x = numpyro.sample("x", dist.Normal(shift * (np.arange(300) == 150), sd))
        if extra:
            numpyro.factor("tilt", 1e-3 * x[0])

    mcmc = Mcmc(chains=1, warmup=0, draws=draws)
    return run_chains(NormalGibbs(model), (), record=record, mcmc=mcmc, seed=0, checkpoint=checkpoint).draws["lp"]


def test_a_run_resumes_only_under_the_same_model_code(tmp_path):
    sample(tmp_path)
    np.testing.assert_array_equal(sample(tmp_path, draws=8), sample(draws=8))
    with pytest.raises(SamplerError, match="code of the model"):
        sample(tmp_path, draws=12, shift=1.0)


class Walk:
    """Each chain starts far from the others, and stays near its start."""

    def init(self, key, *_):
        return State({"x": 100 * jax.random.normal(key)}, jax.random.fold_in(key, 1))

    def sample(self, state, *_):
        key, draw = jax.random.split(state.rng_key)
        return State({"x": state.z["x"] + 0.01 * jax.random.normal(draw)}, key)


def test_all_chains_go_on_from_the_best_search_and_a_killed_run_resumes_to_the_same_draws(tmp_path):
    def walk(**settings):
        mcmc = Mcmc(chains=4, warmup=60, draws=6)
        return run_chains(Walk(), (), record=lambda s: {"lp": s.z["x"]}, mcmc=mcmc, seed=0, **settings).draws["lp"]

    search = {"merit": lambda draws: draws["lp"].mean()}
    apart, together = walk(), walk(**search, checkpoint=tmp_path)
    assert np.ptp(apart) > 10
    np.testing.assert_allclose(together, apart.max(), atol=0.5)
    assert len(np.unique(together)) == together.size
    shutil.rmtree(tmp_path / "chain2")
    np.testing.assert_array_equal(walk(**search, checkpoint=tmp_path), together)


def test_a_density_that_the_kernel_would_ignore_is_refused_by_site():
    with pytest.raises(SamplerError, match="at 'tilt'\\."):
        sample(extra=True)
    with pytest.raises(SamplerError, match="at 'x'\\."):
        sample(sd=1.001)
