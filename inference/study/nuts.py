"""NumPyro's NUTS, arranged for a small model whose fit would otherwise be mostly compilation.

The parameters are one flat vector and the gradient stands at one place in the program, so it is compiled once, for
all chains and for all data of one shape.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to, constraints
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, SoftplusTransform, Transform
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo, log_density

from ..diagnostics import settled
from ..errors import SamplerError
from ..settings import Mcmc
from ..threads import concurrently, stop_if_cancelled

SEGMENT = 50
ACCEPTANCE = 0.85
TREE_DEPTHS = (6, 10)  # in warm-up, and after it
# A spread is sampled on a log scale below about this, and as it is above: its logarithm has a long tail and a wall.
KNEE = 0.15
# XLA's library reductions are made for large arrays, and take three times as long on these.
CPU_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_backend_optimization_level": 1}


def sample_nuts(
    model: Callable[..., None], arguments: tuple[Any, ...], mcmc: Mcmc, seed: int, monitor: Sequence[str]
) -> dict[str, np.ndarray]:
    """Every site and the sampler's statistics, shaped (chain, draw, ...). See `Mcmc.draws` for their length."""
    warmup = mcmc.discarded * mcmc.thin
    with jax.enable_x64():
        arguments = jax.device_put(arguments)
        states = [_start(model, warmup, seed, chain, arguments) for chain in range(mcmc.chains)]
        advance = _compiled(_advance.lower(model, warmup, states[0], arguments))
    parts: list[list[dict[str, np.ndarray]]] = [[] for _ in states]

    @jax.enable_x64()
    def extend(chain: int, steps: int) -> None:
        while len(parts[chain]) * SEGMENT < steps:
            stop_if_cancelled()
            states[chain], part = advance(states[chain], arguments)
            parts[chain].append(jax.device_get(part))

    draws = {}
    for length in mcmc.lengths():
        kept = slice(warmup, warmup + length * mcmc.thin, mcmc.thin)
        concurrently(functools.partial(extend, steps=kept.stop), range(mcmc.chains))
        draws = {
            name: np.stack([np.concatenate([part[name] for part in chain])[kept] for chain in parts])
            for name in parts[0][0]
        }
        if not np.isfinite(draws["lp"]).all():
            raise SamplerError("study: the log density is not finite. The prior is too extreme for these data.")
        if length == mcmc.draws or settled(draws[name] for name in draws if name in monitor):
            break
    return draws


def _compiled(lowered: Any) -> Callable[..., Any]:
    try:
        return lowered.compile(CPU_OPTIONS)
    except jax.errors.JaxRuntimeError:  # this version of XLA does not know an option
        return lowered.compile()


def _transform(support: constraints.Constraint) -> Transform:
    base = getattr(support, "base_constraint", support)
    if base is constraints.positive or base is constraints.nonnegative:
        return ComposeTransform([SoftplusTransform(), AffineTransform(0.0, KNEE)])
    return biject_to(base)


def _potential(model: Callable[..., None], arguments: Any) -> tuple[Callable[[jax.Array], Any], int]:
    """The function from a flat vector to its potential energy and the model's sites, and that vector's length."""

    def ones(site: dict[str, Any]) -> jax.Array | None:
        return jnp.ones(site["fn"].shape()) if site["type"] == "sample" and not site["is_observed"] else None

    sites = handlers.trace(handlers.substitute(model, substitute_fn=ones)).get_trace(*arguments)
    latent = {name: site for name, site in sites.items() if ones(site) is not None}
    transforms = {name: _transform(site["fn"].support) for name, site in latent.items()}
    flat, unravel = ravel_pytree({name: site["value"] for name, site in latent.items()})

    def evaluate(position: jax.Array) -> tuple[Any, dict[str, Any]]:
        free = unravel(position)
        values = {name: transforms[name](value) for name, value in free.items()}
        stretch = sum(jnp.sum(transforms[name].log_abs_det_jacobian(free[name], values[name])) for name in free)
        density, trace = log_density(model, arguments, {}, values)
        return -density - stretch, {name: site["value"] for name, site in trace.items() if not site.get("is_observed")}

    return evaluate, len(flat)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _start(model: Callable[..., None], warmup: int, seed: int, chain: int, arguments: Any) -> Any:
    evaluate, size = _potential(model, arguments)
    # Philox has no loop on the CPU, so it compiles faster than the default generator.
    place, key = jax.random.split(jax.random.fold_in(jax.random.key(seed, impl="philox4x32"), chain))
    position = jax.random.uniform(place, (size,), minval=-1)
    state, _ = _kernel(evaluate, warmup, position, evaluate(position)[0], key)
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), state)  # without weak types


@functools.partial(jax.jit, static_argnums=(0, 1))
def _advance(model: Callable[..., None], warmup: int, state: Any, arguments: Any) -> Any:
    evaluate, _ = _potential(model, arguments)
    _, step = _kernel(evaluate, warmup, state.z, state.potential_energy, state.rng_key)

    def draw(state: Any, _: None) -> tuple[Any, dict[str, jax.Array]]:
        state = step(state)
        statistics = {"lp": -state.potential_energy, "energy": state.energy, "diverging": state.diverging}
        return state, evaluate(state.z)[1] | statistics | {"n_steps": state.num_steps}

    return jax.lax.scan(draw, state, length=SEGMENT)


def _kernel(evaluate: Any, warmup: int, position: jax.Array, energy: jax.Array, key: jax.Array) -> tuple[Any, Any]:
    begin, step = hmc(lambda position: evaluate(position)[0], algo="NUTS")
    # The first move of the warm-up does without a gradient at its start, and brings the true one with it.
    start: Any = ParamInfo(position, energy, jnp.zeros_like(position))
    options: Any = {"step_size": 0.1, "target_accept_prob": ACCEPTANCE, "max_tree_depth": TREE_DEPTHS}
    return begin(start, warmup, rng_key=key, **options), step
