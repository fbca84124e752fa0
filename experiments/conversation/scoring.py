"""A result against the user's own labels, as in Tables 1 and 2 of Otsuka, Yamato and Murase."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Bool, Float, Int

from ...features.errors import InputError
from ...features.meeting.file import MeetingFile
from ...features.meeting.labels import read_addressees, read_gaze
from ...models.conversation.floors import list_floors
from .frames import ROLES, likeliest_roles, people_of, role_probabilities, roles_in

log = logging.getLogger(__name__)

# Labels are read at instants of their own, so that models with different steps are scored on the same ones.
SPACING_S = 0.2
CALIBRATION_BINS = 10


class Labels(NamedTuple):
    gaze: pd.DataFrame | None
    addressees: pd.DataFrame | None


class Truth(NamedTuple):
    """The labels at each instant, -1 where there is none, and the model's step that holds the instant."""

    step: Int[np.ndarray, " instant"]
    gaze: Int[np.ndarray, "instant person"]
    regime: Int[np.ndarray, " instant"]
    role: Int[np.ndarray, "instant person"]


def read_labels(file: MeetingFile) -> Labels:
    gaze, addressees = file.labels.gaze, file.labels.addressees
    return Labels(
        read_gaze(gaze, file, "labels") if gaze else None, read_addressees(addressees, file) if addressees else None
    )


def truth_on_grid(labels: Labels, data: xr.Dataset) -> Truth | None:
    """Speech to one person is the dyad of the two, and to several is convergence on the speaker.

    Overlapping utterances are not scored, nor what the model was given, nor time that it did not see.
    """
    if labels.gaze is None and labels.addressees is None:
        return None
    people, starts = data["person"].to_numpy().tolist(), data["time"].to_numpy()
    time_s = np.arange(SPACING_S / 2, starts[-1] + data.attrs["step_s"], SPACING_S)
    time_s = time_s[time_s >= starts[0]]
    step = np.searchsorted(starts, time_s + 1e-9, side="right") - 1
    gaze, regime, utterances = np.full((len(step), len(people)), -1), np.full(len(step), -1), np.zeros(len(step), int)
    for person, start, end, target in [] if labels.gaze is None else labels.gaze.to_numpy()[:, :4]:
        gaze[slice(*np.searchsorted(time_s, [start, end])), people.index(person)] = people.index(target)
    regimes, role = [floor.holders for floor in list_floors(len(people), directed=False)], np.full(gaze.shape, -1)
    for speaker, start, end, addressees in [] if labels.addressees is None else labels.addressees.to_numpy():
        span, one = slice(*np.searchsorted(time_s, [start, end])), people.index(speaker)
        other = people.index(addressees[0]) if len(addressees) == 1 and len(people) > 2 else one
        regime[span], role[span] = regimes.index(tuple(sorted({one, other}))), roles_in(len(people), one, other)
        utterances[span] += 1
    for name, table, found in [("gaze", labels.gaze, gaze), ("addressees", labels.addressees, regime)]:
        if table is not None and (found < 0).all():
            raise InputError(f"`labels.{name}` and the meeting do not overlap in time. Align them with `offset_s:`.")

    def at_instants(name: str, absent: int, shape: tuple[int, ...]) -> np.ndarray:
        return data[name].to_numpy()[step] if name in data else np.full(shape, absent)

    given, told = data["gaze"].to_numpy()[step] >= 0, (at_instants("addressee", -1, gaze.shape) >= 0).any(axis=1)
    for key, both in [("gaze", given & (gaze >= 0)), ("addressees", told & (regime >= 0))]:
        if both.any():
            log.warning("What is given to the model under `%s:` is left out of the scores.", key)
    scored = (utterances == 1) & ~told & at_instants("covered", True, regime.shape)
    gaze = np.where(~given & at_instants("seen", True, gaze.shape), gaze, -1)
    return Truth(step, gaze, np.where(scored, regime, -1), np.where(scored[:, None], role, -1))


