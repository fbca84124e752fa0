"""Nothing partial reads as whole, and nothing finished is lost."""

import errno
import fcntl
import json
import os
import runpy
import subprocess

import pytest
import xarray as xr
from landmark_tables import openface, save
from small_study import SHIGUSA

from shigusa.experiments.runs import AlreadyFinishedError, finished_record, open_run
from shigusa.features import sources
from shigusa.features.cache import cache_folder, cached
from shigusa.features.errors import InputError


def write(folder, text, *, name="table.csv", fault=None, **options):
    with open_run(folder, "heads", {"text": text}, **options) as run:
        (run.files / name).write_text(text)
        if fault:
            raise fault


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_fault_leaves_no_partial_result_and_spares_an_earlier_one(tmp_path, fault):
    with pytest.raises(type(fault)):
        write(tmp_path, "first", fault=fault)
    assert not (tmp_path / "table.csv").exists()
    with pytest.raises(InputError, match="did not finish"):
        finished_record(tmp_path, "heads")
    write(tmp_path, "second")
    with pytest.raises(type(fault)):
        write(tmp_path, "third", fault=fault, overwrite=True)
    assert (tmp_path / "table.csv").read_text() == finished_record(tmp_path, "heads")["config"]["text"] == "second"


def test_a_finished_run_is_replaced_only_when_asked_and_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "first")
    for text in ("first", "second"):
        with pytest.raises(InputError, match="already holds a finished run"):
            write(tmp_path, text)
    write(tmp_path, "second", name="other.csv", overwrite=True)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"notes.txt", "other.csv", "config.yaml", "run.json"}


def test_a_users_file_of_the_same_name_is_not_replaced(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(InputError, match=r"table\.csv exists"):
        write(tmp_path, "first", overwrite=True)
    assert (tmp_path / "table.csv").read_text() == "mine"


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_run_that_would_replace_its_input_is_refused_before_any_work(tmp_path, link):
    write(tmp_path / "run", "first")
    getattr(tmp_path / "heads.csv", link)(tmp_path / "run/table.csv")
    with pytest.raises(InputError, match=r"heads\.csv is an input of this run, which would replace it as .*table\.csv"):
        write(tmp_path / "run", "second", inputs=[tmp_path / "heads.csv"], overwrite=True, fault=AssertionError())


def test_a_run_is_not_already_finished_once_its_inputs_change(tmp_path):
    first, second = (save(tmp_path / name, openface()) for name in ("a.csv", "b.csv"))
    write(tmp_path / "run", "same", inputs=[first])
    with pytest.raises(AlreadyFinishedError):
        write(tmp_path / "run", "same", inputs=[first])
    for inputs, cause in [([first, second], r"b\.csv was added"), ([], r"a\.csv has gone"), ([first], "has changed")]:
        with pytest.raises(InputError, match=f"of other inputs.*{cause}") as refusal:
            write(tmp_path / "run", "same", inputs=inputs)
        assert refusal.type is InputError
        first.write_text("changed") if not inputs else None


def test_a_full_disk_gives_one_line_and_keeps_the_earlier_results(tmp_path, command):
    save(tmp_path / "in/a.csv", openface())
    assert command("landmarks", "in", "-o", "out")[0] == 0
    before = {path: path.read_bytes() for path in (tmp_path / "out").glob("[!.]*")}
    limited = ["sh", "-c", 'ulimit -f 40; exec "$@"', "sh", SHIGUSA, "landmarks", "in", "-o", "out", "overwrite=true"]
    done = subprocess.run(limited, capture_output=True, text=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "while writing to" in done.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").glob("[!.]*")} == before


def test_a_disk_that_refuses_locks_stops_nothing(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    write(tmp_path, "first")
    assert finished_record(tmp_path, "heads") and cached("locks", [], 0, lambda: xr.Dataset({"n": 7}))["n"] == 7


def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SHIGUSA_CACHE", str(tmp_path / "file"))
    assert cached("test", [], 0, lambda: xr.Dataset({"n": 7}))["n"] == 7 and "Nothing could be cached" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "matters"),
    [
        ("b.py", '"""Reworded."""\nfrom .c import (\n    d,  # a remark\n)', False),
        ("other.py", "x = 2", False),
        ("other.npz", "2", False),
        ("c.py", "d = 'weights.npz'\ne = 2", True),
        ("weights.npz", "2", True),
        ("apart.py", "x = 2", True),
    ],
)
def test_the_cache_follows_only_the_code_that_computes_a_feature(tmp_path, name, content, matters):
    files = {
        "a.py": "def compute():\n    from . import b\n    call(f'{__package__}.apart:x')",
        "apart.py": "x = 1",
        "b.py": '"""Words."""\nfrom .c import d',
        "other.py": "x = 1",
    }
    files |= {"c.py": "d = 'weights.npz'", "weights.npz": "1", "other.npz": "1"}
    digests = []
    for folder, contents in [(tmp_path / "before", files), (tmp_path / "after", files | {name: content})]:
        folder.mkdir()
        for file, text in contents.items():
            (folder / file).write_text(text)
        digests.append(sources.code_digest(runpy.run_path(str(folder / "a.py"))["compute"]))
    assert (digests[0] != digests[1]) == matters


@pytest.mark.parametrize("during_the_run", [False, True])
def test_extending_a_run_spares_a_result_that_the_user_has_edited(tmp_path, during_the_run):
    def run(draws, edit=False):
        with open_run(tmp_path, "conversation", {"mcmc": {"draws": draws}}) as new:
            (new.files / "conversation.eaf").write_text(f"{draws} draws")
            if edit:
                result.write_text("corrected")

    result = tmp_path / "conversation.eaf"
    run(10)
    if not during_the_run:
        result.write_text("corrected")
    with pytest.raises(InputError, match=r"conversation\.eaf has been edited"):
        run(20, edit=during_the_run)
    assert result.rename(tmp_path / "mine.eaf").read_text() == "corrected"
    run(20)
    assert result.read_text() == "20 draws"


def test_overwrite_spares_an_edited_result(tmp_path):
    write(tmp_path, "first")
    (tmp_path / "table.csv").write_text("corrected")
    with pytest.raises(InputError, match=r"table\.csv has been edited"):
        write(tmp_path, "second", name="other.csv", overwrite=True, fault=AssertionError())


def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_run(tmp_path, "heads", {}), pytest.raises(InputError, match="Another run"):
        write(tmp_path, "second")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer shigusa"):
        finished_record(tmp_path, "heads")


def test_cache_goes_by_content_and_settings_and_mends_a_damaged_entry(tmp_path):
    calls = []

    def fetch(name, content, setting):
        (tmp_path / name).write_text(content)
        return cached("test", [tmp_path / name], setting, lambda: calls.append(name) or xr.Dataset({"n": len(calls)}))

    found = [fetch("a", "x", 1), fetch("renamed", "x", 1), fetch("a", "y", 1), fetch("a", "x", 2)]
    assert [int(data["n"]) for data in found] == [1, 1, 2, 3]
    for entry in (cache_folder() / "features" / "test").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert [int(fetch("a", "x", 1)["n"]) for _ in range(2)] == [4, 4]
