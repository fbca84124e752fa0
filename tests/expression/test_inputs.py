import numpy as np
import pytest
import xarray as xr
from landmark_tables import openface, save

from shigusa.experiments.landmarks import extract_landmarks
from shigusa.experiments.runs import open_run
from shigusa.features.errors import InputError
from shigusa.features.expression.extract import extract_windows
from shigusa.features.expression.recordings import find_recordings


@pytest.fixture
def corpus(tmp_path):
    root = tmp_path / "study (1), a=b"
    for seed, name in enumerate(["01/day 1/take.csv", "01/take.csv", "山田/take.CSV", "NA.csv"]):
        save(root / name, openface(seed=seed))
    return root


def manifest(corpus, text):
    path = corpus / "list.csv"
    path.write_text(text, encoding="utf-8")
    return path


def test_folders_name_people_and_strays_are_passed_over(corpus):
    for stray in (".DS_Store", "01/._take.csv", "notes.txt", "01/scores.csv", "01/run.json"):
        (corpus / stray).write_text("age,score\n1,2\n")
    for folder in ("old", "山田"):  # a run hides its own files, and not a person's
        with open_run(corpus / folder, "expressions", {}) as run:
            (run.files / "exemplars.mp4").write_text("?")
    (corpus / "01/again").symlink_to(corpus)
    windows = extract_windows(corpus)
    assert windows.recording_person.values.tolist() == ["01", "01", "NA", "山田"]
    assert windows.used.values.tolist() == [9] * 4


def test_a_video_beside_its_landmark_file_is_not_counted_twice(corpus):
    (corpus / "NA.MP4").touch()
    (recording,) = [recording for recording in find_recordings(corpus) if recording.person == "NA"]
    assert (recording.path.name, recording.video.name) == ("NA.csv", "NA.MP4")


def test_bad_files_cost_only_themselves(corpus, caplog):
    save(corpus / "empty.csv", openface().assign(success=0))
    save(corpus / "short.csv", openface(0.2))
    (corpus / "broken.nc").write_text("?")
    windows = extract_windows(corpus)
    errors = dict(zip(windows.recording_file.values, windows.error.values, strict=True))
    assert (
        "no face" in errors["empty.csv"] and "lasts 0.2 s" in errors["short.csv"] and "damaged" in errors["broken.nc"]
    )
    assert windows.sizes["window"] == 36
    assert caplog.text.count("Skipped") == 3


def test_manifest_cuts_parts_and_keeps_groups(corpus):
    text = "\ufeffSessions;;\r\n File ;PERSON;Start;End;Group\r\nNA.csv;no;0:00;0:01;a\r\n;;\r\n"
    windows = extract_windows(manifest(corpus, text + "NA.csv;01;1,5;;b\r\n01\\take.csv;01;;;b\r\ngone.mp4;x\r\n"))
    assert windows.used.values.tolist() == [3, 4, 9, 0]
    assert windows.start_s[3] == 1.5
    assert set(zip(windows.person.values, windows.group.values, strict=True)) == {("no", "a"), ("01", "b")}
    assert "gone.mp4 does not exist" in windows.error.values[3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,person\n", "lists no files"),
        ("file,who\nNA.csv,a\n", "no column named person"),
        ("file,person,Start time\nNA.csv,a,1\n", "rename the column start_time to start"),
        ("a,b\n1,2\n", "neither a manifest"),
        ("file,person\nNA.csv,\n", "line 2: person is empty"),
        ("file,person,start,end\nNA.csv,a,2,1\n", "line 2: start must be"),
        ("file,person,start,end\nNA.csv,a,0,2\nNA.csv,a,1,3\n", "lines 2 and 3"),
        ("file,person,face_number\na.mp4,a,1\na.mp4,b,\n", "lines 2 and 3"),
        ("file,person,face_number\na.mp4,a,0\n", "line 2: face_number counts"),
        ("file,person,start\nNA.csv,a,6:19:00\n", "nothing for the part that starts at 22740 s"),
    ],
)
def test_bad_manifests(corpus, text, message):
    with pytest.raises(InputError, match=message):
        extract_windows(manifest(corpus, text))


def test_labels_that_differ_only_in_spelling_are_one(corpus, caplog):
    rows = ["NA.csv,p1,Control,F", "01/take.csv,P1,control,f", "山田/take.CSV,p1,control,\uff26.", "a.mp4,p2,trained,"]
    found = find_recordings(manifest(corpus, "\n".join(["file,person,group,Sex", *rows])))
    assert [(r.person, r.group, *r.variables) for r in found] == [
        *[("p1", "control", ("sex", "F"))] * 3,
        ("p2", "trained", ("sex", "")),
    ]
    assert "Control is read as control" in caplog.text


def test_empty_folder_and_motionless_face(tmp_path):
    with pytest.raises(InputError, match="holds no videos or landmark files"):
        extract_windows(tmp_path)
    frame = openface()
    frame.iloc[:, 2:] = frame.iloc[0, 2:].to_numpy()
    with pytest.raises(InputError, match=r"still\.csv has no usable window.*9 frozen"):
        extract_windows(save(tmp_path / "still.csv", frame))


@pytest.mark.parametrize("shards", [1, 3, 5])
@pytest.mark.parametrize("listed", [False, True])
def test_landmarks_output_gives_the_same_windows(corpus, tmp_path, shards, listed):
    text = f'file,person,start,end,group\nNA.csv,=a,0,1,g\nNA.csv,b,1,,g\n"{corpus}/01/take.csv",b,,,\n'
    source = manifest(corpus, text + f'"../{corpus.name}/山田/take.CSV",c,,,\n') if listed else corpus
    names = [
        name
        for shard in range(shards)
        for name in extract_landmarks(source, shard=shard, shards=shards, output=tmp_path / "out" / str(shard))
    ]
    expected = (
        ["NA.nc", "take-2.nc", "take.nc"] if listed else ["01/day 1/take.nc", "01/take.nc", "NA.nc", "山田/take.nc"]
    )
    assert sorted(names) == expected
    compared = ["file", "person", "group", "start_s", "before", "after"]
    direct, stored = (
        windows[compared].sortby(["start_s", "file"]).drop_vars("window")
        for windows in map(extract_windows, (source, tmp_path / "out"))
    )
    xr.testing.assert_equal(stored, direct)


def test_real_corpus_is_nearly_all_clean(shared):
    windows = extract_windows(shared / "data/ravdess")
    assert windows.sizes["window"] + windows.left_out.sum() == 1986
    assert windows.sizes["window"] > 1900
    assert len(np.unique(windows.person)) == 12
