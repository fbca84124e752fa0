"""Each person's measures, with intervals for their tendency: `people.csv`."""

import zlib

import numpy as np
import pandas as pd
import xarray as xr

from .frames import people_of
from .measures import MEASURES, Ratio, ratios
from .results import meeting_name, meetings_of
from .tendency import DRAWS, Resampler

INTERVAL = 0.95
# About as long as a look or an utterance lasts. A measure that rests on less time than this is left out.
BOUT_S = 3.0
# Fewer lengths than this say nothing of their spread.
MIN_LENGTHS = 3
KEYS = ["meeting", "person", "measure"]


def people_draws(result: xr.DataTree) -> xr.DataArray:
    """Draws of each tendency over `(row, draw)`, with `meeting`, `person` and `measure` along `row`.

    Draws are joint within a meeting, so `(a > b).mean()` is the probability of an order.
    """
    return people_group(result)["draws"]


def people_table(result: xr.DataTree) -> pd.DataFrame:
    """`mean` is the value in the meeting, and `lower` to `upper` the 95% interval of the person's tendency."""
    group = people_group(result)
    table = pd.DataFrame({name: group[name].to_numpy() for name in [*KEYS, "value"]}).rename(columns={"value": "mean"})
    lower, upper = np.quantile(
        group["draws"].to_numpy().astype(float), [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=1
    )
    table["lower"], table["upper"] = np.minimum(lower, table["mean"]), np.maximum(upper, table["mean"])
    return table.assign(observed_s=group["observed_s"].to_numpy(), turns=group["turns"].to_numpy()).round(5)


def people_group(result: xr.DataTree) -> xr.Dataset:
    """The group `people` of one meeting or many, computed where the result has none."""
    if "people" in result:
        return result["people"].to_dataset()
    if "marginals" in result:
        return _measured(meeting_name(result), result)
    return xr.concat([people_group(part) for part in meetings_of(result).values()], "row")


def _measured(meeting: str, result: xr.DataTree) -> xr.Dataset:
    # Seeded by the speech, so that a meeting always gets the same draws and no two meetings share theirs.
    resampler = Resampler(zlib.crc32((result["observed_data"]["speaking"].to_numpy() == 1).tobytes()))
    sizes, people, order = result["posterior"].sizes, people_of(result), list(MEASURES)
    picked = resampler.random.choice(sizes["chain"] * sizes["draw"], DRAWS)
    kept = sorted(filter(_enough, ratios(result)), key=lambda r: (r.person, order.index(r.measure.partition(":")[0])))
    wholes, by_turn = np.array([r.whole.sum() for r in kept]), np.array([r.by_turn for r in kept], bool)
    draws = np.array([_draws(ratio, resampler, picked) for ratio in kept], np.float32).reshape(-1, DRAWS)
    keys = [[meeting] * len(kept), [people[r.person] for r in kept], [r.measure for r in kept]]
    return xr.Dataset(
        {
            "draws": (("row", "draw"), draws),
            "value": ("row", np.array([r.part.sum() for r in kept]) / wholes),
            "observed_s": ("row", np.where(by_turn, np.nan, wholes)),
            "turns": ("row", np.where(by_turn, wholes, np.nan)),
        },
        {name: ("row", np.array(values, str)) for name, values in zip(KEYS, keys, strict=True)},
    )


def _unit(ratio: Ratio) -> str:
    return MEASURES[ratio.measure.partition(":")[0]].unit


def _enough(ratio: Ratio) -> bool:
    return ratio.whole.sum() >= (BOUT_S if not ratio.by_turn else MIN_LENGTHS if _unit(ratio) == "s" else 1)


def _draws(ratio: Ratio, resampler: Resampler, picked: np.ndarray) -> np.ndarray:
    match _unit(ratio):
        case "s":
            return resampler.mean(ratio.part)
        case "per_min":
            return 60 * resampler.rate(ratio.part / 60, ratio.whole)
        case _:
            model = None if ratio.model is None else ratio.model[picked]
            return resampler.share(ratio.part, ratio.whole, 1 if ratio.by_turn else BOUT_S, model)
