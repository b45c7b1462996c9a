import pytest

from tests.tui.pictures import LOOKS


@pytest.mark.parametrize("look", LOOKS)
def test_graph(looks_right, look):
    assert looks_right("5" if look.startswith("empty") else "5 j j l l enter l", look)


@pytest.mark.parametrize("look", LOOKS)
def test_memory(looks_right, look):
    assert looks_right("9", look)


@pytest.mark.parametrize(("view", "keys"), [("conflict", "5 v"), ("tree", "5 j j t l"), ("duplicate", "9 l l")])
def test_view(looks_right, view, keys):
    assert looks_right(keys, "full-80x24"), view
