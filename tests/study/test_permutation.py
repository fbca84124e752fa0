"""The overall test holds its level wherever a term varies, and finds what is planted."""

import numpy as np
import pytest
from simulated_study import HALF, planted

from shigusa.inference.study.design import Design, Outcomes, Term
from shigusa.inference.study.permutation import permutation_test

STUDIES = 200


def halves(index):
    return np.where(index, HALF, -HALF)[:, None]


def null_study(kind, rng):
    """Much varies in these studies, but the last term has no effect on average."""
    person, row = np.repeat(np.arange(24), 4), np.arange(96)
    task, meeting, variance = halves(row % 2), None, rng.uniform(0, 1, (96, 1))

    def shifts(group):
        return rng.normal(size=(group.max() + 1, 3))[group]

    values = 2 * shifts(person) + shifts(row) + 2 * task * shifts(person)
    match kind:
        case "unequal groups":
            terms, values = [Term(("g",), halves(person < 8))], values * np.where(person < 8, 2, 1)[:, None]
        case "task":
            terms = [Term(("task",), task)]
        case "covariate":
            age = shifts(person)[:, :1]
            terms, values = [Term(("age",), age), Term(("x",), age + shifts(person)[:, :1])], values + 3 * age
        case "interaction":
            group = halves(person < 12)
            terms = [Term(("g",), group), Term(("task",), task), Term(("g", "task"), group * task)]
            values += 3 * group + 3 * task
        case "uneven tasks":
            terms, values = [Term(("task",), task), Term(("g",), halves(person < 12))], values / 2 + 3 * task
            variance = np.where((person < 12) == (row % 2), 4, 0.01)[:, None]
        case "number within":
            x = shifts(row)[:, :1]
            terms, values = [Term(("x",), x)], values + 2 * x * shifts(person)
        case "team":
            meeting = person // 2 * 4 + row % 4
            terms, values = [Term(("g",), halves(person < 12))], values + 3 * shifts(person // 2)
        case "meeting":
            meeting = person // 4 * 4 + row % 4
            terms, values = [Term(("task",), task)], 2 * shifts(person) + shifts(row) + 3 * shifts(meeting)
        case _:
            meeting = person // 4 * 4 + row % 4
            x = shifts(person)[:, :1] + shifts(person // 4)[:, :1] / 4
            terms, values = [Term(("x",), x)], values + 5 * shifts(person // 4)
    values[rng.random(values.shape) < 0.03] = np.nan
    outcomes = Outcomes(list("abc"), values, variance * np.ones(3), np.zeros(3, bool))
    return outcomes, Design(terms, person, row, meeting)


@pytest.mark.parametrize(
    ("kind", "level"),
    [
        ("unequal groups", "person"),
        ("task", "within person"),
        ("covariate", "person"),
        ("uneven tasks", "person"),
        ("interaction", "within person"),
        ("number within", "within person"),
        ("team", "team"),
        ("meeting", "meeting"),
        ("member", "person"),
    ],
)
def test_a_term_without_an_effect_passes_one_time_in_twenty(kind, level):
    rng = np.random.default_rng(0)
    studies = (null_study(kind, rng) for _ in range(STUDIES))
    tests = [permutation_test(y, design, design.terms[-1], 99, seed) for seed, (y, design) in enumerate(studies)]
    assert {test.level for test in tests} == {level}
    assert np.mean([test.p <= 0.05 for test in tests]) == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / STUDIES))


@pytest.mark.parametrize("kind", ["group", "score", "role"])
def test_a_planted_effect_is_found(kind):
    outcomes, design, _ = planted(kind, np.random.default_rng(0), people=48)
    assert permutation_test(outcomes, design, design.terms[0], 999).p < 0.01


@pytest.mark.parametrize(("within", "people", "chance"), [(True, 4, 2 / 2**4), (False, 6, 2 / 20)])
def test_few_people_give_the_smallest_p_that_counting_allows(within, people, chance):
    person, row = np.repeat(np.arange(people), 2), np.arange(2 * people)
    term = Term(("x",), halves(row % 2 if within else person % 2))
    values = 50 * term.columns + np.random.default_rng(0).normal(size=(len(row), 2))
    outcomes = Outcomes(["a", "b"], values, np.full(values.shape, 0.1), np.zeros(2, bool))
    test = permutation_test(outcomes, Design([term], person, row), term, 9999)
    assert test.p == test.smallest_p == pytest.approx(chance, abs=0.012)
    assert test.units == people
