"""Set the typical dwell times and choices of the conversation priors from meetings with addressee labels.

Usage: fit_conversation_prior.py AMI_FOLDER OUTPUT_YAML

Each sub-folder holds `labelled_gaze.yaml` and `addressees.csv` (start_s, end_s, speaker, addressees). The values
maximise log p(labels, data) - DISCRIMINATION * log p(data), with unlabelled floors summed out, under uniform priors.
Head direction is not used.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import yaml
from jax.flatten_util import ravel_pytree
from scipy.optimize import minimize

from shigusa.features.meeting.read import read_meeting
from shigusa.inference.conversation.factors import last_gaze, speech_events, speech_evidence, transitions
from shigusa.inference.conversation.paths import filter_floor
from shigusa.models.conversation.floors import list_floors
from shigusa.models.conversation.meeting import Meeting, meeting_arrays
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.transitions import transition_tables

STEP_S = Model().step_s
DISCRIMINATION = 0.5
"""0 is maximum likelihood. At 1 only the prediction of the labels counts, and the values stop describing the data."""
QUIET_S = 1.5
"""A step this far from any speech or labelled act counts as divergence, which the labels have no name for."""
EVERY_MODEL = [Model(directed_dyads=d, speech_memory=s) for d in (True, False) for s in (False, True)]
HEADER = """\
# Mean seconds between changes (`_change`) and probabilities, written by benchmarks/fit_conversation_prior.py from
# seven meetings of the AMI corpus (manual annotations 1.6.2; Carletta et al. 2005; CC BY 4.0).
"""


class Labelled(NamedTuple):
    meeting: Meeting
    holders: list[tuple[int, ...] | None]
    """Each step's labelled floor, or None."""


def read_labelled(folder: Path) -> Labelled:
    data = read_meeting(folder / "labelled_gaze.yaml", STEP_S)
    people, middles, meeting = list(data.person.values), data.time.values + STEP_S / 2, meeting_arrays(data)
    acts: list[list[tuple[int, ...]]] = [[] for _ in middles]
    for start_s, end_s, speaker, addressees in pd.read_csv(folder / "addressees.csv").to_numpy():
        names = [speaker] if " " in addressees else [speaker, addressees]
        for step in acts[slice(*np.searchsorted(middles, [start_s, end_s]))]:
            step.append(tuple(map(people.index, names)))
    busy = (meeting.speaking == 1).any(1) | np.array([bool(step) for step in acts])
    quiet = np.convolve(busy, np.ones(2 * round(QUIET_S / STEP_S) + 1), "same") == 0
    holders = [step[0] if len(step) == 1 else () if calm else None for step, calm in zip(acts, quiet, strict=True)]
    return Labelled(meeting, holders)


def fit_typical(meetings: Sequence[Labelled], model: Model) -> dict[str, dict[str, float]]:
    """Return the typical value of each question of `model`. The meetings are joined end to end."""
    speaking, label = (np.concatenate([m.meeting[field] for m in meetings]) for field in (0, 2))
    people, questions = label.shape[1], transition_tables(model, label.shape[1]).questions
    floors = [floor.holders for floor in list_floors(people, model.directed_dyads)]
    wanted = [h if h is None or model.directed_dyads else tuple(sorted(h)) for m in meetings for h in m.holders]
    allowed = np.array([[holders in (None, floor) for floor in floors] for holders in wanted])
    events = speech_events(model, Meeting(speaking, None, label))
    start, unflatten = ravel_pytree({site: jnp.zeros(len(names)) for site, names in questions.items()})

    @jax.jit
    @jax.value_and_grad
    def loss(logits: jax.Array, label: jax.Array, allowed: jax.Array, events: jax.Array) -> jax.Array:
        tables = transitions(model, people, unflatten(jax.nn.sigmoid(logits)))
        looks = jnp.moveaxis(tables.gaze, 0, -1)[np.arange(people), last_gaze(label), label]
        known = (label >= 0) & (last_gaze(label) >= 0)
        evidence = speech_evidence(tables, events) * jnp.where(known[..., None], looks, 1).prod(1)
        labelled, free = (jnp.log(filter_floor(tables.floor, evidence * mask)[1]).sum() for mask in (allowed, 1))
        return DISCRIMINATION * free - labelled + (jax.nn.softplus(logits) + jax.nn.softplus(-logits)).sum()

    options: Any = {"maxcor": 40, "maxiter": 300, "ftol": 1e-7}
    best = minimize(loss, start, args=(label, allowed, events), jac=True, method="L-BFGS-B", options=options)
    typical = {}
    for site, chance in unflatten(jax.nn.sigmoid(best.x)).items():
        values = -STEP_S / np.log1p(-chance) if site.endswith("_change") else chance
        typical[site] = {name: float(f"{value:.3g}") for name, value in zip(questions[site], values, strict=True)}
    return typical


def write_typical(meetings: Sequence[Labelled], path: Path, models: Sequence[Model] = EVERY_MODEL) -> None:
    """Where two models share a site, the later one's values stand."""
    sections: dict[str, Any] = {"directed": {}, "undirected": {}}
    for model in models:
        with jax.enable_x64():
            sections["directed" if model.directed_dyads else "undirected"] |= fit_typical(meetings, model)
    path.write_text(HEADER + yaml.safe_dump(sections), "utf-8")


if __name__ == "__main__":
    write_typical([read_labelled(folder) for folder in sorted(Path(sys.argv[1]).iterdir())], Path(sys.argv[2]))
