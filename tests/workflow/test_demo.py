"""The demo and the tutorial, as a new user runs them. CI points SHIGUSA_INSTALLED at the built wheel."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import arviz as az
import pandas as pd
import pytest
import xarray as xr
from browser import DESKTOP, PHONE, cells, open_report, tab_to
from small_study import SHIGUSA

from shigusa.experiments import compare_runs, load_study, study_table
from shigusa.experiments.reports.study import write_study_report

COMMAND = os.environ.get("SHIGUSA_INSTALLED", SHIGUSA)
TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")
SMILE = "widening"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Run from a folder that has modules and settings of the user's own."""
    home = tmp_path_factory.mktemp("home")
    (home / "models.py").write_text("raise SystemExit('the user module was imported')")
    (home / "conf").mkdir()
    (home / "conf" / "config.yaml").write_text("seed: not ours")
    command = [COMMAND, "demo", "mcmc=quick", "-o", "demo"]
    done = subprocess.run(command, cwd=home, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return home / "demo"


def test_the_demo_finds_what_was_simulated(demo):
    assert pd.read_csv(demo / "expressions" / "windows.csv").file.str.endswith(".mp4").sum() > 40
    profiles = pd.read_csv(demo / "expressions" / "profiles.csv")
    favourite = profiles.loc[profiles.groupby("person").share.idxmax()].set_index("person").movement
    assert SMILE in favourite["smiler"] and "blink" in favourite["blinker"] and "brow" in favourite["brow-raiser"]
    scores = compare_runs(demo / "conversation")
    assert scores["gaze_accuracy"] > 0.85 and scores["regime_balanced_accuracy"] > 0.65
    assert all((demo / run / "report.html").exists() for run in ("expressions", "conversation"))

    assert pd.read_csv(demo / "study" / "terms.csv").p.item() < 0.02
    means = pd.read_csv(demo / "study" / "means.csv").query("term == 'role' and outcome != 'moving at all'")
    by_role = means.loc[means.groupby("level")["mean"].idxmax()].set_index("level").outcome
    assert by_role.to_dict() == {
        "speaker": favourite["talker"],
        "addressee": favourite["smiler"],
        "side participant": favourite["blinker"],
    }
    assert len(az.summary(load_study(demo / "study"), var_names="effect")) == 3 * (means.outcome.nunique() + 1)


def test_the_tutorial_ends_in_its_sentence(demo, monkeypatch):
    monkeypatch.chdir(demo.parent)
    names, shell = {}, f'shigusa() {{ {shlex.quote(COMMAND)} "$@" mcmc=quick; }}\n'
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL):
        if language == "sh":
            done = subprocess.run(["bash", "-ec", shell + code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        else:
            exec(code, names)
    extraversion, age = names["terms"].p
    assert extraversion < 0.05 < age
    largest = names["effects"].sort_values("mean").iloc[-1]
    assert SMILE in largest.outcome and largest.lower > 0

    def wording(text):
        return re.sub(r"[=<] |[\d.]*\d", "", text)

    quoted = " ".join(re.findall(r"^> (.*)", TUTORIAL, re.MULTILINE))
    assert wording(names["result"].attrs["summary"]).startswith(wording(quoted))
    assert Path("runs/extraversion/figures/effects-1.svg").exists()


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_studys_page_shows_its_tables(demo, width):
    effects = pd.read_csv(demo / "study" / "effects.csv")
    with open_report(demo / "study" / "report.html", width) as page:
        assert page.inner_text("#finding-1") == load_study(demo / "study").attrs["summary"]
        shown = cells(page, "#effects-1")
        assert [row[:2] for row in shown] == effects[["outcome", "contrast"]].to_numpy().tolist()
        numbers = [[float(row[2]), *map(float, row[3].split(" to "))] for row in shown]
        assert numbers == pytest.approx(effects[["mean", "lower", "upper"]].to_numpy(), abs=0.051)
        assert page.locator("#effects-1 tr.clear").count() == (effects.lower * effects.upper > 0).sum()
        tab_to(page, "#figure-effects-1 a")
        assert (demo / "study" / page.get_attribute("#figure-effects-1 a", "href")).exists()


def test_users_text_stays_text_on_the_studys_page(demo, tmp_path):
    result, name = load_study(demo / "study"), "<img src=x onerror=alert(1)> $\\frac$"
    for group, column in [("effects", "contrast"), ("means", "level"), ("traits", "person")]:
        result[group][column] = xr.DataArray([name + text for text in study_table(result, group)[column]], dims="row")
    result.attrs["notes"] = name
    write_study_report(result, tmp_path / "report.html")
    assert "<img" not in (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;img" in (tmp_path / "figures" / "effects-1.svg").read_text("utf-8")
