"""OpenFace's head pose and gaze, with each face given to the person in whose seat it is.

OpenFace's axes are the camera's: x to image right, y down and z away. A head's rotation is Rx Ry Rz in radians, and a
face that is not turned looks along -z. `face_id` is a slot of the tracker, which takes up whichever face is free.
"""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..tables import Kind, read_table, require_filled
from .file import MeetingFile
from .rows import place, with_people

log = logging.getLogger(__name__)

POSITION = ["pose_tx", "pose_ty", "pose_tz"]
ROTATION = ["pose_rx", "pose_ry", "pose_rz"]
EYES = [[f"gaze_{eye}_{axis}" for axis in "xyz"] for eye in (0, 1)]
GAZE_ANGLES = ["gaze_angle_x", "gaze_angle_y"]
# Other faces are passers-by or false detections when they have at most this share of the rows.
PASSING_FACE_SHARE = 0.2
# A slot has changed faces if it jumps by most of a head's width, and may have if it was empty for a while.
JUMP_MM, LOST_S = 120.0, 1.0
# How far from their usual place a seated person's head gets.
REACH_MM = 500.0


def read_openface(path: Path, meeting: MeetingFile, owner: str | None) -> pd.DataFrame:
    """The rows in which a face was found, as `person, time_s, counted` and whichever cues the file allows."""
    numbers = ["frame", "success", "pose_rx", "pose_rz", *POSITION, *EYES[0], *EYES[1], *GAZE_ANGLES]
    optional: dict[str, Kind] = {"face_id": "text", "timestamp": "time", **dict.fromkeys(numbers, "number")}
    table = _timed(path, read_table(path, {"pose_ry": "number"}, optional), meeting.rate(owner))
    found = table["pose_ry"].notna() & (table["success"] == 1 if "success" in table else True)
    if (bad := np.flatnonzero(found & (table["pose_ry"].abs() > 2 * np.pi))).size:
        raise InputError(f"{place(path, table, bad[0])}: pose_Ry is too large to be in radians, as OpenFace writes it.")
    if owner is None and "face_id" not in table:
        raise InputError(f"{path} is one person's OpenFace file. Write `heads: {{person: file, ...}}`.")
    table = table.loc[found]
    if "face_id" in table:
        table = table.assign(face_id=table["face_id"].str.replace(r"[.,]0+$", "", regex=True))
    table = table.assign(**_cues(table))
    if table.empty:
        return table.assign(person=owner or "")
    return _own_rows(path, table, owner).assign(person=owner) if owner else _named(path, table, meeting)


def _timed(path: Path, table: pd.DataFrame, rate: float | None) -> pd.DataFrame:
    frames = len(table["frame"].unique()) if "frame" in table else 0
    if "timestamp" in table and (len(table["timestamp"].dropna().unique()) > 1 or frames <= 1):
        require_filled(path, table, ["timestamp"])
        if rate:
            log.info("%s has times of its own, so `frame_rate` does not apply to it.", path.name)
        return table.assign(time_s=table["timestamp"], counted=False)
    if not (rate and frames):
        raise InputError(
            f"{path} has no times: OpenFace writes every timestamp as 0 for a folder of images. "
            "Keep its `frame` column, and give the images' `frame_rate:` in the meeting file."
        )
    require_filled(path, table, ["frame"])
    return table.assign(time_s=(table["frame"] - 1) / rate, counted=True)


def _cues(table: pd.DataFrame) -> dict[str, np.ndarray]:
    angles = table.reindex(columns=ROTATION).to_numpy(float)
    cues = {"yaw_deg": -np.degrees(angles[:, 1]), "pitch_deg": -np.degrees(angles[:, 0])}
    if {*EYES[0], *EYES[1]} <= set(table):
        gaze = table[EYES[0]].to_numpy(float) + table[EYES[1]].to_numpy(float)
    elif set(GAZE_ANGLES) <= set(table):
        slopes = np.tan(table[GAZE_ANGLES].to_numpy(float))
        gaze = np.c_[slopes, -np.ones(len(table))]
    else:
        return cues
    # Gaze is given in the camera's axes, and as exactly straight ahead or zero when the eyes were not fitted.
    fitted = np.abs(gaze[:, :2]).sum(axis=1) > 0
    if fitted.any():
        x, y, z = Rotation.from_euler("XYZ", np.nan_to_num(angles)).apply(np.nan_to_num(gaze), inverse=True).T
        cues["eye_yaw_deg"] = np.where(fitted, np.degrees(np.arctan2(x, -z)), np.nan)
        cues["eye_pitch_deg"] = np.where(fitted & np.isfinite(angles[:, 0]), np.degrees(np.arctan2(-y, -z)), np.nan)
    return cues


def _own_rows(path: Path, table: pd.DataFrame, owner: str) -> pd.DataFrame:
    if "face_id" not in table or len(table["face_id"].unique()) == 1:
        return table
    if (stretches := _stretches(table)) is None:
        own = table["face_id"] == table["face_id"].mode().iloc[0]
    else:
        longest = stretches.loc[stretches["stretch"] == stretches["stretch"].mode().iloc[0], ["x", "y"]]
        own = _nearest_seats(stretches, longest.to_numpy()[:1]) == 0
    if own.mean() < 1 - PASSING_FACE_SHARE:
        raise InputError(
            f"{path} follows several faces (face_id {', '.join(table['face_id'].unique()[:8])}). Keep only {owner}'s "
            "rows, or give it as the one `heads` file and name its faces with `left_to_right:`."
        )
    if not own.all():
        log.warning("%s: left out %d rows of faces that appear briefly.", path.name, (~own).sum())
    return table.loc[own]


