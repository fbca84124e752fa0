import logging
import sys

import pytest
from small_study import SETTINGS, write_study

from shigusa.experiments.cli import main
from shigusa.experiments.expressions.analyse import analyse_expressions


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study") / "café (1), a=b")


@pytest.fixture(scope="session")
def finished(study, tmp_path_factory):
    """A finished run's folder, and what the function returned. Tests that change the folder copy it first."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    return folder, analyse_expressions(study, **SETTINGS, output=folder)


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, and return its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("shigusa")
    for owner, name in [(sys, "argv"), (logger, "handlers"), (logger, "propagate"), (logger, "level")]:
        monkeypatch.setattr(owner, name, getattr(owner, name))

    def run(*arguments):
        root = logging.getLogger()
        level, handlers = root.level, root.handlers[:]
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as exit:
            status = exit.code
        root.setLevel(level)  # Hydra's --info changes these
        root.handlers = handlers
        return status, "".join(capsys.readouterr())

    return run
