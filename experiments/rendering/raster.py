"""A depth-buffered triangle rasteriser."""

import numpy as np
from jaxtyping import Float, Int


def rasterise(
    points: Float[np.ndarray, "vertex 2"],
    depth: Float[np.ndarray, " vertex"],
    triangles: Int[np.ndarray, "3 triangle"],
    values: Float[np.ndarray, "value vertex"],
    size: tuple[int, int],
) -> tuple[Int[np.ndarray, " pixel"], Int[np.ndarray, " pixel"], Float[np.ndarray, "value pixel"]]:
    """The rows and columns that the mesh covers, and the vertices' values on the nearest surface at each.

    Triangles that run clockwise on the screen face away. They are small, so values are interpolated on the screen.
    """
    x, y = (np.ascontiguousarray(axis, np.float32)[triangles] for axis in points.T)
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    left, top = (np.maximum(np.ceil(axis.min(axis=0)), 0) for axis in (x, y))
    across = np.minimum(np.floor(x.max(axis=0)), size[0] - 1) - left + 1
    down = np.minimum(np.floor(y.max(axis=0)), size[1] - 1) - top + 1
    shown = np.flatnonzero((area < -1e-6) & (across > 0) & (down > 0))

    # Try every pixel of each triangle's bounding box.
    counts = (across * down)[shown].astype(int)
    triangle = np.repeat(shown, counts)
    place = (np.arange(len(triangle)) - np.repeat(np.cumsum(counts) - counts, counts)).astype(np.float32)
    row = np.floor((place + 0.5) / across[triangle])
    column = place - row * across[triangle] + left[triangle]
    row += top[triangle]
    dx, dy = column - x[0][triangle], row - y[0][triangle]
    second = (dx * (y[2] - y[0])[triangle] - dy * (x[2] - x[0])[triangle]) / area[triangle]
    third = (dy * (x[1] - x[0])[triangle] - dx * (y[1] - y[0])[triangle]) / area[triangle]
    inside = np.flatnonzero((second >= -1e-4) & (third >= -1e-4) & (second + third <= 1 + 1e-4))
    weights = [1 - second[inside] - third[inside], second[inside], third[inside]]
    corners = [corner[triangle[inside]] for corner in triangles]
    row, column = row[inside].astype(int), column[inside].astype(int)

    def interpolate(array: np.ndarray) -> np.ndarray:
        array = array.astype(np.float32)
        return np.stack([weight * array.take(at, axis=-1) for weight, at in zip(weights, corners, strict=True)]).sum(0)

    pixel, distance = row * size[0] + column, interpolate(depth)
    nearest = np.full(size[0] * size[1], np.inf, np.float32)
    np.minimum.at(nearest, pixel, distance)
    visible = np.flatnonzero(distance == nearest[pixel])
    return row[visible], column[visible], interpolate(values).take(visible, axis=1)
