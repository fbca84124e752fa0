"""The `heads` command: where each head in a video points."""

import logging
from pathlib import Path

import xarray as xr

from ..features.errors import InputError
from ..features.heads.settings import HeadTracking
from ..features.heads.track import track_heads
from .runs import open_run
from .tables import write_table

logger = logging.getLogger(__name__)

ANGLES = ["yaw_deg", "pitch_deg", "roll_deg"]


def measure_heads(
    video: str | Path,
    *,
    people: int | list[str | int] | None = None,
    features: HeadTracking = HeadTracking(),
    overlay: bool = False,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.Dataset:
    """Measure each person's yaw, pitch and roll on every frame, and write `heads.csv`.

    Args:
        video: One person, or several in a wide shot.
        people: How many are in view, or their names from left to right. None counts them. Without names, they
            are called P1, P2 and so on.
        features: The tracker and its settings.
        overlay: Also write `overlay.mp4`, the video with each pose drawn on it.
        output: The run folder. None writes nothing.
        overwrite: Replace a finished run in that folder.

    Returns:
        What `track_heads` gives, over `(time, person)`.
    """
    names = [] if people is None or isinstance(people, int) else [str(name) for name in people]
    if len(set(names)) < len(names):
        raise InputError(f"people={people} names someone twice.")
    if overlay and output is None:
        raise InputError("An overlay needs an output folder.")
    settings = {"input": Path(video), "people": people, "features": features, "overlay": overlay}
    inputs, writes = [video, *filter(None, [features.predictor])], ["heads.csv", *["overlay.mp4"] * overlay]
    with open_run(output, "heads", settings, inputs=inputs, writes=writes, overwrite=overwrite) as run:
        tracked = track_heads(video, people if people is None or isinstance(people, int) else len(names), features)
        names = names or [f"P{number + 1}" for number in range(tracked.sizes["face"])]
        heads = tracked.rename(face="person").assign_coords(person=names)
        for name, held in zip(names, heads["yaw_deg"].count("time").values, strict=True):
            logger.info("%s: tracked in %d of %d frames.", name, held, heads.sizes["time"])
        if run.files:
            table = heads[ANGLES].astype(float).round(2).to_dataframe(["time", "person"]).reset_index()
            write_table(table.rename(columns={"time": "time_s"}).round({"time_s": 4}), run.files / "heads.csv")
            if overlay:
                from ..features.heads.overlay import write_overlay  # a cached run needs no video library otherwise

                write_overlay(video, heads, names, run.files / "overlay.mp4")
    return heads
