"""Speech found in real meeting sound, and speaker accuracy on four-person meetings assembled from GRID clips.

Usage: accuracy_speech.py DATA_FOLDER [rooms] [studio]

In an assembled meeting, each turn plays one speaker's sentence. The others listen: their picture runs to and fro over
the quiet end of their own clip. The truth is the span of the clean clip's loud frames, which owes nothing to the voice
detector. A speech frame is right if exactly the people who speak in it are found.
"""

import itertools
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
from shigusa.features.speech.runs import runs, tidied, voiced
from shigusa.features.speech.settings import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE, SpeechDetection
from shigusa.features.speech.voice import listen
from shigusa.features.video.decode import frames
from shigusa.features.video.encode import write_video

PEOPLE = ["A", "B", "C", "D"]
TURNS = (0, 1, 2, 3, 1, 0, 3, 2)
RATE, CLIP_S, QUIET_FRAMES = 25, 3.0, 8


class Excerpt(NamedTuple):
    voice: np.ndarray
    level_db: np.ndarray
    truth: np.ndarray  # (frame, person)

    def found(self, settings: SpeechDetection) -> np.ndarray:
        return tidied(voiced(self.voice, settings.threshold), settings)


def labels(rttm: Path, frames: int | None = None) -> np.ndarray:
    """Who speaks in each frame, by the corpus's annotators."""
    table = pd.read_csv(rttm, sep=" ", header=None, usecols=[3, 4, 7], names=["start", "length", "person"])
    spans = np.rint(np.column_stack([table["start"], table["start"] + table["length"]]) / FRAME_S).astype(int)
    truth = np.zeros((frames or spans.max(), table["person"].nunique()), bool)
    for (start, end), person in zip(spans, table["person"].factorize()[0], strict=True):
        truth[start:end, person] = True
    return truth


def excerpts(data: Path) -> list[Excerpt]:
    heard = {path: listen(path).isel(channel=0) for path in sorted((data / "room_sound").glob("*.flac"))}
    return [
        Excerpt(one["voice"].values, one["level_db"].values, labels(path.with_suffix(".rttm"), one.sizes["time"]))
        for path, one in heard.items()
    ]


def errors(heard: Sequence[Excerpt], settings: SpeechDetection) -> np.ndarray:
    """Each excerpt's frames of missed speech and of false speech, then of speech and of silence: (excerpt, 2, 2)."""
    pairs = [(one.found(settings), one.truth.any(axis=1)) for one in heard]
    return np.array([np.sum([[true & ~found, found & ~true], [true, ~true]], axis=-1) for found, true in pairs])


def rates(counts: np.ndarray) -> np.ndarray:
    """The shares of speech that is missed and of silence that is taken for speech, over all the excerpts."""
    return counts.sum(axis=-3)[..., 0, :] / counts.sum(axis=-3)[..., 1, :]


def short_gaps_per_minute(masks: Sequence[np.ndarray]) -> float:
    """Silences of under a second, for each minute in which anyone speaks."""
    gaps = np.concatenate([np.diff(runs(mask).ravel())[1::2] for mask in masks]) * FRAME_S
    return float((gaps < 1).sum() / (sum(mask.sum() for mask in masks) * FRAME_S / 60))


def rooms(data: Path) -> None:
    heard, default = excerpts(data), SpeechDetection()
    print("defaults: missed, false", rates(errors(heard, default)).round(3))
    grid = itertools.product((0.1, 0.15, 0.2, 0.3, 0.5), (0, 0.03, 0.06, 0.1, 0.13, 0.2))
    tried = [SpeechDetection(threshold=threshold, padding_s=padding_s) for threshold, padding_s in grid]
    counts = np.array([errors(heard, settings) for settings in tried])
    # The best choice keeps furthest within 10% missed and 7% false.
    chosen = [(rates(np.delete(counts, out, 1)) / (0.1, 0.07)).max(1).argmin() for out in range(len(heard))]
    print("each excerpt left out of the choice:", rates(counts[chosen, np.arange(len(heard))]).round(3))
    print("  chosen:", [(tried[index].threshold, tried[index].padding_s) for index in chosen])

    rows = []
    for one in heard:
        found, usual_db = one.found(default), np.median(one.level_db[one.truth.any(axis=1)])
        for start, end in np.concatenate([runs(own) for own in one.truth.T]):
            alone, short = one.truth[start:end].sum(axis=1).mean() < 1.5, (end - start) * FRAME_S < 1
            quiet = np.median(one.level_db[start:end]) < usual_db - 6
            kinds = {"under 1 s, alone": short and alone, "6 dB quieter than usual": quiet, "over 1 s": not short}
            rows += [(kind, found[start:end].mean() > 0.5) for kind, holds in kinds.items() if holds]
        rows += [("frames with three or more voices", hit) for hit in found[one.truth.sum(axis=1) > 2]]
    print(pd.DataFrame(rows, columns=["turns", "found"]).groupby("turns")["found"].agg(["sum", "size"]))

    fitted = [labels(path).any(axis=1) for path in sorted((data / "ami").glob("*/speech.rttm"))]
    print(f"short silences a minute: {short_gaps_per_minute(fitted):.1f} in the labels behind the conversation's prior")
    for pause_s in (0.3, 0.5, 0.8):
        masks = [one.found(SpeechDetection(min_pause_s=pause_s)) for one in heard]
        print(f"  {short_gaps_per_minute(masks):.1f} with min_pause_s={pause_s}")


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


def studio(data: Path) -> None:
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
    for part in (rooms, studio):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            part(Path(sys.argv[1]))
