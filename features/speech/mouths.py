"""Who speaks, from one shared sound track and each person's mouth.

A speaker's lips move more than they do at rest, and they open as the sound grows louder. Each stretch of voice goes to
the people who best show both, with a cost for each change of speaker inside it.
"""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import gaussian_filter1d

from .runs import runs, tidied
from .settings import FRAME_S, SpeechDetection

type Series = Float[np.ndarray, "frame person"]

# Syllables come 2 to 7 times a second: faster change is tracking noise, and slower is a smile or an open mouth.
FAST_S, SLOW_S = 0.03, 0.15
WINDOW_S = 0.25
# Lip movement, in face widths, that counts as speaking however steady the landmarks are otherwise.
MIN_MOVEMENT = 0.003
REST_PERCENTILE, REST_FACTOR = 25, 2.0
SYNCHRONY_WEIGHT = 1.5
SWITCH_COST = 0.4 / FRAME_S
_BREATH_S = 0.3  # within a shorter pause, a change of speaker has its cost


def turns(
    voiced: Bool[np.ndarray, " frame"],
    level_db: Float[np.ndarray, " frame"],
    opening: Series,
    settings: SpeechDetection,
) -> Series:
    """`attribute`, tidied. Longer pauses are bridged only once the speakers are known, so no two turns are joined."""
    stretches = settings.model_copy(update={"min_pause_s": min(settings.min_pause_s, _BREATH_S), "padding_s": 0})
    speaking = attribute(tidied(voiced, stretches), level_db, opening)
    sure, possible = (np.stack([tidied(own, settings) for own in m.T], 1) for m in (speaking == 1, speaking != 0))
    return np.where(sure, 1, np.where(possible, np.nan, 0))


def attribute(voiced: Bool[np.ndarray, " frame"], level_db: Float[np.ndarray, " frame"], opening: Series) -> Series:
    """1 for the speaker and 0 for the others, or NaN for people with hidden mouths when it could be any of them.

    `opening` is the gap between the lips in face widths, NaN where it is not seen.
    """
    evidence = _evidence(voiced, level_db, opening)
    hidden = np.isnan(evidence)
    speaking = np.zeros(opening.shape)
    for start, end in runs(voiced):
        # A hidden mouth scores 0, so it wins exactly when every visible mouth is still.
        path = _best_path(np.nan_to_num(evidence[start:end]))
        for person in np.unique(path):
            for first, last in start + runs(path == person):
                unseen = hidden[first:last].mean(axis=0) > 0.8
                if unseen[person] and unseen.sum() > 1:
                    speaking[first:last, unseen] = np.nan
                else:
                    speaking[first:last, person] = 1
    return speaking


def _evidence(voiced: Bool[np.ndarray, " frame"], level_db: Float[np.ndarray, " frame"], opening: Series) -> Series:
    """Above 0 where a mouth looks like speaking, below 0 where it looks at rest."""
    lips = _syllabic(opening)
    sound = _syllabic(np.maximum(level_db, np.nanpercentile(level_db, 99) - 35)[:, None])
    movement = np.sqrt(_smoothed(lips**2, WINDOW_S))
    thresholds = []
    for column in movement.T:
        seen = np.isfinite(column)
        rest = [np.percentile(column[part], REST_PERCENTILE) for part in (seen, seen & ~voiced) if part.any()]
        thresholds.append(max(MIN_MOVEMENT, REST_FACTOR * min(rest, default=0)))
    moving = np.clip(np.log(np.maximum(movement / thresholds, 1e-3)), -1, 1)
    lip_power, sound_power, product = (_smoothed(x, 2 * WINDOW_S) for x in (lips**2, sound**2, lips * sound))
    synchrony = product / np.sqrt((lip_power + np.square(thresholds)) * (sound_power + 1))
    return moving + SYNCHRONY_WEIGHT * np.nan_to_num(synchrony)


def _syllabic(series: Series) -> Series:
    return np.where(np.isfinite(series), _smoothed(series, FAST_S) - _smoothed(series, SLOW_S), np.nan)


def _smoothed(series: Series, sd_s: float) -> Series:
    """A Gaussian average of the values that are there, and NaN where most are not."""
    weight = gaussian_filter1d(np.isfinite(series).astype(float), sd_s / FRAME_S, axis=0)
    return gaussian_filter1d(np.nan_to_num(series), sd_s / FRAME_S, axis=0) / np.where(weight > 0.3, weight, np.nan)


def _best_path(evidence: Series) -> Int[np.ndarray, " frame"]:
    """Viterbi's path through the people."""
    scores = np.empty_like(evidence)
    score = np.zeros(evidence.shape[1])
    for frame, row in enumerate(evidence):
        scores[frame] = score = np.maximum(score, score.max() - SWITCH_COST) + row
    path = scores.argmax(axis=1)
    switch = scores < scores.max(axis=1, keepdims=True) - SWITCH_COST
    for frame in range(len(path) - 2, -1, -1):
        if not switch[frame, path[frame + 1]]:
            path[frame] = path[frame + 1]
    return path
