"""Many meetings as one run: an ordinary run of each under `meetings/`, and tables of them all."""

import functools
import json
import logging
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr

from ...features.errors import InputError
from ...features.meeting.finding import Found, find_meetings
from ...inference.errors import SamplerError
from ..custody import RECORD, Custody
from ..reports.conversation import write_report
from ..runs import AlreadyFinishedError, describe, open_run, read_record, save_tree
from ..tables import write_table
from .results import coverage, table_group
from .single import Settings, analyse_meeting
from .stored import INDEX, load_conversation, posterior_checksum, with_meetings
from .summaries import summary_tables

log = logging.getLogger(__name__)

COLUMNS = ["meeting", "status", "reason", "file", "folder", "people", "duration_s", "covered_s", "converged"]
COLUMNS += ["seating_ok", "warnings"]
# Each length of meeting has its own compiled code, which a long study would otherwise pile up.
FORGET_COMPILED_EVERY = 10


def analyse_meetings(
    paths: list[str | Path], settings: Settings, output: str | Path | None, overwrite: bool
) -> xr.DataTree:
    """Analyse each meeting that is not finished yet. One that fails is listed with its reason."""
    earlier = read_record(Path(output)) if output and (Path(output) / RECORD).exists() else {}
    called = {Path(path): name for name, path in earlier.get("config", {}).get("meetings", {}).items()}
    found = find_meetings(paths, called)
    config = {"meetings": {each.name: each.path for each in found if each.file}} | settings._asdict()
    goes_on = _goes_on(earlier, describe(config))
    if output and not (goes_on or overwrite):
        _refuse_finished(Path(output))
    inputs = [path for each in found for path in [each.path, *(each.file.files() if each.file else [])]]
    writes = ["people.csv", "meetings.csv", "coverage.csv", "scores.csv", "report.html", "figures/*.svg", INDEX]
    # Under new settings, `overwrite` keeps the meetings that have them already, so that it can be resumed too.
    afresh = overwrite and goes_on and earlier["status"] == "finished"
    rows, parts, names = [], {}, list(config["meetings"])
    with open_run(output, "conversation", config, inputs=inputs, writes=writes, overwrite=overwrite or goes_on) as run:
        for each in found:
            row: dict[str, Any] = {"meeting": each.name, "file": str(each.path), "folder": ""}
            key, outcome = _folder_name(each.name), each.reason
            if each.file:
                log.info("Meeting %d of %d: %s", names.index(each.name) + 1, len(names), each.name)
                folder = Path(output, "meetings", key) if output else None
                outcome = _or_reason(functools.partial(_run, each, settings, folder, inputs, afresh))
            if isinstance(outcome, str):
                rows.append(row | {"status": "duplicate" if each.duplicate else "failed", "reason": outcome})
                if not each.duplicate:
                    log.warning("%s failed, and the others go on: %s", each.name, outcome)
                continue
            parts[key] = outcome
            rows.append(row | {"status": "finished", "reason": "", "folder": f"meetings/{key}"} | _facts(outcome))
            if len(parts) % FORGET_COMPILED_EVERY == 0:
                jax.clear_caches()
        table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[5:], float))
        if not parts:
            raise InputError(f"No meeting could be analysed. The first: {table['reason'].iloc[0]}")
        index = xr.DataTree.from_dict({"files": table_group(table)})
        index.attrs = _attrs(list(parts.values())) | {"settings": json.dumps(describe(config))}
        result = with_meetings(index, parts)
        if run.files and output:
            index.attrs["checksums"] = json.dumps({k: posterior_checksum(Path(output, "meetings", k)) for k in parts})
            save_tree(index, run.files / INDEX)
            for name, summary in summary_tables(result).items():
                write_table(summary, run.files / f"{name}.csv")
            write_report(result, run.files / "report.html")
        _tell(table)
    return result


