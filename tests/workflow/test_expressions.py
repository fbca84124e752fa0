"""The expression pipeline's results, as files and through ArviZ."""

import arviz as az
import numpy as np
import pandas as pd
import pympi
import pytest
import xarray as xr
from planted_faces import SHIFTS, acting, track, write_track
from sklearn.metrics import adjusted_rand_score
from small_study import PEOPLE, SETTINGS

from shigusa.experiments import analyse_expressions, apply_expressions, load, memberships, rename_movements, table
from shigusa.features import ExpressionFeatures, InputError
from shigusa.models import NormalInverseWishart

NAMES = {"jaw": "jaw drop", "brows": "brow raise", "smile": "mouth widening"}


def test_tables_hold_what_the_manual_says(finished):
    windows, clusters, profiles = (
        pd.read_csv(finished[0] / f"{name}.csv", dtype={"person": str}, keep_default_na=False)
        for name in ("windows", "clusters", "profiles")
    )
    assert " ".join(windows) == "file person start_s end_s fem stratum cluster sign probability movement"
    assert set(windows.person) == {"01", "NA", "'=1+1", "山田"}
    assert np.ptp(windows.fem) == pytest.approx(1) and windows.probability.between(0, 1).all()
    assert ((windows.movement == "") == (windows.sign == 0)).all()
    assert windows.query("movement != ''").groupby("movement").size().to_dict() == dict(
        clusters[["movement", "size"]].values
    )
    assert (clusters.stability > clusters.null_stability).all()
    np.testing.assert_allclose(profiles.groupby("person").share.sum(), 1, atol=1e-5)
    assert (profiles.lower <= profiles.share).all() and (profiles.share <= profiles.upper).all()


def test_planted_movements_come_back_named_and_signed(finished):
    windows = table(finished[1], "windows").set_index("person")
    shapes = finished[1]["windows"].to_dataset()
    for seed, person in enumerate(PEOPLE):
        own, truth = windows.loc[person], acting(90, seed, tuple(NAMES))[1]
        assert adjusted_rand_score(truth, own.movement) > 0.9
        shift = (shapes["after"] - shapes["before"]).values[windows.index == person]
        for planted, name in NAMES.items():
            rows = (truth == planted) & own.movement.str.startswith(name).to_numpy()
            assert rows.sum() > 0.9 * (truth == planted).sum()
            assert (np.sign((shift[rows] * SHIFTS[planted]).sum((1, 2))) == own.sign[rows]).all()


def test_still_faces_and_short_clips_give_no_movement_and_say_why(tmp_path):
    for seed in range(3):
        write_track(tmp_path / f"still/{seed}.csv", track(np.zeros((60, 68, 2)), np.random.default_rng(seed), 1.0))
    still = analyse_expressions(tmp_path / "still", output=tmp_path / "run")
    assert set(table(still, "windows").stratum) == {"still"} and table(still, "clusters").empty
    assert still.attrs["checked"] and "still" in still.attrs["replication"]
    xr.testing.assert_equal(load(tmp_path / "run"), still)
    with pytest.raises(InputError, match="no movement to look for"):
        apply_expressions(tmp_path / "run", tmp_path / "still")
    short = analyse_expressions(write_track(tmp_path / "short.csv", acting(20, 0)[0]), output=tmp_path / "short")
    assert not short.attrs["checked"] and "too little data" in short.attrs["replication"]
    assert set(table(short, "windows").movement) == {""}


def test_a_stored_run_reads_back_whole(finished):
    xr.testing.assert_equal(load(finished[0]), finished[1])


def test_the_elan_file_holds_each_windows_movement(finished):
    tier = pympi.Eaf(finished[0] / "elan" / "NA_take.eaf").get_annotation_data_for_tier("movement")
    for window in table(finished[1], "windows").query("person == 'NA'").itertuples():
        found = [label for start, end, label in tier if start < 500 * (window.start_s + window.end_s) < end]
        assert found == [window.movement] * bool(window.movement)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_works_on_the_stored_file(finished):
    tree = az.from_netcdf(finished[0] / "posterior" / "all.nc")
    assert "weights[1]" in az.summary(tree, var_names="weights").index and tree.attrs["rhat"] < 1.1
    assert np.isfinite(az.loo(tree).elpd)


def test_applying_a_run_to_its_input_reproduces_its_labels(finished, study, command):
    status, printed = command("apply", finished[0], study, "-o", "applied")
    assert status == 0 and "fit the movements:" in printed
    for name in ("windows.csv", "profiles.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"applied/{name}"), pd.read_csv(finished[0] / name))
    assert load("applied").attrs["fits"]


def test_apply_says_when_other_movements_are_made(finished, tmp_path):
    other = write_track(tmp_path / "other.csv", acting(60, 9, ("jaw", "blink", "sideways"))[0])
    applied = apply_expressions(finished[0], other)
    assert not applied.attrs["fits"] and "poorly" in applied.attrs["fit"]


def test_renaming_and_merging_need_no_sampling_and_carry_into_apply(finished, study, tmp_path):
    first, second, third = table(finished[1], "clusters").movement
    (tmp_path / "names.csv").write_text(f"Movement;Name\n{first.upper()};Talk\n\n{third};talk \n")
    renamed = rename_movements(finished[0], tmp_path / "names.csv", output=tmp_path / "named")
    assert list(table(renamed, "clusters").movement) == ["Talk", second]
    np.testing.assert_allclose(
        memberships(renamed).sel(movement="Talk"),
        memberships(finished[1]).sel(movement=[first, third]).sum("movement"),
        atol=1e-6,
    )
    expected = table(finished[1], "windows").query("person == '01'").movement.replace({first: "Talk", third: "Talk"})
    assert list(table(apply_expressions(tmp_path / "named", study / "01"), "windows").movement) == list(expected)
    (tmp_path / "names.csv").write_text("movement,name\nwink,x\n")
    with pytest.raises(InputError, match="line 2: the run has no movement named 'wink'"):
        rename_movements(finished[0], tmp_path / "names.csv")


def test_the_papers_method_fits_every_window_in_strata_apart(study, tmp_path):
    features = ExpressionFeatures(pool=False, outlier_iqr=100, top_share=0.5, bottom_share=0.5, max_components=2)
    result = analyse_expressions(
        study, features=features, prior=NormalInverseWishart(clusters=4), **SETTINGS, output=tmp_path
    )
    assert set(result["posterior"].children) == {"medium", "weak2"} and not result.attrs["checked"]
    assert (table(result, "windows").movement != "").all() and table(result, "clusters").movement.is_unique
    pd.testing.assert_frame_equal(table(apply_expressions(tmp_path, study), "windows"), table(result, "windows"))
