"""Over random sequences of runs, edits, links and kills, no input and no edited file ever changes."""

import contextlib
import itertools
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from shigusa.experiments import runs
from shigusa.experiments.custody import Custody
from shigusa.features import InputError

RESULTS = ["a.csv", "b.csv", "sub/a.csv"]
# `alias` is a link to `one`, and `one/sub` is both a run's sub-folder and a run folder of its own.
folders = st.sampled_from(["one", "one", "alias", "one/sub", "two"])
files = st.builds("{}/{}".format, folders, st.sampled_from([*RESULTS, "config.yaml"]))
results = st.sets(st.sampled_from(RESULTS), min_size=1)


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_after(steps):
    """Let this many changes to the disk through and no more, as if the process had died."""
    taken = itertools.count()

    def mortal(function):
        def call(*arguments, **keywords):
            if next(taken) >= steps:
                raise Killed
            return function(*arguments, **keywords)

        return call

    with contextlib.ExitStack() as stack, contextlib.suppress(Killed):
        for owner, name in [(Path, "replace"), (Path, "unlink"), (Path, "write_text"), (shutil, "rmtree")]:
            stack.enter_context(mock.patch.object(owner, name, mortal(getattr(owner, name))))
        yield


class RunFolders(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root, self.numbers, self.users = Path(tempfile.mkdtemp()).resolve(), itertools.count(), {}
        for folder in ("one/sub", "two/sub", "one/sub/sub"):
            (self.root / folder).mkdir(parents=True)
        (self.root / "alias").symlink_to("one")

    def teardown(self):
        shutil.rmtree(self.root)

    @initialize(writes=results)
    def first_run(self, writes):
        self.run("one", writes, [], [], 0, False, True, None, 99)

    @rule(
        folder=folders,
        writes=results,
        inputs=st.lists(files, max_size=2),
        later=st.lists(files, max_size=1),
        draws=st.integers(0, 2),
        overwrite=st.sampled_from([True, True, False]),
        declared=st.booleans(),
        edit=st.none() | files,
        steps=st.just(99) | st.integers(0, 16),
    )
    def run(self, folder, writes, inputs, later, draws, overwrite, declared, edit, steps):
        inputs, later = ([self.root / name for name in names] for names in (inputs, later))
        read = {path: path.read_bytes() for path in inputs + later if path.is_file()}
        options = {"inputs": inputs, "writes": writes if declared else (), "overwrite": overwrite}
        stamp = f"run {next(self.numbers)}"
        with (
            killed_after(steps),
            contextlib.suppress(InputError),
            runs.open_run(self.root / folder, "heads", {"mcmc": {"draws": draws}}, **options) as run,
        ):
            run.reads(later)
            for name in writes:
                (run.files / name).parent.mkdir(exist_ok=True)
                (run.files / name).write_text(stamp)
            if edit and not read:
                self.edit(edit)
        assert {path: path.read_bytes() for path in read} == read

    @rule(name=files)
    def edit(self, name):
        path = (self.root / name).resolve()
        path.write_bytes(content := f"mine {next(self.numbers)}".encode())
        self.users |= {other: content for other in [path, *self.users] if other.samefile(path)}

    @rule(name=files, target_name=files, hard=st.booleans())
    def link(self, name, target_name, hard):
        path, target = self.root / name, (self.root / target_name).resolve()
        if target.is_file() and not os.path.lexists(path):
            (path.hardlink_to if hard else path.symlink_to)(target)

    @rule(name=files)
    def delete(self, name):
        path = self.root / name
        self.users.pop(path.parent.resolve() / path.name, None)
        path.unlink(missing_ok=True)

    @invariant()
    def the_users_files_are_as_the_user_left_them(self):
        assert {path: path.read_bytes() for path in self.users} == self.users


def explore(examples):
    limits = {"max_examples": examples, "stateful_step_count": 12, "deadline": None, "phases": [Phase.generate]}
    run_state_machine_as_test(RunFolders, settings=settings(**limits, derandomize=True, database=None))


@pytest.fixture(autouse=True)
def no_versions(monkeypatch):
    monkeypatch.setattr(runs, "_versions", dict)


def test_no_input_and_no_edited_file_ever_changes():
    explore(100)


@pytest.mark.parametrize("guard", ["_refuse_inputs", "check"])
def test_the_search_notices_a_missing_guard(guard, monkeypatch):
    monkeypatch.setattr(Custody, guard, lambda *_: None)
    with pytest.raises((AssertionError, FileNotFoundError, ExceptionGroup)):
        explore(100)
