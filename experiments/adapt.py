"""The `adapt` command: move the conversation's typical values toward a lab's own labelled minutes."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import yaml

from ..features.errors import InputError
from ..features.meeting import grid
from ..features.meeting.file import MeetingFile, read_meeting_file
from ..features.meeting.read import read_meeting
from ..features.meeting.settings import MeetingFeatures
from ..inference.conversation.fit import check_prior, fit_conversation
from ..inference.conversation.learning import Labelled, adapt_typical, labelled_arrays
from ..inference.conversation.settings import Sampler
from ..inference.settings import Mcmc, Seed
from ..models.conversation.hierarchy import read_typical, section_of
from ..models.conversation.priors import Prior
from ..models.conversation.settings import Model
from .conversation.scoring import SPACING_S, Truth, read_labels, truth_on_grid
from .runs import open_run
from .tables import write_table

log = logging.getLogger(__name__)

FOLDS = 3
LEAST_LABELLED_S = 60.0
CONTEXT_S = 30.0
"""Steps further than this from any label teach nothing."""
SHORT = Mcmc(chains=2, warmup=100, draws=200)
HEADER = "# Written by `shigusa adapt`. Use it as prior.typical=FILE.\n"


def adapt_prior(
    meeting: str | Path,
    *others: str | Path,
    features: MeetingFeatures = MeetingFeatures(),
    model: Model = Model(),
    prior: Prior = Prior(),
    mcmc: Mcmc = SHORT,
    seed: Seed = 0,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.Dataset:
    """Adapt `prior.typical` to the `labels.addressees` of meeting files, and score that on labels that were left out.

    With several meetings, whole meetings are left out in turn; with one, each third of its labels. Returns the scores
    `before` and `after` along `measure`, with the text of the adapted values in `attrs["typical"]`. With `output`,
    these go to `gain.csv` and `typical.yaml`.
    """
    paths = [Path(path) for path in (meeting, *others)]
    files = [read_meeting_file(path) for path in paths]
    people = _people(paths, files)
    for file in files:
        check_prior(model, prior, people, len(file.places))
    settings = {"input": [path.resolve() for path in paths], "features": features, "model": model, "prior": prior}
    settings |= {"mcmc": mcmc, "seed": seed}
    inputs = [*paths, *(source for file in files for source in file.files())]
    inputs += [prior.typical] if isinstance(prior.typical, Path) else []
    writes = ["typical.yaml", "gain.csv"]
    with open_run(output, "adapt", settings, inputs=inputs, writes=writes, overwrite=overwrite) as run:
        truths, meetings = zip(*(read_labelled(file, model.step_s, features) for file in files), strict=True)
        if (seconds := SPACING_S * sum((truth.regime >= 0).sum() for truth in truths)) < LEAST_LABELLED_S:
            raise InputError(
                f"Only {seconds:.0f} s of speech has an addressee. Label {LEAST_LABELLED_S:.0f} s or more."
            )

        def fit(data: xr.Dataset, prior: Prior) -> xr.DataTree:
            unlabelled, sampler = data.drop_vars("addressee"), Sampler(seating=False)
            return fit_conversation(unlabelled, model=model, prior=prior, sampler=sampler, mcmc=mcmc, seed=seed)

        before = [fit(data, prior)["marginals"].to_dataset() for data in meetings]
        labelled, folds = _folds(meetings, before, model)
        # Inferred gaze already follows the gaze table, so it can teach that table nothing.
        gaze = np.mean([(data["gaze"] >= 0).mean() for data in meetings]) > 0.5

        def adapted(without: int) -> str:
            kept = [
                Labelled(one.events[near], one.allowed[near], (one.wanted * (fold != without)[:, None])[near])
                for one, fold in zip(labelled, folds, strict=True)
                if (near := _near(one.wanted.any(1), model)).any()
            ]
            sections, section = read_typical(prior.typical), section_of(model, people)
            values = adapt_typical(kept, model, people, prior.typical, bool(gaze))
            # Questions that only other sizes of group are asked keep their values.
            merged = {site: new | sections[section][site] | new for site, new in values.items()}
            return HEADER + yaml.safe_dump(sections | {section: sections[section] | merged}, sort_keys=False)

        after = [marginals["regime_probability"].to_numpy().copy() for marginals in before]
        with tempfile.TemporaryDirectory() as scratch:
            for left_out in np.unique(np.concatenate(folds)):
                (path := Path(scratch, f"{left_out}.yaml")).write_text(adapted(left_out), "utf-8")
                for data, fold, stated in zip(meetings, folds, after, strict=True):
                    if (steps := fold == left_out).any():
                        found = fit(data, prior.model_copy(update={"typical": path}))["marginals"]
                        stated[steps] = found["regime_probability"].to_numpy()[steps]
        stated = {"before": [marginals["regime_probability"].to_numpy() for marginals in before], "after": after}
        gain = pd.DataFrame({name: _scores(both, truths, people) for name, both in stated.items()}).round(4)
        gain = gain.assign(labelled_s=round(seconds, 1)).rename_axis("measure")
        result = gain.to_xarray()
        better = (result["before"] - result["after"]).sel(measure="log_loss").item()
        result.attrs = {"typical": adapted(-1), "gain": better}
        log.info(
            "On %.1f labelled minutes that were left out:\n%s", seconds / 60, gain[["before", "after"]].to_string()
        )
        if better <= 0:
            log.warning("Adapting did not lower the log loss. Keep the prior that you have, or label more minutes.")
        if run.files and output:
            write_table(gain.reset_index(), run.files / "gain.csv")
            (run.files / "typical.yaml").write_text(result.attrs["typical"], "utf-8")
            if better > 0:
                log.info("To use the adapted values, set prior.typical to %s", Path(output) / "typical.yaml")
    return result


def read_labelled(
    file: MeetingFile, step_s: float, features: MeetingFeatures = MeetingFeatures()
) -> tuple[Truth, xr.Dataset]:
    """Return a meeting's `labels.addressees` as they are scored, and its Dataset with them as `addressee`."""
    labels = read_labels(file)._replace(gaze=None)
    data = read_meeting(file, step_s, features).drop_vars("addressee")
    truth, edges = truth_on_grid(labels, data), np.append(data["time"], data["time"][-1] + step_s)
    assert truth is not None and labels.addressees is not None
    addressee = np.where(
        data["covered"].to_numpy()[:, None], grid.addressees(labels.addressees, file.people, edges), -1
    )
    return truth, data.assign(addressee=(("time", "person"), addressee))


