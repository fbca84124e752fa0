"""A copy of a video with each head's pose drawn on it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import xarray as xr
from tqdm import tqdm

from ..video.decode import Frame, frames
from ..video.encode import write_video
from .geometry import rotation_of

_LONGEST_SIDE = 1280
_SUBPIXEL_BITS = 4
_BOX_COLOUR, _NOSE_COLOUR, _LOST_COLOUR = (86, 180, 233), (255, 190, 0), (240, 90, 60)
# The corners of a plate on the face, then its centre and a point straight ahead of it, in face widths.
_MARKS = np.array([[-0.4, -0.4, 0], [0.4, -0.4, 0], [0.4, 0.5, 0], [-0.4, 0.5, 0], [0, 0, 0], [0, 0, -0.9]])


def write_overlay(video: str | Path, heads: xr.Dataset, names: Sequence[str], output: Path) -> None:
    """Draw a plate on each face and a line where it points, from `track_heads`' result. The copy has no sound."""
    times_s = heads["time"].values
    rate = (len(times_s) - 1) / np.ptp(times_s) if len(times_s) > 1 else 1.0
    write_video(output, _drawn(video, heads, names), max(rate, 0.01))


def _drawn(video: str | Path, heads: xr.Dataset, names: Sequence[str]) -> Iterator[Frame]:
    angles = np.stack([heads[name].values for name in ("yaw_deg", "pitch_deg", "roll_deg")], -1)
    centres, sizes = heads["centre"].values, heads["size"].values
    progress = tqdm(frames(video, colour=True), "Overlay", len(angles), leave=False, disable=None)
    for index, (time_s, image) in enumerate(progress):
        rays = (centres[index] - np.array(image.shape[1::-1]) / 2) / heads.attrs["focal_px"]
        zoom = min(_LONGEST_SIDE / max(image.shape), 1.0)
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        thickness, text_size = max(round(min(image.shape[:2]) / 300), 1), max(min(image.shape[:2]) / 900, 0.4)
        for face, name in enumerate(names):
            if np.isnan(sizes[index, face]):
                text, corner, colour = f"{name}: lost", (8, round(35 * text_size * (face + 1))), _LOST_COLOUR
            else:
                turned = _MARKS @ rotation_of(*angles[index, face]).T
                marks = (
                    centres[index, face] + sizes[index, face] * (turned[:, :2] - turned[:, 2:] * rays[face])
                ) * zoom
                fine = np.rint(marks * 2**_SUBPIXEL_BITS).astype(np.int32)
                cv2.polylines(image, [fine[:4]], True, _BOX_COLOUR, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
                cv2.polylines(image, [fine[4:]], False, _NOSE_COLOUR, thickness + 1, cv2.LINE_AA, _SUBPIXEL_BITS)
                left, top = marks[:4].min(0)
                corner = max(round(left), 0), max(round(top) - 10, 14)
                text, colour = f"{name}: yaw {angles[index, face, 0]:+.0f}", _NOSE_COLOUR
            (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, text_size, thickness)
            cv2.rectangle(
                image, (corner[0] - 2, corner[1] - height - 2, width + 4, height + below + 4), (30, 30, 30), -1
            )
            cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, text_size, colour, thickness, cv2.LINE_AA)
        yield Frame(time_s, image)
