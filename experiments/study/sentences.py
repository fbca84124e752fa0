"""What a study found, in sentences that claim no more than its tests and intervals allow."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .rows import POINTS

LEVEL = 0.05
NAMED_EFFECTS = 3
PLURALS = {"person": "people", "meeting": "meetings", "team": "teams", "recording": "recordings"}

type Row = dict[Hashable, Any]


class Finding(NamedTuple):
    term: str
    found: bool
    too_small: bool
    """No result, however clear, could have reached the level of significance."""
    text: str


def findings(terms: pd.DataFrame, effects: pd.DataFrame, subject: str) -> list[Finding]:
    """Single effects are named only where the term's overall test finds something. `subject` is a plural noun."""
    return [_finding(term, effects.loc[effects["term"] == term["term"]], subject) for term in terms.to_dict("records")]


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def amount(value: float, unit: str) -> str:
    """To the precision at which the page and the sentences give an effect."""
    return f"{value:z.1f}" if unit == POINTS else f"{value:z.2f}"


def _finding(term: Row, effects: pd.DataFrame, subject: str) -> Finding:
    name, level = term["term"], term["permuted"]
    unit = level.removeprefix("within ")
    units = f"{term['units']} {unit if term['units'] == 1 else PLURALS[unit]}"
    about = f"the interaction of {' and '.join(name.split(':'))}" if ":" in name else name
    if math.isnan(term["p"]) or term["smallest_p"] >= LEVEL:
        best = "" if math.isnan(term["p"]) else f"; even the clearest effect would give {p_text(term['smallest_p'])}"
        text = f"The study is too small to tell whether {subject} go with {about}: it compares {units}{best}."
        return Finding(name, False, True, f"{text} {_could_have_seen(effects)}")
    test = f"permutation test {'within' if level != unit else 'over'} {units}, {p_text(term['p'])}"
    if term["p"] >= LEVEL:
        text = f"There was no clear evidence that {subject} go with {about} ({test})."
        return Finding(name, False, False, f"{text} {_could_have_seen(effects)}")
    clear = effects.loc[effects["lower"] * effects["upper"] > 0]
    clear = clear.loc[(clear["mean"].abs() / clear["detectable"]).sort_values(ascending=False).index]
    named = [_effect(row) for row in clear.drop_duplicates("outcome").head(NAMED_EFFECTS).to_dict("records")]
    text = f"{subject[0].upper()}{subject[1:]} varied with {about} ({test})."
    return Finding(name, True, False, " ".join([text, *(named or ["No single outcome's interval excludes zero."])]))


def _effect(row: Row) -> str:
    unit, sign, levels = row["unit"], math.copysign(1, row["mean"]), row["contrast"].split(" - ")
    what = f"The share of \N{LEFT DOUBLE QUOTATION MARK}{row['outcome']}\N{RIGHT DOUBLE QUOTATION MARK}"
    what = what if unit == POINTS else f"The mean of {what.removeprefix('The share of ')}"
    lower, upper = sorted([sign * row["lower"], sign * row["upper"]])
    size = f"{amount(abs(row['mean']), unit)} {'percentage points' if unit == POINTS else unit}"
    way = "higher" if sign > 0 else "lower"
    if ":" not in row["term"] and not math.isnan(row["per"]):
        where = f"{way} for each standard deviation ({row['per']:.3g}) of {row['term']}"
    elif ":" not in row["term"] and len(levels) == 2:
        first, second = (level if any(map(str.isalpha, level)) else f"{row['term']} {level}" for level in levels)
        where = f"higher for {first} than for {second}" if sign > 0 else f"higher for {second} than for {first}"
    else:
        where = f"{way} in the contrast {row['contrast']}"
    return f"{what} was {size} {where} (95% credible interval {amount(lower, unit)} to {amount(upper, unit)})."


def _could_have_seen(effects: pd.DataFrame) -> str:
    unit = str(effects["unit"].mode().iloc[0])
    sizes = effects.loc[effects["unit"] == unit, "detectable"]
    span = " to ".join(dict.fromkeys(amount(size, unit) for size in (sizes.min(), sizes.max())))
    step = " for each standard deviation" if np.all(effects["per"].notna()) else ""
    depends = ", depending on the outcome," if " to " in span else ""
    return (
        f"An effect of {span} {'percentage points' if unit == POINTS else unit}{step}{depends} would have had "
        "about three chances in four of an interval clear of zero; a smaller one could well have been missed."
    )
