"""From an input to one dataset of clean windows, with an account of everything that was left out."""

import logging
import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import InputError
from .frontalization import load_weights
from .landmark_files import Track
from .lfm import one_thread
from .recordings import Recording, find_recordings
from .settings import ExpressionFeatures
from .tracks import load_recordings
from .windows import REASONS, Windows, cut_windows

logger = logging.getLogger(__name__)

# A study with more windows than this has enough without the overlapping ones.
FEW_WINDOWS = 50_000


class Outcome(NamedTuple):
    windows: Windows | None
    seconds: float = 0.0
    error: str = ""
    notes: str = ""


@one_thread
def extract_windows(
    source: str | Path, settings: ExpressionFeatures = ExpressionFeatures(), recordings: Sequence[Recording] = ()
) -> xr.Dataset:
    """The clean windows of a video, a landmark file, a folder or a manifest CSV, whose `recordings` may be given.

    Along `window`: `file`, `person`, `group`, `start_s`, `end_s`, `fem` (eq. 2, not normalised), the frontalized
    landmarks `before` and `after`, the face's `box` in the picture, the noise `floor`, whether the window is `moving`,
    and `source`, an index into `recording`.

    Along `overlap`, except in a corpus: the `overlap_shift`, `overlap_start_s` and `overlap_source` of the moving
    windows that start between those. They steady the fit and the profiles, and are listed in no table.

    Along `recording`: `path`, `video` ("" if there is none), `recording_file`, `recording_person`,
    `recording_group`, `seconds`, the windows `used` and `left_out` for each `reason`, the `error` of a file that
    was skipped, `notes`, and the manifest's other columns as `variables`.
    """
    weights = load_weights(settings.frontalization)
    recordings = recordings or find_recordings(source)
    outcomes: dict[Recording, Outcome] = {}
    total, tracker = 0, ""
    for recording, track in load_recordings(recordings, settings):
        if isinstance(track, str):
            outcomes[recording] = Outcome(None, error=track)
            continue
        outcomes[recording] = _cut(track, recording, weights, settings, settings.pooled and total <= FEW_WINDOWS)
        tracker = tracker or track.tracker
        total += len(cut.start_s) if (cut := outcomes[recording].windows) else 0
        if total > (limit := settings.max_windows):
            raise InputError(f"{source} gives more than {limit:,} windows, the limit. Analyse a part of it.")
    ordered = [outcomes.pop(recording) for recording in recordings]
    errors = list(dict.fromkeys(outcome.error for outcome in ordered if outcome.error))
    if not total:
        others = f" The other {len(errors) - 3} recordings gave nothing either." if len(errors) > 3 else ""
        raise InputError("\n".join(errors[:3]) + others)
    for error in errors:
        logger.warning("Skipped: %s", error)
    data = _assemble(recordings, ordered, settings.window_s).assign_attrs(input=str(source), tracker=tracker)
    logger.info("%s", describe_usage(data))
    return data


def describe_usage(windows: xr.Dataset) -> str:
    """One sentence on how much was used, and why the rest was not."""
    left_out = windows["left_out"].sum("recording").to_numpy()
    used, people = windows.sizes["window"], len(set(windows["person"].to_numpy()))
    return (
        f"Used {used:,} of {used + left_out.sum():,} windows, from {np.count_nonzero(windows['used']):,} of "
        f"{windows.sizes['recording']:,} recordings of {people:,} {'person' if people == 1 else 'people'}"
        + (f" (left out: {_by_reason(left_out)})." if left_out.any() else ".")
    )


def _by_reason(left_out: np.ndarray) -> str:
    counts = zip(REASONS, left_out, strict=True)
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in counts if count)


