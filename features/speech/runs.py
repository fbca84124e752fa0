"""Runs of frames: from probabilities to stretches of speech."""

import numpy as np
from jaxtyping import Bool, Float, Int

from .settings import FRAME_S, SpeechDetection

RELEASE = 0.5


def runs(mask: Bool[np.ndarray, " frame"]) -> Int[np.ndarray, "run 2"]:
    """The first frame of each run of True, and the frame after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def voiced(voice: Float[np.ndarray, " frame"], threshold: float) -> Bool[np.ndarray, " frame"]:
    """The stretches above a share of the threshold that reach the threshold itself somewhere."""
    mask = voice > RELEASE * threshold
    for start, end in runs(mask):
        mask[start:end] = voice[start:end].max() >= threshold
    return mask


def tidied(mask: Bool[np.ndarray, " frame"], settings: SpeechDetection) -> Bool[np.ndarray, " frame"]:
    """The mask with its short pauses bridged, then its short turns dropped and the others padded."""
    mask = mask.copy()
    for start, end in runs(~mask):
        mask[start:end] = start > 0 and end < len(mask) and (end - start) * FRAME_S < settings.min_pause_s
    turns, padding = np.zeros_like(mask), round(settings.padding_s / FRAME_S)
    for start, end in runs(mask):
        if (end - start) * FRAME_S >= settings.min_turn_s:
            turns[max(start - padding, 0) : end + padding] = True
    return turns
