"""Typical values and the traits' spreads, learnt from meetings whose addressees are labelled.

A model that is fitted by likelihood alone is too sure of its regimes, because real steps depend on each other in more
ways than it knows. So the values mainly minimise the log loss of the very probabilities that a fit reports: each
step's, given all the speech and gaze. That loss is least where the probabilities mean what they say.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import Float
from scipy.optimize import minimize
from scipy.special import expit, logit

from ...models.conversation.floors import floor_holders, list_floors, regime_of_floor
from ...models.conversation.hierarchy import TRAITS, look_up, section_of, tilt
from ...models.conversation.meeting import meeting_arrays
from ...models.conversation.settings import Model
from ...models.conversation.streams.cue import Roles
from ...models.conversation.streams.labels import AddresseeLabels
from ...models.conversation.transitions import transition_tables

type Values = dict[str, dict[str, float]]
"""By site and question, as in a file of typical values."""

LIKELIHOOD = 0.3
"""The weight of log p(labels, data) beside the log loss. It keeps the values a description of the data."""
DOUBT = 0.05
"""The share of each label that goes to the speaker's other regimes: new meetings differ from those learnt from."""
QUIET_S = 1.5
"""A step this far from any speech or label counts as divergence, which the labels have no name for."""
LABEL_S = 5.0
"""In adapting, this much labelled time counts as one label, since an utterance's steps all say the same."""
OWN_SPREAD = 0.3
"""In adapting, how far each question's log odds may stray beyond the traits."""


class Labelled(NamedTuple):
    events: Float[np.ndarray, "step event"]
    """1 for each entry of the gaze and speech tables that a step uses, for any one floor."""
    allowed: Float[np.ndarray, "step floor"]
    wanted: Float[np.ndarray, "step regime"]
    """0 where there is no label."""


def labelled_arrays(data: xr.Dataset, model: Model) -> Labelled:
    """Read `speaking`, `gaze` and `addressee`."""
    meeting, people = meeting_arrays(data, model), data.sizes["person"]
    speaks, gaze = meeting.values["speaking"], data["gaze"].transpose("time", "person").to_numpy()
    spoke = np.vstack([np.zeros(people), speaks[:-1]]) if model.speech_memory else 0
    before = np.vstack([np.arange(people), gaze[:-1]])
    looks = np.where((gaze < 0) | (before < 0), -1, before * people + gaze)[..., None] == np.arange(people**2)
    talks = (2 * spoke + speaks)[..., None] == np.arange(4)
    labels = meeting.values.get(AddresseeLabels.name, np.full(speaks.shape, np.nan))
    floors, regimes = list_floors(people, model.directed_dyads), list_floors(people, False)
    agree = functools.partial(AddresseeLabels(directed=model.directed_dyads).likelihood, None)
    roles = [Roles.of(jnp.asarray(floor), people, model.directed_dyads) for floor in range(len(floors))]
    each = [jax.vmap(functools.partial(agree, role))(labels, labels) for role in roles]
    allowed, known = np.prod(each, axis=2).T, np.isfinite(labels).any(1)
    wanted = allowed @ regime_of_floor(people, model.directed_dyads) * known[:, None]
    # Half of the doubt goes to the speaker addressing all, and half to their dyads.
    doubt = [
        [(p in r.holders) / (2 if r.kind == "convergence" else 2 * people - 2) for r in regimes] for p in range(people)
    ]
    wanted = (1 - DOUBT) * wanted + DOUBT * np.isfinite(labels) @ np.array(doubt)
    busy, reach = (speaks != 0).any(1) | known, round(QUIET_S / model.step_s)
    quiet = np.convolve(busy, np.ones(2 * reach + 1))[reach : reach + len(busy)] == 0
    allowed[quiet] = floor_holders(people, model.directed_dyads)[:, 0] < 0
    return Labelled(np.hstack([part.reshape(len(part), -1) for part in (looks, talks)], dtype=float), allowed, wanted)


def learn_typical(meetings: Sequence[Labelled], model: Model, people: int) -> Values:
    """Return the typical value of each question. The meetings are joined end to end."""
    joined, start = _joined(meetings), _logits(model, people, "clear")
    return _values(
        model, people, _best(model, people, joined, start, 3 * np.eye(len(start)), 1.0, LIKELIHOOD, rounds=2)
    )


def learn_spreads(meetings: Sequence[Labelled], model: Model, people: int, typical: Any) -> dict[str, float]:
    """Return the root mean square of each trait, as the labelled meetings show it one by one."""
    start, tilts = _logits(model, people, typical), _tilts(model, people)
    found = np.transpose([_best(model, people, meeting, start, tilts, 0.0, 1.0) - start for meeting in meetings])
    traits = np.linalg.lstsq(tilts, found)[0]
    return {name: float(f"{spread:.2g}") for name, spread in zip(TRAITS, np.sqrt((traits**2).mean(1)), strict=True)}


