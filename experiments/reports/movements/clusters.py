"""What each cluster of an expression result is: its typical movement and its most typical windows."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from ....features.errors import InputError
from ....features.expression.frontalization import mean_face
from ....features.expression.lfm import lfm_matrix, lfm_pairs
from ...expressions.results import table
from .face import Face, in_words, outward

# Below this coherence, the typical movement stands for under half of what the cluster's windows do.
MIXED = 0.5


class Movement(NamedTuple):
    """One cluster, facing away from rest. `sign` is the sign in windows.csv of the windows that go this way.

    `coherence` is the share of the cluster's sum of squares that lies along this movement. `windows` come most typical
    first, and `forward` says of each whether it goes this way or in reverse.
    """

    stratum: str
    cluster: int
    shift: Face
    lfm: Float[np.ndarray, "68 68"]
    sign: int
    coherence: float
    windows: Int[np.ndarray, " window"]
    forward: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.stratum} #{self.cluster}"

    @property
    def description(self) -> str:
        return in_words(self.shift) if self.coherence >= MIXED else f"mixed; most often {in_words(self.shift)}"


def find_movements(result: xr.DataTree) -> list[Movement]:
    """Every cluster, in the order of clusters.csv."""
    clusters = table(result, "clusters")
    return [find_movement(result, *key) for key in zip(clusters["stratum"], clusters["cluster"], strict=True)]


def find_movement(result: xr.DataTree, stratum: str, cluster: int) -> Movement:
    """One cluster. With `features=raw_landmarks`, the movement is from the average face to the cluster's."""
    windows, fit = result["windows"], result["posterior"].children.get(stratum)
    rows = fit["observed_data"]["window"].to_numpy() if fit else np.empty(0, int)
    member = windows["cluster"].to_numpy()[rows] == cluster
    if fit is None or not member.any():
        raise InputError(f"The result has no cluster {cluster} in the stratum {stratum}.")
    rows = rows[member]
    scores = fit["observed_data"]["scores"].to_numpy()[member] * fit["constant_data"]["scale"].to_numpy()
    before, after = windows["before"].to_numpy()[rows], windows["after"].to_numpy()[rows]
    if result["basis"].attrs["representation"] == "landmarks":
        centre = windows["after"].to_numpy().mean(axis=0)
        shift, sign, coherence, forward = after.mean(axis=0) - centre, 1, 1.0, np.ones(len(rows), bool)
        middle, distance = mean_face(), np.linalg.norm(scores - scores.mean(axis=0), axis=1)
    else:
        # The leading axis is the signed mean of a compact cluster, and still means something for one that spans zero.
        _, lengths, axes = np.linalg.svd(scores, full_matrices=False)
        along = scores @ axes[0]
        typical = np.sqrt(np.mean(along**2))
        shift = np.tensordot(along, after - before, axes=1) / (len(rows) * typical or 1)
        way = outward(shift)
        shift, forward = way * shift, way * along >= 0
        sign = 1 if np.dot(way * along, windows["sign"].to_numpy()[rows]) >= 0 else -1
        coherence = float(lengths[0] ** 2 / (np.sum(lengths**2) or 1))
        middle = (before + after).mean(axis=0) / 2
        distance = np.linalg.norm(scores - np.outer(np.sign(along) * typical, axes[0]), axis=1)
    order = np.argsort(distance / windows["probability"].to_numpy()[rows], kind="stable")
    lfm = lfm_matrix(lfm_pairs((middle - shift / 2)[None], (middle + shift / 2)[None])[0])
    return Movement(stratum, int(cluster), shift, lfm, sign, coherence, rows[order], forward[order])
