"""Bundle adjustment: the keyframes' poses and their patches' depths, refined together.

A face that is flatter than the model would have its turns understated, and a deeper one overstated. Seeing the
same patches from several sides gives this person's own relief.
"""

import numpy as np
from scipy import sparse

from .geometry import Evidence, linearise, precision_of, robust_weights
from .keyframes import Keyframe
from .shape import landmark_evidence

_RELIEF_SPREAD_CM = 0.8  # of a patch that faces the camera, about the face model's depth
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
    found_rays = np.concatenate([match.rays for *_, match in links])
    owner = np.repeat(np.arange(len(keys)), np.diff(first_patch))
    own_rays, whiten, relief, facing = (
        np.concatenate([getattr(key, name) for key in keys]) for name in ("rays", "whiten", "relief", "facing")
    )
    poses, patches = 6 * len(keys), len(relief)
    # Each match involves the pose it was found in, the pose it came from and one depth.
    columns = np.column_stack([6 * target[:, None] + np.arange(6), 6 * source[:, None] + np.arange(6), poses + patch])
    prior_columns = np.column_stack([poses + np.arange(patches), 6 * owner + 5])
    prior_root = facing / _RELIEF_SPREAD_CM
    prior = _rows(prior_root[:, None] * (1, -1), prior_columns, poses + patches)

    for scale in scales:
        rotations = np.array([key.pose.rotation for key in keys])
        positions = np.array([key.pose.position for key in keys])
        depths = np.concatenate([key.depths for key in keys])
        between = (rotations[:, None] @ rotations.mT)[target, source]
        held = (own_rays * depths[:, None] - positions[owner])[patch]
        turned = np.einsum("nij,nj->ni", between, held)
        errors, by_target = linearise(turned, positions[target], Evidence(turned, found_rays, whiten[patch]))
        by_source = -np.concatenate([by_target[..., :3] @ between, by_target[..., 3:] @ between], -1)
        by_depth = -by_source[..., 3:] @ own_rays[patch, :, None]
        root = np.sqrt(robust_weights(errors, scale))[:, None]
        values = np.concatenate([by_target, by_source, by_depth], -1) * root[..., None]
        jacobian = _rows(values.reshape(-1, 13), np.repeat(columns, 2, axis=0), poses + patches)
        normal = (jacobian.T @ jacobian + prior.T @ prior).tocsr()
        gradient = jacobian.T @ (errors * root).ravel()
        gradient += prior.T @ (prior_root * (relief + positions[owner, 2] - depths))

        # The depths do not involve each other, so they are eliminated first (the Schur complement).
        reduced, coupling = normal[:poses, :poses].toarray(), normal[:poses, poses:].toarray()
        diagonal = normal.diagonal()[poses:]
        reduced += np.kron(np.eye(len(keys)), _DAMPING) - (coupling / diagonal) @ coupling.T
        pull = gradient[:poses] - coupling @ (gradient[poses:] / diagonal)
        for index, key in enumerate(keys):
            if key.landmarks is not None:  # landmarks say which way is forward, which patches cannot
                evidence = landmark_evidence(shape, key.landmarks, key.pose)
                errors, by_pose = linearise(shape @ key.pose.rotation.T, key.pose.position, evidence)
                weighted = (by_pose * robust_weights(errors)[:, None, None]).reshape(-1, 6).T
                block = slice(6 * index, 6 * index + 6)
                reduced[block, block] += weighted @ by_pose.reshape(-1, 6)
                pull[block] += weighted @ errors.ravel()
        steps = np.linalg.solve(reduced, pull)
        depths += (gradient[poses:] - steps @ coupling) / diagonal
        for key, step, own in zip(keys, steps.reshape(-1, 6), np.split(depths, first_patch[1:-1]), strict=True):
            key.place(key.pose.moved(step), own)


def _rows(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """A sparse matrix with the same number of entries in every row."""
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(values), width))
