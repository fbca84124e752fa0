"""The geometry of the table diagrams and the yaw histograms."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Float

type Point = Float[np.ndarray, " xy"]

SEAT_RADIUS = 0.17
YAW_BINS = 40
# Rarer speech would only clutter the graph; the table beside it has every pair.
LEAST_SHARE = 0.02


class Histogram(NamedTuple):
    edges_deg: Float[np.ndarray, " edge"]
    seconds: Float[np.ndarray, "target bin"]
    means_deg: dict[int, float]


def seats(count: int) -> Float[np.ndarray, "person xy"]:
    """Places on the unit circle as seen from above, where a right-hand neighbour is the next one anticlockwise."""
    angle = 2 * np.pi * (np.arange(count) + 0.5) / count - np.pi / 2
    return np.stack([np.cos(angle), np.sin(angle)], axis=1)


def name_places(count: int) -> Float[np.ndarray, "person xy"]:
    """Above the upper seats and below the lower ones, clear of the arrows."""
    places = seats(count)
    return places + np.outer(np.where(places[:, 1] > -0.01, 1, -1), [0, SEAT_RADIUS + 0.15])


def reach(count: int) -> float:
    """Half the side of a square that holds the seats and their names."""
    return float(np.abs(name_places(count)).max()) + 0.15


def arrows(count: int) -> dict[tuple[int, int], tuple[Point, Point]]:
    """The tail and the head of the arrow between each two seats. The two directions lie side by side."""
    places, found = seats(count), {}
    for one, other in permutations(range(count), 2):
        along = (places[other] - places[one]) / np.linalg.norm(places[other] - places[one])
        aside, gap = 0.07 * np.array([along[1], -along[0]]), 1.2 * SEAT_RADIUS * along
        found[one, other] = (places[one] + gap + aside, places[other] - gap + aside)
    return found


def addressing_weights(result: xr.DataTree) -> tuple[np.ndarray, dict[tuple[int, int], float]]:
    """The mean seconds for which each person addresses each, and the arrows worth drawing with weights up to 1."""
    seconds = result["posterior"].to_dataset()["addressing_s"].mean(["chain", "draw"]).to_numpy()
    pairs = {pair: float(seconds[pair]) for pair in arrows(len(seconds))}
    most = max(pairs.values())
    return seconds, {pair: value / most for pair, value in pairs.items() if value > LEAST_SHARE * most}


def yaw_histograms(result: xr.DataTree) -> dict[int, Histogram]:
    """For each person with head data, their time at each yaw, split by the probability of each target."""
    yaw, gaze = result["observed_data"]["yaw_deg"].to_numpy(), result["marginals"]["gaze"].to_numpy()
    found = {}
    for person in np.flatnonzero(np.isfinite(yaw).any(axis=0)).tolist():
        seen = np.isfinite(yaw[:, person])
        edges = np.histogram_bin_edges(yaw[seen, person], YAW_BINS)
        counts = np.array([np.histogram(yaw[seen, person], edges, weights=w)[0] for w in gaze[seen, person].T])
        means = result["posterior"].to_dataset()["yaw_mean_deg"].mean(["chain", "draw"]).isel(person=person)
        others = {(person + on) % yaw.shape[1]: float(means.sel(seat=f"+{on}")) for on in range(1, yaw.shape[1])}
        found[person] = Histogram(edges, counts * result.attrs["step_s"], others)
    return found
