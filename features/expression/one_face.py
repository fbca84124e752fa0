"""Which rows of a landmark table show the person, when it holds several faces.

Faces are told apart by where they are. OpenFace's `face_id` is a slot of its tracker, which takes up whichever face is
free, and py-feat may put two boxes on one face.
"""

from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from ..errors import InputError

SAME_PLACE = 0.5  # face widths
REACH_PER_S, MOST_REACH = 0.5, 1.0  # face widths that a face may travel while it is lost


def own_rows(
    path: Path,
    times_s: Float[np.ndarray, " row"],
    landmarks: Float[np.ndarray, "row 68 2"],
    scores: Float[np.ndarray, " row"],
    slots: Float[np.ndarray, " row"] | None,
    face_id: int | None,
) -> tuple[Bool[np.ndarray, " row"], list[str]]:
    """At most one row for each time, all of one face, and what the user should be told. Every row holds a face."""
    centres, widths = landmarks.mean(axis=1) @ [1, 1j], np.ptp(landmarks[..., 0], axis=1)
    ids = [0] if slots is None else np.unique(slots)
    listed = ", ".join(f"{number:g}" for number in ids)
    if slots is not None and face_id is not None and face_id not in ids:
        raise InputError(f"{path} has no face_id {face_id}. It has {listed}.")
    # By time, and within a frame the surest box first, or else the one of the most usual size.
    order = np.lexsort([np.abs(widths - np.median(widths)), -scores, times_s])
    starts = np.flatnonzero(np.diff(times_s[order], prepend=-np.inf))
    kept = np.ones(len(order), bool)
    if len(starts) < len(order):
        for rows in np.split(order, starts[1:]):
            for position, row in enumerate(rows[1:], start=1):
                better = rows[:position]
                kept[row] = (np.abs(centres[better] - centres[row]) >= SAME_PLACE * widths[better]).all()
    order = order[kept[order]]
    if len(order) == len(starts) and len(ids) == 1:
        return kept, _jumps(times_s[order], centres[order], widths[order])

    faces = np.full(len(kept), -1)
    faces[order] = _link(times_s[order], centres[order], widths[order])
    if slots is None or face_id is None:
        chosen = np.bincount(faces[order], weights=widths[order] if slots is None else None).argmax()
    else:
        held = np.flatnonzero(slots == face_id)
        first = held[times_s[held].argmin()]
        rivals = order[times_s[order] == times_s[first]]  # its own box may have lost to a surer one on the same face
        chosen = faces[rivals[np.abs(centres[rivals] - centres[first]).argmin()]]
    own, notes = faces == chosen, []
    if (slots is None or face_id is None) and faces.max() > 0:
        notes.append(
            f"It has several faces{'' if slots is None else f' (face_id {listed})'}. Read the one seen most, near "
            f"x = {np.median(centres[own].real):.0f}, in {own.sum():,} of {len(starts):,} frames"
            + ("." if slots is None else "; features.face_id picks another.")
        )
    if slots is not None and (changes := np.flatnonzero(np.diff(slots[rows := order[own[order]]]))).size:
        notes.append(f"The face changes its face_id, first at {times_s[rows[changes[0] + 1]]:g} s, and is followed.")
    return own, notes


def _link(times_s: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Number the faces of rows that are in order of time. The nearest pairs of row and known face are joined first."""
    faces = np.full(len(times_s), -1)
    latest = np.empty(0, int)  # each face's last row
    for rows in np.split(np.arange(len(times_s)), np.flatnonzero(np.diff(times_s)) + 1):
        distances = np.abs(centres[rows, None] - centres[latest]) / widths[rows, None]
        reach = np.minimum(SAME_PLACE + REACH_PER_S * (times_s[rows[0]] - times_s[latest]), MOST_REACH)
        near = np.argwhere(distances < reach)
        # A face that has just been seen comes before one that was there long ago.
        for position, face in near[np.argsort((distances + reach)[tuple(near.T)], kind="stable")]:
            if faces[rows[position]] < 0 and latest[face] < rows[0]:
                faces[rows[position]], latest[face] = face, rows[position]
        if (new := rows[faces[rows] < 0]).size:
            faces[new], latest = len(latest) + np.arange(len(new)), np.concatenate([latest, new])
    return faces


def _jumps(times_s: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> list[str]:
    jumps = np.flatnonzero((np.abs(np.diff(centres)) > MOST_REACH * widths[1:]) & (np.diff(times_s) < 0.5))
    if not jumps.size:
        return []
    return [
        f"The face jumps across the picture {jumps.size} time(s), first at {times_s[jumps[0] + 1]:g} s. "
        "Unless the video is edited there, the tracker has gone over to someone else."
    ]
