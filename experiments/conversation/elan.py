"""A result as an ELAN file."""

import mimetypes
from pathlib import Path

import numpy as np
import pympi
import xarray as xr

from ...features.meeting.file import MeetingFile
from .frames import frame_table, people_of, role_table


def write_elan(result: xr.DataTree, path: Path, file: MeetingFile | None = None) -> None:
    """Write the tier `regime`, and each person's `speech_`, `gaze_` and `role_`. `file` links the recordings."""
    frames, roles, meeting = frame_table(result), role_table(result), result["observed_data"]
    time_s = frames["time_s"].to_numpy()
    edges_ms = np.round(1000 * np.append(time_s, time_s[-1] + result.attrs["step_s"])).astype(int).tolist()
    tiers: list[tuple[str, str | None, np.ndarray]] = [("regime", None, frames["regime"].to_numpy())]
    for person, speaking in zip(people_of(result), meeting["speaking"].to_numpy().T, strict=True):
        tiers.append((f"speech_{person}", person, np.where(speaking == 1, "speaking", "")))
        tiers.append((f"gaze_{person}", person, frames[f"gaze_{person}"].to_numpy()))
        tiers.append((f"role_{person}", person, roles[f"role_{person}"].replace("none", "").to_numpy()))
    document = pympi.Eaf(author="shigusa")
    document.remove_tier("default")
    for name, participant, values in tiers:
        document.add_tier(name, part=participant, ann="shigusa")
        changes = np.flatnonzero(values[1:] != values[:-1]) + 1
        for start, end in zip([0, *changes], [*changes, len(values)], strict=True):
            if values[start]:
                document.add_annotation(name, edges_ms[start], edges_ms[end], str(values[start]))
    if file:
        _link_recordings(document, file)
    document.to_file(path)


def _link_recordings(document: pympi.Eaf, file: MeetingFile) -> None:
    for stream in ("video", "audio"):
        source = getattr(file, stream) or {}
        for person, path in source.items() if isinstance(source, dict) else [(None, source)]:
            # ELAN can skip the start of a recording, but cannot start one late.
            if (origin_ms := round(-1000 * file.offset(stream, person))) >= 0:
                kind = mimetypes.guess_type(path)[0] or f"{stream}/*"
                document.add_linked_file(path.resolve().as_uri(), mimetype=kind, time_origin=origin_ms or None)
