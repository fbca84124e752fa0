"""File locks that do without, on a shared disk that refuses them."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

REFUSALS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextlib.contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold the lock at `path`. Without `wait`, raise `filelock.Timeout` if another process holds it."""
    lock = FileLock(path)
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except NotImplementedError:
        pass
    except OSError as error:
        if error.errno not in REFUSALS:
            raise
    try:
        yield
    finally:
        lock.release()
