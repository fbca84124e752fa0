"""Head yaw from CSV and OpenFace files."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..tables import column_names, read_table, require_filled
from .file import MeetingFile
from .rows import check_times, on_meeting_clock, place, with_people

log = logging.getLogger(__name__)

# A second face_id is a passer-by or a false detection when it has at most this share of the rows.
PASSING_FACE_SHARE = 0.2


def read_heads(meeting: MeetingFile) -> pd.DataFrame:
    """Read the files under `heads:` to `person, time_s, yaw_deg`, with NaN where a track is lost."""
    assert meeting.heads
    sources = meeting.heads.items() if isinstance(meeting.heads, dict) else [(None, meeting.heads)]
    tables = [_read_yaw(path, meeting, owner) for owner, path in sources]
    return on_meeting_clock(pd.concat(tables, ignore_index=True), meeting, "heads")


def _read_yaw(path: Path, meeting: MeetingFile, owner: str | None) -> pd.DataFrame:
    names = column_names(path, ["time_s", "person", "yaw_deg", "timestamp", "pose_ry"])
    if "pose_ry" in names and "yaw_deg" not in names:
        table = _read_openface(path, meeting, owner)
    else:
        table = _read_csv(path, meeting, owner, "person" in names)
    check_times(path, table)
    table = table.drop_duplicates(["person", "time_s", "yaw_deg"])
    if (twice := np.flatnonzero(table.duplicated(["person", "time_s"]))).size:
        person, time_s = table[["person", "time_s"]].iloc[twice[0]]
        raise InputError(
            f"{place(path, table, twice[0])}: {person} has a second yaw at {time_s:g} s. "
            "Give each person one row per time, with enough decimals to tell the frames apart."
        )
    table = table.sort_values("time_s", kind="stable").loc[:, ["person", "time_s", "yaw_deg"]]
    for person, yaw in table.groupby("person")["yaw_deg"]:
        seen = yaw.dropna().to_numpy()
        if len(seen) < 2:
            continue
        if np.ptp(seen) == 0:
            log.warning("%s: %s's yaw never changes, so it is taken as a failed track.", path.name, person)
            table.loc[yaw.index, "yaw_deg"] = np.nan
        elif np.ptp(seen) > 180:
            # Angles that wrap, at 0 or 180 degrees, are moved to the turn that holds their mean direction.
            centre = np.angle(np.exp(1j * np.radians(seen)).sum(), deg=True)
            table.loc[yaw.index, "yaw_deg"] = centre + (yaw - centre + 180) % 360 - 180
    return table


def _read_csv(path: Path, meeting: MeetingFile, owner: str | None, names_people: bool) -> pd.DataFrame:
    if owner and not names_people:
        table = read_table(path, {"time_s": "time", "yaw_deg": "number"}).assign(person=owner)
    else:
        table = read_table(path, {"time_s": "time", "person": "text", "yaw_deg": "number"})
    require_filled(path, table, ["time_s", "person"])
    if owner and len(set(table["person"])) == 1:
        table = table.assign(person=owner)
    else:
        table = with_people(path, table, meeting)
        table = table.loc[table["person"] == owner] if owner else table
    size = np.abs(table["yaw_deg"].to_numpy(float))
    if (bad := np.flatnonzero(size > 360)).size:
        raise InputError(
            f"{place(path, table, bad[0])}: yaw_deg is {table['yaw_deg'].iloc[bad[0]]:g}, which is not an angle. "
            "Leave the cell empty where the track is lost."
        )
    if len(table["yaw_deg"].dropna().unique()) > 1 and (largest := np.nanmax(size)) <= 2 * np.pi:
        raise InputError(f"{path}: yaw_deg never exceeds {largest:.2f}, so it seems to be in radians. Give degrees.")
    return table


def _read_openface(path: Path, meeting: MeetingFile, owner: str | None) -> pd.DataFrame:
    table = read_table(path, {"timestamp": "time", "pose_ry": "number"}, {"success": "number", "face_id": "text"})
    require_filled(path, table, ["timestamp"])
    # OpenFace turns about the image's downward axis, so its positive angle takes the nose to image left.
    yaw_deg = (-180 / np.pi * table["pose_ry"]).where(table.get("success", default=pd.Series(1, table.index)) == 1)
    table = table.assign(time_s=table["timestamp"], yaw_deg=yaw_deg)
    if (bad := np.flatnonzero(yaw_deg.abs() > 360)).size:
        raise InputError(f"{place(path, table, bad[0])}: pose_Ry is too large to be in radians, as OpenFace writes it.")
    if owner is None:
        if "face_id" not in table:
            raise InputError(f"{path} is one person's OpenFace file. Write `heads: {{person: file, ...}}`.")
        return with_people(path, table.assign(person=table["face_id"]), meeting)
    if "face_id" in table and len(shares := table.loc[yaw_deg.notna(), "face_id"].value_counts(normalize=True)) > 1:
        if shares.iloc[0] < 1 - PASSING_FACE_SHARE:
            raise InputError(
                f"{path} follows several faces (face_id {', '.join(shares.index[:8])}). Keep only {owner}'s rows, "
                "or give it as the one `heads` file and map each face_id to a person under `names:`."
            )
        log.warning("%s: kept face_id %s and left out faces that appear briefly.", path.name, shares.index[0])
    if "face_id" in table and len(yaw_deg.dropna()):
        table = table.loc[table["face_id"] == table.loc[yaw_deg.notna(), "face_id"].mode().iloc[0]]
    return table.assign(person=owner)
