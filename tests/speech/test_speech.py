import importlib.util
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import lfilter, resample_poly
from simulated_voice import RATE, babble, with_crosstalk

from shigusa.experiments.speech import detect_speech
from shigusa.features.errors import InputError
from shigusa.features.meeting.file import read_meeting_file
from shigusa.features.meeting.turns import read_speech
from shigusa.features.speech import crosstalk, mouths
from shigusa.features.speech.decode import sound_frames
from shigusa.features.speech.runs import runs
from shigusa.features.speech.settings import FRAME_S, SILENT_DB, SpeechDetection
from shigusa.features.video.encode import write_video

# One row a person, one column a second. D never speaks, and A and B overlap in second 9.
SCRIPT = np.array([[int(c) for c in row] for row in ["011000001100", "000110000110", "000001100000", "000000000000"]])
FILES = "audio: {A: A.wav, B: B.wav, C: C.wav, D: D.wav}"


@pytest.fixture(scope="module")
def voices():
    return [babble(row, 1.0, seed) for seed, row in enumerate(SCRIPT)]


@pytest.fixture(scope="module")
def microphones(voices):
    return with_crosstalk([sound for sound, _ in voices], [0, -25, -8, 4]).astype(np.float32)


def meeting(folder, streams, **sounds):
    for name, sound in sounds.items():
        wavfile.write(folder / f"{name}.wav", RATE, sound)
    (folder / "meeting.yaml").write_text(f"people: [A, B, C, D]\n{streams}\n")
    return folder / "meeting.yaml"


def by_second(speaking):
    return speaking.coarsen(time=8, boundary="trim").mean().sel(time=np.arange(12) + 0.5, method="nearest").round().T


def write_late_sound(path, sound, delay_s):
    """A video whose audio track starts after its picture, both on a clock that does not start at 0."""
    with av.open(path, "w") as container:
        video = container.add_stream("mpeg4", 5, width=32, height=32)
        audio = container.add_stream("flac", RATE, layout="mono")
        for index in range(5):
            picture = av.VideoFrame.from_ndarray(np.zeros((32, 32), np.uint8), "gray")
            picture.pts = 15 + index
            container.mux(video.encode(picture))
        frame = av.AudioFrame.from_ndarray(sound[None, round(delay_s * RATE) :], "flt", "mono")
        frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), round((3 + delay_s) * RATE)
        container.mux([*video.encode(), *audio.encode(frame), *audio.encode()])


def test_unequal_microphones_with_overlap_and_a_silent_person(tmp_path, microphones):
    path = meeting(tmp_path, FILES, **dict(zip("ABCD", microphones, strict=True)))
    speaking = detect_speech(path, output=tmp_path / "run")
    np.testing.assert_array_equal(by_second(speaking), SCRIPT)
    assert speaking.sel(person="D").sum() == 0
    turns = read_speech(read_meeting_file(meeting(tmp_path, "speech: run/speech.rttm"))).turns
    np.testing.assert_allclose(turns.loc[turns.person == "C", ["start_s", "end_s"]], [[5, 7]], atol=0.25)


@pytest.mark.parametrize(("rate", "spare"), [(8000, 0), (44_100, 6)])
def test_channels_of_one_file_at_any_rate(tmp_path, microphones, rate, spare):
    channels = np.vstack([np.zeros((spare, microphones.shape[1])), microphones[::-1]])
    wavfile.write(tmp_path / "all.WAV", rate, (resample_poly(channels, rate, RATE, axis=1).T * 32767).astype(np.int16))
    path = meeting(tmp_path, f"audio: all.WAV\nchannels: [{'ignore, ' * spare}D, C, B, A]")
    np.testing.assert_array_equal(by_second(detect_speech(path)), SCRIPT)


def test_an_offset_and_a_dead_microphone(tmp_path, microphones):
    a, b, c, d = microphones
    path = meeting(tmp_path, FILES + "\noffset_s: {audio: {B: 2}}", A=a, B=b[2 * RATE :], C=c, D=0 * d)
    expected = SCRIPT.astype(float)
    expected[1, :2] = expected[3] = np.nan
    np.testing.assert_array_equal(by_second(detect_speech(path, output=tmp_path / "run")), expected)
    known = read_speech(read_meeting_file(meeting(tmp_path, "speech: run/speech.rttm"))).known
    spans = known.groupby("person").agg({"start_s": "min", "end_s": "max"})
    assert list(spans.index) == ["A", "B", "C"]
    np.testing.assert_allclose(spans, [[0, 12], [2, 12], [0, 12]], atol=0.05)


def test_the_speech_of_someone_without_a_microphone_goes_to_nobody(tmp_path, microphones):
    path = meeting(tmp_path, "audio: {A: A.wav, B: B.wav, D: D.wav}", **dict(zip("ABCD", microphones, strict=True)))
    np.testing.assert_array_equal(
        by_second(detect_speech(path))[:, :9], np.where([[1], [1], [0], [1]], SCRIPT[:, :9], np.nan)
    )


def test_each_videos_own_sound_starting_later_than_its_picture(tmp_path, microphones):
    for name, sound, delay_s in zip("ABCD", microphones, [0, 0.9, 0.5, 0.2], strict=True):
        write_late_sound(tmp_path / f"{name}.mkv", sound, delay_s)
    decoded = np.concatenate(list(sound_frames(tmp_path / "C.mkv")), axis=1).ravel()
    np.testing.assert_allclose(decoded[RATE : 11 * RATE], microphones[2, RATE : 11 * RATE], atol=1e-4)
    path = meeting(tmp_path, "video: {A: A.mkv, B: B.mkv, C: C.mkv, D: D.mkv}")
    np.testing.assert_array_equal(by_second(detect_speech(path)), SCRIPT)


