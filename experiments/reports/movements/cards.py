"""What the page shows of each movement and of each person, as plain values for its templates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..page import image_uri, records
from .clusters import Movement, end_faces
from .exemplars import Moment, filmed_windows, own_moments, pictures_of, typical_moments
from .face import drawn_ends, svg_path

FRAMES = 6
# These bound the page's size, and the time spent seeking in videos. Past them a moment is drawn from its landmarks.
MOST_CLIPS = 300
MOST_PEOPLE, MOST_ROWS = 300, 12


def gather_cards(
    result: xr.DataTree, movements: Sequence[Movement], profiles: pd.DataFrame, count: int, faces: bool
) -> dict[str, Any]:
    """`movements` and `people`, each with up to `count` moments, and the `clips` that show those moments.

    `profiles` comes from `people.compared`. Without `faces`, a clip says only where its moment is.
    """
    people, filmed = result["windows"]["person"].to_numpy(), filmed_windows(result) & faces
    cards = {}
    for movement in movements:
        before, after, times = drawn_ends(result["movements"]["shape"].to_numpy(), movement.shift)
        users = profiles.loc[profiles["movement"] == movement.name].dropna(subset="share")
        cards[movement.name] = movement.row | {
            "key": movement.key,
            "drawing": [svg_path(before), svg_path(after)],
            "enlarged": times,
            "moments": typical_moments(movement, count, people, filmed),
            "shares": users["share"].tolist(),
            "distinctive": users.loc[users["distinctive"], "person"].tolist(),
        }
    own = {movement.name: own_moments(movement, people, filmed) for movement in movements}
    windows: Any = profiles.groupby("person")["windows"].sum()
    listed: dict[str, list[dict[str, Any]]] = {name: [] for name in sorted(windows.nlargest(MOST_PEOPLE).index)}
    for row in records(profiles.loc[profiles["person"].isin(listed)].dropna(subset="share")):
        listed[row["person"]].append(row)
    panels = [_person(name, rows, own, count) for name, rows in listed.items()]
    moments = [moment for card in cards.values() for moment in card["moments"]]
    moments += [moment for panel in panels for _, moment in panel["moments"]]
    return {"movements": cards, "people": panels, "clips": _clips(result, dict(moments), filmed, faces)}


def _person(name: str, rows: list[dict[str, Any]], own: dict[str, dict[str, Moment]], count: int) -> dict[str, Any]:
    """`own` is in the movements' order. The person's moments are of those in which they most exceed the others."""
    order = list(own)
    marked = sorted(rows, key=lambda row: (row["distinctive"], row["share"] - (row["others"] or 0)), reverse=True)
    shown = [(row["movement"], own[row["movement"]][name]) for row in marked if name in own[row["movement"]]]
    largest = sorted(rows, key=lambda row: -row["share"])[:MOST_ROWS]
    return {
        "name": name,
        "rows": sorted(largest, key=lambda row: order.index(row["movement"])),
        "distinctive": [row["movement"] for row in marked if row["distinctive"]],
        "moments": shown[:count],
    }


def _clips(result: xr.DataTree, forward: dict[int, bool], filmed: np.ndarray, faces: bool) -> dict[int, dict[str, Any]]:
    """A moment that shows the reverse is played backwards, so that every clip goes the way that its name says."""
    pictures = pictures_of(result, [window for window in forward if filmed[window]][:MOST_CLIPS], FRAMES)
    file, person, start_s = (result["windows"][name].to_numpy() for name in ("file", "person", "start_s"))
    clips = {}
    for window, way in forward.items():
        step = 1 if way else -1
        clip = {"file": file[window], "person": person[window], "start_s": start_s[window], "forward": way}
        clip["strip"] = image_uri(np.hstack(list(pictures[window][::step]))) if window in pictures else None
        ends = end_faces(result, window) if faces and window not in pictures else None
        clip["outline"] = [svg_path(face) for face in ends[::step]] if ends else None
        clips[window] = clip
    return clips
