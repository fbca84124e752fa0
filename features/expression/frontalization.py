"""Landmarks as a camera straight in front of the face would see them, and the head pose that was taken out.

The method is that of Vonikakis & Winkler, "Identity-invariant facial landmark frontalization for facial
expression analysis": align the points, then apply a linear map. `train_weights` makes the shipped weights.
"""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ..errors import InputError

POINTS = 68
WEIGHTS_SHAPE = (2 * POINTS + 1, 2 * POINTS)

type Shapes = Float[np.ndarray, "n 68 2"]


class Alignment(NamedTuple):
    """Shapes with position, size and roll taken out, and what was taken out."""

    shapes: Shapes
    centre: Float[np.ndarray, "n 2"]
    radius: Float[np.ndarray, " n"]
    roll_deg: Float[np.ndarray, " n"]


def align(landmarks: Shapes) -> Alignment:
    """Centre the points, divide by their root-mean-square radius and level the line between the eyes."""
    points = landmarks[..., 0] + 1j * landmarks[..., 1]
    centre = points.mean(axis=1)
    points = points - centre[:, None]
    radius = np.sqrt(np.mean(points.real**2 + points.imag**2, axis=1))
    roll = np.angle(points[:, 42:48].mean(axis=1) - points[:, 36:42].mean(axis=1))
    points *= (np.exp(-1j * roll) / radius)[:, None]
    return Alignment(
        np.stack([points.real, points.imag], axis=-1),
        np.stack([centre.real, centre.imag], axis=-1),
        radius,
        np.degrees(roll),
    )


def regressors(shapes: Shapes) -> Float[np.ndarray, "n 137"]:
    """The rows `[x0..x67, y0..y67, 1]` that the weights multiply."""
    return np.concatenate([shapes[..., 0], shapes[..., 1], np.ones((len(shapes), 1))], axis=1)


def frontalize(aligned: Shapes, weights: Float[np.ndarray, "137 136"]) -> Shapes:
    """Frontal shapes from aligned ones, in units of the face's root-mean-square radius, y down."""
    return (regressors(aligned) @ weights).reshape(-1, 2, POINTS).transpose(0, 2, 1)


def head_pose(aligned: Shapes) -> Float[np.ndarray, "n 2"]:
    """Rough yaw (nose toward image right) and pitch (nose up) in degrees: enough to tell a turned or moving head."""
    return regressors(aligned) @ _shipped()["pose"]


def mean_face() -> Float[np.ndarray, "68 2"]:
    """The average frontal face at rest."""
    return _shipped()["mean_face"].copy()


def load_weights(path: str | Path | None = None) -> Float[np.ndarray, "137 136"]:
    """The shipped weights, or those in a `.npy` file laid out as Vonikakis & Winkler publish theirs."""
    if path is None:
        return _shipped()["frontal"]
    try:
        with Path(path).open("rb") as file:
            weights = np.lib.format.read_array(file, allow_pickle=False).astype(float)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read frontalization weights from {path}: {error}") from None
    if weights.shape != WEIGHTS_SHAPE or not np.isfinite(weights).all():
        raise InputError(f"{path} must hold finite numbers in the shape {WEIGHTS_SHAPE}; its shape is {weights.shape}.")
    return weights


@cache
def _shipped() -> dict[str, np.ndarray]:
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as archive:
        return {name: archive[name].astype(float) for name in archive}
