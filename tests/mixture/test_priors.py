"""Every shipped prior, and one from outside, against NUTS on the model with the labels summed out."""

from importlib.resources import files

import arviz as az
import hydra
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from numpyro import handlers
from numpyro.infer import NUTS
from outside_prior import equicorrelated

from shigusa.conf.defaults import register_resolver
from shigusa.inference.driver import run_chains
from shigusa.inference.mixture.fit import _record
from shigusa.inference.mixture.kernel import MixtureGibbs
from shigusa.inference.mixture.settings import Sampler
from shigusa.inference.settings import Mcmc
from shigusa.models.mixture.priors import LkjHalfNormal, NormalInverseWishart

CONF = files("shigusa.conf") / "expressions"
SHIPPED = sorted(path.stem for path in (CONF / "prior").iterdir())
EXHAUSTIVE = pytest.mark.exhaustive
SCORES = np.array([[1.1, 0.3], [-0.8, -0.6], [1.4, 0.9], [0.1, 1.2], [0.4, -1.5], [-0.3, 0.2]])
GIBBS = MixtureGibbs(Sampler(scans=2))


def shipped(name):
    register_resolver()
    with hydra.initialize_config_dir(str(CONF)):
        prior = hydra.compose(f"prior/{name}", ["prior.clusters=2"]).prior
    return hydra.utils.instantiate(prior, _execution_whitelist_=["shigusa.*", "numpyro.*"])


def marginal_likelihood(components, scores):
    weights, means, covariances = components
    covariances = covariances[:, None, None] * jnp.eye(2) if covariances.ndim == 1 else covariances
    densities = dist.MultivariateNormal(means, covariances).log_prob(jnp.stack([scores, -scores])[:, :, None])
    return jax.nn.logsumexp(densities + jnp.log(weights / 2), axis=(0, 2)).sum()


def summed_out(prior, scores):
    numpyro.factor("scores", marginal_likelihood(prior(scores.shape[1]), scores))


REFERENCE = NUTS(summed_out, target_accept_prob=0.95)


def summarise(sites, prior, scores):
    """Functions of the parameters that do not depend on the clusters' order or orientation."""
    components = weights, means, covariances = handlers.substitute(prior, sites)(scores.shape[1])
    covariances = covariances[:, None, None] * jnp.eye(2) if covariances.ndim == 1 else covariances
    return {
        "lp": marginal_likelihood(components, scores),
        "evenness": jnp.square(weights).sum(),
        "spread": weights @ jnp.log(covariances[:, 0, 0]),
        "reach": weights @ jnp.log1p(jnp.square(means).sum(1)),
        "correlation": weights @ (covariances[:, 0, 1] / jnp.sqrt(covariances[:, 0, 0] * covariances[:, 1, 1])),
    } | ({"alpha": sites["alpha"]} if "alpha" in sites else {})


def record_gibbs(state, *model_args):
    stored = _record(state, *model_args, 0.5, None, None)
    logs = {name: value for name, value in stored.items() if name.startswith("log_")}
    return summarise(state.z, *model_args) | logs


def record_nuts(state, *model_args):
    return summarise(REFERENCE.postprocess_fn(model_args, {})(state.z), *model_args)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("name", [*(pytest.param(name, marks=EXHAUSTIVE) for name in SHIPPED), "outside"])
def test_posterior_matches_nuts_with_the_labels_summed_out(name):
    prior = jax.tree_util.Partial(equicorrelated) if name == "outside" else shipped(name)
    mcmc = Mcmc(chains=2, warmup=300, draws=2000)
    ours = run_chains(GIBBS, (prior, SCORES), record=record_gibbs, mcmc=mcmc, seed=0).draws
    reference = run_chains(REFERENCE, (prior, SCORES), record=record_nuts, mcmc=mcmc, seed=0).draws
    logs = {name: ours.pop(name) for name in list(ours) if name.startswith("log_")}
    tree = az.from_dict(
        {"posterior": ours, "log_likelihood": {"scores": logs.pop("log_likelihood")}, "log_prior": logs}
    )
    assert np.isfinite([az.loo(tree).elpd, az.psense(tree, group="prior", var_names=["reach"])["reach"]]).all()
    for statistic, draws in ours.items():
        if statistic == "correlation" and name == "default":
            continue
        error = np.hypot(array_stats.mcse(draws), array_stats.mcse(reference[statistic]))
        assert abs(draws.mean() - reference[statistic].mean()) < 4 * error < 0.6 * draws.std(), statistic


@pytest.mark.parametrize(
    "prior", [NormalInverseWishart(clusters=2), pytest.param(LkjHalfNormal(clusters=2), marks=EXHAUSTIVE)], ids=type
)
def test_each_hyperparameter_changes_the_draws_and_compiles_nothing(prior):
    def draws(prior):
        mcmc = Mcmc(chains=1, warmup=0, draws=10)
        return run_chains(GIBBS, (prior, SCORES), record=record_gibbs, mcmc=mcmc, seed=0).draws["lp"]

    usual = draws(prior)
    with jax.no_tracing():
        np.testing.assert_array_equal(draws(prior), usual)
        for name in type(prior).model_fields.keys() - {"clusters"}:
            assert not np.allclose(draws(prior.model_copy(update={name: getattr(prior, name) + 0.5})), usual), name
