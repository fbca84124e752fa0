"""Which recordings an input names, and whose they are: one file, a folder or a manifest."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ..cache import file_digest
from ..errors import InputError
from .folders import read_folder
from .landmark_files import has_landmarks
from .manifest import read_manifest
from .recording import TABLE_SUFFIXES, is_video, new_recording
from .recording import Recording as Recording
from .settings import MAX_PEOPLE

logger = logging.getLogger(__name__)


def find_recordings(source: str | Path, *, tracked: bool = True) -> list[Recording]:
    """The recordings of a video, a landmark file, a folder or a manifest CSV, each once and in a fixed order.

    Without `tracked`, what `shigusa landmarks` has written into a folder is passed over.
    """
    source = Path(source)
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if source.is_dir():
        recordings = _without_copies(_without_tracked(read_folder(source, tracked)), source)
    elif source.suffix.lower() in TABLE_SUFFIXES and not has_landmarks(source):
        recordings = _without_copies(read_manifest(source), source)
    else:
        recordings = [new_recording(source, source.name, source.stem)]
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


def _without_tracked(recordings: Sequence[Recording]) -> list[Recording]:
    """Leave out each video that has a landmark file, and its copies."""
    tracked = {recording.video for recording in recordings if recording.video and not is_video(recording.path)}
    videos = [recording.video for recording in recordings if is_video(recording.path) and recording.video]
    content = _contents([*tracked, *videos] if tracked and set(videos) - tracked else [])
    known = {content.get(video, video) for video in tracked}
    kept = [r for r in recordings if not (is_video(r.path) and r.video and content.get(r.video, r.video) in known)]
    if len(kept) < len(recordings):
        logger.info("%d video file(s) are read from their landmark files.", len(recordings) - len(kept))
    return kept


def _without_copies(recordings: Sequence[Recording], source: Path) -> list[Recording]:
    content = _contents([recording.path for recording in recordings])
    taken: dict[bytes, list[Recording]] = defaultdict(list)
    copies = set()
    # A copy usually has the longer name. In a manifest, the first row counts.
    for recording in sorted(recordings, key=lambda r: len(r.path.name) if source.is_dir() else 0):
        if recording.path not in content:
            continue
        same = taken[content[recording.path]]
        if original := next((other for other in same if other.overlaps(recording)), None):
            copies.add(id(recording))
            logger.warning("Left out %s, which is a copy of %s.", recording.path, original.path)
        else:
            same.append(recording)
    return [recording for recording in recordings if id(recording) not in copies]


def _contents(paths: Sequence[Path]) -> dict[Path, bytes]:
    """The digest of each file that may equal another. Only files of one size need be read."""
    sizes = {path: path.stat().st_size for path in paths if path.is_file()}
    counts, found = Counter(sizes.values()), {}
    for path in (path for path, size in sizes.items() if size and counts[size] > 1):
        try:
            found[path] = file_digest(path)
        except InputError:  # said when the file is read
            continue
    return found
