"""Accuracy and convergence of the conversation model.

Usage: accuracy_conversation.py AMI_FOLDER SCORER [PART...]

SCORER is the `score_conversation.py` that comes with the meetings. The parts are `meetings`, `simulated`, `exact` and
`paper`, and all are run by default. On a real meeting the priors' typical values come from the other meetings only.
"""

import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import arviz as az
import jax
import numpy as np
import pandas as pd
import xarray as xr
from fit_conversation_prior import read_labelled, write_typical

from shigusa.experiments.conversation.frames import frame_table
from shigusa.features.meeting.read import read_meeting
from shigusa.inference.conversation.exact import exact_log_likelihoods, exact_marginals
from shigusa.inference.conversation.fit import fit_conversation
from shigusa.inference.conversation.kernel import draw_paths
from shigusa.inference.conversation.likelihood import step_log_likelihoods
from shigusa.inference.conversation.settings import Sampler
from shigusa.inference.conversation.summaries import DIMS
from shigusa.inference.settings import Mcmc
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.priors import Prior, site_priors
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.simulate import CLEAR, simulate_meeting

PAPER = Model(step_s=0.2, directed_dyads=False, speech_memory=False, head_turns=False)
SHORT = Mcmc(chains=2, warmup=60, draws=100)
INPUTS = ("labelled_gaze", "simulated_heads")


def convergence(tree: xr.DataTree) -> dict[str, float]:
    """The verdict's R-hat, and the largest over every parameter and every summary that is not nearly always zero."""
    posterior = tree["posterior"].to_dataset()
    rhat = az.rhat(posterior).where((posterior != 0).mean(["chain", "draw"]) > 0.05)
    worst = max(float(array.max()) for array in rhat.values())
    return {"draws": posterior.sizes["draw"], "rhat": tree.attrs["rhat"], "rhat_all": worst}


def real_meetings(folder: Path, scorer: dict[str, Any], model: Model, mcmc: Mcmc) -> pd.DataFrame:
    meetings, rows = sorted(folder.iterdir()), []
    labelled = {meeting: read_labelled(meeting) for meeting in meetings}
    for meeting in meetings:
        with tempfile.TemporaryDirectory() as scratch:
            typical = Path(scratch, "typical.yaml")
            others = [labels for other, labels in labelled.items() if other != meeting]
            write_typical(others, typical, [model.model_copy(update={"step_s": Model().step_s})])
            settings: dict[str, Any] = {"model": model, "prior": Prior(typical=typical), "mcmc": mcmc}
            trivial = scorer["score"](meeting, scorer["trivial"](meeting))
            rows.append({"input": "trivial", "meeting": meeting.name, **trivial})
            for name in INPUTS:
                tree = fit_conversation(read_meeting(meeting / f"{name}.yaml", model.step_s), **settings)
                row = scorer["score"](meeting, frame_table(tree)) | convergence(tree)
                if name == "simulated_heads":
                    row["mirror_advantage"] = tree.attrs["mirror_advantage"]
                    if model == Model() and tree["marginals"].sizes["time"] * model.step_s < 1000:
                        slower = fit_conversation(at_ten_frames(meeting, Path(scratch)), **settings, seed=1)
                        both = frame_table(tree).merge(frame_table(slower), on="time_s")
                        row["same_at_10_fps"] = (both["regime_x"] == both["regime_y"]).mean()
                rows.append({"input": name, "meeting": meeting.name, **row})
                print(pd.Series(rows[-1]).to_json(double_precision=3), file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).set_index(["input", "meeting"])
    means = table.groupby("input").mean().assign(meeting="mean").set_index("meeting", append=True)
    return pd.concat([table, means]).sort_index()


def at_ten_frames(meeting: Path, scratch: Path) -> xr.Dataset:
    """The meeting with only the frame nearest to each tenth of a second."""
    heads = pd.read_csv(meeting / "simulated_heads.csv")
    tenths = pd.DataFrame({"time_s": np.arange(0, heads["time_s"].max(), 0.1)})
    parts = [
        pd.merge_asof(tenths, rows, on="time_s", direction="nearest", tolerance=0.021).assign(person=person)
        for person, rows in heads.groupby("person")
    ]
    pd.concat(parts).round(2).to_csv(scratch / "simulated_heads.csv", index=False)
    for name in ("simulated_heads.yaml", "speech.rttm"):
        shutil.copyfile(meeting / name, scratch / name)
    return read_meeting(scratch / "simulated_heads.yaml", Model().step_s)


