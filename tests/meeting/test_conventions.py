"""Units, coverage, and what other tools' files mean."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pympi
import pytest
from meeting_files import GAZE, HEADS, SPEAKING, rttm
from scipy.spatial.transform import Rotation

from shigusa.experiments.elan import Medium, write_elan
from shigusa.features.errors import InputError
from shigusa.features.meeting.file import read_meeting_file
from shigusa.features.meeting.heads import read_heads
from shigusa.features.meeting.read import read_meeting
from shigusa.features.meeting.textgrid import read_textgrid
from shigusa.features.meeting.tiers import Tier, intervals, read_elan
from shigusa.features.meeting.turns import read_speech, write_rttm

LONG_TURNS = [("ABC"[turn % 3], 2.5 * turn, 2.5 * turn + 2.2) for turn in range(24)]


def heads():
    time_s = np.arange(0, 60, 0.2).round(1)
    return pd.concat(
        pd.DataFrame({"time_s": time_s, "person": person, "yaw_deg": 40 * np.sin(time_s + seat)})
        for seat, person in enumerate("ABC")
    )


def read(meeting, table, extra="", **files):
    return read_meeting(meeting(extra, **{"h_csv": table.to_csv(index=False), "s_rttm": rttm(LONG_TURNS)} | files), 1.0)


def test_any_cue_may_be_absent_for_anyone(meeting, caplog):
    table = heads().eval("pitch_deg = yaw_deg / 4").eval("eye_yaw_deg = yaw_deg / 2")
    table.loc[table.person == "B", "pitch_deg"] = np.nan
    table.loc[table.person == "C", "eye_yaw_deg"] /= 57.3
    data = read(meeting, table)
    np.testing.assert_allclose(data.pitch_deg, data.yaw_deg * [0.25, np.nan, 0.25])
    np.testing.assert_allclose(data.eye_yaw_deg, data.yaw_deg * [0.5, 0.5, np.nan])
    assert data.eye_pitch_deg.isnull().all()
    assert "C's eye_yaw_deg never exceeds 0.35, so it seems to be in radians" in caplog.text


def test_an_impossible_eye_angle_is_a_missing_one(meeting):
    table = heads().assign(eye_pitch_deg=lambda t: np.where(t.time_s == 30.4, -515, 10 + t.time_s / 60))
    np.testing.assert_allclose(read(meeting, table).eye_pitch_deg[30], 10.5, atol=0.02)


def test_every_ami_meeting_file_is_read(shared):
    for path in sorted(shared.glob("data/ami/*/simulated_poses.yaml")):
        assert read_meeting(path, 0.5).eye_pitch_deg.notnull().mean() > 0.7


def test_one_mirrored_camera_is_named_and_put_right(meeting, caplog):
    turns = [("ABC"[turn % 3], turn, turn + 1) for turn in range(60)]
    table = heads()
    seats = (table.time_s.astype(int) - table.person.map("ABC".index)) % 3
    table["yaw_deg"] = table.yaw_deg / 8 + seats.map({0: 0, 1: -30, 2: 30})
    right = read(meeting, table, s_rttm=rttm(turns)).yaw_deg
    table.loc[table.person == "B", "yaw_deg"] *= -1
    np.testing.assert_allclose(read(meeting, table, "mirrored: [B]", s_rttm=rttm(turns)).yaw_deg, right)
    assert "mirrored" not in caplog.text
    read(meeting, table, s_rttm=rttm(turns))
    assert "add `mirrored: [B]`" in caplog.text


@pytest.mark.parametrize(
    ("who", "column", "change", "message"),
    [
        ("B", "yaw_deg", np.radians, "B's yaw_deg .* radians"),
        ("B", "yaw_deg", lambda yaw: np.radians(yaw % 360), "B's yaw_deg .* radians"),
        ("ABC", "time_s", lambda s: (25 * s).round(), "whole numbers .* 25 times as far .* frame numbers"),
        ("C", "time_s", lambda s: (25 * s).round(), "C's heads .* frame numbers"),
        ("A", "time_s", lambda s: 1000 * s, "A's heads .* milliseconds"),
    ],
)
def test_units_are_checked_for_each_person(meeting, who, column, change, message):
    table = heads()
    table[column] = table[column].where(~table.person.isin(list(who)), change(table[column]))
    with pytest.raises(InputError, match=message):
        read(meeting, table)


def test_turns_and_looks_in_frames_are_refused(meeting):
    turns = "start_s,end_s,person\n" + "".join(f"{25 * s:.0f},{25 * e:.0f},{p}\n" for p, s, e in LONG_TURNS)
    turns = turns.replace(",C", ",B") + "1490,1495,C\n"  # whose one turn would pass for seconds
    with pytest.raises(InputError, match=r"speech .* frame numbers"):
        read(meeting, heads(), speech="s.csv", s_csv=turns)
    with pytest.raises(InputError, match=r"gaze labels .* frame numbers"):
        read(meeting, heads(), "gaze: g.csv", g_csv=GAZE + "0,700,A,B\n700,1500,A,C\n")


def test_frames_at_a_stated_rate_are_the_same_as_seconds(meeting):
    table = heads()
    counted = table.assign(frame=(5 * table.time_s).round() + 1).drop(columns="time_s")
    np.testing.assert_allclose(read(meeting, counted, "frame_rate: 5").yaw_deg, read(meeting, table).yaw_deg)
    np.testing.assert_allclose(read(meeting, table, "frame_rate: 30").yaw_deg, read(meeting, table).yaw_deg)


def test_a_person_is_unseen_in_gaps_of_over_ten_seconds(meeting, caplog):
    lost = "person == 'A' and (5 <= time_s < 15 or 20 <= time_s < 31) or person != 'C' and time_s >= 40"
    data = read(meeting, heads().query(f"not ({lost})"), "gaze: g.csv", g_csv=GAZE + "40,45,B,A\n")
    assert data.seen.sum("time").values.tolist() == [29, 45, 60]
    assert data.covered.values.tolist() == [True] * 45 + [False] * 15
    assert "seen and heard for 45 of 60 s" in caplog.text


def test_unknown_speech_survives_rttm(meeting, tmp_path):
    turns = pd.DataFrame([("A", 0, 1), ("B", 1, 2)], columns=["person", "start_s", "end_s"])
    write_rttm(turns, tmp_path / "w.rttm", "r", known=turns.assign(start_s=0, end_s=[4, 2]))
    nan, path = np.nan, meeting(speech="w.rttm")
    expected = [[1, 0, nan], [0, 1, nan], [0, nan, nan], [0, nan, nan]]
    np.testing.assert_array_equal(read_meeting(path, 1.0).speaking, expected)
    with (tmp_path / "w.rttm").open("a") as file:
        file.write(rttm([("C", 3, 4)]))
    np.testing.assert_array_equal(read_meeting(path, 1.0).speaking[:, 2], [nan, nan, nan, 1])


def test_places_and_known_addressees(meeting):
    extra = """gaze: g.csv
