"""What the model, the sampler and the simulation ask of an observed stream."""

import abc
import dataclasses
from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jaxtyping import Bool, Float, Int
from numpyro import handlers

from ..declare import SitePriors, Sites
from ..floors import floor_holders
from ..layout import target_of

type Values = Float[Array, " person"]


class Gaze(NamedTuple):
    """Where everyone looks in one step."""

    aim: Int[Array, " person"]
    """Counted in seats from the viewer. The ways of looking away and the places come after the people."""
    moved: Bool[Array, " person"]

    @property
    def away(self) -> Bool[Array, " person"]:
        return self.aim >= len(self.aim) - 1

    @property
    def target(self) -> Int[Array, " person"]:
        """The index of the person who is looked at, and the viewer's own for away."""
        return target_of(self.aim)


class Roles(NamedTuple):
    """Who talks to whom in one step."""

    floor: Int[Array, ""]
    speaker: Bool[Array, " person"]
    addressee: Bool[Array, " person"]
    """The one person who is addressed in a dyad. Without `directed_dyads`, the later of its members at the table."""

    @classmethod
    def of(cls, floor: Array, people: int, directed: bool) -> Roles:
        speaker, addressee = jnp.asarray(floor_holders(people, directed))[floor, :, None] == np.arange(people)
        return cls(floor, speaker, addressee & ~speaker)


@dataclasses.dataclass(frozen=True)
class Cue(abc.ABC):
    """One value for each person and step. A subclass gives `distribution`, and `parameters` if it has any.

    A person's value may depend on their own gaze alone, or with `follows = "floor"` on everyone's roles.
    """

    name: str
    """Its variable in the meeting's Dataset, and its site in the model."""

    follows: ClassVar[Literal["gaze", "floor"]] = "gaze"
    before: ClassVar[float] = np.nan
    """Its value before the first step."""

    def parameters(self, people: int) -> Any:
        """Call `numpyro.sample` for each parameter, and return whatever `distribution` needs."""
        return None

    @abc.abstractmethod
    def distribution(self, parameters: Any, state: Any, last: Values) -> dist.Distribution:
        """Return the distribution of each person's value, given a `Gaze` or `Roles`, and their last value or NaN."""

    def declare(self, people: int, priors: SitePriors, sites: Sites) -> Sites:
        """Add the parameters to the model, and return their sites."""
        with handlers.trace() as trace:
            self.parameters(people)
        return {name: site["value"] for name, site in trace.items() if site["type"] == "sample"}

    def read(self, people: int, sites: Sites) -> Any:
        """Return `parameters` at the values in `sites`. A cue sees no other stream's, whose updates would miss it."""
        with handlers.block(), handlers.substitute(data=sites):
            return self.parameters(people)

    def observe(self, parameters: Any, state: Any, last: Values, value: Values, observed: bool) -> Values:
        """Add one step to the model, and return its value: the given one, or a draw with the same gaps."""
        known, distribution = ~jnp.isnan(value), self.distribution(parameters, state, last).expand(value.shape)
        given = _filled(distribution, value) if observed else None
        return jnp.where(known, numpyro.sample(self.name, distribution.mask(known).to_event(1), obs=given), jnp.nan)

    def likelihood(self, parameters: Any, state: Any, last: Values, value: Values) -> Values:
        """Return the density of each person's value, and 1 where it is missing."""
        distribution = self.distribution(parameters, state, last)
        return jnp.where(jnp.isnan(value), 1.0, jnp.exp(distribution.log_prob(_filled(distribution, value))))


def _filled(distribution: Any, value: Values) -> Array:
    """A gap takes any value that the distribution allows, which the mask then hides."""
    filled = jnp.where(jnp.isnan(value), distribution.support.feasible_like(jnp.zeros(value.shape)), value)
    return filled.astype(int) if distribution.support.is_discrete else filled
