"""Variables as the columns of a design, and the checks that the design can answer its formula."""

import functools
import itertools
import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.linalg import helmert

from ...features.errors import InputError
from ...features.tables import THOUSANDS, parse_number
from ...inference.study.design import Design, Term, labels
from ...inference.study.permutation import choose_scheme
from ..conversation.frames import ROLES
from .conditions import UNMARKED
from .formula import Formula
from .names import listed

# `none` and `null` are not here, since they may name a category.
EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan"})
MAX_CATEGORIES = 20
# Above this share of its variation in common with the other terms, a term's standard error has tripled.
ENTANGLED = 0.9
# Other categories are set against these, and otherwise against those before them in the alphabet.
FIRST = (UNMARKED, "control", *reversed(ROLES))


class Variable(NamedTuple):
    """Categories have orthonormal columns, so that no category is the reference. A number is standardised."""

    columns: Float[np.ndarray, "row column"]
    contrasts: dict[str, Float[np.ndarray, " column"]]
    """What is reported: each difference of two categories, or a rise by one standard deviation."""
    levels: dict[str, Float[np.ndarray, " column"]]
    """The columns of each category. A number has none."""
    step: float = math.nan
    """A number's standard deviation."""


def is_empty(cells: pd.Series) -> pd.Series:
    return cells.str.strip().str.casefold().isin(EMPTY)


def code_variable(name: str, cells: pd.Series, person: pd.Series, as_category: bool) -> Variable:
    """Numbers count as categories if there are only two, or if they are written with leading zeros."""
    numbers = {cell: _number(cell) for cell in cells.unique()}
    words = [cell for cell, number in numbers.items() if number is None]
    padded = any(cell[0] == "0" and cell[1:].isdecimal() for cell in numbers)
    distinct = len(numbers) if words else len(set(numbers.values()))
    if distinct < 2:
        raise InputError(f"{name} is {cells.iloc[0]} in every observation, so there is nothing to compare.")
    if not as_category and words and len(numbers) - len(words) >= max(2, len(words)):
        raise InputError(
            f"{name} holds numbers, but also {listed(map(repr, words))}. Correct or empty those cells, "
            f"or write C({name}) if all are categories."
        )
    if not (as_category or words or padded or distinct == 2):
        commas = [cell for cell in numbers if "," in cell]
        if commas and (any("." in cell for cell in numbers) or all(map(THOUSANDS.fullmatch, commas))):
            raise InputError(f"The comma in {name} = {commas[0]} is ambiguous. Use a decimal point and no separators.")
        values = cells.map(numbers.get).to_numpy(float)
        once = pd.DataFrame({"person": person.to_numpy(), "value": values}).drop_duplicates()["value"].to_numpy()
        step = float(once.std(ddof=1))
        return Variable((values[:, None] - once.mean()) / step, {f"per SD ({step:.3g})": np.ones(1)}, {}, step)
    spellings: dict[object, str] = {}
    for cell in sorted(numbers):
        other = spellings.setdefault(_spelling(cell) if words else numbers[cell], cell)
        if words and other != cell:
            raise InputError(f"{name} has both {other!r} and {cell!r}. Spell one category in one way.")
    if distinct > MAX_CATEGORIES:
        raise InputError(f"{name} has {distinct} categories ({listed(numbers, 3)}), and the limit is {MAX_CATEGORIES}.")
    order = sorted(spellings, key=lambda key: (FIRST.index(key) if key in FIRST else len(FIRST), key))
    levels = {spellings[key]: row for key, row in zip(order, helmert(distinct).T, strict=True)}
    contrasts = {f"{b} - {a}": levels[b] - levels[a] for a, b in itertools.combinations(levels, 2)}
    return Variable(
        np.array([levels[cell if words else spellings[numbers[cell]]] for cell in cells]), contrasts, levels
    )


def build_design(keys: pd.DataFrame, formula: Formula, variables: dict[str, Variable]) -> Design:
    """With one person, recordings take the place of people, and what is found holds for that person."""

    def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (left[:, :, None] * right[:, None]).reshape(len(left), -1)

    terms = [Term(term, functools.reduce(product, [variables[n].columns for n in term])) for term in formula.terms]
    person, recording = pd.factorize(keys["person"], sort=True)[0], labels(keys.index.to_numpy())
    if not person.max():
        return Design(terms, recording, recording)
    if "meeting" not in keys:
        return Design(terms, person, recording)
    # A recording from no meeting shares nothing with the others.
    named = pd.factorize(keys["meeting"], sort=True)[0]
    return Design(terms, person, recording, labels(named, np.where(is_empty(keys.loc[:, "meeting"]), recording, -1)))


def check_design(design: Design, keys: pd.DataFrame, notes: list[str]) -> None:
    """Refuse terms that the data cannot tell apart, by name, and note those that they barely can."""
    for position, term in enumerate(design.terms):
        earlier = design.terms[:position]
        if not has_full_rank([*earlier, term]):
            if len(term.variables) > 1:
                raise InputError(
                    f"{term.name} cannot be estimated, since too few combinations of {listed(term.variables)} occur. "
                    "Join them with + instead."
                )
            culprits = [t.name for t in earlier if has_full_rank([*(o for o in earlier if o is not t), term])]
            raise InputError(
                f"{term.name} is confounded with {listed(culprits or [t.name for t in earlier])}: one follows from "
                "the other in these data, so their effects cannot be told apart. Take one out of the formula."
            )
        scheme = choose_scheme(design, term)
        if scheme.level != "within person" and scheme.unit.max() <= term.columns.shape[1]:
            unit = "recording" if len(set(keys["person"])) == 1 else scheme.level
            raise InputError(
                f"{term.name} is confounded with the {unit}: each of its values has only one {unit}, so its effect "
                f"cannot be told from how one {unit} differs from another. " + seats_hint(keys)
            )
    for term in design.terms:
        others = [t for t in design.terms if not set(term.variables) <= set(t.variables)]
        if _shared(term, others) > ENTANGLED:
            closest = max(others, key=lambda other: _shared(term, [other]))
            notes.append(f"{term.name} is nearly confounded with {closest.name}, so their effects are hard to part.")


def has_full_rank(terms: Sequence[Term], rows: np.ndarray | slice = slice(None)) -> bool:
    columns = np.column_stack([np.ones(len(terms[0].columns)), *(term.columns for term in terms)])[rows]
    return len(columns) > 0 and np.linalg.matrix_rank(columns, rtol=1e-7) == columns.shape[1]


def seats_hint(keys: pd.DataFrame) -> str:
    """A warning if the same few names recur in all meetings, as those of seats would."""
    if "meeting" not in keys or len(set(keys["meeting"])) < 2:
        return ""
    everywhere = sorted(set.intersection(*(set(people) for _, people in keys.groupby("meeting")["person"])))
    if len(everywhere) < 2:
        return ""
    return (
        f"{listed(everywhere)} are in every meeting, and each is taken to be one person. If they are seats, "
        "set same_names=false, or say who is who in a column `participant` of the design table."
    )


def _shared(term: Term, others: Sequence[Term]) -> float:
    known = np.column_stack([np.ones(len(term.columns)), *(other.columns for other in others)])
    left = term.columns - known @ np.linalg.lstsq(known, term.columns)[0]
    return 1 - float(np.sum(left**2) / np.sum((term.columns - term.columns.mean(0)) ** 2))


def _spelling(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().removesuffix(".").split())


def _number(cell: str) -> float | None:
    try:
        number = parse_number(cell)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in cell else None
