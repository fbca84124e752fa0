"""The `landmarks` command: track faces now, analyse them later."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pydantic
import pydantic_core
import xarray as xr

from ..features.errors import InputError
from ..features.expression.recording import INDEX_NAME, Recording, write_index
from ..features.expression.recordings import find_recordings, input_files
from ..features.expression.settings import ExpressionFeatures
from ..features.expression.tracks import Source, load_sources
from .runs import open_run, save_tree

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
    recordings = find_recordings(source, tracked=False)
    names = dict(list(_output_names(recordings).items())[shard::shards])
    # Shards fit together only if they divided the same list.
    listed = pydantic_core.to_json([recording.model_dump(exclude={"path", "video"}) for recording in recordings])
    settings = {"input": Path(source).resolve(), "features": features, "shard": shard, "shards": shards}
    settings["listing"] = hashlib.sha256(listed).hexdigest()[:16]
    recordings = [recording for recording in recordings if (recording.path, recording.face) in names]
    inputs, writes = input_files(source, recordings), [INDEX_NAME, *names.values()]
    with open_run(output, "landmarks", settings, inputs=inputs, writes=writes, overwrite=overwrite) as run:
        results, errors = {}, {}
        for taken, track in load_sources(names, features):
            if isinstance(track, str):
                errors[taken] = track
                continue
            results[names[taken]] = data = track.to_dataset()
            found = np.isfinite(track.landmarks[:, 0, 0]).sum()
            logger.info("%s: a face in %d of %d frames.", taken[0], found, len(track.time_s))
            if run.files:
                save_tree(data, run.files / names[taken])
        if errors and not results and shards == 1:  # a shard must finish even so, or its study could never be read
            raise InputError("\n".join(sorted(errors.values())[:3]))
        for error in sorted(errors.values()):
            logger.warning("Skipped: %s", error)
        if run.files:
            entries = []
            for recording in recordings:
                taken = recording.path, recording.face
                entries.append(
                    recording.model_copy(update={"path": Path(names[taken]), "error": errors.get(taken, "")})
                )
            write_index(run.files, entries)
    return dict(sorted(results.items()))


def _output_names(recordings: Sequence[Recording]) -> dict[Source, str]:
    """`<stem>.nc` under the input's own sub-folders, numbered where even that would clash."""
    names: dict[Source, str] = {}
    taken = set()
    for recording in recordings:
        if (recording.path, recording.face) in names:
            continue
        file = PurePosixPath(recording.file)
        inside = not file.is_absolute() and ".." not in file.parts and ":" not in recording.file
        stem = file.with_suffix("").as_posix() if inside else file.stem
        name, copy = f"{stem}.nc", 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}-{copy}.nc"
        names[recording.path, recording.face] = name
        taken.add(name.casefold())
    return names
