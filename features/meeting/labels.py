"""Labelled gaze and addressees."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..tables import read_table, require_filled
from .file import AWAY, IGNORE, MeetingFile, Stream, fold
from .rows import check_times, on_meeting_clock, place, with_people
from .tiers import meeting_tiers

log = logging.getLogger(__name__)

# Corpora hold a few labels that end before they start. More than this share suggests swapped columns.
REVERSED_SHARE = 0.02
# Neighbouring labels may overlap by this much through rounding.
OVERLAP_TOLERANCE_S = 0.1
IGNORED_SHARE = 0.1
EVERYONE = frozenset({"all", "everyone", "group"})


def read_gaze(path: Path, meeting: MeetingFile, stream: Stream = "gaze") -> pd.DataFrame:
    """Read a CSV or ELAN file to `person, start_s, end_s, target, place`.

    Looking away has the viewer as its target. So has looking at a place, and `place` is "" for everything else.
    """
    if path.suffix.casefold() == ".eaf":
        tiers = [tier for tier in meeting_tiers(path, meeting, stream) if tier.name.casefold().startswith("gaze_")]
        if not tiers:
            raise InputError(f"{path} has no tier named gaze_<person>, such as gaze_{meeting.people[0]}.")
        table = pd.concat([tier.intervals.assign(person=tier.name.partition("_")[2]) for tier in tiers])
        table = table.rename(columns={"label": "target"})
    else:
        table = read_table(path, {"start_s": "time", "end_s": "time", "person": "text", "target": "text"})
        require_filled(path, table, ["start_s", "end_s", "person"])
    table = _without_reversed(path, table)
    check_times(path, table)
    viewers = set(map(fold, table["person"].unique()))
    table = with_people(path, table.loc[table["target"] != ""], meeting)
    targets = {name: _target(name, meeting, viewers) for name in table["target"].unique()}
    if unknown := [name for name, target in targets.items() if target is None]:
        raise InputError(
            f"{place(path, table, int(np.argmax(table['target'] == unknown[0])))}: the target {unknown[0][:40]!r} "
            f"is not `{AWAY}` or one of the people ({', '.join(meeting.people)}). "
            f"In the meeting file, add it to `places:`, or map it to `{AWAY}` under `names:`."
        )
    target = table["target"].map(targets.get)
    ignored = (target == IGNORE).to_numpy()
    if ignored.sum() > IGNORED_SHARE * len(ignored):
        log.warning(
            "%s: %.0f%% of the looks have a target that is mapped to `%s`, and count as unlabelled. "
            "Map it to `%s` if they are looks at someone or something else.",
            *(path.name, 100 * ignored.mean(), IGNORE, AWAY),
        )
    at_place = target.where(target.isin(list(meeting.places)), "")
    table = table.assign(target=target.where(target.isin(meeting.people), table["person"]), place=at_place).loc[
        ~ignored
    ]
    if table.empty:
        raise InputError(f"{path} holds no gaze labels.")
    _refuse_conflicts(path, table)
    return on_meeting_clock(table[["person", "start_s", "end_s", "target", "place"]], meeting, stream)


def read_addressees(path: Path, meeting: MeetingFile, stream: Stream = "labels") -> pd.DataFrame:
    """Read `start_s, end_s, speaker, addressees` to `person, start_s, end_s, addressees` (a tuple of people)."""
    table = read_table(path, {"start_s": "time", "end_s": "time", "speaker": "text", "addressees": "text"})
    require_filled(path, table, ["start_s", "end_s", "speaker"])
    table = _without_reversed(path, table)
    check_times(path, table)
    table = with_people(path, table.loc[table["addressees"] != ""], meeting, "speaker")
    if table.empty:
        raise InputError(f"{path} holds no addressee labels.")
    addressees = []
    for row, (speaker, cell) in enumerate(zip(table["speaker"], table["addressees"], strict=True)):
        if meeting.person(cell):
            names = [cell]
        elif fold(cell) in EVERYONE:
            names = meeting.people
        else:
            names = [name for name in re.split(r"[,;]" if re.search(r"[,;]", cell) else r"\s", cell) if name.strip()]
        if unknown := [name for name in names if meeting.person(name) is None]:
            raise meeting.unknown(unknown[0].strip(), place(path, table, row))
        addressed = set(map(meeting.person, names)) - {speaker}
        addressees.append(tuple(person for person in meeting.people if person in addressed))
    table = table.assign(person=table["speaker"], addressees=pd.Series(addressees, index=table.index))
    table = table.loc[table["addressees"].map(len) > 0, ["person", "start_s", "end_s", "addressees"]]
    return on_meeting_clock(table, meeting, stream)


def _target(name: str, meeting: MeetingFile, viewers: set[str]) -> str | None:
    # Someone who is left out of the analysis can still be looked at.
    if fold(name) == AWAY or (meeting.person(name) == IGNORE and fold(name) in viewers):
        return AWAY
    return meeting.place(name) or meeting.person(name)


def _without_reversed(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    backwards = (table["end_s"] < table["start_s"]).to_numpy()
    if 0 < backwards.sum() <= REVERSED_SHARE * len(table):
        first = place(path, table, int(backwards.argmax()))
        log.warning("Left out labels that end before they start: %d, the first in %s.", backwards.sum(), first)
        return table.loc[~backwards]
    return table


def _refuse_conflicts(path: Path, table: pd.DataFrame) -> None:
    for person, labels in table.sort_values("start_s").groupby("person"):
        start, end = labels["start_s"].to_numpy(), labels["end_s"].to_numpy()
        for target in labels["target"].unique():
            same = (labels["target"] == target).to_numpy()
            reach = np.maximum.accumulate(np.where(same, end, -np.inf))
            if (clash := np.flatnonzero(~same & (np.minimum(reach, end) - start > OVERLAP_TOLERANCE_S))).size:
                raise InputError(
                    f"{place(path, labels, clash[0])}: {person} has two gaze targets at {start[clash[0]]:g} s."
                )
