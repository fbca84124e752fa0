"""Landmarks and head tracking beside OpenCV's decoding and the usual dlib loop, on simulated video.

Times are wall-clock, with an empty feature cache and with dlib's models already loaded on both sides.
"""

import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np
from run import row
from usual_loop import opencv_frames, usual_landmarks

from shigusa.experiments.rendering.scene import Head, render
from shigusa.experiments.rendering.trials import RATE, hard_trial
from shigusa.features.heads.track import track_heads
from shigusa.features.video.decode import probe
from shigusa.features.video.encode import write_video
from shigusa.features.video.landmarks import video_landmarks

TURNS = 5  # the two sides take turns, and each is given its median
_PEER_FRAMES = 75  # the usual loop costs the same on every frame, so its time per frame is taken on this many
_GROWTH = """
import pathlib, re, sys, time
from shigusa.features.video.landmarks import video_landmarks
video_landmarks(sys.argv[1])
start = time.perf_counter()
video_landmarks(sys.argv[2])
# getrusage would report the parent's peak, which a child inherits.
print(time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def talking_head(count: int, size: tuple[int, int]) -> Iterator[np.ndarray]:
    """A head that sways and speaks, with a camera's grain."""
    rng = np.random.default_rng(0)
    for phase in np.arange(count) / count * 2 * np.pi:
        head = Head(0, 15 * np.sin(phase), 5 * np.sin(2 * phase), mouth_opening=max(np.sin(9 * phase), 0) * 0.6)
        picture = cv2.resize(render([head], (size[0] // 2, size[1] // 2)), size, interpolation=cv2.INTER_CUBIC)
        grain = cv2.resize(rng.integers(0, 8, (size[1] // 2, size[0] // 2, 3), np.uint8), size)
        yield cv2.add(picture, grain)


def repeated(path: Path, times: int) -> Path:
    """The video played several times over, without encoding it again."""
    longer = path.with_stem(f"{path.stem}-{times}")
    with av.open(path) as source, av.open(longer, "w") as target:
        stream = source.streams.video[0]
        copy, length = target.add_stream_from_template(stream), stream.duration or 0
        for turn in range(times):
            source.seek(0)
            for packet in source.demux(stream):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts, packet.stream = packet.pts + turn * length, packet.dts + turn * length, copy
                    target.mux(packet)
    return longer


def seconds(work: Callable[[], object]) -> float:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, SHIGUSA_CACHE=cache):
        start = time.perf_counter()
        work()
        return time.perf_counter() - start


def usual_ms(path: Path) -> float:
    return 1000 * seconds(lambda: list(itertools.islice(usual_landmarks(path), _PEER_FRAMES))) / _PEER_FRAMES


def time_and_memory(warm_up: Path, path: Path) -> tuple[float, float]:
    """Seconds and peak megabytes for landmarks in a fresh process, on Linux."""
    with tempfile.TemporaryDirectory() as cache:
        command, environment = [sys.executable, "-c", _GROWTH, warm_up, path], os.environ | {"SHIGUSA_CACHE": cache}
        elapsed, peak = subprocess.run(command, env=environment, check=True, capture_output=True).stdout.split()
    return float(elapsed), float(peak) / 2**10


def against_decoding(video: Path) -> list[dict]:
    info, works = probe(video), (lambda: video_landmarks(video), lambda: deque(opencv_frames(video), 0))
    times_s = np.median([[seconds(work) for work in works] for _ in range(TURNS)], axis=0)
    ours, decoding = 1000 * times_s / (info.duration_s * info.rate)
    case = f"landmarks, 1080p at {video.stat().st_size * 8 / info.duration_s / 1e6:.0f} Mbit/s"
    peers = {"usual loop": usual_ms(video), "OpenCV decoding alone": decoding}
    return [row(case, ours, name, cost, "ms/frame") for name, cost in peers.items()]


def run(quick: bool) -> list[dict]:
    loop, times = 75, 4 if quick else 20
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        short = write_video(folder / "1080p.mp4", talking_head(loop, (1920, 1080)), 30)
        seconds(lambda: video_landmarks(short))
        dense = write_video(folder / "dense.mp4", talking_head(loop, (1920, 1080)), 30, crf=17)
        rows = [*against_decoding(repeated(short, times // 2)), *against_decoding(repeated(dense, times // 2))]

        for case, pictures, length in [
            ("a talking head", talking_head(loop, (1280, 720)), loop),
            ("turning to 75°", hard_trial(0, 12.0, (1280, 720)).pictures, round(12 * RATE)),
        ]:
            plays = max(loop * times // length, 1)
            video = repeated(write_video(folder / f"720p-{length}.mp4", pictures, RATE), plays)
            turns = [(seconds(functools.partial(track_heads, video, 1)), usual_ms(video)) for _ in range(TURNS)]
            ours, usual = np.median(turns, axis=0) * (1000 / (length * plays), 1)
            rows.append(row(f"head tracking, 720p, {case}", ours, "usual loop", usual, "ms/frame"))

        small = write_video(folder / "360p.mp4", talking_head(loop, (640, 360)), 30)
        (once_s, once_mb), (tenfold_s, tenfold_mb) = (
            time_and_memory(small, repeated(small, length)) for length in ((2, 20) if quick else (144, 1440))
        )
        rows.append(row("landmarks, ten times the length", tenfold_s, "ten times the short video", 10 * once_s, "s"))
        rows.append(row("landmarks, ten times the length", tenfold_mb, "the short video", once_mb, "MB at peak"))
    return rows
