"""Both analyses on simulated recordings, which are generated first."""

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
from .conversation import write_meeting
from .expressions import write_recordings

log = logging.getLogger(__name__)


def run_demo(
    *, mcmc: Mcmc = Mcmc(), seed: Seed = 0, output: str | Path | None = None, overwrite: bool = False
) -> xr.DataTree:
    """Return both results, as `expressions` and `conversation`. `output` gets those run folders and `simulated/`."""
    with contextlib.nullcontext(output) if output else tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = folder / "simulated"
        log.info("Simulating recordings of five people, and a meeting of four.")
        with (
            contextlib.suppress(AlreadyFinishedError),
            open_run(inputs, "demo", {"seed": seed}, overwrite=overwrite) as run,
        ):
            files = run.files or inputs
            write_recordings(files / "recordings", seed)
            write_meeting(files / "meeting", seed)
        results = {}
        for command, analyse, load, source in [
            ("conversation", analyse_conversation, load_conversation, inputs / "meeting" / "meeting.yaml"),
            ("expressions", analyse_expressions, load_expressions, inputs / "recordings"),
        ]:
            log.info("\nshigusa %s %s", command, source)
            with contextlib.suppress(AlreadyFinishedError):  # so that an interrupted demo goes on
                analyse(source, mcmc=mcmc, seed=seed, output=folder / command, overwrite=overwrite)
            results[command] = load(folder / command)
        if output:
            log.info("\nOpen %s in a browser.", " and ".join(str(folder / name / "report.html") for name in results))
    return xr.DataTree.from_dict(results)
