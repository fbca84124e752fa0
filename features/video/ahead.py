"""Reading ahead: the next items are made on another thread while the caller works on this one."""

import contextlib
import queue
import threading
from collections.abc import Generator, Iterator

from threadpoolctl import threadpool_limits


def read_ahead[Item](items: Generator[Item], depth: int) -> Generator[Item]:
    """Yield the items in order, with up to `depth` of them waiting. An error in making one is raised here."""
    ready: queue.Queue[tuple[Item] | Exception | None] = queue.Queue(depth)
    stop = threading.Event()

    def make() -> None:
        try:
            with contextlib.closing(items):
                for item in items:
                    ready.put((item,))
                    if stop.is_set():
                        return
            ready.put(None)
        except Exception as error:
            ready.put(error)

    thread = threading.Thread(target=make, daemon=True)
    thread.start()
    try:
        while isinstance(message := ready.get(), tuple):
            yield message[0]
        if message is not None:
            raise message
    finally:
        stop.set()
        with contextlib.suppress(queue.Empty):  # make room, so that the thread can reach its end
            while True:
                ready.get_nowait()
        thread.join(timeout=5)


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Keep OpenCV and BLAS on the caller's thread. On work this small, their threads only wait for the decoder's."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(before)
