"""A cache of feature datasets, keyed by file content, settings and the code that computes them."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs
import pydantic_core
import xarray as xr
from filelock import FileLock

from .errors import InputError


def cache_folder() -> Path:
    """Return `$SHIGUSA_CACHE`, or the user's cache folder. It may be deleted whenever nothing is running."""
    return Path(os.environ.get("SHIGUSA_CACHE") or platformdirs.user_cache_dir("shigusa"))


def cached(kind: str, files: Iterable[str | Path], settings: object, compute: Callable[[], xr.Dataset]) -> xr.Dataset:
    """Return `compute()`, from the cache if these files' content has been seen with these settings.

    `settings` is a pydantic model or anything that JSON can hold. The result must not depend on the files' names.
    Jobs that want the same entry wait for the one that computes it, and a damaged entry is computed again.
    """
    key = hashlib.sha256(b"".join([_code_digest(), pydantic_core.to_json(settings), *map(file_digest, files)]))
    entry = cache_folder() / "features" / kind / key.hexdigest()
    # Landmarks are personal data, so other users of the machine may not read them.
    entry.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
    entry.parent.mkdir(exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        checksum = entry.with_suffix(".sha256")
        if not (entry.exists() and checksum.exists() and checksum.read_bytes() == file_digest(entry)):
            _store(compute(), entry)
            checksum.write_bytes(file_digest(entry))
        # A first call reads back what it stored, so that it returns exactly what later calls will.
        with entry.open("rb") as file:
            return xr.load_dataset(file, engine="h5netcdf")


def _store(data: xr.Dataset, entry: Path) -> None:
    with entry.open("w+b") as file:  # given a path, HDF5 takes a lock that some clusters' disks refuse
        data.to_netcdf(file, engine="h5netcdf")


def file_digest(path: str | Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


@functools.cache
def _code_digest() -> bytes:
    sources = (path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".npz"))
    return b"".join(map(file_digest, sorted(sources)))
