"""A fit to a simulated meeting: the truth, ArviZ, predictive checks, checkpoints, padding and the seating."""

import subprocess
import sys

import arviz as az
import jax
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

from shigusa.experiments.demo.conversation import DURATION_S
from shigusa.inference.conversation.fit import fit_conversation
from shigusa.inference.conversation.predictive import prior_predictive, with_predictive
from shigusa.inference.conversation.seating import compare, ranked_orders, reseated
from shigusa.inference.errors import SamplerError
from shigusa.inference.settings import Mcmc
from shigusa.models.conversation.priors import Prior
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import simulate_meeting

# The weights of a researcher who trusts the shipped dwell times less. The demo's length shares its compiled code.
PRIOR = Prior(floor_weight=10, gaze_weight=10, speech_weight=10, yaw_weight=5)
SHORT = Mcmc(chains=2, warmup=100, draws=100)


@pytest.fixture(scope="module")
def data():
    return simulate_meeting(4, DURATION_S, seed=1)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tmp_path_factory.mktemp("checkpoint")


@pytest.fixture(scope="module")
def tree(data, checkpoint):
    return fit_conversation(data, prior=PRIOR, mcmc=SHORT, checkpoint=checkpoint)


def test_the_truth_is_recovered(data, tree):
    marginals = tree["marginals"]
    assert (marginals["gaze"].argmax("target") == data["true_gaze"]).mean() > 0.9
    assert (marginals["regime_probability"].idxmax("regime") == data["true_regime"]).mean() > 0.9
    means = tree["posterior"]["yaw_mean_deg"]
    assert (abs(means.mean(["chain", "draw"]) - data["true_yaw_mean_deg"]) < 4 * means.std(["chain", "draw"])).all()
    assert tree.attrs["seating_ok"]
    assert "as given fits best" in tree.attrs["seating"]


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_reads_the_stored_file_and_prefers_the_prior_that_fits(data, tree, tmp_path):
    tree.to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
    with az.from_netcdf(tmp_path / "posterior.nc") as stored:
        assert len(az.summary(stored, var_names="regime_share")) == 11
        az.plot_trace(stored, var_names="yaw_sd_deg")
        az.plot_rank(stored, var_names="yaw_sd_deg")
        pyplot.close("all")
        assert az.loo(stored).n_data_points == DURATION_S / 10
        assert az.psense_summary(stored, var_names="yaw_sd_deg")["prior"].notna().all()
        wrong = fit_conversation(data, prior=Prior(yaw_sd_deg=20, yaw_weight=1000), mcmc=SHORT)
        assert az.compare({"wrong": wrong, "loose": stored}).index[0] == "loose"


def test_the_posterior_predicts_the_spread_of_yaw_better_than_the_prior(tree):
    checked = with_predictive(tree, draws=20)
    observed = tree["observed_data"]["yaw_deg"].quantile([0.25, 0.75], "time")
    prior, posterior = (
        abs(checked[f"{group}_predictive"]["yaw_deg"].quantile([0.25, 0.75], "time") - observed).median()
        for group in ("prior", "posterior")
    )
    assert posterior < prior / 2
    # The prior is the fit's own, which is wider than the default.
    usual = prior_predictive(tree["observed_data"].to_dataset(), draws=20)
    own, default = (np.log(found["prior"]["speech_change"]).std("draw").median() for found in (checked, usual))
    assert own > 4 * default
    assert checked["prior"]["regime_share"].sum("regime").round(6).min() == 1


def test_an_extended_fit_has_the_draws_of_one_long_fit(data, tree, checkpoint):
    longer = SHORT.model_copy(update={"draws": 130})
    extended, whole = (fit_conversation(data, prior=PRIOR, mcmc=longer, checkpoint=c) for c in (checkpoint, None))
    xr.testing.assert_identical(extended, whole)
    xr.testing.assert_identical(extended["sample_stats"]["lp"][:, :100], tree["sample_stats"]["lp"])


@pytest.mark.usefixtures("tree")
def test_a_meeting_of_another_length_compiles_nothing_and_its_padding_is_dropped(data):
    with jax.no_tracing():
        found = fit_conversation(data.isel(time=slice(433)), prior=PRIOR, mcmc=SHORT)
    assert (found["marginals"].sizes["time"], found["log_likelihood"].sizes["block"]) == (433, 22)
    np.testing.assert_allclose(found["posterior"]["gaze_share"].sum("target"), 1)
    np.testing.assert_allclose(
        found["posterior"]["gaze_share"].mean(["chain", "draw"]), found["marginals"]["gaze"].mean("time")
    )


def test_steps_that_were_not_seen_are_left_out_of_the_summaries(data, tree):
    seen = xr.ones_like(data["speaking"], bool)
    seen[300:, 0] = False
    found = fit_conversation(data.assign(seen=seen, covered=data["time"] < 100), prior=PRIOR, mcmc=SHORT)
    mean, marginals = found["posterior"].to_dataset().mean(["chain", "draw"]), tree["marginals"]
    np.testing.assert_allclose(mean["gaze_share"], marginals["gaze"].where(seen).mean("time"))
    np.testing.assert_allclose(mean["regime_share"], marginals["regime_probability"][:200].mean("time"))


@pytest.mark.parametrize(("order", "mirrored"), [((0, 3, 2, 1), 1), ((0, 2, 1, 3), 0)], ids=["mirrored", "swapped"])
def test_a_wrong_seating_order_is_put_right(data, order, mirrored, caplog):
    found = fit_conversation(reseated(data, order), prior=PRIOR, mcmc=SHORT.model_copy(update={"draws": 4}))
    assert (found.attrs["seating_ok"], found.attrs["mirrored"]) == (0, mirrored)
    assert found["seating"]["order"][0] == "A, B, C, D"
    assert "[A, B, C, D] fits much better" in caplog.text


def test_every_order_of_eight_is_ranked_and_a_tie_is_not_a_finding():
    rng, people = np.random.default_rng(0), np.arange(8)
    speaker = np.repeat(rng.integers(8, size=60), 10)[:, None]
    yaw = 14.0 * ((speaker - people) % 8 - 4) + rng.normal(0, 20, (600, 8))
    order, grid = (0, 5, 2, 7, 1, 3, 6, 4), ("time", "person")
    data = xr.Dataset({"speaking": (grid, speaker == people), "yaw_deg": (grid, yaw)}, {"person": list("ABCDEFGH")})
    assert ranked_orders(reseated(data, order))[0] == tuple(np.argsort(order))
    found = compare(data, lambda _: rng.normal())[1]
    assert found["seating_ok"]
    assert "do not settle" in found["seating"]


def test_numpyro_factors_work_when_arviz_is_imported_first():
    imports = "import arviz_base, numpyro.distributions, shigusa.models"
    subprocess.run([sys.executable, "-c", f"{imports}; numpyro.handlers.seed(numpyro.factor, 0)('a', 1.0)"], check=True)


def test_data_on_another_grid_are_refused(data):
    with pytest.raises(SamplerError, match=r"steps of 0\.5 s, and the model 0\.2 s"):
        fit_conversation(data, model=Model(step_s=0.2))
