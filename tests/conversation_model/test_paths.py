"""The floor and gaze blocks against enumeration of the NumPyro model, and against the exact joint chain."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conversation_cases import (
    LOOSE,
    PAPER,
    assert_frequencies,
    dataset,
    key,
    model_density,
    scrambled_sites,
    small_data,
)
from scipy.special import logsumexp, softmax

from shigusa.inference.contract import site_densities
from shigusa.inference.conversation.exact import exact_log_likelihoods, exact_marginals
from shigusa.inference.conversation.kernel import draw_paths
from shigusa.inference.conversation.likelihood import path_densities, step_log_likelihoods
from shigusa.inference.conversation.settings import Sampler
from shigusa.inference.conversation.site_priors import parameter_trace
from shigusa.models.conversation.floors import list_floors
from shigusa.models.conversation.meeting import SHORTEST, meeting_arrays
from shigusa.models.conversation.priors import Prior, site_priors
from shigusa.models.conversation.settings import Model

BLOCKED = Sampler()
STEPWISE = Sampler(blocked=False)


def run_paths(model, sampler, meeting, sites, chains, sweeps):
    """The last floor and gaze of independent chains, with the parameters held."""

    def chain(chain_key):
        def sweep(paths, key):
            return draw_paths(key, model, sampler, meeting, sites | paths), None

        gaze = np.zeros(meeting.seen.shape, np.int32)
        return jax.lax.scan(sweep, {"floor": gaze[:, 0], "gaze": gaze}, jax.random.split(chain_key, sweeps))[0]

    drawn = jax.jit(lambda keys: jax.lax.map(chain, keys))(jax.random.split(key(1), chains))
    return np.asarray(drawn["floor"]), np.asarray(drawn["gaze"])


def tiny(case):
    """Three steps. The default model has every stream: four angles, a place, and labels of each kind."""
    data = small_data("pitch_deg", "eye_yaw_deg", "eye_pitch_deg", place=case == "default").isel(time=slice(1, 4))
    data["speaking"][1, :2], data["yaw_deg"][2, 1] = [np.nan, 1], np.nan
    data["gaze"][:] = [[1, -1, 0], [0, -1, 1], [0, 2, 1]]
    data["addressee"] = data["gaze"].dims, [[-1, -1, -1], [-1, -1, 2], [-1, -1, -1]]
    if case == "default":
        data["gaze_place"] = data["gaze"].dims, [[-1, -1, -1], [-1, -1, 0], [-1, -1, -1]]
    if case == "two people":
        data = (
            data[["speaking", "yaw_deg"]].isel(person=[0, 1]).assign(gaze=(data["gaze"].dims, [[1, -1, -1], [-1] * 3]))
        )
    return data


@functools.cache
def enumerated(case):
    """Every path of three steps that the gaze labels leave in doubt, with the model's own log density."""
    model, data = PAPER if case == "paper" else Model(), tiny(case)
    meeting = meeting_arrays(data, model)
    priors, people = site_priors(LOOSE, model, meeting), meeting.people
    sites, targets = scrambled_sites(model, meeting, priors), meeting.layout(model).targets()
    options = [range(len(list_floors(people, model.directed_dyads)))] * 3
    for labels in data["gaze"].to_numpy().T:
        options += [np.flatnonzero((aims == label) | (label < 0)) for aims, label in zip(targets, labels, strict=True)]
    grid = np.stack(np.meshgrid(*options, indexing="ij", copy=False), -1, dtype=np.int8).reshape(-1, len(options))
    if people > 2:  # the other last floors are ruled out by the addressee, but for the first, which checks that
        grid = grid[
            np.isin(
                grid[:, 2], [0, *(i for i, f in enumerate(list_floors(3, model.directed_dyads)) if f.regime == (1, 2))]
            )
        ]
    paths = {"floor": grid[:, :3].astype(int), "gaze": grid[:, 3:].reshape(-1, 3, people).astype(int)}
    density = jax.jit(jax.vmap(lambda path: model_density(model, meeting, priors, sites | path)))(paths)
    return model, meeting, priors, sites, paths, np.asarray(density)


def with_padding(meeting, steps=5):
    return jax.tree.map(lambda a: a[:steps] if np.shape(a)[:1] == (SHORTEST,) else a, meeting.padded())


