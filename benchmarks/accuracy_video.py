"""Followed landmarks beside dlib run on every frame, on real video.

python benchmarks/accuracy_video.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from usual_loop import usual_landmarks

from shigusa.features.video.landmarks import video_landmarks

CLIPS = ["02-01-04-01-02-01-01.mp4", "WolfgangLanger_Pexels.mp4", "single_face.mp4", "face_noface.mov", "eat.mkv"]


def compare(path: Path) -> dict:
    """Distances are percentages of the distance between the outer eye corners. Jitter is the second difference."""
    ours = video_landmarks(path)["landmarks"].values
    usual = np.array(list(usual_landmarks(path, upsample=int(path.stem == "eat"))))[: len(ours)]
    has_ours, has_usual = (np.isfinite(points[:, 0, 0]) for points in (ours, usual))
    eyes = np.where(has_ours, np.linalg.norm(usual[:, 36] - usual[:, 45], axis=-1), np.nan) / 100

    def jitter(points: np.ndarray) -> float:
        shared = np.where(np.isfinite(eyes)[:, None, None], points, np.nan)
        return float(np.nanmean(np.linalg.norm(np.diff(shared, 2, axis=0), axis=-1).mean(1) / eyes[1:-1]))

    return {
        "clip": path.name,
        "distance": np.nanmean(np.linalg.norm(ours - usual, axis=-1).mean(1) / eyes),
        "jitter": jitter(ours),
        "dlib's jitter": jitter(usual),
        "frames": len(ours),
        "only ours": (has_ours & ~has_usual).sum(),
        "only dlib": (has_usual & ~has_ours).sum(),
    }


if __name__ == "__main__":
    data = Path(sys.argv[1])
    paths = [*(data / "clips" / name for name in CLIPS), *sorted((data / "grid" / "speakers").glob("*.mpg"))]
    table = pd.DataFrame(map(compare, paths)).set_index("clip")
    print(table.round(2).to_string(), table.iloc[:, :3].mean().round(2).to_string(), sep="\n\n")
