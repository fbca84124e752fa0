"""Simulated recordings of people who differ in how often they make each facial movement."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from ...features.expression.frontalization import POINTS, mean_face
from ...features.expression.landmark_files import COORDINATES
from ...features.video.encode import write_video
from ..rendering.scene import Head, render

MOVEMENTS = ("mouth_opening", "smile", "brow_raise", "blink")
# The share of each person's episodes that goes to each movement.
HABITS = {
    "talker": (0.7, 0.1, 0.1, 0.1),
    "smiler": (0.15, 0.65, 0.1, 0.1),
    "brow-raiser": (0.15, 0.1, 0.65, 0.1),
    "blinker": (0.2, 0.1, 0.1, 0.6),
    "all-rounder": (0.25, 0.25, 0.25, 0.25),
}
FILMED = ("all-rounder", "smiler")
RATE = 15
TABLE_S, VIDEO_S = 25, 14


def write_recordings(folder: str | Path, seed: int = 0) -> Path:
    """Write a sub-folder for each person, with two landmark files and, for some, a rendered video."""
    folder, rng = Path(folder), np.random.default_rng(seed)
    for identity, (person, habits) in enumerate(HABITS.items()):
        write_landmarks(folder / person, rng, {take: perform(rng, habits, TABLE_S) for take in ("1", "2")})
        if person in FILMED:
            _film(folder / person / "simulated-video.mp4", rng, identity, perform(rng, habits, VIDEO_S))
    return folder


def write_landmarks(folder: Path, rng: np.random.Generator, takes: dict[str, np.ndarray]) -> None:
    """Write a landmark file for each of one person's performances."""
    folder.mkdir(parents=True, exist_ok=True)
    face = mean_face() * rng.normal(1, 0.04, size=2) + 0.015 * rng.normal(size=(POINTS, 2))
    for take, strengths in takes.items():
        _tracked(rng, face, strengths).to_csv(folder / f"simulated-{take}.csv", index=False)


def perform(rng: np.random.Generator, habits: ArrayLike, seconds: int) -> np.ndarray:
    """The strength of each movement in each frame: one episode after another, each rising and falling.

    `habits` holds the movements' shares, for all frames or for each.
    """
    strengths = np.zeros((seconds * RATE + 1, len(MOVEMENTS)))
    shares, start = np.broadcast_to(habits, strengths.shape), 0
    while start < len(strengths):
        episode = rng.uniform(0.3, 1) * np.sin(np.linspace(0, np.pi, round(rng.uniform(0.7, 1.4) * RATE))) ** 2
        movement = rng.choice(len(MOVEMENTS), p=shares[start])
        strengths[start : start + len(episode), movement] = episode[: len(strengths) - start]
        start += len(episode)
    return strengths


def _sway(rng: np.random.Generator, frames: int, channels: int) -> np.ndarray:
    drift = gaussian_filter1d(rng.normal(size=(frames, channels)), RATE, axis=0, mode="wrap")
    return drift / drift.std(axis=0)


def _displacements() -> np.ndarray:
    """How far each movement, at full strength, takes each landmark, in face radii with y down."""
    x = mean_face()[:, 0]
    jaw, smile, brows, blink = fields = np.zeros((len(MOVEMENTS), POINTS, 2))
    jaw[3:14, 1] = 0.24 * np.sin(np.linspace(0, np.pi, 11))
    jaw[[*range(55, 60), *range(65, 68)], 1] = 0.3
    jaw[[48, 54, 60, 64], 1] = 0.1
    smile[48:, 0] = 0.26 * x[48:]
    smile[48:, 1] = -0.13 * (x[48:] / x[54]) ** 2
    brows[17:27, 1] = -0.16
    blink[[37, 38, 43, 44], 1] = 0.11
    blink[17:27, 1] = 0.015
    return fields


def _tracked(rng: np.random.Generator, face: np.ndarray, strengths: np.ndarray) -> pd.DataFrame:
    """A table of landmarks for this performance, losing the face once."""
    frames = np.arange(len(strengths))
    # No movement comes quite alone.
    strengths = strengths + 0.015 * gaussian_filter1d(rng.normal(size=strengths.shape), 1, axis=0)
    shapes = face + np.tensordot(strengths, _displacements(), axes=1)
    pixels = 70 * shapes + [320, 240] + 8 * _sway(rng, len(frames), 2)[:, None] + 0.1 * rng.normal(size=shapes.shape)
    pixels[np.abs(frames - rng.choice(frames)) < RATE / 4] = np.nan
    columns = {"frame": frames + 1, "timestamp": (frames / RATE).round(3)}
    coordinates = pixels.transpose(0, 2, 1).reshape(len(frames), -1).round(2)
    return pd.DataFrame(columns).join(pd.DataFrame(coordinates, columns=list(COORDINATES)))


def _film(path: Path, rng: np.random.Generator, identity: int, strengths: np.ndarray) -> None:
    poses = _sway(rng, len(strengths), 3) * [4, 2, 2]
    heads = (
        Head(identity, *pose, size=0.68, **dict(zip(MOVEMENTS, strength, strict=True)))
        for pose, strength in zip(poses, strengths, strict=True)
    )
    write_video(path, (render([head], (320, 320)) for head in heads), RATE)
