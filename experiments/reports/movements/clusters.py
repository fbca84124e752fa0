"""Each movement of an expression result: what it looks like, and which windows are typical of it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Int

from ....features.errors import InputError
from ....features.expression.settings import POOLED
from ...expressions.results import table
from ..page import records
from .face import Face

# Typical windows are chosen among at most this many of a movement.
MOST_CANDIDATES = 20_000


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


def movement_index(result: xr.DataTree) -> Int[np.ndarray, " window"]:
    """Each window's row of clusters.csv, or -1 for none."""
    codes, names = pd.factorize(result["windows"]["movement"].to_numpy())
    return pd.Index(result["clusters"]["movement"].to_numpy()).get_indexer(names)[codes]


def movement_rows(result: xr.DataTree) -> pd.DataFrame:
    """clusters.csv, ranked. Where that goes by strata, the largest come first instead."""
    rows = table(result, "clusters")
    return rows if set(rows["stratum"]) <= {POOLED} else rows.sort_values("size", ascending=False, kind="stable")


def find_movements(result: xr.DataTree) -> list[Movement]:
    rows, windows, index, movements = movement_rows(result), result["windows"], movement_index(result), []
    for position, row in zip(rows.index, records(rows), strict=True):
        shift, members = result["movements"]["displacement"].to_numpy()[position], np.flatnonzero(index == position)
        members = members[:: len(members) // MOST_CANDIDATES + 1]
        if (ends := end_faces(result, members)) is None:
            likeness = windows["sign"].to_numpy()[members].astype(float)
        else:
            own = (ends[1] - ends[0]).reshape(len(members), shift.size)
            likeness = own @ shift.ravel() / np.maximum(np.linalg.norm(own, axis=1) * np.linalg.norm(shift), 1e-12)
        order = np.argsort(-np.abs(likeness) * windows["probability"].to_numpy()[members], kind="stable")
        movements.append(Movement(row, shift, members[order], likeness[order]))
    return movements


def find_movement(result: xr.DataTree, stratum: str, cluster: int) -> Movement:
    """Where movements span the strata, `cluster` alone says which."""
    for movement in find_movements(result):
        if movement.row["cluster"] == cluster and movement.row["stratum"] in (stratum, POOLED):
            return movement
    raise InputError(f"The result has no cluster {cluster} in the stratum {stratum}.")


def clusters_shapes(result: xr.DataTree) -> bool:
    """Whether the run grouped the shapes of faces, the paper's baseline, and not their movements."""
    return result["basis"].attrs["representation"] == "landmarks"


def end_faces(result: xr.DataTree, windows: np.ndarray | int) -> tuple[np.ndarray, np.ndarray] | None:
    """What these windows' last faces are measured from, and those faces. A very large result does not keep them."""
    if "after" not in result["windows"]:
        return None
    before, after = (result["windows"][name].to_numpy()[windows] for name in ("before", "after"))
    return np.broadcast_to(result["movements"]["shape"], after.shape) if clusters_shapes(result) else before, after
