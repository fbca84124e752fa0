"""A meeting's streams on one regular grid of time."""

import functools
import logging
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from . import grid
from .file import MeetingFile, read_meeting_file
from .footage import track_people, tracked_yaw
from .heads import read_heads
from .labels import read_gaze
from .settings import MeetingFeatures
from .turns import TRUSTED_SILENCE_S, Speech, read_speech

log = logging.getLogger(__name__)

MAX_LENGTH_S = 8 * 3600
MAX_HOLE_S = 3600


def read_meeting(
    meeting: str | Path | MeetingFile,
    step_s: float,
    features: MeetingFeatures = MeetingFeatures(),
) -> xr.Dataset:
    """Read a meeting file and everything that it names to steps of `step_s` seconds.

    The dimensions are `time` (the start of each step, in seconds) and `person` (in seating order). `speaking` is 1, 0
    or NaN for unknown. `yaw_deg` is NaN where missing. `gaze` is the index of the labelled target, the viewer's own
    for away, and -1 where there is no label.
    """
    if not isinstance(meeting, MeetingFile):
        meeting = read_meeting_file(meeting)
    if not (meeting.heads or meeting.video or meeting.gaze):
        raise InputError("The meeting file does not say where people look. Add `heads`, `video` or `gaze`.")
    # Tables come first: a fault in one should not wait for video to be decoded.
    speech = read_speech(meeting) if meeting.speech else None
    gaze = read_gaze(meeting.gaze, meeting) if meeting.gaze else None
    heads = read_heads(meeting) if meeting.heads else None
    tracks = functools.cache(lambda: track_people(meeting, features.heads))
    if speech is None:
        from .sound import as_turns, hear_speaking  # imported here, so that annotation files need no sound library

        speech = as_turns(hear_speaking(meeting, features.speech, tracks))
        if speech.turns.empty:
            raise InputError("None of the sound could be given to a speaker. `shigusa speech` shows what is heard.")
    if meeting.video:
        heads = tracked_yaw(tracks())
    return _on_grid(meeting.people, speech, heads, gaze, step_s)


def _on_grid(
    people: list[str], speech: Speech, heads: pd.DataFrame | None, gaze: pd.DataFrame | None, step_s: float
) -> xr.Dataset:
    streams = {"speech": speech.turns}
    if heads is not None:
        seen = heads.dropna()
        streams["heads"] = seen.assign(start_s=seen["time_s"], end_s=seen["time_s"] + 2 * grid.EPSILON)
    if gaze is not None:
        streams["gaze labels"] = gaze
    streams = {name: stream for name, stream in streams.items() if len(stream)}
    if len(streams) == 1:
        raise InputError("No head direction is left for anyone: every yaw is missing.")
    _check_overlap(streams)
    edges = _edges(pd.concat([stream.loc[:, ["start_s", "end_s"]] for stream in streams.values()]), step_s)

    shape = (len(edges) - 1, len(people))
    speaking, yaw_deg, targets = np.empty(shape), np.full(shape, np.nan), np.full(shape, -1)
    for index, person in enumerate(people):
        speaking[:, index] = grid.speaking(_of(speech.turns, person), _of(speech.known, person), edges)
        if heads is not None:
            time_s, yaw = _of(heads, person)[["time_s", "yaw_deg"]].to_numpy(float).T
            yaw_deg[:, index] = grid.step_means(time_s, yaw, edges)
        if gaze is not None:
            targets[:, index] = grid.gaze_targets(_of(gaze, person), people, edges)
        if np.isnan(yaw_deg[:, index]).all() and (targets[:, index] < 0).all():
            log.warning(
                "%s has no head direction and no gaze labels, so their gaze is a guess from the others.", person
            )
    dims = ("time", "person")
    return xr.Dataset(
        {"speaking": (dims, speaking), "yaw_deg": (dims, yaw_deg), "gaze": (dims, targets)},
        coords={"time": edges[:-1], "person": people},
        attrs={"step_s": step_s},
    )


def _of(table: pd.DataFrame, person: str) -> pd.DataFrame:
    return table.loc[table["person"] == person]


def _span(intervals: pd.DataFrame) -> tuple[float, float]:
    return intervals["start_s"].to_numpy().min(), intervals["end_s"].to_numpy().max()


def _check_overlap(streams: dict[str, pd.DataFrame]) -> None:
    spans = {name: _span(stream) for name, stream in streams.items()}
    pairs = list(combinations(spans, 2))
    # One camera may be on another clock than the rest, which the span of all the heads would hide.
    for person, track in streams["heads"].groupby("person") if "heads" in streams else []:
        if np.ptp(_span(track)) > TRUSTED_SILENCE_S:
            spans[f"head track of {person}"] = _span(track)
            pairs.append(("speech", f"head track of {person}"))
    for first, second in pairs:
        (start, end), (other_start, other_end) = spans[first], spans[second]
        if max(start, other_start) >= min(end, other_end):
            message = (
                f"The {first} ({start:.1f} to {end:.1f} s) and the {second} ({other_start:.1f} to {other_end:.1f} s) "
                "do not overlap in time. Check that both are in seconds, or align them with `offset_s:`."
            )
            if first == "speech" and second in streams:
                raise InputError(message)
            log.warning(message)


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
