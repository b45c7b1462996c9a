"""Redraw the pictures in docs/images/ from the demo workspace: all of them, or those named as arguments."""

import asyncio
import os
import re
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from nexus_core.runtime.context import Context
from nexus_core.setup import demo
from nexus_tui.app import Cockpit

NOW = datetime(2026, 3, 12, 15, 45, tzinfo=UTC)
SHOTS = {place.name: [place.key] for place in Cockpit.DESTINATIONS if place.key}
SHOTS["gateway"] = [":", *"gateway", "enter", "j"]
"""Each picture's name, and the keys that lead to it."""
SHOTS |= {"agents": ["0", "l"], "graph": ["5", "j", "j", "l"], "chat": ["6", "v"]}


async def draw(home: str, repository: str, keys: list[str], size: tuple[int, int] = (140, 40)) -> str:
    app = Cockpit(Context(home=home, cwd=repository, clock=lambda: NOW), demo=True)
    async with app.run_test(size=size, notifications=True) as pilot:
        for key in ["", *keys]:
            await pilot.press(*key.split())
            await pilot.pause()
            while app.busy:
                await pilot.pause(0.02)
        await pilot.pause()
        # A picture in the docs should fetch no font from elsewhere.
        return re.sub(r"(?s)@font-face \{.*?\}", "", app.export_screenshot(simplify=True)).replace(
            "Fira Code", "DejaVu Sans Mono, Menlo, Consolas"
        )


def main() -> None:
    target = Path(__file__).parent.parent / "docs" / "images"
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TZ="UTC", HOME=folder, USERPROFILE=folder, NEXUS_HOME=folder)
        os.environ.pop("NO_COLOR", None)
        getattr(time, "tzset", lambda: None)()
        workspace = demo.build(Path(folder), NOW)
        for name in sys.argv[1:] or SHOTS:
            (target / f"{name}.svg").write_text(asyncio.run(draw(*workspace, SHOTS[name])), encoding="utf-8")


if __name__ == "__main__":
    main()
