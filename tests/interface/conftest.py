import os

import pytest

from tests.interface import world as sample


@pytest.fixture
def world(tmp_path, home, monkeypatch, models, services):
    if os.name == "nt":
        pytest.skip("The stand-ins for the clients are shell scripts")
    with sample.world(tmp_path, home, monkeypatch, models) as made:
        yield made
