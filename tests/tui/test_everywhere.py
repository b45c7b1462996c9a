import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from nexus_core.work.tasks import create_task, list_tasks
from nexus_core.work.thoughts import list_thoughts
from nexus_tui.shell import store
from tests.support import call, nexus
from tests.tui.driver import cockpit, configure


@pytest.mark.parametrize("text", ["fix [/", "see [/var/kiln]", "[b half"])
async def test_stored_text_is_shown_literally_everywhere(ctx, text):
    agent = ctx.derive(actor="claude:wren")
    create_task(ctx, title=text, description="\x1b[2J")
    call(ctx, "nexus_rename_project", name=text)
    call(agent, "nexus_record_decision", decision=f"d {text}")
    call(agent, "nexus_log_session", summary=f"s {text}", blockers=[f"b {text}"], files_touched=["[i].py"])
    call(agent, "nexus_push_thought", text=f"t {text}")
    call(agent, "nexus_update_handover", content=f"h {text}")
    async with cockpit() as user:
        await user.sees(f"▌{text}", f"d {text}", f"s {text}", f"b {text}", "[i].py", "\ufffd[2J")
        for keys, expected in (
            (["L"], f"Moved task:1 {text}"),
            (["enter"], f"task:1 · {text}"),
            (["escape", "ctrl+t"], f"t {text}"),
            (["escape", "ctrl+k", *text], f"decision:1 d {text}"),
            (["escape", "7"], f"Recorded decision:1 d {text}"),
            (["8"], f"h {text}"),
            (["e"], f"Handover · {text}"),
        ):
            await user.press(*keys)
            await user.sees(expected)


async def test_remapped_keys_reach_the_footer_help_and_hints_and_mistakes_are_reported(ctx):
    keys = '[Keys]\ntask.new = "e"\n"log.export" = ["Ctrl+E"]\n"task.nwe" = "w"\n"app.undo" = "ctrl+wat"\n'
    configure(ctx, "config.toml", keys)
    async with cockpit() as user:
        await user.sees("both task.new and task.edit", "no action task.nwe", "no key 'ctrl+wat'", " e new ", "Press e ")
        assert "log.export" not in user.text
        await user.press("escape", "n", "?")
        await user.sees("Help", "e          New task")
        await user.press("escape", "e")
        await user.sees("New task in Backlog")


OVERRIDES = {"prompt.send", "prompt.leave", "agent.ask", "persona.ask", "budget.edit"}
"""These take enter, escape or e from their screen on purpose."""


async def test_no_two_default_keys_clash_on_any_panel(ctx):
    async with cockpit() as user:
        for place in user.app.DESTINATIONS:
            await user.app.go(place.name)
            for panel in user.app.page.query(".panel"):
                # A panel may carry out one of its screen's actions in its own way.
                nearest = {bound.action.id: bound for bound in reversed(user.app.available(panel))}
                keys = [key for id, bound in nearest.items() if id not in OVERRIDES for key in bound.keys]
                # The board keeps h for itself; from the other panels it leads back to the board.
                assert {key for key in keys if keys.count(key) > 1} <= {"h", "left"}, (place.name, panel)


async def test_the_filter_keeps_the_keys_that_edit_it_on_every_screen():
    async with cockpit() as user:
        for key in "15789":
            await user.press(key)
            await user.press("/", *"pxas", "left", "left", "backspace", "e", "right", "r")
            assert user.app.page.filter == "pears", key
            await user.press("escape")


async def test_h_and_l_move_between_panels(ctx):
    async with cockpit() as user:
        await user.press("2")
        await user.press("l")
        assert user.app.focused.id == "fuel"
        await user.press("h")
        assert user.app.focused.id == "risks"
        await user.press("6")
        await user.press("l")
        assert user.app.focused.id == "plan"


async def test_readonly_says_why_and_changes_nothing(ctx):
    create_task(ctx, title="dig")
    async with cockpit(readonly=True) as user:
        await user.press("d", "L", "z", "n")
        await user.sees("opened read-only")
        await user.press("escape", "ctrl+p", *"backup", "enter")
        await user.sees("opened read-only")
        await user.press("ctrl+t", "a", "enter")
    assert not Path(ctx.home, "backups").exists()
    assert list_tasks(ctx, status="backlog")["total"] == 1 and not list_thoughts(ctx)["total"]


