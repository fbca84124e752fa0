"""Fetch the landmarks of many files, with videos spread across cores and no file's fault fatal to another."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..errors import InputError
from ..video.isolation import side_by_side
from ..video.landmarks import video_landmarks
from .landmark_files import Track, read_landmarks
from .recording import Recording, is_video
from .repeats import Repeats
from .settings import ExpressionFeatures

logger = logging.getLogger(__name__)

type Source = tuple[Path, int | None]
"""A file, and the face in it that a manifest asks for."""


def load_recordings(
    recordings: Iterable[Recording], settings: ExpressionFeatures
) -> Iterator[tuple[Recording, Track | str]]:
    """Yield each recording with its file's track, or with the reason that it is left out.

    The order is fixed, but is not that of `recordings`. Landmarks from two trackers are refused.
    """
    parts: dict[Source, list[Recording]] = defaultdict(list)
    for recording in recordings:
        if recording.error:
            yield recording, recording.error
        else:
            parts[recording.path, recording.face].append(recording)
    repeats, examples = Repeats(), {}
    for source, track in load_sources(parts, settings):
        for recording in parts[source]:
            if isinstance(track, str):
                yield recording, track
            elif original := repeats.original(recording, track):
                yield recording, f"{recording.path} is the same recording as {original.path}, which is counted once."
            else:
                if track.tracker not in examples:
                    examples[track.tracker] = str(recording.path)
                    require_one_tracker({name: tracker for tracker, name in examples.items()})
                yield recording, track


def load_sources(sources: Iterable[Source], settings: ExpressionFeatures) -> Iterator[tuple[Source, Track | str]]:
    """Yield each distinct source with its track, or with the reason that it has none: tables first, then videos."""
    sources = list(dict.fromkeys(sources))
    for source, track in tqdm(_load_all(sources, settings), "Recordings", len(sources), disable=None, leave=False):
        if isinstance(track, Track):
            for note in track.notes:
                logger.warning("%s: %s", source[0], note)
            if np.isnan(track.landmarks[:, 0, 0]).all():
                track = f"{source[0]}: no face was found."
        yield source, track


def require_one_tracker(trackers: Mapping[str, str]) -> None:
    """Refuse landmarks from two trackers. `trackers` gives `Track.tracker` under each file's or run's name."""
    examples = {tracker: name for name, tracker in sorted(trackers.items(), reverse=True)}
    unknown = examples.pop("", None)
    if len(examples) > 1:
        listed = " and ".join(f"{name} from {tracker}" for tracker, name in sorted(examples.items()))
        raise InputError(
            f"The landmarks come from different trackers: {listed}. Trackers place the points differently, "
            "which would show as a difference between people. Track every recording with the same one."
        )
    if unknown and examples:
        logger.warning("%s does not show its tracker. Make sure that it is %s, like the rest.", unknown, *examples)


def _load_all(sources: Sequence[Source], settings: ExpressionFeatures) -> Iterator[tuple[Source, Track | str]]:
    videos = []
    for source in sources:
        if is_video(source[0]) and source[0].is_file():
            videos.append(source)
        else:
            yield _load(source, settings)
    if videos:
        # The largest file starts first, so that it does not end last.
        videos.sort(key=lambda source: -source[0].stat().st_size)
        yield from side_by_side(lambda source: _load(source, settings), videos)


def _load(source: Source, settings: ExpressionFeatures) -> tuple[Source, Track | str]:
    path, face = source
    if not path.is_file():
        return source, f"{path} is a folder, not a file." if path.is_dir() else f"{path} does not exist."
    try:
        if not is_video(path):
            return source, read_landmarks(path, settings)
        following = settings.following.model_copy(update={"face": face or settings.following.face})
        return source, Track.from_dataset(video_landmarks(path, following, apart=True))
    except InputError as error:
        return source, str(error)
