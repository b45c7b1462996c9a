"""Text that looks like markup, as the title of a record of every kind, on every screen and in every listing."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from nexus_core.store.kinds import KINDS
from nexus_tui.app import Cockpit
from nexus_tui.commands.root import app
from tests.formats import frozen
from tests.support import call, git
from tests.tui.driver import cockpit

TITLE = "fix [/ see [/var/kiln] [b half"
LISTINGS = (
    *("tasks", "notes", "decisions", "memories", "entities", "sessions", "blockers", "think", "checkpoints"),
    *("snapshots", "skills", "advice", "runs", "handover", "brief", "log", "plan", "digest"),
)


@pytest.fixture(autouse=True)
def marked(ctx, repo, tmp_path, clock, monkeypatch):
    frozen.thaw(frozen.every()[-1], Path(ctx.home), tmp_path)
    for name in ("config.toml", "hub.json", "jobs/jobs.db"):
        Path(ctx.home, name).unlink()
    git(repo, "remote", "add", "origin", frozen.REMOTE)
    clock.now = datetime.fromisoformat(frozen.facts(frozen.every()[-1])["at"])
    call(ctx, "skill_save", name="prune", description=TITLE)
    with ctx.records.change("test"):
        for kind in KINDS.values():
            texts = [name for name in kind.search[:1] if not kind.fields[name].is_json]
            for record in ctx.records.select(kind) if kind.scoped else ():
                ctx.records.update(record, **dict.fromkeys(texts, TITLE))
    call(ctx, "nexus_complete_task", id=call(ctx, "nexus_create_task", title=TITLE)["id"])
    for table, column in (("runs", "title"), ("search_keys", "label")):
        ctx.db.rows(f"UPDATE {table} SET {column} = :title", {"title": TITLE})


def test_every_listing_shows_it_literally(ctx, clock, capsys, monkeypatch):
    clock.now = datetime.now(UTC)  # Commands read the real clock, and the digest looks back one week.
    call(ctx, "nexus_complete_task", id=call(ctx, "nexus_create_task", title=TITLE)["id"])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    shown = {}
    for command in LISTINGS:
        app([command], standalone_mode=False)
        shown[command] = capsys.readouterr().out
    assert {command: text for command, text in shown.items() if TITLE not in text} == {}


async def test_every_screen_shows_it_literally(clock):
    """The driver fails on any fault that the cockpit logs."""
    async with cockpit((160, 30), clock=clock) as user:
        for place in Cockpit.DESTINATIONS:
            await user.press(*(place.key or [*f":{place.name}", "enter"]))
            if place.name not in ("fleet", "fuel"):
                await user.sees(TITLE)
