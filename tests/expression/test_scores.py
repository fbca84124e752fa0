import tracemalloc

import numpy as np
import pytest
import xarray as xr

from shigusa.features.errors import InputError
from shigusa.features.expression.frontalization import mean_face
from shigusa.features.expression.lfm import fem, lfm_pairs
from shigusa.features.expression.scores import assign_strata, fit_basis, project
from shigusa.features.expression.settings import ExpressionFeatures


def apart(**settings):
    return ExpressionFeatures(**{"pool": False, "variance": 0.95, "max_components": 24} | settings)


UNCAPPED = apart(windows_per_component=1)


def windows_of(before, after):
    dims = ("window", "point", "xy")
    data = {"before": (dims, before), "after": (dims, after), "fem": ("window", fem(before, after))}
    data |= {"moving": ("window", np.ones(len(before), bool)), "overlap_shift": (("overlap", *dims[1:]), before[:0])}
    return xr.Dataset(data, {"window": np.arange(len(before))})


def random_windows(count, modes=30):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(modes, 68, 2)) * 0.02 / np.arange(1, modes + 1)[:, None, None]
    before, after = mean_face() + np.tensordot(rng.standard_t(5, size=(2, count, modes)), directions, axes=1)
    return windows_of(before.astype(np.float32), after.astype(np.float32))


@pytest.fixture(scope="module")
def fitted():
    windows = random_windows(1000)
    return windows, fit_basis(windows, UNCAPPED)


def test_strata_follow_the_paper(fitted):
    windows, basis = fitted
    strata = assign_strata(windows, basis).values
    lower, upper = np.quantile(windows.fem, [0.25, 0.75])
    np.testing.assert_array_equal(strata == "strong", windows.fem > upper + 1.5 * (upper - lower))
    assert (strata == "strong").any()
    assert [np.sum(strata == name) for name in ("weak2", "weak1")] == [400, 350]
    assert windows.fem[strata == "weak1"].max() < windows.fem[strata == "medium"].min()


def test_scores_match_an_exact_uncentred_svd(fitted):
    windows, basis = fitted
    for scores in project(windows, basis).values():
        part = windows.sel(window=scores.window)
        left, values, _ = np.linalg.svd(lfm_pairs(part.before.values, part.after.values), full_matrices=False)
        count = np.argmax(np.cumsum(values**2) >= 0.95 * np.sum(values**2)) + 1
        np.testing.assert_allclose(np.abs(scores), np.abs(left * values)[:, :count], atol=1e-3)


def test_a_reversed_window_has_negated_scores_under_the_same_basis(fitted):
    windows, basis = fitted
    flip = np.random.default_rng(1).random(1000) < 0.5
    before, after = windows.before.values.copy(), windows.after.values.copy()
    before[flip], after[flip] = after[flip], before[flip]
    mixed = windows_of(before, after)
    found = project(mixed, fit_basis(mixed, UNCAPPED))
    for stratum, scores in project(windows, basis).items():
        np.testing.assert_allclose(found[stratum], scores * np.where(flip[scores.window], -1, 1)[:, None], atol=1e-4)


def test_a_stored_basis_scores_new_windows(fitted, tmp_path):
    windows, basis = fitted
    basis.to_netcdf(tmp_path / "basis.nc", engine="h5netcdf")
    expected = project(windows, basis)
    for stratum, scores in project(windows.isel(window=[3, 500]), xr.load_dataset(tmp_path / "basis.nc")).items():
        xr.testing.assert_allclose(scores, expected[stratum].sel(window=scores.window), atol=1e-5)


def test_pooled_scores_keep_the_angles_between_lfms_whatever_the_strength(fitted):
    windows = fitted[0].isel(window=slice(200))
    basis = fit_basis(windows, ExpressionFeatures(variance=1, max_components=30, windows_per_component=1))
    (scores,) = project(windows, basis).values()
    lfm = lfm_pairs(windows.before.values, windows.after.values)
    lfm /= np.linalg.norm(lfm, axis=1, keepdims=True)
    assert np.abs(scores.values @ scores.values.T - lfm @ lfm.T).mean() < 0.02
    gentle = windows_of(windows.before.values, (0.8 * windows.before + 0.2 * windows.after).values)
    np.testing.assert_allclose(project(gentle, basis)["all"], scores, atol=1e-3)


def test_raw_landmarks_are_centred(fitted):
    windows, _ = fitted
    for scores in project(windows, fit_basis(windows, ExpressionFeatures(representation="landmarks"))).values():
        np.testing.assert_allclose(scores.mean("window"), 0, atol=1e-5)


@pytest.mark.parametrize("representation", ["lfm", "landmarks"])
@pytest.mark.parametrize("rows", [range(5), [0] * 40, [0, 1] * 20], ids=["handful", "one repeated", "two repeated"])
def test_degenerate_data_give_scores_without_an_empty_direction(rows, representation):
    windows = random_windows(5).isel(window=list(rows)).assign_coords(window=np.arange(len(rows)))
    scores = project(
        windows,
        fit_basis(windows, apart(representation=representation, variance=1, windows_per_component=1)),
    )
    assert sum(map(len, scores.values())) == len(rows)
    for values in scores.values():
        assert np.linalg.matrix_rank(values, rtol=1e-4) == values.shape[1] > 0


def test_small_strata_keep_few_components():
    assert fit_basis(random_windows(60), apart()).n_components.sel(stratum="weak2") == 24 // 8


def test_too_few_or_motionless_windows_are_refused():
    with pytest.raises(InputError, match="too few usable windows: 4"):
        fit_basis(random_windows(4))
    shapes = random_windows(20).before.values
    with pytest.raises(InputError, match="no movement"):
        fit_basis(windows_of(shapes, shapes), apart())


def test_lfms_are_never_all_held():
    windows = random_windows(10_000)
    tracemalloc.start()
    project(windows, fit_basis(windows, apart(top_share=0.01, bottom_share=0.98)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 10_000 * 2278 * 4
