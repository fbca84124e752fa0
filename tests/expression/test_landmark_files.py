import numpy as np
import pandas as pd
import pytest
from landmark_tables import COLUMNS, openface, save, table, talking

from shigusa.features.errors import InputError
from shigusa.features.expression.landmark_files import read_landmarks
from shigusa.features.expression.settings import ExpressionFeatures


@pytest.fixture
def read(tmp_path):
    return lambda frame, **settings: read_landmarks(save(tmp_path / "a.csv", frame), ExpressionFeatures(**settings))


def lost(track):
    return np.flatnonzero(np.isnan(track.landmarks).any(axis=(1, 2))).tolist()


def pyfeat(frames, rate, **face):
    clock = [f"{int(second // 60):02}:{int(second % 60):02}" for second in frames / rate]
    return table(talking(frames / rate, **face), FaceScore=0.99, frame=frames, approx_time=clock, input="a.mp4")


def test_openface_as_written_and_as_a_spreadsheet_saves_it(tmp_path, read):
    clean = read(openface())
    np.testing.assert_allclose(clean.landmarks, talking(np.arange(91) / 30), atol=1e-3)
    padded = read(openface().rename(columns=lambda name: f" {name}"))
    path = save(tmp_path / "b.CSV", openface(), sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    for other in (padded, read_landmarks(path, ExpressionFeatures()), read(openface().iloc[::-1])):
        np.testing.assert_array_equal(other.landmarks, clean.landmarks)
        np.testing.assert_array_equal(other.time_s, clean.time_s)


def test_openface_3d_columns_are_not_taken_for_pixels(read):
    frame = openface()
    in_millimetres = frame.iloc[:, 2:].rename(columns=str.upper) * 0.5
    for columns in ([frame, in_millimetres], [in_millimetres, frame]):
        np.testing.assert_array_equal(read(pd.concat(columns, axis=1)).landmarks, read(frame).landmarks)


def test_failed_doubtful_and_empty_rows_are_a_lost_face(read):
    frame = openface().assign(success=1, confidence=0.98)
    frame.loc[3, "success"] = 0
    frame.loc[5, "confidence"] = 0.3
    frame.loc[7, "x_0":"y_67"] = 0
    frame.loc[9, "y_12"] = np.nan
    assert lost(read(frame)) == [3, 5, 7, 9]


def test_one_face_id_is_kept_to_and_named(read):
    main, other = openface().assign(face_id=1).drop([4, 5]), openface(1, centre=(100, 90)).assign(face_id=0)
    frame = pd.concat([other, main]).sort_values("frame", kind="stable")
    track = read(frame)
    assert lost(track) == [4, 5]
    assert np.nanmin(track.landmarks[..., 0]) > 200
    assert "face_id 0, 1" in track.notes[0]
    assert lost(read(frame, face_id=0)) == list(range(31, 91))
    with pytest.raises(InputError, match="no face_id 7"):
        read(frame, face_id=7)


@pytest.mark.parametrize("face_id", [None, 0, 1])
def test_a_face_is_followed_when_openface_swaps_its_slots(read, face_id):
    left, right = openface(seed=1, centre=(100, 240)).drop([80, 81]), openface(seed=2, centre=(500, 240))
    frame = pd.concat([left.assign(face_id=1 * (left.frame > 40)), right.assign(face_id=1 * (right.frame <= 40))])
    track = read(frame.sort_values(["frame", "face_id"]), face_id=face_id)
    seen = np.delete(track.landmarks, lost(track), axis=0)
    np.testing.assert_array_equal(seen, read(left if face_id == 0 else right).landmarks)
    assert "changes its face_id, first at 1.333 s" in track.notes[-1]


@pytest.mark.parametrize("poorer_first", [False, True])
def test_a_second_box_on_the_same_face_changes_nothing(read, poorer_first):
    good = pyfeat(np.arange(150), 30)
    poor = pyfeat(np.arange(5, 150, 20), 30, radius=42).assign(FaceScore=0.85)
    track = read(pd.concat([poor, good] if poorer_first else [good, poor]).sort_values("frame", kind="stable"))
    np.testing.assert_array_equal(track.landmarks, read(good).landmarks)
    assert not track.notes


def test_a_lone_face_that_jumps_across_the_picture_is_pointed_out(read):
    track = read(pd.concat([openface()[:45], openface(centre=(600, 240))[45:]]))
    assert not lost(track) and "jumps across the picture 1 time(s), first at 1.5 s" in track.notes[0]


def test_pyfeat_with_frame_as_its_index_too(tmp_path, read):
    frame = pyfeat(np.arange(100), 25)
    frame.set_index("frame", drop=False).to_csv(tmp_path / "b.csv")
    np.testing.assert_array_equal(read_landmarks(tmp_path / "b.csv", ExpressionFeatures()).time_s, read(frame).time_s)


@pytest.mark.parametrize(("axis", "edge"), [("y", 720), ("y", 0), ("x", 640)])
def test_an_axis_that_runs_the_other_way_is_turned_over(read, axis, edge):
    frame = openface()
    turned = read(frame.assign(**{name: edge - frame[name] for name in frame if name.startswith(f"{axis}_")}))
    shift = turned.landmarks - read(frame).landmarks
    np.testing.assert_allclose(shift - shift[0, 0], 0, atol=1e-3)
    assert f"Its {axis} axis" in turned.notes[0] and turned.landmarks.min() > 0


def test_unnumbered_faces_are_told_apart_by_place(read):
    frames = np.arange(100)
    frame = pd.concat([pyfeat(frames[20:60], 25, centre=(90, 90)), pyfeat(np.delete(frames, [30]), 25)])
    track = read(frame.sample(frac=1, random_state=0))
    assert lost(track) == [30]
    assert np.nanmin(track.landmarks[..., 0]) > 200
    assert track.notes


@pytest.mark.parametrize(("rate", "step", "seconds"), [(25, 2, 4), (30, 5, 4), (30000 / 1001, 3, 130), (17.3, 1, 40)])
def test_pyfeat_rate_comes_from_whole_seconds(read, rate, step, seconds):
    frames = np.arange(0, rate * seconds, step).astype(int)
    np.testing.assert_allclose(read(pyfeat(frames, rate)).time_s, frames / rate, atol=0.01)


def test_frame_rate_setting_replaces_the_times(read):
    np.testing.assert_allclose(read(openface().assign(timestamp=0), frame_rate=30).time_s, np.arange(91) / 30)
    slowed = read(openface(), frame_rate=15)
    assert slowed.time_s[-1] == 6 and "own times give 30 frames a second" in slowed.notes[0]


def test_a_rate_that_apply_inherits_times_only_files_without_times(read):
    assert read(openface(rate=15), frame_rate=30, own_times=True).time_s[-1] == 3
    assert read(openface(rate=15).drop(columns="timestamp"), frame_rate=30, own_times=True).time_s[-1] < 1.6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(x_17=np.nan), "column x_17 is empty"),
        (lambda frame: frame.drop(columns="y_67"), "no column named y_67"),
        (lambda frame: frame.drop(columns="timestamp"), "no timestamp column.*frame_rate"),
        (lambda frame: frame.assign(timestamp=frame.frame / 1000), "cannot be right.*frame_rate"),
        (lambda frame: frame.assign(timestamp=frame.frame // 30), "do not rise.*frame_rate"),
        (lambda frame: frame.assign(timestamp=[*frame.timestamp[:-1], 1e12]), "stray timestamp"),
        (lambda frame: frame.assign(timestamp=frame.timestamp.mask(frame.frame == 9, 1e12)), "stray timestamp"),
        (lambda frame: frame.assign(input=frame.frame % 2), "2 inputs"),
        (lambda frame: frame.assign(timestamp=0), "folder of images.*frame_rate"),
        (lambda frame: frame.assign(timestamp=frame.timestamp * 1000), "milliseconds.*frame_rate"),
        (lambda frame: pyfeat(np.arange(0, 2400, 24), 30), "one frame in every 24.*skip_frames"),
        (lambda frame: pyfeat(np.arange(0, 48, 24), 30), "one frame in every 24.*skip_frames"),
        (lambda frame: frame.assign(x_68=1, y_68=1), "more than 68 points"),
        (lambda frame: frame.assign(**{name: frame[name] / 640 for name in COLUMNS}), "fractions of the picture"),
        (lambda frame: frame.rename(columns=dict(zip(COLUMNS, sorted(COLUMNS), strict=True))), "do not form a face"),
        (lambda frame: frame[:0], "no frames"),
        (lambda frame: pyfeat(np.arange(20), 30), "too short to tell its frame rate"),
    ],
)
def test_unusable_files_name_the_cause(read, change, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        read(change(openface()))


def test_damaged_netcdf(tmp_path, read):
    content = bytes(read(openface()).to_dataset().to_netcdf(engine="h5netcdf"))
    (tmp_path / "a.nc").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"a\.nc is damaged"):
        read_landmarks(tmp_path / "a.nc", ExpressionFeatures())


def test_real_tracker_files(shared):
    track = read_landmarks(shared / "data/formats/pyfeat.csv", ExpressionFeatures())
    np.testing.assert_allclose(track.time_s, np.arange(0, 28, 2) / 25)
    assert track.landmarks[0, 0, 0] == pytest.approx(351.89886)
    track = read_landmarks(shared / "data/formats/openface.csv", ExpressionFeatures(frame_rate=30))
    assert track.landmarks[0, 0, 0] == pytest.approx(277.276) and track.tracker == "OpenFace"


def test_the_mesh_gives_the_68_points_that_pyfeat_takes_from_it(shared, read):
    frame = pd.read_csv(shared / "data/formats/pyfeat.csv")
    both, mesh = read(frame), read(frame.drop(columns=COLUMNS).rename(columns=lambda name: name.removeprefix("mesh_")))
    np.testing.assert_array_equal(mesh.landmarks, both.landmarks)
    assert (both.tracker, mesh.tracker) == ("py-feat's Detectorv2", "py-feat's MPDetector")