def _named(path: Path, table: pd.DataFrame, meeting: MeetingFile) -> pd.DataFrame:
    if (stretches := _stretches(table)) is None:
        if meeting.left_to_right:
            raise InputError(f"{path} lacks pose_Tx, pose_Ty or pose_Tz, which `left_to_right` needs.")
        log.warning("%s lacks pose_Tx, pose_Ty or pose_Tz, so a face_id that changes faces goes unseen.", path.name)
        return with_people(path, table.assign(person=table["face_id"]), meeting)
    find = _seats_in_order if meeting.left_to_right else _seats_of_slots
    names, seats = find(path, stretches, meeting)
    seat = _nearest_seats(stretches, seats)
    if (strays := table.loc[seat < 0, "face_id"]).size:
        if strays.size > PASSING_FACE_SHARE * len(table) / len(seats) and not meeting.left_to_right:
            for slot in strays.unique():
                if meeting.person(slot) is None:
                    raise meeting.unknown(slot, path)
        log.warning("%s: left out %d rows of faces that are in nobody's seat.", path.name, strays.size)
    table = table.assign(person=pd.Series(np.array(names)[seat], seat.index)).loc[seat >= 0]
    moved = np.asarray(table["face_id"].map(meeting.person) != table["person"])
    if moved.any() and not meeting.left_to_right:
        log.warning(
            "%s: a face_id changes faces, first at %g s. Each person is the face in their first seat.",
            path.name,
            table.loc[moved, "time_s"].min(),
        )
    return table.loc[table["person"].isin(meeting.people)]


def _stretches(table: pd.DataFrame) -> pd.DataFrame | None:
    """Number the stretches over which a slot surely holds one face. `x`, `y` are its place in the picture."""
    if not set(POSITION) <= set(table) or not (table["pose_tz"].to_numpy() > 0).all():
        return None
    # Depth is far less certain than direction, so every face is put at the usual depth.
    scale = table["pose_tz"].median() / table["pose_tz"]
    rows = table[["face_id", "time_s"]].assign(x=table["pose_tx"] * scale, y=table["pose_ty"] * scale)
    rows = rows.sort_values(["face_id", "time_s"], kind="stable")
    change = rows.groupby("face_id")[["time_s", "x", "y"]].diff()
    lost_s = max(LOST_S, 2 * change.loc[:, "time_s"].median())
    rows["stretch"] = (~((change["time_s"] <= lost_s) & (np.hypot(change["x"], change["y"]) < JUMP_MM))).cumsum()
    rows[["x", "y"]] = rows.groupby("stretch")[["x", "y"]].transform("median")
    return rows.loc[table.index]


def _seats_in_order(path: Path, stretches: pd.DataFrame, meeting: MeetingFile) -> tuple[list[str], np.ndarray]:
    names = meeting.left_to_right or []
    faces = np.asarray(stretches.groupby("time_s")["x"].transform("size"))
    if not (faces == len(names)).any():
        raise InputError(
            f"`left_to_right` has {len(names)} names, but {path} usually has {np.median(faces):.0f} faces."
        )
    full = stretches.loc[faces == len(names)].sort_values(["time_s", "x"])
    return names, np.median(full[["x", "y"]].to_numpy().reshape(-1, len(names), 2), axis=0)


def _seats_of_slots(path: Path, stretches: pd.DataFrame, meeting: MeetingFile) -> tuple[list[str], np.ndarray]:
    first = stretches.sort_values("time_s", kind="stable").drop_duplicates("face_id")
    seats: list[tuple[str, np.ndarray]] = []
    for slot, seat in zip(first["face_id"], first[["x", "y"]].to_numpy(), strict=True):
        person = meeting.person(slot)
        taken = next((name for name, other in seats if np.hypot(*(seat - other)) < JUMP_MM), None)
        if taken and person in meeting.people and taken != person:
            raise InputError(
                f"{path}: face_id {slot} ({person}) first appears in the seat of {taken}, since a face_id is a slot "
                "of the tracker and not a person. Name the faces with `left_to_right:` instead of `names:`."
            )
        if person and not taken:
            seats.append((person, seat))
    if not seats:
        raise InputError(f"{path} does not say whose each face is. Add `left_to_right:` to the meeting file.")
    return [name for name, _ in seats], np.array([seat for _, seat in seats])


def _nearest_seats(stretches: pd.DataFrame, seats: np.ndarray) -> pd.Series:
    """Each row's seat, or -1 if it is in none, or if another face is nearer to that seat at the time."""
    distance = np.linalg.norm(stretches[["x", "y"]].to_numpy()[:, None] - seats, axis=2)
    rows = stretches.assign(seat=distance.argmin(axis=1), distance=distance.min(axis=1)).sort_values("distance")
    rows.loc[rows.duplicated(["time_s", "seat"]) | ~(rows["distance"] < REACH_MM), "seat"] = -1
    return rows.loc[stretches.index, "seat"]
