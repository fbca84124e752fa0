"""What the model and the permutation tests say, as tables in units that a reader knows."""

import functools
import itertools
import math

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import norm

from ...inference.study.design import Term
from ...inference.study.permutation import permutation_test
from .observations import Study
from .rows import POINTS

INTERVAL = (0.025, 0.975)
POWER = 0.8
# An effect this many half-widths from zero has its interval clear of zero with probability POWER.
DETECTABLE = 1 + norm.ppf(POWER) / norm.ppf(INTERVAL[1])
EFFECT_COLUMNS = ["outcome", "term", "mean", "lower", "upper", "contrast", "unit", "per"]


def effect_draws(study: Study, posterior: xr.Dataset) -> tuple[xr.DataArray, pd.DataFrame]:
    """Draws over `(chain, draw, contrast, outcome)`, and each contrast's `term`, `contrast` and step `per`."""
    rows, draws = [], []
    for term in study.design.terms:
        variables = [study.variables[name] for name in term.variables]
        for choice in itertools.product(*(variable.contrasts.items() for variable in variables)):
            names, weights = zip(*choice, strict=True)
            name = names[0] if len(names) == 1 else " : ".join(n if n.startswith("per SD") else f"({n})" for n in names)
            steps = [variable.step for variable in variables if not variable.levels]
            rows.append((term.name, name, math.prod(steps) if steps else np.nan))
            draws.append(functools.reduce(np.kron, weights) @ _coefficients(posterior, term))
    contrasts = pd.DataFrame(rows, columns=["term", "contrast", "per"])
    coords = {"contrast": [f"{term}: {name}" for term, name, _ in rows], "outcome": posterior["outcome"]}
    scale = np.where(np.array(study.rows.units) == POINTS, 100, 1)
    return xr.DataArray(scale * np.stack(draws, 2), coords, ("chain", "draw", "contrast", "outcome")), contrasts


def effect_table(study: Study, draws: xr.DataArray, contrasts: pd.DataFrame) -> pd.DataFrame:
    outcomes = pd.DataFrame({"outcome": study.rows.outcomes.names, "unit": study.rows.units})
    table = contrasts.merge(outcomes, how="cross").assign(**_summary(draws.to_numpy()))[EFFECT_COLUMNS]
    table["probability_positive"] = (draws > 0).mean(["chain", "draw"]).to_numpy().ravel()
    return table.assign(detectable=DETECTABLE * (table["upper"] - table["lower"]) / 2)


def mean_table(study: Study, posterior: xr.Dataset) -> pd.DataFrame:
    """Each outcome in each category, and at the design's centre. Shares run from 0 to 1 here, as in the runs."""
    names, baseline = study.rows.outcomes.names, posterior["baseline"].to_numpy()
    top = np.where(np.array(study.rows.units) == POINTS, 1, np.inf)
    places = {("(baseline)", ""): baseline}
    for term in study.design.terms:
        for level, columns in study.variables[term.name].levels.items() if len(term.variables) == 1 else ():
            places[term.name, level] = baseline + columns @ _coefficients(posterior, term)
    tables = [
        pd.DataFrame({"outcome": names, "term": term, "level": level, **_summary(draws.clip(0, top))})
        for (term, level), draws in places.items()
    ]
    return pd.concat(tables, ignore_index=True)


def term_table(study: Study, permutations: int, seed: int) -> pd.DataFrame:
    alone, rows = len(set(study.rows.keys["person"])) == 1, []
    for term in study.design.terms:
        test = permutation_test(study.rows.outcomes, study.design, term, permutations, seed)
        level = test.level.replace("person", "recording") if alone else test.level
        rows.append((term.name, test.p, level, test.units, test.smallest_p))
    return pd.DataFrame(rows, columns=["term", "p", "permuted", "units", "smallest_p"])


def _coefficients(posterior: xr.Dataset, term: Term) -> np.ndarray:
    columns = [f"{term.name}[{index}]" for index in range(term.columns.shape[1])]
    return posterior["coefficient"].sel(column=columns).to_numpy()


def _summary(draws: np.ndarray) -> dict[str, np.ndarray]:
    flat = draws.reshape(draws.shape[0] * draws.shape[1], -1)
    lower, upper = np.quantile(flat, INTERVAL, axis=0)
    return {"mean": flat.mean(0), "lower": lower, "upper": upper}
