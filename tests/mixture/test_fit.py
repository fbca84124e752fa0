"""The summary of the draws, and the kernel under NumPyro's own MCMC."""

import importlib.util

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from numpyro.infer import MCMC
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from shigusa.features.expression.extract import extract_windows
from shigusa.features.expression.scores import fit_basis, project
from shigusa.features.expression.settings import ExpressionFeatures
from shigusa.inference.declared import restore
from shigusa.inference.errors import SamplerError
from shigusa.inference.mixture.classify import classify
from shigusa.inference.mixture.consensus import find_consensus, relabel
from shigusa.inference.mixture.fit import fit_mixture
from shigusa.inference.mixture.kernel import MixtureGibbs
from shigusa.inference.mixture.predictive import with_predictive
from shigusa.inference.mixture.settings import Sampler
from shigusa.inference.settings import Mcmc
from shigusa.models.mixture.priors import NormalInverseWishart, OneVariance

SHORT = Mcmc(chains=2, warmup=30, draws=100)
RNG = np.random.default_rng(0)
TRUTH, SIGNS = np.repeat([0, 1, 2], [90, 60, 30]), RNG.choice([-1, 1], 180)
PLANTED = SIGNS[:, None] * (4 * np.eye(3)[TRUTH] + 0.5 * RNG.normal(size=(180, 3)))


def labels(tree):
    return classify(tree["components"].to_dataset(), tree["observed_data"]["scores"].to_numpy())


BOTH = pytest.mark.parametrize("prior", [NormalInverseWishart(), OneVariance(clusters=3)], ids=["free", "round"])


@BOTH
def test_planted_clusters_come_back_in_order_of_size_with_their_signs(prior):
    start = RNG.permutation(3)[TRUTH] + 3 * (SIGNS > 0)
    tree = fit_mixture(PLANTED, prior=prior, mcmc=SHORT, start=start if prior.clusters == 3 else None)
    np.testing.assert_array_equal(labels(tree).cluster, TRUTH + 1)
    np.testing.assert_array_equal(labels(tree).sign, SIGNS)
    means = tree["posterior"]["mean"] * tree["constant_data"]["scale"]
    np.testing.assert_allclose(means.mean(["chain", "draw"]), 4 * np.eye(3), atol=0.35)
    assert az.rhat(tree, var_names=["mean", "weights"]).to_dataset().max().to_dataarray().max() < 1.05


def test_the_plain_mixture_keeps_a_movement_and_its_reverse_apart():
    found = labels(fit_mixture(PLANTED, shadow=False, mcmc=SHORT))
    assert adjusted_rand_score(2 * TRUTH + (SIGNS > 0), found.cluster) > 0.95 and (found.sign == 1).all()


@pytest.mark.parametrize("scores", [np.ones((180, 3)), PLANTED[:, [0, 0, 1]], np.repeat(PLANTED[::30], 30, axis=0)])
def test_constant_rank_deficient_and_duplicated_scores_work(scores):
    tree = fit_mixture(scores, mcmc=SHORT)
    assert np.isfinite(tree["log_likelihood"]["scores"]).all() and labels(tree).probability.mean() > 0.9


def fit_round(scores, clusters, mcmc=SHORT, shadow=True, **prior):
    """Every call has the same compiled code."""
    start = np.arange(len(scores)) % clusters
    return fit_mixture(scores, shadow=shadow, prior=OneVariance(clusters=clusters, **prior), mcmc=mcmc, start=start)


def test_round_clusters_of_a_new_size_and_number_compile_nothing():
    assert fit_round(PLANTED, 3, Mcmc(warmup=None, draws=4)).attrs["warmup"] == 50
    with jax.no_tracing():
        for scores, clusters in [(PLANTED[:1], 1), (np.ones((50, 3)), 2), (np.tile(PLANTED, (5, 1)), 14)]:
            tree = fit_round(scores, clusters)
            assert tree["components"].sizes["component"] == clusters
            assert tree["log_likelihood"]["scores"].shape == (2, 100, len(scores))
            assert np.isfinite(tree["log_likelihood"]["scores"]).all()
            np.testing.assert_allclose(tree["components"]["weights"].sum("component"), 1, rtol=1e-5)


