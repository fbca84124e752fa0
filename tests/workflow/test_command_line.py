import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
import yaml
from clips import encode, talking
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from small_study import MCMC, OVERRIDES, SETTINGS, SHIGUSA, shigusa

from shigusa.experiments import extract_landmarks, jobs
from shigusa.experiments.cli import COMMANDS
from shigusa.experiments.comparison.compare import compare_runs
from shigusa.experiments.expressions.analyse import analyse_expressions
from shigusa.experiments.expressions.results import load_expressions
from shigusa.experiments.overrides import as_typed
from shigusa.features.expression.recordings import find_recordings
from shigusa.inference.settings import Mcmc


def same_draws(first, second):
    xr.testing.assert_equal(*(load_expressions(folder)["posterior"] for folder in (first, second)))


def test_help_imports_nothing_heavy():
    script = "import sys; from shigusa.experiments import cli; print({'hydra', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
    assert all(name in shigusa("--help").stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_prints_its_resolved_settings(command, name):
    status, printed = command(name, "--cfg", "job")
    assert status == 0 and yaml.safe_load(printed)["overwrite"] is False and "${" not in printed


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("prior.alhpa=2", "alhpa"),
        ("+prior.alhpa=2", "prior.alhpa is not a setting"),
        ("+sed=2", "sed is not a setting"),
        ("+features.following.nope=1", "nope"),
        ("prior.alpha=-1", "prior.alpha"),
        ("prior.alpha=.nan", "prior.alpha"),
        ("prior.clusters=1000", "prior.clusters"),
        ("mcmc.chains=0", "mcmc.chains"),
        ("seed=first", "seed"),
        ("prior=nope", "prior/nope"),
        ("prior=lkj sampler=paper", "'correlation'"),
    ],
)
def test_a_bad_setting_is_named_before_the_input_is_read(command, override, named):
    status, printed = command("expressions", "missing.mp4", *override.split())
    assert status == 1 and named in printed and "Traceback" not in printed and "missing.mp4" not in printed


def test_bad_input_gives_one_line(command, tmp_path):
    (tmp_path / "empty").mkdir()
    status, printed = command("expressions", "empty")
    assert status == 1 and printed.count("\n") == 1 and "empty" in printed


def test_an_option_that_a_packaged_one_would_hide_is_refused(command, tmp_path):
    (tmp_path / "conf" / "prior").mkdir(parents=True)
    (tmp_path / "conf" / "prior" / "paper.yaml").write_text("alpha: 5")
    status, printed = command("expressions", "x", "--config-dir", "conf")
    assert status == 2 and "name of a packaged option" in printed


def test_info_shows_hydras_defaults(command):
    status, printed = command("expressions", "mcmc=quick", "--info", "defaults")
    assert status == 0 and "mcmc/quick" in printed


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ex", ["expressions"]),
        ("expressions ", []),  # Bash then offers files
        ("expressions 'a b' -o run mcmc=q", ["mcmc=quick"]),
        ("landmarks a shards=2 features.following.f", ["features.following.face="]),
        ("landmarks a --m", ["--multirun"]),
        ("landmarks a --cfg ", ["job", "hydra", "all"]),
    ],
)
def test_completion(command, monkeypatch, line, offered):
    monkeypatch.setenv("COMP_LINE", f"shigusa {line}")
    status, printed = command("-sc", "query=bash")
    assert (status, printed.split()) == (0, offered)


def test_completion_installs_for_the_command(command):
    assert command("-sc", "install=bash")[1].endswith("-F hydra_bash_completion shigusa\n")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("formula=1", ["1"]),
        ("formula=C(site, Sum) + `a, b`,性別", ["C(site, Sum) + `a, b`", "性別"]),
        ("design=Ann's study (2)\\${x}.csv", ["Ann's study (2)\\${x}.csv"]),
        ("features.frontalization=重み.npy", ["重み.npy"]),
        ("seed=range(2)", [0, 1]),
    ],
)
def test_text_reaches_the_command_as_typed(typed, values):
    parser = OverridesParser.create()
    override = parser.parse_override(as_typed(typed, sweep=True))
    jobs = override.sweep_string_iterator() if override.is_sweep_override() else [override.get_value_element_as_str()]
    assert [OmegaConf.create({"x": parser.parse_override(f"x={job}").value()}).x for job in jobs] == values


