"""The direction of heads and eyes, from CSV and OpenFace files."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..tables import Kind, column_names, read_table, require_filled
from .file import MeetingFile
from .openface import read_openface
from .rows import check_times, on_meeting_clock, place, with_people

log = logging.getLogger(__name__)

CUES = ["yaw_deg", "pitch_deg", "eye_yaw_deg", "eye_pitch_deg"]
# Over a shorter time, a head or an eye may well stay within a degree or two.
STILL_S = 10.0
SLIPS_SHARE = 0.01


def read_heads(meeting: MeetingFile) -> pd.DataFrame:
    """Read the files under `heads:` to `person, time_s` and `CUES`, with NaN where a cue is lost or absent.

    `counted` marks the rows whose time is a frame number over the meeting file's `frame_rate`.
    """
    tables = [_read_file(path, meeting, owner) for owner, path in meeting.sources("heads")]
    return on_meeting_clock(pd.concat(tables, ignore_index=True), meeting, "heads")


def _read_file(path: Path, meeting: MeetingFile, owner: str | None) -> pd.DataFrame:
    names = column_names(path, ["time_s", "frame", "person", "yaw_deg", "timestamp", "pose_ry"])
    if openface := "pose_ry" in names and "yaw_deg" not in names:
        table = read_openface(path, meeting, owner)
    else:
        table = _read_csv(path, meeting, owner, names)
    check_times(path, table)
    table = table.reindex(columns=["person", "time_s", *CUES, "counted"]).drop_duplicates()
    if (twice := np.flatnonzero(table.duplicated(["person", "time_s"]))).size:
        person, time_s = table[["person", "time_s"]].iloc[twice[0]]
        raise InputError(
            f"{place(path, table, twice[0])}: {person} has a second yaw at {time_s:g} s. "
            "Give each person one row per time, with enough decimals to tell the frames apart."
        )
    table = table.sort_values("time_s", kind="stable")
    for person, track in table.groupby("person"):
        for cue in CUES:
            if cue != "yaw_deg":
                track = track.assign(**{cue: _possible(path, str(person), cue, track[cue].to_numpy(float))})
            if not openface and _in_radians(track, cue):
                doubt = f"{person}'s {cue} never exceeds {track[cue].abs().max():.2f}, so it seems to be in radians"
                if cue == "yaw_deg":
                    raise InputError(f"{path}: {doubt}. Give degrees.")
                log.warning("%s: %s, and is left out. Give degrees.", path.name, doubt)
                table.loc[track.index, cue] = np.nan
            else:
                table.loc[track.index, cue] = _continuous(path, str(person), cue, track[cue].to_numpy(float))
    return table


def _in_radians(track: pd.DataFrame, cue: str) -> bool:
    """Whether the values are fractions that, taken as radians, all point into one half of the circle."""
    seen = track[cue].dropna().to_numpy()
    if len(np.unique(seen)) < 2 or np.abs(seen).max() > 2 * np.pi + 0.01 or (seen % 1 == 0).all():
        return False
    if cue != "yaw_deg" and np.ptp(track["time_s"].to_numpy()) < STILL_S:
        return False
    return bool((np.cos(seen - np.angle(np.exp(1j * seen).sum())) > 0).mean() > 0.9)


def _possible(path: Path, person: str, cue: str, angles: np.ndarray) -> np.ndarray:
    """A pitch or an eye's angle, NaN where it is past a right angle: a tracker's slip, or its code for a lost track."""
    if not (angles < 0).any():
        angles = np.where((angles > 180) & (angles <= 360), angles - 360, angles)
    impossible = np.abs(angles) > 90
    if impossible.sum() > SLIPS_SHARE * np.isfinite(angles).sum():
        share = 100 * impossible.sum() / np.isfinite(angles).sum()
        log.warning("%s: %.0f%% of %s's %s is beyond 90 degrees, and is left out.", path.name, share, person, cue)
    return np.where(impossible, np.nan, angles)


def _continuous(path: Path, person: str, cue: str, angles: np.ndarray) -> np.ndarray:
    """The angles without a jump at 0 or 180 degrees, or NaN if they cannot be what the column's name says."""
    seen = angles[np.isfinite(angles)]
    if len(seen) < 2:
        return angles
    centre = np.angle(np.exp(1j * np.radians(seen)).sum(), deg=True)
    if np.ptp(seen) == 0:
        name = cue.removesuffix("_deg").replace("_", " ")
        fate = "taken as a failed track" if cue == "yaw_deg" else "left out"
        log.warning("%s: %s's %s never changes, so it is %s.", path.name, person, name, fate)
    elif cue != "yaw_deg" and abs(centre) > 60:
        log.warning("%s: %s's %s is near %.0f, not near 0, so it is left out.", path.name, person, cue, centre)
    else:
        wraps = np.ptp(seen) > 180 or seen.min() > 180
        return centre + (angles - centre + 180) % 360 - 180 if wraps else angles
    return np.full(len(angles), np.nan)


def _read_csv(path: Path, meeting: MeetingFile, owner: str | None, names: list[str]) -> pd.DataFrame:
    if meeting.left_to_right:
        raise InputError(f"{path} names its people, so `left_to_right` has no use. It is for video and OpenFace.")
    counted = "frame" in names and "time_s" not in names
    required: dict[str, Kind] = {"frame": "number"} if counted else {"time_s": "time"}
    if "person" in names or not owner:
        required["person"] = "text"
    table = read_table(path, {**required, "yaw_deg": "number"}, dict.fromkeys(CUES[1:], "number"))
    require_filled(path, table, list(required))
    if counted:
        if not (rate := meeting.rate(owner)):
            raise InputError(f"{path} has `frame` and no `time_s`. Give its `frame_rate:` in the meeting file.")
        table = table.assign(time_s=(table["frame"] - (table["frame"].min() == 1)) / rate)
    if owner and ("person" not in table or len(set(table["person"])) == 1):
        table = table.assign(person=owner)
    else:
        table = with_people(path, table, meeting)
        table = table.loc[table["person"] == owner] if owner else table
    if (bad := np.flatnonzero(table["yaw_deg"].abs() > 360)).size:
        raise InputError(
            f"{place(path, table, bad[0])}: yaw_deg is {table['yaw_deg'].iloc[bad[0]]:g}, which is not an angle. "
            "Leave the cell empty where the track is lost."
        )
    return table.assign(counted=counted)
