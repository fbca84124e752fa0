"""Time every feature beside its peers, and print one Markdown table. Run it on a quiet machine.

python benchmarks/run.py [--quick] [AREA ...]

An area is a `speed_<area>.py` here. Each runs in a process of its own, so that none warms another's caches.
"""

import argparse
import importlib
import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Idle BLAS threads spin, which would count as CPU time on every side.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

AREAS = sorted(path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*.py"))


def measure(area: str, quick: bool) -> list[dict]:
    return importlib.import_module(f"speed_{area}").run(quick)


def row(case: str, ours: float, peer_name: str, peer: float, unit: str) -> dict:
    """A ratio above 1 is in shigusa's favour, whether the unit is a rate or a cost."""
    ratio = ours / peer if unit.startswith("ESS") else peer / ours
    return {"case": case, "ours": ours, "peer_name": peer_name, "peer": peer, "unit": unit, "ratio": ratio}


def show(rows: list[dict]) -> None:
    for cells in rows:
        print("| {case} | {ours:.3g} | {peer_name} | {peer:.3g} | {unit} | {ratio:.3g} |".format(**cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(AREAS)}")
    parser.add_argument("--quick", action="store_true", help="too short for good figures, but shows that all runs")
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores\n")
    print(f"| case | shigusa | peer | its figure | unit | ratio |\n{'|---' * 6}|")
    for area in arguments.areas or AREAS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            show(pool.submit(measure, area, arguments.quick).result())
