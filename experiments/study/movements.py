"""Expression runs as a study's observations: each recording's share of each movement."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Bool, Float, Int

from ...features.errors import InputError
from ...inference.study.design import Outcomes, totals
from ..expressions.results import memberships
from .names import listed
from .rows import POINTS, Rows

MOVING, OTHER = "moving at all", "other movements"
# With less stillness than this there is too little of it to compare, unless it is asked for.
STILL_SHARE = 0.1
# A smaller remainder is spread over the movements.
OTHER_SHARE = 0.005


class Windows(NamedTuple):
    recordings: pd.DataFrame
    """Text: `file`, `person` and the manifest's variables."""
    sources: list[set[str]]
    """The paths of each recording's landmarks and video."""
    recording: Int[np.ndarray, " window"]
    span_s: Float[np.ndarray, "window 2"]
    moving: Bool[np.ndarray, " window"]
    membership: pd.DataFrame
    """The probability of each movement in each window."""


def gather_windows(results: Mapping[str, xr.DataTree]) -> Windows:
    """Join runs that share their movements, leaving out recordings without a window."""
    parts = {name: _windows(result) for name, result in results.items()}
    (first, one), *others = parts.items()
    taken = {name: _spans(result) for name, result in results.items()}
    for position, (name, other) in enumerate(others, 1):
        shapes = [results[run]["movements"]["displacement"].to_numpy() for run in (first, name) if one.membership.size]
        if list(one.membership) != list(other.membership) or (shapes and not np.allclose(*shapes, atol=1e-6)):
            raise InputError(
                f"{first} and {name} each found movements of their own, which cannot be compared. "
                f"Analyse all recordings in one run, or label the others with `shigusa apply {first} ...`."
            )
        for earlier in list(parts)[:position]:
            if twice := sorted(taken[name] & taken[earlier]):
                raise InputError(f"{earlier} and {name} both hold {twice[0][0]}, which would be counted twice.")
    starts = np.cumsum([0, *(len(part.recordings) for part in parts.values())])
    return Windows(
        pd.concat([part.recordings for part in parts.values()], ignore_index=True).fillna(""),
        [source for part in parts.values() for source in part.sources],
        np.concatenate([part.recording + start for part, start in zip(parts.values(), starts, strict=False)]),
        np.concatenate([part.span_s for part in parts.values()]),
        np.concatenate([part.moving for part in parts.values()]),
        pd.concat([part.membership for part in parts.values()], ignore_index=True),
    )


def movement_rows(result: xr.DataTree) -> Rows:
    """One run's recordings."""
    return share_rows(_windows(result))


def share_rows(windows: Windows, conditions: pd.DataFrame | None = None, chosen: Sequence[str] | None = None) -> Rows:
    """A row for each recording, or for each combination of `conditions` in it. Those are text, a row a window.

    A window's movement counts as a draw from the row's shares, so their variance is a multinomial's. That covers
    both the few windows seen and the doubt about each one's movement.
    """
    names = list(windows.membership)
    if unknown := [name for name in chosen or () if name not in [*names, MOVING]]:
        raise InputError(f"outcomes: there is no {listed(unknown)}. The choice is: {listed([*names, MOVING], 20)}.")
    conditions = pd.DataFrame(index=windows.membership.index) if conditions is None else conditions
    kept = (conditions != "").all(axis=1).to_numpy()
    cell, cells = pd.MultiIndex.from_arrays([windows.recording[kept], *conditions.to_numpy()[kept].T]).factorize(
        sort=True
    )
    keys = windows.recordings.loc[cells.get_level_values(0)]
    keys = keys.assign(**{str(name): cells.get_level_values(level) for level, name in enumerate(conditions, 1)})
    names = [name for name in names if chosen is None or name in chosen]
    moving, seen = totals(windows.moving[kept], cell), np.bincount(cell)
    counts = totals((windows.membership[names].to_numpy(float) * windows.moving[:, None])[kept], cell)
    rest = np.maximum(moving - counts.sum(1), 0)
    if rest.sum() > OTHER_SHARE * moving.sum():
        names, counts = [*names, OTHER], np.column_stack([counts, rest])
    if (used := counts.sum(0) > 1e-6).sum() < 2:
        used[:] = False
    names, counts = [name for name, use in zip(names, used, strict=True) if use], counts[:, used]
    whole = np.repeat(np.where(moving > 0, counts.sum(1), 0)[:, None], len(names), axis=1)
    part = [True] * len(names)
    if MOVING in chosen if chosen else not names or moving.sum() <= (1 - STILL_SHARE) * seen.sum():
        names, part = [*names, MOVING], [*part, False]
        counts, whole = np.column_stack([counts, moving]), np.column_stack([whole, seen])
    mean = counts.sum(0) / whole.sum(0)
    defined = np.where(whole > 1e-6, whole, np.nan)
    outcomes = Outcomes(names, counts / defined, mean * (1 - mean) / defined, np.array(part, bool))
    return Rows(keys, outcomes, whole, [POINTS] * len(names))


def _windows(result: xr.DataTree) -> Windows:
    windows = result["windows"].to_dataset()
    used, recording = np.unique(windows["source"].to_numpy(), return_inverse=True)
    columns = {name: windows[f"recording_{name}"].to_numpy()[used] for name in ("file", "person", "group")}
    if not any(columns["group"]):
        del columns["group"]
    if "variables" in windows:
        variables = windows["variables"].transpose("variable", "recording")
        columns |= dict(zip(variables["variable"].to_numpy().tolist(), variables.to_numpy()[:, used], strict=True))
    paths = zip(windows["path"].to_numpy()[used], windows["video"].to_numpy()[used], strict=True)
    membership = memberships(result).transpose("window", "movement")
    return Windows(
        pd.DataFrame(columns, dtype=str),
        [set(map(str, pair)) - {""} for pair in paths],
        recording,
        np.column_stack([windows["start_s"], windows["end_s"]]),
        windows["moving"].to_numpy().astype(bool),
        pd.DataFrame(membership.to_numpy(), columns=membership["movement"].to_numpy().tolist()),
    )


def _spans(result: xr.DataTree) -> set[tuple[str, str, float, float]]:
    """What tells each recording's first window from any other: its file, person, time and size."""
    windows = result["windows"].to_dataset()
    first = windows.isel(window=np.unique(windows["source"], return_index=True)[1])
    columns = [first[name].to_numpy().tolist() for name in ("file", "person", "start_s", "fem")]
    return set(zip(*columns, strict=True))
