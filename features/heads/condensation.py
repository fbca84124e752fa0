"""Sparse Template Condensation: the paper's head tracker, a particle filter over a flat sparse template.

Otsuka, Yamato & Murase, "Modeling and Probabilistic Inference of Conversation Structures in Multiparty
Face-to-face Setting Based on Visual Head Tracking", sections 3.3 and 3.4.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from .geometry import Pose, angles_of, rotation_of
from .shape import face_model, pose_from_landmarks
from .sparse_template import HEAD_CENTRE, HeadRegion, Templates, make_templates, smoothed
from .stretches import Stretch

# The paper's constants.
_TOP = 10  # N_U
_KEEP_SCALE, _SCALE_STEP = 0.955, 1.02  # xi_1
_TO_BASE, _KEEP_TEMPLATE = 0.3, 0.4  # xi_2, xi_3
# What the paper leaves open. The order is x, y (cm), yaw, pitch, roll (degrees) and scale.
_NOISE = np.array([0.4, 0.3, 3.0, 2.0, 1.5, 0.0], np.float32)
_FIRST_RANGE = np.array([3.0, 3.0, 20.0, 15.0, 10.0, 0.05], np.float32)
_LOWEST, _HIGHEST = (-70.0, -40.0, -50.0, 0.7), (70.0, 40.0, 50.0, 1.5)
_HEAD_RADIUS_CM = 7.5
_LOST = 0.7  # the least error at which the track counts as lost, as a share of the error on a blank picture
_BUCKET = 128  # pictures are padded to multiples of this, so that few sizes are compiled


class Particles(NamedTuple):
    """The seven-dimensional state: x, y, yaw, pitch, roll and scale, and the template's number."""

    pose: Float[Array, "particle 6"]
    template: Int[Array, " particle"]


class Picture(NamedTuple):
    """A frame and its head region. The point (x, y) in cm is at pixel `(x, y) * zoom + offset`, within `extent`."""

    image: Float[Array, "height width"]
    head: Float[Array, "height width"]
    zoom: Float[Array, ""]
    offset: Float[Array, " 2"]
    extent: Float[Array, " 2"]


def predict(key: PRNGKeyArray, particles: Particles, templates: int) -> Particles:
    """Gaussian noise on place and angles; the scale and the template switch by the paper's rules."""
    noise_key, rule_key, other_key = jax.random.split(key, 3)
    pose, template = particles
    pose += _NOISE * jax.random.normal(noise_key, pose.shape, pose.dtype)
    keep_scale, grow, to_base, keep_template = jax.random.uniform(rule_key, (4, len(pose)))
    pose = pose.at[:, 5].multiply(
        jnp.where(keep_scale < _KEEP_SCALE, 1, _SCALE_STEP ** jnp.sign(grow - 0.5)).astype(pose.dtype)
    )
    other = (template + jax.random.randint(other_key, template.shape, 1, templates, template.dtype)) % templates
    return Particles(pose, jnp.where(to_base < _TO_BASE, 0, jnp.where(keep_template < _KEEP_TEMPLATE, template, other)))


def matching_error(
    seen: Float[Array, "*particle point"], templates: Templates, members: Float[Array, "*particle point"]
) -> Float[Array, " *particle"]:
    """The mean of rho(kappa) = kappa² / (kappa² + 1), with the relative residual kappa = (alpha I - J) / J.

    The gain alpha that minimises it is found by least squares and one reweighting.
    """
    ratio, weights = seen / templates.brightness, members
    for _ in range(2):
        alpha = (weights * ratio).sum(-1, keepdims=True) / ((weights * ratio**2).sum(-1, keepdims=True) + 1e-9)
        squared = (alpha * ratio - 1) ** 2
        weights = members / (squared + 1) ** 2
    return (members * squared / (squared + 1)).sum(-1) / members.sum(-1)  # pyright: ignore[reportPossiblyUnboundVariable]


def project(pose: Float[Array, "particle 6"], points: Float[np.ndarray, "point 3"]) -> tuple[Array, Array]:
    """Weak perspective, q = s R p + (x, y)."""
    x, y, *angles, scale = pose.T[..., None]
    (cos_yaw, cos_pitch, cos_roll), (sin_yaw, sin_pitch, sin_roll) = (
        f(jnp.radians(jnp.array(angles))) for f in (jnp.cos, jnp.sin)
    )
    across, down, depth = points.T
    across, down = cos_roll * across - sin_roll * down, sin_roll * across + cos_roll * down
    down, depth = cos_pitch * down + sin_pitch * depth, cos_pitch * depth - sin_pitch * down
    return x + scale * (cos_yaw * across - sin_yaw * depth), y + scale * down


