"""What became of one run's movements in another: which stay, split, merge and vanish."""

import numpy as np
import pandas as pd
from jaxtyping import Float

# The Jaccard index at which two movements are the same, and the share of a part that must come from the whole.
SAME = 0.5
# A movement has split only if its parts, besides the largest, hold this share of it.
PARTED = 0.2
# Without windows in common, two movements are the same if their displacements have this cosine, either way round.
ALIKE = 0.9
COLUMNS = ["movement", "fate", "becomes", "overlap"]


def paired(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Each of the first run's windows, with the `_other` run's labels at its middle. Window lengths may differ."""
    first = first.assign(time_s=(first["start_s"] + first["end_s"]) / 2).sort_values("time_s")
    second = second.assign(time_s=second["start_s"]).sort_values("time_s")
    both = pd.merge_asof(first, second, on="time_s", by=["file", "person"], suffixes=("", "_other"))
    return both.loc[both["time_s"] < both["end_s_other"]]


def fates_by_windows(both: pd.DataFrame, names: list[str], others: list[str]) -> pd.DataFrame:
    """A row for each movement and what it `becomes`, with their Jaccard index as the `overlap`."""
    counts = pd.crosstab(both["movement"], both["movement_other"])
    counts = counts.reindex(index=[*names, ""], columns=[*others, ""], fill_value=0).to_numpy()
    shared, sizes, other_sizes = counts[:-1, :-1], counts[:-1].sum(axis=1), counts[:, :-1].sum(axis=0)
    overlap = shared / np.maximum(sizes[:, None] + other_sizes - shared, 1)
    splits, merges = _parts(shared, sizes, other_sizes), _parts(shared.T, other_sizes, sizes).T
    return _table({"splits": splits, "merges": merges, "stays": overlap >= SAME}, overlap, names, others)


def fates_by_shape(
    shifts: Float[np.ndarray, "movement point xy"],
    other_shifts: Float[np.ndarray, "other point xy"],
    names: list[str],
    others: list[str],
) -> pd.DataFrame:
    """For runs on different recordings. The `overlap` is then a cosine, and movements only stay or vanish."""
    cosine, same = np.zeros((len(names), len(others))), np.zeros((len(names), len(others)), bool)
    if names and others:
        one, two = (each.reshape(len(each), -1) for each in (shifts, other_shifts))
        cosine = np.abs(one @ two.T) / np.outer(np.linalg.norm(one, axis=1), np.linalg.norm(two, axis=1)).clip(1e-12)
        same = (cosine >= ALIKE) & (cosine == cosine.max(axis=0)) & (cosine == cosine.max(axis=1, keepdims=True))
    return _table({"stays": same}, cosine, names, others)


def _parts(shared: np.ndarray, sizes: np.ndarray, other_sizes: np.ndarray) -> np.ndarray:
    """For each movement that has split, which of the others are its parts."""
    parts = (shared > 0) & (shared >= SAME * other_sizes)
    held = shared * parts
    total, largest = held.sum(axis=1), held.max(axis=1, initial=0)
    return parts & ((total >= SAME * sizes) & (total - largest >= PARTED * sizes))[:, None]


def _table(relations: dict[str, np.ndarray], overlap: np.ndarray, names: list[str], others: list[str]) -> pd.DataFrame:
    """A movement gets the first fate that applies to it."""
    rows = []
    for index, name in enumerate(names):
        fate = next((fate for fate, related in relations.items() if related[index].any()), None)
        if fate:
            rows += [(name, fate, others[to], overlap[index, to]) for to in np.flatnonzero(relations[fate][index])]
        else:
            rows.append((name, "vanishes", "", overlap[index].max(initial=0)))
    taken = {row[2] for row in rows}
    rows += [("", "new", name, overlap[:, to].max(initial=0)) for to, name in enumerate(others) if name not in taken]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"overlap": float}).round(3)
