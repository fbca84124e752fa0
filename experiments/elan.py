"""Tiers of labelled intervals as an ELAN file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pympi

from ..features.meeting.tiers import AUTHOR, Tier, intervals

# ELAN's own names. It calls every other recording `video/*` or `audio/*`.
MIME_TYPES = {".wav": "audio/x-wav", ".mpg": "video/mpeg", ".mpeg": "video/mpeg", ".mov": "video/quicktime"}
MIME_TYPES |= {".mp4": "video/mp4", ".m4v": "video/mp4"}
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Medium(NamedTuple):
    path: Path
    kind: Literal["video", "audio"] = "video"
    origin_s: float = 0.0
    """How far into the recording the tiers' time 0 is."""


def write_elan(path: Path, tiers: Iterable[Tier], media: Iterable[Medium] = (), folder: Path | None = None) -> None:
    """Write the tiers, linked to the media. `folder` is where the file will lie, if it is still to be moved.

    A tier cannot hold overlapping annotations, so one that overlaps the next ends where that starts.
    """
    document = pympi.Eaf(author=AUTHOR)
    document.remove_tier("default")
    for tier in tiers:
        document.add_tier(name := _text(tier.name), part=_text(tier.participant) or None, ann=AUTHOR)
        rows = tier.intervals.sort_values("start_s")
        start, end = np.round(1000 * rows[["start_s", "end_s"]].to_numpy(float)).astype(int).clip(0).T
        end[:-1] = np.minimum(end[:-1], start[1:])
        for start_ms, end_ms, label in zip(start.tolist(), end.tolist(), rows["label"], strict=True):
            if end_ms > start_ms:
                document.add_annotation(name, start_ms, end_ms, _text(label))
    document.timeslots = dict(sorted(document.timeslots.items(), key=lambda slot: slot[1]))
    for medium in media:
        # ELAN can skip the start of a recording, but cannot start one late.
        if (origin_ms := round(1000 * medium.origin_s)) >= 0:
            absolute, relative = _urls(medium.path, folder or path.parent)
            kind = MIME_TYPES.get(medium.path.suffix.casefold(), f"{medium.kind}/*")
            document.add_linked_file(absolute, relative, kind, origin_ms or None)
    document.to_file(path)


def merged(edges_s: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """The stretches of equal labels between `edges_s` as `start_s, end_s, label`, without those labelled ""."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    stretches = zip([0, *changes], [*changes, len(labels)], strict=True) if len(labels) else []
    return intervals((edges_s[start], edges_s[end], str(labels[start])) for start, end in stretches if labels[start])


def _urls(recording: Path, folder: Path) -> tuple[str, str | None]:
    """ELAN's URLs are paths as they stand, with nothing percent-encoded."""
    posix = recording.resolve().as_posix()
    absolute = _text(f"file:{posix}" if posix.startswith("//") else f"file:///{posix.lstrip('/')}")
    try:
        relative = Path(os.path.relpath(recording.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return absolute, None
    return absolute, _text(relative if relative.startswith("../") else f"./{relative}")


def _text(value: object) -> str:
    return NOT_XML.sub("\ufffd", str(value))
