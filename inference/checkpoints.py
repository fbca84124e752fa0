"""One chain's progress on disk, so that a killed run resumes and a finished one extends.

`state.npz` holds the kernel's state, the running sums and the number of steps done. Draws are appended as
`draws-<first step>.npz`, so saving costs the same however long the chain is. The state is written last: draws
beyond it are from a killed run and are replaced.
"""

import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend import core

from .errors import SamplerError

type Draws = dict[str, np.ndarray]


def fingerprint(step: jax.stages.Traced, inputs: Any) -> str:
    """Return a digest of a traced step, which holds the model's code and constants, and of every array given to it."""
    digest = hashlib.sha256(step.lower().as_text().encode())
    for array in (*jax.tree.leaves(inputs), *_constants(step.jaxpr)):
        digest.update(np.asarray(jax.random.key_data(array) if _is_key(array) else array).tobytes())
    return digest.hexdigest()


def _constants(jaxpr: core.Jaxpr) -> Iterator[Any]:
    """The arrays that the traced code closed over. The program's text leaves them out."""
    yield from jaxpr.consts
    for inner in core.subjaxprs(jaxpr):
        yield from _constants(inner)


class Checkpoint:
    def __init__(self, folder: Path, inputs: str) -> None:
        self.folder, self.inputs = folder, inputs
        self.steps = self.parts = 0

    def load[Carry](self, fresh: Carry) -> tuple[int, Carry, list[Draws]]:
        """Return the steps done, the carry (shaped like `fresh`) and the draws so far."""
        if not (self.folder / "state.npz").exists():
            return 0, fresh, []
        stored = self._read(self.folder / "state.npz")
        leaves, structure = jax.tree.flatten(fresh)
        if stored["inputs"] != self.inputs or len(stored) != len(leaves) + 2:
            raise SamplerError(
                f"{self.folder} was sampled from other data or settings, or the code of the model or its prior has "
                "changed since. Choose another folder, or set overwrite=true."
            )
        restored = [_restore(stored[f"leaf{index}"], leaf) for index, leaf in enumerate(leaves)]
        self.steps = int(stored["steps"])
        files = [path for path in sorted(self.folder.glob("draws-*.npz")) if path.name < self._draws_name()]
        self.parts = len(files)
        return self.steps, structure.unflatten(restored), [self._read(path) for path in files]

    def save(self, steps: int, carry: Any, parts: list[Draws]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if new := parts[self.parts :]:
            self._write(self._draws_name(), {name: np.concatenate([part[name] for part in new]) for name in new[0]})
        leaves = {
            f"leaf{index}": jax.random.key_data(leaf) if _is_key(leaf) else leaf
            for index, leaf in enumerate(jax.tree.leaves(carry))
        }
        self._write("state.npz", {"inputs": self.inputs, "steps": steps, **leaves})
        self.steps, self.parts = steps, len(parts)

    def _draws_name(self) -> str:
        return f"draws-{self.steps:09}.npz"

    def _write(self, name: str, arrays: dict[str, Any]) -> None:
        partial = self.folder / "partial.npz"
        np.savez(partial, allow_pickle=False, **arrays)
        partial.replace(self.folder / name)

    def _read(self, path: Path) -> Draws:
        try:
            with np.load(path, allow_pickle=False) as file:
                return dict(file)
        except ValueError, EOFError, zipfile.BadZipFile:
            raise SamplerError(f"{path} is damaged. Set overwrite=true to sample afresh.") from None


def _is_key(leaf: jax.Array) -> bool:
    return isinstance(leaf, jax.Array) and jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _restore(stored: np.ndarray, like: jax.Array) -> jax.Array:
    array = jax.device_put(stored)
    return jax.random.wrap_key_data(array, impl=jax.random.key_impl(like)) if _is_key(like) else array
