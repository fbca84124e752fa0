"""The faces in a video, followed once and cached for landmarks, head poses and mouths alike."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..cache import cached
from ..errors import InputError
from .identity import Person
from .isolation import call_apart
from .settings import Following

_BY_ROW = {"indices": "row", "points": ("row", "point", "xy"), "scores": "row", "doubts": "row"}
_BY_PERSON = ("x", "size", "prominence")


class Followed(NamedTuple):
    """Each frame's time, the frames that follow a cut, the people (the most prominent first), and any warnings."""

    times_s: np.ndarray
    cuts: np.ndarray
    people: list[Person]
    notes: list[str]


def follow_faces(path: str | Path, settings: Following, wanted: int | None, *, apart: bool = False) -> Followed:
    """Follow the faces in a video. The search is keen while fewer than `wanted` are in view; None wants them all.

    With `apart`, the work is done in another process, so that a crash there is only an error here.
    """

    def compute() -> xr.Dataset:
        if apart:
            return _packed(*call_apart(f"{__package__}.follower:follow", path, settings, wanted))
        from .follower import follow  # imported here, so that a cached result loads no video library

        return _packed(*follow(path, settings, wanted))

    searched = [wanted, settings.smallest_face, settings.min_score]
    data = cached("faces", [path, *filter(None, [settings.predictor])], searched, compute)
    if not data.sizes["person"]:
        smallest = data.attrs["smallest"]
        raise InputError(f"No face was found in {path}. Faces under {smallest:.0f} pixels wide were not looked for.")
    rows = [np.split(data[name].to_numpy(), data["rows"].to_numpy().cumsum()[:-1]) for name in _BY_ROW]
    people = [
        Person(*fields) for fields in zip(*rows, *(data[name].values.tolist() for name in _BY_PERSON), strict=True)
    ]
    return Followed(data["time_s"].to_numpy(), data["cut"].to_numpy(), people, data.attrs["notes"].splitlines())


def _packed(
    times_s: np.ndarray, cuts: np.ndarray, people: list[Person], notes: list[str], smallest: float
) -> xr.Dataset:
    data = xr.Dataset({"time_s": ("frame", times_s), "cut": ("frame", cuts)})
    data["rows"] = "person", np.array([len(person.indices) for person in people], int)
    for name in _BY_PERSON:
        data[name] = "person", np.array([getattr(person, name) for person in people], float)
    for name, dims in _BY_ROW.items() if people else ():
        data[name] = dims, np.concatenate([getattr(person, name) for person in people])
    return data.assign_attrs(notes="\n".join(notes), smallest=smallest)