addressees: a.csv
names: {TV: screen}
places: {screen: {between: [C, A], yaw_deg: {B: 5}}, table: {pitch_deg: -30}}"""
    looks = GAZE + "0,1,A,tv\n1,2,A,Table\n2,3,A,away\n3,4,A,B\n"
    data = read_meeting(meeting(extra, g_csv=looks, a_csv="start_s,end_s,speaker,addressees\n0,2,A,C\n2,3,B,all\n"), 1)
    assert data.gaze[:, 0].values.tolist() == [0, 0, 0, 1]
    assert data.gaze_place[:, 0].values.tolist() == [0, 1, -1, -1]
    # A's left-hand neighbour is C, and C's right-hand neighbour is A.
    np.testing.assert_allclose(data.place_yaw_deg.sel(place="screen"), [60, 5, -60])
    assert data.place_pitch_deg.sel(place="table").values.tolist() == [-30] * 3
    assert data.addressee.values.T.tolist() == [[2, 2, -1, -1], [-1, -1, 1, -1], [-1] * 4]


def wide_shot(seats_of_slots, timestamp=lambda frame: frame / 25):
    rows = [
        (frame + 1, slot, timestamp(frame), 400 * (seat - 1), 0, 1500, 0.5 * (1 - seat) + 0.02 * np.sin(frame))
        for frame in range(100)
        for slot, seat in seats_of_slots(frame).items()
    ]
    columns = ["frame", "face_id", "timestamp", "pose_Tx", "pose_Ty", "pose_Tz", "pose_Ry"]
    return pd.DataFrame(rows, columns=columns).to_csv(index=False)


@pytest.mark.parametrize("naming", ["names: {0: A, 1: B, 2: C}", "left_to_right: [A, B, C]"])
@pytest.mark.parametrize("later", [{0: 1, 1: 0, 2: 2}, {3: 0, 1: 1, 0: 2}])
def test_openface_slots_are_followed_by_seat(meeting, naming, later):
    table = wide_shot(lambda frame: {0: 0, 1: 1, 2: 2} if frame < 50 else later)
    np.testing.assert_allclose(read_meeting(meeting(naming, h_csv=table), 1.0).yaw_deg, [[-29, 0, 29]] * 4, atol=0.6)


def test_openface_of_a_folder_of_images_needs_a_frame_rate(meeting):
    table = wide_shot(lambda _: {0: 0}, timestamp=lambda _: 0)
    with pytest.raises(InputError, match="every timestamp as 0"):
        read_meeting(meeting(heads="{A: h.csv}", h_csv=table), 1.0)
    yaw = read_meeting(meeting("frame_rate: 50", heads="{A: h.csv}", h_csv=table), 1.0).yaw_deg
    assert yaw[:, 0].notnull().values.tolist() == [True, True, False, False]


def test_openface_gaze_is_taken_into_the_head(meeting):
    pose = np.radians([[-10, -30, 0], [-12, -20, 0]])
    within = np.c_[np.tan(np.radians([[15, -5], [-8, 4]])), [-1, -1]]
    gaze = Rotation.from_euler("XYZ", pose).apply(within)
    columns = ["timestamp", "pose_Rx", "pose_Ry", "pose_Rz", "gaze_angle_x", "gaze_angle_y"]
    table = pd.DataFrame(np.c_[[0, 3], pose, np.arctan2(gaze[:, :2], -gaze[:, 2:])], columns=columns)
    data = read_meeting(meeting(heads="{A: h.csv}", h_csv=table.to_csv(index=False)), 1.0)
    found = data[["yaw_deg", "pitch_deg", "eye_yaw_deg", "eye_pitch_deg"]].to_dataarray()[:, ::3, 0]
    np.testing.assert_allclose(found.T, [[30, 10, 15, 5], [20, 12, -8, -4]])


def test_real_openface_pitch_rises_with_the_nose_and_eyes_hold_the_camera(meeting, shared):
    path = shared / "data/formats/openface.csv"
    raw = pd.read_csv(path, skipinitialspace=True)
    data = read_heads(read_meeting_file(meeting(heads=f"{{A: '{path}'}}")))
    nose = (raw.y_0 + raw.y_16) / 2 - raw.y_30
    assert np.corrcoef(data.pitch_deg, nose)[0, 1] > 0.8
    assert np.corrcoef(data.pitch_deg, data.eye_pitch_deg)[0, 1] < -0.8
    assert np.corrcoef(data.yaw_deg, data.eye_yaw_deg)[0, 1] < -0.8


def eaf(times, units="milliseconds", medium=""):
    """A, B and A again, from each time slot to the next."""
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{i}" {"" if t is None else f"TIME_VALUE={str(t)!r}"}/>' for i, t in enumerate(times)
    )
    spans = [
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{i}" TIME_SLOT_REF1="t{i}" TIME_SLOT_REF2="t{i + 1}">'
        f"<ANNOTATION_VALUE>{person}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
        for i, person in enumerate("ABA")
    ]
    return (
        f'<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="{units}">{medium}</HEADER><TIME_ORDER>{slots}</TIME_ORDER>'
        f'<TIER TIER_ID="speaker">{"".join(spans)}</TIER></ANNOTATION_DOCUMENT>'
    )


@pytest.mark.parametrize(
    ("content", "edges"),
    [
        (eaf([0, 3000, 6000, 9000], medium='<MEDIA_DESCRIPTOR MEDIA_URL="a" TIME_ORIGIN="2000"/>'), [2, 5, 8, 11]),
        (eaf([0, 50, 75, 100], "PAL-frames"), [0, 2, 3, 4]),
        (eaf([0, 3000, 6000, 9000], "NTSC-frames"), [0, 100.1, 200.2, 300.3]),
        (eaf([0, None, None, 9000]), [0, 3, 6, 9]),
    ],
    ids=["origin", "PAL", "NTSC", "unaligned"],
)
def test_elan_times(meeting, content, edges):
    turns = read_speech(read_meeting_file(meeting(speech="s.eaf", s_eaf=content))).turns
    np.testing.assert_allclose(turns[["start_s", "end_s"]], np.c_[edges[:-1], edges[1:]])


def test_elan_is_written_with_its_own_urls_and_read_back(tmp_path):
    (tmp_path / "run").mkdir()
    tier = Tier("look", intervals([(0, 1.5, "a\x01<b>"), (1, 2, "c")]), "A")
    media = [Medium(tmp_path / "my 部屋.MP4", "video", 2), Medium(tmp_path / "run/a.wav", "audio")]
    others = [Tier("empty", intervals([])), Tier('"late" & <b>', intervals([(0.5, 3, "d")]))]
    write_elan(tmp_path / "x.eaf", [tier, *others], [*media, Medium(tmp_path / "b.mkv")], folder=tmp_path / "run")
    linked = [medium.attrib for medium in ElementTree.parse(tmp_path / "x.eaf").iter("MEDIA_DESCRIPTOR")]
    assert linked[0]["MEDIA_URL"] == f"file://{tmp_path}/my 部屋.MP4"
    assert [medium["RELATIVE_MEDIA_URL"] for medium in linked] == ["../my 部屋.MP4", "./a.wav", "../b.mkv"]
    assert [medium["MIME_TYPE"] for medium in linked] == ["video/mp4", "audio/x-wav", "video/*"]
    assert pympi.Eaf(tmp_path / "x.eaf").get_annotation_data_for_tier('"late" & <b>') == [(500, 3000, "d")]
    slots = [int(slot.get("TIME_VALUE")) for slot in ElementTree.parse(tmp_path / "x.eaf").iter("TIME_SLOT")]
    assert slots == [0, 500, 1000, 1000, 2000, 3000]
    assert read_elan(tmp_path / "x.eaf")[0].intervals.to_numpy().tolist() == [[2, 3, "a\ufffd<b>"], [3, 4, "c"]]


def test_textgrid_with_exponents_negative_times_and_labels_like_its_own_syntax(meeting, tmp_path):
    tiers = {"A": [("-5e-1", "6.25e-05", ""), ("6.25e-05", 2, 'item [2]: ""3""\n! xmin = 4'), (3, "4E0", "x")]}
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = -0.5\nxmax = 4\ntiers? <exists>\nsize = 2\n'
    for number, (name, spans) in enumerate((tiers | {"B": [(2, 3, "x")]}).items(), 1):
        text += f'item [{number}]:\nclass = "IntervalTier"\nname = "{name}"\nxmin = -0.5\nxmax = 4\n'
        text += f"intervals: size = {len(spans)}\n"
        text += "".join(f'intervals [1]:\nxmin = {s}\nxmax = {e}\ntext = "{label}"\n' for s, e, label in spans)
    assert (
        read_meeting(meeting(speech="s.TextGrid", s_TextGrid=text, h_csv=HEADS), 1.0).speaking.values.tolist()
        == SPEAKING
    )
    (first, _), span = read_textgrid(tmp_path / "s.TextGrid")
    assert span == (-0.5, 4)
    assert first.intervals.iloc[1].tolist() == [6.25e-05, 2, 'item [2]: "3"\n! xmin = 4']
