"""Colours that the page's charts and the paper's figures share."""

import numpy as np

from ..page import PALETTE

STRATUM_COLOURS = {"strong": PALETTE[5], "medium": PALETTE[1], "weak1": PALETTE[0], "weak2": "#7F8C96"}
# From points that draw together to points that move apart.
DIVERGING = (PALETTE[0], "#FFFFFF", PALETTE[5])
SEQUENTIAL = ("#FFFFFF", PALETTE[4], "#003A5C")
TINTS = (0.15, 0.6, 0.38, 0.78)


def cluster_colour(stratum: str, cluster: int) -> str:
    """The stratum's hue. Neighbouring clusters differ in lightness, which every reader sees, and carry numbers."""
    hue = np.array(list(bytes.fromhex(STRATUM_COLOURS[stratum][1:])))
    tint = TINTS[(cluster - 1) % len(TINTS)] * 0.85 + 0.15
    return "#" + bytes((hue + tint * (255 - hue)).astype(np.uint8)).hex()
