"""The mixture's moves composed into a pure `init` and `step`, behind a NumPyro `MCMCKernel`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
from numpyro.distributions.transforms import biject_to
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from ...models.mixture.model import shadow_mixture
from ..errors import SamplerError
from .collapsed_scan import collapsed_scan
from .conjugate import Labels, Parameters, Scatters, augment, draw_log_weights, draw_parameters, invert, moments
from .free_sites import draw_free_sites, log_joint
from .one_variance_scan import one_variance_scan
from .prune import prune
from .settings import LARGE_STRATUM, PRUNE_AT, SPHERICAL_SCANS, Sampler
from .sign_axis import sign_axis
from .sign_flip import sign_flip
from .split_merge import split_merge
from .start import kmeans_labels, uniform_labels
from .structure import LABELS, Model, Sites, Structure, inspect, read_hyper, read_parameters, run
from .vectorised_sweep import vectorised_sweep


class State(NamedTuple):
    z: Sites
    lp: Float[Array, ""]
    """The log joint of the scores, the labels and the free sites, with the conjugate sites integrated out."""
    log_likelihood: Float[Array, " window"]
    """Each window's log density, its label summed out: given the other windows if there are scans, else given z."""
    step_size: Float[Array, ""]
    warmup_left: Int[Array, ""]
    rng_key: Array


def check(model: Model, sampler: Sampler) -> Structure:
    """Return the model's structure, or say which site this sampler cannot draw."""
    structure = inspect(model)
    if not sampler.vectorised and not (structure.dirichlet and structure.wishart):
        raise SamplerError(
            f"The prior is not conjugate at {', '.join(map(repr, structure.free))}, so the collapsed moves cannot "
            "honour it. Use sampler=default."
        )
    return structure


