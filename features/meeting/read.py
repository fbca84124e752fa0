"""A meeting's streams on one regular grid of time."""

import functools
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from . import grid
from .clocks import check_overlap, check_seconds
from .coverage import coverage_of
from .file import MeetingFile, read_meeting_file
from .footage import track_people, tracked_heads
from .heads import CUES, read_heads
from .labels import read_addressees, read_gaze
from .mirrors import check_mirrors
from .settings import MeetingFeatures
from .turns import TRUSTED_SILENCE_S, Speech, read_speech

log = logging.getLogger(__name__)

MAX_LENGTH_S = 8 * 3600
MAX_HOLE_S = 3600
NOTABLE_COVERAGE = 0.9


class Streams(NamedTuple):
    """What a meeting's files hold, on the meeting's clock."""

    speech: Speech
    heads: pd.DataFrame | None
    gaze: pd.DataFrame | None
    addressees: pd.DataFrame | None


def read_meeting(
    meeting: str | Path | MeetingFile,
    step_s: float,
    features: MeetingFeatures = MeetingFeatures(),
) -> xr.Dataset:
    """Read a meeting file and everything that it names to steps of `step_s` seconds.

    The dimensions are `time` (the start of each step, in seconds) and `person` (in seating order). `speaking` is 1, 0
    or NaN for unknown. `yaw_deg`, `pitch_deg`, `eye_yaw_deg` and `eye_pitch_deg` are NaN where missing. `gaze` is the
    index of the labelled target, the viewer's own for away, and -1 where there is no label. `addressee` is the same
    for known addressees, with the speaker's own index for the group. `seen` and `covered` are `coverage_of`'s.
    With places, there are also `place_yaw_deg`, `place_pitch_deg`, and the labelled place's index in `gaze_place`.
    """
    if not isinstance(meeting, MeetingFile):
        meeting = read_meeting_file(meeting)
    return on_grid(meeting, read_streams(meeting, features), step_s)


def read_streams(meeting: MeetingFile, features: MeetingFeatures) -> Streams:
    if not (meeting.heads or meeting.video or meeting.gaze):
        raise InputError("The meeting file does not say where people look. Add `heads`, `video` or `gaze`.")
    # Tables come first: a fault in one should not wait for video to be decoded.
    speech = read_speech(meeting) if meeting.speech else None
    gaze = read_gaze(meeting.gaze, meeting) if meeting.gaze else None
    addressees = read_addressees(meeting.addressees, meeting, "addressees") if meeting.addressees else None
    heads = read_heads(meeting) if meeting.heads else None
    tracks = functools.cache(lambda: track_people(meeting, features.heads))
    if speech is None:
        from .sound import as_turns, hear_speaking  # imported here, so that annotation files need no sound library

        speech = as_turns(hear_speaking(meeting, features.speech, tracks))
        if speech.turns.empty:
            raise InputError("None of the sound could be given to a speaker. `shigusa speech` shows what is heard.")
        log.info("Turns that are found in sound run over at both ends, so gaps between them come out too short.")
    return Streams(speech, tracked_heads(tracks()) if meeting.video else heads, gaze, addressees)


def on_grid(meeting: MeetingFile, streams: Streams, step_s: float) -> xr.Dataset:
    people, places, (speech, heads, gaze, addressees) = meeting.people, list(meeting.places), streams
    edges = _edges(pd.concat([stream.loc[:, ["start_s", "end_s"]] for stream in _checked(streams)]), step_s)
    shape = (len(edges) - 1, len(people))
    arrays = {name: np.full(shape, np.nan) for name in ("speaking", *CUES)}
    arrays |= {name: np.full(shape, -1) for name in ("gaze", "addressee", *["gaze_place"] * bool(places))}
    for index, person in enumerate(people):
        arrays["speaking"][:, index] = grid.speaking(_of(speech.turns, person), _of(speech.known, person), edges)
        if heads is not None:
            time_s, *cues = _of(heads, person)[["time_s", *CUES]].to_numpy(float).T
            for name, angles in zip(CUES, cues, strict=True):
                if np.isfinite(angles).any():
                    sign = -1 if "yaw" in name and person in meeting.mirrored else 1
                    arrays[name][:, index] = sign * grid.step_means(time_s, angles, edges)
        if gaze is not None:
            looks = _of(gaze, person)
            arrays["gaze"][:, index] = grid.longest_held(looks, "target", people, edges)
            if places:
                place = grid.longest_held(looks.loc[looks["target"] == person], "place", ["", *places], edges)
                arrays["gaze_place"][:, index] = np.where(arrays["gaze"][:, index] == index, place.clip(0) - 1, -1)
    if addressees is not None:
        arrays["addressee"] = grid.addressees(addressees, people, edges)
    variables = {name: (("time", "person"), array) for name, array in arrays.items()}
    data = xr.Dataset(variables, coords={"time": edges[:-1], "person": people}, attrs={"step_s": step_s})
    if places:
        directions = np.array([place.directions(people) for place in meeting.places.values()])
        for axis, name in enumerate(("place_yaw_deg", "place_pitch_deg")):
            data[name] = xr.DataArray(directions[..., axis], {"place": places, "person": people}, ("place", "person"))
    data = data.assign(coverage_of(data, step_s))
    _warn_of_gaps(data)
    check_mirrors(data)
    return data


