"""A check that no one person's camera is mirrored: listeners turn toward whoever speaks."""

import logging

import numpy as np
import xarray as xr

from ..speech.runs import runs

log = logging.getLogger(__name__)

# Standard errors by which one person must turn the wrong way, and everyone else the right way.
WRONG_Z, RIGHT_Z = -3.0, 1.0


def check_mirrors(data: xr.Dataset) -> None:
    """Only a warning, since some people do watch a screen or the listeners. A wrong seating order turns several
    people the wrong way, and is for the model's own check to name."""
    turning = turning_toward_speakers(data)
    worst = int(turning.argmin())
    others = np.delete(turning, worst)[np.delete(data["yaw_deg"].notnull().any("time").to_numpy(), worst)]
    if turning[worst] < WRONG_Z and len(others) > 1 and (others > RIGHT_Z).all():
        name = str(data["person"].to_numpy()[worst])
        log.warning(
            "%s's head turns away from whoever speaks, while the others' turn toward them. "
            "If that picture is mirrored, add `mirrored: [%s]` to the meeting file.",
            *(name, name),
        )


def turning_toward_speakers(data: xr.Dataset) -> np.ndarray:
    """For each person, the correlation of their yaw with the speaker's seat over utterances, in standard errors."""
    talking, yaw = data["speaking"].to_numpy() == 1, data["yaw_deg"].to_numpy()
    count, alone = talking.shape[1], talking & (talking.sum(axis=1, keepdims=True) == 1)
    utterances = [(who, slice(*run)) for who in range(count) for run in runs(alone[:, who])]
    turning = np.zeros(count)
    for viewer in range(count):
        looks = [((who - viewer) % count, yaw[span, viewer]) for who, span in utterances if who != viewer]
        pairs = np.array([(seat, np.nanmean(angles)) for seat, angles in looks if np.isfinite(angles).any()])
        if len(pairs) > 2 and np.ptp(pairs, axis=0).all():
            turning[viewer] = np.asarray(np.corrcoef(pairs.T))[0, 1] * np.sqrt(len(pairs))
    return turning
