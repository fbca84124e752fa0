"""Simulated video with known head pose, and the paper's measure of a tracker's error on it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from .scene import Head, Light, Patch, render

RATE = 25.0


class Trial(NamedTuple):
    """Pictures as they are rendered, and the true yaw, pitch and roll (frame, 3) in degrees."""

    pictures: Iterator[np.ndarray]
    angles_deg: np.ndarray


def hard_trial(
    identity: int, seconds: float = 12.0, size: tuple[int, int] = (480, 360), field_of_view_deg: float = 40.0
) -> Trial:
    """A head that turns to 75° either way, nods, tilts, moves sideways and speaks, in changing light.

    A patch crosses the lower face, and the camera adds noise.
    """
    rng = np.random.default_rng(identity)
    times_s = np.arange(round(seconds * RATE)) / RATE
    phase = times_s / seconds

    def wander(low: float, high: float, knots: int) -> np.ndarray:
        return PchipInterpolator(np.linspace(0, 1, knots), rng.uniform(low, high, knots))(phase)

    turns = np.array([0, 30, 75, 70, 10, -20, -75, -70, -35, 45, 5]) * rng.choice([-1, 1])
    yaw = PchipInterpolator(np.linspace(0, 1, len(turns)), turns)(phase)
    pitch, roll = wander(-15, 15, 8), wander(-12, 12, 7)
    x, y, scale = wander(0.3, 0.7, 5), wander(0.42, 0.5, 5), wander(0.45, 0.58, 4)
    mouth = np.clip(np.sin(2 * np.pi * 3.5 * times_s), 0, 1) * wander(-0.3, 1, 12).clip(0)
    smile, brows, blink = wander(-0.6, 1, 8).clip(0), wander(-1, 1, 9).clip(0), times_s % 2.7 > 2.55
    azimuth, brightness = wander(-50, 50, 5), wander(0.55, 1.1, 6)

    def pictures() -> Iterator[np.ndarray]:
        for i in range(len(times_s)):
            head = Head(
                identity, yaw[i], pitch[i], roll[i], x[i], y[i], scale[i], mouth[i], smile[i], brows[i], float(blink[i])
            )
            across = (phase[i] - 0.45) * 2.5
            patches = [Patch(x[i] + across, y[i] + 0.36 * scale[i], 0.26, 0.22)] if abs(across) < 0.4 else []
            light = Light(azimuth[i], brightness[i])
            picture = render([head], size, light=light, patches=patches, field_of_view_deg=field_of_view_deg)
            yield np.clip(picture + 2 * rng.standard_normal((*picture.shape[:2], 1), np.float32), 0, 255).astype(
                np.uint8
            )

    return Trial(pictures(), np.column_stack([yaw, pitch, roll]))


def occlusion_trial(identity: int, before_deg: float, after_deg: float) -> tuple[Trial, np.ndarray]:
    """A head that looks around, is fully covered for a second, and is next seen elsewhere at another yaw.

    Also returns the frames on which it is covered.
    """
    times_s = np.arange(round(5 * RATE)) / RATE
    widest = max(before_deg, after_deg, key=abs)
    yaw = np.interp(times_s, [0.2, 1.6, 2.5, 3, 4], [0, widest, before_deg, before_deg, after_deg])
    x, hidden = np.interp(times_s, [3, 4], [0.47, 0.55]), (times_s >= 3) & (times_s < 4)
    pictures = (
        render([Head(identity, yaw[i], x=x[i])], patches=[Patch(0.51, 0.45, 0.85, 0.85)] if hidden[i] else [])
        for i in range(len(times_s))
    )
    return Trial(pictures, np.column_stack([yaw, np.zeros((len(yaw), 2))])), hidden


class Agreement(NamedTuple):
    """The mean absolute error once the mean offset is removed, the slope on the truth, and the share measured."""

    deviation_deg: float
    slope: float
    coverage: float


def agreement(measured_deg: np.ndarray, true_deg: np.ndarray) -> Agreement:
    """Compare one angle with its truth over the frames that have it, as in the paper's section 4.2."""
    held = np.isfinite(measured_deg)
    if held.sum() < 2:
        return Agreement(np.nan, np.nan, float(held.mean()))
    error = measured_deg[held] - true_deg[held]
    slope = np.polyfit(true_deg[held], measured_deg[held], 1)[0]
    return Agreement(float(np.abs(error - error.mean()).mean()), float(slope), float(held.mean()))
