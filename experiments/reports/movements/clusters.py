"""Each movement of an expression result: what it looks like, and which windows are typical of it."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from ....features.errors import InputError
from ...expressions.results import table
from ..page import records
from .face import Face

POOLED = "all"


class Movement(NamedTuple):
    """`row` is its row of clusters.csv, and `shift` what it does to the face at sign +1.

    `windows` come most typical first, and `likeness` is the cosine between each one's change and `shift`, which is
    negative for a window that shows the reverse.
    """

    row: dict[str, Any]
    shift: Face
    windows: Int[np.ndarray, " window"]
    likeness: Float[np.ndarray, " window"]

    @property
    def name(self) -> str:
        return self.row["movement"]

    @property
    def key(self) -> str:
        """For anchors and file names, which a user's own name for the movement could break."""
        return f"{self.row['stratum']}-{self.row['cluster']}"


def find_movements(result: xr.DataTree) -> list[Movement]:
    """Every movement, in the order of clusters.csv. Where that goes by strata, the largest come first instead."""
    rows, windows = records(table(result, "clusters")), table(result, "windows")
    if not rows:
        return []
    change = result["windows"]["after"].to_numpy() - start_faces(result)
    names, probability = windows["movement"].to_numpy(), windows["probability"].to_numpy()
    movements = []
    for row, shift in zip(rows, result["movements"]["displacement"].to_numpy(), strict=True):
        members = np.flatnonzero(names == row["movement"])
        own = change[members].reshape(len(members), shift.size)
        likeness = own @ shift.ravel() / np.maximum(np.linalg.norm(own, axis=1) * np.linalg.norm(shift), 1e-12)
        order = np.argsort(-np.abs(likeness) * probability[members], kind="stable")
        movements.append(Movement(row, shift, members[order], likeness[order]))
    return movements if rows[0]["stratum"] == POOLED else sorted(movements, key=lambda found: -found.row["size"])


def find_movement(result: xr.DataTree, stratum: str, cluster: int) -> Movement:
    """Where movements span the strata, `cluster` alone says which."""
    for movement in find_movements(result):
        if movement.row["cluster"] == cluster and movement.row["stratum"] in (stratum, POOLED):
            return movement
    raise InputError(f"The result has no cluster {cluster} in the stratum {stratum}.")


def clusters_shapes(result: xr.DataTree) -> bool:
    """Whether the run grouped the shapes of faces, the paper's baseline, and not their movements."""
    return result["basis"].attrs["representation"] == "landmarks"


def start_faces(result: xr.DataTree) -> Float[np.ndarray, "window 68 2"]:
    """What each window's last face is measured from."""
    before = result["windows"]["before"].to_numpy()
    return np.broadcast_to(result["movements"]["shape"], before.shape) if clusters_shapes(result) else before
