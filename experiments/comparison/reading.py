"""What a comparison needs from one run folder."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.loo import loo
from scipy.special import logsumexp

from ...features.errors import InputError
from ..conversation.frames import frame_table
from ..conversation.results import meetings_of, stored_table
from ..conversation.stored import load_conversation
from ..expressions.results import load_expressions, table
from ..runs import read_record

FIT = ("converged", "rhat", "ess", "elpd", "elpd_se", "elpd_mcse", "high_pareto_k")


class Summary(NamedTuple):
    name: str
    command: str
    overrides: list[str]
    settings: dict[str, Any]
    """By dotted key. Empty for a job that was refused before it began."""
    figures: dict[str, Any]
    observed: Sequence[np.ndarray] = ()
    pointwise_elpd: np.ndarray = np.empty(0)
    labels: pd.DataFrame | None = None
    """Each window's movement or each step's regime, with what identifies it in another run. None if unfinished."""
    movements: Mapping[str, np.ndarray] = {}
    """Each movement's displacement, by its name."""
    stratified: bool = False

    @property
    def source(self) -> list[str]:
        return sorted(str(value) for key, value in self.settings.items() if key.split(".")[0] in ("input", "meetings"))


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
    summary = Summary(name, record["command"], record["overrides"], settings, figures)
    if record["status"] != "finished":
        return summary
    trees, findings, found = (_expressions if record["command"] == "expressions" else _conversation)(folder)
    fit, elpd = _fit(trees) if trees else (dict.fromkeys(FIT, np.nan), np.empty(0))
    observed = [array.to_numpy() for tree in trees for array in tree["observed_data"].data_vars.values()]
    return summary._replace(figures=figures | fit | findings, observed=observed, pointwise_elpd=elpd, **found)


def _fit(trees: list[xr.DataTree]) -> tuple[dict[str, Any], np.ndarray]:
    with warnings.catch_warnings(action="ignore"):  # high Pareto k is reported in the table instead
        scores: list[Any] = [loo(_untied(tree), pointwise=True, reff=_efficiency(tree)) for tree in trees]
    elpd, unreliable = (
        np.concatenate([np.ravel(values) for values in group])
        for group in ([score.elpd_i for score in scores], [score.pareto_k > score.good_k for score in scores])
    )
    figures = {
        "converged": all(tree.attrs["converged"] for tree in trees),
        "rhat": max(tree.attrs["rhat"] for tree in trees),
        "ess": min(tree.attrs["ess"] for tree in trees),
        "elpd": elpd.sum(),
        "elpd_se": np.sqrt(len(elpd)) * elpd.std(),
        "elpd_mcse": np.linalg.norm([_monte_carlo_error(tree) for tree in trees]),
        "high_pareto_k": unreliable.mean(),
    }
    return figures, elpd


def _expressions(folder: Path) -> tuple[list[xr.DataTree], dict[str, Any], dict[str, Any]]:
    result = load_expressions(folder)
    trees = dict(result["posterior"].children) if "posterior" in result else {}
    clusters, windows = table(result, "clusters"), table(result, "windows")
    findings: dict[str, Any] = {f"n_clusters_{name}": (clusters["stratum"] == name).sum() for name in trees}
    findings |= {"reported_clusters": len(clusters), "checked": bool(result.attrs.get("checked"))}
    findings |= {"mean_stability": clusters["stability"].mean(), "share_still": (windows["stratum"] == "still").mean()}
    for name, rows in [("all", clusters), *clusters.groupby("stratum", sort=False)]:
        findings |= {f"mean_entropy_{name}": rows.entropy.mean(), f"median_entropy_{name}": rows.entropy.median()}
    shifts = result["movements"]["displacement"].to_numpy() if len(clusters) else []
    found = {
        "labels": windows[["file", "person", "start_s", "end_s", "stratum", "movement"]],
        "movements": dict(zip(clusters["movement"], shifts, strict=True)),
        "stratified": bool((clusters["stratum"] != "all").any()),
    }
    return list(trees.values()), findings, found


def _conversation(folder: Path) -> tuple[list[xr.DataTree], dict[str, Any], dict[str, Any]]:
    """The findings of many meetings are means over them."""
    trees, findings, labels = list(meetings_of(load_conversation(folder)).values()), [], []
    for index, tree in enumerate(trees):
        shares: Any = tree["posterior"]["regime_share"].mean(["chain", "draw"]).to_series()
        findings.append(shares.groupby(lambda name: f"share_{name.split(':')[0]}").sum().to_dict())
        if "scores" in tree:
            findings[-1] |= stored_table(tree, "scores").query("person == ''").set_index("measure").value.to_dict()
        labels.append(frame_table(tree)[["time_s", "regime"]].assign(meeting=index))
    means: Any = pd.DataFrame(findings).mean()
    return trees, means.to_dict(), {"labels": pd.concat(labels).sort_values("time_s")}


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
