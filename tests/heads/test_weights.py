import os
import zipfile

import pytest

from shigusa.features.errors import InputError
from shigusa.features.heads.weights import face_mesh_weights


@pytest.fixture(scope="module")
def weights():
    return face_mesh_weights()


@pytest.fixture
def offer(tmp_path, monkeypatch, weights):
    """Cuts pip off from every index, and gives a function that puts a package with some content within its reach."""
    monkeypatch.setenv("SHIGUSA_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    def write(content):
        with zipfile.ZipFile(tmp_path / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
            wheel.writestr("mediapipe/modules/face_landmark/face_landmark.tflite", content)
            about = "mediapipe-0.10.21.dist-info"
            wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")

    return write


def test_offline_or_with_other_weights_the_message_says_what_to_do(offer, tmp_path, weights):
    with pytest.raises(InputError, match=r"face_landmark\.tflite.*offline.*SHIGUSA_MODELS"):
        face_mesh_weights()
    offer(weights[:-1] + b"x")
    with pytest.raises(InputError, match="wrong checksum"):
        face_mesh_weights()
    assert not list((tmp_path / "models").iterdir())


def test_a_damaged_copy_is_replaced(offer, tmp_path, weights):
    (stored := tmp_path / "models" / "face_landmark.tflite").parent.mkdir()
    stored.write_bytes(weights[:1000])
    offer(weights)
    assert face_mesh_weights() == stored.read_bytes() == weights
