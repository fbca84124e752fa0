"""Both analyses and a study that joins them, on simulated recordings, which are generated first."""

import contextlib
import logging
import tempfile
from pathlib import Path

import xarray as xr

from ...inference.settings import Mcmc, Seed
from ..conversation.analyse import analyse_conversation, load_conversation
from ..expressions.analyse import analyse_expressions
from ..expressions.results import load_expressions
from ..runs import AlreadyFinishedError, open_run
from ..study.analyse import analyse_study
from ..study.stored import load_study
from .conversation import write_meeting
from .expressions import write_recordings
from .study import write_participants

log = logging.getLogger(__name__)


def run_demo(
    *, mcmc: Mcmc = Mcmc(), seed: Seed = 0, output: str | Path | None = None, overwrite: bool = False
) -> xr.DataTree:
    """Return the results as `conversation`, `expressions` and `study`. `output` gets those folders and `simulated/`."""
    with contextlib.nullcontext(output) if output else tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = folder / "simulated"
        log.info("Simulating recordings of 16 people, and a meeting of four of them.")
        log.info("No tracker made the simulated landmark files, so a warning about their tracker is to be expected.")
        with (
            contextlib.suppress(AlreadyFinishedError),
            open_run(inputs, "demo", {"seed": seed}, overwrite=overwrite) as run,
        ):
            files = run.files or inputs
            write_recordings(files / "recordings", seed)
            write_meeting(files / "meeting", seed)
            write_participants(files / "recordings", files / "people.csv", seed)
        results = {}
        for command, analyse, load, source in [
            ("conversation", analyse_conversation, load_conversation, inputs / "meeting" / "meeting.yaml"),
            ("expressions", analyse_expressions, load_expressions, inputs / "recordings"),
        ]:
            log.info("\nshigusa %s %s", command, source)
            with contextlib.suppress(AlreadyFinishedError):  # so that an interrupted demo goes on
                analyse(source, mcmc=mcmc, seed=seed, output=folder / command, overwrite=overwrite)
            results[command] = load(folder / command)
        runs = folder / "expressions", folder / "conversation"
        log.info("\nshigusa study %s %s formula=role", *runs)
        with contextlib.suppress(AlreadyFinishedError):
            analyse_study(*runs, formula="role", mcmc=mcmc, seed=seed, output=folder / "study", overwrite=overwrite)
        results["study"] = load_study(folder / "study")
        if output:
            log.info(
                "\nOpen these in a browser:\n%s", "\n".join(str(folder / name / "report.html") for name in results)
            )
    return xr.DataTree.from_dict(results)
