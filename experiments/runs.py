"""The run folder: its record, its lock, and results that appear whole or not at all.

`run.json` holds the format version, the command, its overrides, the library versions, the result files with their
checksums, and a status of "running", "failed" or "finished". Results are written to a hidden folder and moved into
place only when all are there, and only a finished run is read.
"""

import contextlib
import contextvars
import dataclasses
import functools
import importlib.metadata
import json
import platform
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydantic
import xarray as xr
import yaml
from filelock import FileLock, Timeout

from ..features.cache import file_digest
from ..features.errors import InputError

FORMAT_VERSION = 1
LIBRARIES = ("shigusa", "jax", "numpyro", "numpy", "scipy", "xarray", "arviz", "av", "dlib-bin", "hydra-core")
OVERRIDES: contextvars.ContextVar[tuple[str, ...]] = contextvars.ContextVar("overrides", default=())
"""The command line's own words for this run's settings, by which `compare` names it."""


class AlreadyFinishedError(InputError):
    """The folder holds the finished results of these very settings."""


class Run(NamedTuple):
    files: Path | None
    """Where to write results; None if they are not to be stored."""
    checkpoints: Path | None


@contextlib.contextmanager
def open_run(
    output: str | Path | None, command: str, settings: Mapping[str, Any], *, overwrite: bool = False
) -> Iterator[Run]:
    """Give a command its folder.

    An unfinished run with the same settings resumes, and a finished one extends if only `mcmc.draws` has grown
    or gets a new report if only `report` has changed, unless one of its files has been edited.
    Any other finished run is replaced only with `overwrite`, and only once the new results are complete.
    """
    if output is None:
        yield Run(None, None)
        return
    folder, config = Path(output), describe(settings)
    if folder.is_file():
        raise InputError(f"{folder} is a file, and the output must be a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        earlier = read_record(folder) if (folder / "run.json").exists() else {}
        finished = earlier.get("status") == "finished"
        continues = earlier.get("command") == command and _continues(earlier["config"], config)
        if finished and not overwrite and (not continues or earlier["config"] == config):
            error = AlreadyFinishedError if continues else InputError
            raise error(f"{folder} already holds a finished run. Choose another folder with -o, or set overwrite=true.")
        protected = {} if overwrite else earlier.get("sha256", {})
        _refuse_edits(folder, protected)
        staging, checkpoints = folder / ".partial", folder / ".checkpoints"
        for stale in [staging] if continues and not overwrite else [staging, checkpoints]:
            shutil.rmtree(stale, ignore_errors=True)
        staging.mkdir()
        record = {"format": FORMAT_VERSION, "command": command, "config": config, "versions": _versions()}
        record["overrides"] = list(OVERRIDES.get())
        owned = earlier.get("files", [])
        if not finished:
            _write_record(folder, record | {"status": "running", "files": owned})
        try:
            yield Run(staging, checkpoints)
            (staging / "config.yaml").write_text(yaml.safe_dump(config, allow_unicode=True, sort_keys=False), "utf-8")
            files = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
            if not overwrite and (clashes := [n for n in files if n not in owned and (folder / n).exists()]):
                raise InputError(f"{folder / clashes[0]} exists. Choose another folder with -o, or set overwrite=true.")
            _refuse_edits(folder, protected)
            checksums = {name: file_digest(staging / name).hex() for name in files}
        except BaseException as error:
            shutil.rmtree(staging)
            if not finished:
                _write_record(folder, record | {"status": "failed", "files": owned, "error": str(error) or repr(error)})
            raise
        _write_record(folder, record | {"status": "running", "files": sorted({*owned, *files})})
        for path in folder.rglob("*"):
            if path.relative_to(folder).as_posix() in owned:
                path.unlink()
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
        shutil.rmtree(staging)
        _write_record(folder, record | {"status": "finished", "files": files, "sha256": checksums})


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
        return xr.load_datatree(path, engine="h5netcdf")
    except OSError, ValueError:
        raise InputError(f"{path} is missing or damaged.") from None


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


def _refuse_edits(folder: Path, checksums: Mapping[str, str]) -> None:
    for name, checksum in checksums.items():
        if (folder / name).is_file() and file_digest(folder / name).hex() != checksum:
            raise InputError(f"{folder / name} has been edited, and this run would replace it. Rename it first.")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    partial = folder / ".run.json"
    partial.write_text(json.dumps(record, indent=1, ensure_ascii=False), "utf-8")
    partial.replace(folder / "run.json")


def _versions() -> dict[str, str]:
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {"python": platform.python_version()} | {name: dist.version for name, dist in found.items() if dist}
