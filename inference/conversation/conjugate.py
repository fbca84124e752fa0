"""Gibbs updates of the parameters whose priors are conjugate."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.scipy.special import gammaln
from jaxtyping import Float

from ...models.conversation.model import Sites, aims
from ...models.conversation.priors import SitePriors
from ...models.conversation.seating import bearings_deg
from ...models.conversation.settings import Model
from .site_priors import LOCATIONS
from .statistics import Statistics, away_counts, lag_of, moment, residuals


def draw_conjugate(
    keys: Array, model: Model, statistics: Statistics, sites: Sites, priors: dict[str, Any], site_priors: SitePriors
) -> Sites:
    """Return `sites` with a new value for each site in `priors`, using two keys."""
    sites = dict(sites)
    # Every gamma variate comes from one call, because each call compiles its own rejection loop.
    shapes = {
        name: jnp.stack([prior.concentration1 + counts[0], prior.concentration0 + counts[1]])
        for name, counts in statistics.answers.items()
        if (prior := priors.get(name)) is not None
    }
    scales = [name for name in residuals(model, statistics, sites) if name in priors]
    shapes |= {name: (priors[name].df + residuals(model, statistics, sites)[name][0]) / 2 for name in scales}
    if statistics.turns is not None and "away_weights" in priors:
        shapes["away_weights"] = priors["away_weights"].concentration + away_counts(statistics.turns)
    flat, unflatten = ravel_pytree(shapes)
    gammas = unflatten(jnp.maximum(jax.random.gamma(keys[0], flat), jnp.finfo(flat.dtype).tiny)) if shapes else {}

    for name in filter(priors.__contains__, statistics.answers):
        epsilon = jnp.finfo(flat.dtype).eps  # a probability of exactly 0 or 1 could leave no possible path
        sites[name] = jnp.clip(gammas[name][0] / gammas[name].sum(0), epsilon, 1 - epsilon)
    if "away_weights" in gammas:
        sites["away_weights"] = gammas["away_weights"] / gammas["away_weights"].sum(1, keepdims=True)
    if statistics.turns is not None:
        (people, seats), turns = sites["yaw_mean_deg"].shape, statistics.turns
        normals, lag = jax.random.normal(keys[1], (people, seats + 3)), lag_of(sites)
        # A turn says: yaw - lag * last = mean * (1 - lag * has a last yaw) + noise.
        precision, information = _regression(model, turns, sites, (1.0, -lag, 0.0, 0.0), (0.0, 0.0, 1.0, -lag))
        if "yaw_mean_deg" in priors:
            sites |= _draw_means(precision[:, :seats], information[:, :seats], priors, site_priors, normals[:, 1:])
        if prior := priors.get("head_lag"):
            # It also says: yaw - mean = lag * (last - mean * has a last yaw) + noise.
            mean = aims(model, sites)[0]
            precision, information = _regression(model, turns, sites, (0.0, -mean, 0.0, 1.0), (-mean, 0.0, 1.0, 0.0))
            sites["head_lag"] = _posterior(prior, precision.sum(1), information.sum(1), normals[:, 0])
    for name in scales:
        squares = priors[name].df * priors[name].scale ** 2 + residuals(model, statistics, sites)[name][1]
        sites[name] = jnp.sqrt(squares / (2 * gammas[name]))
    return sites


def log_evidence(priors: dict[str, Any], answers: dict[str, Array]) -> Array:
    """Return the log probability of the answers with their Beta probabilities integrated out."""
    if not priors:
        return jnp.zeros(())
    rows = [jnp.broadcast_arrays(p.concentration1, p.concentration0, *answers[name]) for name, p in priors.items()]
    a, b, yes, no = jnp.hstack([jnp.stack(row) for row in rows])
    return gammaln(jnp.stack([a + yes, b + no, a + b, a, b, a + b + yes + no])).sum(1) @ np.repeat([1, -1], 3)


def _gaussian(precision: Array, information: Array, normal: Array) -> Array:
    return information / precision + normal / jnp.sqrt(precision)


def _posterior(prior: Any, precision: Array, information: Array, normal: Array, about: Any = 0.0) -> Array:
    return _gaussian(precision + prior.scale**-2, information + (about + prior.loc) / prior.scale**2, normal)


def _regression(model: Model, turns: Array, sites: Sites, regressor: tuple, response: tuple) -> tuple[Array, Array]:
    """Return the precision and the information of a coefficient, for each person and aim."""
    variance = aims(model, sites)[1] ** 2
    return moment(turns, regressor, regressor) / variance, moment(turns, regressor, response) / variance


def _draw_means(
    precision: Float[Array, "person seat"],
    information: Float[Array, "person seat"],
    priors: dict[str, Any],
    site_priors: SitePriors,
    normals: Float[Array, "person seat+2"],
) -> Sites:
    """Draw the offset and gain with the means integrated out, and then the means."""
    distance, drawn, expected = priors["yaw_mean_deg"], {}, site_priors.yaw_centre_deg
    if expected is None:
        offset, gain, bearing = priors["yaw_offset_deg"], priors["yaw_gain"], bearings_deg(*precision.shape)
        shrink = 1 + precision * distance.scale**2
        weight, pull = precision / shrink, (information - precision * distance.loc) / shrink
        oo, og = offset.scale**-2 + weight.sum(1), (weight * bearing).sum(1)
        gg = gain.scale**-2 + (weight * np.square(bearing)).sum(1)
        o, g = offset.loc / offset.scale**2 + pull.sum(1), gain.loc / gain.scale**2 + (pull * bearing).sum(1)
        gains = _gaussian(gg - og**2 / oo, g - og * o / oo, normals[:, -1])
        offsets = _gaussian(oo, o - og * gains, normals[:, -2])
        drawn, expected = (
            dict(zip(LOCATIONS, (offsets, gains), strict=False)),
            offsets[:, None] + gains[:, None] * bearing,
        )
    return drawn | {"yaw_mean_deg": _posterior(distance, precision, information, normals[:, :-2], expected)}
