"""A meeting's turns, from its microphones or from one track and the speakers' mouths."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from ..speech import crosstalk, mouths
from ..speech.decode import count_channels
from ..speech.runs import runs, tidied, voiced
from ..speech.settings import FRAME_S, SILENT_DB, SpeechDetection
from ..speech.voice import listen
from .file import IGNORE, MeetingFile
from .footage import Tracks
from .turns import Speech

log = logging.getLogger(__name__)

SHARED = ""
# Digital silence for longer than this is a microphone that is off. A noise gate closes for less.
DEAD_S = 600.0
# Mouth openings are joined across frames that are at most this far apart.
MAX_FRAME_GAP_S = 0.25


def hear_speaking(meeting: MeetingFile, settings: SpeechDetection, tracks: Callable[[], Tracks]) -> xr.DataArray:
    """1, 0 or NaN for unknown over `(time, person)`, in frames of 32 ms. `tracks` is called only if it is needed."""
    heard = _microphones(meeting)
    owners = list(heard["microphone"].to_numpy())
    level_db = heard["level_db"].to_numpy()
    voices = np.stack([voiced(np.nan_to_num(v), settings.threshold) for v in heard["voice"].to_numpy().T], axis=1)
    if not any(tidied(column, settings).any() for column in voices.T):
        raise InputError(f"No speech was heard in {_files(meeting)}.")
    speaking = np.full((len(level_db), len(meeting.people)), np.nan)
    if _by_microphone(meeting, settings, owners, level_db, voices):
        own = crosstalk.own_speech(level_db, voices, settings.overlap_margin_db, len(meeting.people))
        for microphone, person in enumerate(owners):
            working = _working(level_db[:, microphone])
            speaking[working, meeting.people.index(person)] = tidied(own[:, microphone], settings)[working]
        for person in np.array(meeting.people)[np.isnan(speaking).all(axis=0)]:
            log.warning("%s has no working microphone, so when they speak is unknown.", person)
    else:
        working = np.any([_working(column) for column in level_db.T], axis=0)
        mix_db = np.fmax.reduce(level_db - np.nanpercentile(level_db, 99, axis=0), axis=1)
        opening = _mouth_openings(tracks(), meeting.people, heard["time"].to_numpy() + FRAME_S / 2)
        speaking[working] = mouths.turns(voices.any(axis=1), mix_db, opening, settings)[working]
    coords = {"time": heard["time"].to_numpy(), "person": meeting.people}
    return xr.DataArray(speaking, coords, ("time", "person"), "speaking", {"step_s": FRAME_S})


def as_turns(speaking: xr.DataArray) -> Speech:
    """The result of `hear_speaking` as intervals."""

    def intervals(mask: xr.DataArray) -> pd.DataFrame:
        rows = [
            (str(person), *(float(speaking["time"][0]) + run * FRAME_S))
            for person, column in zip(mask["person"].to_numpy(), mask.to_numpy().T, strict=True)
            for run in runs(column)
        ]
        return pd.DataFrame(rows, columns=["person", "start_s", "end_s"])

    return Speech(intervals(speaking == 1), intervals(speaking.notnull()))


def _files(meeting: MeetingFile) -> str:
    source = meeting.audio or meeting.video
    return ", ".join(map(str, source.values() if isinstance(source, dict) else [source]))


def _microphones(meeting: MeetingFile) -> xr.Dataset:
    """What `listen` gives, over `(time, microphone)` on the meeting's clock. A microphone has its wearer's name."""
    stream, source = ("audio", meeting.audio) if meeting.audio else ("video", meeting.video)
    if not source:
        raise InputError("The meeting file gives no sound. Add `audio`, or a `video` with sound.")
    files = {SHARED: source} if isinstance(source, Path) else source
    counts = [count_channels(path) for path in files.values()]
    if isinstance(source, Path) and meeting.channels:
        if counts[0] != len(meeting.channels):
            raise InputError(
                f"`channels` has {len(meeting.channels)} names, but {source} has {counts[0]} channels. "
                f"Write `{IGNORE}` for one that is not used."
            )
        used = {name: channel for channel, name in enumerate(meeting.channels) if name != IGNORE}
        together = listen(source, list(used.values()))
        tracks = {name: together.isel(channel=index) for index, name in enumerate(used)}
    elif isinstance(source, Path) and not meeting.video:
        hint = ", or say whose each channel is with `channels:`" if counts[0] > 1 else ", or give one file per person"
        raise InputError(f"{source} is one track for everyone. Add `video`, so that mouths can tell who speaks{hint}.")
    else:
        tracks = {name: listen(path).isel(channel=0) for name, path in files.items()}
    # Whole frame numbers align exactly, where times would not.
    placed = [
        track.assign_coords(time=np.arange(track.sizes["time"]) + round(meeting.offset(stream, name) / FRAME_S))
        for name, track in tracks.items()
    ]
    heard = xr.concat(placed, pd.Index(list(tracks), name="microphone"), join="outer").transpose("time", ...)
    frames = np.arange(max(int(heard["time"][0]), 0), int(heard["time"][-1]) + 1)
    if not len(frames):
        raise InputError(f"`offset_s` moves all of {_files(meeting)} before time 0.")
    return heard.reindex(time=frames).assign_coords(time=np.round(frames * FRAME_S, 3))


def _by_microphone(
    meeting: MeetingFile, settings: SpeechDetection, owners: list[str], level_db: np.ndarray, voices: np.ndarray
) -> bool:
    """Whether the microphones are to tell the speakers apart, or else the mouths."""
    if settings.attribution == "mouths" and not meeting.video:
        raise InputError("features.speech.attribution=mouths needs `video` in the meeting file.")
    if settings.attribution == "microphones" and owners == [SHARED]:
        raise InputError(f"{_files(meeting)} is one track for everyone, so attribution=microphones cannot work.")
    if settings.attribution != "auto" or owners == [SHARED]:
        return settings.attribution == "microphones"
    if len(owners) > 1 and crosstalk.separation_db(level_db, voices) >= crosstalk.MIN_SEPARATION_DB:
        return True
    if meeting.video:
        log.warning("The sound tracks hear every speaker alike, so mouth movement tells who speaks.")
        return False
    raise InputError(
        f"The microphones in {_files(meeting)} hear every speaker alike. Add `video`, so that mouths can tell who "
        "speaks. If only one person does, features.speech.attribution=microphones takes the loudest."
    )


def _working(level_db: np.ndarray) -> np.ndarray:
    working = np.isfinite(level_db)
    for start, end in runs(level_db <= SILENT_DB + 1):
        working[start:end] = (end - start) * FRAME_S < DEAD_S and end - start < np.isfinite(level_db).sum()
    return working


def _mouth_openings(tracks: Tracks, people: list[str], time_s: np.ndarray) -> np.ndarray:
    opening = np.full((len(time_s), len(people)), np.nan)
    for person, track in tracks.items():
        seen = track["mouth_opening"].dropna("time")
        if len(at := seen["time"].to_numpy()):
            gap = np.diff(at, prepend=-np.inf, append=np.inf)[np.searchsorted(at, time_s)]
            opening[:, people.index(person)] = np.where(gap <= MAX_FRAME_GAP_S, np.interp(time_s, at, seen), np.nan)
    if np.isnan(opening).all():
        raise InputError("No mouth is seen while there is sound. Check that they overlap in time, and `offset_s:`.")
    for person, share in zip(people, np.isfinite(opening).mean(axis=0), strict=True):
        if share < 0.5:
            log.warning(
                "%s's mouth is seen only %.0f%% of the time, so their turns are uncertain.", person, 100 * share
            )
    return opening
