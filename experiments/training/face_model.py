"""Learn the head tracker's face model from random faces of ICT-FaceKit.

python -m shigusa.experiments.training.face_model ict68.npz face_model.npz
"""

import argparse
from pathlib import Path

import numpy as np

_FACES = 20_000
_MODES = 12
_CENTRE = np.array([0.0, 1.0, 5.0])  # in ICT-FaceKit's axes; the face lies about 7 cm from here all round
_ACTIVE_SHARE = 0.15  # of the expression shapes, in one random face


def train_face_model(ict68: str | Path, seed: int = 0) -> dict[str, np.ndarray]:
    """The mean face, its main modes of variation between people, and how far expressions move each landmark."""
    rng = np.random.default_rng(seed)
    with np.load(ict68) as kit:
        neutral, identity, expression = kit["neutral"], kit["identity"], kit["expression"]
    faces = neutral + np.tensordot(rng.standard_normal((_FACES, len(identity))), identity, 1)
    faces = (faces - _CENTRE) * (1, -1, -1)
    mean = faces.mean(0)
    # A face's place and size cannot be told from its pose, so they are not left among the modes.
    rigid = [np.broadcast_to(axis, mean.shape) for axis in np.eye(3)] + [np.cross(axis, mean) for axis in np.eye(3)]
    basis = np.linalg.qr(np.reshape([*rigid, mean], (7, -1)).T)[0]
    deviations = (faces - mean).reshape(_FACES, -1)
    deviations -= deviations @ basis @ basis.T
    variances, directions = np.linalg.eigh(deviations.T @ deviations / _FACES)
    modes = (directions * np.sqrt(variances.clip(0))).T[: -_MODES - 1 : -1].reshape(_MODES, 68, 3)
    amounts = rng.uniform(0, 0.6, (_FACES, len(expression))) * (rng.random((_FACES, len(expression))) < _ACTIVE_SHARE)
    slack = np.sqrt(np.tensordot(amounts, expression, 1)[..., :2].var(0).mean(-1))
    return {"mean": mean.astype(np.float32), "modes": modes.astype(np.float32), "slack": slack.astype(np.float32)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Learn the head tracker's face model.")
    parser.add_argument("ict68", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    np.savez_compressed(arguments.output, allow_pickle=False, **train_face_model(arguments.ict68))