def init(key: Array, model: Model, sampler: Sampler, warmup: int, given: Sites) -> State:
    """Start from random labels, and from free sites at the centre of their support."""
    structure = check(model, sampler)
    key, label_key = jax.random.split(key)
    sites = structure.placeholders() | given

    def centre(site: dict[str, Any]) -> Array | None:
        if site["name"] in sites or site["name"] not in structure.free:
            return sites.get(site["name"])
        transform = biject_to(site["fn"].support)
        return transform(jnp.zeros(transform.inverse_shape(site["fn"].shape())))

    start = run(model, centre)
    hyper, scores = read_hyper(start, structure), jnp.asarray(start["scores"]["value"], float)
    drawn = (kmeans_labels if sampler.kmeans_start else uniform_labels)(label_key, scores, hyper)
    labels = {"cluster": drawn % len(hyper.alpha), "shadow": drawn // len(hyper.alpha)}
    sites = {name: start[name]["value"] for name in structure.shapes} | labels | given
    z = {name: jnp.asarray(sites[name]).astype(shape.dtype) for name, shape in structure.shapes.items()}
    return State(z, jnp.zeros(()), jnp.zeros(len(scores)), jnp.asarray(0.3, float), jnp.asarray(warmup, jnp.int32), key)


def step(state: State, model: Model, sampler: Sampler) -> State:
    """The free sites, the collapsed moves, and then the parameters and the labels in turn.

    The first two integrate the conjugate sites out, so those are redrawn before anything conditions on them.
    """
    structure = inspect(model)
    key, free_key, *move_keys, sweep_key = jax.random.split(state.rng_key, 7)
    sites = run(model, state.z)
    points, hyper = augment(jnp.asarray(sites["scores"]["value"], float)), read_hyper(sites, structure)
    total, densities, step_size = len(hyper.alpha), state.log_likelihood, state.step_size
    labels = (state.z["cluster"] + total * state.z["shadow"]).astype(jnp.int32)

    if structure.free:
        sites, excess = draw_free_sites(free_key, model, structure, sites, moments(points, labels, total), step_size)
        hyper = read_hyper(sites, structure)
        step_size *= jnp.exp(jnp.where(state.warmup_left > 0, 0.2 * excess, 0))

    collapses = structure.dirichlet and structure.wishart
    scans = sampler.scans_for(len(labels)) if collapses else 0
    spherical = structure.spread == "variance"
    if collapses and spherical and scans:
        scans = sampler.scans or SPHERICAL_SCANS
        sums = moments(points, labels, total)
        labels, densities = one_variance_scan(move_keys[1], points, hyper, labels, sums, scans, sampler.antithetic)
    if collapses and not spherical and sampler.split_merge:
        deal_key = move_keys[0]
        if len(labels) >= LARGE_STRATUM:
            deal_key, prune_key = jax.random.split(deal_key)
            due = jnp.isin(state.warmup_left, jnp.array(PRUNE_AT))
            labels = jax.lax.cond(due, prune, lambda *_: labels, prune_key, points, hyper, labels)
        labels = split_merge(deal_key, points, hyper, labels)
    if scans and not spherical:
        sums = moments(points, labels, total)
        sweeps = jnp.where(state.warmup_left > 0, sampler.scans_for(len(labels), warmup=True), scans)
        labels, densities = collapsed_scan(
            move_keys[1], points, hyper, labels, sums, sweeps, sampler.focused, sampler.antithetic
        )
    sums = moments(points, labels, total)
    if collapses and not spherical and sampler.moves_sign_axis(len(labels)):
        labels = sign_axis(move_keys[3], points, hyper, labels, sums)
        sums = moments(points, labels, total)
    if collapses and sampler.sign_flip:
        labels, sums = sign_flip(move_keys[2], hyper, labels, sums)

    def sweep(carry: tuple[Labels, Scatters], key: Array) -> tuple[tuple[Labels, Scatters], tuple[Parameters, Array]]:
        parameter_key, label_key = jax.random.split(key)
        parameters = draw_parameters(parameter_key, hyper, carry[1]) if structure.wishart else read_parameters(sites)
        if not structure.dirichlet:
            parameters = parameters._replace(log_weights=read_parameters(sites).log_weights)
        elif not structure.wishart:
            parameters = parameters._replace(log_weights=draw_log_weights(parameter_key, hyper.alpha, carry[1]))
        if not sampler.vectorised or (spherical and scans):
            return carry, (parameters, densities)
        labels, given_parameters = vectorised_sweep(label_key, points, parameters, hyper.log_sign)
        return (labels, moments(points, labels, total)), (parameters, densities if scans else given_parameters)

    (labels, sums), history = jax.lax.scan(
        sweep, (labels, sums), jax.random.split(sweep_key, max(sampler.vectorised, 1))
    )
    parameters, densities = jax.tree.map(lambda values: values[-1], history)
    factor, (shadow, cluster) = invert(parameters.root), jnp.divmod(labels, total)
    drawn = {
        "weights": jnp.maximum(jnp.exp(parameters.log_weights), jnp.finfo(factor.dtype).tiny),
        "mean": parameters.mean,
        "covariance": factor @ factor.mT,
        "variance": parameters.root[:, 0, 0] ** -2,
        "cluster": cluster,
        "shadow": shadow,
    }
    z = {name: sites[name]["value"] for name in structure.free} | {n: drawn[n] for n in (*LABELS, *structure.conjugate)}
    lp = log_joint(sites, structure, sums) + hyper.log_sign[shadow].sum()
    return State(z, lp, densities, step_size, jnp.maximum(state.warmup_left - 1, 0), key)


@dataclasses.dataclass(frozen=True)
class MixtureGibbs(MCMCKernel):
    """Run it as `MCMC(MixtureGibbs(), ...).run(key, prior, scores)`, or as a block of `numpyro.infer.Gibbs`.

    It draws every latent site that it is not conditioned on, and reads the priors from the model at each step.
    """

    sampler: Sampler = Sampler()
    model: Callable[..., None] = shadow_mixture

    @property
    def sample_field(self) -> str:
        return "z"

    @property
    def default_fields(self) -> Any:
        return "z", "lp"

    def init(self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any) -> State:
        def start(key: Array, given: Sites) -> State:
            return init(key, self._bound(model_args, model_kwargs), self.sampler, num_warmup, given)

        return jax.jit(start if is_prng_key(rng_key) else jax.vmap(start))(rng_key, init_params or {})

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        advance = functools.partial(step, model=self._bound(model_args, model_kwargs), sampler=self.sampler)
        # Not vmap, which would make every chain take both sides of each branch in a scan.
        return jax.lax.map(advance, state) if state.lp.ndim else advance(state)

    def postprocess_fn(self, model_args: Any, model_kwargs: Any) -> Any:
        def with_deterministic(z: Sites) -> Sites:
            sites = run(self._bound(model_args, model_kwargs), z)
            return z | {name: site["value"] for name, site in sites.items() if site["type"] == "deterministic"}

        return with_deterministic

    def get_constrain_fn(self, model_args: Any, model_kwargs: Any) -> Callable[[Sites], Sites]:
        return lambda z: z

    def refresh(self, state: Any, model_args: Any, model_kwargs: Any) -> Any:
        return state

    def wrap_model(self, wrapper: Callable[..., Any]) -> Self:
        return dataclasses.replace(self, model=wrapper(self.model))

    def _bound(self, model_args: Any, model_kwargs: Any) -> Model:
        return functools.partial(self.model, *model_args, **(model_kwargs or {}))
