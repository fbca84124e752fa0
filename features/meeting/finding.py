"""The meetings of a study: finding their files, naming them, and counting each once."""

import glob
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..cache import file_digest
from ..errors import InputError
from .file import MAX_FILE_BYTES, MeetingFile, fold, read_meeting_file
from .turns import read_speech

log = logging.getLogger(__name__)

SUFFIXES = (".yaml", ".yml")
# Files this small may be alike by holding little more than a header.
EMPTY_BYTES = 1000
# A key at the start of a line that tells a meeting file, even a faulty one, from other YAML.
MEETING_KEY = re.compile(rb"""^(\xef\xbb\xbf)?[{ ]?["']?(people|speech|audio|heads|video|gaze)["']?\s*:""", re.M | re.I)


class Found(NamedTuple):
    """A meeting file. It is to be analysed if `file` is there, and otherwise `reason` says why not."""

    name: str
    path: Path
    file: MeetingFile | None
    reason: str = ""
    duplicate: bool = False


def find_meetings(paths: Iterable[str | Path], called: Mapping[Path, str] = {}) -> list[Found]:
    """The meeting files given, and those at any depth in the folders given. Of several for one meeting, the first.

    A file in `called` keeps that name, whatever files have appeared beside it, unless it has a `name:` of its own.
    """
    files = {
        path.resolve(): path.parent.resolve() / path.name for given in paths for path in _meeting_files(Path(given))
    }
    found: list[Found] = []
    for path in files.values():
        try:
            found.append(Found("", path, read_meeting_file(path)))
        except InputError as error:
            found.append(Found("", path, None, str(error)))
    return _named(_without_duplicates(found), called)


def name_of(path: Path) -> str:
    """The file's stem, or its folder's name where the stem is only what every meeting's file is called."""
    beside = [] if re.search(r"\d", path.stem) else path.parent.parent.glob(f"*/{glob.escape(path.name)}")
    common = path.stem.casefold() == "meeting" or any(other.parent != path.parent for other in beside)
    return path.parent.name if common and path.parent.name else path.stem


def _meeting_files(given: Path) -> list[Path]:
    if not given.is_dir():
        return [given]
    files = []
    for path in sorted(_below(given, set())):
        if _looks_like_one(path):
            files.append(path)
        elif not (path.name == "config.yaml" and path.with_name("run.json").exists()):
            log.warning("%s is not a meeting file, and is passed over.", path)
    if not files:
        raise InputError(f"{given} holds no meeting file: a .yaml file with a line such as `people: [A, B, C]`.")
    return files


def _below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        log.warning("Cannot look into %s: %s.", folder, error.strerror)
        return
    for path in entries:
        if path.is_dir():
            yield from _below(path, visited)
        elif path.suffix.casefold() in SUFFIXES:
            yield path


def _looks_like_one(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES)
    except OSError:
        return True  # reading it says why
    # An empty file or one in UTF-16 may well be meant as a meeting file, and is better listed as failed.
    return not text.strip() or b"\0" in text or bool(MEETING_KEY.search(text))


def _without_duplicates(found: list[Found]) -> list[Found]:
    """Two files are one meeting if they have someone in common and the same turns, or the same recording or table."""
    kept: list[tuple[Found, MeetingFile, set[object]]] = []
    checked = []
    for each in found:
        if file := each.file:
            marks = _marks(file)
            for other, other_file, other_marks in kept:
                if not marks & other_marks:
                    continue
                named_apart = file.name and other_file.name and file.name != other_file.name
                if named_apart or not set(map(fold, file.people)) & set(map(fold, other_file.people)):
                    log.warning("%s and %s hold the same data under other names. Both count.", other.path, each.path)
                    continue
                each = each._replace(file=None, reason=f"the same meeting as {other.path}", duplicate=True)
                break
            else:
                kept.append((each, file, marks))
        checked.append(each)
    return checked


def _marks(file: MeetingFile) -> set[object]:
    """What only the same meeting would have too."""
    marks: set[object] = set()
    quiet = logging.getLogger(__package__)
    level = quiet.level
    quiet.setLevel(logging.ERROR)  # the analysis itself gives the readers' warnings
    try:
        paths = [path for stream in ("audio", "heads", "video", "gaze") for _, path in file.sources(stream)]
        marks |= {file_digest(path) for path in paths if path.stat().st_size > EMPTY_BYTES}
        if file.speech:
            turns = read_speech(file).turns.sort_values(["start_s", "end_s"])
            times = (turns[["start_s", "end_s"]] - turns["start_s"].min()).to_numpy().round(3)
            marks.add(times.tobytes() + turns["person"].factorize()[0].tobytes())
    except InputError:
        return set()  # it will fail when its turn comes, and must not displace a file that works
    finally:
        quiet.setLevel(level)
    return marks


def _named(found: list[Found], called: Mapping[Path, str]) -> list[Found]:
    """Give each its name. Names from paths that clash take in more of the path."""
    given = [(each.file and each.file.name) or called.get(each.path) for each in found]
    names = [name or name_of(each.path) for name, each in zip(given, found, strict=True)]
    counts = Counter(fold(name) for name, each in zip(names, found, strict=True) if not each.duplicate)
    named, taken = [], {}
    for name, own, each in zip(names, given, found, strict=True):
        if counts[fold(name)] > 1 and not own and not each.duplicate:
            alike = [other.path.parent for n, other in zip(names, found, strict=True) if fold(n) == fold(name)]
            above = Path(os.path.commonpath(alike)) if len(set(alike)) > 1 else each.path.parent.parent
            name = "-".join(each.path.with_suffix("").relative_to(above).parts)
        if each.file and (first := taken.setdefault(fold(name), each.path)) != each.path:
            each = each._replace(file=None, reason=f"{first} is called {name!r} too. Give each its own `name:`.")
        named.append(each._replace(name=name))
    return named
