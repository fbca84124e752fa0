"""What dlib can tell from one picture: where faces are, their 68 landmarks, and whose they are."""

import functools
import importlib.util
import math
import threading
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import dlib
import numpy as np

from ..errors import InputError

DETECTOR_WINDOW = 76  # the width in pixels of the smallest face that dlib's detector sees
_CHIP_FACE, _MARGIN = 160, 48
_CHIP = _CHIP_FACE + 2 * _MARGIN
_HELD_BOX = 0.04  # face widths. A box that stays still while the face nearly does adds no jitter of its own
_MIRRORED = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40, 54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1
]
_dlib: Any = dlib  # its compiled module has no type information
_per_thread = threading.local()  # the detector and the network keep scratch space; the predictor does not


class Place(NamedTuple):
    """A square face box like the detector's, in pixels, turned clockwise by `roll` radians."""

    x: float
    y: float
    size: float
    roll: float = 0.0

    def distance(self, other: "Place") -> float:
        """How far apart two boxes are, in face widths. A change of size counts too."""
        shift = math.hypot(self.x - other.x, self.y - other.y) * 2 / (self.size + other.size)
        return math.hypot(shift, 0.5 * math.log(self.size / other.size))

    def is_within(self, reach: float, other: "Place") -> bool:
        return self.distance(other) < reach and abs(self.roll - other.roll) < 2 * reach

    def window(self, side: int, face_width: float) -> np.ndarray:
        """The affine map to the picture from an upright square of `side` pixels in which the box is `face_width`."""
        cos, sin = (self.size / face_width * f(self.roll) for f in (math.cos, math.sin))
        half = (side - 1) / 2
        return np.array([[cos, -sin, self.x - half * (cos - sin)], [sin, cos, self.y - half * (sin + cos)]])


class Sighting(NamedTuple):
    """A face as read in one frame.

    `chip` is an upright picture of it, and `reading` is the landmarks in that picture. `look` is a thumbnail of unit
    length, so that the product of two looks is their correlation.
    """

    points: np.ndarray
    place: Place
    chip: np.ndarray
    reading: np.ndarray
    look: np.ndarray


class Check(NamedTuple):
    """The detector's score (about 2 for a plain face, -1 for none), and the doubt of the landmarks.

    The doubt is how far the readings of the chip and of its mirror image lie apart, in face widths.
    """

    score: float
    doubt: float


def place_of(points: np.ndarray) -> Place:
    """The box that the detector gives, on average, for a face with these landmarks."""
    centre = points.mean(0)
    radius = max(math.sqrt(np.square(points - centre).sum() / len(points)), 1.0)
    across = (points[42:48] - points[36:42]).sum(0)
    roll = math.atan2(across[1], across[0])
    up = 0.09 * radius
    return Place(float(centre[0] + up * math.sin(roll)), float(centre[1] - up * math.cos(roll)), 2.85 * radius, roll)


