"""The regime/gaze blocked sampler: a pure `init` and `step`, behind a NumPyro `MCMCKernel`."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro import handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from ...models.conversation.floors import list_floors
from ...models.conversation.meeting import Meeting
from ...models.conversation.model import STATES, Sites, conversation_model, sample_parameters
from ...models.conversation.priors import SitePriors
from ...models.conversation.settings import Model
from . import paths
from .collapsed import Filtered, move_means
from .conjugate import draw_conjugate, log_evidence
from .factors import head_densities, head_evidence, speech_events, transitions
from .metropolis import walk
from .settings import Sampler
from .site_priors import conjugate_priors, element_prior, parameter_trace
from .statistics import Statistics, collect, log_likelihood

_START_SPREAD_DEG = 5.0
_START_SD_DEG = 16.0
_ADAPTATION_RATE = 0.1


class State(NamedTuple):
    z: Sites
    """Every latent site of the model."""
    log_steps: Array
    """The Metropolis block's step sizes."""
    warmup: Array
    warmup_left: Array
    rng_key: Array


def init(model: Model, key: Array, warmup: int, meeting: Meeting, priors: SitePriors, given: Sites | None) -> State:
    """Start from the priors' centres, with the floor held by whoever last spoke alone."""
    key, offset_key = jax.random.split(key)
    given, talking = dict(given or {}), jnp.asarray(meeting.speaking) == 1
    if meeting.yaw_deg is not None and "yaw_offset_deg" in priors.builders and "yaw_offset_deg" not in given:
        given["yaw_offset_deg"] = jnp.nan_to_num(jnp.nanmean(meeting.yaw_deg, axis=0))
        given["yaw_offset_deg"] += _START_SPREAD_DEG * jax.random.normal(offset_key, (meeting.people,))
    trace = parameter_trace(model, meeting.people, priors, given)
    sites = {name: site["value"] for name, site in trace.items() if not site["is_observed"]}
    free = sites.keys() - conjugate_priors(trace).keys()
    walked = sum(math.prod(biject_to(trace[name]["fn"].support).inverse_shape(sites[name].shape)) for name in free)
    alone = jax.lax.cummax(jnp.where(talking.sum(1) == 1, jnp.arange(len(talking)), -1))
    floor = jnp.where(alone < 0, len(list_floors(meeting.people, model.directed_dyads)) - 1, talking[alone].argmax(1))
    gaze = jnp.where(meeting.gaze_label < 0, np.arange(meeting.people), meeting.gaze_label)
    sites |= {name: given.get(name, path).astype(jnp.int32) for name, path in zip(STATES, (floor, gaze), strict=True)}
    sweeps = jnp.asarray(warmup, jnp.int32)
    return State(sites, jnp.full(walked, -1.0, float), sweeps, sweeps, key)


def step(model: Model, sampler: Sampler, state: State, meeting: Meeting, priors: SitePriors) -> State:
    """One sweep: the floor, everyone's gaze, and then the parameters."""
    keys, sites = jax.random.split(state.rng_key, 6), dict(state.z)
    if "yaw_sd_deg" in sites:
        # Wide Gaussians leave the means a single mode to settle in. The bound is gone for the last third of warm-up.
        heat = jnp.clip(3 * state.warmup_left / jnp.maximum(state.warmup, 1) - 1, 0, 2) / 2
        sites["yaw_sd_deg"] = jnp.maximum(sites["yaw_sd_deg"], heat * _START_SD_DEG)
    sites, statistics = draw_paths(keys[1:3], model, sampler, meeting, priors, sites)
    rate = jnp.where(state.warmup_left > 0, _ADAPTATION_RATE, 0.0)
    sites, log_steps = draw_parameters(
        keys[3:], model, meeting.people, priors, statistics, sites, state.log_steps, rate
    )
    return State(sites, log_steps, state.warmup, jnp.maximum(state.warmup_left - 1, 0), keys[0])


