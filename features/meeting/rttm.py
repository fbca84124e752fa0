"""RTTM files, with comments that say over which time each person's speech is known."""

import math
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..tables import parse_number
from .file import MeetingFile

OTHER_TYPES = frozenset(
    "SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P SPKR-INFO".split()  # noqa: SIM905
)
KNOWN = [";;", "known"]
# Nobody's every turn lasts this many seconds, and a turn of this many milliseconds is the shortest there is.
LONG_TURN = 30


def read_rttm(path: Path, meeting: MeetingFile) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The turns, and the spans of the `;; known` comments, each as `person, start_s, end_s` under the file's names."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as RTTM should be.") from None
    spaced = {field(person): person for person in meeting.people}
    rows = []
    for number, line in enumerate(lines, start=1):
        fields = line.split()
        if known := fields[:2] == KNOWN and len(fields) == 6 and _is_number(fields[3]) and _is_number(fields[4]):
            recording, start, length, name = fields[2:]
        elif not fields or fields[0].startswith((";", "#")) or fields[0].upper() in OTHER_TYPES:
            continue
        else:
            recording, start, length, name = _turn(fields, f"{path}, line {number}")
        start_s = parse_number(start)
        rows.append((number, known, recording, spaced.get(name, name), start_s, start_s + parse_number(length)))
    table = pd.DataFrame(rows, columns=["line", "known", "recording", "person", "start_s", "end_s"]).set_index("line")
    table = _one_recording(path, table, meeting.recording).astype({"known": bool, "start_s": float, "end_s": float})
    turns = table.loc[~table["known"]]
    lengths = turns["end_s"] - turns["start_s"]
    if len(turns) > 1 and lengths.quantile(0.1) >= LONG_TURN and lengths.median() >= 10 * LONG_TURN:
        raise InputError(
            f"{path}: a typical turn lasts {lengths.median():g}, so the times seem to be milliseconds. Give seconds."
        )
    return turns, table.loc[table["known"]]


def rttm_text(turns: pd.DataFrame, known: pd.DataFrame, recording: str) -> str:
    def spans(table: pd.DataFrame) -> list[tuple[str, str]]:
        rows = table.sort_values("start_s", kind="stable")[["person", "start_s", "end_s"]].to_numpy()
        return [(f"{start:.3f} {end - start:.3f}", field(person)) for person, start, end in rows]

    lines = [f"{' '.join(KNOWN)} {field(recording)} {span} {name}\n" for span, name in spans(known)]
    lines += [f"SPEAKER {field(recording)} 1 {span} <NA> <NA> {name} <NA> <NA>\n" for span, name in spans(turns)]
    return "".join(lines)


def field(name: str) -> str:
    return "_".join(name.split())


def _turn(fields: list[str], where: str) -> tuple[str, str, str, str]:
    """The recording, start, duration and name. A name may hold spaces if the two last fields follow it."""
    form = f"{where} is not of the form `SPEAKER recording 1 start duration <NA> <NA> name <NA> <NA>`."
    if len(fields) < 8 or fields[0].upper() != "SPEAKER":
        raise InputError(form)
    if not (_is_number(fields[3]) and _is_number(fields[4])) or _is_number(fields[5]):
        shifted = any(map(_is_number, fields[5:7])) or len(fields) > 10
        raise InputError(form + (" A space in the recording's name shifts the fields: write it as _." * shifted))
    name = fields[7:]
    for _ in range(2):
        if len(name) > 1 and (name[-1].upper() in ("<NA>", "NA") or _is_number(name[-1].rstrip("*"))):
            name.pop()
    return fields[1], fields[3], fields[4], " ".join(name)


def _is_number(text: str) -> bool:
    try:
        return not math.isnan(parse_number(text))
    except ValueError:
        return False


def _one_recording(path: Path, table: pd.DataFrame, wanted: str | None) -> pd.DataFrame:
    recordings = list(table["recording"].unique())
    listed = ", ".join(recordings[:8]) + (", ..." if len(recordings) > 8 else "")
    if wanted is None:
        if len(recordings) > 1:
            raise InputError(
                f"{path} holds several recordings ({listed}). Pick one with `recording:` in the meeting file."
            )
        return table
    if field(wanted) not in recordings:
        raise InputError(f"{path} has no recording named {wanted!r}. It holds: {listed}.")
    return table.loc[table["recording"] == field(wanted)]
