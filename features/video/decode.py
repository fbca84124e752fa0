"""Streamed decoding: upright frames with square pixels and their true times."""

import contextlib
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.format import Flags
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from ..errors import InputError
from .ahead import read_ahead
from .settings import MAX_DURATION_S, MAX_PIXELS

_SEEK_BEYOND_S = 4.0  # nearer than this, decoding on is cheaper than going back to a key frame
_SAME_TIME_S = 1e-4
_READ_AHEAD = 6
# FFmpeg would play a text file as a terminal, and a playlist as the recordings that it names.
_TEXT_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf"})
_PLAYLIST_FORMATS = frozenset({"hls", "dash", "concat"})


class Frame(NamedTuple):
    """A picture, grey (height, width) or RGB (height, width, 3), and its time in seconds from the file's start."""

    time_s: float
    image: np.ndarray


class VideoInfo(NamedTuple):
    """The size of the frames as they are delivered, and what the file declares, which may be wrong or absent (0)."""

    width: int
    height: int
    duration_s: float
    rate: float


def probe(path: str | Path) -> VideoInfo:
    """Describe a video from its header and first frame."""
    with _Reader(Path(path), colour=False) as reader:
        height, width = reader.picture(next(reader.timed())[1]).shape
        return VideoInfo(width, height, reader.duration_s, reader.rate)


def holds_video(path: Path) -> bool:
    """Whether FFmpeg finds a moving picture in the file: not sound alone, a photograph, or a playlist."""
    try:
        with open_media(path) as container:
            packets = (packet for packet in container.demux(_picture_stream(path, container)) if packet.size)
            return container.format.name not in _PLAYLIST_FORMATS and len(list(islice(packets, 2))) == 2
    except InputError, FFmpegError:
        return False


def frames(path: str | Path, *, colour: bool = False) -> Generator[Frame]:
    """Every frame in order of time, decoded on another thread while the caller works.

    Grey frames are the luma plane as stored, without a copy where possible: do not write to them.
    A damaged or truncated file gives the frames that can be decoded.
    """

    def decode() -> Generator[Frame]:
        with _Reader(Path(path), colour) as reader:
            for time_s, frame in reader.timed():
                yield Frame(time_s, reader.picture(frame))

    return read_ahead(decode(), _READ_AHEAD)


def frames_at(path: str | Path, times_s: Iterable[float], *, colour: bool = False) -> Iterator[Frame]:
    """The frame that is on screen at each of the times, which must not decrease. Long stretches are skipped."""
    with _Reader(Path(path), colour) as reader:
        stream = reader.timed()
        shown, coming = next(stream), next(stream, None)
        previous = -np.inf
        for time_s in times_s:
            if time_s < previous:
                raise ValueError("frames_at needs its times in rising order")
            previous = time_s
            if coming and reader.seekable and time_s - coming[0] > _SEEK_BEYOND_S:
                shown, stream = reader.seek(time_s)
                coming = next(stream, None)
            while coming and coming[0] <= time_s + _SAME_TIME_S:
                shown, coming = coming, next(stream, None)
            yield Frame(shown[0], reader.picture(shown[1]))


type _Timed = tuple[float, av.VideoFrame]


