"""The expression pipeline's results, as files and through ArviZ."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from small_study import PEOPLE, SETTINGS

from shigusa.experiments.expressions.apply import apply_expressions
from shigusa.experiments.expressions.results import load_expressions, table
from shigusa.inference.mixture.predictive import with_predictive


def test_tables_hold_what_the_manual_says(finished):
    folder, _ = finished
    windows, clusters, profiles = (
        pd.read_csv(folder / f"{name}.csv", dtype={"person": str}, keep_default_na=False)
        for name in ("windows", "clusters", "profiles")
    )
    assert " ".join(windows) == "file person start_s end_s fem stratum cluster sign probability"
    assert set(windows.person) == {"01", "NA", "'=1+1", "山田"}
    assert np.ptp(windows.fem) == pytest.approx(1)
    assert set(windows.sign) == {-1, 1} and windows.probability.between(0, 1).all()
    assert (
        windows.groupby(["stratum", "cluster"]).size().to_dict()
        == clusters.set_index(["stratum", "cluster"])["size"].to_dict()
    )
    np.testing.assert_allclose(profiles.groupby("person").share.sum(), 1, atol=1e-6)
    assert (profiles.lower <= profiles.share).all() and (profiles.share <= profiles.upper).all()
    assert (folder / "report.html").stat().st_size > 0


def test_a_stored_run_reads_back_whole(finished):
    folder, result = finished
    xr.testing.assert_equal(load_expressions(folder), result)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_works_on_the_stored_files(finished):
    tree = az.from_netcdf(finished[0] / "posterior" / "medium.nc")
    assert "n_clusters" in az.summary(tree).index
    for plot in (az.plot_trace, az.plot_rank):
        plot(tree, var_names=["n_clusters", "cluster_size"], backend="matplotlib")
    assert az.compare({"first": tree, "second": tree})["elpd"].iloc[0] == pytest.approx(az.loo(tree).elpd, abs=5)
    assert np.isfinite(az.psense(tree, group="prior", var_names=["n_clusters"])["n_clusters"])
    checked = with_predictive(tree, SETTINGS["prior"], draws=40)
    az.plot_ppc_dist(checked, backend="matplotlib", num_samples=5)
    assert float(np.square(checked["posterior_predictive"]["scores"]).mean()) == pytest.approx(1, abs=0.2)
    assert checked["prior_predictive"]["scores"].shape[2:] == tree["observed_data"]["scores"].shape
    pyplot.close("all")


def test_applying_a_run_to_its_input_reproduces_its_labels(finished, study, command):
    assert command("apply", finished[0], study, "-o", "applied")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("applied/windows.csv"), pd.read_csv(finished[0] / "windows.csv"))


def test_applying_a_run_to_one_person_keeps_its_strata_and_clusters(finished, study):
    applied = apply_expressions(finished[0], study / PEOPLE[0])
    own = table(finished[1], "windows").query("person == @PEOPLE[0]")
    columns = ["fem", "stratum", "cluster", "sign"]
    pd.testing.assert_frame_equal(table(applied, "windows")[columns], own[columns].reset_index(drop=True))
    assert table(applied, "clusters").entropy.isna().all()
