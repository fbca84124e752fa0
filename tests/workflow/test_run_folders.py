"""Nothing partial reads as whole, and nothing finished is lost."""

import errno
import json

import pytest
import xarray as xr

from shigusa.experiments.runs import finished_record, open_run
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
        write(tmp_path, "first")
    assert (tmp_path / "table.csv").read_text() == "mine"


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