def _goes_on(earlier: dict[str, Any], config: dict[str, Any]) -> bool:
    """Whether the folder holds this very study, though meetings may have been added, mended or taken out since."""
    before = earlier.get("config", {})
    if earlier.get("command") != "conversation" or "meetings" not in before:
        return False
    common = before["meetings"].keys() & config["meetings"].keys()
    if config["mcmc"].get("draws") and config["mcmc"]["draws"] > (before["mcmc"].get("draws") or 0):
        before = before | {"mcmc": before["mcmc"] | {"draws": config["mcmc"]["draws"]}}
    free = {"meetings": None, "report": None}
    same_files = bool(common) and all(before["meetings"][name] == config["meetings"][name] for name in common)
    return same_files and before | free == config | free


def _refuse_finished(output: Path) -> None:
    for record in output.glob(f"meetings/*/{RECORD}"):
        if read_record(record.parent)["status"] == "finished":
            raise InputError(
                f"{output} already holds finished meetings, with other settings or files. "
                "Choose another folder with -o, or set overwrite=true."
            )


def _or_reason(analyse: Callable[[], xr.DataTree]) -> xr.DataTree | str:
    try:
        return analyse()
    except (InputError, SamplerError, PermissionError) as error:
        return str(error)
    except OSError:  # a full disk would fail every other meeting too
        raise
    except Exception as error:
        log.exception("The analysis met an error that it does not know.")
        return f"{type(error).__name__}: {error}"


def _run(meeting: Found, settings: Settings, folder: Path | None, inputs: list[Path], afresh: bool) -> xr.DataTree:
    """One meeting's result: as it is stored, if its settings and inputs are the same, and otherwise a new one."""
    assert meeting.file
    arguments = meeting.name, meeting.path, meeting.file, settings, folder
    if folder is None or not (folder / RECORD).exists():
        return analyse_meeting(*arguments, False)
    record = read_record(folder)
    finished = record["status"] == "finished"
    try:
        if finished and not afresh:
            return analyse_meeting(*arguments, False)
    except AlreadyFinishedError:
        log.info("It is finished already.")
        return load_conversation(folder)
    except InputError:
        log.info("Its files or settings have changed, so it is analysed again.")
    Custody(folder, record, []).guard(inputs)  # another meeting may read one of its results
    return analyse_meeting(*arguments, finished)


def _folder_name(name: str) -> str:
    """The name where every file system allows it, and otherwise what is left of it with a checksum."""
    safe = re.sub(r"[^\w.-]+", "_", name).strip(".")[:60]
    return name if safe == name else f"{safe}-{zlib.crc32(name.encode(errors='replace')):08x}"


def _facts(result: xr.DataTree) -> dict[str, float]:
    known, step_s = coverage(result), result.attrs["step_s"]
    return {
        "people": known.sizes["person"],
        "duration_s": step_s * known.sizes["time"],
        "covered_s": step_s * float(known["covered"].sum()),
        "converged": result.attrs["converged"],
        "seating_ok": result.attrs.get("seating_ok", np.nan),
        "warnings": len(result.attrs["notes"].splitlines()),
    }


def _attrs(parts: list[xr.DataTree]) -> dict[str, Any]:
    """The worst of the diagnostics, and the mean of each score, which a sweep can take as its objective."""
    figures = pd.DataFrame([part.attrs for part in parts])
    worst = {"converged": figures["converged"].min(), "rhat": figures["rhat"].max(), "ess": figures["ess"].min()}
    return worst | {name: figures[name].mean() for name in figures if str(name).endswith("_accuracy")}


def _tell(table: pd.DataFrame) -> None:
    status = table["status"].to_numpy()
    log.info("%d of %d meetings are finished.", (status == "finished").sum(), (status != "duplicate").sum())
    for file, reason in table.loc[status == "duplicate", ["file", "reason"]].to_numpy():
        log.warning("%s is not counted: it is %s.", file, reason)
    if "duplicate" in status:
        log.warning("To use another of a meeting's files, name the files instead of their folder.")
    troubles = {
        "The chains have not converged for %s.": table["converged"] == 0,
        "The seating order is in doubt for %s.": table["seating_ok"] == 0,
        "Failed, and in none of the tables: %s. Mend them and run the same command again.": status == "failed",
    }
    for message, rows in troubles.items():
        if names := ", ".join(table.loc[rows, "meeting"]):
            log.warning(message, names)
