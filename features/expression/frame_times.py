"""The time of each row of a landmark table."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .settings import ExpressionFeatures

USUAL_FRAME_RATES = np.array([30, 25, 60, 50, 24, 15, 20, 10, 12, 120, 100, 30000 / 1001, 60000 / 1001, 24000 / 1001])
MAX_FRAME_RATE = 500
FRAME_RATE_HINT = "Give the true rate, as in features.frame_rate=30."


class _UntimedError(InputError):
    """The file's own times are missing or impossible, which a frame rate would mend."""


def row_times(path: Path, table: pd.DataFrame, settings: ExpressionFeatures) -> tuple[np.ndarray, list[str]]:
    """Seconds for each row, NaN for a row that has none, and what the user should be told."""
    frames = table["frame"].to_numpy() if "frame" in table else np.arange(len(table), dtype=float)
    rate, notes = settings.frame_rate, []
    try:
        times = _own_times(path, table, frames, settings.window_s)
    except InputError as error:
        if rate is None or (settings.own_times and not isinstance(error, _UntimedError)):
            raise
        times = None
    if rate is not None and (times is None or not settings.own_times):
        if times is not None and (known := np.isfinite(times + frames)).any():
            span, span_s = np.ptp(frames[known]), np.ptp(times[known])
            if span_s and abs(span / span_s / rate - 1) > 0.02:
                notes.append(f"Its own times give {span / span_s:.4g} frames a second. Read it at frame_rate={rate:g}.")
        # OpenFace numbers its frames from 1, and py-feat from 0.
        times = (frames - ("timestamp" in table and "frame" in table)) / rate
    assert times is not None
    _require_enough(path, frames, _usual_step(times), settings.window_s)
    return times, notes


def _own_times(path: Path, table: pd.DataFrame, frames: np.ndarray, window_s: float) -> np.ndarray:
    name = next((name for name in ("timestamp", "time_s", "approx_time") if name in table), None)
    if name is None or np.isnan(times := table[name].to_numpy()).all():
        raise _UntimedError(f"{path} has no timestamp column. {FRAME_RATE_HINT}")
    known = np.isfinite(times + frames)
    if name == "approx_time":
        return frames / _rate_from_whole_seconds(path, frames[known], times[known], window_s)
    if "frame" not in table or not known.any():
        return times
    numbers, seconds = frames[known], times[known]
    if np.ptp(numbers) and not seconds.any():
        raise _UntimedError(
            f"{path}: every timestamp is 0, as OpenFace writes for a folder of images. {FRAME_RATE_HINT}"
        )
    if np.ptp(numbers) > MAX_FRAME_RATE * np.ptp(seconds):
        raise _UntimedError(
            f"{path}: {np.ptp(numbers) + 1:.0f} frames in {np.ptp(seconds):g} s cannot be right. {FRAME_RATE_HINT}"
        )
    # Rounded or restarted clocks give one time to several frames, which must not pass for several faces.
    in_order = seconds[np.argsort(numbers, kind="stable")]
    if (np.diff(in_order) < 0).any() or len(np.unique(seconds)) < 0.9 * len(np.unique(numbers)):
        raise _UntimedError(
            f"{path}: the times do not rise with the frame numbers. "
            "Look for a stray timestamp, or time the rows by frame number, as in features.frame_rate=30."
        )
    return times


def _rate_from_whole_seconds(path: Path, frames: np.ndarray, seconds: np.ndarray, window_s: float) -> float:
    """py-feat writes floor(frame / rate), so each row bounds the rate from both sides."""
    later = seconds > 0
    lowest = np.max(frames / (seconds + 1), initial=0)
    highest = np.min(frames[later] / seconds[later], initial=np.inf)
    if not 0 < highest <= 1.25 * lowest:
        fastest = highest if 0 < highest < np.inf else 60
        _require_enough(path, frames, _usual_step(frames) / fastest, window_s)
        raise _UntimedError(f"{path} is too short to tell its frame rate from whole seconds. {FRAME_RATE_HINT}")
    if lowest > highest * 1.001:
        raise _UntimedError(f"{path}: frame and approx_time fit no steady frame rate. {FRAME_RATE_HINT}")
    usual = USUAL_FRAME_RATES[(lowest < USUAL_FRAME_RATES) & (highest * (1 + 1e-9) >= USUAL_FRAME_RATES)]
    return float(usual[0] if usual.size else (lowest + highest) / 2)


def _usual_step(values: np.ndarray) -> float:
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    return float(np.median(steps)) if steps.size else 0.0


def _require_enough(path: Path, frames: np.ndarray, step_s: float, window_s: float) -> None:
    if step_s <= 1.05 * window_s:
        return
    if (step := _usual_step(frames)) > 1:
        raise InputError(
            f"{path} has only one frame in every {step:g}, which leaves them too far apart for windows of "
            f"{window_s:.2g} s. Track it again with fewer frames skipped (py-feat's skip_frames)."
        )
    raise InputError(
        f"{path} has one frame every {step_s:.3g} s, too few for windows of {window_s:.2g} s. If its times are "
        "milliseconds or frame numbers, give the frame rate, as in features.frame_rate=30."
    )
