"""What a comparison needs from one run folder."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.loo import loo
from scipy.special import logsumexp

from ...features.errors import InputError
from ..expressions.results import load_expressions, table
from ..runs import load_tree, read_record


class Summary(NamedTuple):
    name: str
    command: str
    overrides: list[str]
    settings: dict[str, Any]
    """By dotted key. Empty for a job that was refused before it began."""
    figures: dict[str, Any]
    observed: Sequence[np.ndarray] = ()
    pointwise_elpd: np.ndarray = np.empty(0)
    labels: pd.Series | None = None
    """Each window's cluster or each frame's regime, indexed by what identifies it in another run."""


def find_runs(paths: tuple[Path, ...]) -> dict[str, Path]:
    """Return the run folders by name. A sweep stands for its jobs, in order."""
    runs = {}
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder.")
        jobs = [path] if (path / "run.json").exists() else [record.parent for record in path.glob("*/run.json")]
        jobs = [job for job in jobs if read_record(job)["command"] in ("expressions", "conversation")]
        if not jobs:
            raise InputError(f"{path} holds no run of `expressions` or `conversation`.")
        for job in sorted(jobs, key=lambda job: (len(job.name), job.name)):
            runs[job.name if len(paths) == 1 and job != path else str(job)] = job
    return runs


def summarise(name: str, folder: Path) -> Summary:
    record = read_record(folder)
    settings, figures = dict(_flatten(record["config"])), {"status": record["status"], "error": record.get("error")}
    if record["status"] != "finished":
        return Summary(name, record["command"], record["overrides"], settings, figures)
    trees, findings, labels = (_expressions if record["command"] == "expressions" else _conversation)(folder)
    with warnings.catch_warnings(action="ignore"):  # high Pareto k is reported in the table instead
        scores: list[Any] = [loo(_untied(tree), pointwise=True, reff=_efficiency(tree)) for tree in trees]
    elpd, unreliable = (
        np.concatenate([np.ravel(values) for values in group])
        for group in ([score.elpd_i for score in scores], [score.pareto_k > score.good_k for score in scores])
    )
    figures |= {
        "converged": all(tree.attrs["converged"] for tree in trees),
        "rhat": max(tree.attrs["rhat"] for tree in trees),
        "ess": min(tree.attrs["ess"] for tree in trees),
        "elpd": elpd.sum(),
        "elpd_se": np.sqrt(len(elpd)) * elpd.std(),
        "elpd_mcse": np.linalg.norm([_monte_carlo_error(tree) for tree in trees]),
        "high_pareto_k": unreliable.mean(),
    }
    observed = [array.to_numpy() for tree in trees for array in tree["observed_data"].data_vars.values()]
    return Summary(name, record["command"], record["overrides"], settings, figures | findings, observed, elpd, labels)


def _expressions(folder: Path) -> tuple[list[xr.DataTree], dict[str, float], pd.Series]:
    result = load_expressions(folder)
    trees, clusters, windows = result["posterior"].children, table(result, "clusters"), table(result, "windows")
    findings: dict[str, Any] = {
        f"n_clusters_{name}": tree["posterior"].to_dataset()["n_clusters"].mean().item() for name, tree in trees.items()
    }
    findings |= {"reported_clusters": len(clusters)}
    for name, rows in [("all", clusters), *clusters.groupby("stratum", sort=False)]:
        findings |= {f"mean_entropy_{name}": rows.entropy.mean(), f"median_entropy_{name}": rows.entropy.median()}
    windows["start_s"] = windows["start_s"].round(3)
    return list(trees.values()), findings, windows.set_index(["file", "person", "start_s", "stratum"]).cluster


def _conversation(folder: Path) -> tuple[list[xr.DataTree], dict[str, float], pd.Series]:
    tree = load_tree(folder / "posterior.nc")
    shares: Any = tree["posterior"]["regime_share"].mean(["chain", "draw"]).to_series()
    findings = {f"share_{kind}": share for kind, share in shares.groupby(lambda name: name.split(":")[0]).sum().items()}
    if "scores" in tree:
        scores = tree["scores"].to_dataset().to_dataframe()
        findings |= scores[scores.person == ""].set_index("measure").value.to_dict()
    regimes = tree["marginals"]["regime_probability"].idxmax("regime").to_series()
    return [tree], findings, regimes


def _untied(tree: xr.DataTree) -> xr.DataTree:
    """ArviZ refuses a point whose largest weights are all equal, as in a short chain. Part them imperceptibly."""
    values = tree["log_likelihood"].to_dataset().astype(float)
    tree = tree.copy()
    tree["log_likelihood"] = values + 1e-9 * (values["draw"] + values["chain"] / values.sizes["chain"])
    return tree


def _monte_carlo_error(tree: xr.DataTree) -> float:
    """The error of the summed elpd, from its spread between chains. Pointwise errors are correlated, so do not add."""
    (values,) = tree["log_likelihood"].data_vars.values()
    by_chain = [
        logsumexp(-chain.to_numpy().astype(float), axis=0).sum() for chain in values.transpose("chain", "draw", ...)
    ]
    return float(np.std(by_chain, ddof=1) / np.sqrt(len(by_chain))) if len(by_chain) > 1 else np.nan


def _efficiency(tree: xr.DataTree) -> float:
    return min(tree.attrs["ess"] / tree["sample_stats"]["lp"].size, 1.0)


def _flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if key == "_target_":
            yield prefix.rstrip("."), value.rpartition(".")[2]
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, " ".join(map(str, value)) if isinstance(value, list) else value
