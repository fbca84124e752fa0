"""Who speaks: a chance that depends on the person's role and, with `speech_memory`, on whether they just spoke."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jaxtyping import Float

from ..declare import SitePriors, Sites
from ..settings import Model
from ..transitions import transition_tables
from .cue import Cue, Roles, Values


@dataclasses.dataclass(frozen=True, kw_only=True)
class Speech(Cue):
    model: Model
    name: str = "speaking"

    follows = "floor"
    before = 0.0

    def declare(self, people: int, priors: SitePriors, sites: Sites) -> Sites:
        ((site, questions),) = transition_tables(self.model, people).speech.questions.items()
        return priors.sample(site, len(questions), given=(sites,))

    def read(self, people: int, sites: Sites) -> Float[Array, "floor person spoke"]:
        return transition_tables(self.model, people).speech.probabilities(sites)[..., 1]

    def afresh(self, last: Any) -> Array:
        """Whether speech starts again with a coin toss, as it does after a gap."""
        return jnp.isnan(last) & self.model.speech_memory

    def distribution(self, parameters: Array, state: Roles, last: Values) -> dist.BernoulliProbs:
        starts, goes_on = parameters[state.floor].T
        return dist.BernoulliProbs(jnp.where(self.afresh(last), 0.5, jnp.where(last == 1, goes_on, starts)))

    def likelihood(self, parameters: Array, state: Roles, last: Values, value: Values) -> Values:
        chance = self.distribution(parameters, state, last).probs
        return jnp.where(value == 1, chance, jnp.where(value == 0, 1 - chance, 1.0))
