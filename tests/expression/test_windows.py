import numpy as np
import pytest
from landmark_tables import talking

from shigusa.features.expression import windows as module
from shigusa.features.expression.frontalization import align, frontalize, load_weights
from shigusa.features.expression.landmark_files import Track
from shigusa.features.expression.lfm import fem, lfm_matrix, lfm_pairs
from shigusa.features.expression.settings import ExpressionFeatures
from shigusa.features.expression.windows import REASONS, cut_windows

TIMES = np.arange(121) / 30


def track_at(times):
    return Track(times, talking(times), np.zeros(len(times), bool))


def cut(track, **settings):
    return cut_windows(track, track.time_s[0], track.time_s[-1], load_weights(), ExpressionFeatures(**settings))


def test_lfm_and_fem_are_the_papers_equations():
    before, after = np.random.default_rng(0).normal(size=(2, 300, 68, 2))
    distance = lambda shapes: np.linalg.norm(shapes[:, :, None] - shapes[:, None], axis=-1)  # noqa: E731
    expected = distance(after) - distance(before)
    np.testing.assert_allclose(lfm_matrix(lfm_pairs(before, after)[7]), expected[7], atol=1e-12)
    np.testing.assert_allclose(fem(before, after), np.sqrt((expected**2).sum(axis=(1, 2))))


def test_without_smoothing_windows_are_every_twentieth_frame_at_60_fps():
    track = track_at(np.arange(241) / 60)
    windows = cut(track, smoothing_s=0)
    frontal = frontalize(align(track.landmarks[::20]).shapes, load_weights())
    np.testing.assert_allclose(windows.before, frontal[:-1], atol=1e-5)
    np.testing.assert_allclose(windows.after, frontal[1:], atol=1e-5)


@pytest.mark.parametrize(
    "times",
    [np.arange(101) / 25, np.arange(481) / 120, np.r_[0, np.sort(np.random.default_rng(0).uniform(0, 4, 200)), 4]],
)
def test_frame_rate_does_not_change_the_movement(times):
    reference, other = cut(track_at(TIMES)), cut(track_at(times))
    np.testing.assert_allclose(other.start_s, reference.start_s)
    np.testing.assert_allclose(fem(other.before, other.after), fem(reference.before, reference.after), atol=0.03)


def test_position_size_and_roll_do_not_change_the_movement():
    track = track_at(TIMES)
    moved = track._replace(landmarks=track.landmarks @ np.array([[3, 1], [-1, 3]]) + 500)
    np.testing.assert_allclose(cut(moved).after, cut(track).after, atol=1e-5)


def spoil(reason):
    """A track with one fault in its fifth window, which is frames 40 to 50."""
    times, landmarks, cuts, *_ = track_at(TIMES)
    keep = np.ones(len(times), bool)
    match reason:
        case "cut":
            cuts[45] = True
        case "gap":
            keep[42:49] = False
        case "lost_face":
            landmarks[45] = np.nan
        case "head_turned":
            # The nearer a point is to the midline, the further forward it lies and the more a turn moves it.
            landmarks[44:47, :, 0] -= 0.015 * (landmarks[44:47, :, 0] - 320) ** 2
        case "head_moving":
            landmarks[45:] += 60
        case "frozen":
            landmarks[40:51] = landmarks[40]
    return Track(times[keep], landmarks[keep], cuts[keep])


@pytest.mark.parametrize("reason", REASONS)
def test_a_fault_costs_only_its_window_and_is_counted(reason):
    windows = cut(spoil(reason))
    assert dict(zip(REASONS, windows.left_out, strict=True)) == dict.fromkeys(REASONS, 0) | {reason: 1}
    np.testing.assert_allclose(windows.start_s, np.delete(np.arange(12), 4) / 3)


def test_smoothing_does_not_reach_across_a_cut():
    track = track_at(TIMES)
    track.cut[41] = True
    other = track._replace(landmarks=np.concatenate([track.landmarks[:41], talking(TIMES, seed=1)[41:]]))
    np.testing.assert_array_equal(cut(other).after[:4], cut(track).after[:4])


def test_blocks_leave_no_seam(monkeypatch):
    whole = cut(spoil("gap"))
    monkeypatch.setattr(module, "WINDOWS_PER_BLOCK", 2)
    for expected, found in zip(whole, cut(spoil("gap")), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)
