"""The floor and gaze blocks against enumeration of the NumPyro model, and against the exact joint chain."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conversation_cases import LOOSE, PAPER, assert_frequencies, key, model_density, scrambled_sites, small_meeting
from scipy.special import logsumexp, softmax

from shigusa.inference.conversation.exact import exact_log_likelihoods, exact_marginals
from shigusa.inference.conversation.kernel import draw_paths
from shigusa.inference.conversation.likelihood import log_joint, step_log_likelihoods
from shigusa.inference.conversation.settings import Sampler
from shigusa.inference.conversation.site_priors import log_priors, parameter_trace
from shigusa.models.conversation.floors import list_floors
from shigusa.models.conversation.meeting import Meeting
from shigusa.models.conversation.priors import Prior, site_priors
from shigusa.models.conversation.settings import Model

JOINT = Sampler(collapsed=False)
SEPARATE = Sampler(collapsed=False, joint=False)
STEPWISE = Sampler(blocked=False)


def run_paths(model, sampler, meeting, priors, sites, chains, sweeps):
    """The last floor and gaze of independent chains, with the parameters held."""

    def chain(chain_key):
        def sweep(paths, keys):
            drawn = draw_paths(keys, model, sampler, meeting, priors, sites | paths)[0]
            return {name: drawn[name] for name in paths}, None

        gaze = np.maximum(meeting.gaze_label, 0).astype(np.int32)
        return jax.lax.scan(sweep, {"floor": gaze[:, 0] * 0, "gaze": gaze}, jax.random.split(chain_key, (sweeps, 2)))[0]

    drawn = jax.jit(lambda keys: jax.lax.map(chain, keys))(jax.random.split(key(1), chains))
    return np.asarray(drawn["floor"]), np.asarray(drawn["gaze"])


@functools.cache
def enumerated(model):
    """Every path of three steps that the labels allow, with the model's own log density."""
    speaking, yaw, _ = (array[1:4].copy() for array in small_meeting())
    speaking[:2, 1], yaw[1, 2] = [np.nan, 1], np.nan
    meeting = Meeting(speaking, yaw, np.array([[-1, 0, 0], [-1, -1, 2], [-1, 1, 1]]))
    priors = site_priors(LOOSE, model, meeting)
    sites = scrambled_sites(model, 3, priors)
    floors = range(len(list_floors(3, model.directed_dyads)))
    options = [floors] * 3 + [range(3) if label < 0 else [label] for label in meeting.gaze_label.ravel()]
    grid = np.array(list(itertools.product(*options)))
    paths = {"floor": grid[:, :3], "gaze": grid[:, 3:].reshape(-1, 3, 3)}
    density = jax.jit(jax.vmap(lambda path: model_density(model, meeting, priors, sites | path)))(paths)
    return meeting, priors, sites, paths, np.asarray(density)


@pytest.mark.parametrize(
    ("model", "sampler"),
    [(Model(), JOINT), (Model(), SEPARATE), (Model(), STEPWISE), (PAPER, JOINT)],
    ids=["joint", "separate", "stepwise", "paper"],
)
def test_paths_match_enumeration(model, sampler):
    meeting, priors, sites, paths, density = enumerated(model)
    chains = 10_000
    floor, gaze = run_paths(model, sampler, meeting, priors, sites, chains, sweeps=10 if sampler.blocked else 30)
    every = np.column_stack([paths["floor"], paths["gaze"].reshape(-1, 9)])
    drawn = np.column_stack([floor, gaze.reshape(-1, 9)])

    def pair_tables(states, weights):
        pairs = itertools.combinations(states.T, 2)
        return np.concatenate([np.bincount(10 * a + b, weights, minlength=100) for a, b in pairs])

    assert_frequencies(pair_tables(drawn, None), chains, pair_tables(every, softmax(density)), "pairs of states")


@pytest.mark.parametrize("model", [Model(), PAPER], ids=["default", "paper"])
def test_densities_match_the_model(model):
    meeting, priors, sites, paths, density = enumerated(model)
    some = jax.tree.map(lambda array: array[::997], paths)

    @jax.jit
    def ours():
        joint = jax.vmap(lambda path: log_joint(model, meeting, priors, sites | path))(some)
        prior = sum(log_priors(parameter_trace(model, 3, priors, sites)).values())
        return joint, prior + exact_log_likelihoods(model, meeting, sites).sum()

    joint, marginal = ours()
    np.testing.assert_allclose(joint, density[::997], rtol=1e-9)
    np.testing.assert_allclose(marginal, logsumexp(density), rtol=1e-9)


@pytest.fixture(scope="module")
def four_people():
    """Twenty seconds under the default prior's central values, where the floor and the gaze are tightly coupled."""
    rng = np.random.default_rng(0)
    speaking = np.repeat(np.eye(5)[[0, 2, 4, 1, 0], :4], 8, axis=0)
    yaw = np.repeat(rng.choice([-29.0, 0, 29, 60], (10, 4)), 4, axis=0) + rng.normal(0, 2, (40, 4))
    yaw[10:20, 1], speaking[30:33, 3] = np.nan, np.nan
    meeting = Meeting(speaking, yaw, np.full((40, 4), -1))
    priors = site_priors(Prior(), Model(), meeting)
    with jax.enable_x64():
        sites = jax.jit(lambda: {n: s["value"] for n, s in parameter_trace(Model(), 4, priors).items()})()
    return meeting, priors, sites


def test_marginals_match_the_exact_chain_for_four_people(four_people):
    meeting, priors, sites = four_people
    chains = 3000
    floor, gaze = run_paths(Model(), JOINT, meeting, priors, sites, chains, sweeps=20)
    exact_floor, exact_gaze = jax.jit(exact_marginals, static_argnums=0)(Model(), meeting, sites)
    np.testing.assert_allclose(exact_gaze.sum(-1), 1)
    assert_frequencies(np.eye(17)[floor].sum(0), chains, exact_floor, "floor")
    assert_frequencies(np.eye(4)[gaze].sum(0), chains, exact_gaze, "gaze")


def test_the_projected_filter_is_exact_with_labels_and_close_without(four_people):
    meeting, _, sites = four_people
    both = jax.jit(lambda m: [f(Model(), m, sites) for f in (step_log_likelihoods, exact_log_likelihoods)])
    labels = np.repeat(np.random.default_rng(1).integers(0, 4, (10, 4)), 4, axis=0)
    np.testing.assert_allclose(*both(meeting._replace(gaze_label=labels)), rtol=1e-9)
    ours, exact = (steps.reshape(2, 20).sum(1) for steps in both(meeting))
    np.testing.assert_allclose(ours, exact, atol=0.3)
    wild = meeting.yaw_deg.copy()
    wild[5] = 5000
    assert jnp.isfinite(both(meeting._replace(yaw_deg=wild))[0]).all()
