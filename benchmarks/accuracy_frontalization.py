"""Compare the shipped frontalization weights with Vonikakis & Winkler's, and with alignment alone.

    python benchmarks/accuracy_frontalization.py DATA

DATA holds frontalization/, clips/ and ravdess/. Each method's output is scaled to a face of radius 1, so that none
gains by making the face smaller.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from shigusa.experiments.rendering.scene import Head, render
from shigusa.experiments.training.frontalization import FaceModel, photograph
from shigusa.features.expression.frontalization import align, frontalize, head_pose, load_weights
from shigusa.features.expression.landmark_files import read_landmarks
from shigusa.features.expression.lfm import fem, lfm_pairs
from shigusa.features.expression.settings import ExpressionFeatures
from shigusa.features.video.encode import write_video
from shigusa.features.video.landmarks import video_landmarks
from shigusa.features.video.settings import Following

type Case = tuple[str, np.ndarray, np.ndarray, bool]
"""A name, landmarks before and after, and whether the change between them is an expression."""


def model_faces(data: Path) -> Iterator[Case]:
    """New random faces from the model that the shipped weights were trained on."""
    model, rng, count = FaceModel.load(data / "frontalization/ict68.npz"), np.random.default_rng(1), 500
    people, yaw, pitch = model.people(rng, count), rng.uniform(-30, 30, count), rng.uniform(-20, 20, count)
    front = photograph(people, 0, 0, 100)
    yield "model faces: yaw to 30, points fixed to the skin", front, photograph(people, yaw, 0, 100), False
    yield "model faces: yaw to 30, jaw points on the outline", front, photograph(people, yaw, 0, 100, 1), False
    yield "model faces: pitch to 20", front, photograph(people, 0, pitch, 100), False
    yield "model faces: expression", front, photograph(people + model.expressions(rng, count), 0, 0, 100), True


def rendered_heads() -> Iterator[Case]:
    """Video of heads that neither set of weights has seen, through dlib."""
    ramp = np.linspace(0, 1, 13)
    changes = {
        "yaw to 30": [("yaw_deg", -30), ("yaw_deg", 30)],
        "expression": [("mouth_opening", 1), ("smile", 1), ("brow_raise", 1)],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, ends in changes.items():
            tracks = []
            for identity, (field, end) in product(range(5), ends):
                pictures = (render([Head(identity)._replace(**{field: end * share})], (360, 360)) for share in ramp)
                tracks.append(video_landmarks(write_video(Path(folder) / "head.mp4", pictures))["landmarks"].to_numpy())
            after = np.concatenate([track[4:] for track in tracks])
            before = np.repeat([track[0] for track in tracks], len(ramp) - 4, axis=0)
            yield f"rendered video: {name}", before, after, name == "expression"


def real_faces(data: Path) -> Iterator[Case]:
    """Two people who turn their heads with still faces, and actors who speak with still heads."""
    clip = data / "clips/head-pose-face-detection-female-and-male.gif"
    tracks = [video_landmarks(clip, Following(face=face))["landmarks"].to_numpy() for face in (1, 2)]
    pairs = []
    for track in tracks:
        track = track[np.isfinite(track).all(axis=(1, 2))]
        pose = head_pose(align(track).shapes)
        frontal = np.linalg.norm(pose - [0, np.median(pose[:, 1])], axis=1).argmin()
        turn = np.linalg.norm(pose - pose[frontal], axis=1)
        turned = track[(turn > 5) & (turn <= 30)]
        pairs.append((np.broadcast_to(track[frontal], turned.shape), turned))
    before, after = map(np.concatenate, zip(*pairs, strict=True))
    yield "real clip: head turned 5 to 30", before, after, False

    files = sorted((data / "ravdess").glob("*/*.csv"))
    tracks = [read_landmarks(file, ExpressionFeatures()).landmarks[::10] for file in files]
    before, after = (np.concatenate([track[part] for track in tracks]) for part in (slice(-1), slice(1, None)))
    still = np.abs(head_pose(align(after).shapes) - head_pose(align(before).shapes)).max(axis=1) < 0.5
    yield "real speech: head still within 0.5", before[still], after[still], True


def compare(cases: Iterator[Case], published: np.ndarray) -> pd.DataFrame:
    """Mean FEM by method. For expressions, also the mean cosine between its LFM and that of the aligned points."""
    rows = {}
    for name, before, after, is_expression in cases:
        seen = np.isfinite(before + after).all(axis=(1, 2))
        aligned = [align(shapes[seen].astype(float)).shapes for shapes in (before, after)]
        reference = lfm_pairs(*aligned)
        rows[name] = row = {"pairs": seen.sum(), "aligned": fem(*aligned).mean()}
        for method, weights in [("published", published), ("shipped", load_weights())]:
            frontal = [frontalize(shapes, weights) for shapes in aligned]
            row[method] = fem(*frontal).mean() / align(frontal[0]).radius.mean()
            if is_expression:
                found = lfm_pairs(*frontal)
                lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(reference, axis=1)
                row[f"{method} cosine"] = np.mean((found * reference).sum(axis=1)[lengths > 0] / lengths[lengths > 0])
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    weights = load_weights(folder / "frontalization/published_weights.npy")
    parts = [compare(cases, weights) for cases in (model_faces(folder), rendered_heads(), real_faces(folder))]
    print(pd.concat(parts).to_string(float_format="%.2f", na_rep=""))