def score(result: xr.DataTree, truth: Truth) -> pd.DataFrame:
    """The rows of `scores.csv`. `baseline` is for everyone looking away, and convergence on the last lone speaker."""
    people, stated = people_of(result), _stated(result, truth)
    own = np.broadcast_to(np.arange(len(people)), truth.gaze.shape)
    talking = result["observed_data"]["speaking"].to_numpy() == 1
    alone = pd.Series(talking.argmax(axis=1)).where(talking.sum(axis=1) == 1)
    last_speaker = alone.ffill().bfill().fillna(0).to_numpy(int)[truth.step]
    regimes = [stated["regime"].guess, last_speaker]
    gazes = [stated["gaze"].guess, own]
    roles = [stated["role"].guess, np.where(own == last_speaker[:, None], *map(ROLES.index, ["speaker", "addressee"]))]
    rows = []

    def add(measure: str, person: str, hits: list[np.ndarray], *classes: Bool[np.ndarray, "..."]) -> None:
        """The share of hits, averaged over the classes of instants."""
        if all(members.any() for members in classes):
            shares = [np.mean([hit[members].mean() for members in classes]) for hit in hits]
            rows.append((measure, person, *[*shares, np.nan][:2], sum(map(np.sum, classes)) * SPACING_S))

    hits, labelled, away = [gaze == truth.gaze for gaze in gazes], truth.gaze >= 0, truth.gaze == own
    add("gaze_accuracy", "", hits, labelled)
    add("gaze_balanced_accuracy", "", hits, away, labelled & ~away)
    add("gaze_errors_involving_away", "", [away | (gaze == own) for gaze in gazes], labelled & ~hits[0])
    for index, person in enumerate(people):
        add("gaze_accuracy", person, hits, labelled & (own == index))
    hits, labelled = [regime == truth.regime for regime in regimes], truth.regime >= 0
    dyad = truth.regime >= len(people)
    add("regime_accuracy", "", hits, labelled)
    add("regime_balanced_accuracy", "", hits, dyad, labelled & ~dyad)
    hits, labelled = [role == truth.role for role in roles], truth.role >= 0
    add("role_accuracy", "", hits, labelled)
    for index, name in enumerate(ROLES):
        add(f"role_accuracy:{name}", "", hits, truth.role == index)
        if name != "none":
            add(f"role_precision:{name}", "", hits[:1], labelled & (roles[0] == index))
    for name, bins in calibration(result, truth).groupby("of", sort=False):
        weight, gap = bins["labelled_s"], (bins["stated"] - bins["accuracy"]).abs()
        for measure, values in [("stated_probability", bins["stated"]), ("calibration_error", gap)]:
            rows.append((f"{name}_{measure}", "", np.average(values, weights=weight), np.nan, weight.sum()))
    return pd.DataFrame(rows, columns=["measure", "person", "value", "baseline", "labelled_s"]).round(4)


def calibration(result: xr.DataTree, truth: Truth) -> pd.DataFrame:
    """How often the most probable gaze, regime and role are right, by the probability stated: `calibration.csv`."""
    rows = []
    for name, (guess, probability) in _stated(result, truth).items():
        labels = getattr(truth, name)
        bins = np.where(labels >= 0, np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int), -1)
        for index in np.unique(bins[bins >= 0]):
            inside, bounds = bins == index, np.array([index, index + 1]) / CALIBRATION_BINS
            figures = probability[inside].mean(), (guess == labels)[inside].mean(), inside.sum() * SPACING_S
            rows.append((name, *bounds, *figures))
    return pd.DataFrame(rows, columns=["of", "from", "to", "stated", "accuracy", "labelled_s"]).round(4)


class _Stated(NamedTuple):
    guess: Int[np.ndarray, "instant ..."]
    probability: Float[np.ndarray, "instant ..."]


def _stated(result: xr.DataTree, truth: Truth) -> dict[str, _Stated]:
    """What `frames.csv` and `roles.csv` say at each instant, under the names of `Truth`'s fields."""
    gaze, regime = (result["marginals"][name].to_numpy() for name in ("gaze", "regime_probability"))
    parts = {"gaze": (gaze.argmax(axis=2), gaze), "regime": (regime.argmax(axis=1), regime)}
    parts["role"] = likeliest_roles(result), role_probabilities(result)
    return {
        name: _Stated(guess[truth.step], np.take_along_axis(of, guess[..., None], -1)[truth.step, ..., 0].astype(float))
        for name, (guess, of) in parts.items()
    }
