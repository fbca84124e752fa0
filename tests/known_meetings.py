"""Meetings whose every state is known, as results that need no sampler."""

import numpy as np
import pandas as pd
import xarray as xr

from shigusa.experiments.conversation.results import table_group
from shigusa.features.meeting import grid

STEP_S = 0.5


def known_result(speech, gaze, speaker=None, addressee=None):
    """The result for exact `speech` (start_s, end_s, who) and indices by step. Gaze of -1 is unseen."""
    (steps, count), people = gaze.shape, list("ABCDEFGH")[: gaze.shape[1]]
    edges, by_person = STEP_S * np.arange(steps + 1), ("time", "person")
    speaking = np.transpose([grid.covered(speech[speech.who == who], edges) >= 0.5 for who in range(count)])
    looks, addressing = np.eye(count)[gaze] * (gaze >= 0)[..., None], np.zeros((steps, count, count))
    if speaker is not None:
        addressing[np.arange(steps), speaker, addressee] = speaker >= 0
    at_people = looks * (1 - np.eye(count))
    totals = {
        "addressing_s": (("speaker", "addressee"), STEP_S * addressing.sum(0)),
        "gaze_share": (("person", "target"), looks.mean(0)),
        "attention": (("speaker", "viewer"), (at_people * speaking[:, None]).mean(0).T),
        "mutual_gaze_s": (("person", "target"), STEP_S * (at_people * at_people.mT).sum(0)),
    }
    coords = {"time": edges[:-1], "person": people}
    observed = {"speaking": speaking.astype(float), "gaze": gaze, "yaw_deg": np.full(gaze.shape, np.nan)}
    marginals = {"gaze": ((*by_person, "target"), looks), "addressing": (("time", "speaker", "addressee"), addressing)}
    result = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(totals).expand_dims(chain=1, draw=1),
            "observed_data": xr.Dataset({name: (by_person, array) for name, array in observed.items()}, coords),
            "marginals": xr.Dataset(marginals, coords),
            "turns": table_group(speech),
        }
    )
    result.attrs["step_s"] = STEP_S
    return result


def bouts(duration_s, count, seed):
    """A simulated meeting of people with fixed habits, in turns and looks of log-normal length.

    The habits depend on `count` alone, so that every seed shows the same people. Nothing in it is Markov by step.
    """
    habits, random = np.random.default_rng(count), np.random.default_rng(seed)
    talkative, to_one = habits.dirichlet(np.full(count, 4.0)), habits.uniform(0.15, 0.6, count)
    turn_s, attentive = habits.uniform(3, 8, count), habits.uniform(0.3, 0.8, (count, 2))
    steps = round(duration_s / STEP_S)
    speaker, addressee, gaze = np.full(steps, -1), np.full(steps, -1), np.zeros((steps, count), int)

    def another(than):
        weights = talkative * (np.arange(count) != than)
        return random.choice(count, p=weights / weights.sum())

    rows, now, who = [], -60.0, 0
    while now < duration_s:
        who = another(who)
        end = now + 1.2 + turn_s[who] * random.lognormal(-0.3, 1.0)
        span = slice(max(round(now / STEP_S), 0), max(round(end / STEP_S), 0))
        speaker[span], addressee[span] = who, another(who) if count > 2 and random.random() < to_one[who] else who
        rows.append((max(now, 0), min(end, duration_s), who))
        now = end + random.lognormal(-0.2, 0.6) - 0.6
    for viewer in range(count):
        step = 0
        while step < steps:
            talker, length = speaker[step], 1 + int(random.lognormal(1.0, 1.1))
            target = talker if talker not in (viewer, -1) and random.random() < 0.8 else another(viewer)
            gaze[step : step + length, viewer] = (
                target if random.random() < attentive[viewer, int(talker == viewer)] else viewer
            )
            step += length
    speech = pd.DataFrame(rows, columns=["start_s", "end_s", "who"]).query("end_s > start_s")
    return known_result(speech, gaze, speaker, addressee)
