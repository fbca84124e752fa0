"""The 468 points of a face in three dimensions, from one picture, by MediaPipe's Face Mesh network."""

import math
import threading

import cv2
import numpy as np
from jaxtyping import Float

from ..video.sighting import Place, cut_out
from .geometry import Pose
from .keyframes import View
from .weights import face_mesh_weights

FACE_HEIGHT_CM = 17.5  # from the top of the mesh to the chin
_CENTRE = np.array([0.0, 0.3, -2.5])  # of the mesh, in the head's axes
_SIDE, _FACE = 192, 128  # the network's picture, and the longer side of the face in it
_per_thread = threading.local()


def read_meshes(view: View, pose: Pose) -> Float[np.ndarray, "2 point 3"] | None:
    """The mesh of a face that is roughly at this pose, and that of its mirror image, mirrored back.

    Each is upright and seen along the ray to the face. None if the network sees no face there.
    """
    x, y = (pose.project(_CENTRE) - view.origin) / view.pitch
    top, bottom = pose.project(_CENTRE + np.outer([-1, 1], [0, 1, 0]))
    roll = math.atan2(top[0] - bottom[0], bottom[1] - top[1])
    place = Place(x, y, FACE_HEIGHT_CM / pose.apply(_CENTRE)[2] / view.pitch, roll)
    plain, log_odds = _read(view.image, place, 1)
    if log_odds < -4:
        return None
    low, high = plain[:, :2].min(0), plain[:, :2].max(0)
    x, y = place.window(_SIDE, _FACE) @ (*(low + high) / 2, 1)
    mirrored, more = _read(view.image, Place(x, y, max(high - low) * place.size / _FACE, roll), -1)
    return np.array([plain, mirrored * (-1, 1, 1)]) if log_odds + more > 0 else None


def _read(image: np.ndarray, place: Place, direction: int) -> tuple[np.ndarray, float]:
    """The points, and the log odds that there is a face."""
    if not hasattr(_per_thread, "network"):
        _per_thread.network = cv2.dnn.readNetFromTFLite(np.frombuffer(face_mesh_weights(), np.uint8))
    network = _per_thread.network
    chip = cut_out(image, place.window(_SIDE, _FACE), _SIDE, _SIDE)[:, ::direction].astype(np.float32) / 255
    network.setInput(np.repeat(chip[None, None], 3, axis=1))
    log_odds, points = sorted(network.forward(network.getUnconnectedOutLayersNames()), key=np.size)
    return points.reshape(-1, 3).astype(float), log_odds.item()
