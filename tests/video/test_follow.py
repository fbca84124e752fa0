import copy

import dlib
import numpy as np
import pytest
from clips import SIZE, encode, picture, talking

from shigusa.experiments.rendering.scene import Head, Light, Patch
from shigusa.features.errors import InputError
from shigusa.features.video import follower
from shigusa.features.video.decode import Frame, frames
from shigusa.features.video.encode import write_video
from shigusa.features.video.landmarks import video_landmarks
from shigusa.features.video.settings import Following
from shigusa.features.video.sighting import FaceReader, load_predictor

WIDE = (640, 240)


def speaker(i, identity=0, **placing):
    return Head(identity, 8 * np.sin(i / 6), mouth_opening=0.3 + 0.3 * np.sin(i / 2), **placing)


def nose_x(result):
    return result["landmarks"].values[:, 28, 0]


def seen(result):
    return np.isfinite(nose_x(result))


def assert_matches_dlib_on_every_frame(path):
    detector, usual = dlib.get_frontal_face_detector(), []
    for frame in frames(path):
        image = np.ascontiguousarray(frame.image)
        usual.append([(point.x, point.y) for point in load_predictor()(image, detector(image, 0)[0]).parts()])
    usual, ours = np.array(usual), video_landmarks(path)["landmarks"].values
    assert (
        np.linalg.norm(ours - usual, axis=-1).mean() < 0.03 * np.linalg.norm(usual[:, 36] - usual[:, 45], axis=1).mean()
    )
    assert np.abs(np.diff(ours, 2, axis=0)).mean() < np.abs(np.diff(usual, 2, axis=0)).mean()


def test_following_matches_dlib_with_less_jitter(tmp_path):
    assert_matches_dlib_on_every_frame(encode(tmp_path / "a.mp4", talking()))


@pytest.mark.parametrize("name", ["clips/single_face.mp4", "grid/speakers/brbk7n.mpg"])
def test_following_matches_dlib_on_real_faces(shared, name):
    assert_matches_dlib_on_every_frame(shared / "data" / name)


def test_the_picture_is_rarely_searched_while_a_face_is_held(tmp_path, monkeypatch):
    scans, scan = [], follower.scan
    monkeypatch.setattr(follower, "scan", lambda *args, **kwargs: scans.append(1) or scan(*args, **kwargs))
    assert seen(video_landmarks(encode(tmp_path / "a.mp4", [*talking(), *talking()[::-1]] * 2))).all()
    assert 1 <= len(scans) <= 4


def test_a_face_that_enters_late_and_leaves(tmp_path):
    x = np.interp(np.arange(80), [10, 30, 50, 70], [-0.3, 0.5, 0.5, 1.3])
    result = video_landmarks(encode(tmp_path / "a.mp4", [picture([speaker(i, x=x[i])]) for i in range(80)]))
    assert seen(result)[np.abs(x - 0.5) < 0.3].all()
    assert not seen(result)[np.abs(x - 0.5) > 0.62].any()
    assert not result["cut"].any()
    assert result.attrs["notes"] == ""


def test_a_hidden_face_has_no_landmarks_and_returns(tmp_path):
    x = np.interp(np.arange(70), [5, 20, 40, 55], [-0.4, 0.5, 0.5, 1.4])
    pictures = [picture([speaker(i)], patches=[Patch(x[i], 0.45, 0.7, 0.8)]) for i in range(70)]
    found = seen(video_landmarks(encode(tmp_path / "a.mp4", pictures)))
    assert found[:8].all() and found[53:].all()
    assert not found[19:42].any()


@pytest.mark.parametrize(("size", "brightness"), [(0.13, 1.0), (0.5, 0.15)], ids=["small", "dark"])
def test_a_small_or_dark_face_is_followed(tmp_path, size, brightness):
    x = 0.3 + 0.002 * np.arange(15)
    pictures = [picture([Head(x=at, size=size)], (640, 480), light=Light(brightness=brightness)) for at in x]
    found = nose_x(video_landmarks(encode(tmp_path / "a.mp4", pictures)))
    assert np.abs(found - 640 * x).max() < 0.13 * size * 480  # the nose is nearer than the head's centre


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    heads = [[speaker(i, 0, x=0.25, size=0.5), speaker(i + 9, 1, x=0.75, size=0.6)] for i in range(20)]
    return encode(tmp_path_factory.mktemp("pair") / "a.mp4", [picture(both, WIDE) for both in heads])


