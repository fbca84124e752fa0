"""Each person's share of each movement, with intervals that allow for bouts and for differences between recordings.

A share's variance is taken to be p (1 - p) (bout / windows + between * the sum of its recordings' squared weights).
`bout` is how many windows are worth one independent one, and `between` the correlation of windows in one recording
beyond that. Both are estimated for each movement from everybody together.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import special

# A recording is cut into this many stretches if it is long enough, and into more once they reach the usual length.
STRETCHES, SHORTEST_STRETCH, USUAL_STRETCH, MOST_STRETCHES = 4, 2, 150, 30


class Profiles(NamedTuple):
    share: Float[np.ndarray, "person movement"]
    lower: Float[np.ndarray, "person movement"]
    upper: Float[np.ndarray, "person movement"]
    reliability: Float[np.ndarray, " movement"]
    """The part of the variance between people's shares that is not error. Undefined for fewer than three people."""


def estimate_profiles(
    membership: Float[np.ndarray, "window movement"],
    recording: Int[np.ndarray, " window"],
    person: Int[np.ndarray, " window"],
    people: int,
) -> Profiles:
    """From the moving windows, each recording's together and in order. One who never moved gets NaN."""
    recording = pd.factorize(recording)[0]
    sizes, first = np.bincount(recording), np.unique(recording, return_index=True)[1]
    owner, pieces = (
        person[first],
        np.minimum((sizes // USUAL_STRETCH).clip(STRETCHES, MOST_STRETCHES), sizes // SHORTEST_STRETCH).clip(1),
    )
    place = (np.arange(len(recording)) - first[recording]) * pieces[recording] // sizes[recording]
    stretch = (np.cumsum(pieces) - pieces)[recording] + place
    totals, lengths = sums(membership, stretch, int(pieces.sum())), np.bincount(stretch)
    parent = np.repeat(np.arange(len(sizes)), pieces)

    with np.errstate(invalid="ignore", divide="ignore"):
        by_recording, windows = sums(totals, parent, len(sizes)), np.bincount(owner, sizes, people)[:, None]
        share = sums(by_recording, owner, people) / windows
        # What a label's own uncertainty would add to the variance of a count, in units of p (1 - p).
        unsure = (membership * (1 - membership)).sum(0) / np.nansum(windows * share * (1 - share), axis=0)
        within, within_freedom = _dispersion(totals, lengths, parent, np.nan_to_num(share)[owner])
        across, across_freedom = _dispersion(by_recording, sizes, owner, np.nan_to_num(share))
        bout = np.fmax(within + unsure, 1)
        concentration = np.bincount(owner, sizes**2.0, people)[:, None] / windows**2
        typical = np.nansum(windows * (1 - concentration)) / max(across_freedom, 1)
        between = np.fmax((across + unsure - bout) / typical, 0) if across_freedom else 0 * bout
        parts = np.broadcast_arrays(bout / windows, between * concentration)
        # Satterthwaite's degrees of freedom widen the interval where the two rest on few stretches or recordings.
        variance = parts[0] + parts[1]
        freedom = variance**2 / (parts[0] ** 2 / max(within_freedom, 1) + parts[1] ** 2 / max(across_freedom, 1))
        worth = (special.ndtri(0.975) / special.stdtrit(freedom.clip(2), 0.975)) ** 2 / variance
        lower, upper = (special.betaincinv(share * worth + 0.5, (1 - share) * worth + 0.5, q) for q in (0.025, 0.975))
        seen, reliability = windows[:, 0] > 0, np.full(membership.shape[1], np.nan)
        if seen.sum() >= 3:
            error = (share * (1 - share) * variance)[seen].mean(0)
            reliability = (1 - error / share[seen].var(0, ddof=1)).clip(0, 1)
    # For a share at or next to 0 or 1, an equal-tailed interval would leave the estimate out.
    return Profiles(share, np.minimum(lower, share), np.maximum(upper, share), reliability)


def sums(values: Float[np.ndarray, "row movement"], group: np.ndarray, groups: int) -> np.ndarray:
    return np.array([np.bincount(group, column, groups) for column in values.T]).reshape(values.shape[1], groups).T


def _dispersion(totals: np.ndarray, sizes: np.ndarray, group: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, int]:
    """The scatter of parts about their groups' means, over that of independent windows at the groups' `share`."""
    means = sums(totals, group, len(share)) / np.bincount(group, sizes, len(share))[:, None]
    freedom = (np.bincount(group, minlength=len(share)) - 1).clip(0)
    scatter = ((totals - sizes[:, None] * means[group]) ** 2 / sizes[:, None]).sum(0)
    return scatter / (freedom @ (share * (1 - share))), int(freedom.sum())
