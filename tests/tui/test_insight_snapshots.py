"""Pictures of the Dashboard, Fleet, Fuel and Overseer screens."""

from pathlib import Path

import pytest

from tests.tui.machine import steady_machine
from tests.tui.pictures import LOOKS

SCREENS = {"dashboard": "2", "fleet": "3", "fuel": "4", "overseer": "6"}


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(looks_right, workspace, monkeypatch, screen, look):
    steady_machine(monkeypatch)
    if not look.startswith("empty"):
        monkeypatch.setenv("HOME", str(Path(workspace[1]).parent))
    assert looks_right(SCREENS[screen], look)


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("keys", ["6 v", "6 V"], ids=["chat", "review"])
def test_overseer(looks_right, monkeypatch, keys, look):
    steady_machine(monkeypatch)
    assert looks_right(keys, look)