class _Reader:
    """One open video stream."""

    def __init__(self, path: Path, colour: bool) -> None:
        self.path, self.colour = path, colour
        self.container = open_media(path)
        # Where timestamps may restart or be absent, only decoding from the start gives the same times again.
        self.seekable = not self.container.format.flags & (Flags.ts_discont | Flags.no_timestamps).value
        try:
            self.stream = _picture_stream(path, self.container)
            self.start_s = (self.container.start_time or 0) / av.time_base
            self.rate = float(self.stream.guessed_rate or self.stream.average_rate or 0)
            self.duration_s = self._declared_duration_s()
            self._check_limits(self.stream.cctx.width * self.stream.cctx.height, self.duration_s * self.seekable)
        except InputError:
            self.container.close()
            raise
        self.stream.cctx.thread_type = "AUTO"
        self.reformatter = VideoReformatter()
        self.size: tuple[int, int] | None = None  # that of the first picture, which all others are fitted into
        self.stored_as: object = None
        self.layout = (0, 0), np.eye(2)
        self.first_aspect = self.aspect = 0.0  # the shape of a pixel, as the codec announces it

    def __enter__(self) -> "_Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def _declared_duration_s(self) -> float:
        if self.container.format.name == "avi" and self.stream.frames and self.stream.time_base:
            # FFmpeg shortens the duration of an AVI that is smaller than its header says, but not its count of frames.
            return self.stream.frames * float(self.stream.time_base)
        if self.stream.duration and self.stream.time_base:
            return ((self.stream.start_time or 0) + self.stream.duration) * float(self.stream.time_base) - self.start_s
        duration_s = (self.container.duration or 0) / av.time_base
        # Matroska counts its duration from zero, not from its first timestamp.
        return duration_s - self.start_s if "matroska" in self.container.format.name and duration_s else duration_s

    def _check_limits(self, pixels: int, time_s: float) -> None:
        if pixels > MAX_PIXELS:
            raise InputError(
                f"{self.path} has {pixels / 1e6:.0f} megapixels a frame; the limit is {MAX_PIXELS / 1e6:.0f} (8K)."
            )
        if time_s > MAX_DURATION_S:
            raise InputError(
                f"{self.path} runs to {time_s:.4g} s, past the limit of {MAX_DURATION_S / 3600:.0f} hours. "
                "If it is not that long, one of its timestamps is wrong: re-encode it."
            )

    def _decoded(self) -> Iterator[av.VideoFrame]:
        """A packet that does not decode costs its frames; a container that breaks off ends the stream."""
        try:
            for packet in self.container.demux(self.stream):
                with contextlib.suppress(FFmpegError):
                    yield from packet.decode()
        except FFmpegError:
            with contextlib.suppress(FFmpegError):
                yield from self.stream.decode(None)

    def timed(self) -> Iterator[_Timed]:
        """Decoded frames from the current position, with strictly rising times."""
        tick_s = float(self.stream.time_base or 0)
        last_s, step_s, shift_s = None, 1 / (self.rate or 25), -self.start_s
        for frame in self._decoded():
            if frame.key_frame or not self.aspect:  # between key frames, the codec may have read on to a later change
                self.aspect = float(self.stream.cctx.sample_aspect_ratio or 1)
                self.first_aspect = self.first_aspect or self.aspect
            stamp = frame.best_effort_timestamp
            following_s = 0.0 if last_s is None else last_s + step_s
            time_s = following_s if stamp is None else stamp * tick_s + shift_s
            if last_s is not None and time_s < last_s - 0.5:  # recordings joined end to end restart their clock
                shift_s, time_s = shift_s + following_s - time_s, following_s
            self._check_limits(frame.width * frame.height, time_s)
            if last_s is None or time_s > last_s:
                last_s = time_s
                yield time_s, frame
        if last_s is None and self.size is None:
            raise InputError(f"{self.path} has no frame that can be decoded; the file may be damaged.")

    def seek(self, time_s: float) -> tuple[_Timed, Iterator[_Timed]]:
        """A frame at or before the time, and the frames that follow it."""
        for back_s in (0.0, 2.0, 20.0, time_s):  # an index may point past the frame that was asked for
            self.container.seek(round((self.start_s + max(time_s - back_s, 0)) * av.time_base))
            stream = self.timed()
            first = next(stream, None)
            if first and (first[0] <= time_s + _SAME_TIME_S or back_s >= time_s):
                return first, stream
        raise InputError(f"{self.path} has no frame that can be decoded before {time_s:.2f} s.")

    def _layout(self, frame: av.VideoFrame) -> tuple[tuple[int, int], np.ndarray]:
        """The size with square pixels, and the display matrix that turns the picture upright."""
        # The container's word on the pixels' shape holds until the codec announces a change.
        changed = self.aspect != self.first_aspect
        aspect = self.aspect if changed else float(self.stream.sample_aspect_ratio or 1)
        width = max(round(frame.width * aspect), 1)
        self._check_limits(width * frame.height, 0)
        tag = frame.side_data.get("DISPLAYMATRIX")
        matrix = np.eye(3) if tag is None else np.frombuffer(bytes(tag), np.int32).reshape(3, 3)
        return (width, frame.height), matrix[:2, :2].astype(float)

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        if (stored_as := (frame.width, frame.height, self.aspect)) != self.stored_as:
            self.stored_as, self.layout = stored_as, self._layout(frame)
        size, ((a, b), (c, d)) = self.layout
        if not self.colour and _starts_with_luma_bytes(frame.format):
            plane = frame.planes[0]
            rows = np.frombuffer(plane, np.uint8, plane.line_size * frame.height)
            image = rows.reshape(frame.height, plane.line_size)[:, : frame.width]
        else:
            image = self.reformatter.reformat(frame, format="rgb24" if self.colour else "gray").to_ndarray()
        if frame.interlaced_frame:
            image = cv2.GaussianBlur(image, (1, 3), 0)  # an even blend of the two fields leaves no comb
        if image.shape[1::-1] != size:
            image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            image = cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
        self.size = self.size or (image.shape[1], image.shape[0])
        return image if image.shape[1::-1] == self.size else _fitted(image, *self.size)


def _fitted(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """The picture in the middle of a frame of another size, with its proportions kept and black bars round it."""
    zoom = min(width / image.shape[1], height / image.shape[0])
    across, down = max(round(zoom * image.shape[1]), 1), max(round(zoom * image.shape[0]), 1)
    image = cv2.resize(image, (across, down), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    left, top = (width - across) // 2, (height - down) // 2
    return cv2.copyMakeBorder(image, top, height - down - top, left, width - across - left, cv2.BORDER_CONSTANT)


def _picture_stream(path: Path, container: InputContainer) -> av.VideoStream:
    """The first stream that the container marks as the default, or else its first."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams or container.format.name in _TEXT_FORMATS:
        raise InputError(f"{path} has no video track.")
    stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
    try:
        _ = stream.cctx.width
    except ValueError, AttributeError:
        raise InputError(f"{path} uses a video codec that FFmpeg cannot decode.") from None
    return stream


def _starts_with_luma_bytes(form: av.VideoFormat) -> bool:
    first = form.components[0]
    return first.is_luma and first.bits == 8 and not form.has_palette and (form.is_planar or form.name == "gray")


def open_media(path: Path) -> InputContainer:
    """Open a video or sound file, or say why that is not possible."""
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a recording." if path.is_dir() else f"{path} does not exist.")
    try:
        return av.open(path.absolute(), "r")  # absolute, so that a name with a colon is not taken for a protocol
    except FFmpegError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}). It is not a recording, or was cut off before it was finished."
        ) from None
