"""Pictures of each screen, in snapshots/. After a deliberate change: `pytest tests/tui --snapshot-update`."""

import time
from datetime import UTC, datetime

import pytest

from nexus_core.runtime.context import Context
from nexus_core.setup import demo
from nexus_tui.app import Cockpit
from tests.tui.driver import settle

NOW = datetime(2026, 3, 12, 15, 45, tzinfo=UTC)
SCREENS = {"command": "1", "log": "7", "handover": "8"}
LOOKS = ["empty-80x24", "empty-140x40", "full-80x24", "full-140x40", "monochrome-80x24"]

pytestmark = pytest.mark.skipif(not hasattr(time, "tzset"), reason="The pictures need the time zone set to UTC")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield demo.build(tmp_path_factory.mktemp("demo"), NOW)
    time.tzset()


def matches(snap_compare, workspace, key, size):
    async def show(pilot):
        await settle(pilot)
        await pilot.press(key)
        await settle(pilot)

    home, repository = workspace
    app = Cockpit(Context(home=home, cwd=repository, clock=lambda: NOW))
    return snap_compare(app, terminal_size=tuple(map(int, size.split("x"))), run_before=show)


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(snap_compare, workspace, monkeypatch, screen, look):
    kind, size = look.split("-")
    if kind == "monochrome":
        monkeypatch.setenv("NO_COLOR", "1")
    assert matches(snap_compare, (None, None) if kind == "empty" else workspace, SCREENS[screen], size)


@pytest.mark.parametrize("theme", ["light", "high-contrast"])
def test_theme(snap_compare, workspace, monkeypatch, theme):
    monkeypatch.setenv("NEXUS_THEME", theme)
    assert matches(snap_compare, workspace, "1", "140x40")
