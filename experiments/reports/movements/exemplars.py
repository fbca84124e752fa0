"""Real moments that show a movement, with their pictures where there is video."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .clusters import Movement

# Moments are taken from this share of a movement's windows, the most typical, with or without video.
TYPICAL_SHARE = 0.25
MOVIE_TILES = 9


class Moment(NamedTuple):
    """A window's position in the result. `forward` is False if it shows its movement in reverse."""

    window: int
    forward: bool


def filmed_windows(result: xr.DataTree) -> np.ndarray:
    """Whether each window's video is at hand."""
    at_hand = np.array([Path(video).is_file() for video in result["windows"]["video"].to_numpy()])
    return at_hand[result["windows"]["source"].to_numpy()]


def typical_moments(movement: Movement, count: int, people: np.ndarray, filmed: np.ndarray) -> list[Moment]:
    """On video if possible, of different people, and going the way that the movement's name says."""
    on_video = filmed[movement.windows]
    kinds = np.flatnonzero(on_video), np.flatnonzero(~on_video)
    typical = np.concatenate([kind[: max(int(TYPICAL_SHARE * len(kind)), 3 * count)] for kind in kinds])
    pool, reverse = movement.windows[typical], movement.likeness[typical] < 0
    best = np.lexsort([reverse, ~filmed[pool]])
    turn = pd.Series(best).groupby([people[pool[best]], filmed[pool[best]]]).cumcount().to_numpy()
    chosen = best[np.lexsort([turn, ~filmed[pool[best]]])[:count]]
    return [Moment(int(pool[index]), not reverse[index]) for index in chosen]


def own_moments(movement: Movement, people: np.ndarray, filmed: np.ndarray) -> dict[str, Moment]:
    """Each person's most typical moment of the movement, on video if possible."""
    order = np.argsort(~filmed[movement.windows], kind="stable")
    names, firsts = np.unique(people[movement.windows[order]], return_index=True)
    return {
        str(name): Moment(int(movement.windows[index]), bool(movement.likeness[index] >= 0))
        for name, index in zip(names, order[firsts], strict=True)
    }


def pictures_of(result: xr.DataTree, windows: Iterable[int], frames: int) -> dict[int, np.ndarray]:
    """`frames` pictures from the start to the end of each window. The video libraries load only if there is one."""
    if not (windows := list(windows)):
        return {}
    from .footage import crop_windows

    return crop_windows(result, windows, frames)


def write_movies(result: xr.DataTree, movements: Sequence[Movement], folder: Path) -> dict[str, Path]:
    """Write a grid movie for each movement that is on video. Returns the files by the movements' keys."""
    from .footage import write_grid_movie

    filmed, people, written = filmed_windows(result), result["windows"]["person"].to_numpy(), {}
    for movement in movements:
        moments, path = typical_moments(movement, MOVIE_TILES, people, filmed), folder / f"{movement.key}.mp4"
        if write_grid_movie(result, {window: forward for window, forward in moments if filmed[window]}, path):
            written[movement.key] = path
    return written
