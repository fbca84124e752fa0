"""A manifest: the user's table of recordings, with whose each is and what else is known of it."""

import logging
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from ..errors import InputError
from ..tables import Kind, column_names, read_table, require_filled
from ..video.settings import MAX_FACES
from .recording import Recording, is_video, new_recording

logger = logging.getLogger(__name__)

OPTIONAL: dict[str, Kind] = {
    "group": "text",
    "face_number": "number",
    **dict.fromkeys(["start", "end", "start_s", "end_s"], "time"),
}


def read_manifest(manifest: Path) -> list[Recording]:
    columns = column_names(manifest, ["file", "person"])
    if not {"file", "person"} & set(columns):
        raise InputError(
            f"{manifest} is neither a manifest (columns file, person) nor a landmark file (columns x_0 to y_67)."
        )
    # Other columns are the user's own, but passing over one like these would analyse the wrong part unnoticed.
    for wanted, pattern in [("start", r"(start|begin|onset)"), ("end", r"(end|stop|offset)")]:
        similar = [name for name in columns if re.fullmatch(rf"{pattern}(time|[^a-z].*)?", name)]
        if similar and not {wanted, f"{wanted}_s"} & set(columns):
            raise InputError(f"{manifest}: rename the column {similar[0]} to {wanted}, or to something unlike it.")
    others = [name for name in columns if name and name not in {"file", "person", *OPTIONAL}]
    extra: dict[str, Kind] = {name: "text" for name in others if others.count(name) == 1}
    table = read_table(manifest, {"file": "text", "person": "text"}, OPTIONAL | extra)
    require_filled(manifest, table, ["file", "person"])
    if table.empty:
        raise InputError(f"{manifest} lists no files.")
    for name in table.columns.intersection(["person", "group", *extra]):
        table[name] = _one_spelling(manifest, name, table[name].tolist())
    rows: list[tuple[int, Recording]] = []
    for line, row in zip(table.index.tolist(), table.to_dict("records"), strict=True):
        start, end = (row.get(name, row.get(f"{name}_s", math.nan)) for name in ("start", "end"))
        start, end = 0.0 if math.isnan(start) else start, None if math.isnan(end) else end
        if not 0 <= start < (math.inf if end is None else end):
            raise InputError(f"{manifest}, line {line}: start must be 0 or more and before end.")
        file, face = PureWindowsPath(row["file"]).as_posix(), row.get("face_number", math.nan)
        if not math.isnan(face) and not (face in range(1, MAX_FACES + 1) and is_video(Path(file))):
            raise InputError(f"{manifest}, line {line}: face_number counts a video's faces from the left, from 1.")
        part = {"group": row.get("group", ""), "start_s": start, "end_s": end}
        part |= {"face": None if math.isnan(face) else face, "variables": tuple((name, row[name]) for name in extra)}
        rows.append((line, new_recording(manifest.parent / file, file, row["person"], **part)))
    _refuse_overlaps(manifest, rows)
    return [recording for _, recording in rows]


def _one_spelling(manifest: Path, name: str, cells: Sequence[str]) -> list[str]:
    """Labels that differ only in case, spacing, a full stop or character width get their commonest spelling."""
    spellings = defaultdict(list)
    for cell, _ in Counter(cells).most_common():
        plain = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
        spellings[plain.rstrip(".") or plain].append(cell)
    for usual, *others in spellings.values():
        if others:
            logger.warning("%s: in the column %s, %s is read as %s.", manifest, name, " and ".join(others), usual)
    chosen = {cell: same[0] for same in spellings.values() for cell in same}
    return [chosen[cell] for cell in cells]


def _refuse_overlaps(manifest: Path, rows: Sequence[tuple[int, Recording]]) -> None:
    parts = defaultdict(list)
    for line, recording in rows:
        parts[recording.path.resolve()].append((line, recording))
    for path, same_file in parts.items():
        running: list[tuple[int, Recording]] = []
        for next_line, part in sorted(same_file, key=lambda row: row[1].start_s):
            running = [row for row in running if (row[1].end_s or math.inf) > part.start_s]
            if line := next((line for line, earlier in running if earlier.overlaps(part)), None):
                raise InputError(
                    f"{manifest}, lines {line} and {next_line}: both take the same part of {path.name}. "
                    "If they are two people in one video, give each a face_number, counted from the left."
                )
            running.append((next_line, part))
