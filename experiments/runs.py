"""The run folder: its record, its lock, and results that appear whole or not at all.

`run.json` holds the format version, the command, its overrides, the library versions, the checksums of the inputs
and of the result files, and a status of "running", "failed" or "finished". Results are written to a hidden folder and
moved into place only when all are there, and only a finished run is read.
"""

import contextlib
import contextvars
import dataclasses
import functools
import importlib.metadata
import json
import os
import platform
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydantic
import xarray as xr
import yaml
from filelock import Timeout

from ..features.cache import file_digest
from ..features.errors import InputError
from ..features.locks import locked
from .custody import CHECKPOINTS, CONFIG, RECORD, STAGING, Custody

FORMAT_VERSION = 2
LIBRARIES = ("shigusa", "jax", "numpyro", "numpy", "scipy", "xarray", "arviz", "av", "dlib-bin", "hydra-core")
OVERRIDES: contextvars.ContextVar[tuple[str, ...]] = contextvars.ContextVar("overrides", default=())
"""The command line's own words for this run's settings, by which `compare` names it."""


class AlreadyFinishedError(InputError):
    """The folder holds the finished results of these very settings."""


class Run(NamedTuple):
    files: Path | None
    """Where to write results; None if they are not to be stored."""
    checkpoints: Path | None
    reads: Callable[[Iterable[str | Path]], None] = lambda _: None
    """Call it with inputs that turn up after the run has opened, before working on them."""


@contextlib.contextmanager
def open_run(
    output: str | Path | None,
    command: str,
    settings: Mapping[str, Any],
    *,
    inputs: Iterable[str | Path] = (),
    writes: Iterable[str] = (),
    overwrite: bool = False,
) -> Iterator[Run]:
    """Give a command its folder.

    An unfinished run with the same settings and inputs resumes, and a finished one extends if only `mcmc.draws` has
    grown or gets a new report if only `report` has changed. Any other finished run is replaced only with `overwrite`,
    and only once the new results are complete. Nothing replaces an input, an edited result or a file of the user's.

    Args:
        output: The run folder. None stores nothing.
        command: The command's name.
        settings: Whatever, besides the inputs, decides the results.
        inputs: The files that the run reads. A folder stands for the run in it, or for the runs under it.
        writes: The names of the results, or glob patterns, so that a clash is refused before the work, not after it.
        overwrite: Replace a finished run.
    """
    if output is None:
        yield Run(None, None)
        return
    folder, config = Path(output), describe(settings)
    if folder.is_file():
        raise InputError(f"{folder} is a file, and the output must be a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        earlier = read_record(folder) if os.path.lexists(folder / RECORD) else {}
        custody = Custody(folder, earlier, writes)
        custody.guard(_files(inputs, folder))
        read = _checksums(custody.inputs)
        finished = earlier.get("status") == "finished"
        continues = earlier.get("command") == command and _continues(earlier["config"], config)
        changed = _changed_input(folder, earlier, read) if continues else None
        if finished and not overwrite and (not continues or changed or earlier["config"] == config):
            error = AlreadyFinishedError if continues and not changed else InputError
            since = f" of other inputs: {changed} since" if changed else ""
            raise error(
                f"{folder} already holds a finished run{since}. Choose another folder with -o, or set overwrite=true."
            )
        custody.check()
        staging, checkpoints = folder / STAGING, folder / CHECKPOINTS
        for stale in [staging] if continues and not changed and not overwrite else [staging, checkpoints]:
            shutil.rmtree(stale, ignore_errors=True)
        staging.mkdir()
        record = {"format": FORMAT_VERSION, "command": command, "config": config, "versions": _versions()}
        record |= {"overrides": list(OVERRIDES.get()), "inputs": read, "later_inputs": {}, "started": time.time()}
        unfinished = record | {"status": "running", "files": sorted(custody.owned), "owned": custody.owned}

        def reads(more: Iterable[str | Path]) -> None:
            custody.guard(files := _files(more, folder))
            record["later_inputs"].update(_checksums(files))

        try:
            if not finished:
                _draft(folder, unfinished).replace(folder / RECORD)
            yield Run(staging, checkpoints, reads)
            (staging / CONFIG).write_text(yaml.safe_dump(config, allow_unicode=True, sort_keys=False), "utf-8")
            files = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
            checksums = {name: file_digest(staging / name).hex() for name in files}
            custody.check(files)
            # Whatever needs room on the disk is done before the first earlier result goes.
            for name in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            done = _draft(staging, record | {"status": "finished", "files": files, "sha256": checksums})
            moving = _draft(folder, unfinished | {"sha256": checksums})
        except BaseException as error:
            shutil.rmtree(staging, ignore_errors=True)
            if not finished:
                with contextlib.suppress(OSError):
                    failed = unfinished | {"status": "failed", "error": str(error) or repr(error)}
                    _draft(folder, failed).replace(folder / RECORD)
            raise
        moving.replace(folder / RECORD)
        for name in custody.owned.keys() - files:
            (folder / name).unlink(missing_ok=True)
        for name in files:
            (staging / name).replace(folder / name)
        done.replace(folder / RECORD)
        shutil.rmtree(staging)


def read_record(folder: Path) -> dict[str, Any]:
    """Return a run folder's `run.json`, whatever its status."""
    try:
        record = json.loads((folder / "run.json").read_text("utf-8"))
        newer = record["format"] > FORMAT_VERSION
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(f"{folder} is not a shigusa run: its run.json is missing or is not a run's record.") from None
    if newer:
        raise InputError(f"{folder} was written by a newer shigusa (format {record['format']}). Upgrade to read it.")
    return record


def finished_record(folder: Path, command: str) -> dict[str, Any]:
    """Return the record of a finished run of `command`, or say why the folder is not one."""
    record = read_record(folder)
    if record["command"] != command:
        raise InputError(f"{folder} is a run of `{record['command']}`, not of `{command}`.")
    if record["status"] != "finished":
        raise InputError(f"{folder} did not finish. Run its command again to resume it.")
    return record


def load_tree(path: Path) -> xr.DataTree:
    """Read a stored netCDF file whole, leaving it closed."""
    try:
        with path.open("rb") as file:  # given a path, HDF5 takes a lock that some clusters' disks refuse
            return xr.load_datatree(file, engine="h5netcdf")
    except OSError, ValueError:
        raise InputError(f"{path} is missing or damaged.") from None


def save_tree(data: xr.DataTree | xr.Dataset, path: Path, encoding: Mapping[Any, Any] | None = None) -> None:
    """Write a netCDF file by way of memory, since HDF5 crashes the interpreter when a disk fills under it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with data.to_netcdf(engine="h5netcdf", encoding=encoding) as content, path.open("wb") as file:
        file.write(content)


def describe(value: Any) -> Any:
    """Return settings as plain data, with each object's class or function under `_target_` as in Hydra."""
    if isinstance(value, np.generic) or hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, functools.partial):
        return {"_target_": describe(value.func), **describe(value.keywords)}
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, pydantic.BaseModel):
        names = type(value).model_fields
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:  # a NumPyro distribution names its parameters in `arg_constraints`
        names = getattr(value, "arg_constraints", ())
    return {"_target_": describe(type(value)), **{name: describe(getattr(value, name)) for name in names}}


