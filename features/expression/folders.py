"""The recordings in a folder, whose they are, and which video each table of landmarks was made from."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import InputError
from .landmark_files import has_landmarks
from .recording import INDEX_NAME, TABLE_SUFFIXES, Recording, is_video, new_recording, read_index
from .shards import StoredRun, current_shards, stored_run

logger = logging.getLogger(__name__)

# FFmpeg is asked about every other file. One of these that it cannot read is a recording that failed, not a stray.
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
OPENFACE_FOLDER = "processed"


def read_folder(root: Path, tracked: bool) -> list[Recording]:
    """With `tracked`, the results of `shigusa landmarks` under `root` are read too."""
    walk = _Walk(root)
    paths = list(walk.files(root))
    found = _paired(root, [path for path in paths if walk.is_recording(path)])
    if walk.strays:
        examples = ", ".join(str(path.relative_to(root)) for path in walk.strays[:3])
        logger.info("Passed over %d file(s) with no video or landmarks, such as %s.", len(walk.strays), examples)
    if tracked:
        folders = current_shards(walk.trackings, root)
        found += [recording for folder in folders for recording in read_index(folder)]
    found += walk.listed
    if not found:
        raise InputError(f"{root} holds no videos or landmark files.")
    return sorted(found, key=lambda recording: (recording.file, recording.start_s))


class _Walk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.passed: set[Path] = set()
        self.trackings: list[StoredRun] = []
        self.listed: list[Recording] = []
        self.strays: list[Path] = []

    def files(self, folder: Path) -> Iterator[Path]:
        """The user's files under `folder`. What a run wrote there is passed over, and what lies beside it is not."""
        if (real := folder.resolve()) in self.passed:
            return
        self.passed.update([real, real / "multirun.yaml"])  # Hydra's record of a sweep
        run = stored_run(folder)
        if run and (folder != self.root or run.record["command"] != "demo"):  # the demo's results are recordings
            self.passed.update(real / name for name in ["run.json", *run.record.get("files", [])])
            self.trackings += [run] if run.record["command"] == "landmarks" else []
        elif (folder / INDEX_NAME).is_file():  # landmark files that were copied out of their run
            self.listed += (listed := read_index(folder))
            self.passed.update([real / INDEX_NAME, *(recording.path.resolve() for recording in listed)])
        try:
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
        except OSError as error:
            logger.warning("Left out %s: %s.", folder, error.strerror)
            return
        for path in paths:
            if not path.is_dir():
                yield from [] if real / path.name in self.passed else [path]
            elif not (folder.name == OPENFACE_FOLDER and path.name.endswith("_aligned")):  # a picture for each frame
                yield from self.files(path)

    def is_recording(self, path: Path) -> bool:
        suffix = path.suffix.lower()
        if suffix in TABLE_SUFFIXES:
            try:
                if has_landmarks(path):
                    return True
                logger.warning("Left out %s, which has no landmark columns.", path)
            except InputError as error:
                logger.warning("Left out a table: %s", error)
            return False
        if suffix in {*VIDEO_SUFFIXES, ".nc"}:
            return True
        from ..video.decode import holds_video  # imported here, so that landmark files need no video library

        self.strays += [] if (found := holds_video(path)) else [path]
        return found


def _paired(root: Path, paths: Sequence[Path]) -> list[Recording]:
    """A table takes its pictures from the video of its name that lies beside it, or that OpenFace was run on."""
    videos = defaultdict(list)
    for path in filter(is_video, paths):
        for name in {path.stem.casefold(), path.name.casefold()}:
            videos[name].append(path)
    recordings, used = [], set()
    for path in paths:
        if not is_video(path):
            named, home = videos[path.stem.casefold()], path.parent
            beside, sources = [video for video in named if video.parent == home], []
            if home.name == OPENFACE_FOLDER:
                below = [video for video in named if video.is_relative_to(home.parent) and video not in beside]
                sources = [video for video in below if video.parent == home.parent or len(below) == 1]
            # A video beside OpenFace's table is its drawing of the landmarks, which is no recording of its own.
            used.update(beside if sources else ())
            video = next(iter(sources or beside), None)
            person = _person((video or path).relative_to(root))
            recordings.append(new_recording(path, _name(root, path), person, video=video and video.resolve()))
    rest = (path for path in paths if is_video(path) and path not in used)
    return recordings + [new_recording(path, _name(root, path), _person(path.relative_to(root))) for path in rest]


def _name(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix()


def _person(name: Path) -> str:
    folders = name.parts[name.parts[0] == OPENFACE_FOLDER : -1]
    return folders[0] if folders else name.stem
