"""Speaker accuracy on four-person meetings assembled from GRID clips.

Usage: accuracy_speech.py DATA_FOLDER

Each turn plays one speaker's sentence. The others listen: their picture runs to and fro over the quiet end of their own
clip. The truth is the span of the clean clip's loud frames, which owes nothing to the voice detector. A speech frame is
right if exactly the people who speak in it are found.
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.io import wavfile
from scipy.signal import fftconvolve

from shigusa.experiments.speech import detect_speech
from shigusa.features.speech.decode import sound_frames
from shigusa.features.speech.settings import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE
from shigusa.features.video.decode import frames
from shigusa.features.video.encode import write_video

PEOPLE = ["A", "B", "C", "D"]
TURNS = (0, 1, 2, 3, 1, 0, 3, 2)
RATE, CLIP_S, QUIET_FRAMES = 25, 3.0, 8


class Assembled(NamedTuple):
    voices: np.ndarray  # (person, sample)
    truth: np.ndarray  # (frame, person)
    starts: list[tuple[int, float]]


def assemble(clips: Sequence[Path], turns: Sequence[int] = TURNS, spacing_s: float = CLIP_S) -> Assembled:
    """Each person's clean voice, with turns `spacing_s` apart."""
    length = int((spacing_s * len(turns) + CLIP_S) / FRAME_S)
    voices, truth = np.zeros((len(clips), length, FRAME_SAMPLES)), np.zeros((length, len(clips)), bool)
    starts = []
    for turn, person in enumerate(turns):
        sound = np.concatenate(list(sound_frames(clips[person])), axis=1).mean(axis=0)
        level = sound.std(axis=1)
        loud = np.flatnonzero(level > 0.1 * level.max())
        start = round(turn * spacing_s / FRAME_S)
        voices[person, start : start + len(sound)] += 0.1 * sound / level.max()
        truth[start + loud[0] : start + loud[-1] + 1, person] = True
        starts.append((person, start * FRAME_S))
    return Assembled(voices.reshape(len(clips), -1), truth, starts)


def microphones(
    meeting: Assembled,
    folder: Path,
    crosstalk_db: float = -12,
    gains_db: Sequence[float] = (0,) * 4,
    room: bool = False,
) -> Path:
    """Write one file per person. In a `room`, cross-talk differs by up to 4 dB between pairs and reverberates."""
    random = np.random.default_rng(0)
    for own, (name, gain_db) in enumerate(zip(PEOPLE, gains_db, strict=True)):
        sound = meeting.voices[own] + random.normal(0, 5e-4, meeting.voices.shape[1])
        for voice in np.delete(meeting.voices, own, axis=0):
            path = np.zeros(SAMPLE_RATE // 2)
            if room:
                path[80:] = random.normal(0, 0.04, len(path) - 80) * 10 ** (-3 * np.arange(80, len(path)) / len(path))
            path[random.integers(30, 80)] = 1
            path *= 10 ** ((crosstalk_db + room * random.uniform(-4, 4)) / 20) / np.linalg.norm(path)
            sound += fftconvolve(voice, path)[: len(sound)]
        wavfile.write(folder / f"{name}.wav", SAMPLE_RATE, (sound * 10 ** (gain_db / 20)).astype(np.float32))
    return _meeting_file(folder, f"audio: {_per_person('wav')}")


def shared_track(meeting: Assembled, clips: Sequence[Path], folder: Path, mouthing: bool = False) -> Path:
    """Write one sound track and a video per person. With `mouthing`, listeners mouth words in half the turns."""
    random = np.random.default_rng(0)
    sound = meeting.voices.sum(axis=0) + random.normal(0, 5e-4, meeting.voices.shape[1])
    wavfile.write(folder / "room.wav", SAMPLE_RATE, sound.astype(np.float32))
    length = int(len(sound) / SAMPLE_RATE * RATE)
    for person, (name, clip) in enumerate(zip(PEOPLE, clips, strict=True)):
        pictures = [frame.image.copy() for frame in frames(clip)]
        order = len(pictures) - 1 - np.abs(np.arange(length) % (2 * QUIET_FRAMES) - QUIET_FRAMES)
        for speaker, start_s in meeting.starts:
            span = slice(round(start_s * RATE), round(start_s * RATE) + len(pictures))
            if speaker == person:
                order[span] = np.arange(len(pictures))
            elif mouthing and random.random() < 0.5:
                order[span] = np.arange(len(pictures))[::-1]
        write_video(folder / f"{name}.mp4", (pictures[index] for index in order), RATE)
    return _meeting_file(folder, f"audio: room.wav\nvideo: {_per_person('mp4')}")


def score(path: Path, truth: np.ndarray) -> dict[str, float]:
    """The share of speech frames that are right, and of silent frames in which someone is said to speak."""
    found = (detect_speech(path) == 1).to_numpy()[: len(truth)]
    speech = truth.any(axis=1)
    return {"right": (found == truth).all(axis=1)[speech].mean(), "false_alarm": found.any(axis=1)[~speech].mean()}


def _per_person(suffix: str) -> str:
    return "{" + ", ".join(f"{name}: {name}.{suffix}" for name in PEOPLE) + "}"


def _meeting_file(folder: Path, streams: str) -> Path:
    (folder / "meeting.yaml").write_text(f"people: [{', '.join(PEOPLE)}]\n{streams}\n")
    return folder / "meeting.yaml"


def main(data: Path) -> None:
    speakers, rows = sorted((data / "grid/speakers").glob("*.mpg")), []
    for clips in (speakers[:4], speakers[3:7], speakers[6:]):
        plain, overlapping = assemble(clips), assemble(clips, spacing_s=1.2)
        one_silent = assemble(clips, [turn for turn in TURNS if turn != 2])
        uneven = {"gains_db": (0, -20, 6, -10)}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for case, meeting, options in [
                ("cross-talk -12 dB", plain, {}),
                ("gains differ by 26 dB", plain, uneven),
                ("and the room reverberates", plain, uneven | {"room": True}),
                ("and one never speaks", one_silent, uneven | {"room": True}),
                ("turns overlap", overlapping, uneven | {"room": True}),
                ("cross-talk -6 dB", plain, uneven | {"crosstalk_db": -6}),
            ]:
                rows.append(
                    {"case": f"microphones: {case}", **score(microphones(meeting, folder, **options), meeting.truth)}
                )
            for case, mouthing in [("shared track", False), ("shared track: listeners mouth words", True)]:
                rows.append({"case": case, **score(shared_track(plain, clips, folder, mouthing), plain.truth)})
    print(pd.DataFrame(rows).groupby("case", sort=False).agg(["mean", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
