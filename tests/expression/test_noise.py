"""Simulated noise of several kinds is read as stillness, and movement on top of it is not."""

import numpy as np
import pytest
from planted_faces import RATE, acting
from scipy.ndimage import uniform_filter1d

from shigusa.features import ExpressionFeatures
from shigusa.features.expression.frontalization import load_weights, mean_face
from shigusa.features.expression.landmark_files import Track
from shigusa.features.expression.windows import cut_windows

FRAMES = 2001
NOISES = {
    "white": lambda white: white,
    "smoothed": lambda white: 3 * uniform_filter1d(white, 9, axis=0),
    "repeated": lambda white: np.repeat(white[::7], 7, axis=0)[:FRAMES],
    "drifting": lambda white: white + 3 * np.sin(np.arange(FRAMES) / 200)[:, None, None] * white[0],
    "worse later": lambda white: white * np.linspace(1, 1.6, FRAMES)[:, None, None],
}


def moving_share(landmarks, stride):
    times = np.arange(len(landmarks))[::stride] / RATE
    track = Track(times, landmarks[::stride], np.zeros(len(times), bool))
    windows = cut_windows(track, 0, times[-1], load_weights(), ExpressionFeatures())
    return np.mean(windows.fem >= windows.floor)


@pytest.mark.parametrize("stride", [1, 5], ids=["30 fps", "6 fps"])
@pytest.mark.parametrize("pixels", [0.3, 1.5])
@pytest.mark.parametrize("noise", NOISES)
def test_a_still_face_is_still(noise, pixels, stride):
    white = pixels * np.random.default_rng(0).standard_normal((FRAMES, 68, 2))
    assert moving_share(100 * mean_face() + NOISES[noise](white), stride) <= 0.05


@pytest.mark.parametrize("stride", [1, 2], ids=["30 fps", "15 fps"])
@pytest.mark.parametrize("noise", NOISES)
def test_a_moving_face_is_not(noise, stride):
    white = 0.5 * np.random.default_rng(0).standard_normal((FRAMES, 68, 2))
    assert moving_share(acting(200, 0)[0] + NOISES[noise](white), stride) >= 0.8
