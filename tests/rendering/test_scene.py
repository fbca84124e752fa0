import numpy as np
import pytest

from shigusa.experiments.demo.expressions import HABITS, write_recordings
from shigusa.experiments.rendering.raster import rasterise
from shigusa.experiments.rendering.scene import Head, Light, Patch, render
from shigusa.features.expression.extract import extract_windows
from shigusa.features.expression.frontalization import align, head_pose
from shigusa.features.video.encode import write_video
from shigusa.features.video.landmarks import video_landmarks


def tracked(tmp_path, heads):
    path = write_video(tmp_path / "head.mp4", (render([head], (320, 320)) for head in heads))
    return video_landmarks(path).landmarks.values


def test_the_nearer_triangle_hides_the_farther_in_either_order():
    points = np.array([[0, 0], [0, 8], [8, 0]] * 2)
    depth = np.array([2, 2, 2, 1, 1, 1])
    for triangles in ([[0, 1, 2], [3, 4, 5]], [[3, 4, 5], [0, 1, 2]]):
        rows, columns, values = rasterise(points, depth, np.transpose(triangles), np.stack([depth, *points.T]), (6, 20))
        assert set(zip(rows, columns, strict=True)) == {(r, c) for r in range(9) for c in range(6) if r + c <= 8}
        np.testing.assert_allclose(values, [np.ones(len(rows)), columns, rows], atol=1e-5)


@pytest.mark.parametrize("angle", ["yaw_deg", "pitch_deg", "roll_deg"])
def test_dlib_sees_each_angle_with_its_documented_sign(tmp_path, angle):
    truth = np.linspace(-15, 15, 16)
    aligned = align(tracked(tmp_path, [Head(1, **{angle: value}) for value in truth]))
    found = dict(zip(["yaw_deg", "pitch_deg"], head_pose(aligned.shapes).T, strict=True), roll_deg=aligned.roll_deg)
    assert 0.5 < np.polyfit(truth, found[angle], 1)[0] < 1.5


@pytest.mark.parametrize(
    ("identity", "movement", "pair"),
    [(0, "mouth_opening", (62, 66)), (2, "smile", (48, 54)), (4, "brow_raise", (19, 36))],
)
def test_dlib_sees_each_movement(tmp_path, identity, movement, pair):
    truth = np.linspace(0, 1, 12)
    landmarks = tracked(tmp_path, [Head(identity, **{movement: value}) for value in truth])
    distance = np.linalg.norm(landmarks[:, pair[0]] - landmarks[:, pair[1]], axis=1)
    assert np.corrcoef(truth, distance)[0, 1] > 0.9


def test_the_face_is_hidden_from_behind_and_by_a_patch():
    def blink_shows(patches=(), **pose):
        return (render([Head(blink=1, **pose)], patches=patches) != render([Head(**pose)], patches=patches)).any()

    assert blink_shows(yaw_deg=75)
    assert not blink_shows(yaw_deg=150)
    assert not blink_shows([Patch(0.5, 0.45, 0.6, 0.3)])


def test_lamp_side_and_heads_off_the_picture():
    left, right = (render([Head()], light=Light(azimuth)).mean(axis=(0, 2)) for azimuth in (-60, 60))
    assert right[270] > left[270] and right[210] < left[210]
    np.testing.assert_array_equal(render([Head(x=3)]), render([]))


@pytest.mark.exhaustive
def test_demo_recordings_are_usable_and_show_the_habits(tmp_path):
    windows = extract_windows(write_recordings(tmp_path, seed=0))
    assert set(windows.person.values) == set(HABITS)
    assert (windows.used > 0.85 * 3 * windows.seconds).all()
    assert (windows.video != "").any()
    brows = np.abs(windows.after - windows.before).sel(xy="y")[:, 17:27].mean("point")
    assert brows.groupby(windows.person).mean().idxmax() == "brow-raiser"
