import numpy as np
import pytest
from scipy import stats

from shigusa.experiments.expressions.profiles import estimate_profiles
from shigusa.experiments.expressions.summaries import entropy_index


def simulated(rng, people, recordings, length, bout, between):
    """People who keep to a movement for `bout` windows on average, and whose recordings stray from their shares."""
    truth = rng.dirichlet(np.full(5, 6.0), people)
    labels = []
    for shares in np.repeat(truth, recordings, axis=0):
        fresh = rng.choice(5, length, p=rng.dirichlet(shares / between) if between else shares)
        labels.append(fresh[np.maximum.accumulate(np.arange(length) * (rng.random(length) < 1 / bout))])
    recording = np.repeat(np.arange(people * recordings), length)
    return truth, estimate_profiles(np.eye(5)[np.concatenate(labels)], recording, recording // recordings, people)


@pytest.mark.parametrize(
    ("people", "recordings", "length", "bout", "between"),
    [
        (10, 1, 600, 1, 0),
        (10, 1, 600, 6, 0),
        (10, 1, 200, 4, 0),
        (10, 4, 150, 5, 0.05),
        (10, 16, 10, 3, 0.05),
        (2, 3, 300, 4, 0.02),
    ],
)
def test_intervals_cover_the_persons_share(people, recordings, length, bout, between):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200 // people):
        truth, found = simulated(rng, people, recordings, length, bout, between)
        covered.append((found.lower <= truth) & (truth <= found.upper))
    assert 0.9 <= np.mean(covered) <= 0.98


def test_reliability_is_the_squared_correlation_with_the_truth():
    truth, found = simulated(np.random.default_rng(0), 400, 4, 40, 3, 0.03)
    expected = [np.corrcoef(*pair)[0, 1] ** 2 for pair in zip(truth.T, found.share.T, strict=True)]
    assert np.mean(found.reliability) == pytest.approx(np.mean(expected), abs=0.05)


def test_one_who_never_moves_has_no_share():
    found = estimate_profiles(np.eye(2)[[0, 1, 1, 1]], np.zeros(4, int), np.ones(4, int), 2)
    assert np.isnan(found.share[0]).all() and found.share[1].tolist() == [0.25, 0.75]
    assert (found.lower[1] < found.share[1]).all() and (found.share[1] < found.upper[1]).all()


def test_entropy_is_eq_12():
    assert entropy_index(np.array([[30.0], [10], [0]]))[0] == pytest.approx(stats.entropy([30, 10], base=3))