@pytest.mark.parametrize(("face", "x"), [(None, 480), (1, 160), (2, 480)])
def test_one_of_two_people_is_followed_and_the_user_is_told(pair, face, x):
    result = video_landmarks(pair, Following(face=face))
    assert np.abs(nose_x(result) - x).max() < 50
    assert "Other faces are in view" in result.attrs["notes"]


def test_asking_for_a_face_that_is_not_there(pair):
    with pytest.raises(InputError, match=r"a\.mp4 shows 2 face\(s\), so there is no face 3"):
        video_landmarks(pair, Following(face=3))


def test_someone_who_passes_in_front_is_never_followed(tmp_path):
    x = np.linspace(-0.3, 1.3, 90)
    pictures = [picture([speaker(i, size=0.5), speaker(i, 1, x=x[i], size=0.62)], WIDE) for i in range(90)]
    result = video_landmarks(encode(tmp_path / "a.mp4", pictures))
    assert np.nanmax(np.abs(nose_x(result) - 320)) < 15
    assert seen(result)[np.abs(x - 0.5) > 0.2].all()
    assert not seen(result)[np.abs(x - 0.5) < 0.02].any()


def test_two_tracks_that_were_lost_at_one_place_are_resumed_once():
    still = Frame(0.0, talking()[0])
    state = follower._Follower(FaceReader(None), Following(), 1, *SIZE)
    state.step(0, still, False)
    (held,) = state.active
    state.lost, state.active = [copy.deepcopy(held), held], []
    state.lost[0].last = held.last._replace(place=held.place._replace(x=held.place.x + 0.49 * held.place.size))
    state.step(1, still._replace(time_s=0.04), False)
    assert len(state.active) == 1 and not state.lost


def test_a_photograph_loses_to_a_person(tmp_path):
    heads = [[Head(1, x=0.25, size=0.65), *[speaker(i, x=0.75, size=0.5)] * (i >= 10)] for i in range(60)]
    result = video_landmarks(encode(tmp_path / "a.mp4", [picture(both, WIDE) for both in heads]))
    np.testing.assert_array_equal(seen(result), np.arange(60) >= 10)
    assert np.nanmin(nose_x(result)) > 400


def test_a_cut_is_marked_and_the_person_is_found_again(tmp_path):
    other_shot = [picture([speaker(i, x=0.65, size=0.7)], light=Light(30, 0.8)) for i in range(15)]
    result = video_landmarks(encode(tmp_path / "a.mp4", [*talking(), *other_shot]))
    assert list(np.flatnonzero(result["cut"])) == [20]
    assert seen(result).all()


def test_a_cut_to_another_real_person_is_not_followed(tmp_path, shared):
    first, second = (
        [frame.image for frame in frames(shared / "data" / "grid" / "speakers" / name)]
        for name in ("brbk7n.mpg", "lrwp9a.mpg")  # the most alike of the ten
    )
    result = video_landmarks(write_video(tmp_path / "a.mp4", [*first[:30], *second[:25], *first[45:]]))
    assert list(np.flatnonzero(result["cut"])) == [30, 55]
    np.testing.assert_array_equal(~seen(result), (np.arange(85) >= 30) & (np.arange(85) < 55))
    assert "Other faces" in result.attrs["notes"]


def test_real_frames_without_a_face_have_no_landmarks(shared):
    result = video_landmarks(shared / "data" / "clips" / "face_noface.mov")
    np.testing.assert_array_equal(seen(result), np.arange(169) < 72)
    assert result["cut"][72]


def test_a_real_hand_over_the_face_is_noticed(shared):
    found = seen(video_landmarks(shared / "data" / "clips" / "WolfgangLanger_Pexels.mp4"))
    assert found[:55].all() and found[235:].all()
    assert found[92:222].mean() < 0.25


def test_no_face_names_the_file(tmp_path):
    with pytest.raises(InputError, match=r"No face was found in .*wall\.mp4"):
        video_landmarks(encode(tmp_path / "wall.mp4", [picture([], patches=[Patch(0.5, 0.5, 0.4, 0.5)])] * 10))


def test_a_wrong_predictor_is_named(tmp_path, pair):
    (tmp_path / "points.dat").write_text("not a predictor")
    with pytest.raises(InputError, match=r"points\.dat is missing or is not a dlib shape predictor"):
        video_landmarks(pair, Following(predictor=str(tmp_path / "points.dat")))
