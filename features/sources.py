"""A digest of the code behind a function, which changes only when what it computes might."""

import ast
import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path

# These decide where and whether something is computed, and never what.
PLUMBING = frozenset(
    Path(__file__).parent / name for name in ("cache.py", "errors.py", "locks.py", "sources.py", "video/isolation.py")
)
_CALLED_APART = re.compile(r"\.(\w+):\w+")


def code_digest(function: Callable[..., object]) -> bytes:
    """Cover the function's module, all that it imports relatively or calls apart, and the data files that they name.

    Comments, docstrings and layout do not count.
    """
    while isinstance(function, functools.partial):
        function = function.func
    return _digest(Path(inspect.getfile(function)))


@functools.cache
def _digest(start: Path) -> bytes:
    contents: dict[Path, bytes] = {}
    waiting = [start]
    while waiting:
        path = waiting.pop()
        if path in contents or path in PLUMBING or not path.is_file():
            continue
        if path.suffix != ".py":
            contents[path] = path.read_bytes()
            continue
        tree = ast.parse(path.read_bytes(), optimize=2)  # which drops the docstrings
        contents[path] = ast.dump(tree).encode()
        beside = {file.name for file in path.parent.iterdir()}
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                waiting += [source.with_suffix(".py"), *(source / f"{name.name}.py" for name in node.names)]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in beside:
                waiting.append(path.with_name(node.value))
            elif isinstance(node, ast.Constant) and (called := _CALLED_APART.fullmatch(str(node.value))):
                waiting.append(path.with_name(f"{called[1]}.py"))
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(content).digest() for content in contents.values()))).digest()
