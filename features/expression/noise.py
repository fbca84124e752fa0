"""How much a face seems to move when it does not: the noise floor of a stretch of recording, as an FEM."""

import numpy as np
from jaxtyping import Int

from .frontalization import POINTS, Shapes, mean_face
from .lfm import on_mean_face

# The calmest frames give the jitter. The median would take in real movement, the more the lower the frame rate.
CALM = 0.1
JITTERS = 2.8
# Below this the landmarks travel about a 200th of the face's width, which no tracker resolves. It is what is left
# to judge by where a codec repeats most of the picture.
LEAST_FLOOR = 0.45
# The bridge of the nose, the corners of the eyes and the temples, which expressions hardly move.
RIGID = [0, 1, 15, 16, 27, 28, 29, 30, 36, 39, 42, 45]
# Noise moves the whole face at most this much more than those points, and its median FEM is at most this many
# times its calmest windows'.
NOISE_ON_FACE, NOISE_SPREAD = 2.3, 1.7
WANDERS, MOST_JITTERS = 1.8, 16.0


def noise_floor(frontal: Shapes, run: Int[np.ndarray, " frame"], shifts: Shapes) -> float:
    """From the `frontal` frames, numbered by unbroken `run`, and the displacements of the windows among them."""
    jitter, floor = _jitter(frontal, run), LEAST_FLOOR
    calm, typical = np.quantile(np.linalg.norm(on_mean_face(shifts), axis=1), [CALM, 0.5])
    if typical < min(NOISE_ON_FACE * np.median(_rigid_fem(shifts)), NOISE_SPREAD * calm):
        # The typical window is noise. A tracker that smooths, or a slow drift, hides that from frame to frame.
        floor = max(floor, min(WANDERS * typical, MOST_JITTERS * jitter))
    return float(max(floor, JITTERS * jitter))


def _jitter(frontal: Shapes, run: np.ndarray) -> float:
    """The FEM between a calm frame and the mean of its two neighbours. Repeated frames count once."""
    new = np.concatenate([[True], np.abs(np.diff(frontal, axis=0)).max(axis=(1, 2)) > 1e-6])
    frontal, run = frontal[new], run[new]
    residuals = (frontal[1:-1] - (frontal[:-2] + frontal[2:]) / 2)[run[:-2] == run[2:]]
    sizes = np.linalg.norm(on_mean_face(residuals.astype(np.float32)), axis=1)
    return float(np.quantile(sizes, CALM)) if len(sizes) else 0.0


def _rigid_fem(shifts: Shapes) -> np.ndarray:
    """The FEM that each window would have if every distance changed as much as those between the rigid points."""
    first, second = np.array(RIGID)[np.array(np.triu_indices(len(RIGID), k=1))]
    along = mean_face()[first] - mean_face()[second]
    changes = np.vecdot(shifts[:, first] - shifts[:, second], along / np.linalg.norm(along, axis=1, keepdims=True))
    return np.sqrt(POINTS * (POINTS - 1) * np.mean(changes**2, axis=1))
