import csv
import json
from datetime import datetime
from pathlib import Path

import pytest

from nexus_core.errors import Conflict, Invalid
from nexus_core.insight.activity import activity_by_hour, log_position
from nexus_core.insight.log_export import export_log
from nexus_core.work.log import log_activity
from tests.support import nexus
from tests.tui.driver import cockpit


def write_lines(ctx, prefix, number):
    with ctx.db.transaction():
        for each in range(number):
            log_activity(ctx, message=f"{prefix} {each}.")


async def test_a_filtered_log_is_exported_by_keys_and_a_formula_stays_text(ctx, repo):
    for message in ("=SUM(A1) pears", "apples", "@pears"):
        log_activity(ctx, message=message)
    async with cockpit() as user:
        await user.press("7", "/", *"pears", "enter", "X")
        await user.press("enter")
        await user.sees("Exported 2 events")
    with next(repo.glob("nexus-log-*.csv")).open(encoding="utf-8-sig", newline="") as file:
        assert [row["message"] for row in csv.DictReader(file)] == ["'@pears", "'=SUM(A1) pears"]


def test_json_is_exact_markdown_is_escaped_and_no_file_is_overwritten(ctx, repo):
    log_activity(ctx, message="=a | <b> [c](d)")
    export_log(ctx, path="log.JSON")
    export_log(ctx, path="log.md")
    assert json.loads((repo / "log.JSON").read_bytes())["items"][0]["message"] == "=a | <b> [c](d)"
    assert r"| =a \| \<b\> \[c\](d) |" in (repo / "log.md").read_text(encoding="utf-8")
    with pytest.raises(Conflict, match="already exists"):
        export_log(ctx, path="README.md")
    for path in ("log.xlsx", "missing/log.csv"):
        with pytest.raises(Invalid, match="path"):
            export_log(ctx, path=path)


async def test_following_pauses_off_the_top_row_and_counts_what_arrives(ctx):
    write_lines(ctx, "old", 300)
    async with cockpit((80, 24)) as user:
        await user.press("7")
        write_lines(ctx, "live", 1)
        await user.sees("live 0.", "following")
        await user.press("pagedown", "pagedown")
        reading = user.selected
        write_lines(ctx, "new", 200)
        await user.sees("paused", "200 new", reading["message"])
        assert user.selected == reading
        await user.press("G")
        await user.sees("old 0.")
        await user.press("g")
        await user.sees("new 199.", "following")
        user.app.focused.scroll_to(y=150, animate=False)
        await user.sees("paused", "new 49.")
        assert user.selected["message"] == "new 49."


async def test_an_hour_a_type_and_a_time_are_chosen_by_keys(ctx, clock):
    log_activity(ctx, message="dawn", type="deploy")
    clock.advance(hours=5)
    log_activity(ctx, message="noon")
    async with cockpit(clock=clock) as user:
        await user.press("7", "h", "h")
        assert "dawn" in user.text and "noon" not in user.text
        await user.press("escape", "t", *"2h ago", "enter")
        assert user.selected["message"] == "dawn" and "noon" in user.text
        await user.press("f", *"sys", "enter")
        assert "noon" in user.text and "dawn" not in user.text
        await user.press("u", "enter")
        await user.sees("activity:2 was deleted")


def test_hours_are_counted_up_to_their_last_millisecond(ctx, clock):
    clock.now = datetime(2026, 3, 9, 9, 59, 59, 999_000).astimezone()
    write_lines(ctx, "nine", 2)
    clock.advance(milliseconds=1)
    write_lines(ctx, "ten", 1)
    assert [hour["count"] for hour in activity_by_hour(ctx, hours=3)["items"]] == [0, 2, 1]
    places = {"9:59": 1, "10:00": 0, "11:00": 3, "2026-03-09": 0, "2026-03-09 10:00": 1, "Yesterday": 3, "1 day": 3}
    assert {time: log_position(ctx, time=time)["index"] for time in places} == places
    with pytest.raises(Invalid, match="time cannot be"):
        log_position(ctx, time="25:00")


def test_the_command_line_exports_the_log_with_the_same_filters(ctx):
    for message in ("=prune the pears", "water the plums"):
        nexus("log", message)
    assert "Exported 1 event" in nexus("log", "--grep", "PEARS", "--export", "log.csv").stdout
    assert "'=prune the pears" in Path("log.csv").read_text(encoding="utf-8-sig")
    assert "already exists" in nexus("log", "--export", "log.csv", code=1).stderr
    assert "--grep" in nexus("log", "pears", "--export", "other.csv", code=1).stderr
