"""Each person's measures, as ratios of two series over a meeting's steps or turns."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from ...features.meeting.grid import covered
from .frames import edges_of, gaze_probabilities, people_of, places_of
from .results import coverage, totals_coverage
from .turn_taking import speech_of, turns_at_talk


class Measure(NamedTuple):
    unit: Literal["share", "s", "per_min"]
    phrase: str


MEASURES = {
    "speaking_share": Measure("share", "time spent speaking"),
    "floor_share": Measure("share", "time spent holding the floor, pauses included"),
    "addressed_share": Measure("share", "being the one addressee while another holds the floor"),
    "addressing_one_share": Measure("share", "addressing one person while holding the floor"),
    "attention_received": Measure("share", "being looked at by the average other person"),
    "attention_while_speaking": Measure("share", "being looked at by the average other person while speaking"),
    "gaze_at_others": Measure("share", "looking at a person"),
    "gaze_while_speaking": Measure("share", "looking at a person while speaking"),
    "gaze_while_listening": Measure("share", "looking at a person while listening"),
    "gaze_at_speaker": Measure("share", "looking at a speaker while listening"),
    "mutual_gaze": Measure("share", "time spent in mutual gaze"),
    "gaze_at": Measure("share", "looking at the place"),
    "turns_per_min": Measure("per_min", "turns taken in a minute"),
    "turn_length_s": Measure("s", "the mean length of a turn"),
    "takes_floor_share": Measure("share", "taking the next turn when another's ends"),
    "takes_floor_after": Measure("share", "taking the next turn after this person's"),
    "gap_s": Measure("s", "the mean silence before taking a turn, where there is one"),
    "overlap_s": Measure("s", "the mean overlap on taking a turn, where there is one"),
    "overlapping_starts_share": Measure("share", "turns that start before the last one has ended"),
}
"""`gaze_at` and `takes_floor_after` are followed by a colon and a name."""


class Ratio(NamedTuple):
    """The measure is `part.sum() / whole.sum()`."""

    person: int
    measure: str
    part: np.ndarray
    whole: np.ndarray
    model: np.ndarray | None = None
    """The posterior's draws of the measure, or of the nearest that the run stored."""
    by_turn: bool = False
    """The series run over turns. Otherwise they run over steps, and `whole` is in seconds."""


def ratios(result: xr.DataTree) -> Iterator[Ratio]:
    yield from _speech(result)
    yield from _floor(result)
    yield from _gaze(result)
    yield from _turns(result)


def _heard_s(result: xr.DataTree) -> np.ndarray:
    return result["observed_data"]["speaking"].notnull().to_numpy() * result.attrs["step_s"]


def _drawn(result: xr.DataTree, name: str, *dims: str) -> np.ndarray:
    draws = result["posterior"].to_dataset()[name].transpose("chain", "draw", *dims).to_numpy().astype(float)
    return np.nan_to_num(draws.reshape(-1, *draws.shape[2:]))


def _over(part: np.ndarray, whole: np.ndarray | float) -> np.ndarray:
    return part / np.maximum(whole, 1e-9)


def _speech(result: xr.DataTree) -> Iterator[Ratio]:
    speech, edges = speech_of(result), edges_of(result)
    for person, heard in enumerate(_heard_s(result).T):
        yield Ratio(person, "speaking_share", covered(speech.loc[speech["who"] == person], edges) * heard, heard)


def _floor(result: xr.DataTree) -> Iterator[Ratio]:
    step_s = result.attrs["step_s"]
    covered_s = coverage(result)["covered"].to_numpy() * step_s
    steps = result["marginals"]["addressing"].to_numpy() * covered_s[:, None, None]
    draws = _drawn(result, "addressing_s", "speaker", "addressee")
    # Over steps and over draws alike: each person's floor, and the parts with one addressee, given and received.
    to_one = 1 - np.eye(steps.shape[1])
    (floor, given, received), (floors, givens, receiveds) = (
        (seconds.sum(axis=2), (seconds * to_one).sum(axis=2), (seconds * to_one).sum(axis=1))
        for seconds in (steps, draws)
    )
    total_s = float(totals_coverage(result)["covered"].sum()) * step_s
    for p in range(len(to_one)):
        yield Ratio(p, "floor_share", floor[:, p], covered_s, _over(floors[:, p], total_s))
        if len(to_one) > 2:
            others, drawn = floor @ to_one[p], floors @ to_one[p]
            yield Ratio(p, "addressed_share", received[:, p], others, _over(receiveds[:, p], drawn))
            yield Ratio(p, "addressing_one_share", given[:, p], floor[:, p], _over(givens[:, p], floors[:, p]))


