"""The how-to pages' code, run in order as a reader would: on a small study, with short chains."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from matplotlib import pyplot
from small_study import OVERRIDES, SHIGUSA

from shigusa.experiments.demo.conversation import write_meeting

PAGES = sorted((Path(__file__).parents[2] / "docs").glob("how-to-*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
SHELL = f"""
shigusa() {{
  if [ "$1" = expressions ]; then set -- "$@" {shlex.join(OVERRIDES)}; fi
  if [ "$1" = conversation ]; then set -- "$@" mcmc.chains=2 mcmc.warmup=30 mcmc.draws=30; fi
  {shlex.quote(SHIGUSA)} "$@"
}}
"""


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_runs(page, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recordings").symlink_to(study)
    blocks, names = BLOCK.findall(page.read_text("utf-8")), {}
    assert blocks
    if any("meeting/" in code for *_, code in blocks):
        write_meeting("meeting")
    for language, title, code in blocks:
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code)
        elif language == "sh":
            done = subprocess.run(["bash", "-ec", SHELL + code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        elif language == "python":
            exec(code, names)
    pyplot.close("all")
