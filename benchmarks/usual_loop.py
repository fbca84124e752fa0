"""The peer for landmarks and head pose: OpenCV decoding, then dlib's detector and predictor on every frame."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import dlib
import numpy as np

from shigusa.features.heads.geometry import Camera, angles_of
from shigusa.features.heads.shape import face_model
from shigusa.features.video.sighting import load_predictor

_dlib: Any = dlib
_DETECTOR = _dlib.get_frontal_face_detector()


def opencv_frames(path: Path) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(str(path))
    try:
        while (frame := capture.read()[1]) is not None:
            yield frame
    finally:
        capture.release()


def usual_landmarks(path: Path, upsample: int = 0) -> Iterator[np.ndarray]:
    """The landmarks of the best face on each frame, or NaN."""
    for frame in opencv_frames(path):
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        boxes = _DETECTOR(grey, upsample)
        parts = load_predictor()(grey, boxes[0]).parts() if boxes else None
        yield np.array([(point.x, point.y) for point in parts], float) if parts else np.full((68, 2), np.nan)


def solve_pnp_yaw(path: Path, camera: Camera) -> np.ndarray:
    """Yaw in degrees on each frame, from the average face fitted to the landmarks inside the jaw line."""
    yaw = []
    for points in usual_landmarks(path, upsample=int(camera.centre.min() < 150)):
        if np.isnan(points).any():
            yaw.append(np.nan)
            continue
        shape, rays = face_model()["mean"][17:], camera.rays(points[17:])
        turn = cv2.solvePnP(shape, rays, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)[1]
        yaw.append(angles_of(cv2.Rodrigues(turn)[0])[0])
    return np.array(yaw)
