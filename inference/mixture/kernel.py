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
from ..contract import Breaches, breaches, enforce
from ..errors import SamplerError
from .conjugate import invert, moments
from .free_sites import log_joint, log_terms
from .hamiltonian import Metric, given_labels
from .moves import Chain, list_moves
from .settings import Sampler
from .start import kmeans_labels, uniform_labels
from .structure import LABELS, Model, Sites, Structure, base, inspect, read_hyper, read_parameters, read_points, run


class State(NamedTuple):
    z: Sites
    lp: Float[Array, ""]
    """The log joint of the scores, the labels and the free sites, with the conjugate sites integrated out."""
    log_likelihood: Float[Array, " window"]
    """Each window's log density, its label summed out: given z, or given the others after a whole scan."""
    step_size: Float[Array, ""]
    metric: Metric | None
    """The step sizes of NUTS and of the Hamiltonian move. Warm-up sets them."""
    warmup_left: Int[Array, ""]
    rng_key: Array


def check(model: Model, sampler: Sampler) -> Structure:
    """Return the model's structure, or say which site this sampler cannot draw."""
    structure = inspect(model)
    if not sampler.vectorised and not (structure.dirichlet and structure.gaussians):
        raise SamplerError(
            f"The prior is not conjugate at {', '.join(map(repr, structure.free))}, so the collapsed moves cannot "
            "honour it. Use sampler=default."
        )
    return structure


def init(key: Array, model: Model, sampler: Sampler, warmup: int, given: Sites) -> tuple[State, Breaches]:
    """Start from random labels, and from free sites at the centre of their support. Also returns the `breaches`."""
    structure = check(model, sampler)
    key, label_key, contract_key = jax.random.split(key, 3)
    sites, total = structure.placeholders() | given, structure.clusters

    def centre(site: dict[str, Any]) -> Array | None:
        if site["name"] in sites or site["name"] not in structure.free:
            return sites.get(site["name"])
        transform = biject_to(site["fn"].support)
        return transform(jnp.zeros(transform.inverse_shape(site["fn"].shape())))

    start = run(model, centre)
    hyper, points = read_hyper(start, structure), read_points(start, structure)
    sites = {name: start[name]["value"] for name in structure.shapes}
    if set(LABELS) - given.keys():
        drawn = (kmeans_labels if sampler.kmeans_start else uniform_labels)(label_key, points, hyper)
        sites |= {"cluster": drawn % total, "shadow": drawn // total} | given
    z = {name: jnp.asarray(sites[name]).astype(shape.dtype) for name, shape in structure.shapes.items()}
    labels = z["cluster"] + total * z["shadow"]
    metric = given_labels(hyper, moments(hyper, points, labels)) if structure.spherical else None
    state = State(z, jnp.zeros(()), jnp.zeros(len(points)), jnp.asarray(0.3, float), metric, jnp.int32(warmup), key)
    return state, breaches(contract_key, model, functools.partial(target, model, structure), z)


def target(model: Model, structure: Structure, z: Sites) -> Sites:
    """The density that the moves keep, site by site. As in a step, the model is run without the labels."""
    sites = run(model, z | {name: jnp.zeros_like(z[name]) for name in LABELS})
    hyper, points = read_hyper(sites, structure), read_points(sites, structure)
    labels, used = z["cluster"] + structure.clusters * z["shadow"], hyper.alpha > 0
    priors = {name: base(sites, name).log_prob(z[name]) for name in structure.conjugate}
    priors = {name: jnp.sum(terms, where=used if terms.ndim else None) for name, terms in priors.items()}
    return priors | log_terms(sites, structure, points, labels, moments(hyper, points, labels))


def step(state: State, model: Model, sampler: Sampler) -> State:
    structure = inspect(model)
    sites, labels = run(model, state.z), jnp.int32(state.z["cluster"] + structure.clusters * state.z["shadow"])
    points, hyper = read_points(sites, structure), read_hyper(sites, structure)
    free, tuning = {name: state.z[name] for name in structure.free}, (state.step_size, state.metric, state.warmup_left)
    chain = Chain(points, free, hyper, read_parameters(sites), labels, moments(hyper, points, labels), None, *tuning)

    moves = list_moves(model, structure, sampler, len(points))
    key, *keys = jax.random.split(state.rng_key, len(moves) + 1)
    for move, move_key in zip(moves, keys, strict=True):
        chain = move(move_key, chain)

    (log_weights, mean, root), (shadow, cluster) = chain.parameters, jnp.divmod(chain.labels, structure.clusters)
    drawn = {
        "weights": jnp.maximum(jnp.exp(log_weights), jnp.finfo(mean.dtype).tiny),
        "mean": mean,
        structure.spread: root[:, 0, 0] ** -2 if structure.spherical else invert(root) @ invert(root).mT,
        "cluster": cluster,
        "shadow": shadow,
    }
    z = chain.free | {name: drawn[name] for name in (*LABELS, *structure.conjugate)}
    lp = log_joint(run(model, z) if free else sites, structure, points, chain.labels, chain.sums)
    assert chain.densities is not None
    return State(z, lp, chain.densities, chain.step_size, chain.metric, jnp.maximum(state.warmup_left - 1, 0), key)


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
        def start(key: Array, given: Sites) -> tuple[State, Breaches]:
            return init(key, self._bound(model_args, model_kwargs), self.sampler, num_warmup, given)

        state, found = jax.jit(start if is_prng_key(rng_key) else jax.vmap(start))(rng_key, init_params or {})
        enforce(found)
        return state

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
