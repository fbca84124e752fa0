"""One table and one plot for several runs: settings, convergence, predictive score, findings and agreement."""

import itertools
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...features.errors import InputError
from ..reports.comparison import comparison_figure, write_report
from ..runs import open_run
from ..tables import write_table
from .effects import agreement, conversation_effect, fates, movements_effect
from .reading import Summary, find_runs, summarise

log = logging.getLogger(__name__)

WRITES = ("compare.csv", "agreement.csv", "matches.csv", "compare.png", "report.html", "figures/*.svg")
PLUMBING = ("overwrite=", "output=", "hydra")


def compare_runs(*folders: str | Path, output: str | Path | None = None, overwrite: bool = False) -> xr.Dataset:
    """Compare run folders, or all the jobs of sweep folders.

    Along `run`: a short `label`, the settings that differ (named in the attribute `settings`), the status,
    convergence, the LOO `elpd`, the findings, and the `effect`: a sentence on how the run differs from the first that
    finished. Runs with the same `data` number observed the same values, and only those are ranked against each other.
    `agreement(run, other)` is the adjusted Rand index of the moving windows, or the share of time with the same regime.
    """
    runs = find_runs(tuple(map(Path, folders)))
    settings = {"runs": [folder.resolve() for folder in runs.values()]}
    with open_run(output, "compare", settings, inputs=runs.values(), writes=WRITES, overwrite=overwrite) as run:
        summaries = [summarise(name, folder) for name, folder in runs.items()]
        if len({summary.command for summary in summaries}) > 1:
            raise InputError("These folders hold both expressions and conversation runs. Compare one kind at a time.")
        if all(summary.labels is None for summary in summaries):
            causes = "".join(f"\n  {s.name}: {s.figures['error'] or s.figures['status']}" for s in summaries)
            raise InputError(f"None of the runs has finished.{causes}")
        index = pd.Index(list(runs), name="run")
        varied = _varied(summaries, index)
        figures = pd.DataFrame([summary.figures for summary in summaries], index)
        parts = [_labels(summaries, varied), varied, figures.loc[:, :"error"], _ranks(summaries, index)]
        rows = pd.concat([*parts, figures.iloc[:, 2:]], axis=1)
        first, *later = (summary for summary in summaries if summary.labels is not None)
        matches = {other.name: fates(first, other) for other in later}
        effects = {
            other.name: movements_effect(matches[other.name])
            if first.command == "expressions"
            else conversation_effect(first, other)
            for other in later
        }
        rows["effect"] = [effects.get(name, "") for name in index]
        agreed = pd.DataFrame(np.nan, index, index.rename("other"))
        for one, other in itertools.combinations_with_replacement(summaries, 2):
            agreed.loc[one.name, other.name] = agreed.loc[other.name, one.name] = agreement(one, other)
        result = xr.Dataset.from_dataframe(rows).assign(agreement=agreed)
        result.attrs = {"command": summaries[0].command, "settings": list(varied)}
        shown = ["label", "status", "converged", "rhat", "elpd", "elpd_diff", "elpd_diff_se", "rank"]
        log.info("%s", rows[shown].round(2).astype(object).fillna("").to_string())
        for name, effect in effects.items():
            log.info("%s, against %s: %s", name, first.name, effect)
        if not all(rows["converged"].dropna()):
            log.warning("Some runs have not converged, so their scores and ranks cannot be relied on.")
        if rows.data.max() > 1:
            log.warning("The runs' observed data differ, so predictive scores are not ranked across different data.")
        if run.files:
            write_table(rows.reset_index(), run.files / "compare.csv")
            write_table(agreed.reset_index(), run.files / "agreement.csv")
            if first.command == "expressions" and matches:
                stacked = pd.concat(matches, names=["run"]).reset_index("run")
                write_table(stacked.assign(against=first.name), run.files / "matches.csv")
            comparison_figure(result).savefig(run.files / "compare.png")
            write_report(result, matches, run.files / "report.html", settings)
    return result


def _varied(summaries: list[Summary], index: pd.Index) -> pd.DataFrame:
    """The settings on which the runs differ, as text."""
    settings: Any = pd.DataFrame([{key: str(value) for key, value in s.settings.items()} for s in summaries], index)
    begun = settings.dropna(how="all")
    return settings[[key for key in settings if begun[key].nunique(dropna=False) > 1]].fillna("")


def _labels(summaries: list[Summary], varied: pd.DataFrame) -> pd.Series:
    """What sets each run apart: its overrides, such as `prior=vague`, or else its settings one by one."""
    common = set.intersection(*(set(summary.overrides) for summary in summaries))
    words = [[w for w in summary.overrides if w not in common and not w.startswith(PLUMBING)] for summary in summaries]
    if any(words) and "input" in varied:
        words = [
            [f"input={Path(path).name}"] * bool(path) + own for path, own in zip(varied["input"], words, strict=True)
        ]
    if not any(words):
        words = [[f"{key}={Path(value).name}" for key, value in row.items() if value] for _, row in varied.iterrows()]
    return pd.Series(map(" ".join, words), varied.index, name="label")


def _ranks(summaries: list[Summary], index: pd.Index) -> pd.DataFrame:
    groups: list[list[Summary]] = []
    for summary in summaries:
        if summary.pointwise_elpd.size:
            group = next((group for group in groups if _same_data(group[0], summary)), None)
            groups.append([summary]) if group is None else group.append(summary)
    ranks = pd.DataFrame(np.nan, index, ["data", "rank", "elpd_diff", "elpd_diff_se"])
    for number, group in enumerate(groups, 1):
        group.sort(key=lambda summary: -summary.figures["elpd"])
        pointwise = np.array([summary.pointwise_elpd for summary in group])
        ranks.loc[[summary.name for summary in group], "data"] = number
        for rank, (summary, gap) in enumerate(zip(group, pointwise - pointwise[0], strict=True), 1):
            if len(group) > 1:
                errors = [np.sqrt(len(gap)) * gap.std(), *(s.figures["elpd_mcse"] for s in (group[0], summary))]
                ranks.loc[summary.name, "rank":] = [rank, gap.sum(), np.linalg.norm(errors) if rank > 1 else 0]
    return ranks


def _same_data(first: Summary, second: Summary) -> bool:
    """Equal but for the rounding that another machine's linear algebra brings."""
    shapes = [[array.shape for array in (*s.observed, s.pointwise_elpd)] for s in (first, second)]
    pairs = zip(first.observed, second.observed, strict=True)
    return shapes[0] == shapes[1] and all(np.allclose(a, b, atol=1e-3, equal_nan=True) for a, b in pairs)
