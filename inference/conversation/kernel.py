"""The regime/gaze blocked sampler: a pure `init` and `step`, behind a NumPyro `MCMCKernel`."""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpyro
from jax import Array
from numpyro import handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer.gibbs import GIBBS_SITES_KWARG
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from ...models.conversation.declare import SitePriors, Sites
from ...models.conversation.floors import list_floors
from ...models.conversation.meeting import Meeting
from ...models.conversation.model import STATES, conversation_model, sample_parameters, transitions
from ...models.conversation.settings import Model
from ...models.conversation.streams.angles import Angle
from .. import contract
from . import paths
from .conjugate import draw_conjugate, log_evidence
from .factors import gaze_evidence, path_log_density, speech_evidence
from .hmm import pick
from .likelihood import path_densities
from .metropolis import walk
from .settings import Sampler
from .site_priors import conjugate_priors, element_prior, parameter_trace
from .statistics import collect, log_likelihood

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


def init(
    model: Model,
    key: Array,
    warmup: Any,
    meeting: Meeting,
    priors: SitePriors,
    given: Sites | None = None,
    held: Collection[str] = (),
) -> State:
    """Start from `given` or the priors' centres, with the floor held by whoever last spoke alone."""
    given, people = dict(given or {}), meeting.people
    for angle in meeting.streams(model):
        if isinstance(angle, Angle) and (name := angle.site("offset_deg")) not in given:
            trace = parameter_trace(model, meeting, priors, given)
            if name in conjugate_priors(trace):
                centres = {name: site["value"] for name, site in trace.items()}
                middle = jnp.nanmedian if people == 2 else jnp.nanmean  # a partner is faced more than anything else
                shift = middle(meeting.values[angle.name], axis=0) - angle.means(centres).mean(1)
                given[name] = centres[name] + jnp.nan_to_num(shift)
    trace = parameter_trace(model, meeting, priors, given)
    sites = {name: site["value"] for name, site in trace.items() if not site["is_observed"]}
    free = sites.keys() - conjugate_priors(trace, held).keys() - set(held)
    walked = sum(math.prod(biject_to(trace[name]["fn"].support).inverse_shape(sites[name].shape)) for name in free)
    talking = jnp.asarray(meeting.values["speaking"]) == 1
    alone = jax.lax.cummax(jnp.where(talking.sum(1) == 1, jnp.arange(len(talking)), -1))
    floor = jnp.where(alone < 0, len(list_floors(people, model.directed_dyads)) - 1, talking[alone].argmax(1))
    gaze = gaze_evidence(model, meeting, sites).shift.argmax(-1)
    sites |= {name: given.get(name, path).astype(jnp.int32) for name, path in zip(STATES, (floor, gaze), strict=True)}
    sweeps = jnp.asarray(warmup, jnp.int32)
    return State(sites, jnp.full(walked, -1.0, float), sweeps, sweeps, key)


def step(
    model: Model, sampler: Sampler, state: State, meeting: Meeting, priors: SitePriors, held: Collection[str] = ()
) -> State:
    """One sweep of the sites that are not `held`: the floor, everyone's gaze, and then the parameters."""
    (onward, key), sites = jax.random.split(state.rng_key), dict(state.z)
    keys = jax.random.split(key, 5)
    if "yaw_sd_deg" in conjugate_priors(parameter_trace(model, meeting, priors, sites), held):
        # Wide Gaussians leave the means a single mode to settle in. The bound is gone after a third of warm-up.
        heat = jnp.maximum(3 * state.warmup_left / jnp.maximum(state.warmup, 1) - 2, 0)
        sites["yaw_sd_deg"] = jnp.maximum(sites["yaw_sd_deg"], heat * _START_SD_DEG)
    sites |= draw_paths(keys[0], model, sampler, meeting, sites, held)
    rate = jnp.where(state.warmup_left > 0, _ADAPTATION_RATE, 0.0)
    sites, log_steps = draw_parameters(keys[1:], model, meeting, priors, sites, state.log_steps, rate, held)
    return state._replace(
        z=sites, log_steps=log_steps, warmup_left=jnp.maximum(state.warmup_left - 1, 0), rng_key=onward
    )


def draw_paths(
    key: Array, model: Model, sampler: Sampler, meeting: Meeting, sites: Sites, held: Collection[str] = ()
) -> Sites:
    """Return a new floor and gaze."""
    floor, gaze, steps = sites["floor"].astype(jnp.int32), sites["gaze"].astype(jnp.int32), meeting.steps
    uniforms = jax.random.uniform(key, (len(floor), 1 + meeting.people), jnp.float32)
    for_floor, for_gaze = uniforms[:, 0], uniforms[:, 1:]
    tables, heads = transitions(model, meeting, sites), gaze_evidence(model, meeting, sites)
    if "floor" not in held:
        evidence = paths.floor_evidence(tables, speech_evidence(model, meeting, sites), gaze, steps)
        if sampler.blocked:
            floor = paths.draw_floor(tables, evidence, for_floor, steps)
        else:
            floor = paths.draw_floor_stepwise(tables, evidence, floor, for_floor, steps)
    if "gaze" not in held:
        if sampler.blocked:
            gaze = paths.draw_gaze(tables, heads, floor, for_gaze, steps)
        else:
            gaze = paths.draw_gaze_stepwise(tables, heads, floor, gaze, for_gaze, steps)
    return {"floor": floor, "gaze": gaze}


