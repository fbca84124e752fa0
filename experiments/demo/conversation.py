"""A simulated meeting, as the files that a user would bring."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...features.meeting.turns import write_rttm
from ...features.speech.runs import runs
from ...models.conversation.simulate import simulate_meeting
from ..conversation.frames import target_names

PEOPLE = ["Aoi", "Ben", "Chiara", "Dev"]
DURATION_S = 300
MEETING = f"""\
# Simulated from the conversation model.
people: [{", ".join(PEOPLE)}]  # round the table; each is followed by their right-hand neighbour
speech: speech.rttm
heads: heads.csv
labels:  # for scoring only
  gaze: gaze.csv
  addressees: addressees.csv
"""


def write_meeting(folder: str | Path, seed: int = 0, duration_s: float = DURATION_S) -> Path:
    """Write a meeting file with its speech, heads and true labels, and return its path."""
    folder, meeting = Path(folder), simulate_meeting(PEOPLE, duration_s, seed)
    folder.mkdir(parents=True, exist_ok=True)
    step_s = meeting.attrs["step_s"]

    def intervals(masks: dict[tuple[str, ...], np.ndarray], *columns: str) -> pd.DataFrame:
        rows = [(*(run * step_s), *labels) for labels, mask in masks.items() for run in runs(mask)]
        return pd.DataFrame(sorted(rows), columns=["start_s", "end_s", *columns])

    speaking, gaze = meeting["speaking"].to_numpy() == 1, meeting["true_gaze"].to_numpy()
    speaker, addressee = meeting["true_speaker"].to_numpy(), meeting["true_addressee"].to_numpy()
    looks, addresses = {}, {}
    for one, name in enumerate(PEOPLE):
        for other, target in enumerate(target_names(PEOPLE, one)):
            looks[name, target] = gaze[:, one] == other
            addresses[name, "all" if one == other else target] = (
                (speaker == one) & (addressee == other) & speaking[:, one]
            )
    turns = intervals({(name,): speaking[:, person] for person, name in enumerate(PEOPLE)}, "person")
    write_rttm(turns, folder / "speech.rttm", "simulated")
    intervals(looks, "person", "target").to_csv(folder / "gaze.csv", index=False)
    intervals(addresses, "speaker", "addressees").to_csv(folder / "addressees.csv", index=False)
    # The model's yaw is a step's mean, so it is written for both ends of the step.
    heads = meeting["yaw_deg"].round(1).to_dataframe().reset_index().rename(columns={"time": "time_s"})
    ends = [heads.assign(time_s=(heads["time_s"] + share * step_s).round(3)) for share in (0.05, 0.95)]
    pd.concat(ends).sort_values("time_s", kind="stable").to_csv(folder / "heads.csv", index=False)
    (folder / "meeting.yaml").write_text(MEETING, encoding="utf-8")
    return folder / "meeting.yaml"
