import os
import sqlite3
import sys
import time
from pathlib import Path

import pytest

from nexus_core.errors import Invalid
from nexus_core.insight import spend_scan
from nexus_core.insight.fleet import fleet_overview
from nexus_core.insight.fuel import fuel
from nexus_core.insight.fuel_entry import log_usage
from nexus_core.insight.fuel_readings import minutes_until
from nexus_core.insight.spend import spend
from nexus_core.runtime import progress
from nexus_core.setup import demo
from nexus_core.work.claims import claim_task
from nexus_core.work.tasks import create_task
from nexus_tui.shell import store
from nexus_tui.widgets import fuel_dialogs
from tests.tui.driver import cockpit
from tests.tui.pictures import NOW


async def test_a_reading_is_typed_in_for_the_selected_client(ctx, clock):
    async with cockpit(clock=clock) as user:
        await user.press("4")
        await user.sees("unknown", "Press n to type one in")
        await user.press("j", "j", "n", *"120", "enter")
        await user.sees("Session left cannot be")
        await user.press("backspace")
        await user.press("%", "tab", *"60,5", "tab", *"2h 10m", "enter")
        await user.sees("12% LOW", "2 h 10 min", "typed in, just now")
    session, week = fuel(ctx, client="codex")["items"]
    assert (session["left_percent"], week["left_percent"]) == (12, 60.5)
    assert round(minutes_until(session["resets_at"], clock())) == 130


@pytest.mark.parametrize(
    ("text", "minutes"), [("", None), ("2H10M", 130), (" 3 days 4 hr ", 4560), ("1,5h", 90), ("2 h 15 min", 135)]
)
def test_a_reset_is_read_as_people_type_it(text, minutes):
    assert fuel_dialogs._minutes("Resets", text) == minutes


@pytest.mark.parametrize("text", ["90", "2h 10", "14:30", "-2h", "2 months", "1234567h"])
def test_an_unclear_reset_is_refused(text):
    with pytest.raises(Invalid, match="Resets cannot be"):
        fuel_dialogs._minutes("Resets", text)


async def test_an_outside_reading_appears_with_its_forecast(ctx, clock):
    log_usage(ctx, session_percent=60, reset_in_minutes=240)
    async with cockpit((80, 24), clock=clock) as user:
        await user.press("4")
        clock.advance(minutes=30)
        log_usage(ctx, session_percent=40)
        await user.sees("40%", "estimate: at 40% an hour it runs out in about 1 h")


async def test_a_locked_store_keeps_the_typed_reading(ctx, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE", 0.2)
    create_task(ctx, title="dig")
    async with cockpit() as user:
        await user.press("4")
        other = sqlite3.connect(ctx.db.path, isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        await user.press("n", *"55", "enter")
        await user.sees("Another process is holding the store")
        other.close()
        await user.press("enter")
        await user.sees("55%")


async def test_spend_is_regrouped_filtered_and_opened(workspace, monkeypatch):
    home, repository = workspace
    monkeypatch.setenv("HOME", str(Path(repository).parent))
    async with cockpit(home=home, cwd=repository, clock=lambda: NOW) as user:
        await user.press("4")
        await user.sees("Spend by model 4", "Spend in 7 days $")
        await user.press("b", "b", "p")
        await user.sees("Spend by task", "task:3 Handle the clock", "Spend in 30 days")
        await user.press("b", "b", "tab", "tab", "tab")
        await user.press("/", *"codex", "enter", "enter")
        await user.sees("for 86 calls", "not a subscription's bill")


async def test_a_long_reading_of_the_logs_shows_progress_and_can_be_stopped(monkeypatch):
    def endless(db, clients):
        for _ in range(3_000):
            progress.tell("Reading logs", 1, 4)
            time.sleep(0.01)

    async with cockpit() as user:
        with monkeypatch.context() as patch:
            patch.setattr(spend_scan, "scan", endless)
            await user.pilot.press("4")
            await user.sees("Reading logs 25%", "^x cancel")
            await user.press("ctrl+x")
            await user.sees("Reading logs was cancelled. r carries on.")
        await user.press("r")
        await user.sees("Nothing spent")


@pytest.mark.skipif(os.name == "nt", reason="The stand-in client is a script with a shebang")
async def test_a_relay_asks_first_and_then_runs_the_client(ctx, tmp_path, monkeypatch):
    create_task(ctx, title="dig the beds")
    claim_task(ctx.derive(actor="claude:wren"), id=1)
    told, program = tmp_path / "told", tmp_path / "bin" / "codex"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\nimport sys\nopen({str(told)!r}, 'w').write(sys.argv[-1])\nsys.exit(3)\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    async with cockpit() as user:
        await user.press("4", "R", *"codex", "enter")
        await user.sees("Relay task:1 to codex?")
        await user.press("enter")
        assert not told.exists()
        user.app.demo = True
        await user.press("R", *"codex", "enter")
        await user.press("tab", "enter")
        await user.sees("The demo starts no real client")
        assert not told.exists()
        user.app.demo = False
        await user.press("R", *"codex", "enter")
        await user.press("tab", "enter")
        await user.sees("codex ended with exit code 3")
    assert "dig the beds" in told.read_text()


def test_the_demo_reads_none_of_the_users_logs_or_repositories(tmp_path, monkeypatch):
    (logs := tmp_path / "claude" / "projects").mkdir(parents=True)
    (logs / "own.jsonl").write_text("damaged\n")
    monkeypatch.setattr(demo.signal, "signal", lambda *_: None)
    for name, value in {"CLAUDE_CONFIG_DIR": logs.parent, "NEXUS_PROJECTS_DIR": tmp_path, "NEXUS_HOME": "x"}.items():
        monkeypatch.setenv(name, str(value))
    with demo.running() as ctx:
        report = spend(ctx, by="client")
        assert ({row["client"] for row in report["items"]}, report["scan"]["skipped_lines"]) == ({"claude", "codex"}, 0)
        assert {row["project"] for row in fleet_overview(ctx)["items"]} == {"tidewatch", "harbour-site"}
