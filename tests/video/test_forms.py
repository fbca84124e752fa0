"""A clip saved in another form gives the same landmarks, within the noise of encoding."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from clips import encode, talking

from shigusa.features.video.decode import frames
from shigusa.features.video.landmarks import video_landmarks

NOISE = 0.012  # of the distance between the outer eye corners
EVEN = np.arange(20) / 25
UNEVEN = np.cumsum([0, *np.resize([0.02, 0.07, 0.033], 19)])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return video_landmarks(encode(tmp_path_factory.mktemp("clean") / "a.mp4", talking()))["landmarks"].values


def distance(points, reference):
    eyes = np.linalg.norm(reference[:, 36] - reference[:, 45], axis=-1).mean()
    return np.linalg.norm(points - reference, axis=-1).mean() / eyes


def rotated(degrees, pictures=None):
    def make(path):
        stored = [np.rot90(image, -degrees // 90) for image in pictures or talking()]
        return encode(path, stored, prepare=lambda stream: stream.set_display_rotation(degrees))

    return make


def anamorphic(path):
    def tag(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    return encode(
        path, [cv2.resize(image, (240, 240), interpolation=cv2.INTER_AREA) for image in talking()], prepare=tag
    )


def interlaced(path):
    """The odd rows lag the even ones by two pixels of movement."""
    woven = [image.copy() for image in talking()]
    for image in woven:
        image[::2], image[1::2] = np.roll(image[::2], 1, axis=1), np.roll(image[1::2], -1, axis=1)
    return encode(path, woven, options={"crf": "14", "x264-params": "interlaced=1:tff=1"})


FORMS = {
    "90.mov": (rotated(90), EVEN),
    "180.mov": (rotated(180), EVEN),
    "270.mp4": (rotated(270), EVEN),
    "variable-rate.mp4": (lambda path: encode(path, talking(), UNEVEN), UNEVEN),
    "declared-1000-fps.mkv": (lambda path: encode(path, talking(), EVEN, rate=1000), EVEN),
    "120-fps.mp4": (lambda path: encode(path, talking(), rate=120), np.arange(20) / 120),
    "late-start.mkv": (lambda path: encode(path, talking(), EVEN + 3600), EVEN),
    "late-start.ts": (lambda path: encode(path, talking(), EVEN + 90), EVEN),
    "10-bit.mp4": (lambda path: encode(path, talking(), pix_fmt="yuv420p10le"), EVEN),
    "grey.mkv": (lambda path: encode(path, talking(), codec="ffv1", pix_fmt="gray"), EVEN),
    "rgb.avi": (lambda path: encode(path, talking(), codec="png", pix_fmt="rgb24"), EVEN),
    "packed.avi": (lambda path: encode(path, talking(), codec="rawvideo", pix_fmt="yuyv422"), EVEN),
    "vp9.webm": (lambda path: encode(path, talking(), codec="libvpx-vp9", options={"deadline": "realtime"}), EVEN),
    "interlaced.ts": (interlaced, EVEN),
    "non-square.mp4": (anamorphic, EVEN),
    "会話 (1), [a]=b: %d.MP4": (lambda path: encode(path.with_name("a.mp4"), talking()).rename(path), EVEN),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_clips_result(tmp_path, clean, name):
    make, times_s = FORMS[name]
    result = video_landmarks(make(tmp_path / name))
    np.testing.assert_allclose(result["time"], times_s, atol=1e-3)
    assert distance(result["landmarks"].values, clean) < NOISE
    assert not result["cut"].any()
    assert result.attrs["notes"] == ""


def test_interlaced_frames_are_blended(tmp_path):
    image = next(frames(interlaced(tmp_path / "a.ts"))).image.astype(float)
    assert np.abs(np.diff(image, 2, axis=0)).mean() < np.abs(np.diff(talking()[0].astype(float), 2, axis=0)).mean()


def test_4k(tmp_path, clean):
    large = [np.pad(cv2.resize(image, None, fx=9, fy=9), ((0, 0), (0, 960)), "edge") for image in talking()[:5]]
    result = video_landmarks(encode(tmp_path / "a.mp4", large, options={"preset": "ultrafast"}))
    assert distance((result["landmarks"].values + 0.5) / 9 - 0.5, clean[:5]) < NOISE


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_truncated_file_gives_its_start_and_a_note(tmp_path, clean, name, options):
    pictures = [*talking(), *talking()[::-1]] * 2
    path = encode(tmp_path / name, pictures, options={"crf": "14", "g": "5"}, container_options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = video_landmarks(path)
    assert 20 <= result.sizes["time"] < 50
    assert distance(result["landmarks"].values[:20], clean) < NOISE
    assert "truncated" in result.attrs["notes"]


def test_a_real_clip_survives_rotation_and_encoding(tmp_path, shared):
    source = shared / "data" / "grid" / "speakers" / "lbax4n.mpg"
    copy = rotated(90, [frame.image for frame in frames(source)])(tmp_path / "a.mov")
    assert distance(*(video_landmarks(path)["landmarks"].values for path in (copy, source))) < NOISE
