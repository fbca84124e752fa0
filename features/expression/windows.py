"""Cut a track into windows by timestamp, and say which of them are not clean and why."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from .frontalization import POINTS, Shapes, align, frontalize, head_pose
from .landmark_files import Track
from .settings import ExpressionFeatures

# A window with several faults counts under the first.
REASONS = ("cut", "gap", "lost_face", "head_turned", "head_moving", "frozen")
# Trackers round their timestamps to the millisecond.
ROUNDING_S = 1e-3
SMOOTHING_SAMPLES = 5
FROZEN_PIXELS = 1e-3
RADII_PER_FACE_WIDTH = 2.7
WINDOWS_PER_BLOCK = 1024


class Windows(NamedTuple):
    """Clean windows. `box` is the centre and the width of the face in the picture, in pixels."""

    start_s: Float[np.ndarray, " window"]
    before: Shapes
    after: Shapes
    box: Float[np.ndarray, "window 3"]
    left_out: Int[np.ndarray, " reason"]


def cut_windows(
    track: Track, start_s: float, end_s: float, weights: Float[np.ndarray, "137 136"], settings: ExpressionFeatures
) -> Windows:
    """Lay windows end to end over this part of the track, and frontalize the face at both ends of the clean ones."""
    count = max(int((end_s - start_s + ROUNDING_S) / settings.window_s), 0)
    edges = start_s + settings.window_s * np.arange(count + 1)
    usual_step = np.median(np.diff(track.time_s)) if len(track.time_s) > 1 else 0
    longest_step = min(max(settings.max_gap_s, 1.5 * float(usual_step)), 1.05 * settings.window_s) + ROUNDING_S
    blocks = [_no_windows()]
    for first in range(0, count, WINDOWS_PER_BLOCK):
        block = edges[first : first + WINDOWS_PER_BLOCK + 1]
        margin = settings.smoothing_s / 2 + ROUNDING_S
        low, high = np.searchsorted(track.time_s, [block[0] - margin, block[-1] + margin])
        frames = slice(max(low - 1, 0), high + 1)
        part = Track(track.time_s[frames], track.landmarks[frames].astype(float), track.cut[frames])
        blocks.append(_cut_block(part, block, longest_step, weights, settings))
    *columns, left_out = zip(*blocks, strict=True)
    starts, before, after, box = map(np.concatenate, columns)
    return Windows(starts, before, after, box, np.array(left_out).sum(axis=0))


def _no_windows() -> Windows:
    shapes = np.empty((0, POINTS, 2), np.float32)
    return Windows(np.empty(0), shapes, shapes, np.empty((0, 3), np.float32), np.zeros(len(REASONS), int))


def _cut_block(
    track: Track, edges: np.ndarray, longest_step: float, weights: np.ndarray, settings: ExpressionFeatures
) -> Windows:
    times = track.time_s
    with np.errstate(invalid="ignore", divide="ignore"):
        aligned = align(track.landmarks)
    lost = ~np.isfinite(aligned.shapes).all(axis=(1, 2))
    shapes = np.where(lost[:, None, None], 0, aligned.shapes)
    pose = head_pose(shapes)
    width = RADII_PER_FACE_WIDTH * aligned.radius
    gap = np.diff(times, prepend=times[0]) > longest_step

    # Each window draws on the frames from `first` to `last`, which reach or straddle its two ends.
    first = np.maximum(np.searchsorted(times, edges[:-1] + ROUNDING_S, side="right") - 1, 0)
    last = np.clip(np.searchsorted(times, edges[1:] - ROUNDING_S), first, len(times) - 1)

    def any_in(flags: Bool[np.ndarray, " frame"], since: np.ndarray) -> np.ndarray:
        total = np.concatenate([[0], np.cumsum(flags)])
        return total[last + 1] > total[since]

    def spread(values: Float[np.ndarray, "frame k"]) -> np.ndarray:
        bounds, padded = np.stack([first, last + 1], axis=1).ravel(), np.concatenate([values, values[-1:]])
        return (np.maximum.reduceat(padded, bounds) - np.minimum.reduceat(padded, bounds))[::2]

    roll = np.unwrap(np.nan_to_num(aligned.roll_deg), period=360)
    rotation = spread(np.column_stack([pose, roll])).max(axis=1)
    shift = np.linalg.norm(spread(np.column_stack([aligned.centre, width])), axis=1)
    faults = np.stack(
        [
            any_in(track.cut, first + 1),
            any_in(gap, first + 1),
            any_in(lost, first),
            any_in(np.abs(pose).max(axis=1) > settings.max_turn_deg, first),
            (rotation > settings.max_rotation_deg) | (shift > settings.max_shift * width[first]),
            # A stalled video call, or a tracker that repeats its last answer, is not a face at rest.
            spread(shapes.reshape(len(times), -1)).max(axis=1) * aligned.radius[first] < FROZEN_PIXELS,
        ]
    )
    clean = ~faults.any(axis=0)
    first, last = first[clean], last[clean]

    # Smoothing may reach outside the window, but not past a cut, a gap or a lost face.
    run = np.cumsum(track.cut | gap | lost | np.concatenate([[False], lost[:-1]]))
    run_start, run_end = np.searchsorted(run, run[first]), np.searchsorted(run, run[first], side="right") - 1
    before, after = (
        frontalize(_average(times, shapes, at[clean], times[run_start], times[run_end], settings.smoothing_s), weights)
        for at in (edges[:-1], edges[1:])
    )
    place = np.column_stack([aligned.centre, width])
    return Windows(
        edges[:-1][clean],
        before.astype(np.float32),
        after.astype(np.float32),
        ((place[first] + place[last]) / 2).astype(np.float32),
        np.bincount(faults.argmax(axis=0)[~clean], minlength=len(REASONS)),
    )


def _average(
    times: np.ndarray, shapes: Shapes, at: np.ndarray, earliest: np.ndarray, latest: np.ndarray, span_s: float
) -> Shapes:
    """The mean over `span_s` round each time in `at` of the shapes, joined by straight lines between frames."""
    offsets = span_s * ((np.arange(SMOOTHING_SAMPLES) + 0.5) / SMOOTHING_SAMPLES - 0.5)
    position = np.interp(np.clip(at + offsets[:, None], earliest, latest), times, np.arange(len(times)))
    below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
    share = (position - below)[..., None, None]
    return ((1 - share) * shapes[below] + share * shapes[above]).mean(axis=0)
