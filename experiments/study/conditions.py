"""Conditions that vary in time, as a label for each window: from a table of intervals, ELAN tiers or roles."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ...features.errors import InputError
from ...features.meeting.rows import check_times
from ...features.meeting.tiers import read_elan
from ...features.tables import parse_time, read_table, require_filled
from ..conversation.frames import ROLES, people_of, role_intervals
from ..conversation.results import recordings_of
from .design_table import KEYS, headings, in_their_words, read_text
from .formula import column_key
from .movements import Windows
from .names import listed, matches

ROLE = "role"
UNMARKED = "(unmarked)"
TIMES = ("start_s", "end_s")


def condition_files(path: Path) -> list[Path]:
    files = sorted(p for p in path.rglob("*.eaf") if not p.name.startswith(".")) if path.is_dir() else [path]
    if not files or not files[0].exists():
        raise InputError(f"conditions: {path} {'holds no .eaf file' if path.is_dir() else 'does not exist'}.")
    return files


def annotated_conditions(windows: Windows, path: Path, variables: list[str], notes: list[str]) -> pd.DataFrame:
    """A column for each of the variables that the table or the ELAN files at `path` have."""
    elan = path.is_dir() or path.suffix.lower() == ".eaf"
    tables, offered = _elan_intervals(path, windows, variables) if elan else _table_intervals(path, variables)
    if not tables:
        raise InputError(f"{path} has none of the formula's variables. It has: {listed(offered, 20) or 'nothing'}.")
    columns = {}
    for name, table in tables.items():
        keys = [key for key in ("file", "person", "meeting") if key in table]
        if "meeting" in keys and "meeting" not in windows.recordings:
            raise InputError(f"{path} has a column `meeting`, so the manifest or the design table needs one too.")
        offsets = np.zeros(len(windows.recordings)) if "file" in keys else _offsets(windows.recordings).fillna(0)
        spelt = in_their_words(windows.recordings, table, keys)
        labels = _label_windows(windows, table, spelt, np.asarray(offsets), len(set(table["label"])) == 1)
        columns[name] = _checked(labels, windows, f"{name} in {path.name}", notes)
    return pd.DataFrame(columns)


def role_conditions(
    windows: Windows, meetings: Mapping[str, xr.DataTree], notes: list[str]
) -> tuple[pd.DataFrame, pd.Series, float]:
    """Each window's most probable role, each recording's meeting, and the mean probability of those roles."""
    roles = pd.concat([role_intervals(meeting) for meeting in meetings.values()]).rename(columns={ROLE: "label"})
    roles = roles.loc[roles["label"].isin(ROLES[:3])]
    placed = _place_recordings(windows, meetings)
    labels = _label_windows(windows, roles, placed.filter(["meeting", "person"]), placed["offset_s"].to_numpy(), False)
    certainty = np.average(roles["probability"], weights=roles["end_s"] - roles["start_s"]) if len(roles) else np.nan
    labels = _checked(labels, windows, "role in the meetings", notes)
    return pd.DataFrame({ROLE: labels}), placed.loc[:, "meeting"].fillna(""), float(certainty)


def _place_recordings(windows: Windows, meetings: Mapping[str, xr.DataTree]) -> pd.DataFrame:
    """Each recording's meeting, its person's name there, and what turns its times into the meeting's."""
    recordings, offsets = windows.recordings, _offsets(windows.recordings)
    streams = pd.concat([recordings_of(meeting) for meeting in meetings.values()]).to_dict("records")
    known = {name: matches(recordings["person"], people_of(meeting)) for name, meeting in meetings.items()}
    spelt = matches(recordings.filter(["meeting"]).to_numpy().ravel(), meetings)
    rows = []
    for index, (row, sources) in enumerate(zip(recordings.to_dict("records"), windows.sources, strict=True)):
        paths = {str(Path(source).resolve()) for source in sources}
        named = [stream for stream in streams if stream["file"] in paths]
        if "meeting" in row:
            if row["meeting"] and row["meeting"] not in spelt:
                raise InputError(f"{row['file']} is from {row['meeting']}, but the runs hold {listed(meetings)}.")
            places = [spelt[row["meeting"]]] if row["meeting"] else []
        else:
            places = [s["meeting"] for s in named[:1]] or [name for name in meetings if row["person"] in known[name]]
        if len(places) > 1:
            raise InputError(
                f"{row['person']} is in the meetings {listed(places)}. "
                f"Say which one {row['file']} shows, in a column `meeting` of the manifest or the design table."
            )
        meeting = places[0] if places else None
        stream = next((s for s in named if s["meeting"] == meeting), {})
        person = stream.get("person") or (known[meeting].get(row["person"]) if meeting else None)
        offset_s = stream.get("offset_s", np.nan) if np.isnan(offsets[index]) else offsets[index]
        rows.append((meeting, person, offset_s, row["file"]))
    placed = pd.DataFrame(rows, columns=["meeting", "person", "offset_s", "file"])
    if np.all(placed["person"].isna()):
        people = (name for meeting in meetings.values() for name in people_of(meeting))
        raise InputError(
            f"The faces are of {listed(recordings['person'])}, but the meetings' people are {listed(people)}."
        )
    for _, own in placed.loc[placed["offset_s"].isna()].groupby(["meeting", "person"]):
        if len(set(own["file"])) > 1:
            meeting, person = own.iloc[0][["meeting", "person"]]
            raise InputError(
                f"{listed(own['file'])} all show {person}, and cannot all start when {meeting} does. Add a column "
                "`meeting`, empty for a recording of something else, or a column `offset_s` with each one's start."
            )
    return placed.fillna({"offset_s": 0.0})


