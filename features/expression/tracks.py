"""Fetch the landmarks of many files, with videos spread across cores and no file's fault fatal to another."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..errors import InputError
from ..video.settings import Following
from .landmark_files import Track, read_landmarks
from .recordings import is_video
from .settings import ExpressionFeatures

logger = logging.getLogger(__name__)


def load_tracks(paths: Iterable[Path], settings: ExpressionFeatures) -> Iterator[tuple[Path, Track | str]]:
    """Yield each distinct file with its track, or with the reason that it has none, in no fixed order."""
    paths = list(dict.fromkeys(paths))
    for path, track in tqdm(_load_all(paths, settings), "Recordings", len(paths), disable=None, leave=False):
        if isinstance(track, Track):
            for note in track.notes:
                logger.warning("%s: %s", path, note)
            if np.isnan(track.landmarks[:, 0, 0]).all():
                track = f"{path}: no face was found."
        yield path, track


def require_one_tracker(trackers: Mapping[str, str]) -> None:
    """Refuse landmarks from two trackers. `trackers` gives `Track.tracker` under each file's or run's name."""
    examples = {tracker: name for name, tracker in sorted(trackers.items(), reverse=True) if tracker}
    if len(examples) > 1:
        listed = " and ".join(f"{name} from {tracker}" for tracker, name in sorted(examples.items()))
        raise InputError(
            f"The landmarks come from different trackers: {listed}. Trackers place the points differently, "
            "which would show as a difference between people. Track every recording with the same one."
        )


def _load_all(paths: list[Path], settings: ExpressionFeatures) -> Iterator[tuple[Path, Track | str]]:
    videos = []
    for path in paths:
        if not path.is_file():
            yield path, f"{path} is a folder, not a file." if path.is_dir() else f"{path} does not exist."
        elif is_video(path):
            videos.append(path)
        else:
            try:
                yield path, read_landmarks(path, settings)
            except InputError as error:
                yield path, str(error)
    if videos:
        yield from _follow_all(videos, settings.following)


def _follow_all(videos: list[Path], following: Following) -> Iterator[tuple[Path, Track | str]]:
    import joblib

    # dlib holds the interpreter lock, so the work goes to processes. The largest file starts first and ends last.
    videos = sorted(videos, key=lambda path: -path.stat().st_size)
    workers = joblib.Parallel(min(len(videos), joblib.cpu_count()), return_as="generator_unordered")
    yield from workers(joblib.delayed(_follow)(path, following) for path in videos)  # pyright: ignore[reportReturnType]


def _follow(path: Path, following: Following) -> tuple[Path, Track | str]:
    from ..video.landmarks import video_landmarks

    try:
        return path, Track.from_dataset(video_landmarks(path, following))
    except InputError as error:
        return path, str(error)
