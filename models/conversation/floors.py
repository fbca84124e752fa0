"""The hidden state of a conversation: who holds the floor, whom they address, and the role that gives everyone."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

MIN_PEOPLE, MAX_PEOPLE = 2, 8
KINDS = ("convergence", "dyad", "divergence")


class Floor(NamedTuple):
    """A regime, with the direction of a dyad where the model has one."""

    holders: tuple[int, ...]
    """The centre of a convergence, the speaker and the addressee of a dyad, or nobody."""
    directed: bool

    @property
    def kind(self) -> str:
        return KINDS[len(self.holders) - 1]

    @property
    def regime(self) -> tuple[int, ...]:
        return tuple(sorted(self.holders))

    def role(self, person: int) -> str:
        if self.kind == "divergence":
            return "idle"
        if self.kind == "convergence":
            return "centre" if person in self.holders else "audience"
        if person not in self.holders:
            return "side"
        return ("speaker", "addressee")[self.holders.index(person)] if self.directed else "member"


@functools.cache
def list_floors(people: int, directed: bool) -> tuple[Floor, ...]:
    """Return each convergence in seating order, then the dyads, then divergence.

    Two people have no dyad: whoever holds the floor has only one person to address.
    """
    if not MIN_PEOPLE <= people <= MAX_PEOPLE:
        raise ValueError(f"The conversation model takes {MIN_PEOPLE} to {MAX_PEOPLE} people, not {people}.")
    pairs = (itertools.permutations if directed else itertools.combinations)(range(people), 2) if people > 2 else ()
    return tuple(Floor(holders, directed) for holders in [*zip(range(people)), *pairs, ()])


def regime_names(people: Sequence[str]) -> list[str]:
    """Return the regimes as `convergence:A`, `dyad:A+B` and `divergence`."""
    return [
        f"{floor.kind}:{'+'.join(people[i] for i in floor.holders)}" if floor.holders else floor.kind
        for floor in list_floors(len(people), False)
    ]


def regime_of_floor(people: int, directed: bool) -> Float[np.ndarray, "floor regime"]:
    """Return the 0/1 matrix that adds floors up to regimes."""
    regimes = list_floors(people, False)
    return np.array([[f.regime == r.regime for r in regimes] for f in list_floors(people, directed)], float)


def floor_holders(people: int, directed: bool) -> Int[np.ndarray, "floor 2"]:
    """Return each floor's speaker and addressee: the speaker again for the group, and -1 in divergence."""
    return np.array([(f.holders[0], f.holders[-1]) if f.holders else (-1, -1) for f in list_floors(people, directed)])
