"""Checks that a meeting's streams share one clock, which counts seconds."""

import logging
from itertools import combinations

import numpy as np
import pandas as pd

from ..errors import InputError
from .turns import TRUSTED_SILENCE_S

log = logging.getLogger(__name__)

# The slowest video has about this many frames a second, and milliseconds run far further than any frames.
FRAMES_RATIO, MILLISECONDS_RATIO = 4.0, 200.0
# Turns and looks usually last a second or two, which is more than this many frames.
LONG_INTERVAL = 12.0


def check_seconds(streams: dict[str, pd.DataFrame]) -> None:
    """Refuse anyone's times in any stream that run many times as far as the others, in steps too large for seconds."""
    parts = {(name, str(who)): rows for name, stream in streams.items() for who, rows in stream.groupby("person")}
    coarse = {key for key, rows in parts.items() if _coarse(rows)}
    # One person's turns may all be long, or all short, in any unit. So the stream as a whole is judged too.
    suspect = {name for name, stream in streams.items() if "time_s" not in stream and _coarse(stream)}
    in_seconds = {name for name, _ in parts.keys() - coarse} - suspect
    for name, person in sorted(key for key in parts if key in coarse or key[0] in suspect):
        rows = parts[name, person]
        others = [o for key, o in parts.items() if key[0] in in_seconds and (key[0] != name or key not in coarse)]
        others = others or [other for key, other in parts.items() if key[0] != name]
        if not others or (reach := max(_span(other)[1] for other in others)) <= 0:
            continue
        times = rows[["start_s", "end_s"]].to_numpy(float)
        whole = np.allclose(times - times[0, 0], np.round(times - times[0, 0]), rtol=0, atol=1e-4)
        if (ratio := times.max() / reach) > (FRAMES_RATIO if whole else MILLISECONDS_RATIO):
            unit = "milliseconds" if ratio > MILLISECONDS_RATIO else "frame numbers"
            by_rate = ", or name the column `frame` and give `frame_rate:` in the meeting file" * (name == "heads")
            raise InputError(
                f"The times of {person}'s {name} {'are whole numbers that ' * whole}run to {times.max():.0f}, "
                f"{ratio:.0f} times as far as the other streams, so they seem to be {unit}. Give seconds{by_rate}."
            )


def check_overlap(streams: dict[str, pd.DataFrame]) -> None:
    spans = {name: _span(stream) for name, stream in streams.items()}
    pairs = list(combinations(spans, 2))
    # One camera may be on another clock than the rest, which the span of all the heads would hide.
    for person, track in streams["heads"].groupby("person") if "heads" in streams else []:
        if np.ptp(_span(track)) > TRUSTED_SILENCE_S:
            spans[f"head track of {person}"] = _span(track)
            pairs.append(("speech", f"head track of {person}"))
    for first, second in pairs:
        (start, end), (other_start, other_end) = spans[first], spans[second]
        if max(start, other_start) >= min(end, other_end):
            message = (
                f"The {first} ({start:.1f} to {end:.1f} s) and the {second} ({other_start:.1f} to {other_end:.1f} s) "
                "do not overlap in time. Check that both are in seconds, or align them with `offset_s:`."
            )
            if first == "speech" and second in streams:
                raise InputError(message)
            log.warning(message)


def _coarse(rows: pd.DataFrame) -> bool:
    if "time_s" not in rows:
        return bool((rows["end_s"] - rows["start_s"]).median() > LONG_INTERVAL)
    counted = "counted" in rows and rows["counted"].to_numpy().any()
    return not counted and len(rows) > 2 and bool(np.median(np.diff(np.sort(rows["time_s"]))) > 0.99)


def _span(intervals: pd.DataFrame) -> tuple[float, float]:
    return intervals["start_s"].to_numpy().min(), intervals["end_s"].to_numpy().max()
