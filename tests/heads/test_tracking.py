import itertools
import runpy
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from clips import encode, picture

from shigusa.experiments import measure_heads
from shigusa.experiments.rendering.scene import Head, Patch
from shigusa.experiments.rendering.trials import RATE, agreement, hard_trial, occlusion_trial
from shigusa.features.errors import InputError
from shigusa.features.heads import stretches
from shigusa.features.heads.measure import measure_video
from shigusa.features.heads.settings import HeadTracking
from shigusa.features.heads.track import track_heads
from shigusa.features.video.decode import Frame, frames
from shigusa.features.video.encode import write_video

WIDE, WIDE_VIEW = (960, 270), HeadTracking(field_of_view_deg=15)


def yaw_of(path, people=None, settings=HeadTracking()):
    return track_heads(path, people, settings)["yaw_deg"].values


def assert_accurate(measured, truth):
    deviation, slope, coverage = agreement(measured, truth)
    assert deviation <= 2.5 and 0.9 <= slope <= 1.1 and coverage > 0.98


def test_turns_to_profile_with_movement_light_speech_and_cover(tmp_path, monkeypatch):
    monkeypatch.setattr(stretches, "_MOST_FRAMES", 60)
    trial = hard_trial(21, 8)
    heads = measure_video(write_video(tmp_path / "a.mp4", trial.pictures, RATE), 1, HeadTracking()).isel(face=0)
    assert_accurate(heads["yaw_deg"].values, trial.angles_deg[:, 0])
    assert abs(np.mean(heads["yaw_deg"].values - trial.angles_deg[:, 0])) < 4
    assert agreement(heads["pitch_deg"].values, trial.angles_deg[:, 1]).deviation_deg < 2.5
    assert agreement(heads["roll_deg"].values, trial.angles_deg[:, 2]).deviation_deg < 2.5


def test_a_frontal_shape_fitted_to_half_a_profile_is_not_believed(tmp_path):
    """dlib does that to this face at 75°, and is as sure of it as of a plain view."""
    trial = hard_trial(15)
    pictures = itertools.islice(trial.pictures, 125)
    assert_accurate(yaw_of(write_video(tmp_path / "a.mp4", pictures, RATE, crf=24), 1)[:, 0], trial.angles_deg[:125, 0])


def test_moving_sideways_is_not_turning(tmp_path):
    path = encode(tmp_path / "a.mp4", [picture([Head(x=x)]) for x in np.linspace(0.22, 0.78, 40)])
    assert np.ptp(yaw_of(path)) < 4
    assert np.ptp(yaw_of(path, 1, HeadTracking(field_of_view_deg=1))) > 20  # without the viewing ray


def test_a_person_who_never_faces_the_camera(tmp_path):
    yaw = 52 - 22 * np.cos(np.arange(70) / 8)
    measured = yaw_of(encode(tmp_path / "a.mp4", [picture([Head(2, angle)]) for angle in yaw]))[:, 0]
    assert_accurate(measured, yaw)
    assert abs(np.mean(measured - yaw)) < 8


@pytest.mark.parametrize(("before", "after"), [(0, 30), (70, 70)])
def test_a_covered_head_is_missing_and_back_within_half_a_second(tmp_path, before, after):
    trial, hidden = occlusion_trial(3, before, after)
    yaw = yaw_of(write_video(tmp_path / "a.mp4", trial.pictures, RATE))[:, 0]
    assert np.isnan(yaw[hidden]).all()
    back = np.flatnonzero(hidden)[-1] + int(RATE / 2)
    assert np.abs(yaw - trial.angles_deg[:, 0])[back:].max() < 5


@pytest.fixture(scope="module")
def wide_shot(tmp_path_factory):
    """Three people. The middle one is hidden for a while, and the one on the left starts in profile and speaks."""
    frame = np.arange(75)
    yaw = np.column_stack([np.interp(frame, [0, 40], [65, 0]), 25 * np.sin(frame / 9), -50 * np.sin(frame / 24)])
    mouth, hidden = np.clip(np.sin(frame / 1.5), 0, 1), (frame >= 30) & (frame < 45)
    pictures = []
    for i in frame:
        heads = [Head(k, yaw[i, k], x=x, mouth_opening=mouth[i] * (k == 0)) for k, x in enumerate((0.2, 0.5, 0.8))]
        patches = [Patch(0.5, 0.45, 0.7, 0.8)] * int(hidden[i])
        pictures.append(picture(heads, WIDE, patches=patches, field_of_view_deg=WIDE_VIEW.field_of_view_deg))
    return encode(tmp_path_factory.mktemp("wide") / "会議 (1).mp4", pictures), yaw, mouth, hidden


def test_people_in_a_wide_shot_stay_put(wide_shot):
    path, yaw, mouth, hidden = wide_shot
    heads = track_heads(path, 3, WIDE_VIEW)
    measured = heads["yaw_deg"].values
    assert np.isnan(measured[hidden, 1]).all()
    for person, shown in enumerate([slice(None), ~hidden, slice(None)]):
        assert_accurate(measured[shown, person], yaw[shown, person])
    np.testing.assert_allclose(heads["centre"].sel(xy="x").median("time"), [192, 480, 768], atol=35)
    assert np.corrcoef(heads["mouth_opening"][30:, 0], mouth[30:])[0, 1] > 0.7


