"""The parts of a result, whether it holds one meeting or many."""

import json
from pathlib import Path

import pandas as pd
import xarray as xr

from ...features.meeting.coverage import coverage_of
from ...features.meeting.finding import name_of


def meetings_of(result: xr.DataTree) -> dict[str, xr.DataTree]:
    """Each finished meeting's own result, under the meeting's name."""
    parts = [result] if "marginals" in result else result["meetings"].children.values()
    return {meeting_name(part): part for part in parts}


def meeting_name(result: xr.DataTree) -> str:
    settings = json.loads(result.attrs.get("settings", "{}"))
    return settings.get("name") or name_of(Path(settings.get("input", "meeting")))


def meeting_table(result: xr.DataTree) -> pd.DataFrame:
    """What became of each meeting file of a run of many: `meetings.csv`."""
    return stored_table(result, "files")


def stored_table(result: xr.DataTree, group: str) -> pd.DataFrame:
    return result[group].to_dataset().to_dataframe().reset_index(drop=True)


def table_group(table: pd.DataFrame) -> xr.DataTree:
    """A table in the form that `stored_table` reads."""
    numeric = table.select_dtypes(["number", "bool"]).columns
    columns = {name: ("row", table[name].to_numpy(None if name in numeric else str)) for name in table}
    return xr.DataTree(xr.Dataset(columns))


def coverage(result: xr.DataTree) -> xr.Dataset:
    """`seen(time, person)` and `covered(time)` of one meeting."""
    observed = result["observed_data"].to_dataset()
    return observed[["seen", "covered"]] if "seen" in observed else coverage_of(observed, result.attrs["step_s"])


def totals_coverage(result: xr.DataTree) -> xr.Dataset:
    """The steps that the posterior's totals are over. Runs of format 1 summed over all of them."""
    return coverage(result) | bool(result.attrs.get("totals_include_unseen"))


def recordings_of(result: xr.DataTree) -> pd.DataFrame:
    """The videos and head files: `meeting, person, stream, file, offset_s`. A file's time plus `offset_s` is the
    meeting's. `person` is "" for a file that everyone shares."""
    rows = []
    for name, part in meetings_of(result).items():
        file = json.loads(part.attrs["settings"])["meeting"]
        for stream in ("video", "heads"):
            source, offset = file.get(stream) or {}, file.get("offset_s", {}).get(stream, 0.0)
            for person, path in (source if isinstance(source, dict) else {"": source}).items():
                offset_s = offset.get(person, 0.0) if isinstance(offset, dict) else offset
                rows.append((name, person, stream, path, offset_s))
    return pd.DataFrame(rows, columns=["meeting", "person", "stream", "file", "offset_s"])
