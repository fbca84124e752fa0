"""Studies with planted effects, simulated window by window and not from the study's model.

People, recordings and people's own effects vary by Dirichlet draws, and a movement lasts for several windows.
"""

import numpy as np

from shigusa.inference.study.design import Design, Outcomes, Term

USUAL = np.array([0.3, 0.25, 0.15, 0.12, 0.1, 0.08])
NAMES = [f"movement {number}" for number in range(len(USUAL))]
HALF = np.sqrt(0.5)


def outcomes_of(rng, shares, windows):
    """Draw each row's windows from its shares. Each window repeats the one before with probability 0.3."""
    counts = []
    for share, count in zip(shares, windows, strict=True):
        drawn = rng.choice(len(share), count, p=share)
        kept = np.maximum.accumulate(np.where(rng.random(count) < 0.3, 0, np.arange(count)))
        counts.append(np.bincount(drawn[kept], minlength=len(share)))
    values = np.array(counts) / np.asarray(windows)[:, None]
    mean = values.mean(0)
    return Outcomes(NAMES, values, mean * (1 - mean) / np.asarray(windows)[:, None], np.ones(len(NAMES), bool))


def planted(kind, rng, people=24, size=1.0):
    """A study of a `group`, a `score` or a `role`, and the true coefficients in shares: (column, outcome).

    At size 1, two movements differ by 10 points between the groups, 4 points for an SD, or 10 points between roles.
    """
    person = np.repeat(np.arange(people), 6 if kind == "role" else 2)
    recording = np.arange(len(person)) // (3 if kind == "role" else 1)
    windows = rng.integers(30, 150, len(person))
    if kind == "group":
        columns = np.where(person % 2, HALF, -HALF)[:, None]
        truth = size * HALF * np.array([[0.1, 0, -0.1, 0, 0, 0]])
    elif kind == "score":
        score = rng.uniform(size=people)
        columns = ((score - score.mean()) / score.std())[person, None]
        truth = size * np.array([[0, 0.04, -0.04, 0, 0, 0]])
    else:
        coding = np.array([[HALF, 6**-0.5], [-HALF, 6**-0.5], [0, -2 * 6**-0.5]])
        role = np.arange(len(person)) % 3
        columns, windows = coding[role], np.maximum(windows // np.array([2, 1, 4])[role], 1)
        truth = size * coding.T @ np.array([[0.1, -0.1, 0, 0, 0, 0], [0] * 6, [0, 0, 0, 0.03, -0.03, 0]])
    # A mixture of a habit and a condition, so that a change in the condition moves the mean share by a known amount.
    habit = 0.7 * rng.dirichlet(10 * USUAL, people)[person] + 0.3 * rng.dirichlet(10 * USUAL, len(person))[recording]
    expected = np.maximum(USUAL + columns @ truth / 0.6, 1e-3)
    cell = np.unique(np.column_stack([person, columns]), axis=0, return_inverse=True, return_index=True)
    own = np.array([rng.dirichlet(60 * expected[row]) for row in cell[1]])[cell[2].ravel()]
    design = Design([Term((kind,), columns)], person, recording)
    return outcomes_of(rng, 0.4 * habit + 0.6 * own, windows), design, truth
