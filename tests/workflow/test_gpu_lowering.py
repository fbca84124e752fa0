"""What can be checked without a GPU: each kernel's step lowers for one, with no call back to the CPU."""

import re

import jax
import numpy as np
import pytest

from shigusa.inference.conversation.kernel import ConversationGibbs
from shigusa.inference.mixture.kernel import MixtureGibbs
from shigusa.inference.mixture.settings import LARGE_STRATUM
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.priors import Prior, site_priors
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import simulate_meeting
from shigusa.models.mixture.priors import NormalInverseWishart, OneVariance


def mixture():
    return MixtureGibbs(), (NormalInverseWishart(), np.ones((LARGE_STRATUM, 3)))


def round_mixture():
    return MixtureGibbs(), (OneVariance(), np.ones((100, 3)))


def conversation():
    meeting = meeting_arrays(simulate_meeting(3, 10))
    return ConversationGibbs(), (meeting, site_priors(Prior(), Model(), meeting))


@pytest.mark.parametrize("case", [mixture, round_mixture, conversation])
def test_a_step_lowers_for_cuda(case):
    with jax.enable_x64():
        kernel, arguments = case()
        key = jax.random.key(0, impl="philox4x32")
        state = jax.eval_shape(lambda arguments: kernel.init(key, 0, None, arguments, {}), arguments)
        code = jax.jit(kernel.sample).trace(state, arguments, {}).lower(lowering_platforms=("cuda",)).as_text()
    calls = set(re.findall(r"custom_call @(\w+)", code))
    assert "stablehlo.while" in code
    assert [name for name in calls if not name.startswith("cu")] == []
