"""Pictures of screen 0."""

import pytest

from tests.tui.pictures import LOOKS


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("keys", ["0", "0 v"], ids=["runs", "pool"])
def test_screen(looks_right, keys, look):
    assert looks_right(keys, look)


@pytest.mark.parametrize("keys", ["0 enter l", "0 v v v v enter"], ids=["review", "workflow"])
def test_inside(looks_right, keys):
    assert looks_right(keys, "full-80x24")
