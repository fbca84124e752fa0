"""The kernel under NumPyro: as a block of `Gibbs`, and beside a model that it was not written for."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from conversation_cases import LOOSE, assert_within_error, dataset, key, mean_and_error
from numpyro import handlers
from numpyro.infer import MCMC, CustomGibbs, Gibbs
from scipy.special import betaln, softmax

from shigusa.inference import ConversationGibbs, SamplerError
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.priors import site_priors
from shigusa.models.conversation.settings import Model

MODEL = Model(speech_memory=False)
# The floor is known throughout, and A holds it. So the speech is 12 of 16 for the centre, and 1 of 16 for the audience.
MEETING = meeting_arrays(dataset(speaking=[[1, 1, 1, 0] * 4, [1] + [0] * 15], addressee=[[0] * 16, [-1] * 16]), MODEL)
SHAPES = np.array([0.5, 2.0, 8.0])


def chosen_shape(_):
    return dist.Beta(jnp.asarray(SHAPES)[numpyro.sample("choice", dist.Categorical(jnp.ones(3) / 3))], 2.0)


def test_it_is_a_block_of_gibbs_beside_a_site_that_it_cannot_draw():
    def draw_choice(rng_key, gibbs_sites, hmc_sites):
        logits = dist.Beta(SHAPES[:, None], 2.0).log_prob(hmc_sites["speech_share"]).sum(1)
        return {"choice": jax.random.categorical(rng_key, logits)}

    priors = site_priors(LOOSE.model_copy(update={"sites": {"speech_share": chosen_shape}}), MODEL, MEETING)
    kernel = Gibbs([(CustomGibbs(draw_choice), ["choice"]), (ConversationGibbs(MODEL), None)])
    mcmc = MCMC(kernel, num_warmup=100, num_samples=4000, progress_bar=False)
    mcmc.run(key(0), MEETING, priors)
    evidence = betaln(SHAPES + 12, 2 + 4) + betaln(SHAPES + 1, 2 + 15) - 2 * betaln(SHAPES, 2)
    found, error = mean_and_error(np.eye(3)[np.asarray(mcmc.get_samples()["choice"])][None, :, :2])
    assert_within_error(found - softmax(evidence)[:2], error, "the choice")


def with_planted_terms(model):
    def planted(*arguments):
        with handlers.trace() as trace:
            model(*arguments)
        numpyro.factor("shy", -3.0 * (trace["gaze"]["value"] == 0).sum())
        numpyro.factor("talkative", trace["speech_share"]["value"].sum())
        numpyro.factor("constant", 2.0)

    return planted


def test_terms_that_it_would_ignore_are_refused_by_name():
    kernel = ConversationGibbs(MODEL).wrap_model(with_planted_terms)
    with pytest.raises(SamplerError, match=r"density at 'shy', 'talkative'\."):
        kernel.init(key(0), 0, None, (MEETING, site_priors(LOOSE, MODEL, MEETING)), {})