def test_overlapping_round_clusters_give_nearly_independent_draws():
    rng = np.random.default_rng(2)
    truth, signs = rng.integers(2, size=1500), rng.integers(2, size=1500)
    scores = (1 - 2 * signs[:, None]) * (np.array([[4, 0.8, 0], [4, -0.8, 0]])[truth] + rng.normal(size=(1500, 3)))
    mcmc = Mcmc(chains=2, warmup=50, draws=300)
    # The means are 1.6 standard deviations apart, so the labels hold back nearly all that is known of them.
    assert fit_mixture(scores, prior=OneVariance(clusters=2), mcmc=mcmc, start=truth + 2 * signs).attrs["ess"] > 80


def test_loo_and_prior_sensitivity_match_the_closed_form_for_one_cluster():
    prior = {"centre": 0.2, "beta": 6.0, "spread": 0.5, "nu": 4.0}
    tree = fit_round(PLANTED[:30] * SIGNS[:30, None], 1, Mcmc(chains=2, warmup=30, draws=1500), False, **prior)
    x, rng = tree["observed_data"]["scores"].values, np.random.default_rng(0)

    def posterior(x):
        beta, centre = 6 + len(x), (x.sum(0) + 6 * 0.2) / (6 + len(x))
        return beta, centre, 3 * (4 + len(x)) / 2, (2 + np.sum(x**2) + 6 * 3 * 0.2**2 - beta * centre @ centre) / 2

    exact = 0
    for i in range(len(x)):
        beta, centre, shape, rate = posterior(np.delete(x, i, 0))
        exact += stats.multivariate_t.logpdf(x[i], centre, rate / shape * (1 + 1 / beta) * np.eye(3), 2 * shape)
    assert az.loo(tree).elpd == pytest.approx(exact, abs=0.1)

    beta, centre, shape, rate = posterior(x)
    variance = rate / rng.gamma(shape, size=(2, 1500, 1))
    mean = centre + np.sqrt(variance / beta) * rng.normal(size=(2, 1500, 3))
    log_prior = stats.norm.logpdf(mean, 0.2, np.sqrt(variance / 6)).sum(-1) + stats.invgamma.logpdf(variance[..., 0], 6)
    log_likelihood = stats.norm.logpdf(x, mean[:, :, None], np.sqrt(variance)[..., None]).sum(-1)
    groups = {"posterior": {"mean": mean}, "log_prior": {"all": log_prior}, "log_likelihood": {"x": log_likelihood}}
    for group in ("prior", "likelihood"):
        ours, known = (
            az.psense(t, group=group, var_names=["mean"])["mean"].values.ravel() for t in (tree, az.from_dict(groups))
        )
        assert known[0] > 0.1
        assert ours[0] == pytest.approx(known[0], rel=0.2)


def test_a_fit_knows_its_prior_when_it_is_opened_again(tmp_path):
    fit_round(PLANTED, 3, spread=0.02, nu=400.0).to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    tree = with_predictive(xr.load_datatree(tmp_path / "fit.nc", engine="h5netcdf"), draws=20)
    assert tree["prior"]["variance"].shape == (1, 20, 3)
    np.testing.assert_allclose(tree["prior"]["variance"], 0.02 / 3, rtol=0.2)
    assert tree["prior_predictive"]["scores"].shape == tree["posterior_predictive"]["scores"].shape == (1, 20, 180, 3)
    assert float((tree["posterior_predictive"]["scores"] ** 2).sum("dimension").mean()) == pytest.approx(1, abs=0.1)


def own_prior(dim):
    numpyro.sample("three", dist.Normal(jnp.array([0.0, 10, 20]), 0.1).to_event())
    return OneVariance(clusters=3, alpha=dist.Uniform(0.4, 0.7))(dim)


