"""From labelled windows and a catalogue to what a run reports: each window's movement, and the tables."""

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float
from scipy.special import entr

from ...features.expression.frontalization import POINTS, mean_face
from ...features.expression.lfm import on_mean_face
from .catalogue import members
from .names import in_words
from .profiles import Profiles, estimate_profiles, sums


def entropy_index(counts: Float[np.ndarray, "*batch person cluster"]) -> Float[np.ndarray, "*batch cluster"]:
    """Eq. 12: 1 if all people contribute to a cluster equally, 0 if one alone does. Undefined for a single person."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return entr(counts / counts.sum(-2, keepdims=True)).sum(-2) / np.log(counts.shape[-2])


def movement_probabilities(windows: xr.Dataset, parts: xr.Dataset) -> Float[np.ndarray, "window movement"]:
    index, names = pd.factorize(parts["movement"].to_numpy())
    result, signed = np.zeros((windows.sizes["window"], len(names)), np.float32), windows["signed"].to_numpy()
    for movement, stratum, cluster in zip(index, parts["stratum"].values, parts["cluster"].values, strict=True):
        result[:, movement] += np.abs(signed[:, cluster - 1]) * members(windows, stratum)
    return result.clip(0, 1, out=result)


def summarise(windows: xr.Dataset, parts: xr.Dataset) -> dict[str, xr.Dataset]:
    """The nodes `windows`, `movements`, `clusters` and `profiles`. Parts with one name are one movement."""
    index, names = pd.factorize(parts["movement"].to_numpy())
    leader, shifts = np.unique(index, return_index=True)[1], parts["displacement"].to_numpy()
    # A merged part points the way of the first.
    turned = np.where(np.vecdot(lfm := on_mean_face(shifts), lfm[leader[index]]) < 0, -1, 1)
    weights = (index == np.arange(len(names))[:, None]) * parts["size"].to_numpy().clip(1)
    weights = weights / weights.sum(1, keepdims=True)
    displacement = np.tensordot(weights * turned, shifts, 1).reshape(-1, POINTS, 2)

    signed, membership = windows["signed"].to_numpy(), movement_probabilities(windows, parts)
    best, movement, sign = (
        np.abs(signed).argmax(1) if signed.size else 0,
        np.full(len(signed), -1),
        np.zeros(len(signed), int),
    )
    for part, (stratum, cluster) in enumerate(zip(parts["stratum"].values, parts["cluster"].values, strict=True)):
        rows = members(windows, stratum) & (best == cluster - 1)
        movement[rows] = index[part]
        sign[rows] = np.sign(signed[rows, cluster - 1]) * parts["flip"].values[part] * turned[part]
    named, probability = movement >= 0, 1 - membership.sum(1, dtype=float).clip(0, 1)
    probability[named] = membership[named, movement[named]]
    columns = {"cluster": np.append(parts["cluster"].values[leader], 0)[movement], "sign": sign}
    columns |= {"probability": probability, "movement": np.array([*map(str, names), ""], object)[movement]}

    key = pd.DataFrame({name: parts[name].to_numpy()[leader] for name in ("stratum", "cluster", "movement")})
    person, people = pd.factorize(windows["person"].to_numpy(), sort=True)
    moving = windows["moving"].to_numpy()
    counts = np.bincount((person * len(names) + movement)[named], minlength=len(people) * len(names))
    counts, active = counts.reshape(len(people), len(names)), np.bincount(person[moving], minlength=len(people))
    profile = _profiles(windows, parts, membership, people)
    forward = [in_words(shift) for shift in displacement]
    with np.errstate(invalid="ignore"):
        clusters = key.assign(
            forward=np.array([words.phrase for words in forward], str),
            reverse=np.array([in_words(-shift).phrase for shift in displacement], str),
            action_units=np.array([words.action_units for words in forward], str),
            size=counts.sum(0),
            share=counts.sum(0) / active.sum(),
            stability=weights @ parts["stability"].to_numpy(),
            null_stability=weights @ parts["null_stability"].to_numpy(),
            coherence=weights @ parts["coherence"].to_numpy(),
            reliability=profile.reliability,
            entropy=entropy_index(counts[active > 0]),
            # Each person's share of their own windows, so that having more footage does not count.
            entropy_corrected=entropy_index((counts / active[:, None])[active > 0]),
            people=np.count_nonzero(counts, axis=0),
            mean_probability=sums(probability[named, None], movement[named], len(names))[:, 0] / counts.sum(0),
            expected_size=membership.sum(0, dtype=float),
        )
    profiles = pd.DataFrame({"person": np.repeat(people, len(names))}).join(
        pd.concat([key] * len(people), ignore_index=True)
    )
    profiles = profiles.assign(
        windows=counts.ravel(), **{name: getattr(profile, name).ravel() for name in ("share", "lower", "upper")}
    )
    return {
        "windows": windows.assign({name: ("window", column) for name, column in columns.items()}),
        "movements": xr.Dataset(
            {"shape": (("point", "xy"), mean_face()), "displacement": (("movement", "point", "xy"), displacement)},
            {"movement": np.array(names, str)},
        ),
        "clusters": as_node(clusters),
        "profiles": as_node(profiles),
    }


def _profiles(
    windows: xr.Dataset, parts: xr.Dataset, membership: np.ndarray, people: np.ndarray | pd.Index
) -> Profiles:
    moving = windows["moving"].to_numpy()
    membership, source, start_s = (
        membership[moving],
        *(windows[name].to_numpy()[moving] for name in ("source", "start_s")),
    )
    if "overlap_probability" in windows:
        index, names = pd.factorize(parts["movement"].to_numpy())
        between = (
            windows["overlap_probability"].to_numpy()[:, parts["cluster"].to_numpy() - 1] @ np.eye(len(names))[index]
        )
        source = np.concatenate([source, windows["overlap_source"].to_numpy()])
        order = np.lexsort([np.concatenate([start_s, windows["overlap_start_s"].to_numpy()]), source])
        membership, source = np.vstack([membership, between.clip(0, 1).astype(np.float32)])[order], source[order]
    person = pd.Index(people).get_indexer(windows["recording_person"].to_numpy())[source]
    return estimate_profiles(membership, source, person, len(people))


def as_node(rows: pd.DataFrame) -> xr.Dataset:
    numbers = rows.select_dtypes("number")
    return xr.Dataset({name: ("row", rows[name].to_numpy(None if name in numbers else str)) for name in rows})