@pytest.mark.parametrize(
    ("case", "sampler"),
    [("default", BLOCKED), ("default", STEPWISE), ("paper", BLOCKED), ("two people", BLOCKED)],
    ids=["blocked", "stepwise", "paper", "two people"],
)
@pytest.mark.usefixtures("short_blocks")
def test_paths_of_a_padded_meeting_match_enumeration_without_padding(case, sampler):
    model, meeting, _, sites, paths, density = enumerated(case)
    chains = 10_000
    floor, gaze = run_paths(model, sampler, with_padding(meeting), sites, chains, sweeps=15 if sampler.blocked else 40)
    every = np.column_stack([paths["floor"], paths["gaze"].reshape(len(density), -1)])
    drawn = np.column_stack([floor[:, :3], gaze[:, :3].reshape(chains, -1)])

    def pair_tables(states, weights):
        pairs = itertools.combinations(states.T, 2)
        return np.concatenate([np.bincount(10 * a + b, weights, minlength=100) for a, b in pairs])

    assert_frequencies(pair_tables(drawn, None), chains, pair_tables(every, softmax(density)), "pairs of states")


@pytest.mark.parametrize("case", ["default", "paper", "two people"])
@pytest.mark.usefixtures("short_blocks")
def test_densities_match_the_model_with_padding_or_without(case):
    model, meeting, priors, sites, paths, density = enumerated(case)
    # Labels rule out most paths, so possible ones are drawn apart.
    rng = np.random.default_rng(0)
    chosen = np.r_[rng.choice(np.flatnonzero(np.isfinite(density)), 60), rng.choice(len(density), 40)]
    some = jax.tree.map(lambda array: np.concatenate([array[chosen], array[chosen, :2]], 1), paths)

    @jax.jit
    def ours():
        each = jax.vmap(lambda path: path_densities(model, with_padding(meeting), sites | path))(some)
        prior = sum(site_densities(parameter_trace(model, meeting, priors, sites)).values())
        return prior + sum(each.values()), prior + exact_log_likelihoods(model, meeting, sites).sum()

    joint, marginal = ours()
    assert np.isfinite(joint).sum() > 10
    np.testing.assert_allclose(joint, np.asarray(density)[chosen], rtol=1e-9)
    np.testing.assert_allclose(marginal, logsumexp(density), rtol=1e-9)


@pytest.fixture(scope="module")
def four_people():
    """Twenty seconds under the default prior's central values, where the floor and the gaze are tightly coupled."""
    rng = np.random.default_rng(0)
    speaking = np.repeat(np.eye(5)[[0, 2, 4, 1, 0], :4], 8, axis=0)
    yaw = np.repeat(rng.choice([-29.0, 0, 29, 60], (10, 4)), 4, axis=0) + rng.normal(0, 2, (40, 4))
    yaw[10:20, 1], speaking[30:33, 3] = np.nan, np.nan
    meeting = meeting_arrays(dataset(speaking=speaking.T, yaw_deg=yaw.T))
    priors = site_priors(Prior(), Model(), meeting)
    with jax.enable_x64():
        sites = jax.jit(lambda: {n: s["value"] for n, s in parameter_trace(Model(), meeting, priors).items()})()
    return meeting, sites


def test_marginals_match_the_exact_chain_for_four_people(four_people):
    meeting, sites = four_people
    chains = 2000
    floor, gaze = run_paths(Model(), BLOCKED, meeting, sites, chains, sweeps=30)
    exact_floor, exact_gaze = jax.jit(exact_marginals, static_argnums=0)(Model(), meeting, sites)
    np.testing.assert_allclose(exact_gaze.sum(-1), 1)
    assert_frequencies(np.eye(17)[floor].sum(0), chains, exact_floor, "floor")
    assert_frequencies(np.eye(6)[gaze].sum(0), chains, exact_gaze, "gaze")


def test_the_projected_filter_is_exact_with_labels_and_close_without(four_people):
    meeting, sites = four_people
    both = jax.jit(lambda m: [f(Model(), m, sites) for f in (step_log_likelihoods, exact_log_likelihoods)])
    labels = np.repeat(np.random.default_rng(1).integers(0, 3, (10, 4)), 4, axis=0).astype(float)

    def given(**values):
        return both(meeting._replace(values=meeting.values | {"gaze_label": np.nan * labels} | values))

    np.testing.assert_allclose(*given(gaze_label=labels), rtol=1e-9)
    ours, exact = (steps.reshape(2, 20).sum(1) for steps in given())
    np.testing.assert_allclose(ours, exact, atol=0.3)
    wild = meeting.values["yaw_deg"].copy()
    wild[5] = 5000
    assert jnp.isfinite(given(yaw_deg=wild)[0]).all()
