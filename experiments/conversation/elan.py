"""A result as an ELAN file."""

from pathlib import Path

import xarray as xr

from ...features.meeting.file import MeetingFile
from ..elan import Medium, Tier, merged, write_elan
from .frames import edges_of, frame_table, people_of, role_table
from .turn_taking import speech_of


def write_conversation_elan(result: xr.DataTree, path: Path, file: MeetingFile, folder: Path | None = None) -> None:
    """Write the tier `regime`, and each person's `speech_`, `gaze_` and `role_`, linked to the file's recordings."""
    frames, roles, edges, speech = frame_table(result), role_table(result), edges_of(result), speech_of(result)
    tiers = [Tier("regime", merged(edges, frames["regime"].to_numpy()))]
    for index, person in enumerate(people_of(result)):
        tiers += [
            Tier(f"speech_{person}", speech.loc[speech["who"] == index].assign(label="speaking"), person),
            Tier(f"gaze_{person}", merged(edges, frames[f"gaze_{person}"].to_numpy()), person),
            Tier(f"role_{person}", merged(edges, roles[f"role_{person}"].replace("none", "").to_numpy()), person),
        ]
    media = [
        Medium(recording, stream, -file.offset(stream, person))
        for stream in ("video", "audio")
        for person, recording in file.sources(stream)
    ]
    write_elan(path, tiers, media, folder)
