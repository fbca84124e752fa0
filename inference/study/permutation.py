"""One test of a term on all outcomes together, by permuting it at the level at which it varies.

What the other terms explain is taken out of the term and out of the outcomes, and what is left of the term is
permuted. The statistic sets each outcome's score against its scatter over independent clusters, so that unequal
spreads and people's own effects do not pass for an effect. The test uses neither the model nor its priors.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import orth
from scipy.sparse import csr_array

from .design import WITHIN_SHARE, Design, Labels, Outcomes, Term, labels, means, totals, within_share

BATCH_NUMBERS = 2_000_000
INSIDE_SHARE = 0.9


class Scheme(NamedTuple):
    """A unit's rows move together, and only inside their block."""

    level: str
    unit: Labels
    block: Labels
    cluster: Labels
    """What is independent: the blocks when people are compared with themselves, and otherwise the units."""
    mirror: bool = False
    """Whether a block's values are mirrored about their mean, where exchanging them would not be fair."""


class TermTest(NamedTuple):
    p: float
    level: str
    """`person`, `meeting`, `team` or `within person`."""
    units: int
    """How many people, meetings or teams the test compares."""
    smallest_p: float
    """What the clearest possible effect would give."""


def permutation_test(outcomes: Outcomes, design: Design, term: Term, permutations: int, seed: int = 0) -> TermTest:
    """Test `term` given the design's other terms, leaving out the interactions that contain it."""
    scheme = choose_scheme(design, term)
    others = [other.columns for other in design.terms if not set(term.variables) <= set(other.variables)]
    first = np.unique(scheme.unit, return_index=True)[1]
    block, cluster = scheme.block[first], scheme.cluster[first]
    known = np.column_stack([np.ones(len(scheme.unit)), *others])
    values, precision = _by_unit(outcomes, scheme.unit, known, term.columns)
    weight = precision.mean(1, keepdims=True) + 1e-12
    # A term that lies almost wholly inside units is gone already, and a slight imbalance in it would cost a unit.
    between = [columns for columns in others if within_share(columns, scheme.unit) < INSIDE_SHARE]
    nuisance = means(np.column_stack([known[:, 0], *between]), scheme.unit)

    def left(columns: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted residuals from the blocks and the other terms, and a basis of those terms."""
        both = np.column_stack([columns, nuisance])
        both = np.sqrt(weight) * (both - means(both, block, weight)[block])
        directions, sizes, _ = np.linalg.svd(both[:, columns.shape[1] :], full_matrices=False)
        basis, own = directions[:, sizes > 1e-8 * np.sqrt(weight.sum())], both[:, : columns.shape[1]]
        return own - basis @ (basis.T @ own), basis

    residuals = np.column_stack([left(values[:, [k]], precision[:, [k]])[0] for k in range(values.shape[1])])
    residuals = np.where(np.abs(residuals) > 1e-9, residuals * np.sqrt(precision / weight), 0)
    tested, basis = left(means(term.columns, scheme.unit), weight)
    informative = totals(np.abs(tested).sum(1), cluster) > 1e-8
    if not informative.any():
        return TermTest(math.nan, scheme.level, 0, math.nan)
    span = orth(tested, 1e-8)
    tested = span / np.sqrt(weight)
    rows = np.arange(len(cluster))
    by_cluster, by_block = (csr_array((np.ones(len(rows)), (index, rows))) for index in (cluster, block))
    count = int(informative.sum())

    def statistic(moved: Float[np.ndarray, "unit batch column"]) -> tuple[np.ndarray, np.ndarray]:
        """For each arrangement, the statistic, and whether it is the observed one but for the categories' names."""
        flat = moved.reshape(len(moved), -1)
        flat = np.sqrt(weight) * (flat - (by_block @ (weight * flat) / (by_block @ weight))[block])
        flat -= basis @ (basis.T @ flat)
        total = np.zeros(moved.shape[1])
        for residual in residuals.T:
            scores = (by_cluster @ (flat * residual[:, None])).reshape(-1, *moved.shape[1:])
            agreement = (scores.sum(0) ** 2).sum(1) / (count * (scores**2).sum((0, 2)) + 1e-18)
            total -= np.log1p(1e-9 - agreement)
        astray = (flat**2).sum(0) - ((span.T @ flat) ** 2).sum(0)
        return total, astray.reshape(moved.shape[1:]).sum(1) < 1e-9

    observed, reached, tied = statistic(tested[:, None])[0][0], 1, 1
    for batch in _rearranged(tested, block, scheme.mirror, permutations, np.random.default_rng(seed)):
        total, same = statistic(batch)
        reached, tied = reached + int((same | (total >= observed * (1 - 1e-7))).sum()), tied + int(same.sum())
    return TermTest(reached / (permutations + 1), scheme.level, count, tied / (permutations + 1))


def choose_scheme(design: Design, term: Term) -> Scheme:
    person, meeting, teams = design.person, design.meeting, design.teams()

    def varies_within(group: Labels) -> bool:
        return within_share(term.columns, group) >= WITHIN_SHARE

    block = teams if varies_within(teams) else np.zeros_like(person)
    if meeting is not None and meeting.max() and not varies_within(meeting) and meeting.max() < len(person) - 1:
        if varies_within(teams):
            return Scheme("meeting", meeting, teams, meeting)
        return Scheme("meeting" if teams.max() == meeting.max() else "team", teams, block, teams)
    if not varies_within(person):
        return Scheme("person", person, block if meeting is not None else np.zeros_like(person), person)
    value = labels(term.columns.round(9))
    category = len(term.variables) == 1 and value.max() == term.columns.shape[1]
    return Scheme("within person", labels(person, value), person, person, mirror=not category)


def _by_unit(outcomes: Outcomes, unit: Labels, known: np.ndarray, tested: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's mean and its precision. A glimpse counts for less than a long look.

    What the `known` columns do inside units is taken out first. Otherwise a person who was mostly seen
    speaking would differ from the others by the effect of speaking.
    """
    seen = ~np.isnan(outcomes.values)
    error = np.where(seen, outcomes.variance, np.nan)
    spread = np.nanvar(outcomes.values, axis=0)
    real = np.maximum(spread - np.nanmean(error, 0), 0.1 * np.nanmedian(error, 0) + 1e-6 * spread + 1e-12)
    weight = np.where(seen, 1 / (real + error), 0)
    values, columns = np.where(seen, outcomes.values, 0) / np.sqrt(real), np.column_stack([known, tested])
    for value, own in zip(values.T, weight.T[..., None], strict=True):
        both = np.column_stack([value, columns])
        inside = (np.sqrt(own / own.max()) * (both - means(both, unit, own)[unit])).round(10)
        value -= known @ np.linalg.lstsq(inside[:, 1:], inside[:, 0], rcond=1e-6)[0][: known.shape[1]]
    # However many rows a unit has, they share its own deviation, taken as half of the real variance.
    summed = totals(weight, unit)
    return means(values, unit, weight), real * summed / (1 + summed * real / 2)


def _rearranged(
    tested: np.ndarray, block: Labels, mirror: bool, count: int, rng: np.random.Generator
) -> Iterator[Float[np.ndarray, "unit batch column"]]:
    home = np.argsort(np.argsort(block, kind="stable"))
    for batch in itertools.batched(range(count), max(BATCH_NUMBERS // tested.size, 1), strict=False):
        if mirror:
            yield tested[:, None] * rng.choice([-1.0, 1.0], (block.max() + 1, len(batch), 1))[block]
        else:
            yield tested[np.argsort(block[:, None] + rng.random((len(block), len(batch))), axis=0)[home]]
