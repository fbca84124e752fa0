"""Tiers of labelled intervals as an ELAN file."""

import datetime
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd

from ..features.meeting.tiers import AUTHOR, Tier, intervals

# ELAN's own names. It calls every other recording `video/*` or `audio/*`.
MIME_TYPES = {".wav": "audio/x-wav", ".mpg": "video/mpeg", ".mpeg": "video/mpeg", ".mov": "video/quicktime"}
MIME_TYPES |= {".mp4": "video/mp4", ".m4v": "video/mp4"}
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
OPENING = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="{author}" DATE="{date}" FORMAT="2.8" VERSION="2.8"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv2.8.xsd">"""
CLOSING = """<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="default-lt" TIME_ALIGNABLE="true" GRAPHIC_REFERENCES="false"/>
</ANNOTATION_DOCUMENT>
"""


class Medium(NamedTuple):
    path: Path
    kind: Literal["video", "audio"] = "video"
    origin_s: float = 0.0
    """How far into the recording the tiers' time 0 is."""


def write_elan(path: Path, tiers: Iterable[Tier], media: Iterable[Medium] = (), folder: Path | None = None) -> None:
    """Write the tiers, linked to the media. `folder` is where the file will lie, if it is still to be moved.

    A tier cannot hold overlapping annotations, so one that overlaps the next ends where that starts.
    """
    times, body = [], []
    for tier in tiers:
        rows = tier.intervals.sort_values("start_s")
        spans = np.round(1000 * rows[["start_s", "end_s"]].to_numpy(float)).astype(int).clip(0)
        spans[:-1, 1] = np.minimum(spans[:-1, 1], spans[1:, 0])
        kept = spans[:, 1] > spans[:, 0]
        times.append(spans[kept].ravel())
        body.append((tier, rows["label"].to_numpy()[kept].tolist()))
    # ELAN takes the order of the slots for their order in time.
    times_ms = np.concatenate([np.empty(0, int), *times])
    order = np.argsort(times_ms, kind="stable")
    slots = iter(enumerate((np.argsort(order) + 1).reshape(-1, 2).tolist(), start=1))
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    lines = [OPENING.format(author=AUTHOR, date=now), '<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">']
    # ELAN can skip the start of a recording, but cannot start one late.
    lines += [_descriptor(medium, folder or path.parent) for medium in media if round(1000 * medium.origin_s) >= 0]
    lines += [f'<PROPERTY NAME="lastUsedAnnotationId">{len(order) // 2}</PROPERTY>', "</HEADER>", "<TIME_ORDER>"]
    lines += [
        f'<TIME_SLOT TIME_SLOT_ID="ts{n}" TIME_VALUE="{ms}"/>' for n, ms in enumerate(times_ms[order].tolist(), 1)
    ]
    lines.append("</TIME_ORDER>")
    for tier, labels in body:
        named = _attributes(TIER_ID=tier.name, PARTICIPANT=tier.participant, ANNOTATOR=AUTHOR)
        escaped = {label: escape(_text(label)) for label in set(labels)}
        lines.append(f'<TIER {named} LINGUISTIC_TYPE_REF="default-lt">')
        lines += [
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="ts{one}" TIME_SLOT_REF2="ts{two}">'
            f"<ANNOTATION_VALUE>{escaped[label]}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
            for label, (n, (one, two)) in zip(labels, slots, strict=False)
        ]
        lines.append("</TIER>")
    path.write_text("\n".join([*lines, CLOSING]), "utf-8")


def merged(edges_s: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """The stretches of equal labels between `edges_s` as `start_s, end_s, label`, without those labelled ""."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    stretches = zip([0, *changes], [*changes, len(labels)], strict=True) if len(labels) else []
    return intervals((edges_s[start], edges_s[end], str(labels[start])) for start, end in stretches if labels[start])


def _descriptor(medium: Medium, folder: Path) -> str:
    absolute, relative = _urls(medium.path, folder)
    kind, origin_ms = MIME_TYPES.get(medium.path.suffix.casefold(), f"{medium.kind}/*"), round(1000 * medium.origin_s)
    described = _attributes(MEDIA_URL=absolute, RELATIVE_MEDIA_URL=relative, MIME_TYPE=kind, TIME_ORIGIN=origin_ms)
    return f"<MEDIA_DESCRIPTOR {described}/>"


def _attributes(**values: object) -> str:
    return " ".join(f"{name}={quoteattr(_text(value))}" for name, value in values.items() if value)


def _urls(recording: Path, folder: Path) -> tuple[str, str | None]:
    """ELAN's URLs are paths as they stand, with nothing percent-encoded."""
    posix = recording.resolve().as_posix()
    absolute = f"file:{posix}" if posix.startswith("//") else f"file:///{posix.lstrip('/')}"
    try:
        relative = Path(os.path.relpath(recording.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return absolute, None
    return absolute, relative if relative.startswith("../") else f"./{relative}"


def _text(value: object) -> str:
    return NOT_XML.sub("\ufffd", str(value))