def test_mouths_tell_the_speaker_even_when_one_is_hidden_and_one_chews(voices):
    time = np.arange(0, 8, FRAME_S)
    lips = np.stack([np.interp(time, np.arange(len(o)) / 100, o) for _, o in voices], axis=1)
    truth = SCRIPT.T[time.astype(int)]
    level_db = 20 * np.log10(lips.sum(axis=1) + 0.01)
    opening = 0.06 * lips + np.random.default_rng(0).normal(0, [0.002, 0.002, 0.002, 0.004], lips.shape)
    opening[:, 3] += 0.02 * np.sin(2 * np.pi * 1.5 * time) * (time < 4.5)
    opening[:, 2] = np.nan
    assert (mouths.attribute(truth.any(axis=1), level_db, opening) == truth).all(axis=1).mean() > 0.9
    opening[:, 3] = np.nan
    found = mouths.attribute(truth.any(axis=1), level_db, opening)
    np.testing.assert_array_equal(found[round(6 / FRAME_S)], [0, 0, np.nan, np.nan])


def test_bad_sound_names_its_cause(tmp_path, microphones):
    write_video(tmp_path / "mute.mp4", [np.zeros((32, 32), np.uint8)] * 3)
    (tmp_path / "notes.wav").write_text("not sound")
    mix = microphones[0] + microphones[2]
    meeting(tmp_path, "", mix=mix, louder=2 * mix, quiet=0 * mix, four=microphones.T)
    for streams, message in [
        ("video: {A: mute.mp4}", "mute.mp4 has no audio track"),
        ("audio: {A: notes.wav}", "notes.wav cannot be read"),
        ("audio: four.wav", "say whose each channel is"),
        ("audio: four.wav\nchannels: [A, B, C]", "has 4 channels"),
        ("audio: {A: mix.wav, B: louder.wav}", "hear every speaker alike"),
        ("audio: {A: mix.wav}", "hear every speaker alike"),
        ("audio: {A: quiet.wav, B: quiet.wav}", "No speech was heard"),
        ("speech: notes.wav", "gives no sound"),
    ]:
        with pytest.raises(InputError, match=message):
            detect_speech(meeting(tmp_path, streams))


def test_a_pause_is_bridged_within_a_turn_and_not_between_two(voices):
    time = np.arange(0, 7, FRAME_S)
    who = np.digitize(time, [1, 2.5, 2.9, 4, 4.4, 6])  # A, a pause of 0.4 s, A, another, B
    truth = np.stack([np.isin(who, [1, 3]), who == 5], axis=1)
    lips = np.abs(np.sin(14 * time))[:, None] * truth
    found = mouths.turns(truth.any(axis=1), 20 * np.log10(lips.sum(axis=1) + 0.01), 0.06 * lips, SpeechDetection())
    for own, span in zip(found.T, [(0.9, 4.1), (4.3, 6.1)], strict=True):
        np.testing.assert_allclose(runs(own == 1) * FRAME_S, [span], atol=0.05)


@pytest.mark.parametrize("kind", ["hiss", "rumble", "hum"])
def test_a_silent_room_has_no_speech(tmp_path, kind):
    hiss = np.random.default_rng(0).normal(0, 1e-3, 20 * RATE)
    hum = 0.02 * np.sign(np.sin(np.arange(len(hiss)) * 2 * np.pi * 50 / RATE))
    sound = {"hiss": hiss, "rumble": lfilter([1], [1, -0.98], hiss), "hum": hiss + hum}[kind].astype(np.float32)
    with pytest.raises(InputError, match="No speech was heard"):
        detect_speech(meeting(tmp_path, "audio: {A: A.wav, B: B.wav}", A=sound, B=sound[::-1]))


@pytest.fixture(scope="module")
def grid():
    spec = importlib.util.spec_from_file_location("grid", Path(__file__).parents[2] / "benchmarks/accuracy_speech.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_real_meeting_sound(shared, grid):
    heard = grid.excerpts(shared / "data")
    missed, false = grid.rates(grid.errors(heard, SpeechDetection()))
    assert missed < 0.1 and false < 0.07
    assert 2 < grid.short_gaps_per_minute([one.found(SpeechDetection()) for one in heard]) < 5


def test_grid_meeting(tmp_path, shared, grid):
    clips = sorted((shared / "data/grid/speakers").glob("*.mpg"))[4:8]
    assembled = grid.assemble(clips, turns=(2, 0, 3, 1), spacing_s=2.4)
    assert grid.score(grid.microphones(assembled, tmp_path), assembled.truth)["right"] >= 0.9
    assert grid.score(grid.shared_track(assembled, clips, tmp_path), assembled.truth)["right"] >= 0.8


def test_tracks_that_are_gated_to_silence_are_told_apart_though_their_turns_touch():
    """As a call's tracks are. The detector holds each voice a little into the next turn."""
    own = np.arange(400)[:, None] // 100 % 2 == np.arange(2)
    level_db = np.where(own, np.random.default_rng(0).uniform(-40, -20, own.shape), SILENT_DB)
    assert crosstalk.separation_db(level_db, own | np.roll(own, 3, axis=0)) == np.inf
