"""Reads the priors from the model's trace, and decides which block updates each site."""

from collections.abc import Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.distributions.transforms import biject_to

from ...models.conversation.declare import SitePriors, Sites
from ...models.conversation.distributions import ScaledInverseChi
from ...models.conversation.meeting import Meeting
from ...models.conversation.model import sample_parameters
from ...models.conversation.settings import Model
from ...models.conversation.streams.angles import HABITS, site_name

type Trace = Mapping[str, Mapping[str, Any]]


def _of_angles(*parts: str) -> list[str]:
    return [site_name(stream, part) for stream in HABITS for part in parts]


LOCATIONS = [{site_name(stream, part) for part in ("offset_deg", "gain", "mean_deg", "away_deg")} for stream in HABITS]
"""Each set is drawn together, so its sites are conjugate only if all of them are."""
_MEANS = _of_angles("mean_deg", "away_deg")
FAMILY: dict[str, type[dist.Distribution]] = {
    **dict.fromkeys(("floor_change", "floor_next", "gaze_change", "gaze_next"), dist.Beta),
    **dict.fromkeys(("speech_change", "speech_share", *_of_angles("turn")), dist.Beta),
    **dict.fromkeys((*_MEANS, *_of_angles("offset_deg", "gain", "lag")), dist.Normal),
    **dict.fromkeys(_of_angles("sd_deg", "tremor_deg"), ScaledInverseChi),
    "away_weights": dist.Dirichlet,
}


def parameter_trace(model: Model, meeting: Meeting, priors: SitePriors, sites: Sites | None = None) -> Trace:
    """Return the sample sites of the model's parameters at `sites`, and at a central value for any others."""
    given = sites or {}

    def value(site: Mapping[str, Any]) -> Array | None:
        if site["type"] != "sample" or site["is_observed"]:
            return None
        return given[site["name"]] if site["name"] in given else _central_value(site)

    traced = handlers.trace(handlers.substitute(sample_parameters, substitute_fn=value)).get_trace(
        model, meeting, priors
    )
    return {name: site for name, site in traced.items() if site["type"] == "sample"}


def element_prior(site: Mapping[str, Any]) -> Any:
    """Return the prior of one element of a site; for a mean, of its distance from where it is expected."""
    prior = site["fn"].base_dist if type(site["fn"]) is dist.Independent else site["fn"]
    if site["name"] in _MEANS and type(prior) is dist.TransformedDistribution and len(prior.transforms) == 1:
        prior = prior.base_dist
    return prior.base_dist if type(prior) is dist.ExpandedDistribution else prior


def conjugate_priors(trace: Trace, held: Collection[str] = ()) -> dict[str, Any]:
    """Return the element prior of each site that has a Gibbs update. Metropolis takes the others that are not held."""
    priors = {name: element_prior(site) for name, site in trace.items() if name in FAMILY}
    refused = {name for name, prior in priors.items() if type(prior) is not FAMILY[name] or name in held}
    refused = refused.union(*(group for group in LOCATIONS if group & refused))
    return {name: prior for name, prior in priors.items() if name not in refused}


def check_priors(model: Model, meeting: Meeting, priors: SitePriors) -> None:
    """Raise a ValueError that names the first site whose prior neither Gibbs nor Metropolis can honour."""
    for name, site in parameter_trace(model, meeting, priors).items():
        if site["is_observed"]:
            continue
        allowed: Any = FAMILY[name].support if name in FAMILY else constraints.real
        to_support = biject_to(site["fn"].support)
        shape = to_support.inverse_shape(site["fn"].shape())
        if not all(jnp.all(allowed(to_support(jnp.full(shape, far)))) for far in (-20.0, 20.0)):
            raise ValueError(f"The prior of {name} allows values outside its range, {allowed}.")
        try:
            density = site["fn"].log_prob(site["value"])
        except NotImplementedError:
            raise ValueError(f"The prior of {name} has no log density.") from None
        if not jnp.isfinite(density).all():
            raise ValueError(f"The log density of {name} is not finite at the centre of its prior.")


def _central_value(site: Mapping[str, Any]) -> Array:
    """A draw would do, but each sampler takes a second to compile, and a vague prior's draw is a poor start."""
    prior = element_prior(site)
    if prior.support.is_discrete:
        raise ValueError(f"No block can update {site['name']}, which is discrete. Sum it out, as a mixture does.")
    if type(prior) is ScaledInverseChi:
        value = prior.scale
    elif type(prior) in (dist.Beta, dist.Dirichlet, dist.Uniform, dist.Normal, dist.StudentT):
        value = prior.loc if type(prior) is dist.StudentT else prior.mean
        if site["name"] in _MEANS:
            value = site["fn"].base_dist.transforms[0](value)
    else:
        try:
            to_support = biject_to(site["fn"].support)
            value = to_support(jnp.median(to_support.inv(site["fn"].sample(jax.random.key(0), (15,))), axis=0))
        except NotImplementedError:
            raise ValueError(f"The prior of {site['name']} cannot be sampled. Give it a proper one.") from None
    return jnp.broadcast_to(jnp.asarray(value, float), site["fn"].shape())
