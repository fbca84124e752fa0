"""What a run of many meetings counts, keeps and does again. A stored fit stands in for the sampler."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from meeting_files import GAZE, rttm

from shigusa.experiments.conversation import many, single
from shigusa.experiments.conversation.analyse import analyse_conversation, load_conversation
from shigusa.experiments.conversation.frames import role_intervals
from shigusa.experiments.conversation.people import people_table
from shigusa.experiments.conversation.results import meeting_table, meetings_of
from shigusa.experiments.runs import load_tree
from shigusa.features.errors import InputError
from shigusa.features.meeting.finding import find_meetings

PEOPLE = "[Aoi, Ben, Chiara, Dev]"


def write(path, length_s, extra=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".rttm").write_text(rttm([("Aoi", 0, length_s), ("Ben", length_s + 1, 60)]))
    path.with_suffix(".csv").write_text(GAZE + "0,60,Aoi,Ben\n")
    path.write_text(f"people: {PEOPLE}\nspeech: {path.stem}.rttm\ngaze: {path.stem}.csv\n{extra}")
    return path


@pytest.fixture(scope="module")
def stored():
    return load_tree(Path(__file__).parents[1] / "format_1/conversation/posterior.nc")


@pytest.fixture
def fits(monkeypatch, stored):
    """The seconds for which Aoi speaks in each meeting that was sampled. 13 s is interrupted once."""
    sampled = []

    def fit(data, **_):
        sampled.append(round(float(data.speaking[:, 0].sum()) / 2))
        if sampled[-1] == 13 and sampled.count(13) == 1:
            raise KeyboardInterrupt
        return stored.copy().drop_nodes("scores")

    monkeypatch.setattr(single, "fit_conversation", fit)
    for module in (single, many):
        monkeypatch.setattr(module, "write_report", lambda result, path: None)
    return sampled


def test_a_bad_meeting_costs_only_itself_and_a_rerun_does_only_what_is_missing(tmp_path, fits):
    study, out = tmp_path / "study", tmp_path / "study/run"
    for name, length_s in {"a": 10, "b": 11, "c": 12, "d": 13}.items():
        write(study / f"{name}.yaml", length_s)
    (study / "b.csv").write_text(GAZE + "0,60,Nobody,Ben\n")
    with pytest.raises(KeyboardInterrupt):
        analyse_conversation(study, output=out)
    with pytest.raises(InputError, match="already holds finished meetings"):
        analyse_conversation(study, output=out, seed=1)
    table = meeting_table(analyse_conversation(study, output=out)).set_index("meeting")
    assert fits == [10, 12, 13, 13]
    assert table.status.tolist() == ["finished", "failed", "finished", "finished"]
    assert "'Nobody' is not one of the people" in table.reason["b"]
    write(study / "b.yaml", 11)
    write(study / "c.yaml", 22)
    (study / "d.yaml").unlink()
    result = analyse_conversation(study, output=out)
    assert fits[4:] == [11, 22]
    loaded, written = load_conversation(out), pd.read_csv(out / "people.csv")
    assert list(meetings_of(loaded)) == role_intervals(loaded).meeting.unique().tolist() == ["a", "b", "c"]
    for tree in (result, loaded):
        pd.testing.assert_frame_equal(people_table(tree), written, check_dtype=False)
    shares = written.query("person == 'Aoi' and measure == 'speaking_share'")["mean"]
    assert (60 * shares).round().tolist() == [10, 11, 22]
    analyse_conversation(study / "a.yaml", output=out / "meetings/a", seed=1, overwrite=True)
    with pytest.raises(InputError, match="has been run again"):
        load_conversation(out)


def test_an_edited_result_is_kept_and_another_study_is_refused(tmp_path, fits):
    files, out = [write(tmp_path / f"one/{name}.yaml", s) for name, s in [("a", 10), ("b", 11)]], tmp_path / "run"
    analyse_conversation(*files, output=out)
    (out / "meetings/a/frames.csv").write_text("mine")
    with pytest.raises(InputError, match="other settings or files"):
        analyse_conversation(*[write(tmp_path / f"two/{n}.yaml", s) for n, s in [("a", 20), ("b", 21)]], output=out)
    table = meeting_table(analyse_conversation(*files, output=out, overwrite=True))
    assert table.status.tolist() == ["failed", "finished"]
    assert "frames.csv has been edited" in table.reason[0]
    assert (out / "meetings/a/frames.csv").read_text() == "mine"


def test_labels_in_the_output_folder_are_refused_before_any_work(tmp_path, fits):
    path = write(tmp_path / "gaze.yaml", 10)
    with pytest.raises(InputError, match=r"gaze\.csv is an input"):
        analyse_conversation(path, output=tmp_path, overwrite=True)
    assert not fits
    assert (tmp_path / "gaze.csv").read_text().startswith(GAZE)


def test_no_usable_meeting_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no meeting file"):
        analyse_conversation(tmp_path)
    (tmp_path / "a.yaml").write_text("people: [A]")
    with pytest.raises(InputError, match=r"No meeting could be analysed.*needs 2 to 8"):
        analyse_conversation(tmp_path)


def test_each_meeting_is_found_once(tmp_path, caplog):
    first = write(tmp_path / "s1/day.yaml", 10)
    write(tmp_path / "s2/day.yaml", 11)
    shutil.copytree(tmp_path / "s2", tmp_path / "s2 copy")
    (tmp_path / "s1/turns.csv").write_text("start_s,end_s,person\n0,10,Aoi\n11,60,Ben\n")
    (tmp_path / "s1/other.yml").write_text(first.read_text().replace("day.rttm", "turns.csv"))
    (tmp_path / "s1/loop").symlink_to(tmp_path)
    (tmp_path / "environment.yml").write_text("dependencies: [python]")
    found = find_meetings([first, tmp_path])
    assert [each.name for each in found if each.file] == ["s1", "s2"]
    assert [each.path.relative_to(tmp_path).as_posix() for each in found if each.duplicate] == [
        "s1/other.yml",
        "s2 copy/day.yaml",
    ]
    assert "environment.yml is not a meeting file" in caplog.text


def test_names_tell_meetings_apart(tmp_path, caplog):
    files = [write(tmp_path / f"s{s}/day{day}.yaml", 10 * s + day) for s in (1, 2) for day in (1, 2)]
    files += [write(tmp_path / f"{name}.yaml", 5, f"name: {name}") for name in "xy"]
    files += [write(tmp_path / "z.yaml", 6, "name: X")]
    found = find_meetings(files)
    assert [each.name for each in found if each.file] == ["s1-day1", "s1-day2", "s2-day1", "s2-day2", "x", "y"]
    assert "Give each its own `name:`" in found[-1].reason
    assert "the same data under other names" in caplog.text


def test_the_ami_folder_holds_seven_meetings(shared):
    found = find_meetings([shared / "data/ami"])
    assert [each.name for each in found if each.file] == sorted(p.name for p in (shared / "data/ami").iterdir())
    assert sum(each.duplicate for each in found) == 14
