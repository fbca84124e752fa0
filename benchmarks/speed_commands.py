"""Whole commands and their Python functions on inputs of a new size, start-up and compilation included.

python benchmarks/speed_commands.py [--data DATA] [--before SHIGUSA]

Each command first runs on one input with empty caches, and is then timed on another. With `--data` those are two sets
of RAVDESS actors and two AMI meetings, and otherwise the demo's simulated ones. `--before` is the `shigusa` command of
another release, which is timed in the same way.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from run import row, show

from shigusa.experiments.demo.conversation import write_meeting
from shigusa.experiments.demo.expressions import write_recordings

SHIGUSA = Path(sys.executable).with_name("shigusa")
FUNCTION = "import sys; from shigusa.experiments import analyse_{0} as f; f(sys.argv[1], output=sys.argv[2])"


def cpu_seconds(*command: str | Path, caches: Path) -> float:
    environment = {"SHIGUSA_CACHE": str(caches), "JAX_COMPILATION_CACHE_DIR": str(caches / "jax")}
    environment |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | environment).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if "NOT converged" in printed:
        print(f"Not converged: {' '.join(map(str, command))}", file=sys.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def inputs(folder: Path, data: Path | None) -> dict[str, list[Path]]:
    """For each case, which starts with its command, the input that warms the caches and the one that is timed."""
    recordings = data / "ravdess" if data else write_recordings(folder / "recordings")
    people = sorted(path for path in recordings.iterdir() if path.is_dir())
    for name, chosen in {"first": people[: 2 * len(people) // 3], "second": people[2:]}.items():
        for person in chosen:
            shutil.copytree(person, folder / name / person.name)
    found = {"expressions": [folder / "first", folder / "second"]}
    if not data:
        return found | {"conversation": [write_meeting(folder / f"{n}", n, 800 + 700 * n) for n in range(2)]}
    meetings = sorted((data / "ami").iterdir())
    kinds = ("labelled_gaze", "simulated_heads")
    return found | {f"conversation {kind}": [meetings[n] / f"{kind}.yaml" for n in (0, -1)] for kind in kinds}


def run(quick: bool, data: Path | None = None, before: Path | None = None) -> list[dict]:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case, sources in inputs(folder, data).items():
            command, options, spent = case.split()[0], ["mcmc=quick"] * quick, {}
            for side, program in {"now": SHIGUSA, "before": before}.items():
                spent[side] = [
                    cpu_seconds(
                        program, command, source, "-o", folder / f"{side}{case}{n}", *options, caches=folder / side
                    )
                    for n, source in enumerate(sources if program else [])
                ]
            cold, warm = spent["now"]
            script = FUNCTION.format(command)
            called = cpu_seconds(sys.executable, "-c", script, sources[1], folder / case, caches=folder / "now")
            rows.append(row(f"shigusa {case}", warm, "its first run, with empty caches", cold, "CPU s"))
            rows.append(row(f"analyse_{command}", called, "the command", warm, "CPU s"))
            if before:
                rows.append(row(f"shigusa {case}", warm, "the other release", spent["before"][1], "CPU s"))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--before", type=Path)
    show(run(False, **vars(parser.parse_args())))
