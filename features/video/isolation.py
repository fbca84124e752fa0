"""Work on a video in another process, where a crash of the decoder costs only that video."""

import os
import pkgutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import InputError

_IDLE_S = 30  # a worker that has loaded dlib's models is kept this long for the next video
_idle: list[Any] = []
_busy: set[Any] = set()


def call_apart(function: str, path: str | Path, *arguments: object) -> Any:
    """Call `module:function` on a video. Threads may do so at once, and each gets a process of its own."""
    from joblib.externals.loky import ProcessPoolExecutor  # unlike Python's, it does not run the user's script again

    try:
        worker = _idle.pop()
    except IndexError:
        worker = ProcessPoolExecutor(1, timeout=_IDLE_S, initializer=_start, env={"OPENBLAS_NUM_THREADS": "1"})
    _busy.add(worker)
    try:
        result = worker.submit(_call, Path.cwd(), dict(os.environ), function, path, *arguments).result()
    except InputError:
        _idle.append(worker)
        raise
    except BaseException as error:
        worker.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise InputError(f"{path}: the decoder crashed on it, or ran out of memory. Re-encode it.") from None
        raise
    finally:
        _busy.discard(worker)
    _idle.append(worker)
    return result


def side_by_side[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `work` of each item in order, from a thread for each core. An error ends the others' `call_apart`."""
    import joblib

    threads = ThreadPoolExecutor(cores := joblib.cpu_count())
    try:
        yield from threads.map(work, items, buffersize=16 * cores)
    except BaseException:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(_busy):
            worker.shutdown(kill_workers=True)
        raise
    threads.shutdown()


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the caller ends this process
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a killed process would leave behind


def _call(folder: Path, environment: dict[str, str], function: str, *arguments: object) -> Any:
    os.chdir(folder)
    os.environ.update(environment)
    return pkgutil.resolve_name(function)(*arguments)
