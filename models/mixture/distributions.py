"""The distributions that tell a kernel which structure the mixture has."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import gammaln, xlogy
from jaxtyping import Array, ArrayLike, Float, Int
from numpyro.distributions import constraints


class PaddedDirichlet(dist.Dirichlet):
    """A Dirichlet on the entries whose concentration is positive. The others are zero."""

    arg_constraints = {"concentration": constraints.independent(constraints.nonnegative, 1)}  # noqa: RUF012

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        assert key is not None
        return jax.nn.softmax(jax.random.loggamma(key, self.concentration, self.shape(sample_shape)))

    def log_prob(self, value: ArrayLike, intermediates: object = None) -> Array:
        alpha = jnp.where(jnp.greater(self.concentration, 0), self.concentration, 1)
        return jnp.sum(xlogy(alpha - 1, value) - gammaln(alpha), -1) + gammaln(jnp.sum(self.concentration, -1))


class ConjugateMean(dist.MultivariateNormal):
    """Normal(centre, covariance / beta): with an inverse-Wishart covariance, the normal-inverse-Wishart prior."""

    pytree_data_fields = ("centre", "covariance", "beta")

    def __init__(
        self, centre: Float[Array, " dim"], covariance: Float[Array, "cluster dim dim"], beta: ArrayLike
    ) -> None:
        self.centre, self.covariance, self.beta = centre, covariance, beta
        super().__init__(centre, covariance / beta)


class SphericalMean(dist.Independent):
    """Normal(centre, variance / beta * I): with an inverse-gamma variance, the normal-inverse-gamma prior."""

    pytree_data_fields = ("centre", "covariance", "beta")
    expand = dist.Distribution.expand  # that of Independent would lose the class inside a plate

    def __init__(self, centre: Float[Array, " dim"], variance: Float[Array, " cluster"], beta: ArrayLike) -> None:
        self.centre, self.covariance, self.beta = centre, variance, beta
        super().__init__(dist.Normal(centre, jnp.sqrt(variance / beta)[..., None]), 1)


class SignedNormal(dist.Distribution):
    """Each window is Gaussian about its cluster's mean, or about minus that mean if it is in the shadow."""

    support: Any = constraints.real_vector
    pytree_data_fields = ("means", "covariances", "cluster", "shadow")

    def __init__(
        self,
        means: Float[Array, "cluster dim"],
        covariances: Float[Array, "cluster dim dim"] | Float[Array, " cluster"],
        cluster: Int[ArrayLike, " window"],
        shadow: Int[ArrayLike, " window"],
    ) -> None:
        self.means, self.covariances = jnp.asarray(means), jnp.asarray(covariances)
        self.cluster, self.shadow = cluster, shadow
        super().__init__(jnp.shape(cluster), self.means.shape[-1:])

    @property
    def factors(self) -> Float[Array, "cluster dim dim"]:
        """The covariances' Cholesky factors."""
        if self.covariances.ndim == 1:
            return jnp.sqrt(self.covariances)[:, None, None] * jnp.eye(self.means.shape[-1])
        return jnp.linalg.cholesky(self.covariances)

    def _per_window(self) -> dist.Distribution:
        sign = 1 - 2 * jnp.asarray(self.shadow, int)[..., None]
        if self.covariances.ndim == 1:
            return dist.Normal(
                sign * self.means[self.cluster], jnp.sqrt(self.covariances)[self.cluster, None]
            ).to_event(1)
        return dist.MultivariateNormal(sign * self.means[self.cluster], scale_tril=self.factors[self.cluster])

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> ArrayLike:
        return self._per_window().sample(key, sample_shape)

    def log_prob(self, value: ArrayLike, intermediates: object = None) -> ArrayLike:
        if self.covariances.ndim == 1:
            return self._per_window().log_prob(value)
        # Cluster by cluster, since a matrix for each window would not fit in memory.
        signed = (1 - 2 * jnp.asarray(self.shadow, int)[..., None]) * value
        each = jax.lax.map(
            lambda one: dist.MultivariateNormal(one[0], scale_tril=one[1]).log_prob(signed), (self.means, self.factors)
        )
        return jnp.sum(each, 0, where=jnp.arange(len(each)).reshape(-1, *[1] * (each.ndim - 1)) == self.cluster)
