import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import encode

from shigusa.features.errors import InputError
from shigusa.features.video.decode import Frame, frames, frames_at, probe
from shigusa.features.video.encode import write_video


def numbered(count):
    """Pictures that carry their own number, in black and white bars."""
    bits = (np.arange(count)[:, None] >> np.arange(10)) & 1
    return [np.tile(np.repeat(row * 255, 16), (32, 1)).astype(np.uint8) for row in bits]


def number(frame):
    return int((frame.image[16, 8::16] > 128) @ (1 << np.arange(10)))


def test_times_are_the_files_own_at_a_variable_rate(tmp_path):
    times_s = np.cumsum([0, *np.random.default_rng(0).choice([0.01, 0.04, 0.2], 39)])
    got = list(frames(encode(tmp_path / "a.mp4", numbered(40), times_s)))
    np.testing.assert_allclose([frame.time_s for frame in got], times_s, atol=1e-6)
    assert list(map(number, got)) == list(range(40))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_frames_at_gives_the_frame_on_screen(tmp_path, suffix):
    rng = np.random.default_rng(1)
    times_s = np.cumsum([0, *rng.choice([0.02, 0.1, 0.3], 399)])
    path = encode(tmp_path / f"a.{suffix}", numbered(400), times_s + 7, options={"g": "30"})
    wanted = [-1, 0, times_s[3], times_s[3], 1.234, 20.005, 20.5, times_s[300], times_s[380] - 0.005, 1000]
    expected = (np.searchsorted(times_s, np.add(wanted, 1e-6)) - 1).clip(0)
    assert list(map(number, frames_at(path, wanted))) == list(expected)


def test_frames_at_refuses_falling_times(tmp_path):
    with pytest.raises(ValueError, match="rising order"):
        list(frames_at(encode(tmp_path / "a.mp4", numbered(5)), [0.1, 0.0]))


@pytest.mark.parametrize("name", ["a.h264", "a.avi", "a.mpg"])
def test_containers_without_good_timestamps_keep_every_frame_in_order(tmp_path, name):
    got = list(frames(encode(tmp_path / name, numbered(30), codec="mpeg2video" if "mpg" in name else "libx264")))
    assert list(map(number, got)) == list(range(30))
    np.testing.assert_allclose(np.diff([frame.time_s for frame in got]), 0.04, atol=1e-3)


def test_recordings_joined_end_to_end_run_on(tmp_path):
    part = encode(tmp_path / "part.ts", numbered(30)).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    np.testing.assert_allclose([f.time_s for f in frames(tmp_path / "joined.ts")], np.arange(60) / 25, atol=1e-3)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_display_matrix_is_applied(tmp_path, degrees, mirrored):
    stored = np.zeros((32, 64), np.uint8)
    stored[:16, :16] = 255
    path = encode(tmp_path / "a.mov", [stored], prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    upright = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(next(frames(path)).image > 128, upright > 128)
    np.testing.assert_array_equal(next(frames(path, colour=True)).image[..., 1] > 128, upright > 128)
    assert probe(path)[:2] == upright.shape[::-1]


def test_a_picture_that_changes_shape_keeps_its_proportions(tmp_path):
    def square(height, width, side):
        return np.pad(
            np.full((side[0], side[1]), 255, np.uint8), [((height - side[0]) // 2,), ((width - side[1]) // 2,)]
        )

    def squeezed(stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)

    parts = [
        (96, 128, (32, 32), None),
        (192, 64, (64, 64), None),
        (48, 64, (16, 16), None),
        (96, 64, (32, 16), squeezed),
    ]
    files = [encode(tmp_path / f"{n}.ts", [square(*part[:3])] * 25, prepare=part[3]) for n, part in enumerate(parts)]
    (tmp_path / "call.ts").write_bytes(b"".join(file.read_bytes() for file in files))
    got = [frame.image > 128 for frame in frames(tmp_path / "call.ts")]
    assert len(got) == 100 and {(i.shape, i.any(0).sum(), i.any(1).sum()) for i in got} == {((96, 128), 32, 32)}


@pytest.mark.parametrize("default", [0, 1])
def test_of_several_streams_the_default_one_is_read(tmp_path, default):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("ffv1", 25, width=width, height=32) for width in (64, 48)]
        streams[default].disposition = av.stream.Disposition.default.value
        for stream in streams:
            container.mux([*stream.encode(av.VideoFrame(stream.cctx.width, 32, "yuv420p")), *stream.encode()])
    assert probe(tmp_path / "a.mkv").width == (64, 48)[default]


def test_an_avi_that_was_cut_short_still_declares_its_length(tmp_path):
    content = encode(tmp_path / "a.avi", numbered(200), codec="mjpeg", pix_fmt="yuvj420p").read_bytes()
    (tmp_path / "a.avi").write_bytes(content[: len(content) // 2])
    assert probe(tmp_path / "a.avi").duration_s == 8 and list(frames(tmp_path / "a.avi"))[-1].time_s < 4.5


def test_written_video_keeps_colours_times_and_sound(tmp_path):
    colours, times_s = [(200, 30, 90), (0, 0, 0), (255, 255, 255)], [0, 0.05, 0.3]
    shown = [
        Frame(time_s, np.full((33, 49, 3), colour, np.uint8)) for time_s, colour in zip(times_s, colours, strict=True)
    ]
    path = write_video(tmp_path / "a.mp4", shown, sound=(np.zeros(8000), 16000))
    got = list(frames(path, colour=True))
    np.testing.assert_allclose([frame.time_s for frame in got], times_s, atol=1e-4)
    np.testing.assert_allclose([frame.image[9, 9] for frame in got], colours, atol=4)
    with av.open(path) as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) >= 8000


def test_stopping_early_leaves_no_thread(tmp_path):
    stream = frames(encode(tmp_path / "a.mp4", numbered(60)))
    before = set(threading.enumerate())
    next(stream)
    stream.close()
    assert set(threading.enumerate()) <= before


def sound_only(path):
    with av.open(str(path), "w", format="wav") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])


def cut_in_half(path):
    content = encode(path, numbered(30)).read_bytes()
    path.write_bytes(content[: len(content) // 2])


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.mp4", lambda path: None, "does not exist"),
        ("folder.mp4", lambda path: path.mkdir(), "is a folder"),
        ("empty.mp4", lambda path: path.touch(), "cannot be read"),
        ("words.mp4", lambda path: path.write_text("not a video\n" * 50), "cannot be read"),
        ("notes.txt", lambda path: path.write_text("not a video\n" * 500), "no video track"),
        ("sound.mov", sound_only, "no video track"),
        ("unfinished.mp4", cut_in_half, "cut off"),
        ("stray.mkv", lambda path: encode(path, numbered(3), [0, 0.04, 1e12], codec="ffv1"), "limit of 24 hours"),
        ("huge.avi", lambda path: encode(path, [np.zeros((6000, 9000), np.uint8)], codec="png", pix_fmt="gray"), "8K"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        list(frames(tmp_path / name))
