"""Simulated video for the tests, in the forms that cameras and editors write."""

from fractions import Fraction
from functools import cache

import av
import numpy as np

from shigusa.experiments.rendering.scene import Head, render

SIZE = (320, 240)


@cache
def talking(count=20):
    """Grey pictures of one head that turns a little and speaks. It is off centre, so that a flip would show."""
    heads = [Head(0, i - 10, x=0.42 + 0.004 * i, mouth_opening=0.3 + 0.3 * np.sin(i / 2)) for i in range(count)]
    return tuple(picture([head]) for head in heads)


def picture(heads, size=SIZE, **options):
    return (render(heads, size, **options) @ [0.299, 0.587, 0.114]).astype(np.uint8)


def encode(
    path,
    pictures,
    times_s=None,
    *,
    rate=25,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    prepare=None,
    container_options=None,
):
    """Write grey pictures. `prepare` may set tags on the stream."""
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, rate, options or ({"crf": "14"} if codec == "libx264" else {}))
        stream.cctx.height, stream.cctx.width = pictures[0].shape
        stream.cctx.pix_fmt = pix_fmt
        tick = Fraction(1, rate) if times_s is None else Fraction(1, 1000)
        stream.cctx.time_base = tick
        if codec != "libx264":
            stream.cctx.bit_rate = 8_000_000
        if prepare:
            prepare(stream)
        for index, image in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray").reformat(format=pix_fmt)
            frame.pts, frame.time_base = index if times_s is None else round(times_s[index] * 1000), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
