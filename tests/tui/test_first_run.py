import json
import os
import shutil
import threading
from pathlib import Path

import pytest

from nexus_core.knowledge.decisions import list_decisions
from nexus_core.runtime import progress
from nexus_core.transfer import imports
from nexus_core.transfer.engine import Engine
from tests.tui.driver import cockpit


@pytest.fixture(autouse=True)
def no_client_on_the_path(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: which(name, **more) if "nexus" in name else None)


@pytest.fixture
def adr():
    os.mkdir("adr")
    Path("adr/0001-use-twine.md").write_text("# 1. Use twine\n\n## Decision\n\nUse twine.\n", encoding="utf-8")


async def test_every_client_found_is_set_up_only_after_showing_the_change(home):
    for folder in (".claude", ".codex"):
        (home / folder).mkdir()
    async with cockpit((80, 24)) as user:
        await user.press("S")
        await user.sees("every one found", "claude, codex", "not found")
        await user.press("enter")
        await user.sees("Change the settings of claude, codex?", "Cancel")
        await user.press("enter")
        assert not (home / ".claude.json").exists()
        await user.press("S", "enter", "tab", "enter")
        await user.sees("Set up claude in", "Set up codex in")
    assert "nexus" in json.loads((home / ".claude.json").read_bytes())["mcpServers"]
    assert "nexus" in (home / ".codex" / "config.toml").read_text(encoding="utf-8")


async def test_an_import_keeps_a_mistyped_path_and_runs_after_a_preview(adr):
    async with cockpit() as user:
        await user.press("I")
        await user.sees("sessions", *imports.kinds())
        await user.press(*"adr", "enter", *"ad", "enter")
        await user.sees("there is no file or folder ad.")
        await user.press("r", "enter")
        await user.sees("Import adr?", "Would import 1 decision", "Welcome")
        await user.press("tab", "enter")
        await user.sees("Imported")
        await user.press("escape")
        await user.sees("Decisions 1", "Use twine")


async def test_past_sessions_are_imported_without_a_path(home, repo):
    prompt = {"role": "user", "content": "Prune the pears"}
    line = {"type": "user", "sessionId": "ab12", "cwd": str(repo), "timestamp": "2026-03-01T10:00:00Z"}
    (folder := home / ".claude" / "projects" / "orchard").mkdir(parents=True)
    (folder / "ab12.jsonl").write_text(json.dumps(line | {"message": prompt}) + "\n", encoding="utf-8")
    async with cockpit() as user:
        await user.press("I", "enter", "enter")
        await user.sees("Would import 1 session")
        await user.press("tab", "enter")
        await user.press("escape")
        await user.sees("Agents 1", "Prune the pears")


async def test_an_import_shows_its_progress_and_cancelling_it_leaves_nothing(ctx, adr, monkeypatch):
    carry_on, apply = threading.Event(), Engine.apply

    def held_up(engine):
        apply(engine)
        if not engine.job.dry_run:
            progress.tell("Importing", 1, 2)
            carry_on.wait(30)
            progress.tell("Importing", 2, 2)

    monkeypatch.setattr(Engine, "apply", held_up)
    async with cockpit() as user:
        await user.press("I", *"adr", "enter", *"adr", "enter")
        await user.sees("Import adr?")
        user.send("tab", "enter")
        await user.sees("1 of 2", "esc cancel")
        user.send("escape")
        await user.sees("Cancelling")
        carry_on.set()
        await user.sees("was cancelled. Nothing was changed.")
    assert list_decisions(ctx)["total"] == 0


async def test_the_palette_runs_the_doctor_and_makes_a_backup(ctx):
    async with cockpit((80, 24)) as user:
        await user.press("ctrl+p", *"doctor", "enter")
        await user.sees("✓ ok      store", "! warning clients", "Fix: Install one")
        await user.press("escape", "ctrl+p", *"backup", "enter")
        await user.sees("Backed up to")
    assert len(list(Path(ctx.home, "backups").glob("*.db"))) == 1
