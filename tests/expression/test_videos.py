import subprocess
import sys

import numpy as np
from clips import encode, picture, talking
from landmark_tables import openface, save

from shigusa.experiments.landmarks import extract_landmarks
from shigusa.experiments.rendering.scene import Head, render
from shigusa.features import ExpressionFeatures, Following
from shigusa.features.expression.extract import extract_windows
from shigusa.features.heads.track import track_heads
from shigusa.features.video import follow, isolation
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
    assert (windows.used.values.tolist(), windows.person.values[0]) == ([6, 0, 0], "café (1)")
    assert windows.video.values[0] == str((folder / "a.MP4").resolve())


def test_a_decoder_that_crashes_costs_one_file(tmp_path, caplog, monkeypatch):
    for number, name in enumerate(["a", "crash", "z"]):
        encode(tmp_path / f"{name}.mp4", talking()[number : number + 10])
    (tmp_path / "faulty.py").write_text(
        "import os\nfrom shigusa.features.video.follower import follow as sound\n"
        "def follow(path, *rest):\n    return os.kill(os.getpid(), 9) if path.stem == 'crash' else sound(path, *rest)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(isolation, "_idle", [])
    monkeypatch.setattr(follow, "call_apart", lambda _, *arguments: isolation.call_apart("faulty:follow", *arguments))
    assert list(extract_landmarks(tmp_path)) == ["a.nc", "z.nc"]
    assert "crash.mp4: the decoder crashed" in caplog.text


def test_a_meetings_video_is_followed_once_for_heads_and_everyones_landmarks(tmp_path, monkeypatch):
    heads = [
        [Head(n, x=x, smile=n * t / 12, mouth_opening=(1 - n) * t / 12) for n, x in enumerate((0.27, 0.73))]
        for t in range(12)
    ]
    video = encode(tmp_path / "wide.mp4", [picture(pair, (480, 240)) for pair in heads])
    centres = track_heads(video, 2)["centre"].sel(xy="x").mean("time")
    monkeypatch.setattr(follow, "call_apart", None)
    (tmp_path / "people.csv").write_text("file,person,face_number\nwide.mp4,left,1\nwide.mp4,right,2\n")
    found = extract_landmarks(tmp_path / "people.csv", features=ExpressionFeatures(following=Following(people=2)))
    places = [found[name]["landmarks"].sel(xy="x").mean() for name in ("wide.nc", "wide-2.nc")]
    np.testing.assert_allclose(places, centres, atol=10)


def test_landmark_files_need_no_video_or_plotting_library(tmp_path):
    code = (
        "import sys;"
        "from shigusa.features.expression.extract import extract_windows; extract_windows(sys.argv[1]);"
        "print(sorted({'av', 'cv2', 'dlib', 'matplotlib.figure'} & set(sys.modules)))"
    )
    path = save(tmp_path / "a.csv", openface())
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "[]"
