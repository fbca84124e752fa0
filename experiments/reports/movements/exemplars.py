"""The most typical moments of each cluster, with their pictures where there is video."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, UInt8

from .clusters import Movement

# Moments are taken from this share of a cluster, its most typical windows.
TYPICAL_SHARE = 0.25
MOVIE_TILES = 9


class Exemplar(NamedTuple):
    """One window, before and after. `forward` is False if it shows the cluster's movement in reverse."""

    file: str
    person: str
    start_s: float
    end_s: float
    forward: bool
    landmarks: Float[np.ndarray, "2 68 2"]
    pictures: UInt8[np.ndarray, "2 height width 3"] | None


def gather_exemplars(
    result: xr.DataTree, movements: Sequence[Movement], count: int, *, pictures: bool = True
) -> list[list[Exemplar]]:
    """Up to `count` moments for each movement. Each video is opened once, and only if `pictures` is true."""
    filmed = _filmed(result) & pictures
    chosen = [_choose(result, movement, count, filmed) for movement in movements]
    crops = {}
    if rows := [row for moments in chosen for row in moments if filmed[row]]:
        from .footage import crop_windows

        crops = crop_windows(result, rows)
    names = ("file", "person", "start_s", "end_s", "before", "after")
    file, person, start_s, end_s, before, after = (result["windows"][name].to_numpy() for name in names)
    return [
        [
            Exemplar(
                file[row],
                person[row],
                start_s[row],
                end_s[row],
                way,
                np.stack([before[row], after[row]]),
                crops.get(row),
            )
            for row, way in moments.items()
        ]
        for moments in chosen
    ]


def write_movies(result: xr.DataTree, movements: Sequence[Movement], folder: Path) -> dict[str, Path]:
    """Write a grid movie for each movement that is on video. Returns the files by the movements' names."""
    from .footage import write_grid_movie

    filmed, written = _filmed(result), {}
    for movement in movements:
        moments, path = (
            _choose(result, movement, MOVIE_TILES, filmed),
            folder / f"{movement.stratum}-{movement.cluster}.mp4",
        )
        if write_grid_movie(result, {row: way for row, way in moments.items() if filmed[row]}, path):
            written[movement.name] = path
    return written


def _filmed(result: xr.DataTree) -> np.ndarray:
    at_hand = np.array([Path(video).is_file() for video in result["windows"]["video"].to_numpy()])
    return at_hand[result["windows"]["source"].to_numpy()]


def _choose(result: xr.DataTree, movement: Movement, count: int, filmed: np.ndarray) -> dict[int, bool]:
    """Typical windows and whether each goes forward: on video if possible, and of different people."""
    pool = movement.windows[: max(int(TYPICAL_SHARE * len(movement.windows)), 2 * count)]
    people = pd.Series(result["windows"]["person"].to_numpy()[pool])
    turn = people.groupby([people, filmed[pool]]).cumcount().to_numpy()
    return {int(pool[index]): bool(movement.forward[index]) for index in np.lexsort([turn, ~filmed[pool]])[:count]}
