"""How long each run's report takes to write, and how large it is.

python benchmarks/speed_reports.py RUN...
"""

import sys
import tempfile
import time
from pathlib import Path

from shigusa.experiments import load_conversation, load_expressions
from shigusa.experiments.reports import conversation, expressions
from shigusa.experiments.runs import read_record


def main(folders: list[Path]) -> None:
    for folder in folders:
        meeting = read_record(folder)["command"] == "conversation"
        result = (load_conversation if meeting else load_expressions)(folder)
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            page = (conversation if meeting else expressions).write_report(result, Path(scratch) / "report.html")
            print(f"{folder}: {time.perf_counter() - start:.2f} s, {page.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
