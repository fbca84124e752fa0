import importlib.util
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pympi
import pytest
import xarray as xr

from shigusa.experiments.conversation import scoring
from shigusa.experiments.conversation.analyse import analyse_conversation, load_conversation
from shigusa.experiments.conversation.frames import frame_table, role_probabilities
from shigusa.experiments.demo import conversation as demo
from shigusa.experiments.reports.conversation import ConversationReport
from shigusa.features.errors import InputError
from shigusa.features.meeting.file import read_meeting_file
from shigusa.features.meeting.labels import read_addressees, read_gaze
from shigusa.features.meeting.read import read_meeting
from shigusa.inference.errors import SamplerError
from shigusa.inference.settings import Mcmc
from shigusa.models.conversation.floors import regime_names
from shigusa.models.conversation.priors import Prior
from shigusa.models.conversation.settings import Model

NAMES = ["<b>=1+1</b>", "山田", "01", "=A&B$x$"]
QUICK = Mcmc(chains=2, warmup=30, draws=30)


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    """The demo's meeting, with awkward names."""
    path = demo.write_meeting(tmp_path_factory.mktemp("会議 (1)"))
    streams = path.read_text().partition("speech:")[2]
    path.write_text(f"people: {NAMES}\nnames: {dict(zip(demo.PEOPLE, NAMES, strict=True))}\nspeech:{streams}", "utf-8")
    return path


@pytest.fixture(scope="module")
def folder(meeting):
    analyse_conversation(meeting, mcmc=QUICK, output=meeting.parent / "run")
    return meeting.parent / "run"


@pytest.fixture(scope="module")
def result(folder):
    return load_conversation(folder)


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", dtype={"person": str}, keep_default_na=False)


def test_the_simulated_truth_is_recovered(folder):
    scores = read(folder, "scores").query("person == ''").set_index("measure")
    assert scores.value["gaze_accuracy"] > 0.8
    assert scores.value["regime_accuracy"] > float(scores.baseline["regime_accuracy"]) + 0.1


def test_frames_roles_and_probabilities_agree(folder, result):
    frames, roles, probabilities = frame_table(result), read(folder, "roles"), read(folder, "probabilities")
    assert list(read(folder, "frames")) == ["time_s", "regime", "regime_probability", *(f"gaze_{n}" for n in NAMES)]
    assert set(read(folder, "frames")["gaze_01"]) == {"away", NAMES[0], NAMES[1], "'" + NAMES[3]}
    np.testing.assert_allclose(probabilities[regime_names(NAMES)].max(axis=1), frames.regime_probability, atol=1e-4)
    np.testing.assert_allclose(probabilities.filter(like="gaze_山田:").sum(axis=1), 1, atol=1e-3)
    roles = roles.iloc[:, 1:].to_numpy()
    centres = frames.regime[frames.regime.str.startswith("convergence:")].str.removeprefix("convergence:")
    assert centres.nunique() > 1
    assert (roles[centres.index] == np.where(centres.to_numpy(str)[:, None] == NAMES, "speaker", "addressee")).all()
    dyads = np.sort(roles[frames.regime.str.startswith("dyad")].astype(str), axis=1)
    assert np.unique(dyads, axis=0).tolist() == [["addressee", "side participant", "side participant", "speaker"]]
    divergence = result["marginals"].regime_probability.sel(regime="divergence")
    np.testing.assert_allclose(role_probabilities(result)[:, 0, -1], divergence, atol=1e-4)


def test_summary_tables(folder, result):
    addressing, shares = read(folder, "addressing"), read(folder, "regimes").set_index("regime")["mean"]
    assert addressing.mean_s.sum() == pytest.approx(demo.DURATION_S * (1 - shares["divergence"]), abs=0.1)
    to_group = addressing.query("speaker == '山田' and addressee == '(group)'").iloc[0]
    assert to_group.mean_s == pytest.approx(demo.DURATION_S * shares["convergence:山田"], abs=0.1)
    assert to_group.lower_s < to_group.mean_s < to_group.upper_s
    attention = read(folder, "attention").query("speaker == '山田'").set_index("viewer")["mean"]
    talking = result["observed_data"].speaking.sel(person="山田") == 1
    expected = result["marginals"].gaze.sel(person="01", target="山田")[talking].mean()
    assert attention["01"] == pytest.approx(float(expected), abs=1e-3)
    assert attention["(group)"] == pytest.approx(attention.drop("(group)").mean(), abs=1e-3)
    assert len(read(folder, "mutual_gaze")) == 6
    assert read(folder, "gaze_patterns")["mean"].sum() == pytest.approx(1, abs=1e-3)


def test_the_elan_file_is_valid_and_reads_back_as_the_frames(folder, meeting, result):
    path = folder / "conversation.eaf"
    assert f"gaze_{NAMES[0]}" in [tier.get("TIER_ID") for tier in ElementTree.parse(path).iter("TIER")]
    regimes = pympi.Eaf(path).get_annotation_data_for_tier("regime")
    assert sum(end - start for start, end, _ in regimes) == 1000 * demo.DURATION_S
    labels = scoring.Labels(read_gaze(path, read_meeting_file(meeting)), None)
    truth = scoring.truth_on_grid(labels, read_meeting(meeting, result.attrs["step_s"]))
    assert scoring.score(result, truth).query("measure == 'gaze_accuracy'").value.tolist() == [1.0] * 5


