"""The shadow mixture of Kotakeyama, Nakamura and Mochihashi (section 3.2.3)."""

from collections.abc import Callable
from typing import NamedTuple

import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Bool, Float
from pydantic import BaseModel

from .distributions import SignedNormal


class Components(NamedTuple):
    weights: Float[Array, " cluster"]
    means: Float[Array, "cluster dim"]
    covariances: Float[Array, "cluster dim dim"] | Float[Array, " cluster"]
    """Each cluster's covariance matrix, or its one variance."""


type Prior = Callable[[int], Components]
"""A NumPyro function from the number of dimensions to the components. `fit_mixture` gives their units."""


class Mixture(BaseModel, frozen=True, extra="forbid"):
    shadow: bool | None = None
    """Whether x and -x are one movement. None is True for LFMs, and False for raw landmarks."""


def shadow_mixture(
    prior: Prior,
    scores: Float[Array, "window dim"] | None = None,
    shadow_probability: float | dist.Distribution = 0.5,
    shape: tuple[int, int] | None = None,
    present: Bool[Array, " window"] | None = None,
) -> None:
    """A Gaussian mixture (eqs. 3 and 4) in which a movement and its reverse are one cluster.

        weights, means, covariances ~ prior
        cluster ~ Categorical(weights)
        shadow ~ Bernoulli(1/2)
        scores ~ Normal(+mean or, in the shadow, -mean; covariance)

    `shadow_probability=0` is the plain mixture, and a distribution makes it a site. To simulate, give a `shape`
    (windows, dimensions) and no scores. Rows that are not `present` are padding.
    """
    if scores is not None:
        shape = scores.shape[0], scores.shape[1]
    if shape is None:
        raise ValueError("shadow_mixture needs scores, or a shape to simulate.")
    weights, means, covariances = prior(shape[1])
    given = shadow_probability
    probability = numpyro.sample("shadow_probability", given) if isinstance(given, dist.Distribution) else given
    with numpyro.plate("window", shape[0]), numpyro.handlers.mask(mask=True if present is None else present):
        cluster = numpyro.sample("cluster", dist.CategoricalProbs(weights))
        shadow = numpyro.sample("shadow", dist.BernoulliProbs(probability))
        numpyro.sample("scores", SignedNormal(means, covariances, cluster, shadow), obs=scores)
