from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_meetings import bouts, known_result

from shigusa.experiments.conversation.analyse import load_conversation
from shigusa.experiments.conversation.people import people_draws, people_table
from shigusa.experiments.conversation.tendency import Resampler
from shigusa.experiments.conversation.turn_taking import turn_table


def speech(*rows):
    return pd.DataFrame(rows, columns=["start_s", "end_s", "who"])


def test_turns_gaps_and_overlaps_worked_by_hand():
    said = speech(
        (0, 4, 0),
        (1, 3, 1),  # inside A's
        (4.2, 4.6, 1),  # a backchannel in A's pause
        (5, 8, 0),
        (8.25, 8.75, 1),  # a short answer
        (10, 12, 0),
        (11.5, 14, 1),
        (30, 32, 0),  # after a lapse
    )
    turns = turn_table(known_result(said, np.zeros((64, 2), int)))
    assert turns.person.tolist() == list("ABABA")
    assert turns.end_s.tolist() == [8, 8.75, 12, 14, 32]
    assert turns.after.tolist() == ["", "A", "B", "A", ""]
    np.testing.assert_array_equal(turns.offset_s, [np.nan, 0.25, 1.25, -0.5, np.nan])


def test_nobody_follows_across_unknown_speech():
    result = known_result(speech((0, 4, 0), (8, 12, 1), (13, 15, 0)), np.zeros((30, 2), int))
    result["observed_data"]["speaking"][10:14] = np.nan
    assert turn_table(result).after.tolist() == ["", "", "B"]


def test_measures_worked_by_hand():
    """A talks to B for 20 s, B to all for 10 s, and nobody for 10 s. C's camera stops after 20 s."""
    gaze = np.repeat([[1, 0, 0], [0, 0, 1], [1, 2, -1], [0, 1, -1]], 20, axis=0)
    speaker, addressee = np.repeat([[0, 0, 1, -1], [1, 1, 1, -1]], 20, axis=1)
    table = people_table(known_result(speech((0, 20, 0), (20, 30, 1)), gaze, speaker, addressee))
    table = table.set_index(["person", "measure"])
    expected = {("A", "speaking_share"): 1 / 2, ("B", "floor_share"): 1 / 4, ("C", "speaking_share"): 0}
    expected |= {("B", "addressed_share"): 1, ("C", "addressed_share"): 0, ("A", "addressing_one_share"): 1}
    expected |= {("A", "attention_received"): 30 / 60, ("A", "attention_while_speaking"): 3 / 4}
    expected |= {("A", "gaze_while_speaking"): 1 / 2, ("A", "gaze_while_listening"): 1, ("C", "gaze_at_others"): 1}
    expected |= {("C", "gaze_at_speaker"): 1 / 2, ("A", "mutual_gaze"): 1 / 2}
    expected |= {("B", "takes_floor_after:A"): 1, ("C", "takes_floor_after:A"): 0, ("B", "turns_per_min"): 1.5}
    assert table["mean"][list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert table.observed_s["C", "gaze_at_others"] == 20
    assert ("C", "gaze_while_speaking") not in table.index
    assert (table.upper - table.lower > 0.1).all()
    assert table["mean"].between(table.lower, table.upper).all()


def test_shares_that_come_in_bouts_are_covered_and_independent_steps_would_not_be():
    random, covered, naive = np.random.default_rng(0), [], []
    for seed in range(400):
        lengths = random.exponential([30, 10], (200, 2)).ravel()
        shown = np.searchsorted(np.cumsum(lengths), np.arange(500, 1400, 0.5)) % 2.0
        lower, upper = np.quantile(Resampler(seed).share(shown / 2, np.full(len(shown), 0.5), 3), [0.025, 0.975])
        covered.append(lower < 0.25 < upper)
        naive.append(abs(shown.mean() - 0.25) < 2 * shown.std() / np.sqrt(len(shown)))
    assert np.mean(covered) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 400))
    assert np.mean(naive) < 0.4


def test_the_models_doubt_widens_a_share():
    part, whole = np.tile([0.0, 1.0], 500), np.ones(1000)
    doubted = Resampler(0).share(part, whole, 1, model=np.random.default_rng(0).normal(0.5, 0.05, 1000))
    assert Resampler(0).share(part, whole, 1).std() < 0.005
    assert doubted.std() == pytest.approx(0.05, rel=0.1)


def test_intervals_hold_the_habits_of_simulated_people():
    keys = ["person", "measure"]
    truth = people_table(bouts(30_000, 3, 1000)).set_index(keys)["mean"].rename("truth")
    rows = pd.concat(people_table(bouts(400, 3, seed)).join(truth, on=keys) for seed in range(20))
    assert 0.91 < rows.truth.between(rows.lower, rows.upper).mean() < 0.99


def test_draws_are_joint():
    draws = people_draws(bouts(600, 2, 0))
    assert np.corrcoef(draws[(draws.measure == "floor_share").values])[0, 1] < -0.8


def test_a_run_of_format_1_gives_the_measures_of_its_own_tables():
    folder = Path(__file__).parents[1] / "format_1/conversation"
    table = people_table(load_conversation(folder)).pivot(index="person", columns="measure", values="mean")
    gaze = pd.read_csv(folder / "gaze.csv").query("target != 'away'")
    attention = pd.read_csv(folder / "attention.csv").query("viewer == '(group)'").set_index("speaker")["mean"]
    np.testing.assert_allclose(table.attention_received, gaze.groupby("target")["mean"].mean(), atol=1e-4)
    found = table.attention_while_speaking.dropna()
    assert found.index.tolist() == ["Ben"]  # the others hardly speak
    np.testing.assert_allclose(found, attention[found.index], atol=1e-4)
