"""Using the cockpit as a person does: pressing keys and reading the screen."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

from textual import events
from textual.keys import _character_to_key

from nexus_core.runtime.context import Context
from nexus_tui.app import Cockpit


async def settle(pilot):
    """Some loading starts only after a paint, so the cockpit has to be found idle twice running."""
    idle = 0
    while idle < 2:
        await pilot.pause(0.01)
        idle = 0 if pilot.app.busy else idle + 1


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    def send(self, *keys):
        """Send the keys in one burst, as a fast typist or a slow connection does."""
        for key in keys:
            self.app.post_message(events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None))

    async def press(self, *keys):
        self.send(*keys)
        await settle(self.pilot)

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *wanted):
        for _ in range(200):
            if all(text in self.text for text in wanted):
                return
            await asyncio.sleep(0.05)
        raise AssertionError(f"{wanted} is not all on the screen:\n{self.text}")

    @property
    def selected(self):
        return self.app.focused.selected


@asynccontextmanager
async def cockpit(size=(140, 40), **options):
    ctx = Context(**options)
    async with Cockpit(ctx).run_test(size=size, notifications=True) as pilot:
        await settle(pilot)
        yield Driver(pilot)
    log = Path(ctx.home, "errors.log")
    assert not log.exists(), log.read_text(encoding="utf-8")


def configure(ctx, name, text):
    path = Path(ctx.home, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