def test_scores_of_a_case_worked_by_hand():
    people, grid = ["A", "B", "C"], ("time", "person")
    coords = {"time": [0.0, 1.0, 2.0, 3.0], "person": people}
    given = np.full((4, 3), -1)
    given[3, 0] = 1
    data = xr.Dataset({"speaking": (grid, np.eye(3)[[0, 0, 1, 1]]), "gaze": (grid, given)}, coords, {"step_s": 1.0})
    floors = 0.75 * np.eye(9)[[0, 1, 3, 4]] + 0.25 * np.eye(9)[8]  # A to all, A to B, B to A, B to all; or C to all
    regime = 0.75 * np.eye(7)[[0, 3, 3, 1]] + 0.25 * np.eye(7)[2]
    gaze = np.eye(3)[[[1, 1, 2], [0, 1, 2], [2, 1, 2], [1, 1, 2]]]  # A looks at B, away, at C, at B
    marginals = {"regime_probability": (("time", "regime"), regime), "gaze": ((*grid, "target"), gaze)}
    marginals = xr.Dataset(marginals | {"addressing": (("time", "speaker", "to"), floors.reshape(4, 3, 3))}, coords)
    labels = scoring.Labels(
        pd.DataFrame([("A", 0, 4, "B")]),
        pd.DataFrame([("A", 0, 2, ("B", "C")), ("B", 2, 4, ("A",)), ("C", 3, 4, ("A",))]),
    )
    tree = xr.DataTree.from_dict({"marginals": marginals, "observed_data": data})
    scores = scoring.score(tree, scoring.truth_on_grid(labels, data)).query("person == ''").set_index("measure")
    expected = {"gaze_accuracy": 1 / 3, "gaze_errors_involving_away": 1 / 2}
    expected |= {"regime_accuracy": 2 / 3, "regime_balanced_accuracy": 3 / 4}
    expected |= {"role_accuracy:speaker": 1, "role_accuracy:addressee": 4 / 5, "role_accuracy:side participant": 1}
    expected |= {"role_precision:side participant": 1 / 2}
    expected |= {"regime_stated_probability": 3 / 4, "regime_calibration_error": 3 / 4 - 2 / 3}
    expected |= {"gaze_stated_probability": 1, "gaze_calibration_error": 2 / 3}
    assert scores.value[list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert scores.baseline[["regime_balanced_accuracy", "role_accuracy:side participant"]].tolist() == [0.5, 0]
    told = data.assign(addressee=(grid, np.where(np.arange(12).reshape(4, 3) == 3, 0, -1)))  # the model's one error
    scores = scoring.score(tree, scoring.truth_on_grid(labels, told)).set_index("measure")
    assert scores.loc["regime_accuracy", ["value", "labelled_s"]].tolist() == [1, 2]


def test_a_camera_that_stops_a_failed_one_and_mirrored_seating(meeting, tmp_path, caplog):
    shutil.copytree(meeting.parent, tmp_path / "m", ignore=shutil.ignore_patterns("run"))
    heads = pd.read_csv(tmp_path / "m/heads.csv").query("person != 'Chiara' and time_s < 200")
    heads.assign(yaw_deg=-heads.yaw_deg).to_csv(tmp_path / "m/heads.csv", index=False)
    analyse_conversation(tmp_path / "m/meeting.yaml", mcmc=QUICK, output=(run := tmp_path / "run"))
    assert read(run, "seating").order[0] == ", ".join([NAMES[0], *NAMES[:0:-1]])
    assert "the video is mirrored" in caplog.text
    assert "01 has no head direction" in (run / "report.html").read_text("utf-8")
    frames = read(run, "frames")
    assert (frames["gaze_01"] == "").all()
    for column in (frames["gaze_山田"], frames.regime, read(run, "roles")["role_01"]):
        assert ((column == "") == (frames.time_s >= 200)).all()
    addressing, gaze = read(run, "addressing"), read(run, "gaze")
    shares = read(run, "regimes").set_index("regime")["mean"]
    assert addressing.mean_s.sum() == pytest.approx(200 * (1 - shares["divergence"]), abs=0.1)
    assert set(addressing.covered_s) == {200}
    assert set(gaze.query("person == '01'")["mean"]) == {""}
    away = pd.read_csv(run / "probabilities.csv")["gaze_山田:away"].mean()
    assert float(gaze.query("person == '山田' and target == 'away'")["mean"].item()) == pytest.approx(away, abs=1e-3)
    observed = read(run, "people").query("person == '山田'").set_index("measure").observed_s
    assert observed[["speaking_share", "gaze_at_others"]].astype(float).tolist() == [300, 200]
    assert read(run, "coverage").seen_s.tolist() == [200, 200, 0, 200]


def test_settings_and_tables_are_checked_before_any_video(tmp_path, meeting):
    (tmp_path / "broken.mp4").write_text("not a video")
    (tmp_path / "labels.csv").write_text("start_s,end_s,person,target\n0,1,E,A\n")
    path = tmp_path / "meeting.yaml"
    path.write_text("people: [A, B, C]\nvideo: {A: broken.mp4}\nlabels: {gaze: labels.csv}")
    with pytest.raises(SamplerError, match="head_lag"):
        analyse_conversation(path, model=Model(head_turns=False), prior=Prior(sites={"head_lag": lambda usual: usual}))
    with pytest.raises(InputError, match="'E' is not one of the people"):
        analyse_conversation(path)
    with pytest.raises(InputError, match="needs `video`"):
        analyse_conversation(meeting, report=ConversationReport(video=True), output=tmp_path / "run")


def test_an_ami_meeting_scores_as_by_the_reference_script(shared):
    spec = importlib.util.spec_from_file_location("reference", shared / "baselines/score_conversation.py")
    spec.loader.exec_module(reference := importlib.util.module_from_spec(spec))
    source, random = shared / "data/ami/IS1008a", np.random.default_rng(0)
    file, data = read_meeting_file(source / "labelled_gaze.yaml"), read_meeting(source / "labelled_gaze.yaml", 0.5)
    # Any guess will do that is neither always right nor right by chance alone.
    regime = random.random((data.sizes["time"], 11)) + 0.6 * data.speaking.values[:, [0, 1, 2, 3, 0, 0, 0, 1, 1, 2, 1]]
    gaze = random.random((data.sizes["time"], 4, 4)) + 0.3 * np.eye(4)[data.gaze.values]
    marginals = {"regime_probability": (("time", "regime"), regime), "gaze": (("time", "person", "target"), gaze)}
    marginals["addressing"] = ("time", "speaker", "addressee"), 0 * gaze
    coords = {"time": data.time, "person": data.person, "regime": regime_names(file.people)}
    data["gaze"][:] = -1
    result = xr.DataTree.from_dict({"marginals": xr.Dataset(marginals, coords), "observed_data": data})
    labels = scoring.Labels(read_gaze(file.gaze, file), read_addressees(source / "addressees.csv", file))
    scores = scoring.score(result, scoring.truth_on_grid(labels, data)).query("person == ''").set_index("measure")
    names = [f"{of}_{kind}accuracy" for of in ("regime", "gaze") for kind in ("", "balanced_")]
    expected = reference.score(source, frame_table(result))
    assert scores.value[names].tolist() == pytest.approx(list(expected.values()), abs=0.002)


def test_two_people_of_a_real_meeting_with_a_place_and_known_addressees(shared, tmp_path):
    """B and C are left out, and A's looks at B are called looks at a door."""
    source = shared / "data/ami/IS1008a"
    looks = pd.read_csv(source / "gaze.csv").query("person in ['A', 'D'] and end_s < 290")
    looks.replace({"target": {"B": "door", "C": "away"}}).to_csv(tmp_path / "gaze.csv", index=False)
    turns = [line for line in (source / "speech.rttm").read_text().splitlines() if float(line.split()[3]) < 270]
    (tmp_path / "speech.rttm").write_text("\n".join(turns))
    (tmp_path / "known.csv").write_text("start_s,end_s,speaker,addressees\n100,110,D,A\n")
    (tmp_path / "pair.yaml").write_text(
        "people: [A, D]\nspeech: speech.rttm\ngaze: gaze.csv\naddressees: known.csv\nnames: {B: ignore, C: ignore}\n"
        "places: {door: {yaw_deg: 40}}"
    )
    analyse_conversation(tmp_path / "pair.yaml", mcmc=QUICK, output=(run := tmp_path / "run"))
    seconds = (looks.end_s - looks.start_s).groupby([looks.person, looks.target]).sum()
    shares = seconds / seconds.groupby("person").transform("sum")
    people = read(run, "people").set_index(["person", "measure"])
    found = people["mean"][[("A", "gaze_at_others"), ("D", "gaze_at_others"), ("A", "gaze_at:door")]]
    np.testing.assert_allclose(found, shares[[("A", "D"), ("D", "A"), ("A", "B")]], atol=0.03)
    assert {"floor_share", "gaze_while_listening", "mutual_gaze", "turn_length_s"} <= set(people.loc["A"].index)
    assert (people.upper > people.lower).all()
    frames = read(run, "frames").set_index("time_s")
    assert set(frames.gaze_A) - {""} == {"D", "door", "away"}
    assert set(frames.regime[100:109.5]) == {"convergence:D"}
    assert read(run, "gaze").groupby("person")["mean"].sum().tolist() == pytest.approx([1, 1], abs=1e-3)
    assert read(run, "addressing")[["speaker", "addressee"]].to_numpy().tolist() == [["A", "D"], ["D", "A"]]
