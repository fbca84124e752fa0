"""Who speaks when, from RTTM, ELAN, TextGrid and CSV files, and back to RTTM."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..errors import InputError
from ..tables import column_names, parse_number, read_table, require_filled
from .file import IGNORE, MeetingFile, fold
from .rows import check_times, on_meeting_clock, with_people
from .tiers import Tier, read_elan, read_textgrid

log = logging.getLogger(__name__)

# What Praat, forced aligners and annotators write on a TextGrid's silent intervals.
SILENCE = frozenset({"", "0", "#", "_", "<p:>", "<sil>", "pause", "sil", "silence", "silent", "sp"})
# RTTM, ELAN and CSV do not say where annotation ends, so silence is trusted only this far beyond the outermost turns.
TRUSTED_SILENCE_S = 60.0
RTTM_OTHER_TYPES = frozenset(
    "SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P SPKR-INFO".split()  # noqa: SIM905
)


class Speech(NamedTuple):
    """Two tables of `person, start_s, end_s` on the meeting's clock. Outside `known`, a person's speech is unknown."""

    turns: pd.DataFrame
    known: pd.DataFrame


def read_speech(meeting: MeetingFile) -> Speech:
    """Read the files under `speech:`."""
    assert meeting.speech
    sources = meeting.speech.items() if isinstance(meeting.speech, dict) else [(None, meeting.speech)]
    tables, spans = [], {}
    for owner, path in sources:
        table, span = _read_turns(path, meeting, owner)
        tables.append(table[["person", "start_s", "end_s"]])
        spans |= dict.fromkeys([owner] if owner else meeting.people, span)
    turns = on_meeting_clock(pd.concat(tables, ignore_index=True), meeting, "speech")
    if turns.empty:
        raise InputError(f"{', '.join(str(path) for _, path in sources)}: there is no speech by any of the people.")
    trusted = (turns["start_s"].min() - TRUSTED_SILENCE_S, turns["end_s"].max() + TRUSTED_SILENCE_S)
    known = [
        (person, *([time + meeting.offset("speech", person) for time in span] if span else trusted))
        for person, span in spans.items()
    ]
    return Speech(turns, pd.DataFrame(known, columns=["person", "start_s", "end_s"]))


def write_rttm(turns: pd.DataFrame, path: Path, recording: str) -> None:
    """Write turns as RTTM. Its fields cannot hold spaces, so they become underscores, which the reader accepts."""
    lines = [
        f"SPEAKER {_field(recording)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {_field(person)} <NA> <NA>\n"
        for person, start, end in turns.sort_values("start_s")[["person", "start_s", "end_s"]].to_numpy()
    ]
    path.write_text("".join(lines), encoding="utf-8")


def _field(name: str) -> str:
    return "_".join(name.split())


def _read_turns(path: Path, meeting: MeetingFile, owner: str | None) -> tuple[pd.DataFrame, tuple[float, float] | None]:
    """The turns in one file, and the span that it covers if its format says so. `owner` has the file to themself."""
    span = None
    match path.suffix.casefold():
        case ".rttm":
            table = _read_rttm(path, meeting)
        case ".eaf":
            table = _tier_turns(path, read_elan(path), meeting, owner)
        case ".textgrid":
            tiers, span = read_textgrid(path)
            check_times(path, pd.DataFrame({"time_s": span}))
            sounding = [
                t._replace(intervals=t.intervals.loc[~t.intervals["label"].map(fold).isin(list(SILENCE))])
                for t in tiers
            ]
            table = _tier_turns(path, sounding, meeting, owner)
        case ".csv" | ".tsv" | ".txt":
            table = _read_csv(path, owner)
        case _:
            raise InputError(f"{path}: `speech` takes .rttm, .eaf, .TextGrid or .csv. Give a recording as `audio`.")
    check_times(path, table)
    if owner and len(set(table["person"])) <= 1:
        return table.assign(person=owner), span
    table = with_people(path, table, meeting)
    return (table.loc[table["person"] == owner] if owner else table), span


def _read_csv(path: Path, owner: str | None) -> pd.DataFrame:
    names = column_names(path, ["start_s", "end_s"])
    who = "speaker" if "speaker" in names and "person" not in names else "person"
    if owner and who not in names:
        table = read_table(path, {"start_s": "time", "end_s": "time"}).assign(person=owner)
    else:
        table = read_table(path, {"start_s": "time", "end_s": "time", who: "text"})
    require_filled(path, table, ["start_s", "end_s", who])
    return table.rename(columns={who: "person"})


def _read_rttm(path: Path, meeting: MeetingFile) -> pd.DataFrame:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as RTTM should be.") from None
    spaced = {_field(person): person for person in meeting.people}
    rows = []
    for number, line in enumerate(lines, start=1):
        fields = line.split()
        if not fields or fields[0].startswith((";", "#")) or fields[0].upper() in RTTM_OTHER_TYPES:
            continue
        try:
            kind, recording, _, start, length, _, _, speaker, *rest = fields
            start_s, length_s = parse_number(start), parse_number(length)
            if kind.upper() != "SPEAKER" or len(rest) > 2 or math.isnan(start_s + length_s):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number} is not of the form "
                "`SPEAKER recording 1 start duration <NA> <NA> name <NA> <NA>`."
            ) from None
        rows.append((number, recording, spaced.get(speaker, speaker), start_s, start_s + length_s))
    table = pd.DataFrame(rows, columns=["line", "recording", "person", "start_s", "end_s"]).set_index("line")
    recordings = list(table["recording"].unique())
    listed = ", ".join(recordings[:8]) + (", ..." if len(recordings) > 8 else "")
    if meeting.recording is None:
        if len(recordings) > 1:
            raise InputError(
                f"{path} holds several recordings ({listed}). Pick one with `recording:` in the meeting file."
            )
        return table
    if meeting.recording not in recordings:
        raise InputError(f"{path} has no recording named {meeting.recording!r}. It holds: {listed}.")
    return table.loc[table["recording"] == meeting.recording]


def _tier_turns(path: Path, tiers: list[Tier], meeting: MeetingFile, owner: str | None) -> pd.DataFrame:
    """Find each person's tier by its name, or else by its participant; or one tier whose labels are the speakers."""
    wanted = [owner] if owner else meeting.people
    spare = [t for t in tiers if meeting.person(t.name) is None and not t.dependent and len(t.intervals)]
    chosen = {person: [tier for tier in tiers if meeting.person(tier.name) == person] for person in wanted}
    for person in (person for person in wanted if not chosen[person]):
        chosen[person] = [tier for tier in spare if owner or meeting.person(tier.participant) == person]
        if len(chosen[person]) > 1:
            raise InputError(
                f"{path}: the tiers {_names(chosen[person])} all belong to {person}. "
                "Under `names:` in the meeting file, map the one that holds speech to them."
            )
    used = {tier.name for group in chosen.values() for tier in group}
    spare = [tier for tier in spare if tier.name not in used]
    if not used and len(diarised := [t for t in spare if all(map(meeting.person, t.intervals["label"]))]) == 1:
        return diarised[0].intervals.rename(columns={"label": "person"})
    # Someone with no tier may be silent throughout, but only if no other tier could be theirs.
    if spare and (missing := [person for person in wanted if not chosen[person]]):
        raise InputError(
            f"{path} has no tier for {', '.join(missing)}, and no person for {_names(spare)}. "
            f"Under `names:` in the meeting file, map each tier to a person or to `{IGNORE}`."
        )
    if spare:
        log.info("%s: left out the tiers %s, which name nobody.", path.name, _names(spare))
    found = [tier.intervals.assign(person=person) for person, group in chosen.items() for tier in group]
    return pd.concat(found) if found else pd.DataFrame({"person": [], "start_s": [], "end_s": []})


def _names(tiers: list[Tier]) -> str:
    return ", ".join(repr(tier.name[:40]) for tier in tiers[:12])
