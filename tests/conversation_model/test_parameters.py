"""The parameter blocks against the model's own log density, and the whole sweep by Geweke's test."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from conversation_cases import LOOSE, PAPER, assert_within_error, key, pooled_spread, small_meeting
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer.util import potential_energy, unconstrain_fn

from shigusa.inference.conversation.factors import head_densities
from shigusa.inference.conversation.kernel import draw_parameters, init, step
from shigusa.inference.conversation.settings import Sampler
from shigusa.inference.conversation.statistics import collect
from shigusa.models.conversation.model import STATES, conversation_model, sample_parameters
from shigusa.models.conversation.priors import site_priors
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import run_forward

NOT_CONJUGATE = LOOSE.model_copy(
    update={"yaw_mean_df": 6.0, "sites": {"yaw_sd_deg": pooled_spread, "floor_change": dist.Kumaraswamy(2.0, 5.0)}}
)


def test_conditionals_follow_the_model_density():
    """Draws x from a density p have E[d log p] = 0 and E[(x - c) d log p] = -1 for each coordinate (Stein)."""
    model, meeting, chains = Model(), small_meeting(), 1500
    priors = site_priors(LOOSE, model, meeting)
    floor = jnp.array([0, 0, 3, 5, 5, 1, 9, 7])
    gaze = jnp.array([[1, 1, 1, 2, 2, 2, 0, 0], [0, 0, 0, 2, 2, 2, 1, 1], [0, 0, 0, 1, 1, 2, 2, 2]]).T
    given_paths = handlers.condition(conversation_model, data={"floor": floor, "gaze": gaze})

    def chain(chain_key):
        def update(sites, keys):
            uniforms = jax.random.uniform(keys[0], gaze.shape)
            statistics = collect(model, meeting, head_densities(model, sites, meeting), floor, gaze, uniforms)
            return draw_parameters(keys[1:], model, 3, priors, statistics, sites, jnp.zeros(2), 0.0)[0], None

        start = {
            name: value
            for name, value in init(model, chain_key, 0, meeting, priors, None).z.items()
            if name not in STATES
        }
        sites = jax.lax.scan(update, start, jax.random.split(chain_key, (25, 4)))[0]
        free = unconstrain_fn(sample_parameters, (model, 3, priors), {}, sites)
        score = jax.grad(lambda free: -potential_energy(given_paths, (model, meeting, priors), {}, free))(free)
        return ravel_pytree(free)[0], ravel_pytree(score)[0]

    values, scores = map(np.asarray, jax.jit(lambda keys: jax.lax.map(chain, keys))(jax.random.split(key(0), chains)))
    terms = np.hstack([scores, (values - values.mean(0)) * scores + 1])
    assert_within_error(terms.mean(0), terms.std(0) / np.sqrt(chains), "Stein identities")


@pytest.mark.parametrize(("model", "prior"), [(Model(), LOOSE), (PAPER, NOT_CONJUGATE)], ids=["default", "paper"])
def test_geweke(model, prior):
    """Alternating a sweep with new data must leave the joint distribution of everything as the model draws it."""
    meeting, chains = small_meeting()._replace(gaze_label=np.full((8, 3), -1)), 3000
    priors = site_priors(prior, model, meeting)

    def observed(drawn):
        gaps = {
            name: jnp.where(np.isnan(getattr(meeting, name)), np.nan, drawn[name]) for name in ("speaking", "yaw_deg")
        }
        return meeting._replace(**gaps)

    def features(drawn):
        floor, gaze, everyone = drawn["floor"], drawn["gaze"], np.arange(3)
        at = np.minimum((np.arange(3) - everyone[:, None] - 1) % 3, drawn["yaw_mean_deg"].shape[1] - 1)
        residuals = drawn["yaw_deg"] - drawn["yaw_mean_deg"][everyone, jnp.asarray(at)[everyone, gaze]]
        parameters = ravel_pytree({n: v for n, v in drawn.items() if n not in (*STATES, "speaking", "yaw_deg")})[0]
        paths = [
            jax.nn.one_hot(floor, 10).mean(0),
            jax.nn.one_hot(gaze, 3).mean(0),
            (floor[1:] == floor[:-1]).mean(),
            (gaze[1:] == gaze[:-1]).mean(0),
            (gaze == floor[:, None]).mean(0),
            (drawn["speaking"] * (floor[:, None] == everyone)).mean(0),
            jnp.log1p(residuals**2).mean(0),
            drawn["yaw_mean_deg"] - drawn["yaw_offset_deg"][:, None],
            (drawn["yaw_mean_deg"].sum(1) / at.max() - drawn["yaw_offset_deg"]) ** 2,
        ]
        return jnp.concatenate([parameters, jnp.log(jnp.abs(parameters)), *map(jnp.ravel, paths)])

    def chain(chain_key):
        def alternate(drawn, keys):
            latent = {name: value for name, value in drawn.items() if name not in ("speaking", "yaw_deg")}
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