def draw_paths(
    keys: Array, model: Model, sampler: Sampler, meeting: Meeting, priors: SitePriors, sites: Sites
) -> tuple[Sites, Statistics]:
    """Update the floor and the gaze, and with `sampler.collapsed` the yaw means, using two keys."""
    people, floor, gaze = meeting.people, sites["floor"].astype(jnp.int32), sites["gaze"].astype(jnp.int32)
    uniforms = jax.random.uniform(keys[0], (len(floor) + 1, 2 + 2 * people))
    person, (for_floor, for_gaze, for_turns) = uniforms[0, 0] * people, jnp.split(uniforms[1:], [2, 2 + people], 1)
    tables, densities = transitions(model, people, sites), head_densities(model, sites, meeting)
    heads, person = head_evidence(meeting, densities), person.astype(int)
    # The choice depends on the data alone. Labels leave the joint draw nothing to gain over the cheaper one.
    joint = sampler.blocked & sampler.joint & ((jnp.asarray(meeting.gaze_label)[:, person] < 0).mean() > 0.1)
    evidence = paths.floor_evidence(tables, speech_events(model, meeting), gaze, jnp.where(joint, person, -1))
    if sampler.blocked:
        alone = functools.partial(paths.draw_floor, tables, evidence, for_floor[:, 0])
        # The gaze half of the joint draw is not kept: everyone's gaze is drawn afresh next, given the floor.
        together = functools.partial(paths.draw_floor_and_gaze, tables, heads, evidence, person, for_floor)
        floor = jax.lax.cond(joint, lambda: together()[0], alone) if sampler.joint else alone()
        filtered = Filtered(densities, heads, *paths.filter_gaze(tables, heads, floor))
        if sampler.collapsed and densities is not None:
            sites, filtered = move_means(keys[1], model, meeting, priors, tables, floor, sites, filtered)
        gaze, densities = paths.draw_gaze(tables, filtered.heads, floor, filtered.beliefs, for_gaze), filtered.densities
    else:
        floor = paths.draw_floor_stepwise(tables, evidence, floor, for_floor[:, 0])
        gaze = paths.draw_gaze_stepwise(tables, heads, floor, gaze, for_gaze)
    return sites | {"floor": floor, "gaze": gaze}, collect(model, meeting, densities, floor, gaze, for_turns)


def draw_parameters(
    keys: Array,
    model: Model,
    people: int,
    priors: SitePriors,
    statistics: Statistics,
    sites: Sites,
    log_steps: Array,
    rate: Array,
) -> tuple[Sites, Array]:
    """Update every parameter given the hidden paths, using three keys: by Metropolis, and then Gibbs for the rest."""
    conjugate = conjugate_priors(parameter_trace(model, people, priors, sites))
    if walked := {name: value for name, value in sites.items() if name not in (*conjugate, *STATES)}:
        # Held fixed, probabilities with strong priors would pin a hyperparameter of those priors such as `away_bias`.
        summed = {name: counts for name, counts in statistics.answers.items() if name in conjugate}
        rest = statistics._replace(answers={n: counts for n, counts in statistics.answers.items() if n not in summed})

        def density() -> None:
            held = handlers.condition(data={name: sites[name] for name in conjugate})
            with handlers.block(hide=list(summed)), handlers.trace() as trace, held:
                values = sample_parameters(model, people, priors)
            betas = {name: element_prior(trace[name]) for name in summed}
            numpyro.factor("paths", log_evidence(betas, summed) + log_likelihood(model, rest, values))

        walked, log_steps = walk(keys[2], density, walked, log_steps, rate)
        sites = sites | walked
        conjugate = conjugate_priors(parameter_trace(model, people, priors, sites))
    return draw_conjugate(keys[:2], model, statistics, sites, conjugate, priors), log_steps


@dataclasses.dataclass(frozen=True)
class ConversationGibbs(MCMCKernel):
    """Run it as `MCMC(ConversationGibbs(), ...).run(key, meeting, priors)`.

    The floor and the gaze are sites, so `extra_fields=("~z.floor", "~z.gaze")` keeps a long meeting's draws small.
    """

    structure: Model = Model()
    sampler: Sampler = Sampler()

    @property
    def model(self) -> Callable[..., None]:
        return functools.partial(conversation_model, self.structure)

    @property
    def sample_field(self) -> str:
        return "z"

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any) -> State:
        def start(key: Array, given: Sites | None) -> State:
            return init(self.structure, key, num_warmup * self.sampler.sweeps, *model_args, **model_kwargs, given=given)

        vectorized = not is_prng_key(rng_key)
        return jax.jit(jax.vmap(start) if vectorized else start)(rng_key, init_params)

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        def sweep(_: Array, state: State) -> State:
            return step(self.structure, self.sampler, state, *model_args, **model_kwargs)

        advance = functools.partial(jax.lax.fori_loop, 0, self.sampler.sweeps, sweep)
        return jax.vmap(advance)(state) if state.warmup_left.ndim else advance(state)
