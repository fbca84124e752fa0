"""A cache of feature datasets, keyed by file content, settings and the code that computes them."""

import contextlib
import hashlib
import io
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs
import pydantic_core
import xarray as xr

from .errors import InputError
from .locks import locked
from .sources import code_digest

logger = logging.getLogger(__name__)

_CHECKSUM_BYTES = 32
_SETTLED_S = 5  # a file that was written this recently could change again under the same timestamp
_digests: dict[tuple[object, ...], bytes] = {}


def cache_folder() -> Path:
    """Return `$SHIGUSA_CACHE`, or the user's cache folder. It may be deleted whenever nothing is running."""
    return Path(os.environ.get("SHIGUSA_CACHE") or platformdirs.user_cache_dir("shigusa"))


def cached(kind: str, files: Iterable[str | Path], settings: object, compute: Callable[[], xr.Dataset]) -> xr.Dataset:
    """Return `compute()`, from the cache if these files' content has been seen with these settings and this code.

    The code is the module that defines `compute`, and the package's modules that it imports, directly or not.
    `settings` is a pydantic model or anything that JSON can hold. The result must not depend on the files' names.
    Jobs that want the same entry wait for the one that computes it, and a damaged entry is computed again.
    """
    key = hashlib.sha256(b"".join([code_digest(compute), pydantic_core.to_json(settings), *map(file_digest, files)]))
    entry = cache_folder() / "features" / kind / key.hexdigest()
    if (content := _read(entry)) is None:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # `_write` tells of a cache that cannot be written
                # Landmarks are personal data, so other users of the machine may not read them.
                entry.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
                entry.parent.mkdir(exist_ok=True)
                stack.enter_context(locked(entry.with_suffix(".lock"), wait=True))
            if (content := _read(entry)) is None:
                content = bytes(compute().to_netcdf(engine="h5netcdf"))
                _write(entry, content)
    # A first call reads what it stored, so that it returns exactly what later calls will.
    return xr.load_dataset(io.BytesIO(content), engine="h5netcdf")


def _read(entry: Path) -> bytes | None:
    try:
        with entry.open("rb") as file:
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return content if hashlib.sha256(content).digest() == checksum else None


def _write(entry: Path, content: bytes) -> None:
    draft = entry.with_suffix(f".{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.writelines([hashlib.sha256(content).digest(), content])
        draft.replace(entry)
    except OSError as error:
        logger.warning("Nothing could be cached in %s: %s.", cache_folder(), error.strerror)
        with contextlib.suppress(OSError):
            draft.unlink()


def file_digest(path: str | Path) -> bytes:
    """The SHA-256 of a file. One that has not changed is read once, however many parts of a run ask."""
    try:
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
            key = Path(path).absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            digest = _digests.get(key) or hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    if time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_S:
        _digests[key] = digest
    return digest
