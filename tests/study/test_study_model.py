"""The study's model against dense algebra, and its intervals against planted effects."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from pydantic import ValidationError
from scipy import stats
from scipy.linalg import block_diag
from simulated_study import planted

from shigusa.inference.settings import Mcmc
from shigusa.inference.study.design import Design, Outcomes, Term
from shigusa.inference.study.fit import arrange, fit_study
from shigusa.models.study.model import study_model
from shigusa.models.study.priors import StudyPrior

SHORT = Mcmc(chains=1, warmup=100, draws=300)


def test_the_likelihood_is_a_normal_conditioned_on_the_shares_summing_to_one():
    rng = np.random.default_rng(0)
    person = np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3])
    recording, meeting = np.array([0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5]), np.array([0, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1])
    x = rng.normal(size=(12, 1))
    values = np.column_stack([rng.dirichlet([3, 2, 1], 12), rng.normal(size=12)])
    values[4, :3] = values[7, 3] = np.nan
    outcomes = Outcomes(list("abcd"), values, rng.uniform(0.001, 0.02, (12, 4)), np.array([1, 1, 1, 0], bool))
    data, sources, centre, unit = arrange(outcomes, Design([Term(("x",), x)], person, recording, meeting))

    @jax.jit
    def draw(data):
        trace = handlers.trace(handlers.seed(study_model, jax.random.key(1, impl="philox4x32"))).get_trace(data, prior)
        return {name: entry["value"] for name, entry in trace.items()} | {"values": trace["values"]["fn"].log_factor}

    prior = dict(StudyPrior())
    with jax.enable_x64():
        site = jax.device_get(draw(data))
    assert sources == ["(baseline)", "x"]

    def same(group):
        return group[:, None] == group

    leaning = (unit * site["meeting_sd"]) ** 2 * outcomes.part
    shift = unit * site["meeting_sd"] * site["meeting_standard"]
    shift -= np.outer(shift[:, :3].sum(1), leaning / leaning.sum())
    mean = centre + unit * (site["baseline"] + x @ site["effect"]) + shift[meeting]
    np.testing.assert_allclose(mean[:, :3].sum(1), 1)
    blocks, residuals = [], []
    for k, seen in enumerate(~np.isnan(values.T)):
        own = site["person_sd"][0, k] ** 2 + site["person_sd"][1, k] ** 2 * x * x.T
        rest = site["recording_sd"][k] ** 2 * same(recording) + site["residual_sd"][k] ** 2 * np.eye(12)
        error = outcomes.variance[:, k] / (1 - centre[k] if k < 3 else 1)
        blocks.append((unit[k] ** 2 * (own * same(person) + rest) + np.diag(error))[seen][:, seen])
        residuals.append((values - mean)[seen, k])
    # The first two shares given the sum of all three, by the usual formula for a conditional normal.
    cross = np.vstack(blocks[:2])
    conditional = block_diag(*blocks[:2]) - cross @ np.linalg.solve(sum(blocks[:3]), cross.T)
    expected = stats.multivariate_normal(cov=conditional).logpdf(np.concatenate(residuals[:2]))
    expected += stats.multivariate_normal(cov=blocks[3]).logpdf(residuals[3]) + 11 * np.log(unit).sum()
    np.testing.assert_allclose(site["values"], expected, rtol=1e-9)


def coefficients(outcomes, design, **options):
    return fit_study(outcomes, design, mcmc=SHORT, **options)["posterior"]["coefficient"].to_numpy()[0]


@pytest.mark.parametrize(("kind", "studies"), [("group", 40), ("score", 40)])
def test_intervals_cover_planted_effects(kind, studies):
    rng, covered, ratios = np.random.default_rng(1), [], []
    for seed in range(studies):
        outcomes, design, truth = planted(kind, rng)
        draws = coefficients(outcomes, design, seed=seed)
        np.testing.assert_allclose(draws.sum(-1), 0, atol=1e-9)
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
        covered.append((lower <= truth) & (truth <= upper))
        ratios.append((draws.mean(0) * truth).sum() / (truth**2).sum())
    # 240 intervals give a standard error of 0.014.
    assert 0.9 <= np.mean(covered) <= 0.99
    assert 0.8 < np.mean(ratios) < 1.1


def test_the_first_stages_uncertainty_and_the_prior_reach_the_effects():
    outcomes, design, _ = planted("group", np.random.default_rng(2))
    usual = coefficients(outcomes, design)
    doubtful = coefficients(outcomes._replace(variance=30 * outcomes.variance), design)
    assert (doubtful.std(0) > 1.3 * usual.std(0)).all()
    sceptical = coefficients(outcomes, design, prior=StudyPrior(effect_scale=dist.LogNormal(-7.0, 0.1)))
    assert np.abs(sceptical.mean(0)).max() < 0.2 * np.abs(usual.mean(0)).max()


@pytest.mark.parametrize("field", [{"spread": dist.Normal()}, {"effect": dist.Gamma(1.0)}, {"effects": 1}])
def test_a_prior_that_cannot_be_honoured_is_refused_by_name(field):
    with pytest.raises(ValidationError, match=next(iter(field))):
        StudyPrior(**field)
