"""A meeting as the plain arrays that the model and the kernel take."""

import itertools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import Bool, Float

from .layout import AWAY_DEG, Layout
from .settings import Model
from .streams.angles import HABITS, Angle
from .streams.cue import Cue
from .streams.labels import AddresseeLabels, GazeLabels, gaze_codes
from .streams.speech import Speech

SHORTEST = 1400
"""A padded meeting has this many steps, times a power of four."""


class Meeting(NamedTuple):
    values: dict[str, Float[Any, "step person"]]
    """Each stream that the model has for this meeting, NaN where it is missing."""
    place_deg: Float[Any, "2 person place"]
    seen: Bool[Any, "step person"]
    covered: Bool[Any, " step"]
    """With `seen`, the steps that count in a summary. Neither enters the model."""
    steps: Any
    """Later steps are padding, and no part of the model."""

    @property
    def people(self) -> int:
        return self.seen.shape[1]

    @property
    def present(self) -> Bool[Array, " step"]:
        return jnp.arange(len(self.seen)) < self.steps

    def layout(self, model: Model) -> Layout:
        turning = model.head_turns and not self.values.keys().isdisjoint(HABITS)
        return Layout(self.people, len(AWAY_DEG) if turning else 1, self.place_deg.shape[-1])

    def streams(self, model: Model) -> list[Cue]:
        """Return the observed streams, each after any whose parameters it uses."""
        layout = self.layout(model)
        every = [
            Speech(model=model),
            GazeLabels(layout=layout),
            AddresseeLabels(directed=model.directed_dyads),
            *(Angle(name, model, layout) for name in HABITS),
            *model.cues,
        ]
        return [stream for stream in every if stream.name in self.values]

    def padded(self) -> Meeting:
        """Return the same meeting in arrays of one of a few lengths, so that meetings share compiled code."""
        extra = next(size for n in itertools.count() if (size := SHORTEST * 4**n) >= len(self.seen)) - len(self.seen)

        def pad(array: np.ndarray, fill: Any) -> np.ndarray:
            return np.concatenate([array, np.full((extra, *array.shape[1:]), fill)])

        values = {name: pad(array, np.nan) for name, array in self.values.items()}
        return self._replace(values=values, seen=pad(self.seen, False), covered=pad(self.covered, False))


def meeting_arrays(data: xr.Dataset, model: Model = Model()) -> Meeting:
    """Return what `model` uses of a Dataset such as `read_meeting` gives. Only `speaking` must be there."""
    data = data.transpose("time", "person", ...)
    shape = data["speaking"].shape

    def read(name: str, absent: Any = np.nan) -> np.ndarray:
        return data[name].to_numpy().astype(type(absent)) if name in data else np.full(shape, absent)

    values = {"speaking": read("speaking")}
    if not (np.isnan(values["speaking"]) | np.isin(values["speaking"], (0, 1))).all():
        raise ValueError("`speaking` must be 0, 1 or NaN.")
    places = data.sizes.get("place", 0)
    for name, count in (("gaze", shape[1]), ("addressee", shape[1]), ("gaze_place", places)):
        if not np.isin(read(name, -1.0), range(-1, count)).all():
            raise ValueError(f"`{name}` must be an index below {count}, or -1 where it is unlabelled.")
    addressee = read("addressee", -1)
    alone = (addressee >= 0) & ((addressee >= 0).sum(1, keepdims=True) == 1)
    optional = {
        GazeLabels.name: gaze_codes(read("gaze", -1), read("gaze_place", -1)),
        AddresseeLabels.name: np.where(alone, addressee, np.nan),
        **{name: read(name) for name, habit in HABITS.items() if habit.used(model)},
    }
    values |= {name: array for name, array in optional.items() if not np.isnan(array).all()}
    for name in values.keys() & HABITS.keys():
        if head := HABITS[name].head:  # the eyes' means follow the head's, measured or not
            values[head] = read(head)
    for cue in model.cues:
        if cue.name not in data or cue.name in (*values, *optional, *HABITS, "floor", "gaze"):
            raise ValueError(f"The cue {cue.name!r} needs a variable of that name, which no other stream may have.")
        values[cue.name] = read(cue.name)
    if infinite := [name for name, array in values.items() if np.isinf(array).any()]:
        raise ValueError(f"`{infinite[0]}` must be finite or NaN.")
    place_deg = np.full((2, shape[1], places), np.nan)
    for axis, name in enumerate(("place_yaw_deg", "place_pitch_deg")):
        if name in data:
            place_deg[axis] = data[name].to_numpy()
    covered = data["covered"].to_numpy().astype(bool) if "covered" in data else np.ones(shape[0], bool)
    return Meeting(values, place_deg, read("seen", True), covered, np.int32(shape[0]))
