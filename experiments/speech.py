"""The `speech` command: who speaks when, from sound."""

import logging
from pathlib import Path

import xarray as xr

from ..features.meeting.file import read_meeting_file
from ..features.meeting.footage import track_people
from ..features.meeting.settings import MeetingFeatures
from ..features.meeting.sound import as_turns, hear_speaking
from ..features.meeting.turns import write_rttm
from .runs import open_run

log = logging.getLogger(__name__)


def detect_speech(
    meeting: str | Path,
    *,
    features: MeetingFeatures = MeetingFeatures(),
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataArray:
    """Find each person's speech in a meeting's `audio`, or in its videos' own sound, and write `speech.rttm`.

    Returns 1, 0 or NaN for unknown over `(time, person)`, in frames of 32 ms on the meeting's clock.
    """
    file = read_meeting_file(meeting)
    settings = {
        "input": Path(meeting).resolve(),
        "meeting": file.model_dump(exclude_defaults=True),
        "features": features,
    }
    inputs = [meeting, *file.files()]
    with open_run(output, "speech", settings, inputs=inputs, writes=["speech.rttm"], overwrite=overwrite) as run:
        speaking = hear_speaking(file, features.speech, lambda: track_people(file, features.heads))
        turns, known = as_turns(speaking)
        for person in file.people:
            own = turns.loc[turns["person"] == person]
            log.info("%s speaks for %.1f s in %d turns.", person, (own["end_s"] - own["start_s"]).sum(), len(own))
        if run.files:
            write_rttm(turns, run.files / "speech.rttm", file.recording or Path(meeting).stem, known)
    return speaking