def _checked(streams: Streams) -> list[pd.DataFrame]:
    """The streams that hold anything, as intervals, once they are seen to share a clock."""
    named = {"speech": streams.speech.turns, "gaze labels": streams.gaze}
    if streams.heads is not None:
        seen = streams.heads.dropna(subset="yaw_deg")
        named["heads"] = seen.assign(start_s=seen["time_s"], end_s=seen["time_s"] + 2 * grid.EPSILON)
    named["known addressees"] = streams.addressees
    named = {name: stream for name, stream in named.items() if stream is not None and len(stream)}
    if not named.keys() & {"heads", "gaze labels"}:
        raise InputError("No head direction is left for anyone: every yaw is missing.")
    check_seconds(named)
    check_overlap(named)
    return list(named.values())


def _warn_of_gaps(data: xr.Dataset) -> None:
    step_s, steps = data.attrs["step_s"], data.sizes["time"]
    if not data["covered"].any():
        raise InputError("At no time is speech known while half of the people are seen. Check `offset_s:`.")
    for person, seen in data["seen"].sum("time").to_series().items():
        if not seen:
            log.warning("%s has no head direction and no gaze labels, so their gaze is left empty.", person)
        elif seen < NOTABLE_COVERAGE * data["covered"].sum():
            log.warning(
                "%s is seen for %.0f of %.0f s, and their gaze is left empty for the rest.",
                *(person, seen * step_s, steps * step_s),
            )
    if (covered := int(data["covered"].sum())) < NOTABLE_COVERAGE * steps:
        log.warning(
            "People are both seen and heard for %.0f of %.0f s. Findings about gaze and addressing are for that time.",
            *(covered * step_s, steps * step_s),
        )


def _of(table: pd.DataFrame, person: str) -> pd.DataFrame:
    return table.loc[table["person"] == person]


def _edges(intervals: pd.DataFrame, step_s: float) -> np.ndarray:
    """Whole multiples of the step, from the first to the last moment that any stream covers."""
    ordered = intervals.sort_values("start_s")
    start, reach = ordered["start_s"].to_numpy(float), np.maximum.accumulate(ordered["end_s"].to_numpy(float))
    if reach[-1] < 2 * step_s:
        raise InputError(f"The meeting ends at {reach[-1]:g} s, too early to analyse. Check the times and `offset_s:`.")
    if start[0] < -step_s:
        log.warning("The %.1f s before time 0 are left out.", -start[0])
    first = start[0] if start[0] > TRUSTED_SILENCE_S else 0.0
    if (hole := np.flatnonzero((start[1:] - reach[:-1] > MAX_HOLE_S) & (start[1:] > 0))).size:
        raise InputError(
            f"No stream has anything between {reach[hole[0]]:g} and {start[hole[0] + 1]:g} s. "
            "Remove the stray time, or give each sitting its own meeting file."
        )
    if reach[-1] - first > MAX_LENGTH_S:
        raise InputError(
            f"The meeting runs from {first:g} to {reach[-1]:g} s, past the limit of {MAX_LENGTH_S // 3600} hours."
        )
    return np.round(np.arange(np.floor(first / step_s), np.ceil((reach[-1] - grid.EPSILON) / step_s) + 1) * step_s, 9)