@jax.jit
def step(
    key: PRNGKeyArray, particles: Particles, templates: Templates, picture: Picture
) -> tuple[PRNGKeyArray, Particles, Float[Array, " 6"], Bool[Array, ""]]:
    """Predict, weigh and resample. Also returns the estimate, and whether the head was found."""
    key, predict_key, resample_key = jax.random.split(key, 3)
    pose, template = predict(predict_key, particles, len(templates.members))
    corner, far_corner = -picture.offset / picture.zoom, (picture.extent - picture.offset) / picture.zoom
    pose = pose.clip(jnp.append(corner, jnp.float32(_LOWEST)), jnp.append(far_corner, jnp.float32(_HIGHEST)))

    def look_up(image: Array, x: Array, y: Array) -> Array:
        column, row = (
            jnp.clip(value * picture.zoom + picture.offset[axis] + 0.5, 0, picture.extent[axis]).astype(jnp.int32)
            for axis, value in enumerate((x, y))
        )
        return image.ravel().at[row * image.shape[1] + column].get(mode="promise_in_bounds")

    members = jnp.asarray(templates.members)
    errors = matching_error(look_up(picture.image, *project(pose, templates.points)), templates, members[template])
    # Mirror-image yaws put a flat template on the same pixels, but only one keeps the head's centre in the head.
    around, radius = jnp.linspace(0, 2 * jnp.pi, 24, endpoint=False), _HEAD_RADIUS_CM * pose[:, 5:]
    inside = look_up(picture.head, pose[:, :1] + radius * jnp.cos(around), pose[:, 1:2] + radius * jnp.sin(around))
    weights = (inside.mean(-1) + 1e-6) / (errors + 1e-6)

    top_weights, top = jax.lax.top_k(weights, _TOP)
    estimate = top_weights @ pose[top] / top_weights.sum()
    found = errors.min() < _LOST * matching_error(jnp.ones_like(members[0]), templates, members[0])
    # While the head is lost the selection is skipped, so that the particles spread out to find it again.
    weights = jnp.where(found, jnp.zeros_like(weights).at[top].set(top_weights), weights)
    chosen = jax.random.choice(resample_key, len(pose), (len(pose),), p=weights / weights.sum())
    return key, Particles(pose[chosen], template[chosen]), estimate, found


class CondensationTracker:
    """Tracks one person, stretch after stretch. dlib stands in for the paper's setting of the template by hand."""

    def __init__(self, particles: int, seed: int) -> None:
        self.count, self.key = particles, jax.random.key(seed)
        self.state: tuple[Particles, Templates, float] | None = None

    def track(self, stretch: Stretch) -> dict[int, Pose]:
        """The pose in each frame of the stretch in which the head was found."""
        if self.state is None and not stretch.landmarks:
            return {}
        particles, templates, depth = self.state or self._start(stretch)
        region, poses = HeadRegion(smoothed(stretch.views[0].image)), {}
        for index, view in enumerate(stretch.views):
            image = smoothed(view.image)
            padding = [(0, -side % _BUCKET) for side in image.shape]
            fields = np.pad(image, padding), np.pad(region.update(image), padding), 1 / (depth * view.pitch)
            fields += -view.origin / view.pitch, np.array(image.shape[::-1]) - 1
            picture = Picture(*(jnp.asarray(np.asarray(field, np.float32)) for field in fields))
            self.key, particles, estimate, found = step(self.key, particles, templates, picture)
            if found:
                x, y, yaw, pitch, roll, scale = np.asarray(estimate, float)
                rotation = rotation_of(yaw, pitch, roll)
                poses[index] = Pose(rotation, np.array([x, y, depth]) / scale - rotation @ HEAD_CENTRE)
        self.state = particles, templates, depth
        return poses

    def _start(self, stretch: Stretch) -> tuple[Particles, Templates, float]:
        """A template from the most frontal frame, and particles spread evenly about where the face first appears."""
        best = stretch.frontal_first()[0]
        pose, first = (
            pose_from_landmarks(face_model()["mean"], stretch.landmarks[i]) for i in (best, min(stretch.landmarks))
        )
        depth, centre = pose.apply(HEAD_CENTRE)[2], first.apply(HEAD_CENTRE)
        middle = np.array([*centre[:2] * depth / centre[2], *angles_of(first.rotation), depth / centre[2]], np.float32)
        self.key, key = jax.random.split(self.key)
        spread = jax.random.uniform(key, (self.count, 6), jnp.float32, -1, 1) * _FIRST_RANGE
        return (
            Particles(spread + middle, jnp.zeros(self.count, jnp.int32)),
            make_templates(stretch.views[best], pose),
            depth,
        )
