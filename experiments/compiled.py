"""JAX's cache of compiled code: on for the command line, and mended when an entry is damaged."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from compression import zstd
from pathlib import Path
from typing import Any

from ..features.cache import cache_folder

_FAULT = r"Error (?:reading|writing) persistent compilation cache entry for '([^']*)'"


@contextlib.contextmanager
def compilation_cache() -> Iterator[None]:
    """JAX compiles afresh when it cannot read an entry, but never replaces the entry. So this deletes it."""
    # JAX reads these when it is first imported. The user's own values win.
    folder = Path(os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "jax")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show = warnings.showwarning

    def mend(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
        if not (fault := re.match(_FAULT, str(message))):
            return show(message, *arguments, **keywords)
        for entry in folder.glob(f"{fault[1]}-*-cache"):
            with contextlib.suppress(OSError):
                try:
                    zstd.decompress(entry.read_bytes())
                except zstd.ZstdError:
                    entry.unlink()

    warnings.filterwarnings("always", _FAULT)
    warnings.showwarning = mend
    try:
        yield
    finally:
        warnings.showwarning = show