def recovery(data: xr.Dataset, tree: xr.DataTree) -> dict[str, float]:
    marginals, parameters = tree["marginals"], tree["posterior"].to_dataset().drop_vars(DIMS)
    low, high = (parameters.quantile(q, ["chain", "draw"]) for q in (0.05, 0.95))
    covered = {n: ((low[n] <= data[f"true_{n}"]) & (data[f"true_{n}"] <= high[n])).values for n in parameters}
    return {
        "gaze": float((marginals["gaze"].argmax("target") == data["true_gaze"]).mean()),
        "regime": float((marginals["regime_probability"].idxmax("regime") == data["true_regime"]).mean()),
        "coverage": np.concatenate([hits.ravel() for hits in covered.values()]).mean(),
        "coverage_yaw_means": covered["yaw_mean_deg"].mean(),
    }


def simulated_meetings() -> pd.DataFrame:
    """Short chains under the prior that drew each meeting, and the default settings on the first few."""
    rows = []
    for people in (3, 4, 6):
        for seed in range(12):
            data = simulate_meeting(people, 300, seed)
            rows.append(
                {"people": people, "prior": "own", **recovery(data, fit_conversation(data, prior=CLEAR, mcmc=SHORT))}
            )
            if seed < 3:
                tree = fit_conversation(data)
                rows.append({"people": people, "prior": "default", **recovery(data, tree), **convergence(tree)})
                print(pd.Series(rows[-1]).to_json(double_precision=3), file=sys.stderr, flush=True)
    groups = pd.DataFrame(rows).groupby(["prior", "people"])
    worst = groups[["gaze", "regime"]].min().add_prefix("least_")
    return groups.mean().assign(**groups[["draws", "rhat", "rhat_all"]].max(), **worst)


@jax.enable_x64()
def against_exact_chain(folder: Path, sweeps: int = 10_000) -> pd.Series:
    """Five minutes of the first meeting, with the parameters held at one posterior draw."""
    model = Model()
    data = read_meeting(min(folder.iterdir()) / "simulated_heads.yaml", model.step_s).isel(time=slice(600, 1200))
    meeting, posterior = meeting_arrays(data), fit_conversation(data, mcmc=SHORT)["posterior"].to_dataset()
    sites = {str(name): jax.numpy.asarray(array.values[0, -1]) for name, array in posterior.drop_vars(DIMS).items()}
    priors = site_priors(Prior(), model, meeting)

    def sweep(paths: Any, keys: jax.Array) -> Any:
        drawn = draw_paths(keys, model, Sampler(collapsed=False), meeting, priors, sites | paths)[0]
        return ({name: drawn[name] for name in paths},) * 2

    start = {"floor": np.zeros(600, np.int32), "gaze": np.zeros((600, 4), np.int32)}
    drawn = jax.lax.scan(sweep, start, jax.random.split(jax.random.key(0), (sweeps, 2)))[1]
    exact, rows = jax.jit(exact_marginals, static_argnums=0)(model, meeting, sites), {}
    for name, wanted in zip(start, exact, strict=True):
        found = np.stack([(np.asarray(drawn[name]) == state).mean(0) for state in range(wanted.shape[-1])], -1)
        rows[f"largest error of a {name} probability"] = np.abs(found - wanted).max()
    ours, right = (
        jax.jit(f, static_argnums=0)(model, meeting, sites) for f in (step_log_likelihoods, exact_log_likelihoods)
    )
    blocks = np.reshape(ours - right, (-1, 20)).sum(1)
    return pd.Series(
        rows | {"largest error of a block's log likelihood": np.abs(blocks).max(), "of their sum": blocks.sum()},
        dtype=float,
    )


if __name__ == "__main__":
    folder, scorer = Path(sys.argv[1]), runpy.run_path(sys.argv[2])
    parts = {
        "meetings": lambda: real_meetings(folder, scorer, Model(), Mcmc()),
        "simulated": simulated_meetings,
        "exact": lambda: against_exact_chain(folder),
        "paper": lambda: real_meetings(folder, scorer, PAPER, SHORT),
    }
    for part in sys.argv[3:] or parts:
        print(f"\n{part}\n{parts[part]().round(3).to_string()}", flush=True)
