"""Simulated landmark tracks in which each window holds one known movement."""

import numpy as np
from landmark_tables import save, table

from shigusa.features.expression.frontalization import mean_face

RATE, FRAMES = 30, 10


def _shift(*parts):
    shift = np.zeros((68, 2))
    for points, step in parts:
        shift[points] += step
    return shift / np.linalg.norm(shift)


SHIFTS = {
    "jaw": _shift(([*range(6, 11), *range(55, 60), *range(65, 68)], (0, 1))),
    "brows": _shift(([*range(17, 27)], (0, -1))),
    "smile": _shift(([48, 60], (-1, -0.4)), ([54, 64], (1, -0.4))),
    "blink": _shift(([37, 38, 43, 44], (0, 1))),
    "upper lip": _shift(([49, 50, 51, 52, 53, 61, 62, 63], (0, -1))),
    "sideways": _shift(([*range(48, 68)], (1, 0))),
}


def track(steps, rng, jitter=0.2):
    """Landmarks in pixels that make one of `steps` in the middle of each window, turning back towards rest."""
    shape, frames = np.zeros((68, 2)), [np.zeros((1, 68, 2))]
    ramp = np.clip((np.arange(1, FRAMES + 1) - 2) / (FRAMES - 4), 0, 1)[:, None, None]
    for step in steps:
        step = -step if (step * shape).sum() > 0 else step
        frames.append(shape + ramp * step)
        shape = shape + step
    shapes = 100 * (mean_face() + np.concatenate(frames)) + (320, 240)
    return shapes + jitter * rng.standard_normal(shapes.shape)


def acting(windows, seed, movements=tuple(SHIFTS), shares=None):
    """A track with these movements, at mixed strengths and with heavy tails, and each window's movement."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(movements, windows, p=shares)
    tails = rng.standard_normal((windows, 68, 2)) / np.sqrt(rng.chisquare(4, (windows, 1, 1)) / 4)
    blends = np.tensordot(rng.standard_t(4, (windows, len(SHIFTS))), np.array(list(SHIFTS.values())), 1)
    directions = np.array([SHIFTS[name] for name in truth]) + 0.015 * tails + 0.06 * blends
    return track(directions * rng.lognormal(np.log(0.22), 0.45, (windows, 1, 1)), rng), truth


def write_track(path, landmarks):
    frames = np.arange(len(landmarks))
    return save(path, table(landmarks, frame=frames + 1, timestamp=(frames / RATE).round(4)))
