"""How often the intervals of people.csv hold the person's tendency.

Usage: accuracy_people.py [AMI_FOLDER]

Simulated: people with fixed habits, whose tendency is their measure over a very long meeting.
AMI, with labelled gaze: whether two parts of a meeting differ by more than their draws allow.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from known_meetings import STEP_S, bouts, known_result

from shigusa.experiments.conversation.people import people_group, people_table
from shigusa.experiments.conversation.turn_taking import speech_group
from shigusa.features.meeting.file import read_meeting_file
from shigusa.features.meeting.read import on_grid, read_streams
from shigusa.features.meeting.settings import MeetingFeatures

KEYS = ["person", "measure"]


def simulated(count: int, duration_s: int, meetings: int) -> pd.Series:
    truth = people_table(bouts(200_000, count, 10_000)).set_index(KEYS)["mean"].rename("truth")
    rows = pd.concat(people_table(bouts(duration_s, count, seed)).join(truth, on=KEYS) for seed in range(meetings))
    return by_measure(rows["measure"], rows["truth"].between(rows["lower"], rows["upper"]))


def by_measure(measure: pd.Series, inside: pd.Series) -> pd.Series:
    shares = inside.groupby(measure.str.partition(":")[0].to_numpy(), sort=False).mean()
    return pd.concat([shares, pd.Series({"all": inside.mean()})])


def real(path: Path, parts: int) -> pd.DataFrame:
    """The odd against the even of `parts` equal stretches."""
    file = read_meeting_file(path)
    streams = read_streams(file, MeetingFeatures())
    gaze = pd.DataFrame(on_grid(file, streams, STEP_S)["gaze"].to_numpy())
    gaze = gaze.where(gaze >= 0).ffill(limit=20).fillna(-1).to_numpy(int)
    speech, length = speech_group(streams.speech.turns, file.people, 0), len(gaze) // parts
    sides = []
    for side in (0, 1):
        turns, looks, span_s = [], [], length * STEP_S
        for position, part in enumerate(range(side, parts, 2)):
            times = (speech[["start_s", "end_s"]] - part * span_s).clip(0, span_s) + position * span_s
            turns.append(times.assign(who=speech["who"]).query("end_s > start_s"))
            looks.append(gaze[part * length : (part + 1) * length])
        group = people_group(known_result(pd.concat(turns), np.concatenate(looks)))
        sides.append(group["draws"].drop_vars("meeting").set_index(row=KEYS))
    first, second = xr.align(*sides)
    above = (first > second).mean("draw").to_series().rename("above").reset_index()
    return above.loc[above["measure"] != "floor_share"]  # it needs the model


if __name__ == "__main__":
    cases = [(4, 900, 60), (4, 300, 60), (2, 600, 100)]
    columns = {f"{count} people, {seconds} s": simulated(count, seconds, n) for count, seconds, n in cases}
    for name, parts in {"AMI, halves": 2, "AMI, alternate eighths": 8}.items() if sys.argv[1:] else ():
        rows = pd.concat(real(path, parts) for path in sorted(Path(sys.argv[1]).glob("*/labelled_gaze.yaml")))
        columns[name] = by_measure(rows["measure"], rows["above"].between(0.025, 0.975))
    print(pd.DataFrame(columns).round(2).to_string())
