import runpy
from pathlib import Path

import numpy as np
import pytest

from shigusa.experiments.training.frontalization import FaceModel, photograph, train_weights
from shigusa.features.errors import InputError
from shigusa.features.expression.frontalization import align, head_pose, load_weights

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/accuracy_frontalization.py"))


@pytest.fixture(scope="module")
def rendered():
    return list(BENCHMARK["rendered_heads"]())


def test_turning_is_mostly_removed_and_expression_is_kept(rendered):
    table = BENCHMARK["compare"](rendered, load_weights())
    turning, expression = (table.shipped / table.aligned).to_numpy()
    assert turning < 0.15
    assert 0.9 < expression < 1.2


def test_no_more_turning_and_no_less_expression_than_the_published_weights(shared, rendered):
    published = load_weights(shared / "data/frontalization/published_weights.npy")
    table = BENCHMARK["compare"]([*BENCHMARK["model_faces"](shared / "data"), *rendered], published)
    expression = table.index.str.endswith("expression")
    assert (table.shipped <= table.published)[~expression].all()
    # Through video and dlib the two are level, and the encoder's noise decides which is ahead.
    slack = np.where(table.index.str.startswith("rendered"), 0.97, 1)
    assert (table.shipped >= slack * table.published)[expression].all()


def test_shipped_weights_are_what_training_gives(shared):
    trained = train_weights(FaceModel.load(shared / "data/frontalization/ict68.npz"))
    np.testing.assert_allclose(trained["frontal"], load_weights(), atol=1e-4)


def test_head_pose_has_the_right_sign_and_size(shared):
    model, rng = FaceModel.load(shared / "data/frontalization/ict68.npz"), np.random.default_rng(2)
    yaw, pitch = rng.uniform(-30, 30, 200), rng.uniform(-20, 20, 200)
    found = head_pose(align(photograph(model.people(rng, 200), yaw, pitch, 100, 0.5)).shapes)
    assert (np.abs(found - np.transpose([yaw, pitch])).mean(axis=0) < [2.5, 4]).all()


@pytest.mark.parametrize("content", [np.zeros((3, 3)), np.array([{}])], ids=["shape", "pickle"])
def test_bad_weights_are_refused(tmp_path, content):
    np.save(tmp_path / "weights.npy", content)
    with pytest.raises(InputError, match=r"weights\.npy"):
        load_weights(tmp_path / "weights.npy")
