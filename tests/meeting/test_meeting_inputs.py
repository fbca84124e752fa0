import logging

import numpy as np
import pandas as pd
import pympi
import pytest
from meeting_files import GAZE, HEADS, SPEAKING, TURNS, rttm
from praatio import textgrid

from shigusa.features.errors import InputError
from shigusa.features.meeting import grid
from shigusa.features.meeting.file import read_meeting_file
from shigusa.features.meeting.labels import read_addressees
from shigusa.features.meeting.read import read_meeting
from shigusa.features.meeting.turns import read_speech, write_rttm


def test_streams_land_on_one_grid(meeting):
    data = read_meeting(meeting("gaze: g.csv", g_csv=GAZE + "0,1.6,A,C\n1.6,3,a, Away\n3,4,B,\n"), 1.0)
    assert data.time.values.tolist() == [0, 1, 2, 3]
    assert data.speaking.values.tolist() == SPEAKING
    np.testing.assert_allclose(data.yaw_deg[:3, 1], [21, 61, 101])
    assert data.gaze.values.T.tolist() == [[2, 2, 0, -1], [-1] * 4, [-1] * 4]


def test_elan_with_dependent_tiers_and_participants(meeting, tmp_path):
    document = pympi.Eaf()
    document.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    document.add_linguistic_type("words", "Time_Subdivision")
    document.add_tier("utterance@A", part="A")
    document.add_tier("gloss@A", "gloss", parent="utterance@A", part="A")
    document.add_tier("words@A", "words", parent="utterance@A", part="A")
    document.add_tier("Betty")
    document.add_tier("C")
    document.add_tier("notes")
    for person, start, end in TURNS:
        document.add_annotation({"A": "utterance@A", "B": "Betty"}[person], int(start * 1000), int(end * 1000), "")
    document.add_ref_annotation("gloss@A", "utterance@A", 500, "hello")
    document.add_annotation("words@A", 0, 2000, "hello")
    document.add_annotation("notes", 0, 4000, "noisy")
    document.to_file(tmp_path / "s.eaf")
    assert read_meeting(meeting("names: {Betty: B}", speech="s.eaf"), 1.0).speaking.values.tolist() == SPEAKING
    only_glossed = read_meeting(meeting("names: {Betty: B, gloss@A: A}", speech="s.eaf"), 1.0)
    assert only_glossed.speaking.sel(person="A").values.tolist() == [1, 1, 0, 0]
    with pytest.raises(InputError, match="no tier for B, and no person for 'Betty'"):
        read_meeting(meeting(speech="s.eaf"), 1.0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("diarised", [False, True])
def test_textgrid(meeting, tmp_path, encoding, form, diarised):
    tiers = {"A": [(0, 2, "はい"), (2, 3, "silent"), (3, 4, "x")], "B": [(2, 3, "sounding")]}
    document = textgrid.Textgrid()
    for name, entries in ({"speaker": [(s, e, p) for p, s, e in TURNS]} if diarised else tiers).items():
        document.addTier(textgrid.IntervalTier(name, entries, 0, 4))
    path = tmp_path / "s.TEXTGRID"
    document.save(str(path), form, includeBlankSpaces=True)
    path.write_text(path.read_text("utf-8"), encoding)
    assert read_meeting(meeting(speech=path.name), 1.0).speaking.values.tolist() == SPEAKING


def test_a_textgrid_that_breaks_off_is_refused(meeting, tmp_path):
    document = textgrid.Textgrid()
    for name in "AB":
        document.addTier(textgrid.IntervalTier(name, [(1, 2, "x")], 0, 4))
    document.save(str(tmp_path / "whole.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    cut = (tmp_path / "whole.TextGrid").read_text().rpartition("intervals [2]")[0]
    with pytest.raises(InputError, match="breaks off in the tier 'B'"):
        read_meeting(meeting(speech="s.TextGrid", s_TextGrid=cut), 1.0)


def test_csv_as_excel_saves_it_with_names_that_yaml_would_convert(meeting):
    turns = "\ufeffTurns;;\r\n Start_S ;End_s;Speaker\r\n0;0:02;01\r\n;;\r\n2,0;00:00:03,0;NA\r\n3;4;01\r\n"
    heads = HEADS.replace(",A,", ",01,").replace(",B,", ",NA,").replace(",C,", ",no,")
    data = read_meeting(meeting(people="[01, NA, no]", speech="s.csv", s_csv=turns, h_csv=heads), 1.0)
    assert data.person.values.tolist() == ["01", "NA", "no"]
    assert data.speaking.values.tolist() == SPEAKING
    assert data.yaw_deg.notnull().all()


def test_one_of_several_recordings_with_a_name_map_and_an_offset(meeting):
    late = [(f"spk{p}", s + 70, e + 70) for p, s, e in [*TURNS, ("X", 0, 4)]]
    extra = "recording: two\nnames: {spkA: A, spkB: B, spkX: ignore}\noffset_s: {speech: -1:10}"
    data = read_meeting(meeting(extra, s_rttm=rttm([("C", 0, 4)], "one") + rttm(late, "two")), 1.0)
    assert data.speaking.values.tolist() == SPEAKING


def test_a_file_per_person_with_an_offset_each(meeting):
    files = {"a_csv": "start_s,end_s\n0,2\n3,4\n", "b_rttm": rttm([("speaker0", 0, 1)])}
    data = read_meeting(meeting("offset_s: {speech: {B: 2}}", speech="{A: a.csv, B: b.rttm}", **files), 1.0)
    np.testing.assert_array_equal(data.speaking, np.where([1, 1, 0], SPEAKING, np.nan))


def test_speech_is_unknown_far_beyond_the_annotation(meeting):
    speaking = read_meeting(meeting(h_csv=HEADS + "100,A,5\n"), 1.0).speaking
    assert (speaking.sel(time=60) == 0).all()
    assert speaking.sel(time=70).isnull().all()


def test_rttm_round_trip_keeps_names_with_spaces(meeting, tmp_path):
    turns = pd.DataFrame({"person": ["山田 花子"], "start_s": [0.5], "end_s": [2.0]})
    write_rttm(turns, tmp_path / "w.rttm", "my meeting")
    read = read_speech(read_meeting_file(meeting(people="[山田 花子, B, C]", speech="w.rttm"))).turns
    assert read.to_dict("list") == turns.to_dict("list")


def test_openface_failures_and_a_passing_face(meeting):
    rows = [f"{t}, 0, {t / 4}, {int(not 4 <= t < 8)}, {0.01 * t}\n" for t in range(16)] + ["2, 1, 0.5, 1, 0.9\n"]
    path = meeting(heads="{A: a.csv}", a_csv="frame, face_id, timestamp, success, pose_Ry\n" + "".join(rows))
    yaw = read_meeting(path, 1.0).yaw_deg
    np.testing.assert_allclose(yaw[:3, 0], -np.degrees([0.015, np.nan, 0.1]))
    assert yaw[:, 1:].isnull().all()


def test_openface_wide_shot_maps_face_ids(meeting):
    table = "face_id,timestamp,pose_Ry\n" + "".join(f"{f},{t},{(f - t) / 10}\n" for t in range(4) for f in range(2))
    yaw = read_meeting(meeting("names: {0: C, 1: A}", h_csv=table), 0.5).yaw_deg
    np.testing.assert_allclose(yaw[0], [-np.degrees(0.1), np.nan, 0])
    with pytest.raises(InputError, match="several faces"):
        read_meeting(meeting(heads="{A: h.csv}", h_csv=table), 1.0)


def test_openface_yaw_rises_as_the_nose_moves_to_image_right(meeting, shared):
    path = shared / "data/formats/openface.csv"
    raw = pd.read_csv(path, skipinitialspace=True)
    yaw = read_meeting(meeting(heads=f"{{A: '{path}'}}"), 0.004).yaw_deg[:, 0].dropna("time")
    nose = np.interp(yaw.time + 0.002, raw.timestamp, raw.x_30 - (raw.x_0 + raw.x_16) / 2)
    assert np.corrcoef(yaw, nose)[0, 1] > 0.9


def test_frame_rate_hardly_changes_step_means_and_gaps_stay_missing():
    edges = np.arange(0, 10.1, 0.2)
    slow, fast = (np.arange(0, 10.01, 1 / rate) for rate in (10, 25))
    np.testing.assert_allclose(*(grid.step_means(t, 30 * np.sin(t), edges) for t in (slow, fast)), atol=0.03)
    kept = fast[(fast < 3.99) | (fast > 4.99)]
    assert np.flatnonzero(np.isnan(grid.step_means(kept, kept, edges))).tolist() == [20, 21, 22, 23, 24]


def test_overlapping_intervals_count_once():
    intervals = pd.DataFrame({"start_s": [0.5, 0.0, 0.2, 2.25], "end_s": [1.5, 1.0, 0.3, 2.5]})
    np.testing.assert_allclose(grid.covered(intervals, np.arange(4.0)), [1, 0.5, 0.25])


def test_wrapped_angles_and_a_frozen_camera(meeting, caplog):
    heads = "time_s,person,yaw_deg\n0,A,350\n2,A,10\n0,B,0\n2,B,0\n"
    with caplog.at_level(logging.WARNING):
        yaw = read_meeting(meeting(h_csv=heads), 1.0).yaw_deg
    np.testing.assert_allclose(yaw[::2, 0], [-10, 10])
    assert yaw[:, 1].isnull().all()
    assert "B's yaw never changes" in caplog.text


def test_addressee_lists(meeting):
    acts = 'start_s,end_s,speaker,addressees\n0,1,A,C B\n1,2,B,"c, A"\n2,3,C,all\n3,4,A,B\n4,5,A,\n'
    file = read_meeting_file(meeting("labels: {addressees: a.csv}", a_csv=acts))
    found = read_addressees(file.labels.addressees, file).addressees.tolist()
    assert found == [("B", "C"), ("A", "C"), ("A", "B"), ("B",)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"people": "[A]"}, "has 1 names; a meeting needs 2 to 8"),
        ({"people": "[A, B, C, D, E, F, G, H, I]"}, "has 9 names"),
        ({"people": "[A, B, b]"}, "'b' twice"),
        ({"people": "[A, B, Away]"}, "reserved"),
        ({"people": '[A, B, "C\\x01"]'}, "control character"),
        ({"people": "A, B, C"}, "`people` should be a list"),
        ({"extra": "ofset_s: {speech: 1}"}, "unknown key `ofset_s`. Write `offset_s`"),
        ({"extra": "offset_s: {speach: 1}"}, "unknown key `speach`. Write `speech`"),
        ({"extra": "offset_s: {speech: soon}"}, "'soon' is not a time"),
        ({"extra": "offset_s: {speech: 1e12}"}, "at most 24 hours"),
        ({"extra": "offset_s: {gaze: 1}"}, "which the file does not give"),
        ({"extra": "labels: {gase: h.csv}"}, "Write `gaze`"),
        ({"extra": "speech: s.rttm"}, "line 4 is not valid YAML: `speech` is given twice"),
        ({"extra": "audio: s.rttm"}, "not both"),
        ({"extra": "video: h.csv", "heads": ""}, "needs `left_to_right:`"),
        ({"extra": "offset_s: {speech: 100}"}, "do not overlap in time"),
        ({"heads": ""}, "does not say where people look"),
        ({"heads": "{A: h.csv, E: h.csv}"}, "`heads` names 'E'"),
        ({"heads": "{A: absent.csv}"}, "under `heads`, there is no file"),
        ({"s_rttm": rttm([*TURNS, ("E", 1, 2)])}, "s.rttm, line 4: 'E' is not one of the people"),
        ({"s_rttm": rttm() + rttm(recording="q")}, r"several recordings \(r, q\)"),
        ({"s_rttm": rttm() + "SPEAKER r 1 5"}, "line 4 is not of the form"),
        ({"s_rttm": rttm([("A", 3, 1)])}, "ends earlier"),
        ({"s_rttm": rttm([*TURNS, ("A", 1, 40_000)])}, "limit of 8 hours"),
        ({"s_rttm": ""}, "no speech"),
        ({"s_rttm": rttm(recording="my talk")}, "A space in the recording's name"),
        ({"s_rttm": rttm([("Mary Ann", 0, 1)])}, "'Mary Ann' is not one of the people"),
        ({"s_rttm": rttm([(p, 1000 * s, 1000 * e) for p, s, e in TURNS])}, "milliseconds"),
        ({"extra": "places: {screen: {}}"}, "needs a direction"),
        ({"extra": "places: {a: {yaw_deg: 5}}"}, "'a' twice"),
        ({"extra": "places: {screen: {yaw: 5}}"}, "Write `yaw_deg`"),
        ({"extra": "places: {screen: {between: [A, C]}}", "people": "[A, B, C, D]"}, "next to each other"),
        ({"h_csv": HEADS.replace("time_s", "frame")}, "Give its `frame_rate:`"),
        ({"speech": "s.eaf", "s_eaf": "<ANNOTATION_DOCUMENT"}, "not a complete ELAN file"),
        ({"speech": "s.TextGrid", "s_TextGrid": "hello"}, "not a TextGrid"),
        ({"h_csv": HEADS + "1e12,A,3\n"}, r"line 50: the time 1e\+12"),
        ({"h_csv": HEADS + "9000,A,3\n"}, "stray time"),
        ({"h_csv": HEADS + "0,A,3\n"}, "second yaw at 0 s"),
        ({"h_csv": HEADS + "5,A,-999\n"}, "not an angle"),
        ({"h_csv": "time_s,person,yaw_deg\n0,A,0.4\n1,A,-0.7\n"}, "radians"),
        ({"h_csv": "time_s,person,yaw_deg\n0,A,\n"}, "every yaw is missing"),
        ({"extra": "gaze: g.csv", "g_csv": GAZE + "0,1,A,table\n"}, "line 2: the target 'table'"),
        ({"extra": "gaze: g.csv", "g_csv": GAZE + "0,3,A,B\n1,2,A,C\n"}, "A has two gaze targets at 1 s"),
    ],
)
def test_bad_input_names_its_cause(meeting, change, message):
    with pytest.raises(InputError, match=message):
        read_meeting(meeting(**change), 1.0)


def test_public_samples(meeting, shared):
    formats = shared / "data/formats"
    names = "names: {speaker90: A, speaker91: B}"
    turns = read_speech(read_meeting_file(meeting(names, speech=formats / "pyannote_sample.rttm"))).turns
    assert turns.iloc[1].tolist() == ["B", 7.55, pytest.approx(8.35)]
    people = "[CHI*, MOT*, C1, C2, FA1, FA2, MA1, MA2]"
    path = meeting(people=people, speech=formats / "childproject_long.TextGrid")
    assert len(read_speech(read_meeting_file(path)).turns) >= 3
    data = read_meeting(shared / "data/ami/IS1000a/labelled_gaze.yaml", 0.2)
    assert (data.gaze >= 0).mean() > 0.8
