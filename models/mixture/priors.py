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

from .distributions import ConjugateMean
from .model import Components

MAX_CLUSTERS = 128


def _positive(distribution: dist.Distribution) -> dist.Distribution:
    support = constraints.unit_interval if distribution.support is None else distribution.support
    if distribution.shape() != () or getattr(support, "lower_bound", -1) < 0 or support.is_discrete:
        raise ValueError("a hyperprior must be a distribution on one positive real number")
    return distribution


type Positive = Annotated[float, Field(ge=1e-6, le=1e6)] | Annotated[dist.Distribution, AfterValidator(_positive)]


class MixturePrior(BaseModel, frozen=True, extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False):
    """The weights' prior. Subclasses are pytrees whose numbers are leaves, so changing one compiles nothing."""

    clusters: int = Field(default=20, ge=1, le=MAX_CLUSTERS)
    """K: the most clusters in a stratum."""
    alpha: Positive = 0.1
    """The Dirichlet concentration of each cluster. Smaller values leave more clusters empty."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        def flatten(prior: Self) -> tuple[list[Any], Any]:
            fixed = {name for name, field in cls.model_fields.items() if field.annotation in (int, bool, str)}
            leaves = {name: value for name, value in prior if name not in fixed}
            return [leaves], tuple(item for item in prior if item[0] in fixed)

        jax.tree_util.register_pytree_node(
            cls, flatten, lambda fixed, rest: cls.model_construct(**dict(fixed), **rest[0])
        )

    def hyperparameter(self, name: str) -> Array:
        value = getattr(self, name)
        return jnp.asarray(numpyro.sample(name, value) if isinstance(value, dist.Distribution) else value, float)

    def weights(self) -> Array:
        concentration = jnp.full(self.clusters, self.hyperparameter("alpha"))
        return jnp.asarray(numpyro.sample("weights", dist.Dirichlet(concentration)))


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
        with numpyro.plate("component", self.clusters):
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
        with numpyro.plate("component", self.clusters):
            scale = jnp.asarray(numpyro.sample("scale", dist.HalfNormal(scale_sd).expand((dim,)).to_event()))
            correlation = numpyro.sample("correlation", dist.LKJCholesky(dim, concentration)) if dim > 1 else 1.0
            mean = numpyro.sample("mean", dist.Normal(0, mean_sd).expand((dim,)).to_event())
        factor = scale[..., None] * correlation
        return Components(weights, jnp.asarray(mean), factor @ factor.mT)
