"""Photograph simulated heads with a pinhole camera.

>>> render([Head(yaw_deg=40, smile=0.5)], size=(320, 240)).shape
(240, 320, 3)
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8
from scipy.spatial.transform import Rotation

from .paint import TEXTURE_SIZE, paint_eyes, paint_mouth, skin_texture
from .raster import rasterise
from .shape import CHIN_CM, CROWN_CM, MOUTH_CM, deform, looks, surface

MESH_ROWS, MESH_COLUMNS = 64, 73
SHIRTS = [(62, 84, 122), (128, 66, 60), (70, 108, 88), (104, 92, 128)]


class Head(NamedTuple):
    """One head in one frame.

    The rotation is Ry(yaw) Rx(pitch) Rz(roll) in the camera's frame, not relative to the line of sight. Positive
    yaw turns the nose to image right, positive pitch turns it up, and positive roll is clockwise in the picture.
    `x` and `y` place the head's centre, as shares of the picture's width and height. `size` is its height from chin
    to crown, as a share of the picture's shorter side. Expressions run from 0 to 1. Each `identity` is another face.
    """

    identity: int = 0
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0
    x: float = 0.5
    y: float = 0.45
    size: float = 0.55
    mouth_opening: float = 0.0
    smile: float = 0.0
    brow_raise: float = 0.0
    blink: float = 0.0


class Light(NamedTuple):
    """A lamp that is above the camera and this far round to image right, and a gain on the whole picture."""

    azimuth_deg: float = -15.0
    brightness: float = 1.0


class Patch(NamedTuple):
    """A textured oval in front of everything, placed like a `Head`. Its sizes are shares of the shorter side."""

    x: float
    y: float
    width: float
    height: float


def render(
    heads: Sequence[Head],
    size: tuple[int, int] = (480, 360),
    *,
    light: Light = Light(),
    patches: Sequence[Patch] = (),
    field_of_view_deg: float = 40.0,
) -> UInt8[np.ndarray, "height width 3"]:
    """An RGB picture of `size` (width, height). The field of view is across its shorter side."""
    picture = _backdrop(size, 0).copy()
    focal = min(size) / 2 / np.tan(np.radians(field_of_view_deg) / 2)
    for head in sorted(heads, key=lambda head: head.size):
        _draw_body(picture, head)
        _draw_head(picture, head, light, focal)
    for patch in patches:
        mask = np.zeros(picture.shape[:2], np.uint8)
        centre = (patch.x * size[0], patch.y * size[1])
        cv2.ellipse(mask, (centre, (patch.width * min(size), patch.height * min(size)), 0), 255, cv2.FILLED)
        cv2.copyTo(_backdrop(size, 1), mask, picture)
    return cv2.convertScaleAbs(cv2.GaussianBlur(picture, (3, 3), 0.6), alpha=light.brightness)


@lru_cache(maxsize=8)
def _backdrop(size: tuple[int, int], layer: int) -> UInt8[np.ndarray, "height width 3"]:
    """A wall (layer 0) or what covers a face (layer 1): soft blotches, so that a tracker can be misled by them."""
    colour, blotches, contrast = [((150, 162, 172), 7, 9), ((188, 150, 122), 24, 16)][layer]
    grid = np.random.default_rng(layer).normal(size=(blotches, blotches * size[0] // size[1] + 1, 1))
    return cv2.resize(np.clip(colour + contrast * grid, 0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)


@lru_cache(maxsize=16)
def _mesh(identity: int) -> tuple[Float[np.ndarray, "3 rows columns"], Int[np.ndarray, "3 triangle"]]:
    index = np.arange(MESH_ROWS * MESH_COLUMNS).reshape(MESH_ROWS, MESH_COLUMNS)
    a, b, c, d = (corner.ravel() for corner in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
    return surface(identity, MESH_ROWS, MESH_COLUMNS), np.concatenate([[a, b, c], [a, c, d]], axis=1)


def _pixels_per_cm(picture: np.ndarray, head: Head) -> float:
    return head.size * min(picture.shape[:2]) / (CROWN_CM - CHIN_CM)


def _draw_body(picture: np.ndarray, head: Head) -> None:
    scale = _pixels_per_cm(picture, head)
    x, y = head.x * picture.shape[1], head.y * picture.shape[0]
    neck = [0.6 * channel for channel in looks(head.identity).skin]
    for colour, below_cm, width_cm, height_cm in [
        (SHIRTS[head.identity % len(SHIRTS)], 33, 40, 40),
        (neck, 9, 10.5, 17),
    ]:
        oval = ((x, y + below_cm * scale), (width_cm * scale, height_cm * scale), 0)
        cv2.ellipse(picture, oval, colour, cv2.FILLED, cv2.LINE_AA)


def _draw_head(picture: np.ndarray, head: Head, light: Light, focal: float) -> None:
    height, width = picture.shape[:2]
    person, scale = looks(head.identity), _pixels_per_cm(picture, head)
    rest, triangles = _mesh(head.identity)
    face = deform(rest, head.mouth_opening, head.smile, head.brow_raise)
    turn = Rotation.from_euler("YXZ", [head.yaw_deg, -head.pitch_deg, -head.roll_deg], degrees=True).as_matrix()
    turned = np.tensordot(turn * [person.width, person.length, 1], face, axes=1)

    normals = np.cross(np.gradient(turned, axis=1), np.gradient(turned, axis=2), axis=0)
    azimuth = np.radians(light.azimuth_deg)
    lamp = np.array([0.9 * np.sin(azimuth), 0.436, 0.9 * np.cos(azimuth)])
    lit = np.tensordot(lamp, normals, axes=1) / (np.linalg.norm(normals, axis=0) + 1e-9)
    shade = 0.52 + 0.52 * np.maximum(lit, 0)

    centre = np.array([width, height]) / 2
    offset_cm = (np.array([head.x * width, head.y * height]) - centre) / scale
    x, y, z = turned.reshape(3, -1)
    depth = focal / scale - z
    points = centre - 0.5 + focal * (np.stack([x, -y], axis=1) + offset_cm) / depth[:, None]
    texel = np.meshgrid(np.linspace(0, TEXTURE_SIZE - 1, MESH_COLUMNS), np.linspace(0, TEXTURE_SIZE - 1, MESH_ROWS))
    values = np.stack([*texel, *face, shade]).reshape(6, -1)
    rows, columns, (u, v, x, y, z, shade) = rasterise(points, depth, triangles, values, (width, height))
    if not rows.size:
        return

    top, left = rows.min(), columns.min()
    lookup = np.zeros((2, rows.max() - top + 1, columns.max() - left + 1), np.float32)
    lookup[:, rows - top, columns - left] = u, v
    colours = cv2.remap(skin_texture(head.identity), lookup[0], lookup[1], cv2.INTER_LINEAR)[rows - top, columns - left]
    front, pixel_cm = z > 4, 1.2 / scale
    at = np.flatnonzero(front & (np.abs(y - 0.2) < 1.2) & (np.abs(x) < 5))
    colours[at] = paint_eyes(colours[at], x[at], y[at], head.blink, pixel_cm)
    at = np.flatnonzero(front & (np.abs(y - MOUTH_CM + 1) < 2.5) & (np.abs(x) < 3.8))
    colours[at] = paint_mouth(colours[at], x[at], y[at], head.identity, head.mouth_opening, head.smile, pixel_cm)
    picture[rows, columns] = np.clip(colours * shade[:, None], 0, 255)
