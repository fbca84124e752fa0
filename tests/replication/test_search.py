"""The search finds nothing in one cloud, and what was planted in several."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from shigusa.inference.replication import em
from shigusa.inference.replication.search import search
from shigusa.inference.replication.structure import blurred, unit_length

WINDOWS = 1500
PEOPLE = np.arange(WINDOWS) % 6
# The spread of real faces' scores along their principal components.
SPREAD = np.sqrt([0.66, 0.16, 0.08, 0.047, 0.014, 0.012, 0.01, 0.008, 0.007, 0.003, 0.002, 0.002])


def heavy(rng, freedom=3):
    return rng.standard_normal((WINDOWS, 12)) / np.sqrt(rng.chisquare(freedom, (WINDOWS, 1)) / freedom)


CLOUDS = {
    "round": heavy,
    "long": lambda rng: heavy(rng) * SPREAD,
    "long with noise": lambda rng: heavy(rng) * SPREAD + 0.1 * rng.standard_normal((WINDOWS, 12)),
    "off centre": lambda rng: heavy(rng) * SPREAD + 0.5 * np.eye(12)[1],
    "one for each person": lambda rng: heavy(rng) * SPREAD * rng.lognormal(0, 0.3, (6, 12))[PEOPLE],
    "flat": lambda rng: heavy(rng) * np.where(SPREAD > 0.3, SPREAD, 1e-5),
}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_one_cloud_is_at_most_one_movement(cloud):
    found = search(unit_length(CLOUDS[cloud](np.random.default_rng(0))), PEOPLE)
    assert found.fit is None or found.fit.clusters == 1


def planted(rng, shares, noise=0.08):
    axes, truth = unit_length(rng.standard_normal((len(shares), 12))), rng.choice(len(shares), WINDOWS, p=shares)
    strength = rng.lognormal(0, 0.5, (WINDOWS, 1)) * rng.choice([-1, 1], (WINDOWS, 1))
    points = strength * axes[truth] + noise * heavy(rng, 5)
    return unit_length(points @ np.linalg.svd(unit_length(points), full_matrices=False).Vh.T), truth


@pytest.mark.parametrize("count", [1, 2, 3, 6, 12])
def test_planted_movements_are_recovered(count):
    points, truth = planted(np.random.default_rng(count), np.full(count, 1 / count), 0.08 if count < 12 else 0.05)
    found = search(points, PEOPLE)
    cluster = em.labels(points.astype(np.float32), found.fit)[0] % found.fit.clusters
    assert adjusted_rand_score(truth, cluster) > 0.9
    assert np.sum(np.bincount(cluster) > 0.04 * WINDOWS) == count


def test_a_rare_movement_is_not_lost_beside_common_ones():
    points, truth = planted(np.random.default_rng(0), [0.3, 0.25, 0.23, 0.02, 0.2])
    points[truth == 4] = unit_length(heavy(np.random.default_rng(1)))[
        truth == 4
    ]  # as in real footage, some are neither
    found = search(points, PEOPLE)
    cluster = em.labels(points.astype(np.float32), found.fit)[0] % found.fit.clusters
    own = cluster == np.bincount(cluster[truth == 3]).argmax()
    assert (own & (truth == 3)).sum() > 0.7 * (own | (truth == 3)).sum()


def test_a_cut_that_the_data_do_not_hold_is_unstable():
    points, truth = planted(np.random.default_rng(0), [0.5, 0.3, 0.2])
    found = search(points, PEOPLE)
    assert found.stability(truth, 3).min() > 0.9 > found.null_stability
    assert found.stability(np.where(truth == 0, 3 + PEOPLE % 3, truth), 6)[3:].max() < 0.5


def test_blends_of_movements_are_told_from_more_of_the_same():
    points, _ = planted(np.random.default_rng(0), [0.4, 0.3, 0.3])
    own, other, unit = points[::2], points[1::2], np.arange(WINDOWS // 2) % 6
    assert not blurred(own, unit, other, unit)
    assert blurred(own, unit, unit_length(other + 0.6 * np.roll(other, 1, axis=0)), unit)
