import os

import pytest

from tests.interface import world as sample


@pytest.fixture
def world_folder(tmp_path):
    """A new one, as the fields of some results depend on how old the records are."""
    return tmp_path / "world"


@pytest.fixture
def world(world_folder, tmp_path, monkeypatch, models, services):
    if os.name == "nt":
        pytest.skip("The stand-ins for the clients are shell scripts")
    with sample.world(world_folder, tmp_path, monkeypatch, models) as made:
        yield made