def test_a_damaged_entry_of_the_compilation_cache_is_replaced(tmp_path):
    script = (
        "from shigusa.experiments.compiled import compilation_cache\n"
        "with compilation_cache():\n"
        "    import jax, os, pathlib\n"
        "    def run():\n"
        "        jax.clear_caches()\n"
        "        assert jax.jit(lambda x: x + 1)(1) == 2\n"
        "        return list(pathlib.Path(os.environ['JAX_COMPILATION_CACHE_DIR']).glob('*lambda*'))\n"
        "    (entry,) = run()\n"
        "    os.truncate(entry, 100)\n"
        "    assert run() == [entry] and entry.stat().st_size > 100"
    )
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_killed_run_resumes_and_a_finished_one_extends_to_identical_draws(finished, study, command, tmp_path):
    arguments = ["expressions", str(study), *OVERRIDES, "mcmc.draws=237", "mcmc.checkpoint_s=0", "-o"]
    with subprocess.Popen([SHIGUSA, *arguments, "killed"], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/.checkpoints/*/*/draws-*")):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "killed" / "windows.csv").exists()
    saved = {path: path.stat().st_mtime_ns for path in tmp_path.glob("killed/.checkpoints/*/*/state.npz")}
    assert saved
    folder = shutil.copytree(finished[0], tmp_path / "extended")
    early = {path: path.stat().st_mtime_ns for path in folder.rglob("draws-*")}
    assert command(*arguments, "killed")[0] == 0
    for output in (folder, tmp_path / "whole"):
        analyse_expressions(study, **SETTINGS | {"mcmc": Mcmc(**MCMC | {"draws": 237})}, output=output)
    same_draws("killed", "whole")
    same_draws(folder, "whole")
    assert early and all(path.stat().st_mtime_ns == written for path, written in early.items())


def test_a_sweep_records_each_job_and_compare_ranks_only_equal_data(finished, study, command, monkeypatch):
    sweep = Path("掃引 [1], {x}'s=")
    status, _ = command("expressions", study, *OVERRIDES, "-m", "prior.alpha=2.0,-1,10.0", "-o", sweep)
    assert status == 1
    assert [json.loads((sweep / job / "run.json").read_text())["status"] for job in "012"] == [
        "finished",
        "failed",
        "finished",
    ]
    same_draws(sweep / "0", finished[0])  # the command line and the function share their defaults
    assert command("compare", sweep, "-o", "compared")[0] == 0
    rows = pd.read_csv("compared/compare.csv")
    assert list(rows["prior.alpha"].fillna(0)) == [2, 0, 10] and sorted(rows["rank"].dropna()) == [1, 2]
    assert list(rows.label) == ["prior.alpha=2.0", "prior.alpha=-1", "prior.alpha=10.0"]
    assert rows.reported_clusters[0] == 3 and "prior.alpha" in rows.error[1]
    assert Path("compared/compare.png").exists() and "did not finish" in Path("compared/report.html").read_text()

    # Finished jobs are skipped, and still hand a sweeper their objective.
    returned = []
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "run_job", lambda *arguments, run=jobs.run_job: returned.append(run(*arguments)))
        again = ["expressions", study, *OVERRIDES, "-m", "prior.alpha=2.0", "-o", sweep]
        assert "Already finished" in command(*again, "objective=rhat")[1]
        assert command(*again, "objective=-elpd")[0] == 0
    assert returned == pytest.approx([rows.rhat[0], -rows.elpd[0]])

    assert command("expressions", study, *OVERRIDES, "features.smoothing_s=0.3", "-o", "other")[0] == 0
    compared = compare_runs(sweep / "0", "other", output="apart")
    assert compared["rank"].isnull().all() and list(compared["data"]) == [1, 2]
    assert float(compared["agreement"][0, 0]) == 1 and 0 < float(compared["agreement"][0, 1]) <= 1


def launching(launcher, home):
    """The overrides and the environment for a launcher whose workers are on this machine alone."""
    if launcher == "submitit_slurm" and "SLURM_CONF" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("start Slurm with .ci/slurm, and set SLURM_CONF")
    if launcher != "ray":
        return [f"hydra/launcher={launcher}"], None
    # Without this file, Ray asks cloud providers' metadata services where it runs, even with its statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    cluster = {"address": "local", "num_cpus": 1, "object_store_memory": 10**8}
    overrides = ["hydra/launcher=ray", *(f"++hydra.launcher.ray.init.{key}={value}" for key, value in cluster.items())]
    loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    return overrides, os.environ | loopback | {"HOME": str(home)}


@pytest.mark.parametrize("launcher", ["joblib", "submitit_slurm", "ray"])
def test_a_launcher_gives_the_local_results(finished, study, tmp_path, launcher):
    overrides, environment = launching(launcher, tmp_path)
    arguments = ["expressions", study, *OVERRIDES, "-m", "seed=0", *overrides, "-o", "sweep"]
    done = shigusa(*arguments, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    same_draws(tmp_path / "sweep" / "0", finished[0])


def test_shards_on_ray_give_the_local_landmarks(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(3):
        encode(tmp_path / f"in/{number}.mp4", talking()[3 * number : 3 * number + 10])
    overrides, environment = launching("ray", tmp_path)
    arguments = ["landmarks", "in", "-m", "shard=0,1", "shards=2", *overrides, "-o", "out"]
    done = shigusa(*arguments, cwd=tmp_path, env=environment | {"SHIGUSA_CACHE": str(tmp_path / "apart")})
    assert done.returncode == 0, done.stderr
    local = extract_landmarks(tmp_path / "in")
    assert [recording.path.name for recording in find_recordings(tmp_path / "out")] == list(local)
    for file in tmp_path.glob("out/*/*.nc"):
        xr.testing.assert_equal(xr.load_dataset(file), local[file.name])
