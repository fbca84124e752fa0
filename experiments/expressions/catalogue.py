"""The catalogue of a run: which clusters of its posteriors are movements, what they look like and are called.

Along `part`: the posterior (`stratum`) and `cluster`; the `movement` that it is or is merged into; `flip`, -1 if the
posterior points it against its name; its mean `displacement`; `size`, `coherence`, `stability` and `null_stability`.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from jaxtyping import Float

from ...features.expression.frontalization import POINTS, mean_face
from ...features.expression.lfm import on_mean_face, one_thread
from ...features.expression.scores import assign_strata, directions, displacements, is_pooled, normalize
from ...features.expression.settings import POOLED
from ...inference.mixture.classify import membership
from ...inference.replication.structure import evenly
from .names import distinct_names, outward

SAMPLED_WINDOWS = 50_000
# A run's own windows fall under its `usual_likeness` this often.
UNLIKE = 0.1
UNCHECKED = "These are the clusters of the paper's method. They were not checked for noise or for replication."


def label(
    windows: xr.Dataset, basis: xr.Dataset, scores: Mapping[str, xr.DataArray], fits: Mapping[str, xr.Dataset]
) -> xr.Dataset:
    """Add each window's `stratum`, and `signed`: its probability in each cluster, negative where it is the reverse.

    `fits` holds each posterior's `components` with its `scale`.
    """
    counts = {name: int(fit["reported"].sum()) for name, fit in fits.items()}
    signed = np.zeros((windows.sizes["window"], max(counts.values(), default=0)), np.float32)
    for name in scores.keys() & fits.keys():
        signed[scores[name]["window"], : counts[name]] = _signed(fits[name], scores[name].to_numpy())
    if POOLED in fits:
        between = _signed(fits[POOLED], directions(windows["overlap_shift"].to_numpy(), basis))
        windows = windows.assign(overlap_probability=(("overlap", "slot"), np.abs(between)))
    return windows.assign(stratum=assign_strata(windows, basis), signed=(("window", "slot"), signed))


def _signed(fit: xr.Dataset, scores: np.ndarray) -> Float[np.ndarray, "window cluster"]:
    own, shadow = np.moveaxis(
        membership(fit, scores / fit["scale"].to_numpy())[..., : int(fit["reported"].sum())], 1, 0
    )
    return np.copysign((own + shadow).clip(1e-30, 1), own - shadow)


def components(posterior: xr.DataTree) -> xr.Dataset:
    return posterior["components"].to_dataset().assign(scale=posterior["constant_data"]["scale"].variable)


def members(windows: xr.Dataset, stratum: str) -> np.ndarray:
    """Whether each window belongs to the posterior of this name."""
    return windows["moving"].to_numpy() if stratum == POOLED else windows["stratum"].to_numpy() == stratum


@one_thread
def catalogue(
    windows: xr.Dataset,
    basis: xr.Dataset,
    stability: Mapping[tuple[str, int], float],
    null: float = np.nan,
    orient: bool = True,
) -> xr.Dataset:
    """Describe and name the clusters that `stability` lists, in its order. `orient` points each away from rest."""
    signed = windows["signed"].to_numpy()
    best, shifts, sizes, coherence = np.abs(signed).argmax(1) if signed.size else np.empty(0), [], [], []
    for stratum, cluster in stability:
        own = np.flatnonzero(members(windows, stratum) & (best == cluster - 1))
        rows = own[evenly(len(own), SAMPLED_WINDOWS)]
        before, after = windows["before"].to_numpy()[rows], windows["after"].to_numpy()[rows]
        shift = after - (before if basis.attrs["representation"] == "lfm" else mean_face())
        weights = np.sign(signed[rows, cluster - 1]) / max(len(rows), 1)
        coherence.append(np.linalg.norm(weights @ normalize(on_mean_face(shift))))
        if is_pooled(basis) and len(rows):
            # Every window has the same say, as in the fit, and the result has the typical strength.
            weights *= np.median(strength := windows["fem"].to_numpy()[rows]) / strength.clip(1e-9)
        shifts.append(np.tensordot(weights, shift, 1))
        sizes.append(len(own))
    flips = np.array([outward(shift) if orient else 1 for shift in shifts], int)
    displacement = np.reshape(shifts, (-1, POINTS, 2)) * flips[:, None, None]
    columns = {
        "stratum": np.array([stratum for stratum, _ in stability], str),
        "cluster": np.array([cluster for _, cluster in stability], int),
        "movement": np.array(distinct_names(list(displacement)), str),
        "flip": flips,
        "size": np.array(sizes, int),
        "coherence": np.array(coherence, float),
        "stability": np.array(list(stability.values()), float),
        "null_stability": np.full(len(flips), null),
    }
    parts = xr.Dataset({name: ("part", column) for name, column in columns.items()})
    parts["displacement"] = ("part", "point", "xy"), displacement
    own = likeness(windows, parts)
    return parts.assign_attrs(usual_likeness=float(np.quantile(own, UNLIKE)) if len(own) else 0.0)


@one_thread
def likeness(windows: xr.Dataset, parts: xr.Dataset) -> Float[np.ndarray, " window"]:
    """For a sample of the moving windows, the cosine between the LFM and that of the nearest movement."""
    rows, axes = np.flatnonzero(windows["moving"]), normalize(on_mean_face(parts["displacement"].to_numpy()))
    blocks = displacements(windows, rows[evenly(len(rows), SAMPLED_WINDOWS)])
    return np.concatenate(
        [[], *(np.abs(normalize(on_mean_face(block)) @ axes.T).max(1, initial=0) for block in blocks)]
    )
