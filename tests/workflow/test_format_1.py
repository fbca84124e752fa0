"""Run folders that the first release wrote still open, whole."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shigusa.experiments import apply_expressions, compare_runs, load_conversation, load_expressions, table

STORED = Path(__file__).parents[1] / "format_1"


@pytest.mark.parametrize("run", ["expressions", "sweep/0", "sweep/1"])
@pytest.mark.parametrize("name", ["windows", "recordings", "clusters", "profiles"])
def test_an_expressions_run_gives_the_tables_that_it_wrote(run, name):
    written = pd.read_csv(STORED / run / f"{name}.csv", keep_default_na=False)
    found = table(load_expressions(STORED / run), name)
    pd.testing.assert_frame_equal(found[written.columns], written, check_dtype=False, rtol=1e-6)


def test_an_expressions_run_has_every_posterior():
    posteriors = load_expressions(STORED / "expressions")["posterior"].children
    assert set(posteriors) == {"strong", "medium", "weak1", "weak2"}
    assert all(tree["posterior"].sizes["draw"] == 20 and tree.attrs["rhat"] > 0 for tree in posteriors.values())


def test_a_conversation_run_has_the_probabilities_that_it_wrote():
    probability = load_conversation(STORED / "conversation")["marginals"]["regime_probability"].to_pandas()
    written = pd.read_csv(STORED / "conversation" / "probabilities.csv")
    np.testing.assert_allclose(probability, written[probability.columns], atol=1e-4)


def test_apply_gives_the_stored_landmarks_their_stored_labels():
    found = table(apply_expressions(STORED / "expressions", STORED / "landmarks"), "windows")
    written = pd.read_csv(STORED / "expressions" / "windows.csv")
    pd.testing.assert_frame_equal(found[written.columns], written, check_dtype=False, atol=1e-4)


@pytest.mark.parametrize(("runs", "count"), [(["sweep", "expressions"], 3), (["conversation"], 1)])
def test_runs_compare(runs, count, tmp_path):
    assert compare_runs(*(STORED / run for run in runs), output=tmp_path).sizes["run"] == count
    assert (tmp_path / "report.html").exists()
