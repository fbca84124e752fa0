"""What the timeline and the seating diagram show, for Plotly and Matplotlib alike."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Float

from ...conversation.frames import people_of, regime_holders, target_names
from ..page import colour

# A long or finely stepped meeting is drawn in wider bins, which bounds the size of the page.
MAX_CELLS = 800_000
GREY, INK = "#8a949e", "#1d2329"
KIND_COLOURS = {"convergence": "#332288", "dyad": "#CC6677", "divergence": GREY}


class Binned(NamedTuple):
    """Probabilities in bins of time. `speaking` is a share of the bin, NaN where it is unknown."""

    start_s: float
    bin_s: float
    regime: Float[np.ndarray, "bin regime"]
    gaze: Float[np.ndarray, "bin person target"]
    speaking: Float[np.ndarray, "bin person"]

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.regime) * self.bin_s


class Band(NamedTuple):
    """Rows from `row` downward, whose colour is as strong as their value."""

    name: str
    row: int
    colour: str
    values: Float[np.ndarray, "row bin"]


class Timeline(NamedTuple):
    bands: list[Band]
    headings: dict[int, str]
    labels: dict[int, str]


def binned(
    result: xr.DataTree, start_s: float = -np.inf, end_s: float = np.inf, most_bins: int | None = None
) -> Binned:
    time_s, step_s = result["marginals"]["time"].to_numpy(), result.attrs["step_s"]
    steps = np.flatnonzero((time_s + step_s > start_s) & (time_s <= end_s))
    if not steps.size:
        raise ValueError(f"The meeting runs from {time_s[0]:g} to {time_s[-1] + step_s:g} s, not at {start_s:g} s.")
    count = len(people_of(result))
    width = -(-len(steps) // (most_bins or MAX_CELLS // (count**2 + 4 * count + 1)))
    firsts = np.arange(0, len(steps), width)

    def mean(values: xr.DataArray | xr.DataTree) -> np.ndarray:
        array = np.asarray(values, float)[steps]
        known = np.add.reduceat(np.isfinite(array).astype(float), firsts)
        return np.add.reduceat(np.nan_to_num(array), firsts) / np.where(known > 0, known, np.nan)

    series = result["marginals"]["regime_probability"], result["marginals"]["gaze"], result["observed_data"]["speaking"]
    return Binned(float(time_s[steps[0]]), width * step_s, *map(mean, series))


def timeline(result: xr.DataTree, bins: Binned) -> Timeline:
    """As in the paper's Fig. 9, a convergence is a band at its centre, and a dyad is a band at each of its members."""
    people, holders = people_of(result), regime_holders(result)
    count, chart = len(people), Timeline([], {}, {})

    def block(heading: str, names: list[str]) -> int:
        first = max(chart.labels, default=-2) + 3
        chart.headings[first - 1] = heading
        chart.labels.update(enumerate(names, start=first))
        return first

    row = block("Regime", [*people, "divergence"])
    for size, kind in [(1, "convergence"), (2, "dyad")]:
        members = np.array([[len(group) == size and person in group for group in holders] for person in range(count)])
        chart.bands.append(Band(kind, row, KIND_COLOURS[kind], members @ bins.regime.T))
    chart.bands.append(Band("divergence", row + count, GREY, bins.regime.T[-1:]))
    row = block("Speech", people)
    chart.bands.extend(Band("speech", row + p, colour(p), np.nan_to_num(bins.speaking.T[[p]])) for p in range(count))
    if np.isnan(bins.speaking).any():
        chart.bands.append(Band("unknown", row, GREY, 0.25 * np.isnan(bins.speaking.T)))
    for viewer, name in enumerate(people):
        order = [*(target for target in range(count) if target != viewer), viewer]
        row = block(f"{name} looks at", [target_names(people, viewer)[target] for target in order])
        for offset, target in enumerate(order):
            chart.bands.append(Band("gaze", row + offset, target_colour(viewer, target), bins.gaze.T[[target], viewer]))
    return chart


def target_colour(viewer: int, target: int) -> str:
    return GREY if target == viewer else colour(target)


def regime_phrases(result: xr.DataTree) -> list[str]:
    people = people_of(result)
    forms = ["divergence", "convergence on {}", "dyad of {} and {}"]
    return [forms[len(group)].format(*(people[person] for person in group)) for group in regime_holders(result)]


def clock(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
