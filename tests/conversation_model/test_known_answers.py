"""ArviZ's checks on a meeting whose floor is known throughout, where every answer has a closed form."""

import arviz as az
import numpy as np
import numpyro.distributions as dist
import pytest
from conversation_cases import dataset
from scipy.special import betaln

from shigusa.inference import Mcmc, fit_conversation
from shigusa.models import Model, Prior

STEPS, BLOCK = 400, 20
HOLDER = np.arange(STEPS) // 10 % 2 == np.arange(2)[:, None]
SPEAKING = np.random.default_rng(0).random((2, STEPS)) < np.where(HOLDER, 0.8, 0.1)


def fit(yes, no):
    data = dataset(speaking=SPEAKING, addressee=np.where(HOLDER, [[0], [1]], -1))
    even = dist.Beta(1e6, 1e6)
    prior = Prior(sites={"speech_share": dist.Beta(yes, no), "floor_change": even, "floor_next": even})
    return fit_conversation(data, model=Model(speech_memory=False), prior=prior, mcmc=Mcmc(chains=2, draws=1000))


def test_loo_is_each_blocks_exact_predictive_density():
    # Staying has a chance of a half, and the other person's taking the floor a quarter, as has the first step.
    exact = (STEPS + STEPS // 10) * np.log(0.5)
    for role in (HOLDER, ~HOLDER):
        yes, no = ((role & (value == SPEAKING)).sum(0).reshape(-1, BLOCK).sum(1) for value in (True, False))
        exact += (betaln(2 + yes.sum(), 2 + no.sum()) - betaln(2 + yes.sum() - yes, 2 + no.sum() - no)).sum()
    assert az.loo(fit(2.0, 2.0)).elpd == pytest.approx(exact, abs=0.3)


def test_psense_flags_a_prior_that_fights_the_data_and_not_one_that_agrees():
    def sensitivity(tree):
        asked = {"var_names": "speech_share", "coords": {"speech_share_case": ["centre"]}}
        return az.psense(tree, group="prior", group_var_names=["speech_share"], **asked)["speech_share"].item()

    assert sensitivity(fit(1.5, 1.5)) < 0.05 < 0.2 < sensitivity(fit(100.0, 100.0))
