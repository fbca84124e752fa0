"""Simulated landmark tracks, and the files that trackers would write for them."""

import numpy as np
import pandas as pd

from shigusa.features.expression.frontalization import mean_face

COLUMNS = [f"{axis}_{point}" for axis in "xy" for point in range(68)]


def talking(times, seed=0, centre=(320, 240), radius=60):
    """A face whose mouth and brows move smoothly, as a function of time alone."""
    rng = np.random.default_rng(seed)
    jaw, brows = np.sin(np.outer(rng.uniform(2, 5, 2), times) + rng.uniform(0, 6, (2, 1)))
    shapes = np.tile(mean_face(), (len(times), 1, 1))
    shapes[:, [*range(6, 11), *range(55, 60), *range(65, 68)], 1] += 0.06 * (1 + jaw[:, None])
    shapes[:, 17:27, 1] += 0.03 * brows[:, None]
    return shapes * radius + centre


def table(landmarks, **columns):
    coordinates = pd.DataFrame(landmarks.transpose(0, 2, 1).reshape(len(landmarks), -1).round(3), columns=COLUMNS)
    return pd.concat([pd.DataFrame(columns, index=coordinates.index), coordinates], axis=1)


def openface(seconds=3, rate=30, seed=0, **face):
    frames = np.arange(round(seconds * rate) + 1)
    return table(talking(frames / rate, seed, **face), frame=frames + 1, timestamp=(frames / rate).round(3))


def save(path, frame, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False, **options)
    return path
