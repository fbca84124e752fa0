"""What the page's script needs to draw the timeline, and the table at any moment of it."""

import base64
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgb

from ...conversation.frames import people_of, places_of
from .shapes import SEAT_RADIUS, arrows, name_places, reach, seats
from .timeline import binned, regime_phrases, timeline

UNSEEN = 255


def viewer(result: xr.DataTree) -> dict[str, Any]:
    """Series are bytes in base 64: an index or a percentage for each bin, or `UNSEEN`."""
    bins, people = binned(result), people_of(result)
    blocks, targets = timeline(result, bins), bins.targets
    sure = np.take_along_axis(bins.gaze, targets[..., None], axis=2)[..., 0]
    # The page's y runs downward.
    flip = np.array([1, -1])
    return {
        "blocks": [(block.heading, [row.label for row in block.rows]) for block in blocks],
        "seats": seats(len(people)) * flip,
        "names": name_places(len(people)) * flip,
        "arrows": [(*pair, *tail * flip, *head * flip) for pair, (tail, head) in arrows(len(people)).items()],
        "radius": SEAT_RADIUS,
        "reach": reach(len(people)),
        "data": {
            "start": bins.start_s,
            "step": bins.bin_s,
            "unseen": UNSEEN,
            "people": people,
            "targets": [*people, *places_of(result)],
            "phrases": regime_phrases(result),
            "blocks": [
                [{"colour": 255 * np.array(to_rgb(row.colour)), "values": _packed(100 * row.values)} for row in rows]
                for _, rows in blocks
            ],
            "regime": _packed(bins.regime.argmax(axis=1)),
            "regimePercent": _packed(100 * bins.regime.max(axis=1)),
            "gaze": [_packed(own) for own in targets.T],
            "gazePercent": [_packed(100 * own) for own in sure.T],
            "speaking": [_packed(own >= 0.5) for own in bins.speaking.T],
        },
    }


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(np.nan_to_num(np.rint(values), nan=UNSEEN).astype(np.uint8).tobytes()).decode()
