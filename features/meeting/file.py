"""The meeting file: who sits where, and which files hold their speech, heads and gaze."""

import difflib
import math
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import pydantic
import yaml

from ..errors import InputError
from ..tables import parse_time

MIN_PEOPLE, MAX_PEOPLE = 2, 8
MAX_PLACES = 6
MAX_NAME_LENGTH = 100
MAX_FILE_BYTES = 100_000
MAX_TIME_S = 24 * 3600
AWAY, IGNORE = "away", "ignore"

type Stream = Literal["speech", "audio", "heads", "video", "gaze", "addressees", "labels"]


def _beside_meeting_file(path: Path, info: pydantic.ValidationInfo) -> Path:
    path = (info.context["folder"] if info.context else Path()) / path.expanduser()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    return path.absolute()


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return -parse_time(value[1:]) if value.startswith("-") else parse_time(value)
    except ValueError:
        raise InputError(f"{value[:40]!r} is not a time such as -1.5 or 6:19") from None


File = Annotated[Path, pydantic.AfterValidator(_beside_meeting_file)]
Name = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)]
Offset = Annotated[
    float, pydantic.BeforeValidator(_seconds), pydantic.Field(ge=-MAX_TIME_S, le=MAX_TIME_S, allow_inf_nan=False)
]
Angle = Annotated[float, pydantic.Field(ge=-180, le=180, allow_inf_nan=False)]
Rate = Annotated[float, pydantic.Field(gt=0, le=1000, allow_inf_nan=False)]