def adapt_typical(meetings: Sequence[Labelled], model: Model, people: int, typical: Any, gaze: bool) -> Values:
    """Return `typical` moved toward a few labels, as far as meetings stray. The gaze table moves only with `gaze`."""
    start, questions = _logits(model, people, typical), transition_tables(model, people).questions
    spreads = [look_up(typical, "traits", "spread", trait) for trait in TRAITS]
    free = np.array([gaze or not site.startswith("gaze") for site, asked in questions.items() for _ in asked])
    basis = free[:, None] * np.hstack([_tilts(model, people) * spreads, OWN_SPREAD * np.eye(len(start))])
    return _values(model, people, _best(model, people, _joined(meetings), start, basis, model.step_s / LABEL_S, 0.0))


def _joined(meetings: Sequence[Labelled]) -> Labelled:
    return Labelled(*map(np.concatenate, zip(*meetings, strict=True)))


def _tilts(model: Model, people: int) -> Float[np.ndarray, "question trait"]:
    questions = [question for asked in transition_tables(model, people).questions.values() for question in asked]
    return np.column_stack([tilt(shifts, questions) for shifts in TRAITS.values()])


def _logits(model: Model, people: int, typical: Any) -> Float[np.ndarray, " question"]:
    chances = []
    for site, questions in transition_tables(model, people).questions.items():
        values = np.array([look_up(typical, section_of(model, people), site, question) for question in questions])
        chances.append(-np.expm1(-model.step_s / values) if site.endswith("_change") else values)
    return logit(np.clip(np.concatenate(chances), 1e-6, 1 - 1e-6))


def _by_site(model: Model, people: int, array: Any) -> dict[str, Any]:
    questions = transition_tables(model, people).questions
    ends = np.cumsum([len(asked) for asked in questions.values()])
    return {site: array[end - len(asked) : end] for (site, asked), end in zip(questions.items(), ends, strict=True)}


def _values(model: Model, people: int, logits: np.ndarray) -> Values:
    found, questions = {}, transition_tables(model, people).questions
    for site, chance in _by_site(model, people, expit(logits)).items():
        values = -model.step_s / np.log1p(-chance) if site.endswith("_change") else np.minimum(chance, 0.999)
        found[site] = {name: float(f"{value:.3g}") for name, value in zip(questions[site], values, strict=True)}
    return found


@jax.enable_x64()
def _best(
    model: Model, people: int, data: Labelled, centre: np.ndarray, basis: np.ndarray, *weights: float, rounds: int = 1
) -> np.ndarray:
    """Return the log odds `centre + basis @ z` that minimise the weighted losses, under a standard normal for z."""
    data, z = jax.device_put(data), np.zeros(basis.shape[1])

    def objective(z: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        (loss, uses), slope = _losses(model, people, centre + basis @ z, data, np.array(weights))
        return float(loss) + z @ z / 2, basis.T @ np.asarray(slope) + z, np.asarray(uses)

    def scaled(start: np.ndarray, scale: np.ndarray) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        return lambda step: ((found := objective(start + scale * step))[0], scale * found[1])

    for _ in range(rounds):
        # Each coordinate is scaled by its rough standard error, without which L-BFGS needs ten times the steps.
        chance = expit(centre + basis @ z)
        scale = (1 + (objective(z)[2] * chance * (1 - chance)) @ basis**2) ** -0.5
        options: Any = {"maxiter": 20, "ftol": 1e-6}
        z = z + scale * minimize(scaled(z, scale), 0 * z, jac=True, method="L-BFGS-B", options=options).x
    return centre + basis @ z


@functools.partial(jax.jit, static_argnums=(0, 1))
@functools.partial(jax.value_and_grad, argnums=2, has_aux=True)
def _losses(model: Model, people: int, logits: Array, data: Labelled, weights: Array) -> tuple[Array, Array]:
    """Return the weighted log loss and minus log likelihood, and about how often each question is asked."""
    tables = transition_tables(model, people)
    floor, gaze, speech = (table.probabilities(_by_site(model, people, jax.nn.sigmoid(logits))) for table in tables)
    entries = jnp.hstack([table.reshape(len(floor), -1) for table in (gaze, speech)])
    evidence = jnp.exp(data.events @ jnp.log(entries).T)

    def forward(belief: Array, now: Array) -> tuple[Array, tuple[Array, Array]]:
        weights = belief @ floor * now
        return weights / weights.sum(), (weights / weights.sum(), weights.sum())

    def backward(future: Array, now: Array) -> tuple[Array, Array]:
        weights = floor @ (future * now)
        return weights / weights.sum(), future

    start = jnp.eye(len(floor))[-1]
    given, likelihood = jax.lax.scan(forward, start, evidence * data.allowed)[1]
    both = (
        jax.lax.scan(forward, start, evidence)[1][0] * jax.lax.scan(backward, 0 * start + 1, evidence, reverse=True)[1]
    )
    stated = both / both.sum(1, keepdims=True) @ regime_of_floor(people, model.directed_dyads)
    loss = -weights[0] * (data.wanted * jnp.log(stated + 1e-4)).sum() - weights[1] * jnp.log(likelihood).sum()
    looks, talks = jnp.split(given.T @ data.events, [gaze[0].size], 1)
    counts = given[:-1].T @ given[1:], looks.reshape(gaze.shape), talks.reshape(speech.shape)
    asked = [
        answers.sum(0) for table, used in zip(tables, counts, strict=True) for answers in table.answers(used).values()
    ]
    return loss, jnp.concatenate(asked) * (weights[0] / 3 + weights[1])
