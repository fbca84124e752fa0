"""Who speaks when, from RTTM, ELAN, TextGrid and CSV files, and back to RTTM."""

import logging
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..errors import InputError
from ..tables import column_names, read_table, require_filled
from .file import IGNORE, MeetingFile, fold
from .rows import check_times, on_meeting_clock, with_people
from .rttm import read_rttm, rttm_text
from .textgrid import read_textgrid
from .tiers import Tier, meeting_tiers

log = logging.getLogger(__name__)

# What Praat, forced aligners and annotators write on a TextGrid's silent intervals.
SILENCE = frozenset({"", "0", "#", "_", "<p:>", "<sil>", "pause", "sil", "silence", "silent", "sp"})
# RTTM, ELAN and CSV do not say where annotation ends, so silence is trusted only this far beyond the outermost turns.
TRUSTED_SILENCE_S = 60.0
COLUMNS = ["person", "start_s", "end_s"]


class Speech(NamedTuple):
    """Two tables of `person, start_s, end_s` on the meeting's clock. Outside `known`, a person's speech is unknown."""

    turns: pd.DataFrame
    known: pd.DataFrame


def read_speech(meeting: MeetingFile) -> Speech:
    """Read the files under `speech:`."""
    files = [(owner, *_read_turns(path, meeting, owner)) for owner, path in meeting.sources("speech")]
    turns = pd.concat([table.loc[:, COLUMNS] for _, table, _ in files], ignore_index=True)
    turns = on_meeting_clock(turns, meeting, "speech")
    if turns.empty:
        paths = ", ".join(str(path) for _, path in meeting.sources("speech"))
        raise InputError(f"{paths}: there is no speech by any of the people.")
    times = turns[["start_s", "end_s"]].to_numpy(float)
    trusted = (times.min() - TRUSTED_SILENCE_S, times.max() + TRUSTED_SILENCE_S)
    known = [
        _spans(meeting, owner, trusted)
        if stated is None
        else on_meeting_clock(stated.loc[:, COLUMNS], meeting, "speech")
        for owner, _, stated in files
    ]
    return Speech(turns, pd.concat(known, ignore_index=True))


def write_rttm(turns: pd.DataFrame, path: Path, recording: str, known: pd.DataFrame | None = None) -> None:
    """Write turns as RTTM. With `known`, comments keep unknown speech from being read back as silence.

    Its fields cannot hold spaces, so they become underscores, which the reader accepts.
    """
    path.write_text(rttm_text(turns, turns.head(0) if known is None else known, recording), encoding="utf-8")


def _spans(meeting: MeetingFile, owner: str | None, span: tuple[float, float]) -> pd.DataFrame:
    return pd.DataFrame([(person, *span) for person in ([owner] if owner else meeting.people)], columns=COLUMNS)


def _read_turns(path: Path, meeting: MeetingFile, owner: str | None) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The turns in one file, and the time that it covers if it says so. `owner` has the file to themself."""
    known = None
    match path.suffix.casefold():
        case ".rttm":
            table, stated = read_rttm(path, meeting)
            if len(stated):
                # A turn that someone has added by hand is known too.
                both = pd.concat([stated, table])
                check_times(path, both)
                table = _whose(path, both, meeting, owner)
                return table.loc[~table["known"]], table
        case ".eaf":
            table = _tier_turns(path, meeting_tiers(path, meeting, "speech"), meeting, owner)
        case ".textgrid":
            tiers, span = read_textgrid(path)
            check_times(path, pd.DataFrame({"time_s": span}))
            sounding = [
                t._replace(intervals=t.intervals.loc[~t.intervals["label"].map(fold).isin(list(SILENCE))])
                for t in tiers
            ]
            table, known = _tier_turns(path, sounding, meeting, owner), _spans(meeting, owner, span)
        case ".csv" | ".tsv" | ".txt":
            table = _read_csv(path, owner)
        case _:
            raise InputError(f"{path}: `speech` takes .rttm, .eaf, .TextGrid or .csv. Give a recording as `audio`.")
    check_times(path, table)
    return _whose(path, table, meeting, owner), known


def _whose(path: Path, table: pd.DataFrame, meeting: MeetingFile, owner: str | None) -> pd.DataFrame:
    if owner and len(set(table["person"])) <= 1:
        return table.assign(person=owner)
    table = with_people(path, table, meeting)
    return table.loc[table["person"] == owner] if owner else table


def _read_csv(path: Path, owner: str | None) -> pd.DataFrame:
    names = column_names(path, ["start_s", "end_s"])
    who = "speaker" if "speaker" in names and "person" not in names else "person"
    if owner and who not in names:
        table = read_table(path, {"start_s": "time", "end_s": "time"}).assign(person=owner)
    else:
        table = read_table(path, {"start_s": "time", "end_s": "time", who: "text"})
    require_filled(path, table, ["start_s", "end_s", who])
    return table.rename(columns={who: "person"})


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
