"""Comparing a screen with its picture in snapshots/. After a deliberate change, run pytest with `--snapshot-update`."""

from datetime import UTC, datetime

from nexus_core.runtime.context import Context
from nexus_tui.app import Cockpit
from tests.tui.driver import settle

NOW = datetime(2026, 3, 12, 15, 45, tzinfo=UTC)
LOOKS = ["empty-80x24", "empty-140x40", "full-80x24", "full-140x40", "monochrome-80x24"]


def matches(snap_compare, workspace, keys, size):
    async def show(pilot):
        await settle(pilot)
        for key in keys.split():
            await pilot.press(key)
            await settle(pilot)

    home, repository = workspace
    app = Cockpit(Context(home=home, cwd=repository, clock=lambda: NOW))
    return snap_compare(app, terminal_size=tuple(map(int, size.split("x"))), run_before=show)
