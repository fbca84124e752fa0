"""Which recordings an input names, and whose they are: one file, a folder or a manifest."""

import logging
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path, PureWindowsPath

import pydantic

from ..errors import InputError
from ..tables import Kind, column_names, read_table, require_filled
from .landmark_files import COORDINATES
from .settings import MAX_PEOPLE

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
TABLE_SUFFIXES = frozenset({".csv", ".tsv"})
INDEX_NAME = "recordings.json"


class Recording(pydantic.BaseModel, frozen=True):
    """A file, or a part of one, that shows one person.

    `file` is the name that results use. `video` is where pictures of the face can be had, if anywhere.
    `variables` holds the manifest's other columns as (name, text), with "" for an empty cell.
    """

    path: Path
    file: str
    person: str
    group: str = ""
    start_s: float = 0.0
    end_s: float | None = None
    video: Path | None = None
    variables: tuple[tuple[str, str], ...] = ()


_INDEX = pydantic.TypeAdapter(list[Recording])


def find_recordings(source: str | Path) -> list[Recording]:
    """The recordings of a video, a landmark file, a folder or a manifest CSV, in a fixed order."""
    source = Path(source)
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if source.is_dir():
        recordings = _from_folder(source)
    elif source.suffix.lower() in TABLE_SUFFIXES and not _has_landmarks(source):
        recordings = _from_manifest(source)
    else:
        recordings = [_recording(source, source.name, source.stem)]
    people = sorted({recording.person for recording in recordings}, key=lambda name: (name.casefold(), name))
    for name, other in pairwise(people):
        if name.casefold() == other.casefold():
            logger.warning("%s and %s differ only in case, and are taken as two people.", name, other)
    if len(people) > MAX_PEOPLE:
        raise InputError(
            f"{source} holds {len(people):,} people, and the limit is {MAX_PEOPLE:,}. "
            "Give each person's files a sub-folder, or use a manifest."
        )
    return recordings


def input_files(source: str | Path, recordings: Sequence[Recording]) -> list[Path]:
    """The files that reading the `recordings` of `source` depends on."""
    manifest = [Path(source)] if Path(source).is_file() else []
    return list(dict.fromkeys([*manifest, *(recording.path for recording in recordings)]))


def is_video(path: Path) -> bool:
    """Whether the file goes to the video decoder, which is the judge of anything that is not a landmark file."""
    return path.suffix.lower() not in {*TABLE_SUFFIXES, ".nc"}


def write_index(folder: Path, recordings: Sequence[Recording]) -> None:
    """Record whose the landmark files in `folder` are. Their paths must be relative to it."""
    (folder / INDEX_NAME).write_bytes(_INDEX.dump_json(list(recordings), indent=1))


def _recording(path: Path, file: str, person: str, **part: object) -> Recording:
    # macOS stores accents and Japanese voicing marks apart from their letters, and keyboards type them joined.
    file, person = (unicodedata.normalize("NFC", name) for name in (file, person))
    video = path.resolve() if is_video(path) else None
    return Recording.model_validate({"path": path, "file": file, "person": person, "video": video, **part})


def _has_landmarks(path: Path) -> bool:
    return bool({"x_0", "y_0"} & set(column_names(path, COORDINATES)))


def _from_folder(root: Path) -> list[Recording]:
    found = list(_walk(root, root, set()))
    # A video that already has a landmark file would otherwise be counted twice.
    tracked = {recording.video for recording in found if not is_video(recording.path)}
    recordings = [recording for recording in found if not (is_video(recording.path) and recording.video in tracked)]
    if len(recordings) < len(found):
        logger.info("%d videos are read from their landmark files.", len(found) - len(recordings))
    if not recordings:
        raise InputError(f"{root} holds no videos or landmark files.")
    return sorted(recordings, key=lambda recording: (recording.file, recording.start_s))


def _walk(root: Path, folder: Path, seen: set[Path]) -> Iterator[Recording]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    if (folder / INDEX_NAME).is_file():
        listed = _from_index(folder)
        seen.update(recording.path.resolve() for recording in listed)
        yield from listed
    elif folder != root and (folder / "run.json").is_file():
        logger.info("Left out %s, which is a run's folder.", folder)
        return
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    except OSError as error:
        logger.warning("Left out %s: %s.", folder, error.strerror)
        return
    videos = {path.stem: path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES}
    for path in paths:
        if path.is_dir():
            yield from _walk(root, path, seen)
        elif path.resolve() not in seen and _is_recording(path):
            name = path.relative_to(root)
            recording = _recording(path, name.as_posix(), name.parts[0] if folder != root else path.stem)
            if not is_video(path) and path.stem in videos:
                recording = recording.model_copy(update={"video": videos[path.stem].resolve()})
            yield recording


def _is_recording(path: Path) -> bool:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return path.suffix.lower() in {*VIDEO_SUFFIXES, ".nc"}
    try:
        if _has_landmarks(path):
            return True
        logger.warning("Left out %s, which has no landmark columns.", path)
    except InputError as error:
        logger.warning("Left out a table: %s", error)
    return False


def _from_index(folder: Path) -> list[Recording]:
    try:
        listed = _INDEX.validate_json((folder / INDEX_NAME).read_bytes())
    except OSError, pydantic.ValidationError:
        raise InputError(f"{folder / INDEX_NAME} is not a list that `shigusa landmarks` wrote. Remove it.") from None
    return [recording.model_copy(update={"path": folder / recording.path}) for recording in listed]


def _from_manifest(manifest: Path) -> list[Recording]:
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
    known: dict[str, Kind] = {"group": "text", "start": "time", "end": "time", "start_s": "time", "end_s": "time"}
    extra: dict[str, Kind] = {name: "text" for name in columns if name and name not in {"file", "person", *known}}
    table = read_table(manifest, {"file": "text", "person": "text"}, known | extra)
    require_filled(manifest, table, ["file", "person"])
    if table.empty:
        raise InputError(f"{manifest} lists no files.")
    rows: list[tuple[int, Recording]] = []
    for line, row in zip(table.index.tolist(), table.to_dict("records"), strict=True):
        start, end = (row.get(name, row.get(f"{name}_s", math.nan)) for name in ("start", "end"))
        start, end = 0.0 if math.isnan(start) else start, None if math.isnan(end) else end
        if not 0 <= start < (math.inf if end is None else end):
            raise InputError(f"{manifest}, line {line}: start must be 0 or more and before end.")
        file = PureWindowsPath(row["file"]).as_posix()
        part = {"group": row.get("group", ""), "start_s": start, "end_s": end}
        part["variables"] = tuple((name, row[name]) for name in extra)
        rows.append((line, _recording(manifest.parent / file, file, row["person"], **part)))
    _refuse_overlaps(manifest, rows)
    return [recording for _, recording in rows]


def _refuse_overlaps(manifest: Path, rows: Sequence[tuple[int, Recording]]) -> None:
    parts = sorted((row.path.resolve(), row.start_s, row.end_s or math.inf, line) for line, row in rows)
    for (path, _, end, line), (next_path, start, _, next_line) in pairwise(parts):
        if path == next_path and start < end:
            raise InputError(
                f"{manifest}, lines {line} and {next_line}: both take the same part of {path.name}. "
                "One face is followed in each file, so its parts must not overlap."
            )
