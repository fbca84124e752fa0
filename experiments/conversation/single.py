"""The analysis of one meeting, from its file to its run folder."""

import contextlib
import json
import logging
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from ...features.errors import InputError
from ...features.meeting.file import MeetingFile
from ...features.meeting.footage import track_people
from ...features.meeting.read import on_grid, read_streams
from ...features.meeting.settings import MeetingFeatures
from ...inference.conversation.fit import check_prior, fit_conversation
from ...inference.conversation.settings import Sampler
from ...inference.settings import Mcmc
from ...models.conversation.priors import Prior
from ...models.conversation.settings import Model
from ..reports.conversation import ConversationReport, write_report
from ..runs import describe, open_run, save_tree
from ..tables import write_table
from . import scoring
from .elan import write_conversation_elan
from .frames import frame_table, probability_table, role_table
from .results import stored_table, table_group
from .stored import completed
from .summaries import summary_tables
from .turn_taking import speech_group

log = logging.getLogger(__name__)

TABLES = ["gaze", "addressing", "attention", "mutual_gaze", "gaze_patterns", "regimes", "regime_durations"]
TABLES += ["people", "coverage", "turn_taking", "frames", "roles", "probabilities"]
HEADLINE_SCORES = ["gaze_accuracy", "gaze_balanced_accuracy", "regime_accuracy", "regime_balanced_accuracy"]


class Settings(NamedTuple):
    """What all the meetings of a run share."""

    features: MeetingFeatures
    model: Model
    prior: Prior
    sampler: Sampler
    mcmc: Mcmc
    seed: int
    report: ConversationReport


def analyse_meeting(
    name: str, path: Path, file: MeetingFile, settings: Settings, output: str | Path | None, overwrite: bool
) -> xr.DataTree:
    features, model, prior, sampler, mcmc, seed, report = settings
    check_prior(model, prior, len(file.people), len(file.places))
    if report.video and not (file.video and output):
        raise InputError("report.video=true needs `video` in the meeting file, and an output folder.")
    config = {"input": path.resolve(), "name": name, "meeting": file.model_dump(exclude_defaults=True)}
    config |= settings._asdict()
    learned = filter(None, [features.heads.predictor, isinstance(prior.typical, Path) and prior.typical])
    inputs, writes = [path, *file.files(), *learned], _writes(file, report)
    with open_run(output, "conversation", config, inputs=inputs, writes=writes, overwrite=overwrite) as run:
        with _warnings() as notes:
            labels = scoring.read_labels(file)
            streams = read_streams(file, features)
            data = on_grid(file, streams, model.step_s)
            truth = scoring.truth_on_grid(labels, data)
        result = fit_conversation(
            data, model=model, prior=prior, sampler=sampler, mcmc=mcmc, seed=seed, checkpoint=run.checkpoints
        )
        result.attrs |= {"settings": json.dumps(describe(config)), "notes": "\n".join(notes)}
        result["turns"] = table_group(speech_group(streams.speech.turns, file.people, float(data["time"][0])))
        result = completed(result)
        if truth is not None and len(scores := scoring.score(result, truth)):
            result["scores"] = table_group(scores)
            result["calibration"] = table_group(scoring.calibration(result, truth))
            result.attrs |= (
                scores.query("person == '' and measure in @HEADLINE_SCORES").set_index("measure")["value"].to_dict()
            )
        log.info("%s", _findings(result))
        if run.files and output:
            _save(result, file, run.files, Path(output))
            write_report(result, run.files / "report.html")
            if report.video:
                from ..reports.regimes.overlay import write_overlay  # only this needs a video library

                write_overlay(result, file, track_people(file, features.heads), run.files / "overlay.mp4")
    return result


def _writes(file: MeetingFile, report: ConversationReport) -> list[str]:
    tables = (
        TABLES + ["scores", "calibration"] * bool(file.sources("labels")) + ["seating"] * bool(file.heads or file.video)
    )
    others = ["conversation.eaf", "posterior.nc", "report.html", "figures/*.svg"] + ["overlay.mp4"] * report.video
    return [f"{name}.csv" for name in tables] + others


def _save(result: xr.DataTree, file: MeetingFile, staging: Path, output: Path) -> None:
    tables = {"frames": frame_table(result), "roles": role_table(result), "probabilities": probability_table(result)}
    for name, table in (tables | summary_tables(result)).items():
        write_table(table, staging / f"{name}.csv")
    write_conversation_elan(result, staging / "conversation.eaf", file, output)
    save_tree(result, staging / "posterior.nc")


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
    notes += dict.fromkeys(record.getMessage() for record in warned)
    # Python prints warnings by itself only while no handler is set, which this one has just prevented.
    if logging.lastResort and not logger.hasHandlers():
        for record in warned:
            logging.lastResort.handle(record)


def _findings(result: xr.DataTree) -> str:
    shares = result["posterior"]["regime_share"].mean(["chain", "draw"]).to_series().nlargest(4)
    lines = ["Most of the time: " + ", ".join(f"{name} {share:.0%}" for name, share in shares.items()) + "."]
    if "scores" in result:
        rows = stored_table(result, "scores").query("person == '' and measure in @HEADLINE_SCORES")
        scores = map(
            "{} {:.3f} (simple rule {:.3f})".format, *rows[["measure", "value", "baseline"]].to_numpy().T, strict=True
        )
        lines.append(f"Against your labels: {', '.join(scores)}.")
    if result.attrs.get("seating_ok"):  # a doubtful order has been warned of
        lines.append(result.attrs["seating"])
    return "\n".join([*lines, result.attrs["verdict"]])
