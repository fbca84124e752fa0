"""What a run may touch in its folder: only files that a run wrote there, unchanged since, and that it does not read."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from ..features.cache import file_digest
from ..features.errors import InputError

RECORD, CONFIG = "run.json", "config.yaml"
STAGING, CHECKPOINTS = ".partial", ".checkpoints"


class Custody:
    """Guards a run's inputs and the user's files against the run that writes to `folder`."""

    def __init__(self, folder: Path, earlier: Mapping[str, Any], writes: Iterable[str]) -> None:
        self.folder, self.writes = folder, [CONFIG, *writes]
        self.inputs: list[Path] = []
        # A run that was stopped while it moved its results in leaves each file as it was before, or as it is after.
        self.owned: dict[str, list[str]] = {}
        for name, checksums in [*earlier.get("sha256", {}).items(), *earlier.get("owned", {}).items()]:
            if not PurePath(name).anchor and ".." not in PurePath(name).parts:
                self.owned.setdefault(name, []).extend([checksums] if isinstance(checksums, str) else checksums)

    def guard(self, inputs: Iterable[Path]) -> None:
        """Add inputs, and refuse any that the run might replace or delete."""
        self.inputs += inputs
        patterns = [name for name in self.writes if "*" in name]
        matches = [path.relative_to(self.folder) for pattern in patterns for path in self.folder.glob(pattern)]
        scratch = [
            path.relative_to(self.folder) for name in (STAGING, CHECKPOINTS) for path in (self.folder / name).rglob("*")
        ]
        self._refuse_inputs([RECORD, *self.writes, *self.owned, *matches, *scratch])

    def check(self, names: Iterable[str] | None = None) -> None:
        """Refuse to write `names`, by default those that are known beforehand, or to delete the earlier results."""
        names = [name for name in self.writes if "*" not in name] if names is None else list(names)
        self._refuse_inputs([*names, *self.owned])
        for name, checksums in self.owned.items():
            path = self.folder / name
            if os.path.lexists(path) and (
                path.is_symlink() or not path.is_file() or file_digest(path).hex() not in checksums
            ):
                raise InputError(
                    f"{path} has been edited, and this run would replace it. "
                    "Rename or delete it first, or choose another folder with -o."
                )
        for name in names:
            parents = [self.folder / parent for parent in PurePath(name).parents[:-1]]
            blocked = [path for path in parents if os.path.lexists(path) and not path.is_dir()]
            if name not in self.owned and os.path.lexists(self.folder / name):
                blocked.append(self.folder / name)
            if blocked:
                raise InputError(
                    f"{blocked[0]} exists, and this run would replace it. "
                    "Rename or delete it first, or choose another folder with -o."
                )

    def _refuse_inputs(self, names: Iterable[str | PurePath]) -> None:
        at_risk = {_identity(self.folder / name): self.folder / name for name in names}
        for path in self.inputs if at_risk.keys() - {None} else ():
            if (identity := _identity(path)) and identity in at_risk:
                alias = "" if at_risk[identity].absolute() == path.absolute() else f" as {at_risk[identity]}"
                raise InputError(
                    f"{path} is an input of this run, which would replace it{alias}. Choose another folder with -o."
                )


def _identity(path: Path) -> tuple[int, int] | Path | None:
    """The same for every path and link that leads to one file. Some network disks number no files."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
