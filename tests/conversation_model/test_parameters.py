"""The parameter blocks against the model's own log density, and the whole sweep by Geweke's test."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from conversation_cases import LOOSE, PAPER, assert_within_error, key, pooled_spread, small_data, small_meeting
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer.util import potential_energy, unconstrain_fn

from shigusa.inference.conversation.kernel import draw_parameters, init, step
from shigusa.inference.conversation.settings import Sampler
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.model import STATES, conversation_model, sample_parameters
from shigusa.models.conversation.priors import site_priors
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import run_forward

REPLACED = {"yaw_sd_deg": pooled_spread, "floor_change": dist.Kumaraswamy(2.0, 5.0), "yaw_gain": dist.Uniform(0.4, 0.7)}
NOT_CONJUGATE = LOOSE.model_copy(update={"yaw_mean_df": 6.0, "sites": REPLACED})


@pytest.mark.usefixtures("short_blocks")
def test_conditionals_follow_the_model_density():
    """Draws x from a density p have E[d log p] = 0 and E[(x - c) d log p] = -1 for each coordinate (Stein)."""
    model, meeting, chains = Model(), small_meeting(), 1500
    priors = site_priors(LOOSE.model_copy(update={"yaw_layout": "range"}), model, meeting)
    floor = jnp.array([0, 0, 3, 5, 5, 1, 9, 7])
    gaze = jnp.array([[0, 0, 0, 1, 1, 1, 2, 2], [1, 1, 1, 0, 0, 0, 3, 2], [0, 0, 0, 1, 1, 4, 4, 4]]).T
    given_paths = handlers.condition(conversation_model, data={"floor": floor, "gaze": gaze})

    def chain(chain_key):
        def update(sites, keys):
            return draw_parameters(keys, model, meeting, priors, sites, 0 * start.log_steps, 0.0)[0], None

        start = init(model, chain_key, 0, meeting, priors, {"floor": floor, "gaze": gaze})
        sites = jax.lax.scan(update, start.z, jax.random.split(chain_key, (60, 4)))[0]
        sites = {name: value for name, value in sites.items() if name not in STATES}
        free = unconstrain_fn(sample_parameters, (model, meeting, priors), {}, sites)
        score = jax.grad(lambda free: -potential_energy(given_paths, (model, meeting, priors), {}, free))(free)
        return ravel_pytree(free)[0], ravel_pytree(score)[0]

    values, scores = map(np.asarray, jax.jit(lambda keys: jax.lax.map(chain, keys))(jax.random.split(key(0), chains)))
    terms = np.hstack([scores, (values - values.mean(0)) * scores + 1])
    assert_within_error(terms.mean(0), terms.std(0) / np.sqrt(chains), "Stein identities")


@pytest.mark.parametrize(
    ("model", "prior", "data"),
    [
        (Model(), LOOSE, small_data("eye_yaw_deg", place=True)),
        (PAPER, NOT_CONJUGATE, small_data().isel(person=[0, 1])),
    ],
    ids=["eyes and a place", "paper, two people"],
)
@pytest.mark.usefixtures("short_blocks")
def test_geweke(model, prior, data):
    """Alternating a sweep with new data must leave the joint distribution of everything as the model draws it.

    The last two steps are padding, which the sweep must not count.
    """
    data, chains, steps = data.drop_vars("gaze"), 3000, 6
    meeting = meeting_arrays(data, model)
    for values in meeting.values.values():
        values[steps:] = np.nan
    meeting = meeting._replace(steps=np.int32(steps))
    priors, everyone, layout = site_priors(prior, model, meeting), np.arange(meeting.people), meeting.layout(model)

    def observed(drawn):
        return meeting._replace(values={n: jnp.where(np.isnan(v), np.nan, drawn[n]) for n, v in meeting.values.items()})

    def features(drawn):
        floor, gaze = drawn["floor"][:steps], drawn["gaze"][:steps]
        parameters = ravel_pytree({n: v for n, v in drawn.items() if n not in (*STATES, *meeting.values)})[0]
        paths = [
            jax.nn.one_hot(floor, 10).mean(0),
            jax.nn.one_hot(gaze, layout.aims).mean(0),
            (floor[1:] == floor[:-1]).mean(),
            (gaze[1:] == gaze[:-1]).mean(0),
            (layout.targets()[everyone] * jax.nn.one_hot(gaze, layout.aims) == floor[:, None, None]).mean((0, 2)),
            (drawn["speaking"][:steps] * (floor[:, None] == everyone)).mean(0),
            drawn["yaw_mean_deg"] - drawn["yaw_offset_deg"][:, None],
            (drawn["yaw_mean_deg"].mean(1) - drawn["yaw_offset_deg"]) ** 2,
        ]
        for angle in meeting.streams(model)[1:]:
            paths.append(jnp.log1p((drawn[angle.name][:steps] - angle.means(drawn)[everyone, gaze]) ** 2).mean(0))
        return jnp.concatenate([parameters, jnp.log(jnp.abs(parameters)), *map(jnp.ravel, paths)])

    def chain(chain_key):
        def alternate(drawn, keys):
            latent = {name: value for name, value in drawn.items() if name not in meeting.values}
            state = init(model, keys[0], 0, observed(drawn), priors, latent)
            swept = step(model, Sampler(), state, observed(drawn), priors).z
            again = run_forward(model, keys[1], meeting, priors, swept)
            return jax.tree.map(lambda new, old: new.astype(old.dtype), again, drawn), None

        keys = jax.random.split(chain_key, (9, 2))
        first = run_forward(model, keys[0, 0], meeting, priors, {})
        return features(first), features(jax.lax.scan(alternate, first, keys[1:])[0])

    before, after = map(np.asarray, jax.jit(lambda keys: jax.lax.map(chain, keys))(jax.random.split(key(0), chains)))
    change = (after - before)[:, before.std(0) > 0]
    assert (change != 0).mean(0).min() > 0.01, "something never moves"
    assert_within_error(change.mean(0), change.std(0) / np.sqrt(chains), "Geweke")
