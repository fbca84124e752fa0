"""Intervals and samples at any rate, brought to the steps between `edges`."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

# Keeps rounding error from deciding which side of a boundary a value falls on.
EPSILON = 1e-6


def covered(intervals: pd.DataFrame, edges: Float[np.ndarray, " edge"]) -> Float[np.ndarray, " step"]:
    """The share of each step that lies inside at least one of the intervals from `start_s` to `end_s`."""
    if intervals.empty:
        return np.zeros(len(edges) - 1)
    ordered = intervals.sort_values("start_s")
    end = np.maximum.accumulate(ordered["end_s"].to_numpy(float))
    start = np.maximum(ordered["start_s"].to_numpy(float), np.r_[-np.inf, end[:-1]])
    total = np.cumsum(end - start)
    knots, inside = np.ravel([start, end], "F"), np.ravel([np.r_[0, total[:-1]], total], "F")
    return np.diff(np.interp(edges, knots, inside)) / np.diff(edges)


def speaking(turns: pd.DataFrame, known: pd.DataFrame, edges: Float[np.ndarray, " edge"]) -> Float[np.ndarray, " step"]:
    """1 where one person speaks for at least half of the step, 0 where they do not, and NaN where it is not known."""
    return np.where(covered(known, edges) >= 0.5 - EPSILON, covered(turns, edges) >= 0.5 - EPSILON, np.nan)


def longest_held(
    labels: pd.DataFrame, column: str, values: list[str], edges: Float[np.ndarray, " edge"]
) -> Int[np.ndarray, " step"]:
    """The index of the value that is held longest in each step, or -1 where less than half of the step has one."""
    shares = np.array([covered(labels.loc[labels[column] == value], edges) for value in values])
    return np.where(shares.sum(axis=0) >= 0.5 - EPSILON, shares.round(6).argmax(axis=0), -1)


def addressees(
    labels: pd.DataFrame, people: list[str], edges: Float[np.ndarray, " edge"]
) -> Int[np.ndarray, "step person"]:
    """Whom each person addresses: someone's index, their own for the group, or -1. Of two, the other is the group."""
    pairs = zip(labels["person"], labels["addressees"], strict=True)
    labels = labels.assign(to=[to[0] if len(to) == 1 and len(people) > 2 else speaker for speaker, to in pairs])
    return np.transpose([longest_held(labels.loc[labels["person"] == name], "to", people, edges) for name in people])


def step_means(
    time_s: Float[np.ndarray, " sample"], values: Float[np.ndarray, " sample"], edges: Float[np.ndarray, " edge"]
) -> Float[np.ndarray, " step"]:
    """The average over time of a sampled signal in each step, NaN where the step has no sample.

    Samples are joined by straight lines, which makes the result nearly the same at any frame rate. No line crosses a
    missing sample or a gap longer than a step, so nothing is invented.
    """
    steps = len(edges) - 1

    def mean(at: np.ndarray, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
        step = np.searchsorted(edges, at, side="right") - 1
        keep = (step >= 0) & (step < steps) & np.isfinite(value)
        total = np.bincount(step[keep], weight[keep], steps)
        return np.bincount(step[keep], (weight * value)[keep], steps) / np.where(total > EPSILON, total, np.nan)

    of_samples = mean(time_s + EPSILON, values, np.ones(len(values)))
    if len(time_s) < 2:
        return of_samples
    knots = np.union1d(time_s, edges[(edges > time_s[0]) & (edges < time_s[-1])])
    middle = (knots[1:] + knots[:-1]) / 2
    line = np.minimum(np.searchsorted(time_s, middle, side="right"), len(time_s) - 1) - 1
    joined = np.diff(time_s)[line] <= edges[1] - edges[0] + EPSILON
    of_lines = mean(middle, np.interp(middle, time_s, values), np.diff(knots) * joined)
    return np.where(np.isnan(of_lines) | np.isnan(of_samples), of_samples, of_lines)


def joined(intervals: pd.DataFrame, gap_s: float = 0.0) -> pd.DataFrame:
    """`start_s, end_s` in order of time, with intervals that overlap or lie within `gap_s` of each other made one."""
    ordered = intervals.sort_values("start_s")
    start, end = ordered["start_s"].to_numpy(float), np.maximum.accumulate(ordered["end_s"].to_numpy(float))
    first = start - np.r_[-np.inf, end][:-1] > gap_s + EPSILON
    return pd.DataFrame({"start_s": start[first], "end_s": end[np.roll(first, -1)]})
