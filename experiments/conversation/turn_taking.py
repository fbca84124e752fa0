"""Turns at talk, from the times of speech alone: who takes over from whom, and after what gap or overlap."""

import numpy as np
import pandas as pd
import xarray as xr

from ...features.meeting.grid import EPSILON, joined
from ...features.speech.runs import runs
from .frames import edges_of, people_of
from .results import stored_table

# A person's pause of up to this length is part of their utterance.
PAUSE_S = 0.2
# A short utterance in a short pause of someone who then goes on is a backchannel, and takes no turn.
BACKCHANNEL_S, BACKCHANNEL_PAUSE_S = 1.0, 1.5
# After a silence of this length the talk has lapsed, and the next turn follows nobody.
LAPSE_S = 10.0


def speech_group(turns: pd.DataFrame, people: list[str], start_s: float) -> pd.DataFrame:
    """A meeting's speech from `start_s` on, as `speech_of` gives it."""
    turns = turns.assign(start_s=turns["start_s"].clip(lower=start_s)).query("end_s > start_s")
    parts = [joined(turns.loc[turns["person"] == name]).assign(who=index) for index, name in enumerate(people)]
    return pd.concat(parts, ignore_index=True)


def speech_of(result: xr.DataTree) -> pd.DataFrame:
    """`start_s, end_s, who` (an index) of all speech. Runs of format 1 know it only to the nearest step."""
    if "turns" in result:
        return stored_table(result, "turns")
    edges, speaking = edges_of(result), result["observed_data"]["speaking"].to_numpy() == 1
    rows = [(*edges[run], who) for who, column in enumerate(speaking.T) for run in runs(column)]
    return pd.DataFrame(rows, columns=["start_s", "end_s", "who"])


def turns_at_talk(result: xr.DataTree) -> pd.DataFrame:
    """`who, start_s, end_s` of each turn, with `after` (an index, or -1) and the `offset_s` from that turn's end."""
    parts = [joined(own, PAUSE_S).assign(who=who) for who, own in speech_of(result).groupby("who")]
    utterances = sorted((row for part in parts for row in part.to_numpy().tolist()), key=lambda row: (row[0], -row[1]))
    turns: list[list[float]] = []
    for start, end, who in utterances:
        if turns and end <= turns[-1][1] + EPSILON:
            continue
        if len(turns) > 1 and turns[-2][2] == who:
            (_, paused, _), (brief_start, brief_end, _) = turns[-2:]
            if brief_end - brief_start < BACKCHANNEL_S and start - paused < BACKCHANNEL_PAUSE_S:
                turns.pop()
        if turns and turns[-1][2] == who and start - turns[-1][1] <= LAPSE_S:
            turns[-1][1] = end
        else:
            turns.append([start, end, who])
    table = pd.DataFrame(turns, columns=["start_s", "end_s", "who"], dtype=float).astype({"who": int})
    offset_s = table["start_s"] - table["end_s"].shift()
    follows = (offset_s <= LAPSE_S) & _all_heard(result, table["end_s"].shift().to_numpy(), table["start_s"].to_numpy())
    return table.assign(after=table["who"].shift(fill_value=-1).where(follows, -1), offset_s=offset_s.where(follows))


def turn_table(result: xr.DataTree) -> pd.DataFrame:
    """`turns_at_talk` by name: `turn_taking.csv`."""
    turns, names = turns_at_talk(result), np.array([*people_of(result), ""])
    table = turns.assign(person=names[turns["who"]], after=names[turns["after"]])
    return table.loc[:, ["person", "start_s", "end_s", "after", "offset_s"]].round(3)


def _all_heard(result: xr.DataTree, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
    """Whether nobody who is ever heard could have spoken unheard in each gap."""
    known = result["observed_data"]["speaking"].notnull().to_numpy()
    unheard = np.r_[0, np.cumsum(~known[:, known.any(axis=0)].all(axis=1))]
    first, last = (np.interp(at, edges_of(result), unheard) for at in (start_s, end_s))
    return last - first < 0.5
