"""A scripted four-person meeting as video and sound. The script owes nothing to the conversation model."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from simulated_voice import CONTROL_RATE, RATE, babble, with_crosstalk

from shigusa.experiments.rendering.scene import Head, render
from shigusa.features.video.encode import write_video

PEOPLE = ["A", "B", "C", "D"]
FRAME_RATE, TURN_S = 10, 5
# Toward nobody, and then toward the right-hand neighbour, the person opposite and the left-hand neighbour.
YAW_DEG = np.array([-60, -30, 0, 30])


def script(turns, seed):
    """Each frame's gaze target, speech and yaw. Listeners look at the speaker, and now and then anyone looks away."""
    random, frames = np.random.default_rng(seed), turns * TURN_S * FRAME_RATE
    gaze, speaking = np.zeros((frames, 4), int), np.zeros((frames, 4), bool)
    speakers = np.concatenate([random.permutation(4) for _ in range(turns)])[:turns]
    for start, speaker in zip(range(0, frames, TURN_S * FRAME_RATE), speakers, strict=True):
        speaking[start + 3 : start + TURN_S * FRAME_RATE - 2, speaker] = True
        for person in range(4):
            first, second = (speaker + random.permutation([1, 2, 3])[:2]) % 4 if person == speaker else (speaker,) * 2
            gaze[start + random.integers(1, 6) * (start > 0) :, person] = first
            gaze[start + random.integers(20, 35) :, person] = person if random.random() < 0.2 else second
    yaw = gaussian_filter1d(YAW_DEG[(gaze - np.arange(4)) % 4].astype(float), 1.2, axis=0)
    yaw += random.uniform(-6, 6, 4) + gaussian_filter1d(random.normal(0, 10, yaw.shape), 8, axis=0)
    return gaze, speaking, yaw


def write_rendered_meeting(folder, turns=8, seed=0, wide_shot=False):
    """Write a video with its own microphone per person, or one wide shot with one track, and the true gaze."""
    gaze, speaking, yaw = script(turns, seed)
    frames = len(gaze)
    sounds, openings = zip(*(babble(speaking[:, p], 1 / FRAME_RATE, seed + p) for p in range(4)), strict=True)

    def head(person, frame, **place):
        opening = 0.8 * openings[person][frame * CONTROL_RATE // FRAME_RATE]
        return Head(seed + person, yaw[frame, person], mouth_opening=opening, **place)

    if wide_shot:
        pictures = (
            render([head(p, frame, x=(3.5 - p) / 4, size=0.7) for p in range(4)], (880, 220), field_of_view_deg=8)
            for frame in range(frames)
        )
        write_video(folder / "wide.mp4", pictures, FRAME_RATE, sound=(np.sum(sounds, axis=0), RATE))
        streams = "video: wide.mp4\nleft_to_right: [D, C, B, A]"
    else:
        for person, sound in enumerate(with_crosstalk(sounds, [0, -10, 3, -5])):
            pictures = (render([head(person, frame, size=0.7)], (240, 220)) for frame in range(frames))
            write_video(folder / f"{PEOPLE[person]}.mp4", pictures, FRAME_RATE, sound=(sound, RATE))
        streams = "video: {A: A.mp4, B: B.mp4, C: C.mp4, D: D.mp4}"
    rows = [
        (frame / FRAME_RATE, (frame + 1) / FRAME_RATE, PEOPLE[person], "away" if target == person else PEOPLE[target])
        for (frame, person), target in np.ndenumerate(gaze)
    ]
    pd.DataFrame(rows, columns=["start_s", "end_s", "person", "target"]).to_csv(folder / "truth.csv", index=False)
    (folder / "meeting.yaml").write_text(f"people: [A, B, C, D]\n{streams}\nlabels: {{gaze: truth.csv}}\n")
    return folder / "meeting.yaml"
