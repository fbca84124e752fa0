"""Traits are found where they were planted and nowhere else, and sentences claim no more than the tests."""

import numpy as np
import pandas as pd
import pytest
from simulated_study import USUAL, outcomes_of

from shigusa.experiments.study.rows import POINTS, Rows
from shigusa.experiments.study.sentences import findings
from shigusa.experiments.study.traits import trait_tables
from shigusa.inference.study.design import Outcomes

BLINKER = np.array([0.15, 0.15, 0.1, 0.1, 0.1, 0.4])


def traits_of(seed, unusual=(), takes=4):
    """Ten people of like habits, but for the `unusual` recordings."""
    rng, count = np.random.default_rng(seed), 10 * takes
    shares = [rng.dirichlet(60 * (BLINKER if row in unusual else USUAL)) for row in range(count)]
    outcomes = outcomes_of(rng, shares, np.full(count, 80))
    keys = pd.DataFrame({"person": np.repeat(list("abcdefghij"), takes)})
    return trait_tables(Rows(keys, outcomes, np.ones((count, 6)), [POINTS] * 6))


def test_a_movement_is_distinctive_only_if_it_holds_on_other_recordings():
    held = traits_of(0, range(4))["traits"].query("distinctive and (person == 'a' or outcome == 'movement 5')")
    assert held[["person", "outcome"]].to_numpy().tolist() == [["a", "movement 5"]]
    assert held["probability_highest"].item() > 0.99
    assert traits_of(0, range(2))["traits"].query("distinctive and person == 'a'").empty
    once = traits_of(0, [0], takes=1)
    assert once["reliability"].empty and not once["traits"]["distinctive"].any()


def test_people_who_are_alike_have_no_traits_and_no_order():
    studies = [traits_of(seed)["traits"] for seed in range(10)]
    assert sum(traits["distinctive"].any() for traits in studies) <= 1
    assert np.mean([traits.groupby("outcome")["probability_highest"].max() for traits in studies]) < 0.4


def test_reliability_is_the_share_of_variance_that_lies_between_people():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(400), rng.integers(1, 5, 400))
    values = rng.normal(size=(400, 2))[person] * [np.sqrt(1.5), 0] + rng.normal(size=(len(person), 2))
    outcomes = Outcomes(["trait", "state"], values, np.full(values.shape, 0.1), np.zeros(2, bool))
    rows = Rows(pd.DataFrame({"person": person}), outcomes, np.ones(values.shape), ["seconds"] * 2)
    table = trait_tables(rows)["reliability"]
    assert ((table["lower"] < [0.6, 0]) & (table["upper"] > [0.6, 0])).all()
    assert (table["upper"] - table["lower"]).max() < 0.16


@pytest.mark.parametrize(
    ("p", "smallest", "words"),
    [
        (
            0.01,
            0.001,
            "“smile” was 6.0 percentage points higher for happy than for sad (95% credible interval 1.0 to 11.0)",
        ),
        (0.2, 0.001, "no clear evidence that movements go with mood (permutation test over 8 people, p = 0.20)"),
        (0.1, 0.1, "too small to tell"),
    ],
)
def test_an_effect_is_named_only_if_its_term_passes(p, smallest, words):
    terms = pd.DataFrame([{"term": "mood", "p": p, "permuted": "person", "units": 8, "smallest_p": smallest}])
    effect = {"outcome": "smile", "term": "mood", "mean": -6.0, "lower": -11.0, "upper": -1.0, "unit": POINTS}
    effects = pd.DataFrame([effect | {"contrast": "sad - happy", "per": np.nan, "detectable": 7.1}])
    (finding,) = findings(terms, effects, "movements")
    assert words in finding.text
    assert ("smile" in finding.text) == finding.found == ("An effect of 7.1 percentage points" not in finding.text)