def _offsets(recordings: pd.DataFrame) -> pd.Series:
    offsets = []
    for file, cell in zip(
        recordings["file"], recordings.reindex(columns=["offset_s"], fill_value="")["offset_s"], strict=True
    ):
        try:
            offsets.append(parse_time(cell))
        except ValueError:
            raise InputError(f"The offset_s of {file} is {cell!r}, not a time such as 12.5 or 1:05.") from None
    return pd.Series(offsets, dtype=float)


def _table_intervals(path: Path, variables: list[str]) -> tuple[dict[str, pd.DataFrame], list[str]]:
    columns = headings(path, [*variables, "start", "end", *TIMES])
    times = {columns.get(name, name.removesuffix("_s")): name for name in TIMES}
    table = read_table(path, dict.fromkeys(times, "time")).rename(columns=times)
    require_filled(path, table, TIMES)
    check_times(path, table)
    names = [name for name in variables if name in columns and name not in KEYS]
    table = table.join(read_text(path, columns, [*KEYS, *names]))
    keys = [key for key in ("file", "person", "meeting") if key in table]
    filled = {name: table.loc[table[name] != ""] for name in names}
    return {name: rows[[*keys, *TIMES]].assign(label=rows[name]) for name, rows in filled.items()}, list(columns)


def _elan_intervals(path: Path, windows: Windows, variables: list[str]) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """A file goes with the recording or the meeting of its name. A lone file that names neither goes with all."""
    files = {file.relative_to(path).as_posix() if path.is_dir() else file.name: file for file in condition_files(path)}
    recordings, key, owners = windows.recordings, "", {}
    for candidate in ("file", "meeting", "person"):
        if candidate in recordings and (found := matches(files, recordings[candidate], files=True)):
            key, owners = candidate, found
            break
    if path.is_dir() and not owners:
        raise InputError(f"No file in {path} is named after a recording, such as {recordings['file'][0]}.")
    if (
        not owners
        and (counts := Counter(recordings.drop_duplicates(["person", "file"])["person"])).total() > len(counts)
        and "offset_s" not in recordings
    ):
        raise InputError(
            f"{counts.most_common(1)[0][0]} has several recordings, and {path.name} is named after none. "
            "Give `conditions` a folder with an ELAN file of the same name for each recording."
        )
    parts, offered = {}, []
    for name, file in files.items():
        for tier in read_elan(file) if name in owners or not owners else ():
            # One person's tier is often named `task@Aoi`, `Aoi task` or `task: Aoi`.
            own = re.escape(column_key(tier.participant))
            variable = column_key(tier.name)
            offered.append(variable := re.sub(rf"^{own}[\W_]+|[\W_]+{own}$", "", variable) if own else variable)
            if variable in variables:
                rows = tier.intervals.assign(
                    label=tier.intervals["label"].replace("", variable), person=tier.participant
                )
                parts.setdefault(variable, []).append(rows.assign(**{key: owners[name]}) if owners else rows)
    return {variable: pd.concat(tables) for variable, tables in parts.items()}, offered


def _label_windows(
    windows: Windows, table: pd.DataFrame, spelt: pd.DataFrame, offsets_s: np.ndarray, fill: bool
) -> np.ndarray:
    """The one label that covers most of each window, or "". An empty key in `table` stands for any.

    With `fill`, the label is compared with the rest of the recordings that have intervals.
    """
    labels = np.full(len(windows.recording), "", object)
    keys = {key: table[key].to_numpy(object) for key in spelt}
    for index, rows in enumerate(np.split(np.argsort(windows.recording), np.bincount(windows.recording).cumsum()[:-1])):
        own = np.ones(len(table), bool)
        for key, values in keys.items():
            own &= (values == spelt[key].iloc[index]) | (values == "")
        span_s, count = windows.span_s[rows] + offsets_s[index], np.zeros(len(rows), int)
        labels[rows] = UNMARKED if fill and own.any() else ""
        for label, intervals in table.loc[own].groupby("label"):
            inside = _covered(span_s, intervals[list(TIMES)].to_numpy(float)) > 0.5 + 1e-9
            labels[rows[inside]] = label
            count += inside
        labels[rows[count > 1]] = ""
    return labels


def _covered(span_s: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """The share of each span that lies in the intervals, which may overlap."""
    starts, ends = intervals[np.argsort(intervals[:, 0])].T
    ends = np.maximum.accumulate(ends)
    starts = np.maximum(starts, [starts[0], *ends[:-1]])
    total = np.cumsum(ends - starts)
    edges, so_far = np.column_stack([starts, ends]), np.column_stack([total - (ends - starts), total])
    return np.diff(np.interp(span_s, edges.ravel(), so_far.ravel()))[:, 0] / np.diff(span_s)[:, 0]


def _checked(labels: np.ndarray, windows: Windows, what: str, notes: list[str]) -> np.ndarray:
    if np.isin(labels, ["", UNMARKED]).all():
        raise InputError(f"No window has a {what}. Check the names, and that times are seconds into each recording.")
    recordings, labelled = windows.recordings, np.unique(windows.recording[labels != ""])
    if len(bare := recordings.drop(labelled)):
        wholly = ~bare["person"].isin(recordings.loc[labelled, "person"])
        notes.append(f"Left out for having no {what}: {listed(bare['person'].where(wholly, bare['file']))}.")
    if share := np.mean(labels[np.isin(windows.recording, labelled)] == ""):
        notes.append(f"{max(share, 0.01):.0%} of the windows have no single {what}, and are left out.")
    return labels