class Place(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A thing that people look at, and its rough direction from someone who faces the middle of the table."""

    between: tuple[Name, Name] | None = None
    yaw_deg: Angle | dict[Name, Angle] = {}
    pitch_deg: Angle | dict[Name, Angle] = {}

    def directions(self, people: list[str]) -> list[tuple[float, float]]:
        """The yaw and pitch from each person, NaN where not given. `between` stands for a yaw from everyone."""
        yaws = [math.nan] * len(people)
        if self.between:
            first, second = map(people.index, self.between)
            seat = 0.5 + (first if second == (first + 1) % len(people) else second)
            yaws = [180 * ((seat - viewer) % len(people) / len(people) - 0.5) for viewer in range(len(people))]
        return [
            (_for(person, self.yaw_deg, yaw), _for(person, self.pitch_deg, math.nan))
            for person, yaw in zip(people, yaws, strict=True)
        ]


def _for[T](person: str | None, value: float | dict[str, float], otherwise: T) -> float | T:
    return value.get(person or "", otherwise) if isinstance(value, dict) else value


class Labels(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The user's own labels. They score the result and never reach the model."""

    gaze: File | None = None
    addressees: File | None = None


class MeetingFile(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A checked meeting file. docs/meeting-file.md describes each key."""

    name: Name | None = pydantic.Field(None, description="the meeting's name in the tables")
    people: list[Name] = pydantic.Field(description="a list of names, such as [A, B, C]")
    speech: File | dict[Name, File] | None = pydantic.Field(None, description="a file, or {person: file, ...}")
    audio: File | dict[Name, File] | None = pydantic.Field(None, description="a file, or {person: file, ...}")
    heads: File | dict[Name, File] | None = pydantic.Field(None, description="a file, or {person: file, ...}")
    video: File | dict[Name, File] | None = pydantic.Field(None, description="a file, or {person: file, ...}")
    gaze: File | None = pydantic.Field(None, description="a file")
    addressees: File | None = pydantic.Field(None, description="a file")
    places: dict[Name, Place] = pydantic.Field(
        {}, description="{place: {between: [person, person], yaw_deg: degrees, pitch_deg: degrees}, ...}"
    )
    frame_rate: Rate | dict[Name, Rate] = pydantic.Field({}, description="frames a second, or {person: rate, ...}")
    labels: Labels = pydantic.Field(Labels(), description="{gaze: file, addressees: file}")
    channels: list[Name] | None = pydantic.Field(None, description="a list of names, one for each audio channel")
    left_to_right: list[Name] | None = pydantic.Field(None, description="a list of names, one for each face")
    mirrored: list[Name] = pydantic.Field([], description="a list of names, such as [B]")
    names: dict[Name, Name] = pydantic.Field({}, description="{name in a file: person, ...}")
    recording: Name | None = pydantic.Field(None, description="the name of one recording in the RTTM file")
    offset_s: dict[Stream, Offset | dict[Name, Offset]] = pydantic.Field(
        {}, description="{stream: seconds} or {stream: {person: seconds}}, with at most 24 hours"
    )

    def person(self, name: str) -> str | None:
        """The person whom a file calls `name`, `IGNORE` for a name to leave out, or None for an unknown one."""
        return self._known.get(fold(name))

    def unknown(self, name: str, where: object) -> InputError:
        """The error for a name that `person` does not know."""
        return InputError(
            f"{where}: {name[:MAX_NAME_LENGTH]!r} is not one of the people ({', '.join(self.people)}). "
            f"Under `names:` in the meeting file, map it to a person or to `{IGNORE}`."
        )

    def offset(self, stream: Stream, person: str | None = None) -> float:
        """The seconds that are added to a stream's own times to give the meeting's."""
        return _for(person, self.offset_s.get(stream, 0.0), 0.0)

    def rate(self, person: str | None) -> float | None:
        """The frames a second of a head file that counts frames."""
        return _for(person, self.frame_rate, None)

    def place(self, name: str) -> str | None:
        """The place that a file calls `name`, if it is one."""
        known = fold(self.person(name) or name)
        return next((place for place in self.places if fold(place) == known), None)

    def sources(self, stream: Stream) -> list[tuple[str | None, Path]]:
        """A stream's files, each with the person who has it to themself, if anyone."""
        source = getattr(self, stream)
        if isinstance(source, Labels):
            return [(None, path) for path in (source.gaze, source.addressees) if path]
        return list(source.items()) if isinstance(source, dict) else [(None, source)] if source else []

    def files(self) -> list[Path]:
        """Every file that the meeting file names."""
        return list(dict.fromkeys(path for stream in get_args(Stream.__value__) for _, path in self.sources(stream)))

    @cached_property
    def _known(self) -> dict[str, str]:
        return {fold(name): person for name, person in [*((p, p) for p in self.people), *self.names.items()]}

    @pydantic.model_validator(mode="after")
    def _check_people(self) -> Self:
        if not MIN_PEOPLE <= len(self.people) <= MAX_PEOPLE:
            raise InputError(f"`people` has {len(self.people)} names; a meeting needs {MIN_PEOPLE} to {MAX_PEOPLE}")
        _refuse_repeats("people", self.people)
        _refuse_repeats("people` with `places", [*self.people, *self.places])
        for name in [*self.people, *self.places]:
            if fold(name) in (AWAY, IGNORE):
                raise InputError(f"a person or place cannot be called {name!r}, which is a reserved word")
            if any(unicodedata.category(letter) in ("Cc", "Cs") or letter in "\ufffe\uffff" for letter in name):
                raise InputError(f"the name {name!r} holds a control character")
        per_person = [(key, getattr(self, key)) for key in ("speech", "audio", "heads", "video", "frame_rate")]
        per_person += [(f"places.{name}", a) for name, p in self.places.items() for a in (p.yaw_deg, p.pitch_deg)]
        per_person += [(f"offset_s.{stream}", offset) for stream, offset in self.offset_s.items()]
        named = [(key, name) for key, value in per_person if isinstance(value, dict) for name in value]
        for key in ("channels", "left_to_right"):
            names = [name for name in getattr(self, key) or [] if name != IGNORE]
            if getattr(self, key) and not names:
                raise InputError(f"`{key}` names nobody")
            _refuse_repeats(key, names)
            named += [(key, name) for name in names]
        named += [("mirrored", name) for name in self.mirrored]
        named += [("names", person) for person in self.names.values() if person not in (IGNORE, AWAY, *self.places)]
        named += [(f"places.{name}", person) for name, place in self.places.items() for person in place.between or ()]
        for key, name in named:
            if name not in self.people:
                raise InputError(f"`{key}` names {name!r}, who is not one of the people ({', '.join(self.people)})")
        return self

    @pydantic.model_validator(mode="after")
    def _check_places(self) -> Self:
        if len(self.places) > MAX_PLACES:
            raise InputError(f"`places` has {len(self.places)} names, and at most {MAX_PLACES} can be told apart")
        for name, place in self.places.items():
            if place.between:
                apart = (self.people.index(place.between[0]) - self.people.index(place.between[1])) % len(self.people)
                if apart not in (1, len(self.people) - 1):
                    raise InputError(f"`places.{name}.between` should name two people who sit next to each other")
            if all(math.isnan(angle) for angles in place.directions(self.people) for angle in angles):
                raise InputError(f"`places.{name}` needs a direction: `between`, `yaw_deg` or `pitch_deg`")
        return self

    @pydantic.model_validator(mode="after")
    def _check_streams(self) -> Self:
        for first, second in [("speech", "audio"), ("heads", "video")]:
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"give `{first}` or `{second}`, not both")
        if not (self.speech or self.audio or self.video):
            raise InputError("it gives no speech. Add `speech`, `audio`, or a `video` with sound")
        if isinstance(self.video, Path) and not self.left_to_right:
            raise InputError(
                "a wide shot needs `left_to_right:`, the people in the order in which the picture has them"
            )
        if self.left_to_right and not isinstance(self.video or self.heads, Path):
            raise InputError("`left_to_right` needs `video` to be one wide shot, or `heads` to be OpenFace's of one")
        if self.mirrored and not (self.heads or self.video):
            raise InputError("`mirrored` is for `heads` or `video`, and there is neither")
        if self.frame_rate and not self.heads:
            raise InputError("`frame_rate` is for the files under `heads`, and there are none")
        if isinstance(self.frame_rate, dict) and self.frame_rate and not isinstance(self.heads, dict):
            raise InputError("`frame_rate` must be one number, since everyone shares the `heads` file")
        if self.channels and (self.speech or not isinstance(self.audio or self.video, Path)):
            raise InputError("`channels` needs the sound to be one file, given as `audio` or `video`")
        for stream, offset in self.offset_s.items():
            source = getattr(self, stream)
            if source in (None, Labels()):
                raise InputError(f"`offset_s` names `{stream}`, which the file does not give")
            one_clock = stream == "labels" or (stream in ("audio", "video") and isinstance(source, Path))
            if one_clock and isinstance(offset, dict):
                raise InputError(f"`offset_s.{stream}` must be one number, since everyone shares that stream")
        return self


def read_meeting_file(path: str | Path) -> MeetingFile:
    """Read and check a meeting file, and that the files it names exist."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is too large to be a meeting file, which is a few lines of YAML.")
        content = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read the meeting file {path}: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = getattr(error, "problem", None) or "it is not UTF-8 text or is nested too deeply"
        pasted = "\N{NO-BREAK SPACE}".encode() in path.read_bytes()
        hint = " It holds a no-break space, which YAML does not take for a space." * pasted
        raise InputError(f"{path}{line} is not valid YAML: {problem}.{hint}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a meeting file. It should have lines such as `people: [A, B, C]`.")
    try:
        given = {key: value for key, value in content.items() if value not in ("", "null", "~")}
        return MeetingFile.model_validate(given, context={"folder": path.parent})
    except pydantic.ValidationError as error:
        raise InputError(f"{path}: {_cause(error)}.") from None


def fold(name: str) -> str:
    """A name without the differences that typing makes: case, padding and the width or composition of letters."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text, so that `01` and `no` stay names, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _refuse_repeats(key: str, names: list[str]) -> None:
    counts = Counter(map(fold, names))
    if repeated := [name for name in names if counts[fold(name)] > 1]:
        raise InputError(f"`{key}` has {repeated[-1]!r} twice")


def _cause(error: pydantic.ValidationError) -> str:
    """The most telling of pydantic's findings. A union reports one for each of its forms."""
    findings = error.errors(include_input=False)
    for finding in findings:
        place = [str(part) for part in finding["loc"]]
        if finding["type"] == "extra_forbidden":
            section = MeetingFile if len(place) == 1 else Labels if place[0] == "labels" else Place
            return _unknown_key(place[-1], section.model_fields)
        if finding["type"] == "literal_error":
            return _unknown_key(place[1], get_args(Stream.__value__))
    for finding in findings:
        if isinstance(cause := finding.get("ctx", {}).get("error"), InputError):
            return f"under `{finding['loc'][0]}`, {cause}" if finding["loc"] else str(cause)
    key = str(findings[0]["loc"][0])
    return f"`{key}` should be {MeetingFile.model_fields[key].description}"


def _unknown_key(key: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(key.casefold(), known, n=1)
    return f"unknown key `{key[:40]}`. " + (f"Write `{close[0]}`" if close else f"The keys are {', '.join(known)}")
