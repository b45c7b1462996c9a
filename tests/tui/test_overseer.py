"""The Overseer and the Dashboard, which share their list of findings."""

import asyncio
from datetime import timedelta

import pytest

from nexus_core.adapters import machine
from nexus_core.insight.fuel_entry import log_usage
from nexus_core.work.blockers import add_blocker
from nexus_core.work.tasks import complete_task, create_task, list_tasks
from tests.tui.driver import cockpit
from tests.tui.machine import steady_machine


@pytest.fixture(autouse=True)
def steady(monkeypatch):
    steady_machine(monkeypatch)


def titles(ctx):
    return sorted(task["title"] for task in list_tasks(ctx)["items"])


async def test_a_risk_becomes_one_task_however_often_the_key_is_pressed(ctx):
    add_blocker(ctx, text="No [red]spade")
    async with cockpit() as user:
        await user.press("6")
        await user.press("n", "n")
        await user.sees("✓ task:1", "covers this already", "Gaps 1", "No [red]spade")
        assert titles(ctx) == ["Unblock: No [red]spade"]
        await user.press("z")
        await user.sees("Gaps 2")
        assert titles(ctx) == []


async def test_marked_gaps_become_tasks_as_one_step_of_undo(ctx):
    for text in ("No spade", "No seeds", "No rain"):
        add_blocker(ctx, text=text)
    async with cockpit((80, 24)) as user:
        await user.press("6")
        await user.press("shift+tab", "/", *"No s", "enter", "space", "space", "n")
        await user.sees("Created 2 tasks from findings")
        assert titles(ctx) == ["Unblock: No seeds", "Unblock: No spade"]
        await user.press("z")
        assert titles(ctx) == []


async def test_a_step_of_the_plan_is_started_and_a_stuck_task_is_criticised(ctx, clock):
    create_task(ctx, title="weed")
    create_task(ctx, title="dig", priority=2)
    async with cockpit(clock=clock) as user:
        await user.press("6")
        await user.press("tab", "s")
        await user.sees("already started")
        assert [task["title"] for task in list_tasks(ctx, status="in_progress")["items"]] == ["dig"]
        clock.advance(days=3)
        await user.press("r")
        await user.sees("Critique 1")
        await user.press("tab", "n")
    assert len(titles(ctx)) == 3


async def test_read_only_makes_no_task(ctx):
    add_blocker(ctx, text="No spade")
    async with cockpit(readonly=True) as user:
        for key in "2346":
            await user.press(key)
            assert "Could not load" not in user.text
        await user.press("n")
        await user.sees("opened read-only")
    assert titles(ctx) == []


async def test_each_tile_opens_its_source(ctx):
    log_usage(ctx, session_percent=5)
    complete_task(ctx, id=create_task(ctx, title="dig")["id"])
    async with cockpit() as user:
        await user.press("2")
        await user.sees("GPU    unavailable", "5% LOW", "1 completed task")
        for tile, screen in (("risks", "fuel"), ("fuel", "fuel"), ("activity", "log")):
            getattr(user.app.page, tile).focus()
            await user.press()
            await user.press("enter")
            assert user.app.current_mode == screen
            await user.press("2")
        await user.press("shift+tab", "shift+tab", "enter")
        await user.sees("23% of 8 cores")
        await user.press("escape", "shift+tab", "shift+tab", "p")
        await user.sees("The last 30 days")
        await user.press("/", *"dig", "enter", "enter")
        await user.sees("task:1 · orchard")


async def test_a_calendar_is_chosen_by_keys_and_its_loss_is_a_message(ctx, repo, clock):
    start = f"DTSTART:{clock() + timedelta(hours=2):%Y%m%dT%H%M%SZ}"
    lines = ["BEGIN:VCALENDAR", "BEGIN:VEVENT", "UID:1", start, "SUMMARY:Harvest", "END:VEVENT", "END:VCALENDAR"]
    (repo / "a.ics").write_text("\n".join(lines))
    async with cockpit(clock=clock) as user:
        await user.press("2", "c", *"a.ic", "enter")
        await user.sees("✗")
        await user.press("s", "enter")
        await user.sees("Harvest starts in 2 h")
        (repo / "a.ics").unlink()
        await user.press("r")
        await user.sees("! stale")


async def test_the_machine_is_not_probed_for_writes_or_from_other_screens(ctx, monkeypatch):
    calls = []
    monkeypatch.setattr(machine, "cpu", lambda: calls.append(1) or {"percent": 1.0, "cores": 1})
    async with cockpit() as user:
        await user.press("2")
        add_blocker(ctx, text="No spade")
        await user.sees("No spade")
        await user.press("1")
        user.app.get_screen_stack("dashboard")[0]._pulse._complete_at -= 3600
        await asyncio.sleep(1)
        assert len(calls) == 1
        await user.press("2")
        assert len(calls) == 2


async def test_every_screen_outlives_its_own_repository(ctx, repo, tmp_path, monkeypatch):
    create_task(ctx, title="dig")
    async with cockpit() as user:
        monkeypatch.chdir(tmp_path)
        repo.rename(tmp_path / "moved")
        for key, words in {"2": "! missing", "3": "? missing", "4": "Nothing spent", "6": "! missing"}.items():
            await user.press(key)
            await user.sees(words)
