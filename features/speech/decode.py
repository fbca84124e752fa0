"""Streamed decoding of sound to frames at 16 kHz, on the same clock as the file's picture."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from jaxtyping import Float

from ..errors import InputError
from ..video.decode import open_media
from ..video.settings import MAX_DURATION_S
from .settings import FRAME_SAMPLES, MAX_CHANNELS, SAMPLE_RATE

BLOCK_SAMPLES = 64 * FRAME_SAMPLES
# Timestamps are rounded, so only a larger jump is a hole in the sound or an overlap.
JITTER_SAMPLES = SAMPLE_RATE // 25


def count_channels(path: Path) -> int:
    """The number of channels in the file's first audio track."""
    with open_media(path) as container:
        return _track(path, container).cctx.layout.nb_channels


def sound_frames(path: Path) -> Iterator[Float[np.ndarray, "channel frame sample"]]:
    """Blocks of whole frames from the file's time 0. Where the track has no sound yet, or a hole, they hold zeros."""
    held: list[np.ndarray] = []
    count = 0
    for samples in _samples(path):
        held.append(samples)
        if (count := count + len(samples)) >= BLOCK_SAMPLES:
            joined, count = np.concatenate(held), count % FRAME_SAMPLES
            held = [joined[len(joined) - count :]]
            yield _framed(joined[: len(joined) - count])
    if count:
        yield _framed(np.pad(np.concatenate(held), [(0, -count % FRAME_SAMPLES), (0, 0)]))


def _framed(samples: Float[np.ndarray, "sample channel"]) -> Float[np.ndarray, "channel frame sample"]:
    return np.nan_to_num(samples.T, posinf=0, neginf=0).reshape(samples.shape[1], -1, FRAME_SAMPLES)


def _track(path: Path, container: InputContainer) -> av.AudioStream:
    if not container.streams.audio:
        raise InputError(f"{path} has no audio track.")
    stream = container.streams.audio[0]
    try:
        channels = stream.cctx.layout.nb_channels
    except ValueError, AttributeError:
        raise InputError(f"{path} uses an audio codec that FFmpeg cannot decode.") from None
    if channels > MAX_CHANNELS:
        raise InputError(f"{path} has {channels} audio channels; the limit is {MAX_CHANNELS}.")
    _check_length(path, float((stream.duration or 0) * (stream.time_base or 0)))
    return stream


def _check_length(path: Path, time_s: float) -> None:
    if time_s > MAX_DURATION_S:
        raise InputError(
            f"The sound in {path} runs to {time_s:.4g} s, past the limit of {MAX_DURATION_S / 3600:.0f} hours."
        )


def _samples(path: Path) -> Iterator[Float[np.ndarray, "sample channel"]]:
    with open_media(path) as container:
        stream = _track(path, container)
        layout, start_s = stream.cctx.layout, (container.start_time or 0) / av.time_base
        resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}  # a track may change its form midway
        position = 0.0
        for frame in _decoded(container, stream):
            if frame.time is not None:
                _check_length(path, frame.time - start_s)
                hole = round((frame.time - start_s) * SAMPLE_RATE - position)
                if hole > (JITTER_SAMPLES if position else 0):
                    position += hole
                    for done in range(0, hole, BLOCK_SAMPLES):
                        yield np.zeros((min(BLOCK_SAMPLES, hole - done), layout.nb_channels), np.float32)
                elif -SAMPLE_RATE / 2 < hole < -JITTER_SAMPLES:  # further back, a joined recording restarts its clock
                    continue
            position += frame.samples * SAMPLE_RATE / frame.sample_rate
            _check_length(path, position / SAMPLE_RATE)
            form = (frame.format.name, frame.layout.name, frame.sample_rate)
            if form not in resamplers:
                resamplers[form] = av.AudioResampler("flt", layout, SAMPLE_RATE)
            frame.pts = None
            for converted in resamplers[form].resample(frame):
                yield converted.to_ndarray().reshape(-1, layout.nb_channels)
        if not position:
            raise InputError(f"{path} has no sound that can be decoded; the file may be damaged.")


def _decoded(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """A packet that does not decode leaves a hole; a container that breaks off ends the track."""
    with contextlib.suppress(FFmpegError):
        for packet in container.demux(stream):
            with contextlib.suppress(FFmpegError):
                yield from packet.decode()
