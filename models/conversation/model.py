"""The Markov-switching model of a conversation (Otsuka, Yamato and Murase, section 2.2 and Fig. 2).

At each step the floor S follows a Markov chain. It gives each person i a role, which drives their gaze X. What is
observed follows the one or the other:

    S[t]    ~ floor table [S[t-1]]
    X[t, i] ~ gaze table  [S[t], i, X[t-1, i]]
    y[t, i] ~ its stream  [S[t], y[t-1, i]]                   speech, known addressees
              its stream  [X[t, i], X[t-1, i], y[t-1, i]]     the angles of the head and the eyes, gaze labels

The tables' priors are tilted by the meeting's traits. Before the first step the floor is divergence, and everyone is
silent and looks away. A missing value has no likelihood.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jaxtyping import Float
from numpyro.contrib.control_flow import scan

from .declare import SitePriors, Sites
from .hierarchy import TRAITS
from .layout import AWAY_DEG, aim_table
from .meeting import Meeting
from .settings import Model
from .streams.angles import PARTS, Angle
from .streams.cue import Gaze, Roles
from .transitions import transition_tables

STATES = ("floor", "gaze")


class Transitions(NamedTuple):
    floor: Float[Array, "floor floor"]
    gaze: Float[Array, "floor person aim aim"]


def sample_parameters(model: Model, meeting: Meeting, priors: SitePriors) -> Sites:
    """The part of the model that does not depend on time."""
    people, tables, sites = meeting.people, transition_tables(model, meeting.people), {}
    for trait in TRAITS:
        sites |= priors.sample(trait)
    for name, questions in (tables.floor.questions | tables.gaze.questions).items():
        sites |= priors.sample(name, len(questions), given=(sites,))
    sites |= priors.sample("away_weights", people, event=(meeting.layout(model).aims - people + 1,))
    for stream in meeting.streams(model):
        sites |= stream.declare(people, priors, sites)
    return sites


def transitions(model: Model, meeting: Meeting, sites: Sites) -> Transitions:
    floor, gaze = (table.probabilities(sites) for table in transition_tables(model, meeting.people)[:2])
    return Transitions(floor, aim_table(meeting.layout(model), model.step_s, gaze, sites.get("away_weights")))


def conversation_model(model: Model, meeting: Meeting, priors: SitePriors, observed: bool = True) -> None:
    """With `observed=False` it runs forward, and `meeting` only says which values are missing."""
    people, sites = meeting.people, sample_parameters(model, meeting, priors)
    tables = transitions(model, meeting, sites)
    streams = [(stream, stream.read(people, sites)) for stream in meeting.streams(model)]

    def step(before: tuple[Array, Array, Sites], now: tuple[Array, Sites]) -> tuple[Any, None]:
        (last_floor, last_gaze, last), (present, values) = before, now
        floors = dist.CategoricalProbs(tables.floor[last_floor])
        floor = jnp.asarray(numpyro.sample("floor", floors.mask(present)), int)
        aims = dist.CategoricalProbs(tables.gaze[floor, np.arange(people), last_gaze]).to_event(1)
        gaze = jnp.asarray(numpyro.sample("gaze", aims.mask(present)), int)
        states = {"floor": Roles.of(floor, people, model.directed_dyads), "gaze": Gaze(gaze, gaze != last_gaze)}
        values = {
            s.name: s.observe(own, states[s.follows], last[s.name], values[s.name], observed) for s, own in streams
        }
        return (floor, gaze, values), None

    first = {stream.name: jnp.full(people, stream.before, float) for stream, _ in streams}
    start = jnp.asarray(len(tables.floor) - 1, int), jnp.full(people, people - 1, int), first
    scan(step, start, (meeting.present, meeting.values))


def parameter_layout(
    model: Model, meeting: Meeting, people: Sequence[str], places: Sequence[str] = ()
) -> tuple[dict[str, list[str]], dict[str, list[Any]]]:
    """Return the dimensions of each of the package's parameters, and their coordinates."""
    questions, layout = transition_tables(model, len(people)).questions, meeting.layout(model)
    dims = {site: [f"{site}_case"] for site in questions} | {site: [] for site in (*TRAITS, "meeting_gain")}
    dims["away_weights"] = ["person", "away"]
    seats = [f"+{seat}" for seat in range(1, len(people))]
    away = [*(f"({kind})" for kind in (AWAY_DEG if layout.kinds > 1 else ["away"])), *places]
    for stream in meeting.streams(model):
        if isinstance(stream, Angle):
            own = {"mean_deg": ["seat"], "away_deg": ["away"]}
            if not model.head_turns:
                own = {"mean_deg": ["seat"], "away_deg": ["place"], "sd_deg": ["aim" if places else "seat"]}
            dims |= {stream.site(part): ["person", *own.get(part, [])] for part in PARTS}
    coords = {f"{site}_case": names for site, names in questions.items()} | {"person": list(people)}
    coords |= {"seat": seats if model.head_turns else [*seats, "away"], "away": away, "aim": [*seats, *away]}
    return dims, coords | {"place": list(places)}
