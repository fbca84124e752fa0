"""The kernel's conditionals against the NumPyro model's own log density, with a non-zero prior mean."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.infer.util import log_density
from scipy import special, stats

from shigusa.inference.errors import SamplerError
from shigusa.inference.mixture.conjugate import augment, draw_parameters, moments
from shigusa.inference.mixture.fit import check_prior
from shigusa.inference.mixture.free_sites import log_joint
from shigusa.inference.mixture.hamiltonian import linear_forms
from shigusa.inference.mixture.kernel import MixtureGibbs
from shigusa.inference.mixture.settings import Sampler
from shigusa.inference.mixture.structure import inspect, read_hyper, read_parameters, read_points, run
from shigusa.inference.mixture.vectorised_sweep import gaussian_forms, label_weights
from shigusa.models.mixture.model import shadow_mixture
from shigusa.models.mixture.priors import LkjHalfNormal, NormalInverseWishart, OneVariance, PaddedOneVariance

K, N, D = 3, 9, 2
PRIOR = NormalInverseWishart(clusters=K, alpha=0.7, centre=0.6, beta=0.4, extra_dof=5.5, psi=1.7)
ROUND = OneVariance(clusters=K, alpha=0.7, centre=0.6, beta=0.4, nu=7.5, spread=2 * 1.7 / 7.5)


def simulate(prior, seed=0):
    @jax.jit
    def draw(key):
        trace = handlers.trace(handlers.seed(shadow_mixture, key)).get_trace(prior, shape=(N, D))
        return {name: site["value"] for name, site in trace.items() if site["type"] == "sample"}

    sites = draw(jax.random.key(seed, impl="philox4x32"))
    scores = sites.pop("scores")
    return functools.partial(shadow_mixture, prior, scores), sites, scores


@pytest.fixture(scope="module", params=[PRIOR, ROUND], ids=["free", "round"])
def case(request):
    with jax.enable_x64():
        return simulate(request.param)


def collapsed(model, sites):
    """The trace, the structure, the points, the labels and their moments."""
    trace, structure = run(model, sites), inspect(model)
    points, labels = read_points(trace, structure), sites["cluster"] + structure.clusters * sites["shadow"]
    return trace, structure, points, labels, moments(read_hyper(trace, structure), points, labels)


def posteriors(sites, scores):
    """Eqs. 8 to 11 for each cluster."""
    signed = np.asarray(scores * (1 - 2 * sites["shadow"])[:, None])
    for k in range(K):
        x, centre = signed[np.asarray(sites["cluster"]) == k], np.full(D, PRIOR.centre)
        beta = PRIOR.beta + len(x)
        mean = (x.sum(0) + PRIOR.beta * centre) / beta
        psi = x.T @ x + PRIOR.beta * np.outer(centre, centre) - beta * np.outer(mean, mean) + PRIOR.psi * np.eye(D)
        yield len(x), mean, beta, D + PRIOR.extra_dof + len(x), psi


def test_collapsed_log_joint_is_the_models_density_over_the_parameters_conditional(case):
    """This is the density that the scan, the split-merge and the flip are enumerated against."""
    model, sites, scores = case
    joint = jax.jit(lambda sites: log_density(model, (), {}, sites)[0])
    integrated = jax.jit(lambda sites: log_joint(*collapsed(model, sites)))
    rng = np.random.default_rng(0)
    for _ in range(4):
        sites = sites | {"cluster": rng.integers(K, size=N), "shadow": rng.integers(2, size=N)}
        clusters = list(posteriors(sites, scores))
        conditional = stats.dirichlet.logpdf(sites["weights"], [PRIOR.alpha + cluster[0] for cluster in clusters])
        for (_, centre, beta, nu, psi), mean, covariance in zip(
            clusters, sites["mean"], sites.get("covariance", sites.get("variance")), strict=True
        ):
            if covariance.ndim:
                conditional += stats.invwishart.logpdf(covariance, nu, psi)
            else:
                conditional += stats.invgamma.logpdf(covariance, D * nu / 2, scale=np.trace(psi) / 2)
            conditional += stats.multivariate_normal.logpdf(mean, centre, covariance / beta)
        np.testing.assert_allclose(integrated(sites), joint(sites) - conditional, atol=1e-8)


def test_parameters_are_drawn_from_that_conditional(case):
    model, sites, scores = case
    hyper, sums = read_hyper(run(model, sites), inspect(model)), jax.jit(lambda: collapsed(model, sites)[-1])()
    keys = jax.random.split(jax.random.key(0, impl="philox4x32"), 4000)
    draws = jax.device_get(jax.jit(jax.vmap(lambda key: draw_parameters(key, hyper, sums)))(keys))
    direction = np.array([0.6, -1.1])
    for k, (count, centre, beta, nu, psi) in enumerate(posteriors(sites, scores)):
        weight = stats.beta(PRIOR.alpha + count, (K - 1) * PRIOR.alpha + N - count)
        projected = np.square(draws.root[:, k] @ direction).sum(1) / (direction @ np.linalg.solve(psi, direction))
        if "variance" in sites:
            projected, nu = draws.root[:, k, 0, 0] ** 2 * np.trace(psi), D * nu
        whitened = np.sqrt(beta) * np.einsum("sij,sj->si", draws.root[:, k], draws.mean[:, k] - centre)
        assert stats.kstest(np.exp(draws.log_weights[:, k]), weight.cdf).pvalue > 1e-3
        assert stats.kstest(projected, stats.chi2(nu).cdf).pvalue > 1e-3
        assert stats.kstest(whitened.ravel(), "norm").pvalue > 1e-3


def test_label_weights_follow_the_models_density(case):
    model, sites, scores = case

    def density(window, label):
        moved = {
            "cluster": sites["cluster"].at[window].set(label % K),
            "shadow": sites["shadow"].at[window].set(label // K),
        }
        return log_density(model, (), {}, sites | moved)[0]

    expected = jax.jit(jax.vmap(jax.vmap(density, (None, 0)), (0, None)))(jnp.arange(N), jnp.arange(2 * K))

    @jax.jit
    def found():
        hyper = read_hyper(trace := run(model, sites), inspect(model))
        forms = hyper.pack(gaussian_forms(read_parameters(trace)))
        return label_weights(hyper.products(augment(scores)).T, forms, D, hyper.log_sign)[0].T

    np.testing.assert_allclose(found(), special.softmax(expected, axis=1), atol=1e-6)


def test_hamiltonian_move_follows_the_models_density_with_or_without_padding():
    model, sites, scores = simulate(ROUND)
    padded = (
        PaddedOneVariance(**dict(ROUND) | {"clusters": K + 2}, used=K),
        jnp.pad(scores, ((0, 3), (0, 0)), constant_values=7),
    )
    padded_model = functools.partial(shadow_mixture, *padded, present=np.arange(N + 3) < N)

    @jax.jit
    def densities(position):
        weights, variance = jax.nn.softmax(position[:, -1]), jnp.exp(position[:, -2])
        z = sites | {"weights": weights, "variance": variance, "mean": position[:, :D]}
        wide = {name: jnp.concatenate([value, value[: 3 if len(value) == N else 2]]) for name, value in z.items()}
        wide["weights"] = jnp.pad(weights, (0, 2))
        forms, prior = linear_forms(read_hyper(run(model, z), inspect(model)), position)
        signed = jnp.column_stack([jnp.square(scores).sum(1), scores * (1 - 2 * z["shadow"])[:, None], jnp.ones(N)])
        own = prior + jnp.sum(forms[z["cluster"]] * signed) - jnp.log(weights * variance).sum()
        return log_density(model, (), {}, z)[0], log_density(padded_model, (), {}, wide)[0], own

    plain, with_padding, own = np.transpose([densities(p) for p in np.random.default_rng(0).normal(size=(4, K, D + 2))])
    np.testing.assert_allclose(with_padding, plain)
    assert np.ptp(own - plain) < 1e-8


def test_nuts_block_follows_the_models_density():
    model, sites, _ = simulate(LkjHalfNormal(clusters=K, alpha=1.0))

    @jax.jit
    def gap(sites):
        return log_joint(*collapsed(model, sites)) - log_density(model, (), {}, sites)[0]

    np.testing.assert_allclose(gap(sites), gap(sites | {"scale": 1.5 * sites["scale"], "mean": sites["mean"] - 0.3}))


def repelled(dim):
    components = PRIOR(dim)
    numpyro.factor("repulsion", -jnp.exp(-jnp.square(components.means[0] - components.means[1]).sum()))
    return components


def shifted(dim):
    components = PRIOR(dim)
    return components._replace(means=components.means + 1)


@pytest.mark.parametrize(
    ("prior", "free"),
    [
        (PRIOR, []),
        (ROUND, []),
        (NormalInverseWishart(alpha=dist.Gamma(2.0, 20.0), psi=dist.LogNormal()), ["alpha", "psi"]),
        (LkjHalfNormal(), ["correlation", "mean", "scale"]),
        (repelled, ["covariance", "mean"]),
        (shifted, ["covariance", "mean"]),
    ],
)
def test_whatever_is_not_conjugate_goes_to_nuts(prior, free):
    assert sorted(inspect(functools.partial(shadow_mixture, prior, np.ones((N, D)))).free) == free


def test_a_prior_that_no_block_can_draw_is_refused_by_site():
    def switched(dim):
        numpyro.sample("switch", dist.Bernoulli(0.5))
        return PRIOR(dim)

    with pytest.raises(SamplerError, match="'switch' is discrete"):
        check_prior(switched)
    with pytest.raises(SamplerError, match="'correlation'"):
        check_prior(LkjHalfNormal(), Sampler(vectorised=0))


def with_term(prior, scores, term):
    with handlers.trace() as trace:
        shadow_mixture(prior, scores)
    numpyro.factor("planted", term(trace["cluster"]["value"], trace["shadow"]["value"]))


def tempered(prior, scores):
    handlers.scale(shadow_mixture, 0.5)(prior, scores)


def by_window(prior, scores):
    shadow_mixture(prior, scores, jnp.linspace(0.2, 0.8, N))


@pytest.mark.parametrize(
    ("model", "site"),
    [
        (functools.partial(with_term, term=lambda cluster, _: 0.1 * jnp.sum(cluster[1:] == cluster[:-1])), "planted"),
        (functools.partial(with_term, term=lambda _, shadow: jnp.where(shadow.all(), -jnp.inf, 0)), "planted"),
        (tempered, "scores"),
        (by_window, "shadow"),
    ],
)
def test_a_term_that_the_moves_would_ignore_is_refused_by_name(model, site):
    kernel, key = MixtureGibbs(Sampler(kmeans_start=False), model), jax.random.key(0, impl="philox4x32")
    with pytest.raises(SamplerError, match=f"cannot honour .*'{site}'"):
        kernel.init(key, 0, None, (ROUND, np.random.default_rng(0).normal(size=(N, D))), {})
