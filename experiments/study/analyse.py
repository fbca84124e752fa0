"""The study: a formula tested on finished runs of either analysis, or of both."""

import json
import logging
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ...features.errors import InputError
from ...inference.settings import Mcmc, Seed
from ...inference.study.fit import fit_study
from ...models.study.priors import StudyPrior
from ..conversation.results import meetings_of, table_group
from ..conversation.stored import load_conversation
from ..expressions.results import load_expressions
from ..reports.study import write_study_report
from ..runs import describe, open_run, read_record
from .conditions import condition_files
from .effects import EFFECT_COLUMNS, effect_draws, effect_table, mean_table, term_table
from .formula import parse_formula
from .names import listed
from .observations import Study, prepare_study
from .sentences import findings
from .stored import TABLES, save
from .traits import trait_tables

log = logging.getLogger(__name__)

WRITES = [*(f"{name}.csv" for name in TABLES), "posterior.nc", "report.html", "figures/*.svg"]


def analyse_study(
    *runs: str | Path,
    formula: str = "1",
    design: str | Path | None = None,
    conditions: str | Path | None = None,
    outcomes: str | list[str] | None = None,
    same_names: bool = True,
    permutations: Annotated[int, Field(ge=99, le=1_000_000)] = 9999,
    prior: StudyPrior | None = None,
    mcmc: Mcmc = Mcmc(),
    seed: Seed = 0,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Estimate and test how the variables in `formula` go with what people do. Returns the tree described in `stored`.

    Args:
        runs: Folders of `expressions`, `apply` or `conversation` runs. With both kinds, the movements are the
            outcomes, and the meetings give each moment a `role`.
        formula: Variables joined by `+`, `*` and `:`. The default has none, and gives only the traits.
        design: A CSV file of variables, keyed by `person`, `file` or `meeting`.
        conditions: Variables that change within recordings: a CSV file of intervals, an ELAN file or a folder of them.
        outcomes: The movements or measures to study. The default is all.
        same_names: Whether a name that recurs in several meetings is one person.
        permutations: How many rearrangements each term's test draws.
        prior: The model's priors.
        mcmc: The number and length of the chains.
        seed: Of the chains and the permutations.
        output: A run folder to write.
        overwrite: Replace a finished run there.
    """
    parsed, prior = parse_formula(formula), prior or StudyPrior()
    chosen = [outcomes] if isinstance(outcomes, str) else outcomes or None
    design, conditions = (None if path is None else Path(path).expanduser().resolve() for path in (design, conditions))
    faces, conversations = _load_runs([Path(run) for run in runs])
    options = {"design": design, "conditions": conditions, "outcomes": chosen, "same_names": same_names}
    study = prepare_study(faces, conversations, parsed, **options)
    study.notes.extend(_first_stage_notes(faces, conversations))
    settings = {"runs": [Path(run).resolve() for run in runs], "formula": formula, **options}
    settings |= {"permutations": permutations, "prior": prior, "mcmc": mcmc, "seed": seed}
    inputs = [*runs, *([design] if design else []), *(condition_files(conditions) if conditions else [])]
    with open_run(output, "study", settings, inputs=inputs, writes=WRITES, overwrite=overwrite) as run:
        for note in study.notes:
            log.warning("%s", note)
        result = _assemble(study, fit_study(study.rows.outcomes, study.design, prior=prior, mcmc=mcmc, seed=seed))
        tables = {"terms": term_table(study, permutations, seed), **trait_tables(study.whole, seed)}
        for name, table in tables.items():
            result[name] = table_group(table)
        if (first := next(iter(faces.values()), None)) is not None and "movements" in first:
            result["movements"] = xr.DataTree(first["movements"].to_dataset()[["displacement"]])
        subject = "facial movements" if faces else "measures of conversation"
        found = findings(tables["terms"], result["effects"].to_dataset().to_dataframe(), subject)
        result.attrs |= {"subject": subject, "summary": "\n".join(finding.text for finding in found)}
        result.attrs |= {"settings": json.dumps(describe(settings)), "notes": "\n".join(study.notes)}
        result.attrs["role_probability"] = study.role_probability
        log.info("%s\n%s", result.attrs["summary"] or "No formula was given: see the traits.", result.attrs["verdict"])
        if run.files:
            save(result, run.files)
            write_study_report(result, run.files / "report.html")
    return result


def _load_runs(runs: list[Path]) -> tuple[dict[str, xr.DataTree], dict[str, xr.DataTree]]:
    if not runs:
        raise InputError("A study needs the folder of at least one finished run.")
    faces, conversations = {}, {}
    for position, run in enumerate(runs):
        if run.resolve() in [earlier.resolve() for earlier in runs[:position]]:
            raise InputError(f"{run} is given twice.")
        match command := read_record(run)["command"]:
            case "conversation":
                conversations[str(run)] = load_conversation(run)
            case "expressions" | "apply":
                faces[str(run)] = load_expressions(run)
            case _:
                raise InputError(
                    f"{run} is a run of `{command}`. A study takes `expressions`, `apply` or `conversation`."
                )
    return faces, conversations


def _first_stage_notes(faces: dict[str, xr.DataTree], conversations: dict[str, xr.DataTree]) -> list[str]:
    """What is doubtful about the runs themselves, which no test of the study can show."""
    fits = [pair for result in conversations.values() for pair in meetings_of(result).items()]
    fits += [
        (n, fit)
        for n, result in faces.items()
        if "posterior" in result
        for fit in result["posterior"].children.values()
    ]
    notes = [f"{name}: {result.attrs['fit']}" for name, result in faces.items() if not result.attrs.get("fits", 1)]
    if unchecked := [name for name, result in faces.items() if not result.attrs.get("checked", 0)]:
        notes.append(f"Whether the movements of {listed(unchecked)} come back in other people was not checked.")
    if unsettled := [name for name, fit in fits if not fit.attrs.get("converged", 1)]:
        notes.append(f"The first analysis had not converged for {listed(unsettled)}.")
    return notes


def _assemble(study: Study, result: xr.DataTree) -> xr.DataTree:
    posterior, effects = result["posterior"].to_dataset(), pd.DataFrame(columns=[*EFFECT_COLUMNS, "detectable"])
    if study.design.terms:
        draws, contrasts = effect_draws(study, posterior)
        result["posterior"] = xr.DataTree(posterior.assign(effect=draws))
        effects = effect_table(study, draws, contrasts)
    result["effects"], result["means"] = table_group(effects), table_group(mean_table(study, posterior))
    keys, outcomes = study.rows.keys, study.rows.outcomes
    names = list(dict.fromkeys([*(name for name in ("person", "file", "meeting") if name in keys), *study.variables]))
    observed = {
        "value": (("observation", "outcome"), outcomes.values),
        "error": (("observation", "outcome"), np.sqrt(outcomes.variance)),
        "keys": (("observation", "key"), keys[names].to_numpy(str)),
        "recording": ("observation", study.design.recording),
        "unit": ("outcome", study.rows.units),
    }
    result["observed_data"] = xr.DataTree(xr.Dataset(observed, {"outcome": outcomes.names, "key": names}))
    return result
