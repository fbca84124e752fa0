"""What a mixture model's trace tells the kernel: its hyperparameters, and which sites are conjugate."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jaxtyping import Array
from numpyro import handlers
from numpyro.ops.provenance import eval_provenance

from ...models.mixture.distributions import ConjugateMean, SignedNormal, SphericalMean
from ..errors import SamplerError
from .conjugate import Hyper, Parameters, SphericalHyper, invert, prior_scatter

type Sites = dict[str, Array]
type Trace = dict[str, Any]
type Model = Callable[[], None]
"""A model with its arguments bound."""

LABELS = ("cluster", "shadow")


class Structure(NamedTuple):
    shapes: dict[str, jax.ShapeDtypeStruct]
    """Every site that the kernel draws."""
    dirichlet: bool
    """Whether the weights are conjugate."""
    wishart: bool
    """Whether the means and covariances are."""
    spread: str
    """The site of the conjugate "covariance" or "variance"."""

    @property
    def conjugate(self) -> tuple[str, ...]:
        return ("weights",) * self.dirichlet + ("mean", self.spread) * self.wishart

    @property
    def free(self) -> list[str]:
        """The sites that go to NUTS."""
        return [name for name in self.shapes if name not in (*LABELS, *self.conjugate)]

    def placeholders(self) -> Sites:
        """Valid values of the labels and the conjugate sites, on which no hyperparameter depends."""
        values = {name: jnp.zeros_like(self.shapes[name]) for name in (*LABELS, *self.conjugate)}
        if self.dirichlet:
            values["weights"] += 1 / len(values["weights"])
        if self.wishart:
            values[self.spread] += 1 if self.spread == "variance" else jnp.eye(values["mean"].shape[-1])
        return values


def run(model: Model, values: Sites | Callable[[dict[str, Any]], Array | None]) -> Trace:
    """Trace the model at the given values, or at those that a function of each site returns."""
    fixed = handlers.substitute(model, substitute_fn=values) if callable(values) else handlers.substitute(model, values)
    trace = handlers.trace(fixed).get_trace()
    return {name: site for name, site in trace.items() if site["type"] != "plate"}


def inspect(model: Model) -> Structure:
    """Sort the model's sites into blocks, without computing anything. Refuses a site that no block can draw."""
    found = {}

    def placeholder(site: dict[str, Any]) -> Array | None:
        if site["type"] != "sample" or site["value"] is not None:
            return None
        if site["fn"].support.is_discrete and site["name"] not in LABELS:
            raise SamplerError(f"The prior's site '{site['name']}' is discrete, and no block can draw it. Sum it out.")
        return jnp.zeros(site["fn"].shape(), jnp.int32 if site["name"] in LABELS else float)

    def latents() -> Sites:
        trace = run(model, placeholder)
        scores, cluster = (_base(trace, name) for name in ("scores", "cluster"))
        if not isinstance(scores, SignedNormal) or any(trace[name].get("scale") is not None for name in trace):
            raise SamplerError("The mixture kernel needs the site 'scores' to be a SignedNormal, and no site scaled.")
        if scores.means.shape[:1] != cluster.probs.shape or scores.covariances.shape[:-1] not in (
            scores.means.shape,
            (),
        ):
            raise SamplerError(
                "The prior must return weights (K), means (K, dim) and covariances (K, dim, dim) or (K)."
            )
        sites = {
            name: site["value"] for name, site in trace.items() if site["type"] == "sample" and not site["is_observed"]
        }
        spread = found["spread"] = "variance" if scores.covariances.ndim == 1 else "covariance"
        mean, covariance = _base(trace, "mean"), _base(trace, spread)
        found["dirichlet"] = isinstance(_base(trace, "weights"), dist.Dirichlet) and cluster.probs is sites.get(
            "weights"
        )
        found["wishart"] = (
            (type(mean), type(covariance)) in ((ConjugateMean, dist.InverseWishart), (SphericalMean, dist.InverseGamma))
            and (jnp.ndim(mean.centre), jnp.ndim(mean.beta), covariance.batch_shape) == (1, 0, ())
            and scores.means is sites.get("mean")
            and scores.covariances is mean.covariance is sites.get(spread)
        )
        return sites

    structure = Structure(jax.eval_shape(latents), **found)

    def outside(**sites: Array) -> Any:
        trace = run(model, sites)
        others = [name for name in trace if name not in (*LABELS, "scores", *structure.conjugate)]
        hyper = read_hyper(trace, structure)
        return hyper, log_prior(trace, others), None if structure.wishart else read_parameters(trace)[1:]

    # A site is conjugate only if nothing else in the prior depends on it.
    needed = frozenset().union(*jax.tree.leaves(eval_provenance(outside, **structure.shapes)))
    return structure._replace(
        dirichlet=structure.dirichlet and "weights" not in needed,
        wishart=structure.wishart and not needed & {"mean", structure.spread},
    )


def read_hyper(trace: Trace, structure: Structure) -> Hyper:
    """The conjugate blocks' hyperparameters. Those of a block that is not conjugate are never used."""
    total, dim = _base(trace, "scores").means.shape
    alpha, scatter, nu = jnp.ones(total), jnp.eye(dim + 1), jnp.asarray(dim, float)
    if structure.dirichlet:
        alpha = _base(trace, "weights").concentration
    if structure.wishart:
        mean, covariance = _base(trace, "mean"), _base(trace, structure.spread)
        if structure.spread == "variance":
            psi, nu = 2 * covariance.rate / dim * jnp.eye(dim), 2 * covariance.concentration / dim
        else:
            psi, nu = covariance.scale_matrix, covariance.concentration
        scatter = prior_scatter(mean.centre, mean.beta, psi)
    shadow = jnp.reshape(_base(trace, "shadow").probs, ())
    kind = SphericalHyper if structure.spread == "variance" else Hyper
    return kind(*(jnp.asarray(v, float) for v in (alpha, scatter, nu, jnp.log(jnp.stack([1 - shadow, shadow])))))


def read_parameters(trace: Trace) -> Parameters:
    scores = _base(trace, "scores")
    return Parameters(jnp.log(_base(trace, "cluster").probs), scores.means, invert(scores.factors))


def log_prior(trace: Trace, names: list[str]) -> dict[str, Array]:
    sites = {name: trace[name] for name in names if trace[name]["type"] == "sample"}
    return {name: jnp.sum(site["fn"].log_prob(site["value"])) for name, site in sites.items()}


def _base(trace: Trace, name: str) -> Any:
    """A site's distribution, without the expansion that a plate adds."""
    distribution = trace.get(name, {}).get("fn")
    return distribution.base_dist if isinstance(distribution, dist.ExpandedDistribution) else distribution
