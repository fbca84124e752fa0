"""CPU seconds to read landmark files, and to get a video's landmarks before and after its heads are tracked.

python benchmarks/speed_reading.py
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from shigusa.features import ExpressionFeatures, video_landmarks
from shigusa.features.expression.recordings import find_recordings
from shigusa.features.expression.tracks import load_recordings
from shigusa.features.heads.track import track_heads

DATA = Path(__file__).parents[2] / "shared" / "data"


def cpu_s(work: Callable[[], object], before: Callable[[], object] = lambda: None) -> float:
    """The least of three repeats, each with an empty cache."""
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["SHIGUSA_CACHE"] = cache
            before()
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    clip = DATA / "grid/speakers/lbax4n.mpg"
    rows = {
        "192 OpenFace files": cpu_s(
            lambda: list(load_recordings(find_recordings(DATA / "ravdess"), ExpressionFeatures()))
        ),
        "landmarks of a 3 s clip": cpu_s(lambda: video_landmarks(clip)),
        "the same after its heads": cpu_s(lambda: video_landmarks(clip), before=lambda: track_heads(clip, 1)),
    }
    for name, seconds in rows.items():
        print(f"{name:28}{seconds:6.2f} CPU s")
