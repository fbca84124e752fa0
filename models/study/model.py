"""A hierarchical linear model of shares and other measures."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Bool, Float, Int

from .likelihood import log_marginal


class Grouping(NamedTuple):
    """Meetings or teams, each of which shifts its observations."""

    member: Int[Array, "slot take person"]
    members: Int[Array, " member"]


class StudyData(NamedTuple):
    """Observations sorted by person and recording, padded to a box. Outcomes are centred, with a spread of one."""

    values: Float[Array, "outcome slot take person"]
    variance: Float[Array, "outcome slot take person"]
    """What the first stage leaves uncertain about each value."""
    seen: Bool[Array, "outcome slot take person"]
    columns: Float[Array, "column slot take person"]
    column_term: Float[Array, "column term"]
    own_columns: Float[Array, "own slot take person"]
    """The columns on which each person has an effect of their own: the constant, and terms that vary within people."""
    own_source: Float[Array, "own source"]
    groupings: dict[str, Grouping]
    part: Float[Array, " outcome"] | None
    """For the shares of one whole, the weights under which their deviations sum to zero; 0 for other outcomes."""
    basis: Float[Array, "free outcome"]
    """Orthonormal rows that span the deviations which sum to zero."""


def study_model(data: StudyData, prior: dict[str, Any]) -> None:
    """The value of outcome k in observation n, from recording r of person i in meeting m, is

        y[n, k] = baseline[k] + x[n] . effect[:, k] + z[n] . own[i, :, k] + shift[m, k] + shift[r, k]
                  + rest[n, k] + error[n, k].

    A term's effects on all outcomes share one scale, which pools them. `own`, `shift` and `rest` are normal with
    a spread for each outcome, and `error` is normal with the first stage's variance. All but the meetings' shifts
    are integrated out. For shares of one whole, each summand is conditioned on summing to zero over the shares.
    `prior` holds the fields of a `StudyPrior`.
    """
    outcomes, terms = len(data.values), data.column_term.shape[1]

    def spread(name: str, *shape: int) -> Array:
        return jnp.asarray(numpyro.sample(name, prior["spread"].expand((*shape, outcomes)).to_event()))

    def deviations(name: str, shape: dist.Distribution, scale: Array) -> Array:
        """A row for each scale, with the density of `shape` so scaled, on the plane that `basis` spans."""
        flat = dist.Normal().expand((len(scale), len(data.basis))).to_event().mask(jnp.asarray(False))
        value = jnp.asarray(numpyro.sample(f"{name}_free", flat)) @ data.basis
        density = jnp.sum(shape.log_prob(value / scale[:, None])) - len(data.basis) * jnp.log(scale).sum()
        numpyro.factor(f"{name}_prior", density)
        return jnp.asarray(numpyro.deterministic(name, value))

    mean = deviations("baseline", prior["baseline"], jnp.ones(1)).reshape(outcomes, 1, 1, 1)
    if terms:
        scale = prior["effect_scale"]
        if isinstance(scale, dist.Distribution):
            scale = numpyro.sample("effect_scale", scale.expand((terms,)).to_event())
        effect = deviations("effect", prior["effect"], data.column_term @ jnp.broadcast_to(scale, (terms,)))
        mean += jnp.tensordot(effect.T, data.columns, 1)
    for name, grouping in data.groupings.items():
        width = spread(f"{name}_sd")
        standard = dist.Normal().expand((len(grouping.members), outcomes)).to_event()
        shift = width * numpyro.sample(f"{name}_standard", standard)
        if data.part is not None:
            leaning = width**2 * data.part
            shift -= jnp.outer(shift @ data.part, leaning) / (leaning @ data.part)
        mean += shift.T[:, grouping.member]
    sources = data.own_source.shape[1]
    own = data.own_source @ spread("person_sd", sources) ** 2 if sources else jnp.zeros((0, outcomes))
    # A recording's shift can be told from the person's and from the rest only with several slots and takes.
    take = spread("recording_sd") ** 2 if min(data.values.shape[1:3]) > 1 else None
    variance = data.variance + spread("residual_sd")[:, None, None, None] ** 2
    residual, seen, signs = data.values - mean, data.seen, jnp.ones(outcomes)
    if data.part is not None:
        # Conditioning on the sum divides by the density of that sum at zero, which has the form of one more outcome.
        residual = jnp.concatenate([residual, jnp.zeros_like(residual[:1])])
        variance = jnp.concatenate([variance, jnp.tensordot(data.part**2, variance, 1)[None]])
        seen = jnp.concatenate([seen, seen[jnp.argmax(data.part)][None]])
        own, signs = jnp.column_stack([own, own @ data.part**2]), jnp.append(signs, -1)
        take = None if take is None else jnp.append(take, take @ data.part**2)
    numpyro.factor("values", signs @ log_marginal(residual, variance, seen, data.own_columns, own, take))
