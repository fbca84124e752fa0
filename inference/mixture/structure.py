"""What a mixture model's trace tells the kernel: its hyperparameters, and which sites are conjugate."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jaxtyping import Array
from numpyro import handlers
from numpyro.ops.provenance import eval_provenance

from ...models.mixture.distributions import ConjugateMean, PaddedDirichlet, SignedNormal, SphericalMean
from ..contract import refuse, site_densities
from ..errors import SamplerError
from .conjugate import Hyper, Parameters, Points, SphericalHyper, augment, invert, prior_scatter

type Sites = dict[str, Array]
type Trace = dict[str, Any]
type Model = Callable[[], Any]
"""A model with its arguments bound."""

LABELS = ("cluster", "shadow")
_PAIRS = {"covariance": (ConjugateMean, dist.InverseWishart), "variance": (SphericalMean, dist.InverseGamma)}


class Structure(NamedTuple):
    shapes: dict[str, jax.ShapeDtypeStruct]
    """Every site that the kernel draws."""
    clusters: int
    spherical: bool
    """Whether each cluster has one variance."""
    dirichlet: bool
    """Whether the weights are conjugate."""
    gaussians: bool
    """Whether the means and covariances are."""

    @property
    def spread(self) -> str:
        return "variance" if self.spherical else "covariance"

    @property
    def conjugate(self) -> tuple[str, ...]:
        return ("weights",) * self.dirichlet + ("mean", self.spread) * self.gaussians

    @property
    def free(self) -> list[str]:
        """The sites that go to NUTS."""
        return [name for name in self.shapes if name not in (*LABELS, *self.conjugate)]

    def placeholders(self) -> Sites:
        """Valid values of the labels and the conjugate sites, on which no hyperparameter depends."""
        values = {name: jnp.zeros_like(self.shapes[name]) for name in (*LABELS, *self.conjugate)}
        if self.dirichlet:
            values["weights"] += 1 / self.clusters
        if self.gaussians:
            values[self.spread] += 1 if self.spherical else jnp.eye(values["mean"].shape[-1])
        return values

    def other_densities(self, trace: Trace) -> Sites:
        """The log densities that the kernel takes from the model as they are."""
        return site_densities({n: site for n, site in trace.items() if n not in (*LABELS, "scores", *self.conjugate)})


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
        sites = {n: site["value"] for n, site in trace.items() if site["type"] == "sample" and not site["is_observed"]}
        scores, cluster, mean = (base(trace, name) for name in ("scores", "cluster", "mean"))
        if not isinstance(scores, SignedNormal) or "scores" in sites or set(LABELS) - sites.keys():
            raise SamplerError(
                "The mixture kernel needs 'scores' to be an observed SignedNormal, and draws its labels."
            )
        if scores.means.shape[:1] != cluster.probs.shape or scores.covariances.shape[:-1] not in (
            scores.means.shape,
            (),
        ):
            raise SamplerError(
                "The prior must return weights (K), means (K, dim) and covariances (K, dim, dim) or (K)."
            )
        spread = "variance" if scores.covariances.ndim == 1 else "covariance"
        found.update(
            clusters=len(scores.means),
            spherical=spread == "variance",
            dirichlet=type(base(trace, "weights")) in (dist.Dirichlet, PaddedDirichlet)
            and cluster.probs is sites.get("weights"),
            gaussians=(type(mean), type(base(trace, spread))) == _PAIRS[spread]
            and (jnp.ndim(mean.centre), jnp.ndim(mean.beta), base(trace, spread).batch_shape) == (1, 0, ())
            and scores.means is sites.get("mean")
            and scores.covariances is mean.covariance is sites.get(spread),
        )
        return sites

    structure = Structure(jax.eval_shape(latents), **found)

    def outside(**sites: Array) -> Any:
        trace = run(model, sites)
        rest = None if structure.gaussians else read_parameters(trace)[1:]
        return structure.other_densities(trace), read_hyper(trace, structure), rest

    needs = eval_provenance(outside, **structure.shapes)
    refuse(name for name, sites in needs[0].items() if sites & set(LABELS))
    # A site is conjugate only if nothing else in the prior depends on it.
    needed = frozenset().union(*jax.tree.leaves(needs))
    return structure._replace(
        dirichlet=structure.dirichlet and "weights" not in needed,
        gaussians=structure.gaussians and not needed & {"mean", structure.spread},
    )


def read_hyper(trace: Trace, structure: Structure) -> Hyper:
    """The conjugate blocks' hyperparameters. Those of a block that is not conjugate are never used."""
    dim, mean, spread = base(trace, "scores").means.shape[1], base(trace, "mean"), base(trace, structure.spread)
    alpha = base(trace, "weights").concentration if structure.dirichlet else jnp.ones(structure.clusters)
    scatter, nu = jnp.eye(dim + 1), dim
    if structure.gaussians:
        psi = 2 * spread.rate / dim * jnp.eye(dim) if structure.spherical else spread.scale_matrix
        scatter = prior_scatter(mean.centre, mean.beta, psi)
        nu = spread.concentration * (2 / dim if structure.spherical else 1)
    shadow = jnp.mean(base(trace, "shadow").probs)
    values = alpha, scatter, nu, jnp.log(jnp.stack([1 - shadow, shadow]))
    return (SphericalHyper if structure.spherical else Hyper)(*(jnp.asarray(value, float) for value in values))


def read_points(trace: Trace, structure: Structure) -> Points:
    """The moves on round clusters pass over a row of zeros, and so honour a mask on the windows."""
    site = trace["scores"]
    present = getattr(site["fn"], "_mask", True) if structure.spherical else True
    return jnp.where(jnp.asarray(present)[..., None], augment(jnp.asarray(site["value"], float)), 0)


def read_parameters(trace: Trace) -> Parameters:
    scores = base(trace, "scores")
    return Parameters(jnp.log(base(trace, "cluster").probs), scores.means, invert(scores.factors))


def base(trace: Trace, name: str) -> Any:
    """A site's distribution, without the expansion that a plate adds, or a mask."""
    distribution = trace.get(name, {}).get("fn")
    while isinstance(distribution, dist.ExpandedDistribution | dist.MaskedDistribution):
        distribution = distribution.base_dist
    return distribution
