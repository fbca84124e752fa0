"""The `landmarks` command: track faces now, analyse them later."""

import logging
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pydantic
import xarray as xr

from ..features.errors import InputError
from ..features.expression.recordings import Recording, find_recordings, write_index
from ..features.expression.settings import ExpressionFeatures
from ..features.expression.tracks import load_tracks
from .runs import open_run

logger = logging.getLogger(__name__)


def extract_landmarks(
    source: str | Path,
    *,
    features: ExpressionFeatures = ExpressionFeatures(),
    shard: pydantic.NonNegativeInt = 0,
    shards: pydantic.PositiveInt = 1,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, xr.Dataset]:
    """Find the 68 landmarks in every frame of a video, a folder or a manifest's files.

    Returns each file's `landmarks(time, point, xy)` and `cut(time)`, under the name of its netCDF file in
    `output`. That folder, or a sweep's folder of them, is input for the expression analysis, with the same
    people. With `shards`, only every so-manyth file is taken, starting from `shard`.
    """
    if not 0 <= shard < shards:
        raise InputError(f"shard={shard} must be from 0 to {shards - 1}, since shards={shards}.")
    settings = {"input": Path(source), "features": features, "shard": shard, "shards": shards}
    with open_run(output, "landmarks", settings, overwrite=overwrite) as run:
        recordings = find_recordings(source)
        names = dict(list(_output_names(recordings).items())[shard::shards])
        results, errors = {}, []
        for path, track in load_tracks(names, features):
            if isinstance(track, str):
                errors.append(track)
                continue
            results[names[path]] = data = track.to_dataset()
            found = np.isfinite(track.landmarks[:, 0, 0]).sum()
            logger.info("%s: a face in %d of %d frames.", path, found, len(track.time_s))
            if run.files:
                (run.files / names[path]).parent.mkdir(parents=True, exist_ok=True)
                (run.files / names[path]).write_bytes(data.to_netcdf(engine="h5netcdf"))
        if errors and not results:
            raise InputError("\n".join(sorted(errors)[:3]))
        for error in sorted(errors):
            logger.warning("Skipped: %s", error)
        if run.files:
            written = [recording for recording in recordings if names.get(recording.path) in results]
            write_index(run.files, [entry.model_copy(update={"path": Path(names[entry.path])}) for entry in written])
    return dict(sorted(results.items()))


def _output_names(recordings: Sequence[Recording]) -> dict[Path, str]:
    """`<stem>.nc` under the input's own sub-folders, numbered where even that would clash."""
    names: dict[Path, str] = {}
    taken = set()
    for recording in recordings:
        if recording.path in names:
            continue
        file = PurePosixPath(recording.file)
        inside = not file.is_absolute() and ".." not in file.parts and ":" not in recording.file
        stem = file.with_suffix("").as_posix() if inside else file.stem
        name, copy = f"{stem}.nc", 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}-{copy}.nc"
        names[recording.path] = name
        taken.add(name.casefold())
    return names
