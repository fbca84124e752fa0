"""What a changed setting did: a run against the first, as a number and as a sentence."""

from collections import Counter

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from ..reports.page import percent
from .matching import COLUMNS, fates_by_shape, fates_by_windows, paired
from .reading import Summary

VERBS = {"stays": "stay", "splits": "split", "merges": "merge", "vanishes": "vanish"}
KINDS = {"convergence": "addressing the group", "dyad": "dyads", "divergence": "nobody holding the floor"}
ACCURACIES = {"regime_accuracy": "regimes", "gaze_accuracy": "gaze"}


def agreement(first: Summary, second: Summary) -> float:
    """Agreement on what both runs labelled. NaN unless they analysed the same input."""
    if first.labels is None or second.labels is None or first.source != second.source:
        return np.nan
    if first.command == "conversation":
        both = pd.merge_asof(first.labels, second.labels, on="time_s", by="meeting", direction="nearest")
        both = both.query("regime_x != '' and regime_y != ''")
        return len(both.query("regime_x == regime_y")) / len(both) if len(both) else np.nan
    both = paired(first.labels, second.labels).query("stratum != 'still' and stratum_other != 'still'")
    # Strata that were fitted apart would agree by their thresholds alone, so each is scored on its own.
    apart = first.stratified and second.stratified
    parts = [rows for _, rows in both.query("stratum == stratum_other").groupby("stratum")] if apart else [both]
    if not (total := sum(map(len, parts))):
        return np.nan
    return sum(len(rows) * adjusted_rand_score(rows["movement"], rows["movement_other"]) for rows in parts) / total


def fates(first: Summary, second: Summary) -> pd.DataFrame:
    """What became of the first run's movements in the second, and `by` what they were matched."""
    if first.command != "expressions" or first.labels is None or second.labels is None:
        return pd.DataFrame(columns=[*COLUMNS, "by"])
    names = list(first.movements), list(second.movements)
    if first.source == second.source and len(both := paired(first.labels, second.labels)):
        return fates_by_windows(both, *names).assign(by="windows")
    shifts, other_shifts = (np.array(list(run.movements.values())) for run in (first, second))
    return fates_by_shape(shifts, other_shifts, *names).assign(by="shape")


def movements_effect(matched: pd.DataFrame) -> str:
    counts = Counter(fate for _, fate in set(zip(matched["movement"], matched["fate"], strict=True)) if fate != "new")
    total, new = counts.total(), list(matched["fate"]).count("new")
    added = f"{new} new {'one appears' if new == 1 else 'ones appear'}"
    if not total:
        return f"There was no movement before, and {added}." if new else "Neither run has a movement."
    if counts.get("stays") == total:
        text = "The one movement stays" if total == 1 else f"All {total} movements stay"
        return f"{text}, and {added if new else 'none is new'}."
    parts = [f"{counts[fate]} {fate if counts[fate] == 1 else verb}" for fate, verb in VERBS.items() if fate in counts]
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return f"Of {total} {'movement' if total == 1 else 'movements'}, {listed}{f'; {added}' if new else ''}."


def conversation_effect(first: Summary, second: Summary) -> str:
    agreed = agreement(first, second)
    parts = [
        "It is another recording" if np.isnan(agreed) else f"The regime differs for {percent(1 - agreed)} of the time"
    ]

    def change(key: str) -> float:
        return abs(second.figures.get(key, np.nan) - first.figures.get(key, np.nan))

    def went(key: str) -> str:
        before, after = (percent(run.figures[key]) for run in (first, second))
        return f"stays at {before}" if before == after else f"goes from {before} to {after}"

    kind = max(KINDS, key=lambda kind: np.nan_to_num(change(f"share_{kind}"), nan=-1))
    parts.append(f"the share of {KINDS[kind]} {went(f'share_{kind}')}")
    parts += [f"the accuracy of {what} {went(key)}" for key, what in ACCURACIES.items() if not np.isnan(change(key))]
    return f"{', '.join(parts[:-1])}, and {parts[-1]}."
