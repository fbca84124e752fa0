"""Cut a track into windows by timestamp, and say which of them are not clean and why."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from .frontalization import POINTS, Shapes, align, frontalize, head_pose
from .landmark_files import Track
from .lfm import fem, on_mean_face
from .noise import noise_floor
from .settings import ExpressionFeatures

# A window with several faults counts under the first.
REASONS = ("cut", "gap", "lost_face", "head_turned", "head_moving", "frozen")
# Trackers round their timestamps to the millisecond.
ROUNDING_S = 1e-3
SMOOTHING_SAMPLES = 5
FROZEN_PIXELS = 1e-3
RADII_PER_FACE_WIDTH = 2.7
# A block shares one noise floor, and is held in memory whole.
WINDOWS_PER_BLOCK = 512
# With `overlap`, a window starts this many times in each window's length.
PHASES = 4


class Windows(NamedTuple):
    """Clean windows. `box` is the centre and the width of the face in the picture, in pixels.

    A window moves if its `fem` reaches its `floor`. `overlapping` holds the displacements of the moving windows that
    start between these.
    """

    start_s: Float[np.ndarray, " window"]
    before: Shapes
    after: Shapes
    box: Float[np.ndarray, "window 3"]
    fem: Float[np.ndarray, " window"]
    floor: Float[np.ndarray, " window"]
    overlapping: Shapes
    overlapping_start_s: Float[np.ndarray, " other"]
    left_out: Int[np.ndarray, " reason"]


def cut_windows(
    track: Track,
    start_s: float,
    end_s: float,
    weights: Float[np.ndarray, "137 136"],
    settings: ExpressionFeatures,
    overlap: bool = False,
) -> Windows:
    """Lay windows end to end over this part of the track, and frontalize the face at both ends of the clean ones."""
    count = max(int((end_s - start_s + ROUNDING_S) / settings.window_s), 0)
    phases = PHASES if overlap else 1
    usual_step = np.median(np.diff(track.time_s)) if len(track.time_s) > 1 else 0
    longest_step = min(max(settings.max_gap_s, 1.5 * float(usual_step)), 1.05 * settings.window_s) + ROUNDING_S
    blocks = [_no_windows()]
    for first, last in itertools.pairwise(np.linspace(0, count, -(-count // WINDOWS_PER_BLOCK) + 1, dtype=int)):
        block = start_s + settings.window_s * (np.arange(first * phases, last * phases + 1) / phases)
        margin = settings.smoothing_s / 2 + ROUNDING_S
        low, high = np.searchsorted(track.time_s, [block[0] - margin, block[-1] + margin])
        frames = slice(max(low - 1, 0), high + 1)
        part = Track(track.time_s[frames], track.landmarks[frames].astype(float), track.cut[frames])
        blocks.append(_cut_block(part, block, phases, longest_step, weights, settings))
    *columns, left_out = zip(*blocks, strict=True)
    return Windows._make([*map(np.concatenate, columns), np.array(left_out).sum(axis=0)])


def _no_windows() -> Windows:
    shapes, none = np.empty((0, POINTS, 2), np.float32), np.empty(0)
    box = np.empty((0, 3), np.float32)
    return Windows(none, shapes, shapes, box, none, none, shapes, none, np.zeros(len(REASONS), int))


def _cut_block(
    track: Track, edges: np.ndarray, phases: int, longest_step: float, weights: np.ndarray, settings: ExpressionFeatures
) -> Windows:
    times, starts, ends = track.time_s, edges[:-phases], edges[phases:]
    with np.errstate(invalid="ignore", divide="ignore"):
        aligned = align(track.landmarks)
    lost = ~np.isfinite(aligned.shapes).all(axis=(1, 2))
    shapes = np.where(lost[:, None, None], 0, aligned.shapes)
    pose = head_pose(shapes)
    width = RADII_PER_FACE_WIDTH * aligned.radius
    gap = np.diff(times, prepend=times[0]) > longest_step

    # Each window draws on the frames from `first` to `last`, which reach or straddle its two ends.
    first = np.maximum(np.searchsorted(times, starts + ROUNDING_S, side="right") - 1, 0)
    last = np.clip(np.searchsorted(times, ends - ROUNDING_S), first, len(times) - 1)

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
    clean, laid = ~faults.any(axis=0), np.arange(len(starts)) % phases == 0
    first, last, own = first[clean], last[clean], laid[clean]

    # Smoothing may reach outside the window, but not past a cut, a gap or a lost face.
    run = np.cumsum(track.cut | gap | lost | np.concatenate([[False], lost[:-1]]))
    run_start, run_end = np.searchsorted(run, run[first]), np.searchsorted(run, run[first], side="right") - 1
    frontal = frontalize(shapes, weights)
    before, after = (
        _average(times, frontal, at[clean], times[run_start], times[run_end], settings.smoothing_s).astype(np.float32)
        for at in (starts, ends)
    )
    shifts, floor = after - before, 0.0
    if settings.pooled and own.any():
        floor = settings.noise_floor * noise_floor(frontal[~lost], run[~lost], shifts[own])
    between = ~own & own.any() & (np.linalg.norm(on_mean_face(shifts), axis=1) >= floor)
    place, strength = np.column_stack([aligned.centre, width]), fem(before[own], after[own])
    return Windows(
        starts[clean][own],
        before[own],
        after[own],
        ((place[first] + place[last])[own] / 2).astype(np.float32),
        strength,
        np.full(len(strength), floor),
        shifts[between],
        starts[clean][between],
        np.bincount(faults.argmax(axis=0)[~clean & laid], minlength=len(REASONS)),
    )


def _average(
    times: np.ndarray, shapes: Shapes, at: np.ndarray, earliest: np.ndarray, latest: np.ndarray, span_s: float
) -> Shapes:
    """The mean over `span_s` round each time in `at` of the shapes, joined by straight lines between frames."""
    offsets = span_s * ((np.arange(SMOOTHING_SAMPLES) + 0.5) / SMOOTHING_SAMPLES - 0.5)
    position = np.interp(np.clip(at + offsets[:, None], earliest, latest), times, np.arange(len(times)))
    below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
    share, rows = (position - below).ravel(), np.tile(np.arange(len(at)), 2 * SMOOTHING_SAMPLES)
    weights = np.concatenate([1 - share, share]) / SMOOTHING_SAMPLES
    mixing = sparse.coo_array((weights, (rows, np.concatenate([below, above]).ravel())), (len(at), len(times)))
    return (mixing @ shapes.reshape(len(times), -1)).reshape(len(at), POINTS, 2)
