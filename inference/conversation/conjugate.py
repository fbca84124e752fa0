"""Gibbs updates of the parameters whose priors are conjugate."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.scipy.special import gammaln
from jaxtyping import Float

from ...models.conversation.declare import SitePriors, Sites
from ...models.conversation.meeting import Meeting
from ...models.conversation.settings import Model
from ...models.conversation.streams.angles import Angle
from .statistics import Moments, Statistics, moment, squares

OVERRELAXATION = 0.85
"""The gaze pins the means, which therefore creep. A draw on the far side of the conditional moves them further."""


def draw_conjugate(
    keys: Array,
    model: Model,
    meeting: Meeting,
    statistics: Statistics,
    sites: Sites,
    priors: dict[str, Any],
    site_priors: SitePriors,
) -> Sites:
    """Return `sites` with a new value for each site in `priors`, using two keys."""
    sites, people = dict(sites), meeting.people
    angles = {s: statistics.moments[s.name] for s in meeting.streams(model) if isinstance(s, Angle)}
    scales = [(angle, part) for angle in angles for part in ("sd_deg", "tremor_deg") if angle.site(part) in priors]

    def pooled(part: str, array: Float[Array, "person aim move"]) -> Array:
        return array[..., 0].sum(1) if part == "tremor_deg" else array[..., 1].sum(1 if model.head_turns else ())

    # Every gamma variate comes from one call, because each call compiles its own rejection loop.
    shapes = {
        name: jnp.stack([prior.concentration1 + counts[0], prior.concentration0 + counts[1]])
        for name, counts in statistics.answers.items()
        if (prior := priors.get(name)) is not None
    }
    shapes |= {a.site(part): (priors[a.site(part)].df + pooled(part, angles[a][..., 0, 0])) / 2 for a, part in scales}
    if "away_weights" in priors:
        shapes["away_weights"] = priors["away_weights"].concentration + statistics.away
    flat, unflatten = ravel_pytree(shapes)
    gammas = unflatten(jnp.maximum(jax.random.gamma(keys[0], flat), jnp.finfo(flat.dtype).tiny)) if shapes else {}

    for name in filter(priors.__contains__, statistics.answers):
        epsilon = jnp.finfo(flat.dtype).eps  # a probability of exactly 0 or 1 could leave no possible path
        sites[name] = jnp.clip(gammas[name][0] / gammas[name].sum(0), epsilon, 1 - epsilon)
    if "away_weights" in gammas:
        sites["away_weights"] = gammas["away_weights"] / gammas["away_weights"].sum(1, keepdims=True)

    normals = jax.random.normal(keys[1], (len(angles), people, meeting.layout(model).aims + 3))
    for (angle, moments), normal in zip(angles.items(), normals, strict=True):
        if angle.site("offset_deg" if angle.habit.head else "mean_deg") in priors:
            sites |= _draw_locations(angle, angles, sites, priors, site_priors, normal[:, 1:])
        if prior := priors.get(angle.site("lag")):
            # A turn says: value - mean - (1 - pull) behind = lag pull behind + noise, with behind = last - mean.
            aiming, pull = angle.read(people, sites), angle.pull[:, None]
            mean = aiming.mean[..., None]
            regressor, response = (0.0, -pull * mean, 0.0, pull), (-mean, (1 - pull) * mean, 1.0, pull - 1)
            precision, information = (
                pooled("sd_deg", moment(moments, regressor, side) / aiming.sd**2) for side in (regressor, response)
            )
            sites[angle.site("lag")] = _posterior(prior.loc, prior.scale, precision, information, normal[:, 0])
    for angle, part in scales:
        prior, sum_of_squares = (
            priors[angle.site(part)],
            pooled(part, squares(angles[angle], angle.read(people, sites))),
        )
        sites[angle.site(part)] = jnp.sqrt(
            (prior.df * prior.scale**2 + sum_of_squares) / (2 * gammas[angle.site(part)])
        )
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


def _posterior(loc: Any, scale: Any, precision: Array, information: Array, normal: Any) -> Array:
    return _gaussian(precision + scale**-2, information + loc / scale**2, normal)


def _about_means(angle: Angle, moments: Moments, sites: Sites) -> tuple[Array, Array]:
    """Return the precision and the information that an angle's values give of each person's and aim's mean."""
    aiming = angle.read(len(moments), sites)
    # A step says: value - lag * last = mean * (1 - lag * has a last value) + noise.
    regressor, response = (1.0, -aiming.lag, 0.0, 0.0), (0.0, 0.0, 1.0, -aiming.lag)
    precision, information = ((moment(moments, regressor, b) / aiming.sd**2).sum(-1) for b in (regressor, response))
    return precision, information


def _draw_locations(
    angle: Angle,
    angles: dict[Angle, Moments],
    sites: Sites,
    priors: dict[str, Any],
    site_priors: SitePriors,
    normals: Float[Array, "person aim+2"],
) -> Sites:
    """Draw an angle's offset and gain with its means integrated out, and then the means."""
    precision, information = _about_means(angle, angles[angle], sites)
    if angle.habit.head:
        head = next(other for other in angles if other.name == angle.habit.head)
        return _draw_line(angle, priors, head.means(sites), precision, information, normals)
    for eyes in (other for other in angles if other.habit.head == angle.name):
        offset, gain = (sites[eyes.site(part)][:, None] for part in ("offset_deg", "gain"))
        weight, pull = _about_means(eyes, angles[eyes], sites)
        precision, information = precision + gain**2 * weight, information + gain * (pull - offset * weight)
    names = [name for name in map(angle.site, ("mean_deg", "away_deg")) if name in priors]
    loc, scale = (
        jnp.hstack([jnp.broadcast_to(getattr(priors[name], field), sites[name].shape) for name in names])
        for field in ("loc", "scale")
    )
    drawn = {}
    if angle.site("gain") in priors:
        shrink, along = 1 + precision * scale**2, site_priors.directions_deg[angle.habit.axis]
        drawn = _draw_line(angle, priors, along, precision / shrink, (information - precision * loc) / shrink, normals)
    # Each mean's distance from its conditional mean is independent of the line, so it can be carried over the draw.
    before, after = (
        _posterior(angle.expected(site_priors, line) + loc, scale, precision, information, 0.0)
        for line in (sites, drawn)
    )
    noise = normals[:, :-2] * jnp.sqrt((1 - OVERRELAXATION**2) / (precision + scale**-2))
    means = after - OVERRELAXATION * (angle.means(sites) - before) + noise
    return drawn | dict(zip(names, jnp.split(means, [angle.seats], 1), strict=False))


def _draw_line(angle: Angle, priors: dict[str, Any], along: Any, weight: Array, pull: Array, normals: Array) -> Sites:
    """Draw each person's offset and gain, given the precision and information of offset + gain * `along`."""
    offset, gain = priors[angle.site("offset_deg")], priors[angle.site("gain")]
    oo, og = offset.scale**-2 + weight.sum(1), (weight * along).sum(1)
    gg = gain.scale**-2 + (weight * along**2).sum(1)
    o, g = offset.loc / offset.scale**2 + pull.sum(1), gain.loc / gain.scale**2 + (pull * along).sum(1)
    gains = _gaussian(gg - og**2 / oo, g - og * o / oo, normals[:, -1])
    return {angle.site("gain"): gains, angle.site("offset_deg"): _gaussian(oo, o - og * gains, normals[:, -2])}
