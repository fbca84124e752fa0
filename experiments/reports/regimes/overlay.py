"""The meeting's video with gaze and regime drawn on it."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from tqdm import tqdm

from ....features.meeting.file import MeetingFile
from ....features.meeting.footage import Tracks
from ....features.video.decode import frames_at, probe
from ....features.video.encode import write_video
from ...conversation.frames import people_of, places_of, target_names
from ..page import clock
from ..paper import colour, finish, new_figure
from .timeline import binned, regime_phrases

RATE, WIDTH, BANNER = 15, 1280, 44
UNSEEN = -1


def write_overlay(result: xr.DataTree, file: MeetingFile, tracks: Tracks, path: Path) -> None:
    """Write the wide shot, or the people's videos side by side, on the meeting's clock and without sound.

    A ring marks each face, thick while the person speaks, and an arrow runs to the face that they look at.
    """
    write_video(path, _pictures(result, file, tracks), RATE)


def _pictures(result: xr.DataTree, file: MeetingFile, tracks: Tracks) -> Iterator[np.ndarray]:
    people, starts = people_of(result), result["marginals"]["time"].to_numpy()
    times = np.arange(starts[0], starts[-1] + result.attrs["step_s"], 1 / RATE)
    steps = np.searchsorted(starts, times + 1e-6) - 1
    videos = file.video if isinstance(file.video, dict) else dict.fromkeys(people, file.video)
    cameras = list(dict.fromkeys(video for video in videos.values() if video))
    columns = math.ceil(math.sqrt(len(cameras)))
    sizes = np.array([probe(camera)[:2] for camera in cameras])
    tile = np.rint(WIDTH // columns * np.array([1, min(np.median(sizes[:, 1] / sizes[:, 0]), 0.75)])).astype(int)
    zooms = (tile / sizes).min(axis=1)
    sizes = np.floor(sizes * zooms[:, None] + 1e-6).astype(int)
    corners = np.array([divmod(place, columns)[::-1] for place in range(len(cameras))]) * tile + [0, BANNER]
    corners += (tile - sizes) // 2

    faces = np.full((len(times), len(people), 3), np.nan)  # x, y and width in the output picture
    streams = {}
    for name, video in videos.items():
        if video:
            place = cameras.index(video)
            streams[place] = frames_at(video, times - file.offset("video", name), colour=True)
            if name in tracks:
                # A face that is lost for a while keeps its last place, so that arrows can still point to it.
                seen = tracks[name][["centre", "size"]].dropna("time")
                if seen.sizes["time"]:
                    near = seen.sel(time=times, method="nearest")
                    found = np.column_stack([near["centre"], near["size"]])
                    faces[:, people.index(name)] = found * zooms[place] + [*corners[place], 0]

    bins, phrases = binned(result, most_bins=len(starts)), regime_phrases(result)
    regimes, speaking, places = bins.regime, bins.speaking == 1, places_of(result)
    gaze = np.where(np.isnan(bins.gaze[..., 0]), UNSEEN, bins.targets)
    height = BANNER + tile[1] * math.ceil(len(cameras) / columns)
    for index, step in enumerate(tqdm(steps, "Overlay", leave=False, disable=None)):
        picture = np.zeros((height, WIDTH, 3), np.uint8)
        for stream, (x, y), size in zip(streams.values(), corners, sizes, strict=True):
            picture[y : y + size[1], x : x + size[0]] = cv2.resize(
                next(stream).image, (size[0], size[1]), interpolation=cv2.INTER_AREA
            )
        _draw_people(picture, people, places, faces[index], gaze[step], speaking[step])
        covered = np.isfinite(regimes[step]).all()
        _paste(picture, _lettering(phrases[regimes[step].argmax()] if covered else "not seen", 16), 8, 6)
        caption = f"p = {regimes[step].max():.2f}   " * int(covered) + clock(math.floor(times[index]))
        cv2.putText(picture, caption, (WIDTH - 270, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 1, cv2.LINE_AA)
        yield picture


def _draw_people(
    picture: np.ndarray, people: list[str], places: list[str], faces: np.ndarray, gaze: np.ndarray, speaking: np.ndarray
) -> None:
    for viewer, (face, target) in enumerate(zip(faces, gaze, strict=True)):
        if np.isnan(face).any() or target == UNSEEN:
            continue
        shade, radius = [round(255 * part) for part in to_rgb(colour(viewer))], 0.65 * face[2]
        cv2.circle(picture, _pixel(face[:2]), round(radius), shade, 8 if speaking[viewer] else 2, cv2.LINE_AA)
        if target < len(people) and (length := np.linalg.norm(faces[target, :2] - face[:2])) > 0:
            along = (faces[target, :2] - face[:2]) / length
            aside = (0.1 + 0.6 * viewer / len(people)) * radius * np.array([along[1], -along[0]])
            tail, head = face[:2] + radius * along + aside, faces[target, :2] - 0.7 * faces[target, 2] * along + aside
            tip = min(20 / max(float(np.linalg.norm(head - tail)), 1), 0.5)
            cv2.arrowedLine(picture, _pixel(tail), _pixel(head), shade, 4, cv2.LINE_AA, tipLength=tip)
        looked_at = [*target_names(people, viewer), *places][target]
        label = _lettering(f"{people[viewer]} \N{RIGHTWARDS ARROW} {looked_at}", 12)
        _paste(picture, label, round(face[0] - label.shape[1] / 2), round(face[1] + radius - label.shape[0] / 2))


def _pixel(point: np.ndarray) -> tuple[int, int]:
    return round(point[0]), round(point[1])


@functools.lru_cache(maxsize=256)
def _lettering(text: str, points: float) -> np.ndarray:
    """White text on black. Matplotlib sets it, since OpenCV's fonts lack most scripts."""
    figure = new_figure(6, points / 60)
    figure.set(facecolor="black", dpi=110, layout_engine="none")
    figure.text(0.005, 0.5, text, color="white", size=points, va="center")
    canvas = FigureCanvasAgg(finish(figure))
    canvas.draw()
    picture = np.array(canvas.buffer_rgba())[..., :3]
    return picture[:, : np.flatnonzero(picture.any(axis=(0, 2))).max(initial=0) + 5]


def _paste(picture: np.ndarray, label: np.ndarray, x: int, y: int) -> None:
    height, width = label.shape[:2]
    x, y = np.clip([x, y], 0, [picture.shape[1] - width, picture.shape[0] - height])
    picture[y : y + height, x : x + width] = label