def test_a_users_sites_are_stored_whatever_their_length_and_stay_within_their_bounds():
    tree = fit_mixture(PLANTED, prior=own_prior, sampler=Sampler(scans=0, leapfrogs=0), mcmc=SHORT)
    np.testing.assert_allclose(tree["posterior"]["three"].mean(["chain", "draw"]), [0, 10, 20], atol=0.1)
    assert 0.4 < tree["posterior"]["alpha"].min() < 0.5 < 0.6 < tree["posterior"]["alpha"].max() < 0.7
    assert restore(tree.attrs["prior"]) is own_prior
    with pytest.raises(SamplerError, match="own_prior, which a file cannot hold"):
        restore(tree.attrs["prior"].replace('"_code": "', '"_code": "from another process'))


def test_what_is_not_finite_stops_the_run_with_the_cause():
    with pytest.raises(SamplerError, match="finite numbers"):
        fit_mixture(np.where(PLANTED > 5, np.nan, PLANTED))
    with pytest.raises(SamplerError, match="start needs a label from 0 to 39"):
        fit_mixture(PLANTED, start=TRUTH + 38)
    with pytest.raises(SamplerError, match="log density became nan"):
        fit_mixture(PLANTED, prior=NormalInverseWishart.model_construct(psi=-1.0), mcmc=SHORT)


def test_relabelling_undoes_any_permutation_and_any_flips():
    rng, total = np.random.default_rng(1), 5
    draws = np.stack(
        [rng.permutation(total)[TRUTH] + total * ((SIGNS < 0) ^ rng.integers(2, size=3)[TRUTH]) for _ in range(50)]
    )
    relabelled = relabel(draws, find_consensus(draws, total), total)
    assert (relabelled == relabelled[0]).all()
    assert adjusted_rand_score(relabelled[0], 2 * TRUTH + (SIGNS < 0)) == 1


def test_kernel_runs_under_numpyro_in_single_precision():
    with jax.enable_x64(False):
        mcmc = MCMC(
            MixtureGibbs(Sampler(scans=2)),
            num_warmup=40,
            num_samples=20,
            num_chains=2,
            chain_method="vectorized",
            progress_bar=False,
        )
        mcmc.run(jax.random.key(0, impl="philox4x32"), NormalInverseWishart(clusters=5), PLANTED / 2)
        tree = az.from_numpyro(mcmc)
    assert np.isfinite(tree["sample_stats"]["lp"]).all() and tree["posterior"]["mean"].shape == (2, 20, 5, 3)
    assert all(adjusted_rand_score(TRUTH, chain[-1]) > 0.9 for chain in tree["posterior"]["cluster"].values)


def test_real_scores_agree_with_the_compiled_algorithm_1_whatever_their_signs(shared):
    windows = extract_windows(shared / "data" / "ravdess")
    # Shaped like PLANTED, so that the kernel is compiled already.
    scores = project(windows, fit_basis(windows, ExpressionFeatures(pool=False)))["medium"].to_numpy()[:180, :3]
    negated = scores * np.random.default_rng(0).choice([-1, 1], (len(scores), 1))
    first, second = (
        fit_mixture(values, mcmc=Mcmc(warmup=50, draws=250), seed=seed) for seed, values in enumerate([scores, negated])
    )
    assert adjusted_rand_score(labels(first).cluster, labels(second).cluster) >= 0.9

    spec = importlib.util.spec_from_file_location("algorithm1", shared / "baselines" / "algorithm1.py")
    spec.loader.exec_module(baseline := importlib.util.module_from_spec(spec))
    chains = [baseline.sample(first["observed_data"]["scores"].values, 4000, seed=seed)[500::5] for seed in range(4)]
    theirs = np.array([[len(np.unique(draw % 20)) for draw in chain] for chain in chains], float)
    ours = first["posterior"]["n_clusters"].to_numpy().astype(float)
    assert abs(ours.mean() - theirs.mean()) < 4 * np.hypot(array_stats.mcse(ours), array_stats.mcse(theirs)) < 1
