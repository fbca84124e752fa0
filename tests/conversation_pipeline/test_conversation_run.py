import importlib.util
import io
import shutil
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pympi
import pytest
import xarray as xr
from browser import DESKTOP, PHONE, open_report
from matplotlib.text import Text

from shigusa.experiments.conversation import scoring
from shigusa.experiments.conversation.analyse import analyse_conversation, load_conversation
from shigusa.experiments.conversation.frames import frame_table, role_probabilities
from shigusa.experiments.demo import conversation as demo
from shigusa.experiments.reports.conversation import ConversationReport, write_report
from shigusa.experiments.reports.regimes import figures
from shigusa.features.errors import InputError
from shigusa.features.meeting.file import read_meeting_file
from shigusa.features.meeting.labels import read_gaze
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
    assert scores.value["regime_accuracy"] > scores.baseline["regime_accuracy"] + 0.1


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
    assert scoring.score(result, truth).value.tolist() == [1.0] * 6


def test_scores_of_a_case_worked_by_hand():
    people, grid = ["A", "B", "C"], ("time", "person")
    coords = {"time": [0.0, 1.0, 2.0, 3.0], "person": people}
    given = np.full((4, 3), -1)
    given[3, 0] = 1
    data = xr.Dataset({"speaking": (grid, np.eye(3)[[0, 0, 1, 1]]), "gaze": (grid, given)}, coords, {"step_s": 1.0})
    regime = np.eye(7)[[0, 3, 3, 1]]  # on A, A with B, A with B, on B
    gaze = np.eye(3)[[[1, 1, 2], [0, 1, 2], [2, 1, 2], [1, 1, 2]]]  # A looks at B, away, at C, at B
    marginals = xr.Dataset(
        {"regime_probability": (("time", "regime"), regime), "gaze": ((*grid, "target"), gaze)}, coords
    )
    labels = scoring.Labels(
        pd.DataFrame([("A", 0, 4, "B")]),
        pd.DataFrame([("A", 0, 2, ("B", "C")), ("B", 2, 4, ("A",)), ("C", 3, 4, ("A",))]),
    )
    tree = xr.DataTree.from_dict({"marginals": marginals, "observed_data": data})
    scores = scoring.score(tree, scoring.truth_on_grid(labels, data)).query("person == ''").set_index("measure")
    expected = {"gaze_accuracy": 1 / 3, "gaze_errors_involving_away": 1 / 2}
    expected |= {"regime_accuracy": 2 / 3, "regime_balanced_accuracy": 3 / 4}
    assert scores.value.to_dict() == pytest.approx(expected, abs=1e-4)
    assert scores.baseline["regime_balanced_accuracy"] == 0.5


def test_mirrored_seating_and_a_failed_camera_are_reported(meeting, tmp_path, caplog):
    shutil.copytree(meeting.parent, tmp_path / "m", ignore=shutil.ignore_patterns("run"))
    heads = pd.read_csv(tmp_path / "m/heads.csv").query("person != 'Chiara'")
    heads.assign(yaw_deg=-heads.yaw_deg).to_csv(tmp_path / "m/heads.csv", index=False)
    analyse_conversation(tmp_path / "m/meeting.yaml", mcmc=QUICK, output=tmp_path / "run")
    assert "mirrored seating order fits much better" in caplog.text
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert "seating order looks mirrored" in page
    assert "01 has no head direction" in page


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


def test_figures_hold_names_as_they_are_written(result):
    drawn = [figures.plot_timeline(result, 30, 90), figures.plot_seating(result, 60)]
    for figure in [*drawn, figures.plot_addressing(result), figures.plot_yaw(result)]:
        assert set(NAMES) <= {text.get_text() for text in figure.findobj(Text)}
        with warnings.catch_warnings(action="ignore"):  # this machine may have no Japanese font
            figure.savefig(io.BytesIO(), format="png", dpi=40)
    looking = (frame_table(result).set_index("time_s").loc[60.0].filter(like="gaze_") != "away").sum()
    assert len(drawn[1].axes[0].patches) == len(NAMES) + looking
    assert len(figures.plot_gaze_patterns(result).axes) == 7


@pytest.mark.parametrize("hours", [1, 8])
def test_the_report_of_a_long_meeting_is_small(result, tmp_path, hours):
    longer = result.copy()
    steps = np.arange(round(hours * 3600 / result.attrs["step_s"]))
    for group in ("marginals", "observed_data"):
        repeated = result[group].to_dataset().isel(time=steps % result[group].sizes["time"])
        longer[group] = xr.DataTree(repeated.assign_coords(time=steps * result.attrs["step_s"]))
    assert write_report(longer, tmp_path / "report.html").stat().st_size < 9e6


def test_the_diagram_follows_the_cursor(folder, result):
    frames = frame_table(result)
    arrows = "seating.layout.annotations.filter(arrow => arrow.visible).length"
    with open_report(folder / "report.html") as page:
        page.evaluate("timelineReady")
        assert page.locator("#seating .textpoint").all_text_contents() == NAMES
        assert page.locator("#timeline .ytick text").all_text_contents()[:4] == NAMES
        page.locator("#timeline").scroll_into_view_if_needed()
        box, pictures = page.locator("#timeline .nsewdrag").bounding_box(), set()
        for share in (0.1, 0.45, 0.8):
            page.mouse.move(box["x"] + share * box["width"], max(box["y"], 0) + 60)
            page.wait_for_function(f"() => Math.abs(cursor.valueAsNumber - {share * len(frames)}) < 3")
            targets = frames.iloc[page.evaluate("cursor.valueAsNumber")].filter(like="gaze_")
            for line, target in zip(page.locator("#looks li").all_text_contents(), targets, strict=True):
                assert ("looks away" if target == "away" else f"looks at {target} ") in line
            assert page.evaluate(arrows) == (targets != "away").sum()
            pictures.add(page.locator("#seating").screenshot())
        assert len(pictures) == 3
        page.get_by_role("button", name="Zoom in").click()
        start, end = page.evaluate("timeline.layout.xaxis.range.map(fromAxis)")
        assert start < 0.8 * demo.DURATION_S < end < start + demo.DURATION_S / 2
        for width in (PHONE, DESKTOP):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function(f"() => document.documentElement.scrollWidth <= {width}")


def test_an_ami_meeting_scores_as_by_the_reference_script_and_its_report_loads(shared, tmp_path):
    spec = importlib.util.spec_from_file_location("reference", shared / "baselines/score_conversation.py")
    spec.loader.exec_module(reference := importlib.util.module_from_spec(spec))
    source = shared / "data/ami/IS1008a"
    (tmp_path / "m.yaml").write_text(
        (source / "labelled_gaze.yaml").read_text().splitlines()[0]
        + f"\nspeech: '{source}/speech.rttm'\ngaze: '{source}/gaze.csv'"
        + f"\nlabels: {{addressees: '{source}/addressees.csv'}}"
    )
    analyse_conversation(tmp_path / "m.yaml", mcmc=QUICK, output=tmp_path / "run")
    expected = reference.score(source, pd.read_csv(tmp_path / "run/frames.csv"))
    scores = read(tmp_path / "run", "scores").set_index("measure").value
    assert scores.tolist() == pytest.approx([expected["regime"], expected["regime_balanced"]], abs=0.005)
    with open_report(tmp_path / "run/report.html", PHONE) as page:
        page.evaluate("timelineReady")
        assert "looks" in page.locator("#looks").text_content()