def cut_out(image: np.ndarray, window: np.ndarray, width: int, height: int) -> np.ndarray:
    """Sample the picture through an affine map from the result's pixels to the picture's."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, window, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def scan(image: np.ndarray, smallest: float, roll: float = 0.0, around: Place | None = None) -> list[Place]:
    """Detect faces at least `smallest` pixels wide and tilted about `roll`, in the picture or near a place."""
    height, width = image.shape
    zoom = DETECTOR_WINDOW / smallest
    if around:
        side = round(2.2 * around.size * zoom)
        window = around._replace(roll=roll).window(side, around.size * zoom)
        view = cut_out(image, window, side, side)
    else:
        view = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
        window = np.eye(2, 3)
        if roll:
            side = math.ceil(max(view.shape) * math.cos(roll) + min(view.shape) * abs(math.sin(roll)))
            window = Place(width * zoom / 2, height * zoom / 2, 1.0, roll).window(side, 1.0)
            view = cut_out(view, window, side, side)
        window = window / zoom
    boxes = _detector().run(view, 0, -0.4)[0]
    centres = [window @ (box.dcenter().x, box.dcenter().y, 1) for box in boxes]
    return [Place(x, y, box.width() / zoom, roll) for (x, y), box in zip(centres, boxes, strict=True)]


class FaceReader:
    """Reads landmarks on an upright chip of the face, and checks them."""

    def __init__(self, predictor: str | None) -> None:
        self.predictor = load_predictor(predictor)

    def read(self, image: np.ndarray, place: Place) -> Sighting:
        """Read the landmarks near a place, moving the box after the face until it fits."""
        sighting = self._read_once(image, place)
        for _ in range(3):
            if place.is_within(2 * _HELD_BOX, sighting.place):
                break
            place = sighting.place
            sighting = self._read_once(image, place)
        return sighting

    def check(self, sighting: Sighting) -> Check:
        """Run the detector on the chip alone, and read its mirror image."""
        view = cv2.resize(sighting.chip[11:-11, 11:-11], (112, 112), interpolation=cv2.INTER_AREA)
        score = max(_detector().run(view, 0, -1.0)[1], default=-1.0)
        if score < 0.6:  # the detector is not symmetric, and a doubtful face should fare the same turned either way
            score = max([score, *_detector().run(cv2.flip(view, 1), 0, -1.0)[1]])
        plain, mirrored = sighting.reading, self._mirrored(sighting.chip)
        return Check(score, math.sqrt(np.square(plain - mirrored)[17:].sum() / 51) / _CHIP_FACE)  # jaws are vague

    def _read_once(self, image: np.ndarray, place: Place) -> Sighting:
        window = place.window(_CHIP, _CHIP_FACE)
        # The predictor reads single pixels, so it shakes with their noise.
        chip = cv2.GaussianBlur(cut_out(image, window, _CHIP, _CHIP), (5, 5), 1.0)
        inset = _MARGIN + _CHIP_FACE // 6
        mean, spread = (value.item() for value in cv2.meanStdDev(chip[inset:-inset, inset:-inset]))
        # It compares their differences with fixed thresholds, which a dim face never reaches.
        gain = min(max(32 / max(spread, 1e-3), 1.0), 12.0)
        chip = cv2.addWeighted(chip, gain, chip, 0, (128 - gain * mean) * min(gain - 1, 1.0))
        local = self._predict(chip)
        points = local @ window[:, :2].T + window[:, 2]
        fitted = place_of(points)
        aligned = cut_out(chip, place_of(local).window(80, 80), 80, 80)
        small = cv2.resize(aligned, (20, 20), interpolation=cv2.INTER_AREA).astype(np.float32)
        look = (small - cv2.GaussianBlur(small, (0, 0), 3.3)).ravel()
        look /= np.linalg.norm(look) + 1e-3
        return Sighting(points, place if place.is_within(_HELD_BOX, fitted) else fitted, chip, local, look)

    def _predict(self, chip: np.ndarray) -> np.ndarray:
        """dlib rounds landmarks to whole pixels, so it is given the chip at twice the size."""
        box = _dlib.rectangle(2 * _MARGIN, 2 * _MARGIN, 2 * (_CHIP - _MARGIN) - 1, 2 * (_CHIP - _MARGIN) - 1)
        parts = self.predictor(cv2.resize(chip, None, fx=2, fy=2), box).parts()
        return (np.array([(point.x, point.y) for point in parts]) - 0.5) / 2

    def _mirrored(self, chip: np.ndarray) -> np.ndarray:
        return self._predict(cv2.flip(chip, 1))[_MIRRORED] * (-1, 1) + (_CHIP - 1, 0)


def portrait_of(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The 150-pixel picture of a face that `describe` takes."""
    window = place_of(points).window(_CHIP, _CHIP_FACE * 0.8)
    local = (points - window[:, 2]) @ np.linalg.inv(window[:, :2]).T
    shape = _dlib.full_object_detection(
        _dlib.rectangle(0, 0, _CHIP, _CHIP), [_dlib.point(round(x), round(y)) for x, y in local]
    )
    return _dlib.get_face_chip(cut_out(image, window, _CHIP, _CHIP), shape)


def describe(portrait: np.ndarray) -> np.ndarray:
    """dlib's 128 numbers for telling people apart. This costs as much as following a face for fifty frames."""
    if not hasattr(_per_thread, "network"):
        _per_thread.network = _dlib.face_recognition_model_v1(_model("dlib_face_recognition_resnet_model_v1.dat"))
    stretched = cv2.normalize(portrait, np.empty_like(portrait), 0, 255, cv2.NORM_MINMAX)
    return np.array(_per_thread.network.compute_face_descriptor(cv2.cvtColor(stretched, cv2.COLOR_GRAY2RGB)))


@functools.cache
def load_predictor(path: str | None = None) -> Any:
    """dlib's 68-point shape predictor, from a file or from `face-recognition-models`."""
    try:
        predictor = _dlib.shape_predictor(path or _model("shape_predictor_68_face_landmarks.dat"))
    except RuntimeError:
        raise InputError(f"{path} is missing or is not a dlib shape predictor.") from None
    count = predictor(np.zeros((8, 8), np.uint8), _dlib.rectangle(0, 0, 7, 7)).num_parts
    if count != 68:
        raise InputError(f"{path} predicts {count} landmarks; 68 are needed.")
    return predictor


def _detector() -> Any:
    if not hasattr(_per_thread, "detector"):
        _per_thread.detector = _dlib.get_frontal_face_detector()
    return _per_thread.detector


def _model(name: str) -> str:
    # Importing the package fails without pkg_resources, so only its folder is looked up.
    package = importlib.util.find_spec("face_recognition_models")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("face-recognition-models is not installed")
    return str(Path(package.origin).parent / "models" / name)
