"""Each command on a simulated input and on ten times as much, in wall-clock seconds with its code compiled.

`speed_corpus.py` does the same for `expressions`. A conversation has a fixed number of draws here.
"""

import os
import runpy
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from run import row
from scipy.io import wavfile
from speed_corpus import SHIGUSA, write_track
from speed_video import repeated, talking_head

from shigusa.experiments.demo.conversation import write_meeting
from shigusa.features.video.encode import write_video

RATE_HZ = 16_000


def seconds(folder: Path, *arguments: str | Path) -> float:
    """With no features in the cache, and the results in `folder`/run."""
    for stale in ("run", "cache/features"):
        shutil.rmtree(folder / stale, ignore_errors=True)
    environment, start = os.environ | {"SHIGUSA_CACHE": str(folder / "cache")}, time.perf_counter()
    subprocess.run([SHIGUSA, *arguments, "-o", folder / "run"], check=True, capture_output=True, env=environment)
    return time.perf_counter() - start


def write_sound(folder: Path, minutes: int) -> Path:
    """Two microphones, each with a simulated voice in every other four seconds."""
    voice = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "simulated_voice.py"))
    sounds = [voice["babble"](np.arange(2) == turn, 4.0, turn)[0] for turn in range(2)]
    both = np.column_stack(voice["with_crosstalk"](sounds, [0, -3]))
    samples = np.int16(16_000 * both / np.abs(both).max())
    wavfile.write(folder / "sound.wav", RATE_HZ, np.tile(samples, (round(7.5 * minutes), 1)))
    (path := folder / "sound.yaml").write_text(
        yaml.safe_dump({"people": ["A", "B"], "channels": ["A", "B"], "audio": "sound.wav"})
    )
    return path


def commands(folder: Path, clip: Path, scale: int) -> dict[str, list[str | Path]]:
    people = [f"p{number}" for number in range(8 * scale)]
    for number, person in enumerate(people):
        write_track(folder / "tracks" / person / "take.nc", number)
    scores = pd.DataFrame({"person": people, "score": np.random.default_rng(0).normal(size=len(people))})
    scores.to_csv(folder / "people.csv", index=False)
    seconds(folder, "expressions", folder / "tracks")
    faces, video = (folder / "run").rename(folder / "faces"), repeated(clip, 10 * scale)
    return {
        "landmarks": [video],
        "heads": [video],
        "speech": [write_sound(folder, 6 * scale)],
        "conversation": [write_meeting(folder / "meeting", duration_s=720 * scale), "mcmc=quick"],
        "apply": [faces, folder / "tracks"],
        "study": [faces, "formula=score", f"design={folder / 'people.csv'}", "mcmc=quick"],
    }


def run(quick: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        folder, spent = Path(name), {}
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder / "jax"))
        clip = write_video(folder / "clip.mp4", talking_head(75, (640, 360)), 30)
        for scale in (1, 2 if quick else 10):
            for command, arguments in commands(folder / str(scale), clip, scale).items():
                for _ in range(1 + (command in ("conversation", "study"))):  # the first compiles
                    spent[command, scale] = seconds(folder / str(scale), command, *arguments)
    return [
        row(f"{command}, {scale} times the input", took, f"{scale} runs on the input", scale * spent[command, 1], "s")
        for (command, scale), took in spent.items()
        if scale > 1
    ]
