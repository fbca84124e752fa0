"""Writing video that browsers and players open: H.264 in the container that the file's suffix names."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from .decode import Frame

_TICK = Fraction(1, 90_000)


def write_video(
    path: str | Path,
    pictures: Iterable[np.ndarray | Frame],
    rate: float = 25.0,
    *,
    sound: tuple[np.ndarray, int] | None = None,
    crf: int = 20,
) -> Path:
    """Write grey or RGB uint8 pictures as they come. An odd last row or column is dropped.

    Args:
        path: An .mp4, .mov or .mkv file.
        pictures: Arrays, shown `rate` times a second, or Frames, which keep their own times.
        rate: Frames a second.
        sound: Mono samples within ±1 and their rate in Hz.
        crf: x264's quality; lower is better and larger.
    """
    path, pictures = Path(path), iter(pictures)
    first = next(pictures, None)
    if first is None:
        raise ValueError(f"there are no pictures to write to {path}")
    height, width = (side // 2 * 2 for side in (first.image if isinstance(first, Frame) else first).shape[:2])
    with av.open(path.absolute(), "w") as container:
        options = {"crf": str(crf), "preset": "veryfast"}
        video = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        video.cctx.width, video.cctx.height, video.cctx.pix_fmt, video.cctx.time_base = width, height, "yuv420p", _TICK
        video.cctx.thread_count = 2  # x264's output depends on its thread count
        if sound is not None:
            audio = container.add_stream("aac", sound[1], layout="mono")
            samples = av.AudioFrame.from_ndarray(np.asarray(sound[0], np.float32).reshape(1, -1), "fltp", "mono")
            samples.sample_rate, samples.pts = sound[1], 0
            container.mux([*audio.encode(samples), *audio.encode()])
        for index, picture in enumerate(itertools.chain([first], pictures)):
            time_s, image = picture if isinstance(picture, Frame) else (index / rate, picture)
            image = np.ascontiguousarray(image[:height, :width])
            frame = av.VideoFrame.from_ndarray(image, "gray" if image.ndim == 2 else "rgb24")
            frame.pts, frame.time_base = round(time_s / _TICK), _TICK
            container.mux(video.encode(frame.reformat(format="yuv420p", dst_color_range="MPEG")))
        container.mux(video.encode())
    return path
