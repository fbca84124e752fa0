"""A stratum larger than one block, with a last block that is not full, against plain NumPy and SciPy."""

import jax
import numpy as np
import xarray as xr
from scipy import special, stats

from shigusa.inference.mixture.classify import membership
from shigusa.inference.mixture.collapsed_scan import collapsed_scan
from shigusa.inference.mixture.conjugate import Hyper, Parameters, augment, moments
from shigusa.inference.mixture.vectorised_sweep import vectorised_sweep

N, MEANS = 2 * Hyper.BLOCK + 2, np.array([[30.0, 0], [0, 40]])
rng = np.random.default_rng(0)
LABELS = rng.integers(4, size=N, dtype=np.int32)
SCORES = np.vstack([MEANS, -MEANS])[LABELS] + rng.normal(size=(N, 2))
DENSITIES = special.logsumexp([stats.multivariate_normal.logpdf(SCORES, m) for m in (*MEANS, *-MEANS)], 0, 0.25)
HALVES = np.log([0.5, 0.5])
HYPER = Hyper(np.ones(2), np.diag([1, 1, 1e-3]), np.array(4.0), HALVES)


def test_moments_count_every_window_once():
    signed = np.column_stack([np.where(LABELS[:, None] < 2, SCORES, -SCORES), np.ones(N)])
    expected = [signed[k == LABELS % 2].T @ signed[k == LABELS % 2] for k in range(2)]
    np.testing.assert_allclose(jax.jit(moments)(HYPER, augment(SCORES), LABELS), expected)


def test_sweeps_keep_each_window_in_its_place():
    key, points = jax.random.key(0, impl="philox4x32"), augment(SCORES)
    parameters = Parameters(HALVES, MEANS, np.tile(np.eye(2), (2, 1, 1)))
    labels, densities = jax.jit(vectorised_sweep)(key, points, HYPER, parameters)
    np.testing.assert_array_equal(labels, LABELS)
    np.testing.assert_allclose(densities, DENSITIES, atol=1e-5)

    wrong = np.where(np.arange(N) % 1000 == 190, LABELS ^ 1, LABELS)
    labels, densities = jax.jit(collapsed_scan)(key, points, HYPER, wrong, jax.jit(moments)(HYPER, points, wrong), 3)
    np.testing.assert_array_equal(labels, LABELS)
    assert np.abs(densities - DENSITIES).mean() < 0.05


def test_membership_keeps_each_window_in_its_place():
    dims = ("sample", "component", "dimension", "column")
    values = {"weights": np.full((1, 2), 0.5), "mean": MEANS[None], "scale_tril": np.tile(np.eye(2), (1, 2, 1, 1))}
    components = xr.Dataset({name: (dims[: v.ndim], v) for name, v in values.items()} | {"shadow_probability": 0.5})
    np.testing.assert_allclose(membership(components, SCORES).reshape(N, 4), np.eye(4)[LABELS], atol=1e-6)
