import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from shigusa.experiments.expressions.summaries import Labelled, cluster_table, group_table, profile_table


def labelled(counts):
    """Windows with certain labels, from {(person, group): (windows in cluster 1, in cluster 2)}."""
    rows = [(*who, cluster + 1) for who, pair in counts.items() for cluster in (0, 1) for _ in range(pair[cluster])]
    windows = pd.DataFrame(rows, columns=["person", "group", "cluster"]).assign(stratum="medium", probability=1.0)
    clusters = pd.MultiIndex.from_product([["medium"], [1, 2]], names=["stratum", "cluster"])
    draws = np.tile(windows.cluster - 1, (4000, 1))
    return Labelled(xr.Dataset.from_dataframe(windows.rename_axis("window")), clusters, draws)


def test_entropy_is_eq_12_and_the_corrected_one_ignores_footage():
    clusters = cluster_table(labelled({("a", ""): (30, 30), ("b", ""): (10, 10), ("c", ""): (0, 20)}))
    assert clusters.entropy[0] == pytest.approx(stats.entropy([30, 10], base=3))
    assert clusters.entropy_corrected[0] == pytest.approx(np.log(2) / np.log(3))
    assert clusters.entropy_corrected[1] == pytest.approx(stats.entropy([1, 1, 2], base=3))


def test_with_certain_labels_a_profile_interval_is_the_beta_one():
    row = profile_table(labelled({("a", ""): (6, 14)}), np.random.default_rng(0)).iloc[0]
    np.testing.assert_allclose(
        [row.share, row.lower, row.upper], [0.3, *stats.beta(6.5, 14.5).interval(0.95)], atol=0.015
    )


@pytest.mark.parametrize("paired", [False, True])
def test_group_intervals_treat_the_person_as_the_unit(paired):
    first, second = np.array([2, 5, 6, 9, 8]), np.array([1, 3, 5, 6, 7])
    counts = {(f"p{i}", "x"): (n, 10 - n) for i, n in enumerate(first)}
    counts |= {(f"p{i}" if paired else f"q{i}", "y"): (3 * n, 30 - 3 * n) for i, n in enumerate(second)}
    row = group_table(labelled(counts), np.random.default_rng(0)).iloc[0]
    error = stats.sem(first - second) if paired else np.hypot(stats.sem(first), stats.sem(second))
    expected = stats.t(4, (first - second).mean(), error).interval(0.95)
    assert row.difference == pytest.approx(0.16)
    np.testing.assert_allclose([row.lower, row.upper], np.array(expected) / 10, atol=0.015 * error)


def test_a_group_of_one_gets_no_interval_and_one_group_no_table():
    rng = np.random.default_rng(0)
    assert group_table(labelled({("a", "x"): (1, 2), ("b", "y"): (2, 1), ("c", "y"): (1, 1)}), rng).lower.isna().all()
    assert group_table(labelled({("a", "x"): (1, 2), ("b", ""): (2, 1)}), rng) is None
