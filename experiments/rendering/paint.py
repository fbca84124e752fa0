"""The colours of a simulated head: a fixed texture for skin and hair, and eyes and a mouth painted on each frame."""

from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float

from .shape import EYE_CM, MOUTH_CM, bump, looks, surface

TEXTURE_SIZE = 512

type Colours = Float[np.ndarray, "*pixels 3"]


@lru_cache(maxsize=16)
def skin_texture(identity: int) -> Float[np.ndarray, "rows columns 3"]:
    """Skin, brows, nostrils, ears and hair, on the grid of `surface`."""
    person, rng = looks(identity), np.random.default_rng(identity)
    x, y, z = surface(identity, TEXTURE_SIZE, TEXTURE_SIZE).astype(np.float32)

    def mottling(across: float, down: float) -> np.ndarray:
        field = cv2.GaussianBlur(rng.standard_normal(x.shape, np.float32), (0, 0), sigmaX=across, sigmaY=down)
        return field / field.std()

    face, side = z > 2, np.abs(x)
    shadow = face * (
        0.24 * bump(x, y, 2.7, 0.35, 1.3, 0.7)  # eye sockets
        + 0.12 * bump(x, y, 3.2, -1.1, 1.0, 0.25)  # under the eyes
        + 0.3 * bump(x, y, 0.0, -4.8, 1.2, 0.28)  # under the nose
        + 0.55 * bump(x, y, 0.9, -4.5, 0.32, 0.2)  # nostrils
        + 0.25 * bump(x, y, 1.95, -4.1, 0.18, 0.5)  # beside the nose
        + 0.13 * bump(side - 0.5 * (-4.2 - y), y, 2.2, -5.6, 0.25, 1.1)  # from nose to mouth
        + 0.18 * bump(x, y, 0.0, -8.6, 1.3, 0.3)  # under the lip
    )
    shadow += 0.45 * bump(z + 0.3, y, 0.0, -1.4, 0.45, 1.1) + 0.3 * bump(z + 2.4, y, 0.0, -1.4, 0.3, 1.8)  # ears
    freckles = 0.2 * np.clip(mottling(2.5, 2.5) - 1.7, 0, 1)
    tone = 1 - shadow - freckles + 0.022 * mottling(7, 7) + 0.015 * mottling(2, 2)
    blush = face * bump(x, y, 4.2, -3.6, 1.5, 1.4)
    colours = tone[..., None] * np.array(person.skin) * (1 - blush[..., None] * [0, 0.09, 0.07])

    hair = np.array(person.hair) * (1 + 0.22 * mottling(1.5, 14) + 0.12 * mottling(6, 10))[..., None]
    arch = 2.15 - np.where(side < 3.8, 0.05, 0.2) * (side - 3.8) ** 2
    thickness = np.interp(side, [0.8, 1.3, 3.8, 5.3, 5.7], [-0.2, 0.36, 0.3, 0.1, -0.2])
    colours = _blend(colours, hair, 0.9 * face * _edge(thickness - np.abs(y - arch), 0.25))
    hairline = np.interp(
        z, [-6, -2.8, -2.2, 0.4, 1.0, 2.0, 3.2, 5.5], [-6, -4.5, 1.6, 1.6, -1.5, -1.5, 3, person.hairline_cm]
    )
    return _blend(colours, hair, _edge(y - hairline + 0.15 * mottling(2, 10), 0.5)).astype(np.float32)


def paint_eyes(colours: Colours, x: np.ndarray, y: np.ndarray, blink: float, pixel_cm: float) -> Colours:
    """Paint the eyes over `colours`, which are those of the face at the points (x, y)."""
    across = np.abs(x) - EYE_CM
    almond = np.maximum(1 - (across / 1.4) ** 2, 0)
    within = _edge(1.4 - np.abs(across), pixel_cm)
    lower = -0.38 * almond + 0.04 * across
    upper = lower + 0.95 * (1 - blink) * almond**0.85
    radius = np.hypot(across + 0.05, y - 0.1)
    eye = _blend(
        np.array([222.0, 214, 208]) * (0.75 + 0.25 * almond[:, None]), (72, 50, 36), _edge(0.58 - radius, pixel_cm)
    )
    eye = _blend(eye, (14, 12, 12), _edge(0.25 - radius, pixel_cm))
    colours = _blend(colours, eye, within * _band(y, lower, upper, pixel_cm))
    colours = _blend(colours, colours * 0.75, within * _band(y, lower - 0.08, lower, pixel_cm))
    colours = _blend(colours, colours * 0.75, within * _band(y, 0.25 + 0.7 * almond, 0.37 + 0.7 * almond, pixel_cm))
    return _blend(colours, (30, 22, 20), within * _band(y, upper - 0.05, upper + 0.14, pixel_cm))


def paint_mouth(
    colours: Colours, x: np.ndarray, y: np.ndarray, identity: int, opening: float, smile: float, pixel_cm: float
) -> Colours:
    """Paint lips, teeth and the inside of the mouth over `colours`."""
    half_width = 2.5 * looks(identity).mouth * (1 + 0.24 * smile - 0.08 * opening)
    middle = np.maximum(1 - (x / half_width) ** 2, 0)
    within = _edge(half_width - np.abs(x), pixel_cm)
    line = MOUTH_CM + 0.75 * smile * (1 - middle) - 0.45 * opening * (1 - middle)
    upper = line + 0.15 * opening * middle
    lower = line - (1.7 * opening + 0.3 * max(smile, 0)) * middle**0.8
    top = upper + (0.7 - 0.15 * smile) * middle**0.8 - 0.14 * np.exp(-((x / 0.35) ** 2))
    lips = colours * [0.86, 0.6, 0.62]
    colours = _blend(colours, lips * 0.88, within * _band(y, upper, top, pixel_cm))
    colours = _blend(colours, lips, within * _band(y, lower - 0.95 * middle**0.7, upper, pixel_cm))
    colours = _blend(colours, (44, 18, 20), within * _band(y, lower - 0.06, upper + 0.06, pixel_cm))
    teeth = _band(y, np.maximum(upper - 0.5 * middle, lower), upper, pixel_cm)
    return _blend(colours, (216, 208, 196), within * teeth * middle**0.5)


def _edge(distance: np.ndarray, softness: float) -> np.ndarray:
    return np.clip(0.5 + distance / softness, 0, 1)


def _band(y: np.ndarray, low: np.ndarray, high: np.ndarray, softness: float) -> np.ndarray:
    """The share of a pixel at y that lies between two curves, so that thin lines fade instead of flickering."""
    return _edge(high - y, softness) - _edge(low - y, softness)


def _blend(under: Colours, over: Colours | tuple[int, int, int], opacity: np.ndarray) -> Colours:
    return under + (np.asarray(over) - under) * opacity[..., None]
