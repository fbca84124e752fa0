"""Bundle adjustment: the keyframes' poses and their patches' depths, refined together.

A face that is flatter than the model would have its turns understated, and a deeper one overstated. Seeing the
same patches from several sides gives this person's own relief.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from .geometry import Evidence, linearise, precision_of, robust_weights
from .keyframes import Keyframe
from .shape import landmark_evidence

_STRETCH_SPREAD = 0.04  # how much deeper or flatter than the model's a keyframe's whole relief may be
_INTEGRATED = 0.45  # at 0, turns to 75° come out 3 to 6% too large; at 1, turns to 15° are 10 to 20% too small
_DAMPING = precision_of(6, 3, 10)


def adjust(keys: list[Keyframe], shape: np.ndarray, scales: tuple[float, ...]) -> None:
    """Move the keyframes and their patches to agree with all the links between them."""
    number = {key: index for index, key in enumerate(keys)}
    first_patch = np.cumsum([0, *(len(key.depths) for key in keys)])
    links = [(key, other, match) for key in keys for other, match in key.links if other in number]
    if not links:
        return
    source = np.concatenate([np.full(len(match.found), number[key]) for key, _, match in links])
    target = np.concatenate([np.full(len(match.found), number[other]) for _, other, match in links])
    patch = np.concatenate([first_patch[number[key]] + match.found for key, _, match in links])
    seen = Evidence(*map(np.concatenate, zip(*(match.evidence() for *_, match in links), strict=True)))
    owner = np.repeat(np.arange(len(keys)), np.diff(first_patch))
    own_rays, relief, spread = (
        np.concatenate([getattr(key, name) for key in keys]) for name in ("rays", "relief", "relief_spread")
    )
    poses, patches = 6 * len(keys), len(relief)
    # Each match involves the pose it was found in, the pose it came from and one depth.
    columns = np.column_stack([6 * target[:, None] + np.arange(6), 6 * source[:, None] + np.arange(6), poses + patch])
    prior_columns = np.column_stack([poses + np.arange(patches), 6 * owner + 5])
    prior_root = 1 / spread
    prior = _rows(prior_root[:, None] * (1, -1), prior_columns, poses + patches)
    stretch = np.asarray(block_diag(*(key.stretch for key in keys))) / _STRETCH_SPREAD

    for scale in scales:
        rotations = np.array([key.pose.rotation for key in keys])
        positions = np.array([key.pose.position for key in keys])
        depths = np.concatenate([key.depths for key in keys])
        between = (rotations[:, None] @ rotations.mT)[target, source]
        held = (own_rays * depths[:, None] - positions[owner])[patch]
        turned = np.einsum("nij,nj->ni", between, held)
        errors, by_target = linearise(turned, positions[target], seen)
        by_source = -np.concatenate([by_target[..., :3] @ between, by_target[..., 3:] @ between], -1)
        by_depth = -by_source[..., 3:] @ own_rays[patch, :, None]
        root = np.sqrt(robust_weights(errors, scale))[:, None]
        values = np.concatenate([by_target, by_source, by_depth], -1) * root[..., None]
        jacobian = _rows(values.reshape(-1, 13), np.repeat(columns, 2, axis=0), poses + patches)
        normal = (jacobian.T @ jacobian + prior.T @ prior).tocsr()
        gradient = jacobian.T @ (errors * root).ravel()
        expected_depths = relief + positions[owner, 2]
        departures = prior_root * (expected_depths - depths)
        gradient += prior.T @ departures

        # The depths do not involve each other, so they are eliminated first (the Schur complement).
        reduced, coupling = normal[:poses, :poses].toarray(), normal[:poses, poses:].toarray()
        diagonal = normal.diagonal()[poses:]
        by_depths = gradient[poses:] + stretch @ (expected_depths - depths) @ stretch
        eliminated = _divide(np.vstack([coupling, by_depths]), diagonal, stretch)
        reduced += np.kron(np.eye(len(keys)), _DAMPING) - eliminated[:-1] @ coupling.T
        pull = gradient[:poses] - coupling @ eliminated[-1]
        # Larger turns let smaller departures from the model explain the same parallax, so the best fit overstates
        # turns. Integrating the depths out cancels that: it adds the gradient of log(diagonal) / 2, in units of the
        # departures' own variance. Moving skin inflates that variance, so only a part is applied.
        variance = np.square(departures).sum() / max((1 - prior_root**2 / diagonal).sum(), 1)
        leverage = (by_depth * by_target[..., 3:]).sum(1) * root**2 / diagonal[patch, None]
        torque = _INTEGRATED * variance * np.cross(leverage, np.einsum("nij,nj->ni", between, own_rays[patch]))
        np.add.at(pull.reshape(-1, 6)[:, :3], target, torque)
        np.add.at(pull.reshape(-1, 6)[:, :3], source, -np.einsum("ni,nij->nj", torque, between))
        for index, key in enumerate(keys):
            if key.landmarks is not None:  # landmarks say which way is forward, which patches cannot
                evidence = landmark_evidence(shape, key.landmarks, key.pose)
                errors, by_pose = linearise(shape @ key.pose.rotation.T, key.pose.position, evidence)
                weighted = (by_pose * robust_weights(errors)[:, None, None]).reshape(-1, 6).T
                block = slice(6 * index, 6 * index + 6)
                reduced[block, block] += weighted @ by_pose.reshape(-1, 6)
                pull[block] += weighted @ errors.ravel()
        steps = np.linalg.solve(reduced, pull)
        depths += eliminated[-1] - steps @ eliminated[:-1]
        for key, step, own in zip(keys, steps.reshape(-1, 6), np.split(depths, first_patch[1:-1]), strict=True):
            key.place(key.pose.moved(step), own)


def _divide(rows: np.ndarray, diagonal: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """`rows` times the inverse of `diag(diagonal) + stretch.T @ stretch`, whose rows share no column (Woodbury)."""
    rows, scaled = rows / diagonal, stretch / diagonal
    return rows - (rows @ stretch.T / (1 + (scaled * stretch).sum(1))) @ scaled


def _rows(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """A sparse matrix with the same number of entries in every row."""
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(values), width))
