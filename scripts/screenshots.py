"""Redraw the pictures in docs/images/ from the demo workspace. Give a folder to draw them there instead."""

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
SHOTS = {"command": [], "log": ["7"], "handover": ["8"]}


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
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "docs" / "images"
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TZ="UTC", HOME=folder, USERPROFILE=folder, NEXUS_HOME=folder)
        os.environ.pop("NO_COLOR", None)
        getattr(time, "tzset", lambda: None)()
        workspace = demo.build(Path(folder), NOW)
        for name, keys in SHOTS.items():
            (target / f"{name}.svg").write_text(asyncio.run(draw(*workspace, keys)), encoding="utf-8")


if __name__ == "__main__":
    main()
