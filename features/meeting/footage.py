"""A meeting's videos, tracked."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..heads.settings import HeadTracking
from ..heads.track import track_heads
from ..video.isolation import side_by_side
from .file import IGNORE, MeetingFile
from .heads import CUES

log = logging.getLogger(__name__)

type Tracks = dict[str, xr.Dataset]


def track_people(meeting: MeetingFile, settings: HeadTracking) -> Tracks:
    """Each person's result of `track_heads`, on the meeting's clock. Someone whose camera shows no face has none."""
    tracks: Tracks = {}
    if isinstance(meeting.video, Path):
        names = meeting.left_to_right or []
        shot = track_heads(meeting.video, len(names), settings)
        tracks = {name: shot.isel(face=face, drop=True) for face, name in enumerate(names) if name != IGNORE}
    elif meeting.video:
        from ..video.decode import probe  # imported here, so that annotation files need no video library

        for path in meeting.video.values():
            probe(path)  # a file that is not a video is a mistake, where a video with no face is a failed camera

        def track(path: Path) -> xr.Dataset | InputError:
            try:
                return track_heads(path, 1, settings).isel(face=0, drop=True)
            except InputError as error:
                return error

        found = dict(zip(meeting.video, side_by_side(track, meeting.video.values()), strict=True))
        tracks = {person: result for person, result in found.items() if isinstance(result, xr.Dataset)}
        failures = {person: result for person, result in found.items() if isinstance(result, InputError)}
        for person, error in failures.items():
            if not tracks:
                raise error
            log.warning("%s The analysis goes on without %s's head direction.", error, person)
    return {
        person: track.assign_coords(time=track["time"] + meeting.offset("video", person))
        for person, track in tracks.items()
    }


def tracked_heads(tracks: Tracks) -> pd.DataFrame:
    """The tracks as `read_heads` would give them."""
    tables = [
        pd.DataFrame(
            {"person": person, "time_s": track["time"]}
            | {cue: track[cue].astype(float) if cue in track else np.nan for cue in CUES}
        )
        for person, track in tracks.items()
    ]
    return pd.concat(tables, ignore_index=True)
