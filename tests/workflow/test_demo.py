"""The demo as a new user runs it. CI points SHIGUSA_INSTALLED at the built wheel, in a clean environment."""

import os
import subprocess

import pandas as pd
from small_study import SHIGUSA

from shigusa.experiments.comparison.compare import compare_runs


def test_demo_finds_what_was_simulated_from_a_folder_with_the_users_own_modules(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('the user module was imported')")
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "config.yaml").write_text("seed: not ours")
    command = [os.environ.get("SHIGUSA_INSTALLED", SHIGUSA), "demo", "mcmc=quick", "-o", "demo"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    expressions, conversation = tmp_path / "demo" / "expressions", tmp_path / "demo" / "conversation"
    windows = pd.read_csv(expressions / "windows.csv")
    assert windows.file.str.endswith(".mp4").sum() > 40
    # The largest movements are habits: each cluster of them belongs mostly to one person, and not the same one.
    large = windows[windows.stratum == "medium"]
    assert pd.crosstab(large.cluster, large.person).idxmax(axis=1).nunique() >= 2
    scores = compare_runs(conversation)
    assert scores["gaze_accuracy"] > 0.85 and scores["regime_balanced_accuracy"] > 0.65
    assert (expressions / "report.html").exists() and (conversation / "report.html").exists()
