"""Checks that every timed table goes through: its times are possible and its people are known."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .file import AWAY, IGNORE, MAX_TIME_S, MeetingFile, Stream


def place(path: Path, table: pd.DataFrame, row: int | np.integer) -> str:
    """The file, and the line where the table knows it, for a message about the row at position `row`."""
    return f"{path}, line {table.index[row]}" if table.index.name == "line" else str(path)


def check_times(path: Path, table: pd.DataFrame) -> None:
    """Refuse a time past the limit, and an interval that ends before it starts."""
    for column in table.columns.intersection(["time_s", "start_s", "end_s"]):
        values = table[column].to_numpy(float)
        if (bad := np.flatnonzero(~(np.abs(values) <= MAX_TIME_S))).size:
            raise InputError(
                f"{place(path, table, bad[0])}: the time {values[bad[0]]:g} is not within {MAX_TIME_S // 3600} hours. "
                "Times are seconds from the start of the recording, not milliseconds, frames or the time of day."
            )
    if "end_s" in table and (bad := np.flatnonzero(table["end_s"] < table["start_s"])).size:
        start, end = table[["start_s", "end_s"]].iloc[bad[0]]
        raise InputError(f"{place(path, table, bad[0])}: the interval from {start:g} s ends earlier, at {end:g} s.")


def with_people(path: Path, table: pd.DataFrame, meeting: MeetingFile, column: str = "person") -> pd.DataFrame:
    """The table with the meeting's own names in `column`, and without the rows of those who are left out."""
    people = {name: meeting.person(name) for name in table[column].unique()}
    for name, person in people.items():
        if person not in (*meeting.people, IGNORE, AWAY):
            raise meeting.unknown(name, place(path, table, int(np.argmax(table[column] == name))))
    table = table.assign(**{column: table[column].map(people.get)})
    return table.loc[table[column].isin(meeting.people)]


def on_meeting_clock(table: pd.DataFrame, meeting: MeetingFile, stream: Stream) -> pd.DataFrame:
    """The table with each person's offset for the stream added to its times."""
    offsets = table["person"].map({p: meeting.offset(stream, p) for p in meeting.people}.get).astype(float)
    columns = table.columns.intersection(["time_s", "start_s", "end_s"])
    return table.assign(**{column: table[column] + offsets for column in columns})