async def test_a_theme_is_chosen_remembered_and_reloaded_and_a_broken_one_spares_the_rest(ctx):
    config = configure(ctx, "config.toml", "# mine\n[keys]\n")
    configure(ctx, "themes/Sea Glass.toml", '\ufeffdark = false\r\nprimary = "#008080"\r\n')
    configure(ctx, "themes/broken.toml", 'primary = "blurple"')
    async with cockpit() as user:
        await user.sees("The theme broken.toml is not usable")
        assert {"dark", "light", "high-contrast"} < set(user.app.theme_names)
        await user.press("ctrl+p", *"theme sea", "enter")
        assert user.app.focused.styles.border_top[1].rgb == pytest.approx((0, 128, 128), abs=1)
        configure(ctx, "themes/Sea Glass.toml", 'primary = "#800000"')
        configure(ctx, "themes/broken.toml", "wat = 1")
        await user.sees("wat is not one of")
        await user.press("escape")
        assert user.app.focused.styles.border_top[1].rgb == pytest.approx((128, 0, 0), abs=1)
    assert "# mine" in config.read_text(encoding="utf-8")
    async with cockpit() as user:
        assert user.app.theme == "sea-glass"


async def test_a_locked_store_a_deleted_repository_and_a_tiny_window_leave_it_running(ctx, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE", 0.2)
    create_task(ctx, title="dig")
    async with cockpit() as user:
        other = sqlite3.connect(ctx.db.path, isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        await user.press("L")
        await user.sees("Another process is holding the store")
        other.close()
        monkeypatch.chdir(tmp_path)
        repo.rename(tmp_path / "gone")
        await user.press("L")
        await user.sees("Doing 1", "! folder gone")
        await user.press("8", "b")
        await user.sees("task:1 dig")
        await user.pilot.resize_terminal(30, 6)
        await user.sees("too small")
        await user.pilot.resize_terminal(80, 24)
        await user.sees("What the next agent")


async def test_thoughts_projects_jumps_and_maximising_work_by_keys(ctx):
    create_task(ctx, title="dig")
    create_task(ctx, title="press cider", project="mill")
    async with cockpit() as user:
        await user.press("ctrl+t", *"mulch", "enter", *"net", "enter", "ctrl+r", "escape")
        assert [thought["text"] for thought in list_thoughts(ctx)["items"]] == ["mulch"]
        await user.press("P", *"mill", "enter")
        await user.sees("press cider", "mill ▾")
        await user.press("ctrl+o")
        await user.press("h")
        assert user.app.focused.id == "agents"
        await user.press("+")
        assert "Agents" in user.text and "Backlog" not in user.text
        await user.press("escape", "escape", ":", *"task:1", "enter")
        await user.sees("task:1 · orchard")


async def test_keys_change_nothing_behind_the_notice_of_a_tiny_window(ctx):
    create_task(ctx, title="dig")
    async with cockpit((30, 8)) as user:
        await user.press("x", "d")
        assert [task["status"] for task in list_tasks(ctx)["items"]] == ["backlog"]


async def test_the_smallest_window_shows_the_last_tab_and_no_chart_that_seems_to_load(ctx):
    create_task(ctx, title="dig")
    call(ctx, "nexus_log_usage", session_percent=50, reset_in_minutes=60)
    async with cockpit((60, 16), readonly=True) as user:
        await user.press("9")
        await user.sees("9 Memory")
        await user.press("4")
        await user.sees("No room to draw")


@pytest.mark.parametrize("screen", "2346")
async def test_a_panel_as_high_as_its_rows_fills_the_window_when_maximised(ctx, screen):
    create_task(ctx, title="dig")
    async with cockpit((80, 24)) as user:
        await user.press(screen)
        before = user.app.focused.region
        await user.press("+")
        assert user.app.focused.region == (0, 1, 80, 22)
        await user.press("/", *"zq", "enter")
        await user.sees("/ zq")
        assert user.app.focused.region == (0, 1, 80, 21)
        await user.press("+", "escape")
        assert user.app.focused.region == before


async def test_a_destination_opens_on_the_list_or_the_match_that_was_asked_for(ctx):
    create_task(ctx, title="dig")
    create_task(ctx, title="prune", status="review")
    async with cockpit((80, 24)) as user:
        await user.press(":", *"conflicts", "enter")
        await user.sees("▸Conflicts")
        await user.press(":", *"gap", "enter")
        assert user.app.focused.id == "gaps"
        await user.press(":", *"tasks /prune", "enter")
        await user.sees("▌prune")


def test_without_a_terminal_it_says_so():
    for arguments in ((), ("demo",)):
        assert "needs a terminal" in nexus(*arguments, code=1).stderr


def test_starting_imports_no_other_screen_and_nothing_heavy():
    code = "import sys, nexus_tui.app, nexus_tui.screens.command; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert not loaded & {
        "nexus_tui.screens.log",
        "markdown_it",
        "pydantic",
        "numpy",
        "git",
        "textual.widgets._text_area",
    }