def _people(paths: Sequence[Path], files: Sequence[MeetingFile]) -> int:
    for path, file in zip(paths, files, strict=True):
        if not file.labels.addressees:
            raise InputError(f"{path} has no `labels: {{addressees: FILE}}`, so there is nothing to adapt to.")
        if len(file.people) == 2:
            raise InputError(f"{path} has two people, each of whom has only one to address. There is nothing to adapt.")
        if len(file.people) != len(files[0].people):
            raise InputError(f"{path} and {paths[0]} differ in their number of people. Adapt to one size at a time.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A meeting is given twice, so it could not be left out.")
    return len(files[0].people)


def _folds(
    meetings: Sequence[xr.Dataset], fits: Sequence[xr.Dataset], model: Model
) -> tuple[list[Labelled], list[np.ndarray]]:
    """Return each meeting with its most probable gaze, and the fold of each of its steps."""
    labelled = [
        labelled_arrays(data.assign(gaze=fit["gaze"].argmax("target")), model)
        for data, fit in zip(meetings, fits, strict=True)
    ]
    if len(labelled) > 1:
        return labelled, [np.full(len(one.wanted), index % FOLDS) for index, one in enumerate(labelled)]
    so_far = np.cumsum(labelled[0].wanted.any(1))
    return labelled, [so_far * FOLDS // (so_far[-1] + 1)]


def _near(labelled: np.ndarray, model: Model) -> np.ndarray:
    reach = round(CONTEXT_S / model.step_s)
    return np.convolve(labelled, np.ones(2 * reach + 1))[reach : reach + len(labelled)] > 0


def _scores(regimes: Sequence[np.ndarray], truths: Sequence[Truth], people: int) -> dict[str, float]:
    stated = np.concatenate([each[t.step[t.regime >= 0]] for each, t in zip(regimes, truths, strict=True)])
    wanted = np.concatenate([truth.regime[truth.regime >= 0] for truth in truths])
    hits = stated.argmax(1) == wanted
    return {
        "regime_accuracy": hits.mean(),
        "regime_balanced_accuracy": np.mean(
            [hits[kind].mean() for kind in (wanted < people, wanted >= people) if kind.any()]
        ).item(),
        "regime_stated_probability": stated.max(1).mean(),
        # The floor stands for the draws that a short chain did not make.
        "log_loss": -np.log(np.maximum(stated[np.arange(len(wanted)), wanted], 0.005)).mean(),
    }
