"""Priors of the study model, in units of each outcome's standard deviation over the study's observations."""

from typing import Annotated

import numpyro.distributions as dist
from numpyro.distributions import constraints
from pydantic import AfterValidator, BaseModel, Field


def _real(distribution: dist.Distribution) -> dist.Distribution:
    if distribution.shape() != () or distribution.support is not constraints.real:
        raise ValueError("must be a distribution on one real number of either sign")
    return distribution


def _positive(distribution: dist.Distribution) -> dist.Distribution:
    support = constraints.real if distribution.support is None else distribution.support
    if distribution.shape() != () or getattr(support, "lower_bound", -1) < 0 or support.is_discrete:
        raise ValueError("must be a distribution on one positive real number")
    return distribution


type Real = Annotated[dist.Distribution, AfterValidator(_real)]
type Positive = Annotated[dist.Distribution, AfterValidator(_positive)]


class StudyPrior(BaseModel, frozen=True, extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False):
    """Each field takes any NumPyro distribution with the right support."""

    baseline: Real = Field(default_factory=lambda: dist.Normal(0.0, 2.0))
    """Each outcome's distance from its observed mean, at the centre of the design."""
    effect: Real = Field(default_factory=lambda: dist.StudentT(4.0))
    """An effect over its term's scale. Heavy tails leave one large effect among small ones its size."""
    effect_scale: Positive | Annotated[float, Field(ge=1e-6, le=1e6)] = Field(
        default_factory=lambda: dist.LogNormal(0.4, 0.45)
    )
    """The scale that a term's effects on all outcomes share. A number fixes it, so that nothing is pooled."""
    spread: Positive = Field(default_factory=lambda: dist.HalfNormal(1.5))
    """Each standard deviation: of people, of their own effects, of meetings, and of what is left."""
