"""The summary of the draws, and the kernel under NumPyro's own MCMC."""

import importlib.util

import arviz as az
import jax
import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpyro.infer import MCMC
from sklearn.metrics import adjusted_rand_score

from shigusa.features.expression.extract import extract_windows
from shigusa.features.expression.scores import fit_basis, project
from shigusa.inference.errors import SamplerError
from shigusa.inference.mixture.classify import classify
from shigusa.inference.mixture.consensus import find_consensus, relabel
from shigusa.inference.mixture.fit import fit_mixture
from shigusa.inference.mixture.kernel import MixtureGibbs
from shigusa.inference.mixture.settings import Sampler
from shigusa.inference.settings import Mcmc
from shigusa.models.mixture.priors import NormalInverseWishart

SHORT = Mcmc(chains=2, warmup=30, draws=100)
RNG = np.random.default_rng(0)
TRUTH, SIGNS = np.repeat([0, 1, 2], [90, 60, 30]), RNG.choice([-1, 1], 180)
PLANTED = SIGNS[:, None] * (4 * np.eye(3)[TRUTH] + 0.5 * RNG.normal(size=(180, 3)))


def labels(tree):
    return classify(tree["components"].to_dataset(), tree["observed_data"]["scores"].to_numpy())


def test_planted_clusters_come_back_in_order_of_size_with_their_signs():
    tree = fit_mixture(PLANTED, mcmc=SHORT)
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


def test_a_single_window_is_one_cluster():
    tree = fit_mixture(np.array([[2.0]]))
    assert tree.attrs["converged"] and labels(tree).cluster.values.tolist() == [1]


def test_what_is_not_finite_stops_the_run_with_the_cause():
    with pytest.raises(SamplerError, match="finite numbers"):
        fit_mixture(np.where(PLANTED > 5, np.nan, PLANTED))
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
    scores = project(windows, fit_basis(windows))["medium"].to_numpy()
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
