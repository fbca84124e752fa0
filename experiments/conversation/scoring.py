"""A result against the user's own labels, as in Tables 1 and 2 of Otsuka, Yamato and Murase."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Bool, Int

from ...features.errors import InputError
from ...features.meeting.file import MeetingFile
from ...features.meeting.labels import read_addressees, read_gaze
from ...models.conversation.floors import list_floors
from .frames import people_of

log = logging.getLogger(__name__)

# Labels are read at instants of their own, so that models with different steps are scored on the same ones.
SPACING_S = 0.2


class Labels(NamedTuple):
    gaze: pd.DataFrame | None
    addressees: pd.DataFrame | None


class Truth(NamedTuple):
    """The labels at each instant, -1 where there is none, and the model's step that holds the instant."""

    step: Int[np.ndarray, " instant"]
    gaze: Int[np.ndarray, "instant person"]
    regime: Int[np.ndarray, " instant"]


def read_labels(file: MeetingFile) -> Labels:
    gaze, addressees = file.labels.gaze, file.labels.addressees
    return Labels(
        read_gaze(gaze, file, "labels") if gaze else None, read_addressees(addressees, file) if addressees else None
    )


def truth_on_grid(labels: Labels, data: xr.Dataset) -> Truth | None:
    """Speech to one person is the dyad of the two, and to several is convergence on the speaker.

    Overlapping utterances are not scored, and nor is gaze that the model was given.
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
    regimes = [floor.holders for floor in list_floors(len(people), directed=False)]
    for speaker, start, end, addressees in [] if labels.addressees is None else labels.addressees.to_numpy():
        span = slice(*np.searchsorted(time_s, [start, end]))
        holders = [speaker, *addressees] if len(addressees) == 1 and addressees[0] in people else [speaker]
        regime[span] = regimes.index(tuple(sorted(map(people.index, holders))))
        utterances[span] += 1
    for name, table, found in [("gaze", labels.gaze, gaze), ("addressees", labels.addressees, regime)]:
        if table is not None and (found < 0).all():
            raise InputError(f"`labels.{name}` and the meeting do not overlap in time. Align them with `offset_s:`.")
    given = data["gaze"].to_numpy()[step] >= 0
    if (given & (gaze >= 0)).any():
        log.warning("Gaze that is given to the model under `gaze:` is left out of the scores.")
    return Truth(step, np.where(given, -1, gaze), np.where(utterances == 1, regime, -1))


def score(result: xr.DataTree, truth: Truth) -> pd.DataFrame:
    """The rows of `scores.csv`. `baseline` is for everyone looking away, and convergence on the last lone speaker."""
    people, marginals = people_of(result), result["marginals"]
    own = np.broadcast_to(np.arange(len(people)), truth.gaze.shape)
    talking = result["observed_data"]["speaking"].to_numpy() == 1
    last_speaker = pd.Series(talking.argmax(axis=1)).where(talking.sum(axis=1) == 1).ffill().bfill().to_numpy()
    regimes = [marginals["regime_probability"].to_numpy().argmax(axis=1)[truth.step], last_speaker[truth.step]]
    gazes = [marginals["gaze"].to_numpy().argmax(axis=2)[truth.step], own]
    rows = []

    def add(measure: str, person: str, hits: list[np.ndarray], *classes: Bool[np.ndarray, "..."]) -> None:
        """The share of hits, averaged over the classes of instants."""
        if all(members.any() for members in classes):
            shares = [np.mean([hit[members].mean() for members in classes]) for hit in hits]
            rows.append((measure, person, *shares, sum(members.sum() for members in classes) * SPACING_S))

    hits, labelled, away = [gaze == truth.gaze for gaze in gazes], truth.gaze >= 0, truth.gaze == own
    add("gaze_accuracy", "", hits, labelled)
    add("gaze_balanced_accuracy", "", hits, away, labelled & ~away)
    add("gaze_errors_involving_away", "", [away | (gaze == own) for gaze in gazes], labelled & ~hits[0])
    for index, person in enumerate(people):
        add("gaze_accuracy", person, hits, labelled & (own == index))
    hits, labelled, dyad = (
        [regime == truth.regime for regime in regimes],
        truth.regime >= 0,
        truth.regime >= len(people),
    )
    add("regime_accuracy", "", hits, labelled)
    add("regime_balanced_accuracy", "", hits, dyad, labelled & ~dyad)
    return pd.DataFrame(rows, columns=["measure", "person", "value", "baseline", "labelled_s"]).round(4)
