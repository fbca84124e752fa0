"""The shape of a simulated head: a stack of level slices, with the relief of a face on the front.

Lengths are in centimetres. x is to the viewer's right, y is up from the eyes, and z is forward of the head's centre.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.interpolate import PchipInterpolator

CROWN_CM, CHIN_CM, MOUTH_CM, EYE_CM = 11.0, -11.6, -6.9, 3.15
# y, half the width, and the z of the front and of the back
SLICES = np.array(
    [
        (CHIN_CM, 0.0, 6.6, 6.6),
        (-11.3, 1.7, 7.8, 4.6),
        (-10.5, 3.2, 8.6, 1.5),
        (-9.0, 4.8, 8.9, -2.5),
        (-7.0, 6.1, 9.2, -5.0),
        (-4.0, 6.9, 9.1, -7.4),
        (0.0, 7.3, 8.9, -9.2),
        (3.0, 7.5, 9.0, -9.7),
        (6.0, 7.2, 8.3, -9.1),
        (8.5, 5.9, 6.5, -7.4),
        (10.3, 3.5, 3.4, -4.6),
        (CROWN_CM, 0.0, -0.5, -0.5),
    ]
)
SKIN_TONES = [(228, 180, 154), (196, 144, 108), (240, 200, 176), (160, 112, 84), (214, 168, 128)]
HAIR_TONES = [(58, 42, 32), (28, 24, 24), (122, 84, 48), (84, 80, 80)]


class Looks(NamedTuple):
    """What sets one simulated person apart. The first four are factors near 1."""

    width: float
    length: float
    nose: float
    mouth: float
    hairline_cm: float
    skin: tuple[int, int, int]
    hair: tuple[int, int, int]


@cache
def looks(identity: int) -> Looks:
    width, length, nose, mouth, hairline = 1 + np.random.default_rng(identity).uniform(-1, 1, 5) * [
        0.06,
        0.04,
        0.15,
        0.1,
        0.12,
    ]
    skin, hair = SKIN_TONES[identity % len(SKIN_TONES)], HAIR_TONES[identity % len(HAIR_TONES)]
    return Looks(width, length, nose, mouth, 6.6 * hairline, skin, hair)


def bump(
    x: np.ndarray, y: np.ndarray, centre_x: float, centre_y: float, spread_x: float, spread_y: float
) -> np.ndarray:
    """A Gaussian of height 1, mirrored about the middle of the face."""
    return np.exp(-0.5 * (((np.abs(x) - centre_x) / spread_x) ** 2 + ((y - centre_y) / spread_y) ** 2))


def surface(identity: int, rows: int, columns: int) -> Float[np.ndarray, "3 rows columns"]:
    """The head at rest on a grid from crown to chin, and from the back round by the face to the back again.

    Grids of any size lie on one surface, corner to corner, so a fine one serves as a coarse one's texture.
    """
    down, around = np.meshgrid(np.linspace(0, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    # The grid is finest at the poles and on the face.
    y = np.interp(down, [0, 0.06, 0.25, 0.9, 1], [CROWN_CM, 10, 3.5, -10.5, CHIN_CM])
    angle = np.pi * (0.45 * around + 0.55 * around**3)
    half_width, front, back = np.moveaxis(PchipInterpolator(SLICES[:, 0], SLICES[:, 1:])(y), -1, 0)
    x = half_width * np.sin(angle)
    # A face is flatter than an ellipse.
    forward = np.cos(angle) + 0.2 * np.sin(angle) ** 2 * np.maximum(np.cos(angle), 0)
    z = (front + back) / 2 + (front - back) / 2 * forward
    nose_height = np.interp(y, [-5.2, -4.5, -3.7, -3, 0.3, 1.5], [0, 1.2, 2.3, 2.1, 0.35, 0])
    nose_spread = np.interp(y, [-4.5, -3, 0.5], [0.95, 0.85, 0.6])
    relief = (
        looks(identity).nose * nose_height * np.exp(-0.5 * (x / nose_spread) ** 2)
        + 0.6 * bump(x, y, 1.4, -4.1, 0.45, 0.55)  # wings of the nose
        - 0.85 * bump(x, y, 2.8, 0.0, 1.3, 0.95)  # eye sockets
        + 0.3 * bump(x, y, EYE_CM, 0.0, 0.8, 0.5)  # eyeballs
        + 0.25 * bump(x, y, 3.0, 1.9, 2.0, 0.6)  # brows
        + 0.35 * bump(x, y, 4.2, -3.0, 1.4, 1.4)  # cheeks
        + 0.55 * bump(x, y, 0.0, MOUTH_CM, 1.7, 0.9)  # lips
        + 0.5 * bump(x, y, 0.0, -10.1, 1.6, 0.8)  # chin
    )
    ears = 1.3 * np.exp(-0.5 * (((z + 0.8) / 0.9) ** 2 + ((y + 1.4) / 2.3) ** 4))
    return np.stack([x + np.sign(x) * ears, y, z + relief * (np.cos(angle) > 0)])


def deform(
    rest: Float[np.ndarray, "3 ..."], mouth_opening: float, smile: float, brow_raise: float
) -> Float[np.ndarray, "3 ..."]:
    """Drop the jaw, lift the cheeks and raise the brows."""
    x, y, z = rest
    front = np.clip(z / 5, 0, 1)
    jaw = mouth_opening * front * np.clip((MOUTH_CM + 0.6 - y) / 1.8, 0, 1)
    cheeks = smile * front * bump(x, y, 3.3, -5.2, 1.5, 1.8)
    brows = brow_raise * front * bump(x, y, 2.8, 2.4, 2.6, 1.2)
    return np.stack([x + 0.3 * np.sign(x) * cheeks, y - 1.7 * jaw + 0.45 * cheeks + 0.9 * brows, z - 0.6 * jaw])
