"""Landmarks that were tracked earlier: OpenFace CSV, py-feat CSV and the package's own netCDF."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Bool, Float

from ..errors import InputError
from ..tables import Kind, read_table
from ..video.settings import MAX_DURATION_S
from .frontalization import POINTS
from .settings import ExpressionFeatures

COORDINATES: dict[str, Kind] = {f"{axis}_{point}": "number" for axis in "xy" for point in range(POINTS)}
BOOKKEEPING: dict[str, Kind] = {
    **dict.fromkeys(["frame", "face_id", "success", "confidence", "facescore"], "number"),
    **dict.fromkeys(["timestamp", "time_s", "approx_time"], "time"),
    "input": "text",
}
USUAL_FRAME_RATES = np.array([30, 25, 60, 50, 24, 15, 20, 10, 12, 120, 100, 30000 / 1001, 60000 / 1001, 24000 / 1001])
MAX_FRAME_RATE = 500
FRAME_RATE_HINT = "Give the true rate, as in features.frame_rate=30."


class Track(NamedTuple):
    """One person's landmarks in pixels, NaN where the face is lost, at rising times. `notes` are for the user.

    `tracker` names what placed the points, and is "" where the file does not show it.
    """

    time_s: Float[np.ndarray, " frame"]
    landmarks: Float[np.ndarray, "frame 68 2"]
    cut: Bool[np.ndarray, " frame"]
    notes: tuple[str, ...] = ()
    tracker: str = ""

    @classmethod
    def from_dataset(cls, data: xr.Dataset) -> "Track":
        landmarks = data["landmarks"].transpose("time", "point", "xy").to_numpy().astype(np.float32, copy=False)
        cut = data["cut"].to_numpy().astype(bool) if "cut" in data else np.zeros(len(landmarks), bool)
        notes = tuple(data.attrs.get("notes", "").splitlines())
        return cls(data["time"].to_numpy().astype(float), landmarks, cut, notes, str(data.attrs.get("tracker", "")))

    def to_dataset(self) -> xr.Dataset:
        return xr.Dataset(
            {"landmarks": (("time", "point", "xy"), self.landmarks), "cut": ("time", self.cut)},
            {"time": ("time", self.time_s, {"long_name": "seconds"}), "xy": ["x", "y"]},
            {"notes": "\n".join(self.notes), "tracker": self.tracker},
        )


def read_landmarks(path: Path, settings: ExpressionFeatures) -> Track:
    """Read a landmark file of any of the three kinds."""
    track = _read_netcdf(path) if path.suffix.lower() == ".nc" else _read_csv(path, settings)
    if not len(track.time_s):
        raise InputError(f"{path} holds no frames.")
    if not (np.isfinite(track.time_s).all() and (np.diff(track.time_s) > 0).all()):
        raise InputError(f"{path}: the times must be numbers that rise from frame to frame.")
    if track.time_s[-1] - track.time_s[0] > MAX_DURATION_S:
        raise InputError(
            f"{path} runs from {track.time_s[0]:g} s to {track.time_s[-1]:g} s, and the limit is "
            f"{MAX_DURATION_S / 3600:g} hours. Look for a stray timestamp."
        )
    return track


def _read_netcdf(path: Path) -> Track:
    try:
        with xr.open_dataset(path, engine="h5netcdf", decode_times=False, decode_timedelta=False) as data:
            if (data.sizes["point"], data.sizes["xy"]) != (POINTS, 2) or "time" not in data.coords:
                raise ValueError
            if data.sizes["time"] > MAX_DURATION_S * 60:
                raise ValueError
            return Track.from_dataset(data)
    except OSError, ValueError, KeyError, RuntimeError:
        raise InputError(
            f"{path} is damaged or is not a landmark file: it needs landmarks(time, point, xy) with 68 points."
        ) from None


def _read_csv(path: Path, settings: ExpressionFeatures) -> Track:
    table = read_table(path, COORDINATES, BOOKKEEPING)
    if table.empty:
        raise InputError(f"{path} holds no frames.")
    if "input" in table and (inputs := len(set(table["input"]) - {""})) > 1:
        raise InputError(f"{path} holds the frames of {inputs} inputs. Save one file for each video.")
    coordinates = table.iloc[:, : len(COORDINATES)].to_numpy(np.float32, copy=True)
    empty = np.isnan(coordinates).all(axis=0)
    if empty.any() and not empty.all():
        raise InputError(f"{path}: column {list(COORDINATES)[empty.argmax()]} is empty, and all 68 points are needed.")
    for name, least in [
        ("success", 1),
        ("confidence", settings.min_confidence),
        ("facescore", settings.min_confidence),
    ]:
        if name in table:
            coordinates[table[name].to_numpy() < least] = np.nan
    landmarks = coordinates.reshape(-1, 2, POINTS).transpose(0, 2, 1)
    landmarks[~(np.ptp(landmarks, axis=1) > 0).all(axis=1)] = np.nan
    times = _times(path, table, settings.frame_rate)
    return _one_face(path, table, times, landmarks, settings.face_id)


def _times(path: Path, table: pd.DataFrame, frame_rate: float | None) -> np.ndarray:
    frames = table["frame"].to_numpy() if "frame" in table else np.arange(len(table), dtype=float)
    if frame_rate is not None:
        # OpenFace numbers its frames from 1, and py-feat from 0.
        return (frames - ("timestamp" in table and "frame" in table)) / frame_rate
    name = next((name for name in ("timestamp", "time_s", "approx_time") if name in table), None)
    if name is None or np.isnan(times := table[name].to_numpy()).all():
        raise InputError(f"{path} has no timestamp column. {FRAME_RATE_HINT}")
    known = np.isfinite(times + frames)
    if name == "approx_time":
        return _times_from_whole_seconds(path, frames, frames[known], times[known])
    if "frame" in table and known.any() and np.ptp(frames[known]) > MAX_FRAME_RATE * np.ptp(times[known]):
        raise InputError(
            f"{path}: {np.ptp(frames[known]) + 1:.0f} frames in {np.ptp(times[known]):g} s cannot be right. "
            + FRAME_RATE_HINT
        )
    return times


def _times_from_whole_seconds(path: Path, frames: np.ndarray, known: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """py-feat writes floor(frame / rate), so each row bounds the rate from both sides."""
    later = seconds > 0
    lowest, highest = np.max(known / (seconds + 1), initial=0), np.min(known[later] / seconds[later], initial=np.inf)
    if not 0 < highest <= 1.25 * lowest:
        raise InputError(f"{path} is too short to tell its frame rate from whole seconds. {FRAME_RATE_HINT}")
    if lowest > highest * 1.001:
        raise InputError(f"{path}: frame and approx_time fit no steady frame rate. {FRAME_RATE_HINT}")
    usual = USUAL_FRAME_RATES[(lowest < USUAL_FRAME_RATES) & (highest * (1 + 1e-9) >= USUAL_FRAME_RATES)]
    return frames / (usual[0] if usual.size else (lowest + highest) / 2)


def _one_face(path: Path, table: pd.DataFrame, times: np.ndarray, landmarks: np.ndarray, face_id: int | None) -> Track:
    """One row for each time. A time at which only other people are seen becomes a lost face."""
    timed = ~np.isnan(times)
    seen = timed & np.isfinite(landmarks).all(axis=(1, 2))
    frame_times, frame_of_row = np.unique(times, return_inverse=True)
    notes = []
    if "frame" in table:
        # Rounded or restarted clocks give one time to several frames, which must not pass for several faces.
        in_order = times[timed][np.argsort(table["frame"].to_numpy()[timed], kind="stable")]
        if (np.diff(in_order) < 0).any() or 0 < len(np.unique(in_order)) < 0.9 * table["frame"].nunique():
            raise InputError(
                f"{path}: the times do not rise with the frame numbers. "
                "Look for a stray timestamp, or time the rows by frame number, as in features.frame_rate=30."
            )
    if "face_id" in table and seen.any():
        ids = np.nan_to_num(table["face_id"].to_numpy())
        present, counts = np.unique(ids[seen], return_counts=True)
        listed = ", ".join(f"{number:g}" for number in present)
        if face_id is not None and face_id not in present:
            raise InputError(f"{path} has no face_id {face_id}. It has {listed}.")
        chosen = present[counts.argmax()] if face_id is None else face_id
        if face_id is None and len(present) > 1:
            notes.append(
                f"It has face_id {listed}. Read {chosen:g}, the one seen most; features.face_id picks another."
            )
        seen &= ids == chosen
    if np.bincount(frame_of_row[seen], minlength=1).max() > 1:
        rows = np.flatnonzero(seen)
        seen[rows], others = _at_main_place(landmarks[rows], frame_of_row[rows])
        if others:
            notes.append("Several faces share its frames. Read the one that is seen most, by its place in the picture.")
    track = np.full((len(frame_times), POINTS, 2), np.nan, np.float32)
    track[frame_of_row[seen]] = landmarks[seen]
    kept = ~np.isnan(frame_times)
    return Track(frame_times[kept], track[kept], np.zeros(kept.sum(), bool), tuple(notes))


def _at_main_place(landmarks: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, bool]:
    """Link unnumbered faces by position. Returns the rows of the face seen most, and whether there were others."""
    centres = [complex(x, y) for x, y in landmarks.mean(axis=1)]
    widths = np.ptp(landmarks[..., 0], axis=1)
    places: list[complex] = []
    face_of_row = np.empty(len(frames), int)
    for row in np.argsort(frames, kind="stable"):
        distances = np.abs(np.array(places) - centres[row])
        if places and distances.min() < widths[row] / 2:
            face_of_row[row] = distances.argmin()
            places[face_of_row[row]] = centres[row]
        else:
            face_of_row[row] = len(places)
            places.append(centres[row])
    return face_of_row == np.bincount(face_of_row, weights=widths).argmax(), len(places) > 1
