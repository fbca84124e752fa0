"""Landmarks that were tracked earlier: OpenFace CSV, py-feat CSV and the package's own netCDF."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float

from ..errors import InputError
from ..tables import Kind, column_names, read_table
from ..video.settings import MAX_DURATION_S
from .frame_times import row_times
from .frontalization import POINTS, mean_face
from .one_face import own_rows
from .settings import ExpressionFeatures

COORDINATES: dict[str, Kind] = {f"{axis}_{point}": "number" for axis in "xy" for point in range(POINTS)}
BOOKKEEPING: dict[str, Kind] = {
    **dict.fromkeys(["frame", "face_id", "success", "confidence", "facescore"], "number"),
    **dict.fromkeys(["timestamp", "time_s", "approx_time"], "time"),
    "input": "text",
}
# The vertices of MediaPipe's mesh at which py-feat's own output has the 68 points.
MESH_VERTICES = (
    *(127, 234, 93, 132, 58, 172, 136, 150, 176, 148, 152, 377, 400, 379, 365, 397, 356),
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 6, 195, 4, 240, 75, 1, 305, 460),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
)
# How much of a shape's spread may be left when the mean face is fitted to it by an affine map.
MOST_MISFIT = 0.45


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


def has_landmarks(path: Path) -> bool:
    """Whether a table is meant as a landmark file."""
    return bool({"x_0", "y_0"} & set(column_names(path, COORDINATES)))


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
    return _upright(path, track)


def _read_netcdf(path: Path) -> Track:
    try:
        with (
            path.open("rb") as file,  # given a path, HDF5 takes a lock that some clusters' disks refuse
            xr.open_dataset(file, engine="h5netcdf", decode_times=False, decode_timedelta=False) as data,
        ):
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
    names = set(column_names(path, COORDINATES))
    mesh = {"x_467", "y_467"} <= names
    if "x_68" in names and "x_0" in names and not mesh:
        raise InputError(f"{path} has more than 68 points, and is not MediaPipe's mesh of 468 or 478.")
    columns = [f"{axis}_{vertex}" for axis in "xy" for vertex in MESH_VERTICES] if mesh else list(COORDINATES)
    table = read_table(path, dict.fromkeys(columns, "number"), BOOKKEEPING)
    if table.empty:
        raise InputError(f"{path} holds no frames.")
    if "input" in table and (inputs := len(set(table["input"]) - {""})) > 1:
        raise InputError(f"{path} holds the frames of {inputs} inputs. Save one file for each video.")
    coordinates = table.iloc[:, : len(columns)].to_numpy(np.float32, copy=True)
    empty = np.isnan(coordinates).all(axis=0)
    if empty.any() and not empty.all():
        raise InputError(f"{path}: column {columns[empty.argmax()]} is empty, and all 68 points are needed.")
    landmarks = coordinates.reshape(-1, 2, POINTS).transpose(0, 2, 1)
    times, notes = row_times(path, table, settings)
    score = next((table[name].to_numpy() for name in ("confidence", "facescore") if name in table), np.ones(len(table)))
    failed = (score < settings.min_confidence) | (table["success"].to_numpy() < 1 if "success" in table else False)
    seen = np.isfinite(times) & np.isfinite(coordinates).all(axis=1) & ~failed
    seen[seen] = (np.ptp(landmarks[seen], axis=1) > 0).all(axis=1)
    if seen.any():
        slots = np.nan_to_num(table["face_id"].to_numpy()[seen]) if "face_id" in table else None
        own, told = own_rows(path, times[seen], landmarks[seen], np.nan_to_num(score[seen]), slots, settings.face_id)
        seen[np.flatnonzero(seen)[~own]] = False
        notes += told
    # A time at which only other people are seen becomes a lost face.
    frame_times = np.unique(times[np.isfinite(times)])
    track = np.full((len(frame_times), POINTS, 2), np.nan, np.float32)
    track[np.searchsorted(frame_times, times[seen])] = landmarks[seen]
    return Track(frame_times, track, np.zeros(len(track), bool), tuple(notes), _tracker(names, mesh))


def _tracker(names: set[str], mesh: bool) -> str:
    if names & {"facescore", "facerectx", "approx_time"}:
        return "py-feat's MPDetector" if mesh else "py-feat's Detectorv2" if "mesh_x_0" in names else "py-feat"
    if mesh:
        return "MediaPipe"
    return "OpenFace" if "timestamp" in names and names & {"confidence", "success", "face_id", "pose_rx"} else ""


def _upright(path: Path, track: Track) -> Track:
    """Check that the points form a face in pixels, and turn over an axis that runs the other way."""
    seen = np.flatnonzero(np.isfinite(track.landmarks).all(axis=(1, 2)))
    if not seen.size:
        return track
    sample = track.landmarks[seen[:: len(seen) // 20 + 1]].astype(float)
    if sample.min() > -0.25 and sample.max() < 1.25:
        raise InputError(
            f"{path} gives its points as fractions of the picture, which distorts the face. "
            "Multiply x by the picture's width and y by its height."
        )
    shapes, face = sample - sample.mean(axis=1, keepdims=True), mean_face() - mean_face().mean(axis=0)
    maps = np.linalg.pinv(face) @ shapes
    if (
        np.median(np.linalg.norm(shapes - face @ maps, axis=(1, 2)) - MOST_MISFIT * np.linalg.norm(shapes, axis=(1, 2)))
        > 0
    ):
        raise InputError(f"{path}: the points do not form a face in the usual order of the 68 landmarks, jaw first.")
    if np.median(np.linalg.det(maps)) >= 0:
        return track
    axis = int(np.median(maps[:, 1, 1] - maps[:, 0, 0]) < 0)
    landmarks, middle = track.landmarks.copy(), np.median(sample[..., axis])
    landmarks[..., axis] = middle + abs(middle) - landmarks[..., axis]
    note = f"Its {('x axis points left', 'y axis points up')[axis]}, and has been turned over."
    return track._replace(landmarks=landmarks, notes=(*track.notes, note))