def test_fewer_faces_than_people_names_the_file(wide_shot):
    with pytest.raises(InputError, match=r"会議 \(1\)\.mp4 shows 3 face\(s\), fewer than the 4"):
        track_heads(wide_shot[0], 4, WIDE_VIEW)


def test_the_command_writes_its_table_and_overlay(wide_shot, tmp_path):
    path, _, _, hidden = wide_shot
    heads = measure_heads(path, people=["01", "NA", "=C"], features=WIDE_VIEW, overlay=True, output=tmp_path)
    table = pd.read_csv(tmp_path / "heads.csv", keep_default_na=False, na_values=[""])
    assert list(table) == ["time_s", "person", "yaw_deg", "pitch_deg", "roll_deg"]
    assert list(table["person"][:3]) == ["01", "NA", "'=C"]
    np.testing.assert_allclose(table["yaw_deg"], heads["yaw_deg"].values.ravel(), atol=0.006)
    drawn = list(frames(tmp_path / "overlay.mp4", colour=True))
    np.testing.assert_allclose([frame.time_s for frame in drawn], heads["time"], atol=1e-3)
    marked = np.array([np.ptp(frame.image[40:, 380:580], axis=-1).max() > 80 for frame in drawn])
    np.testing.assert_array_equal(marked, ~hidden)


@pytest.mark.parametrize(("people", "cause"), [(["A", "A"], "twice"), (0, "from 1 to 16"), (17, "from 1 to 16")])
def test_impossible_people_are_refused(wide_shot, people, cause):
    with pytest.raises(InputError, match=cause):
        measure_heads(wide_shot[0], people=people)


@pytest.fixture(scope="module")
def tours():
    return runpy.run_path(Path(__file__).parents[2] / "benchmarks/photograph_tours.py")


@pytest.mark.parametrize(("name", "tilt"), [("person01", 0), ("person05", 0), ("person06", 30), ("person07", -30)])
def test_a_real_head_goes_on_turning(shared, tmp_path, tours, name, tilt):
    """Without the compass, the first three flatten under 35°."""
    tour = [(0, 0), *tours["sweep"](tilt)[:16]]
    angles = tours["angles_on_tour"](shared / "data/pointing" / name, tour, tmp_path)
    yaw = angles["yaw_deg"][tilt]
    assert (np.diff(yaw) < 0).all() and yaw[-75] - yaw[75] > 70
    assert (tours["rises"](angles.loc[[tilt]]) > 6).all()
    assert (np.sign(tilt) * (angles["pitch_deg"][tilt] - angles["pitch_deg"][0, 0]) >= abs(tilt) / 10).all()


def test_a_real_head_seen_only_from_the_side(shared, tmp_path, tours):
    """dlib takes this face for one that is turned 17°."""
    yaw = tours["angles_on_tour"](shared / "data/pointing/person04", [(0, -45), (0, -60), (0, -75)], tmp_path)[
        "yaw_deg"
    ]
    assert 27 < yaw[0, -45] < yaw[0, -75] - 6


def test_a_real_profile_that_nothing_leads_to_is_empty(shared, tmp_path):
    pans = [0, 15, 0, -90]
    photographs = [cv2.imread(shared / f"data/pointing/person02/tilt+0_pan{pan:+}.jpg", 0) for pan in pans]
    yaw = yaw_of(write_video(tmp_path / "a.mp4", np.repeat(photographs, 5, axis=0), RATE), 1)[:, 0]
    np.testing.assert_array_equal(np.isnan(yaw), np.repeat(pans, 5) == -90)


def test_a_real_face_that_leaves_goes_missing(shared):
    yaw = yaw_of(shared / "data" / "clips" / "face_noface.mov")
    np.testing.assert_array_equal(np.isfinite(yaw[:, 0]), np.arange(169) < 72)


@pytest.mark.parametrize(
    ("name", "people"),
    [("eat.mkv", 1), ("head-pose-face-detection-female-and-male.gif", 2)],
)
def test_real_clips_are_held_throughout_and_agree_when_mirrored_or_reversed(shared, tmp_path, name, people):
    path = shared / "data" / "clips" / name
    shown = list(frames(path))
    mirrored = write_video(tmp_path / "m.mp4", [Frame(time_s, image[:, ::-1]) for time_s, image in shown])
    backward = write_video(tmp_path / "r.mp4", [Frame(shown[-1].time_s - t, image) for t, image in shown[::-1]])
    yaw = yaw_of(path)
    assert yaw.shape == (len(shown), people)
    assert (np.abs(yaw + yaw_of(mirrored)[:, ::-1]).mean(0) < 2).all()
    assert (np.abs(yaw - yaw_of(backward)[::-1]).mean(0) < 2).all()
