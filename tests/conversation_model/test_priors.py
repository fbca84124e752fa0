"""A prior that cannot be honoured is refused."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from shigusa.inference.conversation.fit import check_prior
from shigusa.inference.errors import SamplerError
from shigusa.models.conversation.priors import Prior
from shigusa.models.conversation.settings import Model

MODEL = Model()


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
