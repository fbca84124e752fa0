import jax
import pytest

from shigusa.inference.conversation import factors


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


@pytest.fixture
def short_blocks(monkeypatch):
    """So that a tiny meeting has several blocks: whole ones, one that ends in padding, and one of padding alone."""
    monkeypatch.setattr(factors, "BLOCK", 2)
