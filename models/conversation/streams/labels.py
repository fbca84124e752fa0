"""Labels that the model is given. Each rules out the states that disagree with it."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Float, Int

from ..layout import Layout
from .cue import Cue, Gaze, Roles, Values

_NO_PLACE = -1


@dataclasses.dataclass(frozen=True)
class Labels(Cue):
    def distribution(self, parameters: Any, state: Any, last: Values) -> dist.Distribution:
        raise TypeError("Labels are conditioned on, and never drawn.")

    def observe(self, parameters: Any, state: Any, last: Values, value: Values, observed: bool) -> Values:
        if observed:
            numpyro.factor(self.name, jnp.log(self.likelihood(parameters, state, last, value)).sum())
        return value


@dataclasses.dataclass(frozen=True, kw_only=True)
class GazeLabels(Labels):
    """Its values are `gaze_codes`."""

    layout: Layout
    name: str = "gaze_label"

    def likelihood(self, parameters: Any, state: Gaze, last: Values, value: Values) -> Values:
        people, place = self.layout.people, state.aim - self.layout.first_place
        away = (value == people - 1) | (value == jnp.where(place < 0, _NO_PLACE, people + place))
        return (jnp.isnan(value) | jnp.where(state.away, away, value == state.aim)).astype(float)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AddresseeLabels(Labels):
    """A speaker's value is the person they address, or their own index for the group."""

    directed: bool
    name: str = "addressee"

    follows = "floor"

    def likelihood(self, parameters: Any, state: Roles, last: Values, value: Values) -> Values:
        people, (_, speaker, addressee) = len(value), state
        holds = speaker if self.directed else speaker | addressee
        # With one other person, to address them is to address the group.
        wanted = jnp.where(addressee.any(), jnp.where(speaker, addressee.argmax(), speaker.argmax()), np.arange(people))
        return (jnp.isnan(value) | (holds & ((value == wanted) | (people == 2)))).astype(float)


def gaze_codes(
    target: Int[np.ndarray, "step person"], place: Int[np.ndarray, "step person"]
) -> Float[np.ndarray, "step person"]:
    """Return the seat that is looked at, N - 1 for away, N + a place's index, and NaN without a label.

    Where some of a person's labels name a place, their plain "away" means none of the places.
    """
    people = target.shape[1]
    seat = (target - np.arange(people) - 1) % people
    seat = np.where((seat == people - 1) & (place >= 0).any(0), _NO_PLACE, seat)
    return np.where(place >= 0, people + place, np.where(target < 0, np.nan, seat))
