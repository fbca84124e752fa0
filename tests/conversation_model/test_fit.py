"""A fit to a simulated meeting: the truth, ArviZ, predictive checks, checkpoints and NumPyro's own MCMC."""

import subprocess
import sys

import arviz as az
import jax
import numpy as np
import pytest
import xarray as xr
from conversation_cases import key, small_meeting
from matplotlib import pyplot
from numpyro.infer import MCMC

from shigusa.experiments.demo.conversation import DURATION_S
from shigusa.inference.conversation.fit import fit_conversation
from shigusa.inference.conversation.kernel import ConversationGibbs
from shigusa.inference.conversation.predictive import with_predictive
from shigusa.inference.errors import SamplerError
from shigusa.inference.settings import Mcmc
from shigusa.models.conversation.priors import Prior, site_priors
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
    assert not tree.attrs["mirrored"]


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
    checked = with_predictive(tree, prior=PRIOR, draws=20)
    observed = tree["observed_data"]["yaw_deg"].quantile([0.25, 0.75], "time")
    prior, posterior = (
        abs(checked[f"{group}_predictive"]["yaw_deg"].quantile([0.25, 0.75], "time") - observed).median()
        for group in ("prior", "posterior")
    )
    assert posterior < prior / 2


def test_an_extended_fit_has_the_draws_of_one_long_fit(data, tree, checkpoint):
    longer = SHORT.model_copy(update={"draws": 130})
    extended, whole = (fit_conversation(data, prior=PRIOR, mcmc=longer, checkpoint=c) for c in (checkpoint, None))
    xr.testing.assert_identical(extended, whole)
    xr.testing.assert_identical(extended["sample_stats"]["lp"][:, :100], tree["sample_stats"]["lp"])


def test_the_kernel_runs_under_numpyro_without_storing_the_paths():
    meeting = small_meeting()
    mcmc = MCMC(ConversationGibbs(), num_warmup=5, num_samples=10, progress_bar=False)
    mcmc.run(key(0), meeting, site_priors(Prior(), Model(), meeting), extra_fields=("~z.floor", "~z.gaze"))
    samples = jax.device_get(mcmc.get_samples())
    assert "floor" not in samples
    assert len(np.unique(samples["yaw_mean_deg"])) == 10 * 3 * 2


def test_numpyro_factors_work_when_arviz_is_imported_first():
    imports = "import arviz_base, numpyro.distributions, shigusa.models"
    subprocess.run([sys.executable, "-c", f"{imports}; numpyro.handlers.seed(numpyro.factor, 0)('a', 1.0)"], check=True)


def test_data_on_another_grid_are_refused(data):
    with pytest.raises(SamplerError, match=r"steps of 0\.5 s, and the model 0\.2 s"):
        fit_conversation(data, model=Model(step_s=0.2))
