"""Priors of the shadow mixture, in units of each dimension's root mean square.

Any function like their `__call__` is a prior too. A hyperparameter here is a number, or a NumPyro distribution that
makes it a site of the model.
"""

from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array
from numpyro.distributions import constraints
from pydantic import AfterValidator, BaseModel, Field

from .distributions import ConjugateMean, PaddedDirichlet, SphericalMean
from .model import Components

PAPER_CLUSTERS = 20
MAX_CLUSTERS = 128
_STATIC = (int, int | None, bool, str)


def _positive(distribution: dist.Distribution) -> dist.Distribution:
    support = constraints.unit_interval if distribution.support is None else distribution.support
    if distribution.shape() != () or getattr(support, "lower_bound", -1) < 0 or support.is_discrete:
        raise ValueError("a hyperprior must be a distribution on one positive real number")
    return distribution


type Positive = Annotated[float, Field(ge=1e-6, le=1e6)] | Annotated[dist.Distribution, AfterValidator(_positive)]


class MixturePrior(BaseModel, frozen=True, extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False):
    """The weights' prior. Subclasses are pytrees whose numbers are leaves, so changing one compiles nothing."""

    clusters: int | None = Field(default=PAPER_CLUSTERS, ge=1, le=MAX_CLUSTERS)
    """K: the most clusters in a fit. None leaves it to the analysis, and is otherwise the paper's number."""
    alpha: Positive = 0.1
    """The Dirichlet concentration of each cluster. Smaller values leave more clusters empty."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        def flatten(prior: Self) -> tuple[list[Any], Any]:
            fixed = {name for name, field in cls.model_fields.items() if field.annotation in _STATIC}
            leaves = {name: value for name, value in prior if name not in fixed}
            return [leaves], tuple(item for item in prior if item[0] in fixed)

        jax.tree_util.register_pytree_node(
            cls, flatten, lambda fixed, rest: cls.model_construct(**dict(fixed), **rest[0])
        )

    @property
    def size(self) -> int:
        return self.clusters or PAPER_CLUSTERS

    def hyperparameter(self, name: str) -> Array:
        value = getattr(self, name)
        return jnp.asarray(numpyro.sample(name, value) if isinstance(value, dist.Distribution) else value, float)

    def weights(self) -> Array:
        concentration = jnp.full(self.size, self.hyperparameter("alpha"))
        return jnp.asarray(numpyro.sample("weights", dist.Dirichlet(concentration)))


class OneVariance(MixturePrior, frozen=True):
    """Round clusters, in units of the windows' root-mean-square length. A normal-inverse-gamma prior:

    variance ~ InverseGamma(dim * nu / 2, spread * nu / 2), and mean ~ Normal(centre, variance / beta * I).
    """

    clusters: int | None = Field(default=None, ge=1, le=MAX_CLUSTERS)
    alpha: Positive = 2.0
    centre: float = Field(default=0.0, ge=-1e3, le=1e3)
    beta: Positive = 0.1
    spread: Positive = 0.5
    """A window's typical squared distance from its cluster's mean."""
    nu: Positive = 4.0
    """How many windows that is worth."""

    @property
    def present(self) -> Any:
        return True

    def __call__(self, dim: int) -> Components:
        beta, spread, nu = map(self.hyperparameter, ("beta", "spread", "nu"))
        weights = self.weights()
        with numpyro.plate("component", self.size), numpyro.handlers.mask(mask=self.present):
            variance = jnp.asarray(numpyro.sample("variance", dist.InverseGamma(dim * nu / 2, spread * nu / 2)))
            mean = numpyro.sample("mean", SphericalMean(jnp.full(dim, self.centre), variance, beta))
        return Components(weights, jnp.asarray(mean), variance)


class PaddedOneVariance(OneVariance, frozen=True):
    """`OneVariance` with `used` clusters, and spare ones of no weight. `used` is a leaf: a new K compiles nothing."""

    used: float

    @property
    def present(self) -> Any:
        return jnp.arange(self.size) < self.used

    def weights(self) -> Array:
        return jnp.asarray(numpyro.sample("weights", PaddedDirichlet(self.present * self.hyperparameter("alpha"))))


class NormalInverseWishart(MixturePrior, frozen=True):
    """The paper's prior. It gives K and alpha; the other defaults are this package's.

    covariance ~ InverseWishart(dim + extra_dof, psi I), and mean ~ Normal(centre, covariance / beta).
    """

    centre: float = Field(default=0.0, ge=-1e3, le=1e3)
    beta: Positive = 1.0
    extra_dof: Positive = 2.0
    psi: Positive = 1.0

    def __call__(self, dim: int) -> Components:
        beta, extra_dof, psi = map(self.hyperparameter, ("beta", "extra_dof", "psi"))
        weights = self.weights()
        # Validation would find every draw's eigenvalues.
        wishart = dist.InverseWishart(dim + extra_dof, psi * jnp.eye(dim), validate_args=False)
        with numpyro.plate("component", self.size):
            covariance = jnp.asarray(numpyro.sample("covariance", wishart))
            mean = numpyro.sample("mean", ConjugateMean(jnp.full(dim, self.centre), covariance, beta))
        return Components(weights, jnp.asarray(mean), covariance)


class LkjHalfNormal(MixturePrior, frozen=True):
    """Not conjugate: LKJ correlations, half-normal scales, and a mean that is independent of both."""

    concentration: Positive = 1.0
    scale_sd: Positive = 1.0
    mean_sd: Positive = 1.0

    def __call__(self, dim: int) -> Components:
        concentration, scale_sd, mean_sd = map(self.hyperparameter, ("concentration", "scale_sd", "mean_sd"))
        weights = self.weights()
        with numpyro.plate("component", self.size):
            scale = jnp.asarray(numpyro.sample("scale", dist.HalfNormal(scale_sd).expand((dim,)).to_event()))
            correlation = numpyro.sample("correlation", dist.LKJCholesky(dim, concentration)) if dim > 1 else 1.0
            mean = numpyro.sample("mean", dist.Normal(0, mean_sd).expand((dim,)).to_event())
        factor = scale[..., None] * correlation
        return Components(weights, jnp.asarray(mean), factor @ factor.mT)
