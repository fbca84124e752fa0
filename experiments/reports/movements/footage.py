"""Pictures of the face in chosen windows, cut from the videos. Importing this loads the video libraries."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
import xarray as xr
from jaxtyping import UInt8
from PIL import Image

from ....features.errors import InputError
from ....features.expression.windows import ROUNDING_S
from ....features.video.decode import frames_at
from ....features.video.encode import write_video

logger = logging.getLogger(__name__)

CROP_PIXELS = 160
CROP_FACE_WIDTHS = 1.55
DECODERS = 4
MOVIE_COLUMNS, MOVIE_RATE, MOVIE_SLOWDOWN, MOVIE_LOOPS = 3, 25, 3, 3

type Crops = UInt8[np.ndarray, "moment height width 3"]


def crop_windows(result: xr.DataTree, rows: Iterable[int], moments: int = 2) -> dict[int, Crops]:
    """The face at `moments` even steps from the start to the end of each window that has a readable video."""
    windows = result["windows"]
    videos = windows["video"].to_numpy()[windows["source"].to_numpy()]
    start_s, end_s, boxes = (windows[name].to_numpy() for name in ("start_s", "end_s", "box"))
    wanted = defaultdict(list)
    for row in set(rows):
        if videos[row]:
            times = np.linspace(start_s[row], end_s[row], moments) + ROUNDING_S
            wanted[videos[row]] += [(time_s, row) for time_s in times]

    def read(video: str) -> dict[int, Crops]:
        times, owners = zip(*sorted(wanted[video]), strict=True)
        crops = defaultdict(list)
        try:
            for row, frame in zip(owners, frames_at(video, times, colour=True), strict=True):
                crops[row].append(_crop(frame.image, boxes[row]))
        except InputError as error:
            logger.warning("The report has no pictures from one video: %s", error)
            return {}
        return {row: np.stack(pictures) for row, pictures in crops.items()}

    with ThreadPoolExecutor(DECODERS) as pool:
        return {row: crops for found in pool.map(read, wanted) for row, crops in found.items()}


def write_grid_movie(result: xr.DataTree, forward: Mapping[int, bool], path: Path) -> bool:
    """Play these windows side by side, slowly, there and back. Returns False if none of them is on video.

    A window that does not go `forward` starts from its end, so that all the faces move together.
    """
    window_s = result["windows"]["end_s"].to_numpy()[0] - result["windows"]["start_s"].to_numpy()[0]
    crops = crop_windows(result, forward, min(max(round(window_s * MOVIE_SLOWDOWN * MOVIE_RATE), 2), 100))
    tiles = [crops[row][:: 1 if way else -1] for row, way in forward.items() if row in crops]
    if not tiles:
        return False
    columns = min(MOVIE_COLUMNS, len(tiles))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    grid = np.concatenate([np.concatenate(line, axis=2) for line in batched(tiles, columns, strict=True)], axis=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, [*grid, *grid[::-1]] * MOVIE_LOOPS, MOVIE_RATE)
    return True


def _crop(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    x, y, width = box
    # The landmarks' centre is near the tip of the nose, below the middle of the head.
    half, y = CROP_FACE_WIDTHS * width / 2, y - 0.1 * width
    square = Image.fromarray(picture).crop((round(x - half), round(y - half), round(x + half), round(y + half)))
    return np.asarray(square.resize((CROP_PIXELS, CROP_PIXELS), Image.Resampling.BICUBIC))