def _cut(
    track: Track, recording: Recording, weights: np.ndarray, settings: ExpressionFeatures, overlap: bool
) -> Outcome:
    first, last = track.time_s[0], track.time_s[-1]
    start, end = max(first, recording.start_s), min(last, recording.end_s or np.inf)
    if start > end:
        return Outcome(
            None,
            error=f"{recording.path} runs from {first:g} s to {last:g} s, "
            f"so it has nothing for the part that starts at {recording.start_s:g} s.",
        )
    notes = list(track.notes)
    if recording.end_s and recording.end_s > last + 1:
        notes.append(f"It ends at {last:g} s, before the end that the manifest gives, {recording.end_s:g} s.")
        logger.warning("%s: %s", recording.path, notes[-1])
    windows = cut_windows(track, start, end, weights, settings, overlap)
    windows = windows._replace(before=_off_heap(windows.before), after=_off_heap(windows.after))
    error = ""
    if not len(windows.start_s):
        cause = _by_reason(windows.left_out) or f"it lasts {end - start:.2g} s"
        error = f"{recording.path} has no usable window of {settings.window_s:.2g} s ({cause})."
    return Outcome(windows, end - start, error, " ".join(notes))


def _off_heap(array: np.ndarray) -> np.ndarray:
    """A copy whose memory goes back to the system when it is freed, as that of many mid-sized arrays would not."""
    copy = np.ndarray(array.shape, array.dtype, mmap.mmap(-1, max(array.nbytes, 1), access=mmap.ACCESS_COPY))
    copy[...] = array
    return copy


def _assemble(recordings: Sequence[Recording], outcomes: list[Outcome], window_s: float) -> xr.Dataset:
    """Empties `outcomes` of their windows as it goes, so that a corpus is never held twice."""
    used = [len(outcome.windows.start_s) if outcome.windows else 0 for outcome in outcomes]
    left_out = [outcome.windows.left_out if outcome.windows else np.zeros(len(REASONS), int) for outcome in outcomes]
    source = np.repeat(np.arange(len(recordings)), used)
    few = {index: o.windows for index, o in enumerate(outcomes) if o.windows and len(source) <= FEW_WINDOWS}
    example = next(outcome.windows for outcome in outcomes if outcome.windows)
    columns = [np.empty((len(source), *column.shape[1:]), column.dtype) for column in example[:6]]
    for index, end in enumerate(np.cumsum(used)):
        for column, values in zip(columns, outcomes[index].windows or (), strict=False):
            column[end - used[index] : end] = values
        outcomes[index] = outcomes[index]._replace(windows=None)
    start_s, before, after, box, fem, floor = columns
    variables = pd.DataFrame([dict(recording.variables) for recording in recordings], dtype=object).fillna("")
    # Object arrays share one string among a recording's windows.
    names = {
        name: np.array([getattr(recording, name) for recording in recordings], dtype=object)
        for name in ("file", "person", "group")
    }
    return xr.Dataset(
        {
            **{name: ("window", values[source]) for name, values in names.items()},
            "start_s": ("window", start_s),
            "end_s": ("window", start_s + window_s),
            "fem": ("window", fem),
            "floor": ("window", floor),
            "moving": ("window", fem >= floor),
            "before": (("window", "point", "xy"), before),
            "after": (("window", "point", "xy"), after),
            "box": (("window", "box_field"), box),
            "source": ("window", source),
            "overlap_shift": (
                ("overlap", "point", "xy"),
                np.concatenate([before[:0], *(part.overlapping for part in few.values())]),
            ),
            "overlap_start_s": ("overlap", np.concatenate([[], *(part.overlapping_start_s for part in few.values())])),
            "overlap_source": (
                "overlap",
                np.repeat(np.array(list(few), int), [len(part.overlapping) for part in few.values()]),
            ),
            "variables": (("recording", "variable"), variables.to_numpy(str)),
            **{f"recording_{name}": ("recording", values) for name, values in names.items()},
            "path": ("recording", [str(recording.path) for recording in recordings]),
            "video": ("recording", [str(recording.video or "") for recording in recordings]),
            "seconds": ("recording", [outcome.seconds for outcome in outcomes]),
            "used": ("recording", used),
            "left_out": (("recording", "reason"), np.array(left_out)),
            "error": ("recording", [outcome.error for outcome in outcomes]),
            "notes": ("recording", [outcome.notes for outcome in outcomes]),
        },
        {
            "window": np.arange(len(source)),
            "xy": ["x", "y"],
            "box_field": ["x", "y", "width"],
            "reason": list(REASONS),
            "variable": np.array(variables.columns, str),
        },
    )
