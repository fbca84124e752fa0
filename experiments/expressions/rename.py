"""Give a finished run's movements a user's own names, and merge those that get the same one."""

import json
from pathlib import Path

import numpy as np
import xarray as xr

from ...features.errors import InputError
from ...features.tables import read_table
from ..reports.expressions import ExpressionReport
from ..runs import describe, finished_record, open_run, plain
from .results import assemble, load_expressions
from .saving import WRITES, save

MAX_NAME = 200


def rename_movements(
    run: str | Path, names: str | Path, *, output: str | Path | None = None, overwrite: bool = False
) -> xr.DataTree:
    """Return the expressions run in `run` under new names, without sampling again.

    `names` is a CSV file with the columns `movement` and `name`. A movement that it does not list, or whose `name` is
    empty, keeps its own. The result is an expressions run like any other, with a report as private as the first's.
    """
    config = finished_record(Path(run), "expressions")["config"]
    stored = load_expressions(run)
    parts = stored["parts"].to_dataset()
    chosen = _read_names(Path(names), list(dict.fromkeys(map(str, parts["movement"].values))))
    parts["movement"] = "part", np.array([chosen[name] for name in parts["movement"].values], str)
    settings = config | {"renamed": {"run": Path(run).resolve(), "names": chosen}}
    with open_run(output, "expressions", settings, inputs=[run, names], writes=WRITES, overwrite=overwrite) as new:
        windows, basis, replication = (stored[name].to_dataset() for name in ("windows", "basis", "replication"))
        attrs = {**stored.attrs, "settings": json.dumps(describe(settings))}
        if (merged := len(chosen) - len(set(chosen.values()))) > 0:
            attrs["replication"] += f" Merging then left {len(chosen) - merged}."
        posteriors = {str(name): tree.copy() for name, tree in stored["posterior"].children.items()}
        result = assemble(windows, parts, basis, replication, posteriors, attrs)
        if new.files and output:
            save(result, new.files, Path(output), ExpressionReport(**plain(config["report"])))
    return result


def _read_names(path: Path, movements: list[str]) -> dict[str, str]:
    """Each movement's new name. Names that differ only in case or spacing are one, spelt as it first appears."""
    rows = read_table(path, {"movement": "text", "name": "text"})
    known, chosen = {_key(name): name for name in movements}, {}
    for line, old, new in zip(rows.index, rows["movement"], rows["name"], strict=True):
        if _key(old) not in known:
            listed = "; ".join(movements) or "none"
            raise InputError(f"{path}, line {line}: the run has no movement named {old!r}. It has: {listed}.")
        if len(new) > MAX_NAME:
            raise InputError(f"{path}, line {line}: a name has at most {MAX_NAME} characters.")
        if _key(chosen.setdefault(known[_key(old)], new)) != _key(new):
            raise InputError(f"{path}, line {line}: {old!r} was already given another name.")
    spelling: dict[str, str] = {}
    for name in [*chosen.values(), *movements]:
        spelling.setdefault(_key(name), name)
    return {name: spelling[_key(chosen.get(name) or name)] for name in movements}


def _key(name: str) -> str:
    # Tables are written with an apostrophe before a name that a spreadsheet would run.
    return " ".join(name.removeprefix("'").casefold().split())
