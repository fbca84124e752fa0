import numpy as np
import pandas as pd
import pytest
import xarray as xr
from rendered_meeting import write_rendered_meeting

from shigusa.experiments.conversation.analyse import analyse_conversation
from shigusa.experiments.reports.conversation import ConversationReport
from shigusa.features.errors import InputError
from shigusa.features.heads.settings import HeadTracking
from shigusa.features.meeting import footage
from shigusa.features.meeting.file import read_meeting_file
from shigusa.features.video.decode import probe
from shigusa.features.video.encode import write_video
from shigusa.inference.settings import Mcmc


def test_a_rendered_meeting_goes_from_video_and_sound_to_frames(tmp_path):
    meeting = write_rendered_meeting(tmp_path, turns=6)
    report, mcmc = ConversationReport(video=True), Mcmc(chains=2, warmup=100, draws=100)
    analyse_conversation(meeting, mcmc=mcmc, report=report, output=tmp_path / "run")
    truth, frames = pd.read_csv(tmp_path / "truth.csv"), pd.read_csv(tmp_path / "run/frames.csv")
    found = pd.merge_asof(truth.assign(time_s=truth.start_s + 0.05), frames.astype({"time_s": float}), on="time_s")
    accuracy = np.mean([row[f"gaze_{row.person}"] == row.target for _, row in found.iterrows()])
    print(f"gaze accuracy {accuracy:.3f}")
    assert accuracy >= 0.9
    assert probe(tmp_path / "run/overlay.mp4").duration_s == pytest.approx(30, abs=0.6)


def test_a_wide_shot_is_named_from_left_to_right(tmp_path, monkeypatch):
    shot = xr.Dataset({"yaw_deg": (("time", "face"), [[1.0, 2, 3]])}, {"time": [0.0]})
    shot["pitch_deg"] = -shot.yaw_deg
    monkeypatch.setattr(footage, "track_heads", lambda path, people, settings: shot.isel(face=slice(people)))
    (tmp_path / "wide.mp4").touch()
    (tmp_path / "m.yaml").write_text(
        "people: [A, B, C]\nvideo: wide.mp4\nleft_to_right: [C, ignore, A]\noffset_s: {video: 2}"
    )
    yaw = footage.tracked_heads(footage.track_people(read_meeting_file(tmp_path / "m.yaml"), HeadTracking()))
    assert yaw[["person", "time_s", "yaw_deg", "pitch_deg"]].to_numpy().tolist() == [["C", 2, 1, -1], ["A", 2, 3, -3]]


def test_videos_with_no_face_are_named(tmp_path):
    write_video(tmp_path / "wall.mp4", [np.full((96, 96), 128, np.uint8)] * 5)
    (tmp_path / "m.yaml").write_text("people: [A, B, C]\nvideo: {A: wall.mp4}")
    with pytest.raises(InputError, match=r"wall\.mp4"):
        footage.track_people(read_meeting_file(tmp_path / "m.yaml"), HeadTracking())
