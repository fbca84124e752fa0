"""One step of each kernel on a GPU beside the same machine's CPU, in wall-clock time. Without a GPU it has no rows."""

import timeit
from typing import Any

import jax
import numpy as np
from numpyro.infer.mcmc import MCMCKernel
from run import row

from shigusa.inference.conversation.kernel import ConversationGibbs
from shigusa.inference.mixture.kernel import MixtureGibbs
from shigusa.inference.mixture.settings import Sampler
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.priors import Prior, site_priors
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import simulate_meeting
from shigusa.models.mixture.priors import NormalInverseWishart, OneVariance


def step_ms(kernel: MCMCKernel, arguments: tuple[Any, ...], backend: str) -> float:
    with jax.default_device(device := jax.devices(backend)[0]):
        arguments = jax.device_put(arguments, device)
        state = kernel.init(jax.random.key(0, impl="philox4x32"), 0, None, arguments, {})
        step = jax.jit(kernel.sample)
        return 1e3 * min(timeit.repeat(lambda: jax.block_until_ready(step(state, arguments, {})), number=1, repeat=4))


@jax.enable_x64()
def run(quick: bool) -> list[dict]:
    if jax.default_backend() != "gpu":
        return []
    rng, vectorised = (
        np.random.default_rng(0),
        MixtureGibbs(Sampler(scans=0, prune=False, vectorised=20)),
    )
    paper, large = ((NormalInverseWishart(), rng.normal(size=(windows, 17))) for windows in (3851, 100_000))
    meeting = meeting_arrays(simulate_meeting(4, 300))
    cases = [
        ("mixture, sampler=vectorised, 3,851 x 17", vectorised, paper),
        ("mixture, sampler=vectorised, 100,000 x 17", vectorised, large),
        ("mixture, default sampler, 3,851 x 17", MixtureGibbs(), paper),
        ("mixture, round clusters, 6,000 x 12", MixtureGibbs(), (OneVariance(clusters=8), rng.normal(size=(6000, 12)))),
        ("conversation, 4 people, 5 min", ConversationGibbs(), (meeting, site_priors(Prior(), Model(), meeting))),
    ]
    rows = []
    for case, kernel, arguments in cases[: 1 if quick else None]:
        gpu, cpu = (step_ms(kernel, arguments, backend) for backend in ("gpu", "cpu"))
        rows.append(row(f"{case}, on the GPU", gpu, "the CPU", cpu, "ms/step"))
    return rows
