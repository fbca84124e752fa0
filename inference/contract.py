"""The contract between a kernel and its model: the kernel's density is the model's, or the site is refused by name.

A hand-written kernel works from sufficient statistics, and would not notice a term that is added to the model. So at
`init` it states the density that it targets, site by site, and that is compared with the model's on a few states.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.core import Tracer
from jaxtyping import Bool
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from .errors import SamplerError

type Sites = dict[str, Array]

STATES = 4
# In unconstrained space, where most priors have a scale of about 1.
JITTER = 0.3
_held: contextvars.ContextVar[list["Breaches"]] = contextvars.ContextVar("held")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Breaches:
    """One array for all the sites, because each small operation adds to the time of compiling."""

    names: tuple[str, ...] = dataclasses.field(metadata={"static": True})
    broken: Bool[Array, "*chain site"]


def site_densities(trace: Mapping[str, Any]) -> Sites:
    """Each sample site's whole log density, with any scale and mask."""
    sites = {name: site for name, site in trace.items() if site["type"] == "sample"}
    terms = _beta_densities(sites)
    terms |= {name: site["fn"].log_prob(site["value"]) for name, site in sites.items() if name not in terms}
    scales = {name: 1 if site.get("scale") is None else site["scale"] for name, site in sites.items()}
    return {name: jnp.sum(scales[name] * terms[name]) for name in sites}


def _beta_densities(sites: Mapping[str, Any]) -> Sites:
    """The sites that are vectors of Betas share one call, since each call takes half a second to compile."""
    rows = {}
    for name, site in sites.items():
        prior = site["fn"].base_dist if type(site["fn"]) is dist.Independent else None
        prior = prior.base_dist if type(prior) is dist.ExpandedDistribution else prior
        if type(prior) is dist.Beta and site["fn"].shape() == jnp.shape(site["value"]) == (jnp.size(site["value"]),):
            columns: Any = prior.concentration1, prior.concentration0, site["value"]
            rows[name] = jnp.stack(jnp.broadcast_arrays(*columns))
    if not rows:
        return {}
    (yes, no, values), ends = jnp.hstack(list(rows.values())), np.cumsum([row.shape[1] for row in rows.values()])
    parts = jnp.split(jnp.asarray(dist.Beta(yes, no).log_prob(values)), ends[:-1])
    return {name: part.sum() for name, part in zip(rows, parts, strict=True)}


def breaches(
    key: Array,
    model: Callable[[], Any],
    target: Callable[[Sites], Sites],
    start: Sites,
    discrete: Callable[[Array], Sites] = lambda _: {},
) -> Breaches:
    """Return for each site whether the kernel's density differs from the model's by more than a constant.

    `model` has its arguments bound, and `start` holds every site that the kernel draws. `target` gives the kernel's
    log density at such values, by site. A site that it leaves out must therefore be constant. Continuous sites are
    perturbed. Discrete ones are drawn from the model, or by `discrete`. This can be traced; `enforce` acts on it.
    """

    def both(turn: Array) -> tuple[Sites, Sites]:
        keys = dict(zip([None, *start], jax.random.split(jax.random.fold_in(key, turn), len(start) + 1), strict=True))
        state, noise = dict(discrete(keys[None])), np.random.default_rng(0)

        def perturbed(site: dict[str, Any]) -> Array | None:
            name, prior = site["name"], site.get("fn")
            if name in start and name not in state and prior is not None:
                if prior.support.is_discrete:
                    state[name] = prior.sample(keys[name]).astype(start[name].dtype)
                else:
                    transform = biject_to(prior.support)
                    free = jnp.nan_to_num(transform.inv(start[name]), posinf=0, neginf=0)
                    steps = jnp.asarray(noise.normal(0, JITTER, (STATES, *free.shape)), free.dtype)
                    state[name] = jnp.asarray(transform(free + steps[turn]))
            return state.get(name)

        declared = site_densities(handlers.trace(handlers.substitute(model, substitute_fn=perturbed)).get_trace())
        return declared, target(state)

    def stacked(turn: Array) -> Array:
        declared, targeted = both(turn)
        names[:] = sorted(declared.keys() | targeted.keys())  # in a fixed order, for the compilation cache
        return jnp.array([[terms.get(name, 0) for name in names] for terms in (declared, targeted)], float)

    names: list[str] = []
    theirs, ours = jax.lax.map(stacked, jnp.arange(STATES)).swapaxes(0, 1)
    finite, gap = jnp.isfinite(ours) & jnp.isfinite(theirs), theirs - ours
    # Rounding grows with the size of a sum. NaN is left to the driver, which names its likelier causes.
    slack = jnp.finfo(ours.dtype).eps ** 0.5 * (1 + jnp.abs(theirs).max(0, where=finite, initial=0))
    spread = gap.max(0, where=finite, initial=-jnp.inf) - gap.min(0, where=finite, initial=jnp.inf)
    return Breaches(tuple(names), (spread > slack) | (jnp.isinf(ours) != jnp.isinf(theirs)).any(0))


def enforce(found: Breaches) -> None:
    """Refuse the sites that `breaches` found. Call it in `init`, outside the kernel's own `jit` and `vmap`."""

    def now(broken: Any) -> None:
        refuse(np.compress(np.asarray(broken).reshape(-1, len(found.names)).any(0), found.names).tolist())

    if (held := _held.get(None)) is not None:
        held.append(found)
    elif isinstance(found.broken, Tracer):
        jax.debug.callback(now, found.broken)
    else:
        now(found.broken)


@contextlib.contextmanager
def deferred() -> Iterator[list[Breaches]]:
    """Collect what `enforce` is given while `init` is traced, to be enforced once it has values.

    A callback would do too, but JAX keeps no program with one in its compilation cache.
    """
    with _held.set(found := []):
        yield found


def refuse(sites: Iterable[str]) -> None:
    if names := ", ".join(map(repr, sites)):
        raise SamplerError(
            f"The kernel cannot honour the model's density at {names}. Take that term out, "
            "or sample this model with a general kernel, such as NumPyro's DiscreteHMCGibbs."
        )
