"""Video of a real head that turns, made by morphing between its photographs in Pointing'04."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from shigusa.features import HeadTracking
from shigusa.features.heads.track import track_heads
from shigusa.features.video.encode import write_video

type Label = tuple[int, int]  # tilt and pan; a positive pan is a negative yaw

_HELD, _BETWEEN = 3, 5  # frames of each photograph, and from one to the next


def sweep(tilt: int, widest: int = 75) -> list[Label]:
    """From the front to one side, across to the other, and back."""
    out = [*range(15, widest, 15), *range(widest, -1, -15)]
    return [(tilt, pan) for pan in [0, *out, *(-pan for pan in out)]]


def morphed(photographs: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    pixels = np.indices(photographs[0].shape, np.float32)[::-1].transpose(1, 2, 0)

    def toward(start: np.ndarray, end: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
        """The first picture on its way to the second, fading as it goes."""
        motion = flow.calc(start, end, None)
        lookups = [(pixels - share * motion).astype(np.float32) for share in shares]
        moved = [cv2.remap(start, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for at in lookups]
        return [(1 - share) * picture for share, picture in zip(shares, moved, strict=True)]

    shares = np.linspace(0, 1, _BETWEEN + 2)[1:-1]
    for start, end in itertools.pairwise(photographs):
        yield from [start] * _HELD
        yield from np.add(toward(start, end, shares), toward(end, start, 1 - shares)).round().astype(np.uint8)
    yield from [photographs[-1]] * _HELD


def angles_on_tour(
    person: Path, tour: Sequence[Label], folder: Path, settings: HeadTracking = HeadTracking()
) -> pd.DataFrame:
    """Yaw and pitch on each photograph, when it is first shown, by `tilt` and `pan`."""
    photographs = [cv2.imread(person / f"tilt{tilt:+}_pan{pan:+}.jpg", cv2.IMREAD_GRAYSCALE) for tilt, pan in tour]
    heads = track_heads(write_video(folder / f"{person.name}.mp4", morphed(photographs), 25, crf=16), 1, settings)
    shown = heads[["yaw_deg", "pitch_deg"]].isel(face=0, time=slice(_HELD // 2, None, _HELD + _BETWEEN))
    angles = shown.to_dataframe().set_index(pd.MultiIndex.from_tuples(tour, names=["tilt", "pan"]))
    return angles[~angles.index.duplicated()].sort_index()


def rises(angles: pd.DataFrame) -> np.ndarray:
    """How much further the head is turned at the label of 75° than at 45°, for each side and tilt."""
    yaw = angles["yaw_deg"].unstack("pan")
    return np.concatenate([yaw[45] - yaw[75], yaw[-75] - yaw[-45]])
