import numpy as np
import pytest

from shigusa.experiments.training.face_model import train_face_model
from shigusa.features.heads.geometry import Camera, Evidence, Pose, angles_of, linearise, rotation_of
from shigusa.features.heads.shape import face_model, fit_shape, pose_from_landmarks, surface_of

FACE = face_model()["mean"]


def test_signs_of_the_angles():
    nose, crown = np.array([0, 0, -1]), np.array([0, -1, 0])
    assert (rotation_of(20, 0, 0) @ nose)[0] > 0  # to the picture's right
    assert (rotation_of(0, 20, 0) @ nose)[1] < 0  # up
    assert (rotation_of(0, 0, 20) @ crown)[0] > 0  # clockwise
    np.testing.assert_allclose(angles_of(rotation_of(-70, 25, 40)), (-70, 25, 40))


def test_the_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    pose = Pose(rotation_of(30, -10, 15), np.array([10.0, -5, 60]))
    evidence = Evidence(FACE, rng.normal(size=(68, 2)), rng.normal(size=(68, 2, 2)))

    def errors_and_jacobian(pose):
        return linearise(FACE @ pose.rotation.T, pose.position, evidence)

    errors, jacobian = errors_and_jacobian(pose)
    numeric = [(errors - errors_and_jacobian(pose.moved(1e-6 * step))[0]) / 1e-6 for step in np.eye(6)]
    np.testing.assert_allclose(jacobian, np.stack(numeric, -1), atol=1e-5)


@pytest.mark.parametrize("x_cm", [-35, 0, 35])
def test_an_off_centre_face_keeps_its_angles(x_cm):
    pose = Pose(rotation_of(10, -8, 25), np.array([x_cm, 12.0, 70]))
    rays = pose.project(FACE)
    rays[48:54] += 0.1  # landmarks on a hand
    np.testing.assert_allclose(angles_of(pose_from_landmarks(FACE, rays).rotation), (10, -8, 25), atol=0.3)


def test_shifting_keeps_the_viewpoint():
    pose = Pose(rotation_of(40, 5, 0), np.array([0.0, 0, 70]))
    np.testing.assert_allclose(pose.shifted(np.array([0.2, -0.1])).viewpoint(), pose.viewpoint(), atol=3e-3)


def test_the_fitted_shape_moves_toward_the_persons():
    person = FACE + np.tensordot(np.random.default_rng(0).normal(size=12), face_model()["modes"], 1)
    views = np.array([Pose(rotation_of(yaw, 0, 0), np.array([0.0, 0, 70])).project(person) for yaw in (-15, 0, 15)])
    assert np.linalg.norm(fit_shape(views) - person) < 0.85 * np.linalg.norm(FACE - person)


def test_the_surface_passes_through_the_face_and_points_outward():
    surface = surface_of(FACE)
    assert np.linalg.norm(surface.points[:, None] - FACE[17:60], axis=-1).min(0).max() < 0.4
    assert (np.einsum("ni,ni->n", surface.points, surface.normals) > 0).all()


def test_the_field_of_view_spans_the_shorter_side():
    camera = Camera.of(1080, 1920, 90)
    np.testing.assert_allclose(camera.rays(np.array([1079.5, 959.5])), (1, 0))


def test_the_shipped_model_is_what_the_script_trains(shared):
    trained = train_face_model(shared / "data" / "frontalization" / "ict68.npz")
    for name in ("mean", "slack", "modes"):
        np.testing.assert_allclose(
            np.abs(trained[name]), np.abs(face_model()[name]), atol=1e-4
        )  # a mode's sign is free
