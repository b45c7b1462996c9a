import pytest

from tests.interface.conftest import world as world


@pytest.fixture
def world_folder(tmp_path_factory):
    return tmp_path_factory.getbasetemp() / "world"
