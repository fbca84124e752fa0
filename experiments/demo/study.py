"""Simulated people for a study: faces that follow roles in the demo's meeting, and a questionnaire score."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...models.conversation.simulate import simulate_meeting
from .conversation import DURATION_S, PEOPLE
from .expressions import HABITS, MOVEMENTS, RATE, TABLE_S, perform, write_landmarks

# The share of episodes that goes to each movement: speakers open their mouths, addressees smile, the others blink.
SPEAKER, ADDRESSEE, SIDE = (0.6, 0.15, 0.15, 0.1), (0.1, 0.5, 0.2, 0.2), (0.1, 0.2, 0.2, 0.5)
VOLUNTEERS = [f"volunteer-{number}" for number in range(1, 8)]


def write_participants(folder: Path, sheet: Path, seed: int = 0) -> None:
    """Add the meeting's people and some volunteers to the recordings in `folder`, and write everyone's scores.

    Extraversion rises with how much a person smiles. Age goes with nothing.
    """
    rng, meeting = np.random.default_rng([seed, 1]), simulate_meeting(PEOPLE, DURATION_S, seed)
    steps = np.searchsorted(meeting["time"], np.arange(DURATION_S * RATE + 1) / RATE, side="right") - 1
    speaker, addressee = (meeting[name].to_numpy()[steps, None] for name in ("true_speaker", "true_addressee"))
    habits = {person: np.array(shares) for person, shares in HABITS.items()}
    for index, person in enumerate(PEOPLE):
        addressed = (addressee == index) | ((addressee == speaker) & (speaker >= 0))
        shares = np.where(speaker == index, SPEAKER, np.where(addressed, ADDRESSEE, SIDE))
        write_landmarks(folder / person, rng, {"meeting": perform(rng, shares, DURATION_S)})
        habits[person] = shares.mean(0)
    for person, smiling in zip(VOLUNTEERS, np.linspace(0.05, 0.65, len(VOLUNTEERS)), strict=True):
        habits[person] = np.insert((1 - smiling) * rng.dirichlet([8, 8, 8]), MOVEMENTS.index("smile"), smiling)
        write_landmarks(folder / person, rng, {take: perform(rng, habits[person], TABLE_S) for take in ("1", "2")})
    smiling = np.array([shares[MOVEMENTS.index("smile")] for shares in habits.values()])
    scores = {"extraversion": rng.normal(18 + 40 * smiling, 3).round(), "age": rng.integers(19, 60, len(habits))}
    pd.DataFrame(scores, pd.Index(list(habits), name="person")).astype(int).to_csv(sheet)
