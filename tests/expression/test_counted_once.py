"""Every recording counts exactly once, or the run says why not."""

import shutil

import cv2
import numpy as np
import pytest
from clips import encode
from landmark_tables import openface, save, table, talking
from PIL import Image

from shigusa.experiments import extract_landmarks
from shigusa.features import ExpressionFeatures, InputError
from shigusa.features.expression import tracks
from shigusa.features.expression.recordings import find_recordings
from shigusa.features.expression.tracks import load_recordings
from shigusa.features.video.decode import frames


def counted(source):
    """The (person, file) of what counts, and the reasons for what does not."""
    loaded = list(load_recordings(find_recordings(source), ExpressionFeatures()))
    used = sorted((recording.person, recording.file) for recording, track in loaded if not isinstance(track, str))
    return used, [track for _, track in loaded if isinstance(track, str)]


def film(path, shade=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return encode(path, [np.full((32, 32), shade + 9 * n, np.uint8) for n in range(5)], **options)


@pytest.fixture
def study(tmp_path):
    for seed in range(3):
        save(tmp_path / f"study/p{seed}/a.csv", openface(seed=seed))
    return tmp_path / "study"


EVERYONE = [(f"p{number}", f"p{number}/a.csv") for number in range(3)]


def test_copies_links_and_conversions_count_once(study, caplog):
    shutil.copy(study / "p0/a.csv", study / "p0/a (1).csv")
    (study / "p1/link.csv").symlink_to(study / "p2/a.csv")
    save(study / "p2/saved again.csv", openface(seed=1), sep=";", decimal=",")
    times = np.arange(76) / 25
    smaller = talking(times, 0) / 2 + np.random.default_rng(0).normal(0, 0.02, (76, 68, 2))
    save(study / "p0/small.csv", table(smaller, timestamp=times))
    used, reasons = counted(study)
    assert used == EVERYONE and caplog.text.count("is a copy of") == 2
    assert len(reasons) == 2 and all("is the same recording as" in reason for reason in reasons)


def test_a_manifest_may_take_different_parts_from_two_copies(study):
    shutil.copy(study / "p0/a.csv", study / "b.csv")
    (study / "list.csv").write_text("file,person,start,end\np0/a.csv,a,0,1\nb.csv,a,1,2\nb.csv,b,2,\np0/a.csv,a,2.5,\n")
    assert counted(study / "list.csv")[0] == [("a", "b.csv"), ("a", "p0/a.csv"), ("b", "b.csv")]


@pytest.mark.parametrize(("home", "processed"), [("ann", "ann/processed"), ("", "processed"), ("ann", "processed")])
def test_openfaces_table_stands_for_the_video_its_copy_and_its_drawing(tmp_path, home, processed):
    video = film(tmp_path / home / "talk.mp4")
    shutil.copy(video, video.with_name("talk (1).mp4"))
    film(tmp_path / processed / "talk.avi")
    save(tmp_path / processed / "talk.csv", openface())
    (found,) = find_recordings(tmp_path)
    assert (found.person, found.path.name, found.video) == (home or "talk", "talk.csv", video)


def test_ffmpeg_decides_what_is_a_video(tmp_path):
    film(tmp_path / "a.mpg", codec="mpeg2video").rename(tmp_path / "MOV001.MOD")
    film(tmp_path / "b.mp4", 50).rename(tmp_path / "no suffix")
    for name in ("portrait.jpg", "logo.gif"):
        Image.new("RGB", (64, 64)).save(tmp_path / name)
    (tmp_path / "notes.nfo").write_text("a note\n" * 500)
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile MOV001.MOD\n")
    assert [recording.file for recording in find_recordings(tmp_path)] == ["MOV001.MOD", "no suffix"]


def test_two_trackers_are_refused_by_name(study):
    save(study / "p1/a.csv", openface(seed=1).assign(confidence=1))
    save(study / "p2/a.csv", openface(seed=2).assign(FaceScore=1))
    extract_landmarks(study, output=study.parent / "out")
    for source in (study, study.parent / "out"):
        with pytest.raises(InputError, match=r"p1/a\.\w+ from OpenFace and .*p2/a\.\w+ from py-feat"):
            counted(source)


def track(study, shards, only=None, **options):
    for shard in range(shards) if only is None else only:
        extract_landmarks(study, shard=shard, shards=shards, output=study.parent / f"out/{shard}", **options)
    return study.parent / "out"


def test_shards_of_an_earlier_split_are_left_out(study, caplog):
    track(study, 3)
    assert counted(track(study, 2, overwrite=True)) == (EVERYONE, [])
    assert "out/2, which is from an earlier tracking" in caplog.text


def test_a_missing_failed_or_outdated_shard_is_refused(study, monkeypatch):
    with pytest.raises(InputError, match=r"shard 1 of 3 is missing.*shard=1 shards=3"):
        counted(track(study, 3, [0, 2]))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(tracks, "read_landmarks", lambda *_: 1 / 0)
        track(study, 3, [1])
    with pytest.raises(InputError, match=r"shard 1 of 3 did not finish in .*out/1"):
        counted(study.parent / "out")
    assert counted(track(study, 3, [1])) == (EVERYONE, [])
    save(study / "p0/0.csv", openface(seed=7))
    with pytest.raises(InputError, match=r"shard 1 of 3 is missing, or .* of other files"):
        counted(track(study, 3, [0], overwrite=True))


def test_a_file_that_its_shard_could_not_use_is_accounted_for(study):
    save(study / "p1/a.csv", openface().assign(success=0))
    used, (reason,) = counted(track(study, 3))
    assert used == EVERYONE[::2] and "p1/a.csv: no face" in reason


def test_landmarks_kept_inside_the_study_can_be_made_again_and_count_once(study):
    for _ in range(2):
        for shard in range(2):
            extract_landmarks(study, shard=shard, shards=2, output=study / f"tracked/{shard}", overwrite=True)
    assert counted(study)[0] == EVERYONE


def test_a_real_video_and_its_smaller_conversion_count_once(shared, tmp_path):
    (tmp_path / "ann").mkdir()
    first, second = sorted((shared / "data/grid/s1").iterdir())[:2]
    shutil.copy(first, tmp_path / "ann/a.mpg")
    shutil.copy(second, tmp_path / "ann/b.mpg")
    encode(tmp_path / "ann/small.mp4", [cv2.resize(f.image, (270, 216)) for f in frames(first)], options={"crf": "26"})
    used, (reason,) = counted(tmp_path)
    assert used == [("ann", "ann/a.mpg"), ("ann", "ann/b.mpg")] and "small.mp4 is the same recording as" in reason


def test_no_real_take_passes_for_another(shared):
    used, reasons = counted(shared / "data/ravdess")
    assert (len(used), reasons) == (191, [])  # two of actor 7's files are one
