"""Shipped priors against NUTS on the model with the floor and the gaze summed out, and the priors that are refused."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from conversation_cases import assert_within_error, key, mean_and_error, shipped, small_data, small_meeting
from jax.flatten_util import ravel_pytree
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo, potential_energy, unconstrain_fn

from shigusa.inference.conversation.exact import summed_model
from shigusa.inference.conversation.fit import check_prior
from shigusa.inference.conversation.kernel import ConversationGibbs
from shigusa.inference.conversation.settings import Sampler
from shigusa.inference.conversation.site_priors import parameter_trace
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
    """Each person has a labelled look at each seat. Otherwise the yaw means have modes that NUTS cannot cross."""
    data = small_data()
    data["gaze"][0, [0, 4]], data["gaze"][1, [0, 4]], data["gaze"][2, [1, 4]] = [1, 2], [0, 2], [0, 1]
    data["yaw_deg"][2, 6:], data["gaze"][2, 6] = [20, 15], -1
    return meeting_arrays(data)


MEETING = anchored_meeting()


def unconstrained(sites, priors, meeting=MEETING):
    parameters = {name: value for name, value in sites.items() if name not in STATES}
    return ravel_pytree(unconstrain_fn(sample_parameters, (MODEL, meeting, priors), {}, parameters))


def record(state, meeting, priors):
    return {"lp": jnp.zeros(()), "values": unconstrained(state.z, priors, meeting)[0]}


def gibbs(prior, mcmc, meeting=MEETING):
    arguments = meeting, site_priors(prior, MODEL, meeting)
    return run_chains(GIBBS, arguments, record=record, mcmc=mcmc, seed=0).draws["values"]


@jax.jit
def nuts(chain_key, priors, start, covariance):
    """The start and the mass matrix change how well NUTS mixes, but not what it samples."""
    central = {name: site["value"] for name, site in parameter_trace(MODEL, MEETING, priors).items()}
    unflatten = unconstrained(central, priors)[1]
    begin, advance = hmc(lambda z: potential_energy(summed_model, (MODEL, MEETING, priors), {}, unflatten(z)))
    # A made-up first energy, which warm-up leaves at once, saves compiling the gradient twice.
    first = ParamInfo(start, jnp.array(1e9), 0 * start)
    options = {"inverse_mass_matrix": covariance, "dense_mass": True, "adapt_mass_matrix": False, "max_tree_depth": 6}
    state = begin(first, 100, 0.1, rng_key=chain_key, **options)
    return jax.lax.scan(lambda state, _: (advance(state), state.z), state, length=700)[1][100:]


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["default", "vague"])
def test_posterior_matches_nuts_with_the_states_summed_out(name):
    prior = shipped("prior", name)
    ours, priors = gibbs(prior, Mcmc(chains=2, warmup=300, draws=4000)), site_priors(prior, MODEL, MEETING)
    covariance = np.cov(np.vstack(ours).T)
    reference = np.stack([nuts(key(seed), priors, chain[-1], covariance) for seed, chain in enumerate(ours)])
    # The share of draws below each parameter's pooled quartiles compares both location and spread.
    quartiles = np.quantile(np.hstack([ours, reference]), [0.25, 0.75], axis=(0, 1))
    (found, error), (wanted, reference_error) = (
        mean_and_error(np.dstack([sample < q for q in quartiles]).astype(float)) for sample in (ours, reference)
    )
    error = np.hypot(error, reference_error)
    assert np.median(error) < 0.03
    assert_within_error(found - wanted, error, name)


@pytest.mark.exhaustive
def test_each_hyperparameter_changes_the_draws_and_compiles_nothing():
    mcmc, prior, meeting = Mcmc(chains=1, warmup=300, draws=4), Prior(), small_meeting(place=True)
    usual = gibbs(prior, mcmc, meeting)
    changes = (
        {name: 1.5 * value for name, value in prior if isinstance(value, float)}
        | {"away_bias_limit": 0.1}
        | {"typical": "clear"}
    )
    # The other three change the model's structure, and are in test_parameters.py.
    assert Prior.model_fields.keys() - changes.keys() == {"yaw_layout", "yaw_mean_df", "sites"}
    with jax.no_tracing():
        np.testing.assert_array_equal(gibbs(prior, mcmc, meeting), usual)
        for name, value in changes.items():
            assert not np.allclose(gibbs(prior.model_copy(update={name: value}), mcmc, meeting), usual), name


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
