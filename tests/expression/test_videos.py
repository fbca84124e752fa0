import subprocess
import sys

import numpy as np
from landmark_tables import openface, save

from shigusa.experiments.landmarks import extract_landmarks
from shigusa.experiments.rendering.scene import Head, render
from shigusa.features.expression.extract import extract_windows
from shigusa.features.video.encode import write_video


def test_bad_videos_cost_only_themselves_and_the_output_remembers_the_video(tmp_path, caplog):
    folder = tmp_path / "in/café (1)"
    folder.mkdir(parents=True)
    write_video(folder / "a.MP4", (render([Head(smile=smile)], (240, 240)) for smile in np.linspace(0, 1, 21)), 10)
    write_video(folder / "wall.mp4", [render([], (240, 240))] * 5)
    (folder / "broken.mov").write_bytes(b"not a video")
    found = extract_landmarks(tmp_path / "in", output=tmp_path / "out")
    assert list(found) == ["café (1)/a.nc"]
    assert "wall.mp4" in caplog.text and "broken.mov" in caplog.text
    windows = extract_windows(tmp_path / "out")
    assert (windows.used.item(), windows.person.values[0]) == (6, "café (1)")
    assert windows.video.item() == str((folder / "a.MP4").resolve())


def test_landmark_files_need_no_video_or_plotting_library(tmp_path):
    code = (
        "import sys, shigusa.experiments.reports.expressions;"
        "from shigusa.features.expression.extract import extract_windows; extract_windows(sys.argv[1]);"
        "print(sorted({'av', 'cv2', 'dlib', 'matplotlib.figure'} & set(sys.modules)))"
    )
    path = save(tmp_path / "a.csv", openface())
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "[]"
