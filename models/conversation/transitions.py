"""Transition tables of the floor, gaze and speech, built from yes/no questions that are tied by role.

Each step asks whether the state changes and, if it does, goes through the possible kinds of next state in turn:
"is it this one?". Every question has one probability, shared by all people and floors that meet it in the same role.
A table entry is thus a product of probabilities and their complements, which makes Beta priors conjugate, and a
question keeps its name and meaning for any number of people.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from .floors import Floor, list_floors
from .settings import Model

# The order of the questions. The last kind on offer is what remains, and is not asked about.
_ORDER = (
    *("away", "centre", "speaker", "member", "addressee", "audience", "side", "idle"),
    *("divergence", "same speaker", "reply", "new speaker", "to all", "to last speaker", "to another"),
    *("convergence", "dyad", "overlapping", "separate"),
)


class _Answer(NamedTuple):
    site: str
    question: str
    yes: bool


type _Entry = tuple[list[_Answer], float]


class Table(NamedTuple):
    questions: dict[str, list[str]]
    """For each site of the model, the question behind each of its elements."""
    terms: Int[np.ndarray, "*entry term"]
    """Each entry's factors, as positions in (all probabilities, all their complements, 1)."""
    share: Float[np.ndarray, " *entry"]
    """Next states of one kind are equally likely."""

    def probabilities(self, sites: Mapping[str, Array]) -> Float[Array, " *entry"]:
        yes = jnp.concatenate([sites[site] for site in self.questions])
        return jnp.concatenate([yes, 1 - yes, jnp.ones(1)])[self.terms].prod(-1) * self.share

    def answers(self, counts: Float[Array, " *entry"]) -> dict[str, Float[Array, "2 question"]]:
        """Return how often each question was answered yes and no, given how often each entry was used."""
        ends = np.cumsum([len(questions) for questions in self.questions.values()])
        totals = jnp.zeros(2 * ends[-1] + 1).at[self.terms].add(counts[..., None])
        return dict(zip(self.questions, jnp.split(totals[:-1].reshape(2, -1), ends[:-1], axis=1), strict=True))


class Tables(NamedTuple):
    floor: Table
    """(previous floor, floor)"""
    gaze: Table
    """(floor, person, previous target, target); a person's own index is "away"."""
    speech: Table
    """(floor, person, spoke, speaks)"""

    @property
    def questions(self) -> dict[str, list[str]]:
        return self.floor.questions | self.gaze.questions | self.speech.questions


@functools.cache
def transition_tables(model: Model, people: int) -> Tables:
    floors = list_floors(people, model.directed_dyads)
    cases = list(itertools.product(floors, range(people)))
    gaze = [_gaze_row(floor, person, target, people) for floor, person in cases for target in range(people)]
    speech = [_speech_row(floor.role(person), spoke, model) for floor, person in cases for spoke in (False, True)]
    return Tables(
        _table([_floor_row(floor, floors) for floor in floors], (len(floors),)),
        _table(gaze, (len(floors), people, people)),
        _table(speech, (len(floors), people, 2)),
    )


def _floor_row(floor: Floor, floors: Sequence[Floor]) -> list[_Entry]:
    def move(to: Floor) -> tuple[str, ...]:
        if not to.holders:
            return ("divergence",)
        if not floor.directed:
            return to.kind, "overlapping" if set(to.holders) & set(floor.holders) else "separate"
        last, speaker = floor.holders[:1], to.holders[:1]
        who = "same speaker" if speaker == last else "reply" if speaker == floor.holders[1:] else "new speaker"
        if to.kind == "convergence":
            return who, "to all"
        return who, "to last speaker" if to.holders[1:] == last else "to another"

    return _row("floor", floor.kind, floor.kind, [None if to == floor else move(to) for to in floors])


def _gaze_row(floor: Floor, person: int, target: int, people: int) -> list[_Entry]:
    seen = ["away" if other == person else floor.role(other) for other in range(people)]
    role = floor.role(person)
    origin = "away" if target == person else "person"
    moves = [None if to == target else (seen[to],) for to in range(people)]
    return _row("gaze", f"{role} at {seen[target]}", f"{role} from {origin}", moves)


def _speech_row(role: str, spoke: bool, model: Model) -> list[_Entry]:
    if model.speech_memory:
        question = f"{role} {'stops' if spoke else 'starts'}"
        return [([_Answer("speech_change", question, speaks != spoke)], 1.0) for speaks in (False, True)]
    return [([_Answer("speech_share", role, speaks)], 1.0) for speaks in (False, True)]


def _row(chain: str, situation: str, origin: str, moves: Sequence[tuple[str, ...] | None]) -> list[_Entry]:
    """Return one entry per next state. A move is its kind, coarse to fine, or None for staying."""
    row = []
    for move in moves:
        answers = [_Answer(f"{chain}_change", situation, move is not None)]
        for level, kind in enumerate(move or ()):
            path = (move or ())[:level]
            offered = sorted({m[level] for m in moves if m and m[:level] == path}, key=_ORDER.index)
            for asked in offered[:-1][: offered.index(kind) + 1]:
                answers.append(_Answer(f"{chain}_next", f"{', '.join([origin, *path])}: {asked}", asked == kind))
        row.append((answers, 1 / moves.count(move)))
    return row


def _table(rows: Sequence[list[_Entry]], shape: tuple[int, ...]) -> Table:
    entries = [entry for row in rows for entry in row]
    asked = sorted({answer[:2] for answers, _ in entries for answer in answers})
    position = {question: index for index, question in enumerate(asked)}
    terms = np.full((len(entries), max(len(answers) for answers, _ in entries)), 2 * len(asked), np.int32)
    for term, (answers, _) in zip(terms, entries, strict=True):
        term[: len(answers)] = [position[a[:2]] + (0 if a.yes else len(asked)) for a in answers]
    questions = {site: [q for _, q in group] for site, group in itertools.groupby(asked, key=lambda pair: pair[0])}
    share = np.array([share for _, share in entries]).reshape(*shape, -1)
    return Table(questions, terms.reshape(*share.shape, -1), share)
