"""Whole commands and their Python functions, start-up and compilation included, on the demo's simulated input.

python benchmarks/speed_commands.py [--quick] [--recordings FOLDER] [--algorithm1 FOLDER]

The options are those of speed_mixture.py. The whole command is set against the compiled peer's sampling alone: the
CPU time that the peer would need to reach the command's ESS in every stratum.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mixture_peers import numba_algorithm1
from run import row
from speed_mixture import Peer, compiled, main

from shigusa.experiments.demo.conversation import write_meeting
from shigusa.experiments.demo.expressions import write_recordings
from shigusa.experiments.expressions.results import load_expressions

SHIGUSA = Path(sys.executable).with_name("shigusa")
SEEDS = 5
FUNCTION = (
    "import sys; from shigusa.experiments.{0}.analyse import analyse_{0} as f; f(sys.argv[1], output=sys.argv[2])"
)


def timed(*command: str | Path, **environment: str) -> tuple[float, float]:
    """Return the wall and CPU seconds of a command."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(quick: bool, recordings: Path | None = None, peer: Peer = numba_algorithm1) -> list[dict]:
    rows = []

    commands = [SHIGUSA, "--help"], [sys.executable, "-c", "import hydra"]
    helped, imported = (min(timed(*command)[0] for _ in range(5)) for command in commands)
    rows.append(row("shigusa --help", helped, "import hydra", imported, "s"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        caches = {"SHIGUSA_CACHE": str(folder / "cache"), "JAX_COMPILATION_CACHE_DIR": str(folder / "jax")}
        caches |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        inputs = {"conversation": write_meeting(folder / "meeting")}
        inputs["expressions"] = recordings or write_recordings(folder / "recordings")
        for command, source in inputs.items():
            cold, warm = (timed(SHIGUSA, command, source, "-o", folder / command / run, **caches) for run in "01")
            called = timed(sys.executable, "-c", FUNCTION.format(command), source, folder / command / "2", **caches)
            rows.append(row(f"shigusa {command}, warm caches", warm[0], "itself, cold caches", cold[0], "s"))
            rows.append(row(f"analyse_{command}, warm caches", called[0], "the command", warm[0], "s"))

        # How long the chains must run is partly luck, so one seed is not enough.
        rates: dict[str, float] = {}
        for seed in range(1 if quick else SEEDS):
            output, needed = folder / f"seed{seed}", 0.0
            spent = timed(SHIGUSA, "expressions", inputs["expressions"], "-o", output, f"seed={seed}", **caches)[1]
            for stratum, tree in load_expressions(output)["posterior"].children.items():
                if stratum not in rates:
                    scores = tree["observed_data"]["scores"].to_numpy()
                    rates[stratum] = compiled(scores, len(scores) / (200 if quick else 20), peer).rate
                needed += tree.attrs["ess"] / rates[stratum]
            case = f"shigusa expressions seed={seed}, warm caches"
            rows.append(row(case, spent, "compiled Algorithm 1, to the same ESS", needed, "CPU s"))
    return rows


if __name__ == "__main__":
    main(run)