def plain(config: Any) -> Any:
    """Return described settings without their `_target_` keys, as keyword arguments of their class."""
    if not isinstance(config, dict):
        return config
    return {key: plain(value) for key, value in config.items() if key != "_target_"}


def _continues(earlier: dict[str, Any], config: dict[str, Any]) -> bool:
    """Whether the earlier run's draws are the start of this one's."""
    draws = config.get("mcmc", {}).get("draws")
    if draws is not None and "mcmc" in earlier and draws > (earlier["mcmc"]["draws"] or 0):
        earlier = earlier | {"mcmc": earlier["mcmc"] | {"draws": draws}}
    return earlier | {"report": None} == config | {"report": None}


def _files(inputs: Iterable[str | Path], output: Path) -> list[Path]:
    files = []
    for path in map(Path, inputs):
        if not path.is_dir():
            files.append(path)
            continue
        below = (record for record in sorted(path.rglob(RECORD)) if not record.parent.samefile(output))
        for record in [path / RECORD] if (path / RECORD).exists() else below:
            with contextlib.suppress(InputError):  # the command says what is wrong with it
                files += [record, *(record.parent / name for name in read_record(record.parent).get("files", []))]
    return files


def _checksums(files: Iterable[str | Path]) -> dict[str, str]:
    """Each file's content under its full path, or "" where there is none to read."""
    found = {}
    for path in map(Path, files):
        found[name := str(path.absolute())] = ""
        if path.is_file():
            with contextlib.suppress(InputError):
                found[name] = file_digest(path).hex()
    return found


def _changed_input(folder: Path, earlier: dict[str, Any], now: dict[str, str]) -> str | None:
    """Say how the inputs differ from those of the earlier run, if they do."""
    if "inputs" not in earlier:  # format 1 kept no account of them
        written = (folder / RECORD).stat().st_mtime
        return next((f"{name} has changed" for name in now if now[name] and Path(name).stat().st_mtime > written), None)
    before, after = (
        {Path(name).resolve(): checksum for name, checksum in files.items()}
        for files in (earlier["inputs"] | earlier["later_inputs"], now | _checksums(earlier["later_inputs"]))
    )
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            return f"{path} {'was added' if not before.get(path) else 'has changed' if after.get(path) else 'has gone'}"
    return None


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / ".lock", wait=False))
        except Timeout:
            raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
        yield


def _draft(folder: Path, record: dict[str, Any]) -> Path:
    """Write a record under another name, from which one step moves it into place."""
    draft = folder / f".{RECORD}"
    draft.unlink(missing_ok=True)
    draft.write_text(json.dumps(record, indent=1, ensure_ascii=False), "utf-8", "backslashreplace")
    return draft


def _versions() -> dict[str, str]:
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {"python": platform.python_version()} | {name: dist.version for name, dist in found.items() if dist}
