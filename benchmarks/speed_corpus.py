"""How the time and memory of `shigusa expressions` grow, on simulated landmark files of 20 minutes each.

python benchmarks/speed_corpus.py [WINDOWS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
from run import row, show

from shigusa.features.expression.frontalization import mean_face

SHIGUSA = Path(sys.executable).with_name("shigusa")
WINDOWS_PER_FILE = 3600
# The points that each movement shifts, and which way.
MOVEMENTS = [
    (np.r_[6:11, 55:60, 65:68], (0, 1)),
    (np.r_[17:27], (0, -1)),
    (np.r_[48:68], (1, 0)),
    (np.r_[49:54], (0, -1)),
]


def write_track(path: Path, seed: int) -> None:
    """Two frames a window. The face makes a movement and returns, or rests."""
    rng, shifts = np.random.default_rng(seed), np.zeros((len(MOVEMENTS) + 1, 68, 2), np.float32)
    for shift, (points, step) in zip(shifts, MOVEMENTS, strict=False):
        shift[points] = step
    made = shifts[rng.integers(len(shifts), size=WINDOWS_PER_FILE // 2)] * rng.uniform(
        4, 9, (WINDOWS_PER_FILE // 2, 1, 1)
    )
    frames = (made[:, None] * np.array([0.5, 1, 0.5, 0])[:, None, None]).reshape(-1, 68, 2)
    frames = 100 * mean_face() + 300 + np.concatenate([frames[-1:], frames])
    frames = frames.astype(np.float32) + 0.3 * rng.standard_normal(frames.shape, np.float32)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = xr.Dataset({"landmarks": (("time", "point", "xy"), frames)}, {"time": np.arange(len(frames)) / 6})
    data.to_netcdf(path, engine="h5netcdf")


def measure(source: Path, output: Path) -> tuple[float, float]:
    """CPU seconds and peak gigabytes."""
    process = subprocess.Popen([SHIGUSA, "expressions", source, "-o", output], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"shigusa expressions {source} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def run(quick: bool, windows: int = 2_000_000) -> list[dict]:
    files = 10 if quick else -(-windows // WINDOWS_PER_FILE // 10) * 10
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(files):
            write_track(folder / "all" / f"{number % 10}" / f"{number}.nc", number)
        measure(folder / "all" / "1", folder / "warm")
        tenth, whole = measure(folder / "all" / "0", folder / "tenth"), measure(folder / "all", folder / "whole")
    case = f"expressions, {files * WINDOWS_PER_FILE:,} windows"
    return [
        row(case, whole[0], "ten times a tenth of them", 10 * tenth[0], "CPU s"),
        row(case, whole[1], "a tenth of them", tenth[1], "GB"),
    ]


if __name__ == "__main__":
    show(run(False, *map(int, sys.argv[1:])))
