"""Tiers of labelled intervals, and reading them from ELAN files."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd

from ..errors import InputError
from .file import MeetingFile, Stream

log = logging.getLogger(__name__)

SECONDS_PER_UNIT = {"milliseconds": 1e-3, "PAL-frames": 1 / 25, "PAL-50-frames": 1 / 50, "NTSC-frames": 1001 / 30_000}
AUTHOR = "shigusa"


class Tier(NamedTuple):
    name: str
    intervals: pd.DataFrame  # start_s, end_s, label
    participant: str = ""
    dependent: bool = False


class _Document(NamedTuple):
    tiers: list[Tier]
    author: str
    master: str
    """The file name of the first linked recording."""
    origin_s: float
    """How far into that recording ELAN's time 0 is."""


def intervals(rows: Iterable[tuple[float, float, str]]) -> pd.DataFrame:
    stripped = [(start, end, label.strip()) for start, end, label in rows]
    table = pd.DataFrame(stripped, columns=["start_s", "end_s", "label"])
    return table.astype({"start_s": float, "end_s": float, "label": str})


def read_elan(path: Path) -> list[Tier]:
    """Every tier of an ELAN file, in seconds from the start of its first linked recording."""
    document = _read(path)
    return _shifted(document.tiers, document.origin_s)


def meeting_tiers(path: Path, meeting: MeetingFile, stream: Stream) -> list[Tier]:
    """The same for one of a meeting's streams. If that recording is the meeting's own, its offset applies too."""
    document = _read(path)
    if document.author == AUTHOR:  # a corrected conversation.eaf is on the meeting's clock already
        return document.tiers
    shift_s, why = document.origin_s, f"starts {document.origin_s:g} s into {document.master} (TIME_ORIGIN)"
    offsets = {
        meeting.offset(kind, owner)
        for kind in ("video", "audio")
        for owner, recording in meeting.sources(kind)
        if recording.name == document.master
    }
    if len(offsets) == 1 and stream not in meeting.offset_s and (offset_s := offsets.pop()):
        shift_s, why = shift_s + offset_s, f"{why}, whose offset in the meeting file is {offset_s:g} s"
    if shift_s:
        log.warning("%s %s, so %g s are added to its times.", path.name, why, shift_s)
    return _shifted(document.tiers, shift_s)


def _shifted(tiers: list[Tier], shift_s: float) -> list[Tier]:
    return [
        tier._replace(intervals=tier.intervals.assign(**{c: tier.intervals[c] + shift_s for c in ("start_s", "end_s")}))
        for tier in tiers
    ]


def _read(path: Path) -> _Document:
    try:
        root = ElementTree.parse(path).getroot()
        (header,) = root.findall("HEADER")
        if (units := header.get("TIME_UNITS", "milliseconds")) not in SECONDS_PER_UNIT:
            raise InputError(f"{path}: TIME_UNITS is {units[:40]!r}, not one of {', '.join(SECONDS_PER_UNIT)}.")
        master = next((medium.attrib for medium in header.iter("MEDIA_DESCRIPTOR")), {})
        name = unquote(master.get("MEDIA_URL", "")).replace("\\", "/").rpartition("/")[2]
        origin_s = float(master.get("TIME_ORIGIN") or 0) / 1000
        return _Document(_tiers(path, root, SECONDS_PER_UNIT[units]), root.get("AUTHOR", ""), name, origin_s)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ElementTree.ParseError, LookupError, ValueError:
        raise InputError(f"{path} is not a complete ELAN file. Open it in ELAN and save it again.") from None


def _tiers(path: Path, root: ElementTree.Element, unit_s: float) -> list[Tier]:
    slots = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.get("TIME_VALUE") or "nan") * unit_s for slot in root.iter("TIME_SLOT")
    }
    spans = {
        each.attrib["ANNOTATION_ID"]: (each.attrib["TIME_SLOT_REF1"], each.attrib["TIME_SLOT_REF2"])
        for each in root.iter("ALIGNABLE_ANNOTATION")
    }
    parents = {each.attrib["ANNOTATION_ID"]: each.attrib["ANNOTATION_REF"] for each in root.iter("REF_ANNOTATION")}
    elements = root.findall("TIER")
    chains = [dict(spans[a.attrib["ANNOTATION_ID"]] for a in tier.iter("ALIGNABLE_ANNOTATION")) for tier in elements]
    # A subdivision of a subdivision has to wait for its parent's times.
    while sum(_divide_evenly(chain, slots) for chain in chains):
        pass
    guessed = pd.Series(slots, dtype=float).interpolate(limit_area="inside").to_dict()
    tiers = []
    for tier in elements:
        name, rows, unaligned = tier.attrib["TIER_ID"].strip(), [], 0
        for annotation in tier.iterfind("ANNOTATION/*"):
            key = annotation.attrib["ANNOTATION_ID"]
            for _ in elements:
                if (key := parents.get(key, key)) in spans:
                    break
            start, end = spans[key]
            unaligned += pd.isna(slots[start] + slots[end])
            rows.append((guessed[start], guessed[end], annotation.findtext("ANNOTATION_VALUE") or ""))
        if unaligned:
            log.warning(
                "%s: %d annotations on the tier %r are not aligned in time. They are spread between the times around "
                "them, or left out where there are none. Align them in ELAN.",
                *(path.name, unaligned, name[:40]),
            )
        tiers.append(
            Tier(name, intervals(rows).dropna(), tier.get("PARTICIPANT", "").strip(), "PARENT_REF" in tier.attrib)
        )
    return tiers


def _divide_evenly(following: dict[str, str], slots: dict[str, float]) -> int:
    """Give times to the unaligned boundaries between a tier's adjoining annotations, and return how many."""
    timed = 0
    for start, end in following.items():
        inner = []
        while pd.notna(slots[start]) and pd.isna(slots[end]) and end in following and len(inner) < len(following):
            inner.append(end)
            end = following[end]
        if inner and pd.notna(slots[end]):
            for position, slot in enumerate(inner, start=1):
                slots[slot] = slots[start] + (slots[end] - slots[start]) * position / (len(inner) + 1)
            timed += len(inner)
    return timed