def _gaze(result: xr.DataTree) -> Iterator[Ratio]:
    count, step_s, places = len(people_of(result)), result.attrs["step_s"], places_of(result)
    seen, others = coverage(result)["seen"].to_numpy(), ~np.eye(count, dtype=bool)
    probability, speaking = gaze_probabilities(result), result["observed_data"]["speaking"].to_numpy()
    looks, talks, seen_s = probability[..., :count] * others, speaking == 1, seen * step_s
    shares, attention = (
        _drawn(result, "gaze_share", "person", "target"),
        _drawn(result, "attention", "speaker", "viewer"),
    )
    mutual, mutuals = _mutual(result, looks)
    all_seen_s = step_s * seen[:, seen.any(axis=0)].all(axis=1) * (seen.any(axis=0).sum() > 1)
    for p in range(count):
        viewers = seen_s * others[p]
        weights = _over(viewers.sum(axis=0), viewers.sum())
        received, whole = (looks[:, :, p] * viewers).sum(axis=1) / (count - 1), viewers.sum(axis=1) / (count - 1)
        yield Ratio(p, "attention_received", received, whole, shares[:, :, p] @ weights)
        yield Ratio(
            p, "attention_while_speaking", received * talks[:, p], whole * talks[:, p], attention[:, p] @ weights
        )
        at_people, drawn = looks[:, p].sum(axis=1), shares[:, p] @ others[p]
        listening_s = seen_s[:, p] * ((speaking[:, p] == 0) & talks.any(axis=1))
        wholes = {"gaze_at_others": seen_s[:, p], "gaze_while_speaking": seen_s[:, p] * talks[:, p]}
        for name, whole in (wholes | {"gaze_while_listening": listening_s}).items():
            model = _drawn(result, name, "person")[:, p] if name in result["posterior"] else drawn
            yield Ratio(p, name, at_people * whole, whole, model)
        if count > 2:
            yield Ratio(p, "gaze_at_speaker", (looks[:, p] * talks).sum(axis=1) * listening_s, listening_s, drawn)
        whole = all_seen_s * seen[:, p]
        yield Ratio(p, "mutual_gaze", np.minimum(mutual[:, p], 1) * whole, whole, mutuals[:, p])
        for index, place in enumerate(places):
            model = _drawn(result, "place_share", "person", "place")[:, p, index]
            yield Ratio(p, f"gaze_at:{place}", probability[:, p, count + index] * seen_s[:, p], seen_s[:, p], model)


def _mutual(result: xr.DataTree, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mutual gaze with anyone, in each step and as a share in each draw.

    Two people's looks go together, so the product of their probabilities is scaled to the posterior's own total.
    """
    step_s, seen = result.attrs["step_s"], totals_coverage(result)["seen"].to_numpy()
    ever = coverage(result)["seen"].to_numpy().any(axis=0)
    both_s = step_s * (seen[:, :, None] & seen[:, None])
    draws = _drawn(result, "mutual_gaze_s", "person", "target") * np.outer(ever, ever)
    product = looks * looks.mT
    scale = _over(draws.mean(axis=0), (product * both_s).sum(axis=0))
    return (product * scale).sum(axis=2), _over(draws, both_s.sum(axis=0)).sum(axis=2)


def _turns(result: xr.DataTree) -> Iterator[Ratio]:
    people, turns, edges = people_of(result), turns_at_talk(result), edges_of(result)
    who, after, offset_s = (turns[name].to_numpy() for name in ("who", "after", "offset_s"))
    length_s = (turns["end_s"] - turns["start_s"]).to_numpy()
    for p, heard in enumerate(_heard_s(result).T):
        if not heard.any():
            continue
        own = who == p
        starts = np.histogram(turns.loc[own, "start_s"].clip(edges[0], edges[-1]), edges)[0]
        yield Ratio(p, "turns_per_min", 60.0 * starts * (heard > 0), heard)
        series = {
            "turn_length_s": (length_s, own),
            "gap_s": (offset_s, own & (offset_s >= 0)),
            "overlap_s": (-offset_s, own & (offset_s < 0)),
            "overlapping_starts_share": (offset_s < 0, own & (after >= 0)),
        }
        if len(people) > 2:
            series["takes_floor_share"] = (own, (after >= 0) & (after != p))
            series |= {f"takes_floor_after:{name}": (own, after == q) for q, name in enumerate(people) if q != p}
        for name, (values, counted) in series.items():
            yield Ratio(p, name, values[counted].astype(float), np.ones(counted.sum()), by_turn=True)
