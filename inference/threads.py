"""Work across cores that stops promptly, at every level of nesting, on an error or Ctrl-C."""

import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed

_current = threading.local()


def concurrently[Item, Result](work: Callable[[Item], Result], items: Collection[Item]) -> list[Result]:
    """Return `work` of each item, in order. Long work should call `stop_if_cancelled` now and then."""
    stop = getattr(_current, "stop", threading.Event())

    def run(item: Item) -> Result:
        _current.stop = stop
        stop_if_cancelled()
        return work(item)

    with ThreadPoolExecutor(min(len(items), os.cpu_count() or 1)) as pool:
        try:
            futures = [pool.submit(run, item) for item in items]
            for future in as_completed(futures):
                if not isinstance(future.exception(), CancelledError):  # the cause is still to come
                    future.result()
        except BaseException:
            stop.set()
            raise
    return [future.result() for future in futures]


def stop_if_cancelled() -> None:
    if _current.stop.is_set():
        raise CancelledError
