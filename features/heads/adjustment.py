"""Bundle adjustment: the keyframes' poses and their patches' depths, refined together.

A face that is flatter than the model would have its turns understated, and a deeper one overstated. Seeing the
same patches from several sides gives this person's own relief.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from .geometry import Evidence, Pose, linearise, precision_of, robust_weights
from .keyframes import Keyframe
from .shape import landmark_evidence

_STRETCH_SPREAD = 0.04  # how much deeper or flatter than the model's a keyframe's whole relief may be
_INTEGRATED = 0.45  # at 0, turns to 75° come out about 5% too large; at 1, turns to 15° are about 15% too small
_DAMPING = precision_of(6, 3, 10)
_COMPASS_ERROR_DEG, _OVERSTATED = 6.0, 0.18
_COMPASS_PRECISION = math.radians(0.5) ** -2  # as stiff as the patches, whose errors are far from independent


def compass_error(pose: Pose, trusted: bool) -> float:
    """About the most radians by which the compass overstates a turn.

    One false alarm inflates all of a person's turns. So until it is `trusted`, a share of a large turn is allowed.
    """
    return math.radians(max(_COMPASS_ERROR_DEG, 0 if trusted else _OVERSTATED * pose.turn_deg()))


def adjust(keys: list[Keyframe], shape: np.ndarray, scales: tuple[float, ...]) -> None:
    """Move the keyframes and their patches to agree with the links between them, in one step for each scale."""
    if any(other in keys for key in keys for other, _ in key.links):
        bundle = _Bundle(keys, shape)
        for scale in scales:
            bundle.step(scale)


class _Bundle:
    """The unknowns are six numbers for each keyframe's pose, and then one depth for each patch."""

    def __init__(self, keys: list[Keyframe], shape: np.ndarray) -> None:
        self.keys, self.shape = keys, shape
        number = {key: index for index, key in enumerate(keys)}
        self.first_patch = np.cumsum([0, *(len(key.depths) for key in keys)])
        self.owner = np.repeat(np.arange(len(keys)), np.diff(self.first_patch))
        self.rays = np.concatenate([key.rays for key in keys])
        self.relief = np.concatenate([key.relief for key in keys])
        self.prior_root = 1 / np.concatenate([key.relief_spread for key in keys])
        self.stretch = np.asarray(block_diag(*(key.stretch for key in keys))) / _STRETCH_SPREAD
        # Each sighting of a patch involves its depth, the pose it came from (source) and the one it was found in.
        links = [(other, match) for key in keys for other, match in key.links if other in number]
        self.patch = np.concatenate([self.first_patch[number[match.key]] + match.found for _, match in links])
        self.source = self.owner[self.patch]
        self.target = np.concatenate([np.full(len(match.found), number[other]) for other, match in links])
        self.seen = Evidence(*map(np.concatenate, zip(*(match.evidence() for _, match in links), strict=True)))

    def step(self, scale: float) -> None:
        """One Gauss-Newton step, with the depths eliminated first (the Schur complement)."""
        poses, patches = 6 * len(self.keys), len(self.relief)
        positions = np.array([key.pose.position for key in self.keys])
        depths = np.concatenate([key.depths for key in self.keys])
        errors, jacobian, sharpening = self._linearise(positions, depths, scale)
        shortfall = self.relief + positions[self.owner, 2] - depths
        columns = np.column_stack([poses + np.arange(patches), 6 * self.owner + 5])
        prior = _rows(self.prior_root[:, None] * (1, -1), columns, poses + patches)
        normal = (jacobian.T @ jacobian + prior.T @ prior).tocsr()
        gradient = jacobian.T @ errors + prior.T @ (self.prior_root * shortfall)
        gradient[poses:] += self.stretch @ shortfall @ self.stretch

        coupling, diagonal = normal[:poses, poses:].toarray(), normal.diagonal()[poses:]
        eliminated = _divide(np.vstack([coupling, gradient[poses:]]), diagonal, self.stretch)
        behind = any(key.behind for key in self.keys)
        terms = [map(np.add, self._landmark_terms(key), _compass_terms(key, behind), strict=True) for key in self.keys]
        blocks, pulls = zip(*terms, strict=True)
        reduced = normal[:poses, :poses].toarray() + block_diag(*blocks) - eliminated[:-1] @ coupling.T
        pull = gradient[:poses] + np.concatenate(pulls) - coupling @ eliminated[-1]
        # Larger turns let smaller departures from the model explain the same parallax, so the best fit overstates
        # turns. Integrating the depths out cancels that: it adds log(diagonal) / 2 to the cost, in units of the
        # departures' own variance. Moving skin inflates that variance, so only a part is applied.
        variance = np.square(self.prior_root * shortfall).sum() / max((1 - self.prior_root**2 / diagonal).sum(), 1)
        # No part is, where the compass has shown that turns come out too small as it is.
        part = 0 if behind else _INTEGRATED
        torques = -part * variance * sharpening / diagonal[self.patch, None]
        np.add.at(pull.reshape(-1, 6)[:, :3], np.column_stack([self.target, self.source]), torques.reshape(-1, 2, 3))

        steps = np.linalg.solve(reduced, pull)
        depths += eliminated[-1] - steps @ eliminated[:-1]
        for key, step, own in zip(
            self.keys, steps.reshape(-1, 6), np.split(depths, self.first_patch[1:-1]), strict=True
        ):
            key.place(key.pose.moved(step), own)

    def _linearise(
        self, positions: np.ndarray, depths: np.ndarray, scale: float
    ) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        """The sightings' weighted errors, and their Jacobian.

        Also the gradient of half of each one's precision on its depth, for turns of the target and the source.
        """
        rotations = np.array([key.pose.rotation for key in self.keys])
        between = (rotations[:, None] @ rotations.mT)[self.target, self.source]
        held = (self.rays * depths[:, None] - positions[self.owner])[self.patch]
        turned, sight = (np.einsum("nij,nj->ni", between, vectors) for vectors in (held, self.rays[self.patch]))
        errors, by_target = linearise(turned, positions[self.target], self.seen)
        root = np.sqrt(robust_weights(errors, scale))[:, None]
        by_target *= root[..., None]
        by_turn, by_shift = by_target[..., :3], by_target[..., 3:]
        by_depth = by_shift @ sight[..., None]
        values = np.concatenate([by_target, -by_turn @ between, -by_shift @ between, by_depth], -1)
        poses = 6 * len(self.keys)
        columns = [6 * self.target[:, None] + np.arange(6), 6 * self.source[:, None] + np.arange(6), poses + self.patch]
        jacobian = _rows(values.reshape(-1, 13), np.repeat(np.column_stack(columns), 2, axis=0), poses + len(depths))
        sharpening = np.cross(sight, (by_depth * by_shift).sum(1))
        return (errors * root).ravel(), jacobian, np.hstack([sharpening, -np.einsum("ni,nij->nj", sharpening, between)])

    def _landmark_terms(self, key: Keyframe) -> tuple[np.ndarray, np.ndarray]:
        """A keyframe's own part of the normal equations. Landmarks say which way is forward, which patches cannot."""
        if key.landmarks is None:
            return _DAMPING, np.zeros(6)
        evidence = landmark_evidence(self.shape, key.landmarks, key.pose)
        errors, jacobian = linearise(self.shape @ key.pose.rotation.T, key.pose.position, evidence)
        weighted = (jacobian * robust_weights(errors)[:, None, None]).reshape(-1, 6).T
        return _DAMPING + weighted @ jacobian.reshape(-1, 6), weighted @ errors.ravel()


def _compass_terms(key: Keyframe, trusted: bool) -> tuple[np.ndarray, np.ndarray]:
    """The part of the normal equations that keeps a keyframe turned at least as far as the compass says."""
    rows, short = np.zeros((2, 6)), np.zeros(2)
    if key.bearing is not None:
        rows[:, :3], short = key.pose.shortfalls(key.bearing)
        short -= 0 if key.behind else compass_error(key.pose, trusted)
    weighted = rows.T * _COMPASS_PRECISION * (short > 0)
    return weighted @ rows, weighted @ short


def _divide(rows: np.ndarray, diagonal: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """`rows` times the inverse of `diag(diagonal) + stretch.T @ stretch`, whose rows share no column (Woodbury)."""
    rows, scaled = rows / diagonal, stretch / diagonal
    return rows - (rows @ stretch.T / (1 + (scaled * stretch).sum(1))) @ scaled


def _rows(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """A sparse matrix with the same number of entries in every row."""
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(values), width))
