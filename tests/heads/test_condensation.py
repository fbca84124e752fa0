"""The paper's tracker, rule by rule and as a whole."""

import jax
import jax.numpy as jnp
import numpy as np
from clips import encode, picture

from shigusa.experiments.rendering.scene import Head, Patch
from shigusa.experiments.rendering.trials import agreement
from shigusa.features.heads.condensation import Particles, Picture, matching_error, predict, project, step
from shigusa.features.heads.geometry import rotation_of
from shigusa.features.heads.settings import HeadTracking
from shigusa.features.heads.sparse_template import DEPTH_OFFSET_CM, Templates
from shigusa.features.heads.track import track_heads

RNG = np.random.default_rng(0)


def test_scale_and_template_switch_at_the_papers_rates():
    count = 100_000
    start = Particles(jnp.ones((count, 6)), jnp.ones(count, int))
    pose, template = predict(jax.random.key(0), start, 3)
    scales = [np.isclose(pose[:, 5], value).mean() for value in (1, 1.02, 1 / 1.02)]
    expected = np.array([0.955, 0.0225, 0.0225, 0.3 + 0.7 * 0.6 / 2, 0.7 * 0.4, 0.7 * 0.6 / 2])
    error = np.sqrt(expected * (1 - expected) / count)
    assert (np.abs([*scales, *np.bincount(template) / count] - expected) < 4 * error).all()


def test_the_matching_error_is_the_least_over_gains():
    brightness = RNG.uniform(40, 200, 50)
    seen = 0.4 * brightness * RNG.uniform(0.8, 1.2, 50)
    seen[:5] *= 2
    members = (np.arange(50) < 40).astype(float)
    kappa = ((np.linspace(1, 4, 3000)[:, None] * seen - brightness) / brightness)[:, :40]
    least = (kappa**2 / (kappa**2 + 1)).mean(1).min()
    np.testing.assert_allclose(matching_error(seen, Templates(None, brightness, None), members), least, rtol=0.02)


def test_projection_is_weak_perspective_with_the_packages_angles():
    points = RNG.normal(size=(7, 3))
    x, y = project(jnp.array([[3.0, -2, 40, -20, 15, 1.3]]), points)
    np.testing.assert_allclose(
        np.c_[x[0], y[0]], 1.3 * (points @ rotation_of(40, -20, 15).T)[:, :2] + (3, -2), atol=1e-5
    )


def test_the_head_region_settles_the_sign_of_yaw():
    """Two groups of particles put a flat template on the same pixels, and only their head centres differ."""
    row, column = np.indices((128, 128))
    image = 120 + 60 * np.sin(column / 5) * np.cos(row / 6)
    points = np.c_[RNG.uniform(-5, 5, (100, 2)), np.full(100, -DEPTH_OFFSET_CM)]
    poses = jnp.array([[-4.0, 0, 30, 0, 0, 1], [4.0, 0, -30, 0, 0, 1]])
    x, y = (np.rint(3 * value[0] + 64).astype(int) for value in project(poses, points))
    templates = Templates(points, image[y, x], np.ones((2, 100)))
    particles = Particles(jnp.repeat(poses, 500, axis=0), jnp.zeros(1000, int))
    for centre, yaw in ((52, 30), (76, -30)):
        head = np.hypot(column - centre, row - 64) < 25
        frame = Picture(*map(jnp.float32, (image, head, 3, np.full(2, 64), np.full(2, 127))))
        *_, estimate, found = step(jax.random.key(0), particles, templates, frame)
        assert found and abs(estimate[2] - yaw) < 5


def test_it_follows_a_turning_head_and_recovers_from_full_cover(tmp_path):
    yaw = 30 * np.sin(np.arange(130) / 8)
    covered = (np.arange(130) >= 72) & (np.arange(130) < 78)
    pictures = [
        picture([Head(0, a)], patches=[Patch(0.5, 0.5, 2, 2)] * int(c)) for a, c in zip(yaw, covered, strict=True)
    ]
    measured = track_heads(encode(tmp_path / "a.mp4", pictures), 1, HeadTracking(tracker="paper"))["yaw_deg"].values[
        :, 0
    ]
    assert np.isnan(measured[covered]).all()
    for part in (slice(0, 72), slice(91, None)):
        deviation, slope, coverage = agreement(measured[part], yaw[part])
        assert deviation < 10 and 0.6 < slope < 1.5 and coverage > 0.9
