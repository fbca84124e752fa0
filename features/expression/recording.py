"""One recording of one person, and the list of them that `shigusa landmarks` leaves beside its files."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pydantic

from ..errors import InputError

TABLE_SUFFIXES = frozenset({".csv", ".tsv"})
INDEX_NAME = "recordings.json"


class Recording(pydantic.BaseModel, frozen=True):
    """A file, or a part of one, that shows one person.

    `file` is the name that results use. `video` is where pictures of the face can be had, if anywhere, and `face`
    which of its faces this is, from the left. `variables` holds the manifest's other columns as (name, text), with ""
    for an empty cell. `error` is why an earlier `shigusa landmarks` got nothing from it.
    """

    path: Path
    file: str
    person: str
    group: str = ""
    start_s: float = 0.0
    end_s: float | None = None
    video: Path | None = None
    face: int | None = None
    variables: tuple[tuple[str, str], ...] = ()
    error: str = ""

    def overlaps(self, other: "Recording") -> bool:
        """Whether the two would take some of the same frames of one face, if they were of one file."""
        apart = any(a.end_s is not None and a.end_s <= b.start_s for a, b in [(self, other), (other, self)])
        return not apart and (self.face == other.face or None in (self.face, other.face))


_INDEX = pydantic.TypeAdapter(list[Recording])


def new_recording(path: Path, file: str, person: str, **fields: object) -> Recording:
    # macOS stores accents and Japanese voicing marks apart from their letters, and keyboards type them joined.
    file, person = (unicodedata.normalize("NFC", name) for name in (file, person))
    video = path.resolve() if is_video(path) else None
    return Recording.model_validate({"path": path, "file": file, "person": person, "video": video, **fields})


def is_video(path: Path) -> bool:
    """Whether the file goes to the video decoder, which is the judge of anything that is not a landmark file."""
    return path.suffix.lower() not in {*TABLE_SUFFIXES, ".nc"}


def write_index(folder: Path, recordings: Sequence[Recording]) -> None:
    """Record whose the landmark files in `folder` are. Their paths must be relative to it."""
    (folder / INDEX_NAME).write_bytes(_INDEX.dump_json(list(recordings), indent=1))


def read_index(folder: Path) -> list[Recording]:
    try:
        listed = _INDEX.validate_json((folder / INDEX_NAME).read_bytes())
    except OSError, pydantic.ValidationError:
        raise InputError(
            f"{folder / INDEX_NAME} is missing, or is not a list that `shigusa landmarks` wrote."
        ) from None
    return [recording.model_copy(update={"path": folder / recording.path}) for recording in listed]