def draw_parameters(
    keys: Array,
    model: Model,
    meeting: Meeting,
    priors: SitePriors,
    sites: Sites,
    log_steps: Array,
    rate: Any,
    held: Collection[str] = (),
) -> tuple[Sites, Array]:
    """Update the parameters given the hidden paths, using four keys: by Metropolis, and then Gibbs for the rest."""
    floor, gaze = sites["floor"], sites["gaze"]
    statistics = collect(keys[3], model, meeting, sites, floor, gaze)
    conjugate = conjugate_priors(parameter_trace(model, meeting, priors, sites), held)
    if walked := {name: value for name, value in sites.items() if name not in (*conjugate, *held, *STATES)}:
        # Held fixed, probabilities with strong priors would pin a hyperparameter of those priors, such as a trait.
        summed = {name: counts for name, counts in statistics.answers.items() if name in conjugate}
        rest = statistics.about(walked)

        def density() -> None:
            fixed = handlers.condition(data={name: value for name, value in sites.items() if name not in walked})
            with handlers.block(hide=list(summed)), handlers.trace() as trace, fixed:
                values = sample_parameters(model, meeting, priors)
            betas = {name: element_prior(trace[name]) for name in summed}
            cues = [path_log_density(model, meeting, cue, values, floor, gaze) for cue in model.cues]
            numpyro.factor(
                "paths", sum(cues, log_evidence(betas, summed) + log_likelihood(model, meeting, rest, values))
            )

        walked, log_steps = walk(keys[2], density, walked, log_steps, rate)
        sites = sites | walked
        conjugate = conjugate_priors(parameter_trace(model, meeting, priors, sites), held)
    return draw_conjugate(keys[:2], model, meeting, statistics, sites, conjugate, priors), log_steps


def breaches(
    key: Array, declared: Callable[[], None], model: Model, meeting: Meeting, priors: SitePriors, z: Sites, held: Sites
) -> contract.Breaches:
    """Return for each site whether the sampler's density differs from that of the `declared` model."""

    def target(sites: Sites) -> Sites:
        sites = sites | held
        prior = contract.site_densities(parameter_trace(model, meeting, priors, sites))
        return prior | path_densities(model, meeting, sites)

    # Paths that the labels allow, and that are otherwise drawn evenly.
    allowed = speech_evidence(model, meeting, z) > 0, gaze_evidence(model, meeting, z).shift > 0

    def any_paths(key: Array) -> Sites:
        uniforms = jax.random.uniform(key, (len(meeting.seen), 1 + meeting.people))
        drawn = map(pick, (1.0 * array for array in allowed), (uniforms[:, 0], uniforms[:, 1:]), strict=True)
        return {name: path for name, path in zip(STATES, drawn, strict=True) if name not in held}

    return contract.breaches(key, declared, target, {n: v for n, v in z.items() if n not in held}, any_paths)


@dataclasses.dataclass(frozen=True)
class _Declared:
    """The model with its structure bound. Unlike a partial, it equals another of the same structure."""

    structure: Model

    def __call__(self, meeting: Meeting, priors: SitePriors) -> None:
        conversation_model(self.structure, meeting, priors)


@dataclasses.dataclass(frozen=True)
class ConversationGibbs(MCMCKernel):
    """Run it as `MCMC(ConversationGibbs(), ...).run(key, meeting, priors)`, or as a block of `numpyro.infer.Gibbs`.

    The floor and the gaze are sites, so `extra_fields=("~z.floor", "~z.gaze")` keeps a long meeting's draws small.
    """

    structure: Model = Model()
    sampler: Sampler = Sampler()
    wrappers: tuple[Callable[..., Any], ...] = ()

    @property
    def model(self) -> Callable[..., None]:
        return functools.reduce(lambda model, wrapper: wrapper(model), self.wrappers, _Declared(self.structure))

    @property
    def sample_field(self) -> str:
        return "z"

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any) -> State:
        meeting, priors, held = _arguments(*model_args, **(model_kwargs or {}))
        start = functools.partial(self._start, num_warmup * self.sampler.sweeps_for(meeting), meeting, priors, held)
        state, found = (start if is_prng_key(rng_key) else jax.vmap(start))(rng_key, init_params)
        contract.enforce(found)
        return state

    @functools.partial(jax.jit, static_argnums=0)
    def _start(
        self, warmup: int, meeting: Meeting, priors: SitePriors, held: Sites, key: Array, given: Sites | None
    ) -> tuple[State, contract.Breaches]:
        keys = jax.random.split(key)
        state = init(self.structure, keys[0], warmup, meeting, priors, (given or {}) | held, held)
        declared = functools.partial(self.model, meeting, priors, **({GIBBS_SITES_KWARG: held} if held else {}))
        return state, breaches(keys[1], declared, self.structure, meeting, priors, state.z, held)

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        meeting, priors, held = _arguments(*model_args, **(model_kwargs or {}))

        def advance(state: State) -> State:
            state = state._replace(z=state.z | {name: held[name].astype(state.z[name].dtype) for name in held})
            sweep = functools.partial(step, self.structure, self.sampler, meeting=meeting, priors=priors, held=held)
            return jax.lax.fori_loop(0, self.sampler.sweeps_for(meeting), lambda _, state: sweep(state), state)

        return jax.vmap(advance)(state) if state.warmup_left.ndim else advance(state)

    def refresh(self, state: Any, model_args: Any, model_kwargs: Any) -> Any:
        return state

    def wrap_model(self, wrapper: Callable[..., Any]) -> Self:
        return dataclasses.replace(self, wrappers=(*self.wrappers, wrapper))


def _arguments(meeting: Meeting, priors: SitePriors, **others: Sites) -> tuple[Meeting, SitePriors, Sites]:
    """Return the model's arguments, and the sites that other blocks of a `Gibbs` kernel draw."""
    return meeting, priors, {name: jnp.asarray(value) for name, value in others.get(GIBBS_SITES_KWARG, {}).items()}
