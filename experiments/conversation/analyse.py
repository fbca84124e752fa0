"""The conversation analysis: who looks at whom, and who is talking to whom."""

import contextlib
import json
import logging
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

import xarray as xr

from ...features.errors import InputError
from ...features.meeting.file import MeetingFile, read_meeting_file
from ...features.meeting.footage import track_people
from ...features.meeting.read import read_meeting
from ...features.meeting.settings import MeetingFeatures
from ...inference.conversation.fit import check_prior, fit_conversation
from ...inference.conversation.settings import Sampler
from ...inference.settings import Mcmc, Seed
from ...models.conversation.priors import Prior
from ...models.conversation.settings import Model
from ..reports.conversation import ConversationReport, write_report
from ..runs import describe, finished_record, load_tree, open_run
from ..tables import write_table
from . import scoring
from .elan import write_elan
from .frames import frame_table, probability_table, role_table
from .summaries import summary_tables

log = logging.getLogger(__name__)


def analyse_conversation(
    meeting: str | Path,
    *,
    features: MeetingFeatures = MeetingFeatures(),
    model: Model = Model(),
    prior: Prior = Prior(),
    sampler: Sampler = Sampler(),
    mcmc: Mcmc = Mcmc(),
    seed: Seed = 0,
    report: ConversationReport = ConversationReport(),
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Infer each moment's regime and gaze from a meeting file. With `output`, also write a run folder there.

    Returns `fit_conversation`'s ArviZ tree, with a group `scores` if the meeting file has `labels`.
    """
    file = read_meeting_file(meeting)
    check_prior(model, prior, len(file.people))
    if report.video and not (file.video and output):
        raise InputError("report.video=true needs `video` in the meeting file, and an output folder.")
    settings = {"input": Path(meeting).resolve(), "meeting": file.model_dump(exclude_defaults=True)}
    settings |= {"features": features, "model": model, "prior": prior, "sampler": sampler, "mcmc": mcmc}
    settings |= {"seed": seed, "report": report}
    with open_run(output, "conversation", settings, overwrite=overwrite) as run:
        with _warnings() as notes:
            labels = scoring.read_labels(file)
            data = read_meeting(file, model.step_s, features)
            truth = scoring.truth_on_grid(labels, data)
        result = fit_conversation(
            data, model=model, prior=prior, sampler=sampler, mcmc=mcmc, seed=seed, checkpoint=run.checkpoints
        )
        result.attrs |= {"settings": json.dumps(describe(settings)), "notes": "\n".join(notes)}
        if truth is not None:
            result["scores"] = xr.DataTree(xr.Dataset.from_dataframe(scoring.score(result, truth).rename_axis("row")))
        log.info("%s", _findings(result))
        if run.files:
            _save(result, file, run.files)
            write_report(result, run.files / "report.html")
            if report.video:
                from ..reports.regimes.overlay import write_overlay  # only this needs a video library

                write_overlay(result, file, track_people(file, features.heads), run.files / "overlay.mp4")
    return result


def load_conversation(folder: str | Path) -> xr.DataTree:
    """Read a finished run back as `analyse_conversation` returned it."""
    finished_record(Path(folder), "conversation")
    return load_tree(Path(folder) / "posterior.nc")


def _save(result: xr.DataTree, file: MeetingFile, folder: Path) -> None:
    tables = {"frames": frame_table(result), "roles": role_table(result), "probabilities": probability_table(result)}
    for name, table in (tables | summary_tables(result)).items():
        write_table(table, folder / f"{name}.csv")
    write_elan(result, folder / "conversation.eaf", file)
    result.to_netcdf(folder / "posterior.nc", engine="h5netcdf")


@contextlib.contextmanager
def _warnings() -> Iterator[list[str]]:
    """Keep what the readers warn of, for the report."""
    notes: list[str] = []
    handler, logger = BufferingHandler(capacity=10_000), logging.getLogger("shigusa.features")
    logger.addHandler(handler)
    try:
        yield notes
    finally:
        logger.removeHandler(handler)
    warned = [record for record in handler.buffer if record.levelno >= logging.WARNING]
    notes += [record.getMessage() for record in warned]
    # Python prints warnings by itself only while no handler is set, which this one has just prevented.
    if logging.lastResort and not logger.hasHandlers():
        for record in warned:
            logging.lastResort.handle(record)


def _findings(result: xr.DataTree) -> str:
    shares = result["posterior"]["regime_share"].mean(["chain", "draw"]).to_series().nlargest(4)
    lines = ["Most of the time: " + ", ".join(f"{name} {share:.0%}" for name, share in shares.items()) + "."]
    if "scores" in result:
        rows = result["scores"].to_dataset().to_dataframe().query("person == ''")
        scores = map("{} {:.3f}".format, rows["measure"], rows["value"], strict=True)
        lines.append(f"Against your labels: {', '.join(scores)}.")
    return "\n".join([*lines, result.attrs["verdict"]])
