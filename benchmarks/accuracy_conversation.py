"""Accuracy, calibration and convergence of the conversation model.

Usage: accuracy_conversation.py AMI_FOLDER [PART...]

The parts are `meetings`, `paper`, `seating`, `pairs`, `adapt`, `coverage` and `exact`, and all are run by default. On a
real meeting the typical values come from other meetings only.
"""

import functools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr
import yaml
from fit_conversation_prior import read_ami, write_typical

from shigusa.experiments.conversation import scoring
from shigusa.features.meeting.file import Labels, read_meeting_file
from shigusa.features.meeting.read import read_meeting
from shigusa.inference.conversation.exact import exact_log_likelihoods, exact_marginals
from shigusa.inference.conversation.fit import fit_conversation
from shigusa.inference.conversation.kernel import draw_paths
from shigusa.inference.conversation.learning import Labelled, adapt_typical, labelled_arrays
from shigusa.inference.conversation.likelihood import step_log_likelihoods
from shigusa.inference.conversation.seating import reseated
from shigusa.inference.conversation.settings import Sampler
from shigusa.inference.conversation.summaries import DIMS
from shigusa.inference.settings import Mcmc
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.priors import Prior
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import simulate_meeting

PAPER = Model(step_s=0.2, directed_dyads=False, speech_memory=False, head_turns=False)
SHORT, UNSEATED = Mcmc(chains=1, warmup=40, draws=60), Sampler(seating=False)
INPUTS = ("labelled_gaze", "simulated_heads", "simulated_poses")
SCORES = [
    f"{of}_{score}" for of in ("regime", "gaze") for score in ("accuracy", "balanced_accuracy", "stated_probability")
]
SCORES += ["role_accuracy:side participant"]
LEFT_OUT = 2
"""The meetings that are left out at a time."""

type Rows = Iterator[dict[str, Any]]


