"""Who speaks, from one microphone per person, each of which also hears the others.

The microphones' gains are unknown. The difference in level between two of them is highest while the first one's wearer
speaks and lowest while the second's does, so the middle of its range is their difference in gain and half of the range
is their separation. If one wearer never speaks the estimate errs by half the separation, which changes no winner.
"""

from itertools import permutations

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from .settings import SILENT_DB

type Levels = Float[np.ndarray, "frame microphone"]
type Mask = Bool[np.ndarray, "frame microphone"]

SMOOTHING_FRAMES = 7
# Cross-talk arrives late and rings on, so it is predicted from the speaker's loudest frame nearby.
ECHO_FRAMES = 5
NOISE_PERCENTILE = 5
RANGE_PERCENTILES = (2, 98)
MIN_FRAMES = 10
MIN_SEPARATION_DB = 3.0
# The share of the separation by which a wearer is at least louder on their own microphone than on the quietest.
OWN_LEAD = 0.55


def separation_db(level_db: Levels, voiced: Mask) -> float:
    """How much louder a voice is on its own microphone than on another, for the best-separated pair."""
    return _balance(_power_db(level_db), voiced)[1]


def own_speech(level_db: Levels, voiced: Mask, overlap_margin_db: float, people: int) -> Mask:
    """The voiced frames in which each microphone hears its own wearer. Levels are NaN outside a recording."""
    power_db = _power_db(level_db)
    gain_db, separation = _balance(power_db, voiced)
    # With no separation there was one speaker throughout, and only the levels as recorded can say who.
    balanced = np.where(voiced, power_db - gain_db * (separation >= MIN_SEPARATION_DB), -np.inf)
    first = balanced.argmax(axis=1)
    leads = voiced & (first[:, None] == np.arange(voiced.shape[1]))
    # Someone with no working microphone is about equally loud on all the others.
    working = power_db > SILENT_DB + 1
    lead_db = balanced.max(axis=1) - np.min(power_db - gain_db, axis=1, where=working, initial=np.inf)
    if MIN_SEPARATION_DB <= separation < np.inf:
        stranger = (working.sum(axis=1) < people) & (working.sum(axis=1) > 1) & (lead_db < OWN_LEAD * separation)
        leads, voiced = leads & ~stranger[:, None], voiced & ~stranger[:, None]
    power = 10 ** (power_db / 10)
    coupling = _coupling(power_db, leads)
    # Undoing the mixing gives each voice's own power, and from that the cross-talk that each microphone should hear.
    voices = np.maximum(power @ np.linalg.pinv(np.eye(len(coupling)) + coupling), 0)
    expected = maximum_filter1d(voices, ECHO_FRAMES, axis=0) @ coupling
    speaks = leads.sum(axis=0) >= MIN_FRAMES
    return leads | (voiced & speaks & (power > expected * 10 ** (overlap_margin_db / 10)))


def _coupling(power_db: Levels, leads: Mask) -> Float[np.ndarray, "speaker microphone"]:
    """The power of each voice on each other microphone, relative to its own."""
    coupling = np.zeros((leads.shape[1],) * 2)
    for speaker, other in permutations(range(leads.shape[1]), 2):
        if (frames := leads[:, speaker] & (power_db[:, other] > SILENT_DB + 1)).sum() >= MIN_FRAMES:
            coupling[speaker, other] = 10 ** (np.median(power_db[frames, other] - power_db[frames, speaker]) / 10)
    return coupling


def _power_db(level_db: Levels) -> Levels:
    """The smoothed power above each microphone's noise."""
    floor = 10 ** (SILENT_DB / 10)
    power = np.maximum(
        uniform_filter1d(np.nan_to_num(10 ** (level_db.astype(float) / 10)), SMOOTHING_FRAMES, axis=0), 0
    )
    for column, levels in zip(power.T, level_db.T, strict=True):
        if (sounding := levels > SILENT_DB + 1).any():
            noise = 10 ** (np.percentile(levels[sounding], NOISE_PERCENTILE) / 10)
            column[:] = np.where(sounding, np.maximum(column - noise, noise / 2), 0)
    return 10 * np.log10(np.maximum(power, floor))


def _balance(power_db: Levels, voiced: Mask) -> tuple[Float[np.ndarray, " microphone"], float]:
    """Each microphone's gain relative to the others, and the largest separation of a pair."""
    count = voiced.shape[1]
    hearing = np.flatnonzero(voiced.sum(axis=0) >= MIN_FRAMES)
    loud = np.zeros_like(voiced)
    for one in hearing:
        loud[:, one] = voiced[:, one] & (power_db[:, one] >= np.percentile(power_db[voiced[:, one], one], 30))
    working = power_db > SILENT_DB + 1
    middle, separations = np.zeros((count, count)), []
    for index, one in enumerate(hearing):
        for other in hearing[:index]:
            frames = (loud[:, one] | loud[:, other]) & working[:, one] & working[:, other]
            if frames.sum() >= MIN_FRAMES:
                low, high = np.percentile(power_db[frames, one] - power_db[frames, other], RANGE_PERCENTILES)
                middle[one, other], middle[other, one] = (low + high) / 2, -(low + high) / 2
                separations.append((high - low) / 2)
    # Microphones that never hear a voice at the same moment, or are gated while another does, have no cross-talk.
    separation = max(separations, default=np.inf) if (voiced.sum(axis=1) > 1).any() else np.inf
    return middle.sum(axis=1) / max(len(hearing), 1), separation
