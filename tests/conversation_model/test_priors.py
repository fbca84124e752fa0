"""Every hyperparameter is honoured, and a prior that cannot be is refused."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from conversation_cases import small_data
from jax.flatten_util import ravel_pytree
from numpyro.infer.util import unconstrain_fn

from shigusa.inference.conversation.fit import check_prior
from shigusa.inference.conversation.kernel import ConversationGibbs
from shigusa.inference.conversation.settings import Sampler
from shigusa.inference.driver import run_chains
from shigusa.inference.errors import SamplerError
from shigusa.inference.settings import Mcmc
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.model import STATES, sample_parameters
from shigusa.models.conversation.priors import Prior, site_priors
from shigusa.models.conversation.settings import Model

MODEL = Model()
GIBBS = ConversationGibbs(MODEL, Sampler(sweeps=1))


def anchored_meeting():
    """Each person has a labelled look at each seat."""
    data = small_data()
    data["gaze"][0, [0, 4]], data["gaze"][1, [0, 4]], data["gaze"][2, [1, 4]] = [1, 2], [0, 2], [0, 1]
    data["yaw_deg"][2, 6:], data["gaze"][2, 6] = [20, 15], -1
    return meeting_arrays(data)


MEETING = anchored_meeting()


def unconstrained(sites, priors):
    parameters = {name: value for name, value in sites.items() if name not in STATES}
    return ravel_pytree(unconstrain_fn(sample_parameters, (MODEL, MEETING, priors), {}, parameters))


def record(state, _, priors):
    return {"lp": jnp.zeros(()), "values": unconstrained(state.z, priors)[0]}


def gibbs(prior, mcmc):
    arguments = MEETING, site_priors(prior, MODEL, MEETING)
    return run_chains(GIBBS, arguments, record=record, mcmc=mcmc, seed=0).draws["values"]


def test_each_hyperparameter_changes_the_draws_and_compiles_nothing():
    mcmc, prior = Mcmc(chains=1, warmup=300, draws=4), Prior()
    usual = gibbs(prior, mcmc)
    changes = (
        {name: 1.5 * value for name, value in prior if isinstance(value, float)}
        | {"away_bias_limit": 0.1}
        | {"typical": "clear"}
    )
    # The other three change the model's structure, and are in test_parameters.py.
    assert Prior.model_fields.keys() - changes.keys() == {"yaw_layout", "yaw_mean_df", "sites"}
    with jax.no_tracing():
        np.testing.assert_array_equal(gibbs(prior, mcmc), usual)
        for name, value in changes.items():
            assert not np.allclose(gibbs(prior.model_copy(update={name: value}), mcmc), usual), name


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ({"yaw_sd_deg": dist.Normal(7.0, 1.0)}, "yaw_sd_deg allows values outside its range"),
        ({"yaw_gain": dist.Normal(np.zeros(7), 1.0)}, "prior of yaw_gain needs event shape"),
        ({"speech_share": dist.Beta(1.0, 1.0)}, "no site speech_share"),
        ({"yaw_gain": lambda _: dist.Normal(numpyro.sample("kind", dist.Bernoulli(0.5)))}, "kind, which is discrete"),
    ],
    ids=["support", "shape", "unused", "discrete"],
)
def test_a_prior_that_no_block_can_handle_is_refused_by_name(sites, message):
    with pytest.raises(SamplerError, match=message):
        check_prior(MODEL, Prior(sites=sites), 4)
