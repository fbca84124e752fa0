"""Whether an outcome is a trait: its test-retest reliability, and whom it sets apart on more than one occasion."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from .rows import POINTS, Rows

LEVEL = 0.05
DRAWS = 2000
RELIABILITY = ["outcome", "reliability", "lower", "upper", "reliability_of_mean", "people", "recordings"]
TRAITS = ["person", "outcome", "mean", "lower", "upper", "others", "distinctive", "probability_highest", "recordings"]


def trait_tables(rows: Rows, seed: int = 0) -> dict[str, pd.DataFrame]:
    """`reliability` has a row for each outcome that two people have twice, and `traits` for each person and outcome.

    An outcome is distinctive of a person who has more of it than the average other person in the earlier half of
    their recordings, and in the later half too, each at one-sided p < 0.05. Over all their recordings it must also
    pass a false discovery rate of 5% among all people and outcomes.
    """
    rng, reliability, traits = np.random.default_rng(seed), [], []
    for k, outcome in enumerate(rows.outcomes.names):
        columns = {"value": rows.outcomes.values[:, k], "variance": rows.outcomes.variance[:, k]}
        seen = pd.DataFrame({"person": rows.keys["person"].to_numpy(), **columns, "weight": rows.weight[:, k]}).dropna()
        if len(set(seen["person"])) < 2:
            continue
        if (repeated := seen.loc[seen.duplicated("person", keep=False)])["person"].nunique() > 1:
            reliability.append((outcome, *_intraclass(repeated)))
        traits.append(_people(seen, rows.units[k] == POINTS, rng).assign(outcome=outcome))
    table = pd.concat(traits).reset_index() if traits else pd.DataFrame(columns=TRAITS)
    if traits:
        table["distinctive"] = table["holds"] & (stats.false_discovery_control(table["p"]) < LEVEL)
    table = table.sort_values("person", kind="stable", ignore_index=True).filter(TRAITS)
    return {"reliability": pd.DataFrame(reliability, columns=RELIABILITY).dropna(), "traits": table}


def _intraclass(seen: pd.DataFrame) -> tuple[float, ...]:
    """The one-way intraclass correlation of single recordings with its F interval, and that of a person's mean."""
    values: Any = seen.groupby("person")["value"]
    counts, rows, people = values.size().to_numpy(), len(seen), values.ngroups
    between = counts @ (values.mean().to_numpy() - seen["value"].mean()) ** 2 / (people - 1)
    within = ((seen["value"] - values.transform("mean")) ** 2).sum() / (rows - people)
    if between + within < 1e-18:
        return (np.nan,) * 6
    size = (rows - counts @ counts / rows) / (people - 1)
    ratios = (
        between / (within + 1e-18) / np.array([1, *stats.f.ppf([1 - LEVEL / 2, LEVEL / 2], people - 1, rows - people)])
    )
    return *((ratios - 1) / (ratios + size - 1)), 1 - 1 / max(ratios[0], 1), people, rows


def _people(seen: pd.DataFrame, share: bool, rng: np.random.Generator) -> pd.DataFrame:
    by_person: Any = seen.groupby("person")
    freedom = len(seen) - by_person.ngroups
    scatter = ((seen["value"] - by_person["value"].transform("mean")) ** 2).sum() / max(freedom, 1)
    # A person's recordings differ by more than their few windows explain.
    seen = seen.assign(variance=seen["variance"] + max(scatter - seen["variance"].mean(), 1e-12))
    if share:  # a share scatters more the nearer it is to a half, so a rare one needs more to stand out
        own, usual = seen["person"].map(_means(seen)["mean"]), seen["value"].mean()
        between = (own + usual) / 2
        seen["variance"] *= np.maximum(between * (1 - between) / max(usual * (1 - usual), 1e-12), 1)
    overall = _means(seen)
    mean, error, count = overall["mean"], overall["error"], len(overall)
    others = (mean.sum() - mean) / (count - 1)
    others_error = np.sqrt((error**2).sum() - error**2) / (count - 1)
    null = stats.t(freedom) if freedom else stats.norm()

    def p(part: pd.DataFrame) -> pd.Series:
        return pd.Series(null.sf((part["mean"] - others) / np.hypot(part["error"], others_error)), mean.index)

    later = by_person.cumcount() >= by_person["value"].transform("size") / 2
    halves = [p(_means(seen.loc[half]).reindex(mean.index)) < LEVEL for half in (~later, later)]
    reach = null.ppf(1 - LEVEL / 2) * error
    return pd.DataFrame(
        {
            "mean": mean,
            "lower": (mean - reach).clip(lower=0),
            "upper": (mean + reach).clip(upper=1 if share else None),
            "others": others,
            "p": p(overall),
            "holds": halves[0] & halves[1],
            "probability_highest": _highest(mean.to_numpy(), error.to_numpy(), rng),
            "recordings": by_person.size(),
        }
    )


def _means(seen: pd.DataFrame) -> Any:
    """Each person's weighted `mean` and its standard `error`."""
    share = seen["weight"] / seen.groupby("person")["weight"].transform("sum")
    sums: Any = pd.DataFrame({"mean": share * seen["value"], "error": share**2 * seen["variance"]}).groupby(
        seen["person"]
    )
    return sums.sum().assign(error=lambda table: np.sqrt(table["error"]))


def _highest(mean: np.ndarray, error: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The probability that each person's tendency is the highest, if tendencies are normal with an unknown spread.

    Where people differ by no more than their errors, that spread is small and the probabilities even out.
    """
    scale = np.hypot(mean.std(), np.median(error))
    spread = scale * np.linspace(0.01, 4, 200)[:, None]
    weight = 1 / (spread**2 + error**2)
    centre = (weight * mean).sum(1, keepdims=True) / weight.sum(1, keepdims=True)
    score = (
        (np.log(weight) - weight * (mean - centre) ** 2).sum(1) - np.log(weight.sum(1)) - (spread[:, 0] / scale) ** 2
    )
    chance = np.exp((score - score.max()) / 2)
    drawn = rng.choice(len(spread), DRAWS, p=chance / chance.sum())
    centre = rng.normal(centre[drawn], weight[drawn].sum(1, keepdims=True) ** -0.5)
    trust = spread[drawn] ** 2 * weight[drawn]
    tendency = rng.normal(centre + trust * (mean - centre), np.sqrt(trust) * error)
    return np.bincount(tendency.argmax(1), minlength=len(mean)) / DRAWS
