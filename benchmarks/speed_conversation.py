"""The conversation sampler beside a compiled single-site Gibbs sampler and NumPyro's NUTS, on simulated meetings.

Efficiency is the bulk ESS per CPU second of the worst of `lp` and the regime shares. Every sampler starts from the
same draws of the posterior, and neither warm-up nor compilation is timed. A ratio above 1 is in shigusa's favour.
"""

import functools
import resource
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from arviz_stats.base import array_stats
from conversation_peers import single_site_gibbs
from numpyro.infer.util import potential_energy, unconstrain_fn
from run import row

from shigusa.inference.contract import site_densities
from shigusa.inference.conversation.exact import summed_model
from shigusa.inference.conversation.kernel import ConversationGibbs, State
from shigusa.inference.conversation.likelihood import path_densities
from shigusa.inference.conversation.site_priors import parameter_trace
from shigusa.inference.conversation.summaries import totals
from shigusa.inference.driver import SEGMENT
from shigusa.models.conversation.declare import SitePriors
from shigusa.models.conversation.meeting import Meeting, meeting_arrays
from shigusa.models.conversation.model import STATES, sample_parameters
from shigusa.models.conversation.priors import Prior, site_priors
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import CLEAR, simulate_meeting

MODEL, KERNEL, CHAINS = Model(), ConversationGibbs(), 4
LEAST_LEAPFROGS = 7
"""NUTS is credited with an independent draw for this many gradients, far fewer than it needs in 130 dimensions."""


@functools.partial(jax.jit, static_argnums=3)
def advance(state: State, meeting: Meeting, priors: SitePriors, draws: int) -> tuple[State, Any]:
    def draw(state: State, _: None) -> tuple[State, Any]:
        state = KERNEL.sample(state, (meeting, priors), {})
        shares = totals(MODEL, meeting, state.z["floor"], state.z["gaze"])["regime_share"]
        terms = site_densities(parameter_trace(MODEL, meeting, priors, state.z)) | path_densities(
            MODEL, meeting, state.z
        )
        return state, (sum(terms.values()), shares)

    return jax.lax.scan(draw, state, length=draws)


@functools.partial(jax.jit, static_argnums=3)
def start(seed: int, meeting: Meeting, priors: SitePriors, warmup: int) -> State:
    return KERNEL.init(jax.random.key(seed, impl="philox4x32"), warmup, None, (meeting, priors), {})


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    before = time.process_time()
    return jax.block_until_ready(function()), time.process_time() - before


def efficiency(chains: list[Any], seconds: float) -> float:
    series = np.stack([np.column_stack(chain).T for chain in chains], 1)
    return float(array_stats.ess(series, method="bulk").min() / seconds)


def against_single_site(meeting: Meeting, priors: SitePriors, quick: bool) -> tuple[float, float, State]:
    draws, sweeps = (50, 500) if quick else (400, 8000)
    settled = advance(start(0, meeting, priors, draws), meeting, priors, draws)[0]
    states = [settled._replace(rng_key=key) for key in jax.random.split(settled.rng_key, CHAINS)]
    ours, seconds = timed(lambda: [advance(state, meeting, priors, draws)[1] for state in states])
    single_site_gibbs(meeting, priors, states[0].z, 1, 0)
    peer, peer_seconds = timed(
        lambda: [single_site_gibbs(meeting, priors, s.z, sweeps, k) for k, s in enumerate(states)]
    )
    gap = np.abs(
        np.mean([shares for _, shares in ours], (0, 1)) - np.mean([shares for _, shares in peer], (0, 1))
    ).max()
    if gap > 0.05:
        raise RuntimeError(f"The peer's regime shares differ by {gap:.3f}: it does not sample the same posterior.")
    return efficiency(ours, seconds), efficiency(peer, peer_seconds), states[0]


def nuts_at_best(meeting: Meeting, priors: SitePriors, state: State) -> float:
    """A run long enough to measure NUTS's ESS takes hours, so this is an upper bound from the cost of a gradient."""

    @jax.jit
    def gradient(sites: Any) -> Any:
        free = unconstrain_fn(sample_parameters, (MODEL, meeting, priors), {}, sites)
        return jax.grad(functools.partial(potential_energy, summed_model, (MODEL, meeting, priors), {}))(free)

    call = functools.partial(gradient, {name: value for name, value in state.z.items() if name not in STATES})
    return 1 / (LEAST_LEAPFROGS * min(timed(call)[1] for _ in range(5)))


def sweep_ms(people: int, duration_s: float, whole_s: float) -> float:
    meeting = meeting_arrays(simulate_meeting(people, whole_s).sel(time=slice(duration_s - MODEL.step_s)))
    priors = site_priors(Prior(), MODEL, meeting)
    call = functools.partial(advance, start(0, meeting, priors, 0), meeting, priors, SEGMENT)
    return 1e3 * min(timed(call)[1] for _ in range(4)) / (SEGMENT * KERNEL.sampler.sweeps_for(meeting))


@jax.enable_x64()
def run(quick: bool) -> list[dict]:
    rows = []

    for name, truth in (("clear", CLEAR), ("AMI-like", Prior()))[: 1 if quick else 2]:
        meeting, case = meeting_arrays(simulate_meeting(4, 300, prior=truth)), f"conversation, 4 people, 5 min, {name}"
        priors = site_priors(Prior(), MODEL, meeting)
        ours, peer, state = against_single_site(meeting, priors, quick)
        rows.append(row(case, ours, "Numba single-site Gibbs", peer, "ESS/CPU s"))
        if name == "clear":
            best = nuts_at_best(meeting, priors, state)
            rows.append(row(case, ours, "NumPyro NUTS, states summed out (upper bound)", best, "ESS/CPU s"))
    if not quick:
        tenth, whole = (sweep_ms(4, duration_s, 7200) for duration_s in (720, 7200))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        rows.append(
            row(f"conversation, two hours (peak {peak:.1f} GB)", whole, "a tenth, times ten", 10 * tenth, "ms/sweep")
        )
        rows.append(row("conversation, 8 people, 12 min", sweep_ms(8, 720, 720), "4 people", tenth, "ms/sweep"))
    return rows
