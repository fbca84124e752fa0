"""What the timeline and the seating diagram show, in the page's viewer and in the figures alike."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from ....features.errors import InputError
from ...conversation.frames import gaze_probabilities, people_of, places_of, regime_holders, target_names
from ...conversation.results import coverage
from ..paper import colour

# A long or finely stepped meeting is drawn in wider bins, which bounds the size of the page.
MAX_CELLS = 2_000_000
AWAY_COLOUR = "#56616b"


class Binned(NamedTuple):
    """Probabilities in bins of time, NaN where nothing was seen. `speaking` is a share of the bin.

    The targets of gaze are the people and then the places. A viewer's own index is away.
    """

    start_s: float
    bin_s: float
    regime: Float[np.ndarray, "bin regime"]
    gaze: Float[np.ndarray, "bin person target"]
    speaking: Float[np.ndarray, "bin person"]

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.regime) * self.bin_s

    @property
    def targets(self) -> Int[np.ndarray, "bin person"]:
        """As in frames.csv: the most probable person or away, and then which kind of away."""
        people, targets = self.gaze.shape[1:]
        away = np.eye(people, targets, dtype=bool) | (np.arange(targets) >= people)
        at_person, elsewhere = self.gaze * ~away, self.gaze * away
        return np.where(at_person.max(2) > elsewhere.sum(2), at_person.argmax(2), elsewhere.argmax(2))


class Row(NamedTuple):
    """Its colour is as strong as its values."""

    label: str
    colour: str
    values: Float[np.ndarray, " bin"]


class Block(NamedTuple):
    heading: str
    rows: list[Row]


def binned(
    result: xr.DataTree, start_s: float = -np.inf, end_s: float = np.inf, most_bins: int | None = None
) -> Binned:
    time_s, step_s = result["marginals"]["time"].to_numpy(), result.attrs["step_s"]
    steps = np.flatnonzero((time_s + step_s > start_s) & (time_s <= end_s))
    if not steps.size:
        raise InputError(f"The meeting runs from {time_s[0]:g} to {time_s[-1] + step_s:g} s, not at {start_s:g} s.")
    gaze, known = gaze_probabilities(result), coverage(result)
    width = -(-len(steps) // (most_bins or MAX_CELLS // (gaze.shape[1] * (gaze.shape[2] + 5))))
    firsts = np.arange(0, len(steps), width)

    def mean(values: np.ndarray) -> np.ndarray:
        count = np.add.reduceat(np.isfinite(values[steps]).astype(float), firsts)
        return np.add.reduceat(np.nan_to_num(values[steps]), firsts) / np.where(count > 0, count, np.nan)

    return Binned(
        float(time_s[steps[0]]),
        width * step_s,
        mean(np.where(known["covered"].to_numpy()[:, None], result["marginals"]["regime_probability"], np.nan)),
        mean(np.where(known["seen"].to_numpy()[..., None], gaze, np.nan)),
        mean(np.asarray(result["observed_data"]["speaking"], float)),
    )


def timeline(result: xr.DataTree, bins: Binned) -> list[Block]:
    """After the paper's Fig. 9. A row has one meaning, so that none depends on telling colours apart."""
    people, holders, places = people_of(result), regime_holders(result), places_of(result)

    def by_person(values: np.ndarray) -> list[Row]:
        return [Row(name, colour(person), values[:, person]) for person, name in enumerate(people)]

    def regimes(size: int) -> np.ndarray:
        return bins.regime @ [[len(group) == size and one in group for one in range(len(people))] for group in holders]

    nobody = Row("nobody", AWAY_COLOUR, bins.regime[:, holders.index(())])
    blocks = [Block("Speaks", by_person(bins.speaking))]
    if len(people) > 2:
        blocks += [Block("Addresses the group (convergence)", by_person(regimes(1)))]
        blocks += [Block("Talks with one other (dyad)", by_person(regimes(2)))]
        blocks += [Block("Nobody holds the floor (divergence)", [nobody._replace(label="")])]
    else:
        blocks += [Block("Holds the floor", [*by_person(regimes(1)), nobody])]
    for viewer, name in enumerate(people):
        names = [*target_names(people, viewer), *places]
        order = [*(target for target in range(len(names)) if target != viewer), viewer]
        rows = [Row(names[to], target_colour(viewer, to, len(people)), bins.gaze[:, viewer, to]) for to in order]
        blocks.append(Block(f"{name} looks at", rows))
    return blocks


def target_colour(viewer: int, target: int, people: int) -> str:
    return AWAY_COLOUR if target == viewer or target >= people else colour(target)


def regime_phrases(result: xr.DataTree) -> list[str]:
    people = people_of(result)
    one = "{} addresses the group" if len(people) > 2 else "{} holds the floor"
    forms = ["nobody holds the floor", one, "{} and {} talk to each other"]
    return [forms[len(group)].format(*(people[person] for person in group)) for group in regime_holders(result)]
