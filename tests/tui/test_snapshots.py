import pytest

from tests.tui.pictures import LOOKS

SCREENS = {"command": "1", "log": "7", "handover": "8"}


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(looks_right, screen, look):
    assert looks_right(SCREENS[screen], look)


@pytest.mark.parametrize("theme", ["light", "high-contrast"])
def test_theme(looks_right, monkeypatch, theme):
    monkeypatch.setenv("NEXUS_THEME", theme)
    assert looks_right("1", "full-140x40")
