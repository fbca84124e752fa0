"""Gaze patterns up to a renaming of the people, as in Fig. 1 of Otsuka, Yamato and Murase."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Patterns(NamedTuple):
    of_code: Int[np.ndarray, " code"]
    """The class of each of the N^N patterns, indexed by `gaze @ place_values(N)`."""
    examples: Int[np.ndarray, "pattern person"]
    chance: Float[np.ndarray, " pattern"]
    """The share of all patterns that fall in each class."""

    @property
    def names(self) -> list[str]:
        """Such as "1>2 2>1 3>1": people are numbered, and whoever has no arrow looks away."""
        return [
            " ".join(f"{viewer + 1}>{target + 1}" for viewer, target in enumerate(example) if target != viewer)
            or "all away"
            for example in self.examples
        ]


def place_values(people: int) -> Int[np.ndarray, " person"]:
    return people ** np.arange(people - 1, -1, -1)


@functools.cache
def gaze_patterns(people: int) -> Patterns:
    renamings = np.array(list(itertools.permutations(range(people))), np.int32)
    places = place_values(people)[renamings]
    of_code, examples, sizes, code = np.full(people**people, -1, np.int16), [], [], 0
    unseen = np.ones(len(of_code), bool)
    while unseen[code]:
        example = np.array(np.unravel_index(code, (people,) * people))
        codes = np.einsum("ij,ij->i", renamings[:, example], places)
        of_code[codes], unseen[codes] = len(examples), False
        examples.append(example)
        sizes.append(len(codes) / (codes == code).sum())
        code += int(unseen[code:].argmax())
    return Patterns(of_code, np.array(examples), np.array(sizes) / len(of_code))
