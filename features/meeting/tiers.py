"""The interval tiers of ELAN and TextGrid files."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pympi
from praatio import textgrid

from ..errors import InputError


class Tier(NamedTuple):
    name: str
    intervals: pd.DataFrame  # start_s, end_s, label
    participant: str = ""
    dependent: bool = False


def read_elan(path: Path) -> list[Tier]:
    """Every tier of an ELAN file. An annotation on a dependent tier takes its times from its parent."""
    try:
        document = pympi.Eaf(path, suppress_version_warning=True)
        return [
            Tier(
                name.strip(),
                _intervals(_elan_rows(document, name)),
                attributes.get("PARTICIPANT", "").strip(),
                bool(attributes.get("PARENT_REF")),
            )
            for name, (_, _, attributes, _) in document.tiers.items()
        ]
    except Exception:  # pympi raises a bare Exception for bad XML, and whatever a missing element causes.
        raise InputError(f"{path} is not a complete ELAN file. Open it in ELAN and save it again.") from None


def read_textgrid(path: Path) -> tuple[list[Tier], tuple[float, float]]:
    """The interval tiers of a long or short TextGrid in UTF-8 or UTF-16, and the span that the file covers."""
    try:
        grid = textgrid.openTextgrid(
            str(path), includeEmptyIntervals=True, reportingMode="silence", duplicateNamesMode="error"
        )
    except textgrid.errors.DuplicateTierName:
        raise InputError(f"{path} has two tiers of the same name. Rename one in Praat.") from None
    except Exception:  # praatio's parser fails with whichever error the first unexpected line causes.
        raise InputError(f"{path} is not a TextGrid in UTF-8 or UTF-16. In Praat, use 'Save as text file'.") from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
    # praatio reads a file that breaks off without complaint. Praat's intervals always fill their tier.
    filled = [bool(tier.entries) and float(tier.entries[-1][1]) >= tier.maxTimestamp for tier in tiers]
    if len(tiers) > 1 and all(filled[:-1]) and not filled[-1]:
        raise InputError(f"{path} breaks off in the tier {tiers[-1].name!r}. Copy or save it again.")
    span = float(grid.minTimestamp or 0), float(grid.maxTimestamp or 0)
    return [Tier(tier.name.strip(), _intervals(list(tier.entries))) for tier in tiers], span


def _elan_rows(document: pympi.Eaf, tier: str) -> list[tuple[float, float, str]]:
    aligned, referring, *_ = document.tiers[tier]
    annotations = [(name, entry[2]) for name, entry in aligned.items()]
    annotations += [(name, entry[1]) for name, entry in referring.items()]
    rows = []
    for name, label in annotations:
        # pympi's own look-up fails when an ancestor is itself a time subdivision.
        for _ in document.tiers:
            if name in (references := document.tiers[document.annotations[name]][1]):
                name = references[name][0]
            else:
                break
        start, end = (document.timeslots[slot] for slot in document.tiers[document.annotations[name]][0][name][:2])
        rows.append((start, end, label))
    # A subdivision may leave its inner boundaries without a time. Its parts then share the span around them.
    table = pd.DataFrame(rows, columns=["start", "end", "label"]).astype({"start": float, "end": float})
    return list(zip(table["start"].ffill() / 1000, table["end"].bfill() / 1000, table["label"], strict=True))


def _intervals(rows: list) -> pd.DataFrame:
    table = pd.DataFrame(
        [(start, end, label.strip()) for start, end, label in rows], columns=["start_s", "end_s", "label"]
    )
    return table.astype({"start_s": float, "end_s": float, "label": str})
