"""From finished runs and the user's tables to the observations and the design of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ...features.errors import InputError
from ...inference.study.design import Design
from .coding import Variable, build_design, check_design, code_variable, has_full_rank, is_empty, seats_hint
from .conditions import ROLE, annotated_conditions, role_conditions
from .design_table import join_design
from .formula import Formula
from .meetings import gather_meetings, measure_rows
from .movements import gather_windows, share_rows
from .names import listed
from .rows import Rows


class Study(NamedTuple):
    rows: Rows
    design: Design
    variables: dict[str, Variable]
    whole: Rows
    """The recordings undivided by conditions, from which traits are judged."""
    notes: list[str]
    role_probability: float
    """The mean probability of the roles that label the windows; NaN without roles."""


def prepare_study(
    faces: Mapping[str, xr.DataTree],
    conversations: Mapping[str, xr.DataTree],
    formula: Formula,
    *,
    design: Path | None = None,
    conditions: Path | None = None,
    outcomes: Sequence[str] | None = None,
    same_names: bool = True,
) -> Study:
    """With both kinds of run, the movements are the outcomes and the meetings give the variable `role`."""
    notes, offered, certainty, meetings = [], [], np.nan, gather_meetings(conversations)

    def described(keys: pd.DataFrame) -> pd.DataFrame:
        if design is not None:
            keys, columns = join_design(keys, design, formula.variables, notes)
            offered.extend(columns)
        return keys

    if faces:
        windows = gather_windows(faces)
        windows, timed = windows._replace(recordings=described(windows.recordings)), []
        if meetings:
            if ROLE not in formula.variables or ROLE in windows.recordings:
                raise InputError(
                    "With runs of both analyses, the meetings give each moment a `role`. Put it in the formula, "
                    "and in no table; or study the runs of one analysis alone."
                )
            roles, placed, certainty = role_conditions(windows, meetings, notes)
            windows, timed = windows._replace(recordings=windows.recordings.assign(meeting=placed)), [roles]
        if conditions is not None:
            wanted = [name for name in formula.variables if not (meetings and name == ROLE)]
            timed.append(annotated_conditions(windows, conditions, wanted, notes))
        whole = share_rows(windows, None, outcomes)
        labels = pd.concat(timed, axis=1) if timed else None
        if labels is not None and not (labels != "").all(axis=1).any():
            raise InputError(f"No window has a label for each of {listed(labels)}.")
        rows = whole if labels is None else share_rows(windows, labels, outcomes)
    elif conditions is not None:
        raise InputError("`conditions` label the moments of faces, and none of these runs is of `expressions`.")
    else:
        whole = measure_rows(meetings, outcomes)
        rows = whole = whole._replace(keys=described(whole.keys))
    _require_variables(formula, rows.keys, offered, bool(faces))
    rows, whole = (part._replace(keys=_identified(part.keys, same_names)) for part in (rows, whole))
    rows = _complete(rows, formula, notes)
    keys = rows.keys
    variables = {
        name: code_variable(name, keys.loc[:, name], keys.loc[:, "person"], name in formula.categories)
        for name in formula.variables
    }
    arrays = build_design(keys, formula, variables)
    check_design(arrays, keys, notes)
    notes += filter(None, [seats_hint(keys)])
    if len(set(keys["person"])) == 1:
        notes.append(f"All recordings are of {keys['person'].iloc[0]}, so what is found holds for that person alone.")
    whole = whole.select(whole.keys.index.isin(keys.index))
    return Study(_informative(rows, arrays, notes), arrays, variables, whole, notes, certainty)


def _require_variables(formula: Formula, keys: pd.DataFrame, offered: list[str], faces: bool) -> None:
    if named := [name for name in formula.variables if name in ("person", "participant", "file")]:
        raise InputError(f"Take {named[0]} out of the formula. Differences between people are always allowed for.")
    if missing := [name for name in formula.variables if name not in keys]:
        known = [name for name in [*keys, *offered] if name not in ("person", "file", "recording")]
        source = "extra columns of the manifest, or from design=FILE" if faces else "design=FILE"
        raise InputError(
            f"There is no variable {listed(missing)}. "
            + (f"The variables are: {listed(known, 20)}. " if known else "")
            + f"Variables come from {source}."
            + (" For roles, give an expressions run and a conversation run together." if ROLE in missing else "")
        )


def _identified(keys: pd.DataFrame, same_names: bool) -> pd.DataFrame:
    """The table with `person` naming each human being once."""
    person = keys["person"]
    if not same_names:
        if "meeting" not in keys:
            raise InputError("same_names=false tells people apart by their meeting, and there is no column `meeting`.")
        person = person + " (" + keys["meeting"] + ")"
    return keys.assign(
        person=keys["participant"].where(keys["participant"] != "", person) if "participant" in keys else person
    )


def _complete(rows: Rows, formula: Formula, notes: list[str]) -> Rows:
    keys, kept = rows.keys, ~np.isnan(rows.outcomes.values).all(1)
    for name in formula.variables:
        empty = is_empty(keys.loc[:, name]).to_numpy()
        if empty.all():
            raise InputError(f"{name} is empty in every row.")
        if empty.any():
            gone = ~keys["person"].isin(keys.loc[~empty, "person"])
            finer = keys["file"] if "file" in keys else keys["person"] + " in " + keys["meeting"]
            notes.append(f"Left out for having no {name}: {listed(keys['person'].where(gone, finer)[empty])}.")
        kept &= ~empty
    if kept.sum() < 2:
        raise InputError(f"A study needs several observations, and there {'is one' if kept.any() else 'are none'}.")
    return rows.select(kept)


def _informative(rows: Rows, design: Design, notes: list[str]) -> Rows:
    """Leave out outcomes that never vary, or are undefined in too many observations for the formula."""
    names, values, _, part = rows.outcomes
    seen = ~np.isnan(values)
    enough = np.array(
        [own.sum() > 1 and (not design.terms or has_full_rank(design.terms, own)) for own in seen.T], bool
    )
    spread = np.where(seen, values, -np.inf).max(0) - np.where(seen, values, np.inf).min(0)
    kept = enough & (spread > 1e-9)
    if not kept.any():
        raise InputError(f"No outcome varies over these observations ({listed(names) or 'there is none'}).")
    if not kept.all():
        notes.append(f"Left out as constant or too seldom defined: {listed(np.array(names)[~kept])}.")
    rows = rows.select(np.ones(len(values), bool), kept)
    return rows._replace(outcomes=rows.outcomes._replace(part=part[kept] & (part[kept].sum() > 1)))
