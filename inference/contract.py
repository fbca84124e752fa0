"""The contract between a kernel and its model: the kernel's density is the model's, or the site is refused by name.

A hand-written kernel works from sufficient statistics, and would not notice a term that is added to the model. So at
`init` it states the density that it targets, site by site, and that is compared with the model's on a few states.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from .errors import SamplerError

type Sites = dict[str, Array]

STATES = 4
# In unconstrained space, where most priors have a scale of about 1.
JITTER = 0.3
_held: contextvars.ContextVar[Sites] = contextvars.ContextVar("held")


def site_densities(trace: Mapping[str, Any]) -> Sites:
    """Each sample site's whole log density, with any scale and mask."""
    sites = {name: site for name, site in trace.items() if site["type"] == "sample"}
    scales = {name: 1 if site.get("scale") is None else site["scale"] for name, site in sites.items()}
    return {name: jnp.sum(scales[name] * site["fn"].log_prob(site["value"])) for name, site in sites.items()}


def breaches(
    key: Array,
    model: Callable[[], Any],
    target: Callable[[Sites], Sites],
    start: Sites,
    discrete: Callable[[Array], Sites] = lambda _: {},
) -> Sites:
    """Return for each site whether the kernel's density differs from the model's by more than a constant.

    `model` has its arguments bound, and `start` holds every site that the kernel draws. `target` gives the kernel's
    log density at such values, by site. A site that it leaves out must therefore be constant. Continuous sites are
    perturbed. Discrete ones are drawn from the model, or by `discrete`. This can be traced; `enforce` acts on it.
    """

    def both(key: Array) -> tuple[Sites, Sites]:
        keys = dict(zip([None, *start], jax.random.split(key, len(start) + 1), strict=True))
        state = dict(discrete(keys[None]))

        def perturbed(site: dict[str, Any]) -> Array | None:
            name, prior = site["name"], site.get("fn")
            if name in start and name not in state and prior is not None:
                if prior.support.is_discrete:
                    state[name] = prior.sample(keys[name]).astype(start[name].dtype)
                else:
                    transform = biject_to(prior.support)
                    free = jnp.nan_to_num(transform.inv(start[name]), posinf=0, neginf=0)
                    state[name] = jnp.asarray(transform(free + JITTER * jax.random.normal(keys[name], free.shape)))
            return state.get(name)

        declared = site_densities(handlers.trace(handlers.substitute(model, substitute_fn=perturbed)).get_trace())
        return declared, target(state)

    declared, targeted = jax.lax.map(both, jax.random.split(key, STATES))
    found = {}
    for name in declared.keys() | targeted.keys():
        ours, theirs = (jnp.asarray(terms.get(name, jnp.zeros(STATES)), float) for terms in (targeted, declared))
        finite = jnp.isfinite(ours) & jnp.isfinite(theirs)
        # Rounding grows with the size of a sum. NaN is left to the driver, which names its likelier causes.
        slack = jnp.finfo(ours.dtype).eps ** 0.5 * (1 + jnp.abs(theirs).max(where=finite, initial=0))
        gap = theirs - ours
        spread = gap.max(where=finite, initial=-jnp.inf) - gap.min(where=finite, initial=jnp.inf)
        found[name] = (spread > slack) | (jnp.isinf(ours) != jnp.isinf(theirs)).any()
    return found


def enforce(found: Sites) -> None:
    """Refuse the sites that `breaches` found. Call it in `init`, outside the kernel's own `jit` and `vmap`."""
    if (held := _held.get(None)) is not None:
        held |= {name: held.get(name, False) | jnp.any(broken) for name, broken in found.items()}
    elif any(isinstance(broken, jax.core.Tracer) for broken in found.values()):
        jax.debug.callback(_refuse, found)
    else:
        _refuse(found)


@contextlib.contextmanager
def deferred() -> Iterator[Sites]:
    """Collect what `enforce` is given while `init` is traced, to be enforced once it has values.

    A callback would do too, but JAX keeps no program with one in its compilation cache.
    """
    with _held.set(found := {}):
        yield found


def _refuse(found: Sites) -> None:
    if names := sorted(name for name, broken in found.items() if np.any(broken)):
        raise SamplerError(
            f"The kernel cannot honour the model's density at {', '.join(map(repr, names))}. Take that term out, "
            "or draw the sites that it depends on with another block of numpyro.infer.Gibbs."
        )