@functools.cache
def typical_without(fold: int, model: Model) -> Path:
    path = SCRATCH / f"{fold}{'' if model == Model() else 'paper'}.yaml"
    write_typical([read_ami(m) for index, m in enumerate(MEETINGS) if index // LEFT_OUT != fold], path, [model])
    return path


def prior_for(meeting: Path, model: Model = Model()) -> Prior:
    usual_step = model.model_copy(update={"step_s": Model().step_s})
    return Prior(typical=typical_without(MEETINGS.index(meeting) // LEFT_OUT, usual_step))


def scored(meeting: Path, name: str, model: Model = Model(), after_s: float = 0, **settings: Any) -> dict[str, float]:
    file = read_meeting_file(meeting / f"{name}.yaml")
    gaze = None if file.gaze else meeting / "gaze.csv"
    file = file.model_copy(update={"labels": Labels(gaze=gaze, addressees=meeting / "addressees.csv")})
    data = read_meeting(file, model.step_s)
    tree = fit_conversation(data, model=model, sampler=UNSEATED, **{"prior": prior_for(meeting, model)} | settings)
    truth: Any = scoring.truth_on_grid(scoring.read_labels(file), data.assign(covered=data["time"] >= after_s))
    scores = scoring.score(tree, truth).query("person == '' and measure in @SCORES").set_index("measure")
    run = {name: tree.attrs[name] for name in ("rhat", "converged")} | {"draws": tree["posterior"].sizes["draw"]}
    return scores["value"].to_dict() | {"rule": scores["baseline"]["regime_accuracy"]} | run


def meetings(model: Model = Model(), inputs: tuple[str, ...] = INPUTS, mcmc: Mcmc = Mcmc()) -> Rows:
    for name in inputs:
        for meeting in MEETINGS:
            yield {"case": name, "meeting": meeting.name, **scored(meeting, name, model, mcmc=mcmc)}


def seating() -> Rows:
    for case, order in {"right": (0, 1, 2, 3), "swapped": (0, 2, 1, 3)}.items():
        for meeting in MEETINGS:
            data = read_meeting(meeting / "simulated_heads.yaml", Model().step_s)
            tree = fit_conversation(
                reseated(data, order), prior=prior_for(meeting), mcmc=Mcmc(chains=1, warmup=0, draws=4)
            )
            found = tree["seating"]["order"][0].item() == ", ".join(data["person"].values)
            lead = -np.diff(tree["seating"]["advantage"])[0]
            yield {
                "case": case,
                "meeting": meeting.name,
                "passed": tree.attrs["seating_ok"],
                "found": found,
                "lead": lead,
            }


def pairs() -> Rows:
    """Two who sit opposite each other. A look at either of the other two counts as away."""
    for name in INPUTS[:2]:
        for meeting in MEETINGS:
            labels, data = (read_meeting(meeting / f"{n}.yaml", Model().step_s) for n in (INPUTS[0], name))
            labels, data = (both.isel(person=[0, 2]) for both in xr.align(labels, data))
            at_partner = (labels["gaze"] == [2, 0]).where(labels["gaze"] >= 0)
            gaze = data["gaze"].where(data["gaze"] < 0, abs(at_partner - [0, 1]))
            tree = fit_conversation(
                data.assign(gaze=gaze).drop_vars(["seen", "covered"]), prior=prior_for(meeting), mcmc=SHORT
            )
            error = abs(
                tree["posterior"]["gaze_share"].mean(["chain", "draw"]).values[[0, 1], [1, 0]] - at_partner.mean("time")
            )
            yield {"case": name, "meeting": meeting.name, "error": error.mean().item(), "worst": error.max().item()}


def adapt() -> Rows:
    """Five minutes from the first label are labelled, and the rest of the meeting is scored."""
    for meeting in MEETINGS:
        data, prior = read_ami(meeting), prior_for(meeting)
        first = int((data["addressee"] >= 0).any("person").to_numpy().argmax())
        minutes = Labelled(*(array[first : first + 600] for array in labelled_arrays(data, Model())))
        sections: Any = yaml.safe_load(Path(prior.typical).read_text("utf-8"))
        sections["directed"] = adapt_typical([minutes], Model(), 4, prior.typical, gaze=True)
        (path := SCRATCH / "adapted.yaml").write_text(yaml.safe_dump(sections), "utf-8")
        for case, used in {"default": prior, "adapted": Prior(typical=path)}.items():
            scores = scored(meeting, INPUTS[0], after_s=data["time"][first + 600].item(), prior=used)
            yield {"case": case, "meeting": meeting.name, **scores}


def coverage() -> Rows:
    """The share of 90% intervals that hold the truth, on five-minute meetings simulated from the default prior."""
    for seed in range(12):
        data = simulate_meeting(4, 300, seed, prior=Prior())
        tree = fit_conversation(data, sampler=UNSEATED)
        draws = tree["posterior"].to_dataset()
        truth = {name: data[f"true_{name}"] for name in draws.drop_vars(DIMS, errors="ignore")}
        truth["regime_share"] = (data["true_regime"] == draws["regime"]).mean("time")
        truth["gaze_share"] = (data["true_gaze"] == xr.DataArray(np.arange(4), dims="target")).mean("time")
        low, high = (draws.quantile(q, ["chain", "draw"]) for q in (0.05, 0.95))
        hits = {name: ((low[name] <= value) & (value <= high[name])).values.ravel() for name, value in truth.items()}
        shares = {name: hits.pop(name).mean() for name in ("regime_share", "gaze_share")}
        shares["traits"] = np.mean([hit for name, hit in hits.items() if str(name).endswith("_bias")])
        yield {"case": "simulated", "meeting": seed, "parameters": np.concatenate(list(hits.values())).mean(), **shares}


def exact(steps: int = 200, sweeps: int = 10_000) -> Rows:
    """The largest errors on 100 s of the first meeting, with the parameters held at one posterior draw."""
    model, data = Model(), read_meeting(MEETINGS[0] / "simulated_heads.yaml", Model().step_s)
    posterior = fit_conversation(data, sampler=UNSEATED, mcmc=SHORT)["posterior"].to_dataset()
    meeting = meeting_arrays(data.isel(time=slice(600, 600 + steps)))

    def sweep(paths: Any, key: jax.Array) -> Any:
        return (draw_paths(key, model, Sampler(), meeting, sites | paths),) * 2

    with jax.enable_x64():
        sites = {
            str(n): jax.numpy.asarray(a.values[0, -1]) for n, a in posterior.drop_vars(DIMS, errors="ignore").items()
        }
        start = {"floor": np.zeros(steps, np.int32), "gaze": np.zeros((steps, 4), np.int32)}
        drawn, row = jax.lax.scan(sweep, start, jax.random.split(jax.random.key(0), sweeps))[1], {}
        for name, wanted in zip(start, jax.jit(exact_marginals, static_argnums=0)(model, meeting, sites), strict=True):
            found = np.stack([(np.asarray(drawn[name]) == state).mean(0) for state in range(wanted.shape[-1])], -1)
            row[name] = np.abs(found - np.asarray(wanted)).max()
        both = [
            jax.jit(f, static_argnums=0)(model, meeting, sites) for f in (step_log_likelihoods, exact_log_likelihoods)
        ]
    yield {"case": "exact", "meeting": 0, **row, "block": np.abs(np.subtract(*both).reshape(-1, 20).sum(1)).max()}


def show(part: str) -> None:
    table = pd.DataFrame(PARTS[part]()).set_index(["case", "meeting"]).astype(float)
    print(f"\n{part}\n{table.round(3).to_string()}\n{table.groupby('case').mean().round(3).to_string()}", flush=True)


PARTS = {part.__name__: part for part in (meetings, seating, pairs, adapt, coverage, exact)}
PARTS["paper"] = functools.partial(meetings, PAPER, INPUTS[:2], SHORT)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        SCRATCH, MEETINGS = Path(scratch), sorted(Path(sys.argv[1]).iterdir())
        for part in sys.argv[2:] or PARTS:
            show(part)
