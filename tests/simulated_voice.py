"""A babble of simulated syllables that a voice detector takes for speech."""

import numpy as np

RATE = 16_000
VOWELS = np.array([(730, 1090, 2440), (270, 2290, 3010), (300, 870, 2240), (530, 1840, 2480), (570, 840, 2410)])
CONTROL_RATE = 100


def babble(speaking, step_s, seed):
    """Sound while `speaking` (one value a step) is true, and the mouth's opening 100 times a second."""
    random = np.random.default_rng(seed)
    control = np.arange(round(len(speaking) * step_s * CONTROL_RATE)) / CONTROL_RATE
    onsets = np.cumsum(random.uniform(0.14, 0.3, 8 * int(control[-1]) + 16)) - 0.3
    syllable = np.interp(control, onsets, np.arange(len(onsets)))
    opening = np.abs(np.sin(np.pi * syllable)) * np.asarray(speaking)[(control / step_s + 1e-6).astype(int)]

    def glide(values):
        return np.interp(syllable, np.arange(len(onsets)) + 0.5, values)

    pitch = glide(random.uniform(100, 150) * np.exp(random.normal(0, 0.12, len(onsets))))
    formants = [glide(column) for column in VOWELS[random.integers(len(VOWELS), size=len(onsets))].T]
    formants[0] = 200 + (formants[0] - 200) * np.sqrt(opening)
    time = np.arange(round(len(speaking) * step_s * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(np.interp(time, control, pitch)) / RATE
    sound = np.zeros(len(time))
    for harmonic in range(1, 30):
        gain = opening**0.7 / harmonic
        for centre in [*formants, 3500]:
            gain = gain / np.abs(1 - (harmonic * pitch / centre) ** 2 + 1j * 110 * harmonic * pitch / centre**2)
        sound += np.interp(time, control, gain) * np.sin(harmonic * phase)
    return 0.3 * sound / max(np.abs(sound).max(), 1e-9), opening


def with_crosstalk(voices, gains_db, crosstalk_db=-12):
    """What each person's microphone hears, with noise."""
    voices = np.asarray(voices)
    heard = voices + 10 ** (crosstalk_db / 20) * (voices.sum(axis=0) - voices)
    return (heard + np.random.default_rng(0).normal(0, 3e-4, heard.shape)) * 10 ** (np.array(gains_db)[:, None] / 20)
