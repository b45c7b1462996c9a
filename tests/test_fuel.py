import json
import os
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.adapters.clients import limits
from nexus_core.clock import stamp
from nexus_core.errors import Invalid
from nexus_core.insight import fuel_warning, status_line
from nexus_core.insight.fuel import fuel
from nexus_core.runtime.context import Context
from tests.agents import Agent
from tests.support import call, nexus, nexus_json


def window(ctx, client="claude", name="session"):
    return next(item for item in fuel(ctx)["items"] if (item["client"], item["window"]) == (client, name))


def payload(used, resets, session="wren", name="five_hour"):
    return {"session_id": session, "rate_limits": {name: {"used_percentage": used, "resets_at": resets.timestamp()}}}


def report(ctx, used, resets, **options):
    status_line.read(ctx, payload(used, resets, **options))


def codex_line(at, *slots, **extra):
    windows = [
        {"used_percent": used, "window_minutes": span, "resets_at": int(end.timestamp())} for used, span, end in slots
    ]
    found = dict(zip(("primary", "secondary"), [*windows, None, None], strict=False)) | {"limit_id": "codex"} | extra
    event = {"type": "token_count", "rate_limits": found}
    return json.dumps({"timestamp": stamp(at), "type": "event_msg", "payload": event})


def codex_log(folder, *lines, day="2026/03/14", name="a"):
    path = folder / "sessions" / day / f"rollout-{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.fixture
def soon(clock):
    clock.now = clock.now.replace(microsecond=0)
    return clock.now + timedelta(hours=4)


def test_with_no_data_every_gauge_and_forecast_is_unknown():
    items = nexus_json("fuel")["items"]
    assert [(item["client"], item["window"]) for item in items] == [
        (client, name) for client in ("claude", "codex") for name in ("session", "week")
    ]
    for item in items:
        assert [item[name] for name in ("left_percent", "resets_at", "source", "read_at")] == [None] * 4
        assert item["forecast"] == {"outlook": "unknown", "burn_per_hour": None, "runs_out_at": None}


def test_an_expired_reading_and_one_without_limits_leave_the_live_figure(ctx, clock, soon):
    report(ctx, 35, soon)
    read_at = stamp(clock.now)
    clock.advance(minutes=3)
    report(ctx, 100, clock.now - timedelta(days=1), session="idle")
    status_line.read(ctx, {"session_id": "api-key"})
    gauge = window(ctx)
    assert (gauge["left_percent"], gauge["source"], gauge["read_at"]) == (65, "statusline", read_at)
    assert "session 65% left, resets in 3 h 57 min (status line, 3 min ago)" in fuel.text(fuel(ctx))
    assert window(ctx, name="week")["left_percent"] is None


def test_an_idle_terminal_neither_refills_the_gauge_nor_bends_the_forecast(ctx, clock, soon):
    for used in (20, 30, 40):
        clock.advance(minutes=15)
        report(ctx, used, soon)
        report(ctx, 10, soon + timedelta(seconds=1), session="idle")
    assert window(ctx)["left_percent"] == 60
    ends = stamp(clock.now + timedelta(minutes=90))
    assert window(ctx)["forecast"] == {"outlook": "runs_out", "burn_per_hour": 40, "runs_out_at": ends}

    read_at = window(ctx)["read_at"]
    clock.advance(minutes=61)
    before = ctx.db.revision()
    report(ctx, 40, soon)
    assert ctx.db.revision() == before
    assert (window(ctx)["read_at"], window(ctx)["forecast"]["outlook"]) == (read_at, "idle")


def test_after_a_reset_fuel_is_unknown_and_the_old_pace_is_forgotten(ctx, clock):
    reset = clock.now + timedelta(minutes=20)
    report(ctx, 50, reset)
    clock.advance(minutes=15)
    report(ctx, 100, reset)
    assert window(ctx)["forecast"]["outlook"] == "empty"
    clock.advance(minutes=6)
    assert window(ctx)["left_percent"] is None
    reset += timedelta(hours=5)
    report(ctx, 1, reset)
    assert (window(ctx)["left_percent"], window(ctx)["forecast"]["outlook"]) == (99, "unknown")
    clock.advance(minutes=30)
    report(ctx, 6, reset)
    assert window(ctx)["forecast"] == {"outlook": "lasts", "burn_per_hour": 10, "runs_out_at": None}
    history = call(ctx, "nexus_fuel_history", client="claude", window="session")
    assert [item["left_percent"] for item in history["items"]] == [94, 99, 0, 50]


def test_the_week_is_forecast_against_its_own_reset(ctx, clock):
    report(ctx, 50, clock.now + timedelta(days=5), name="seven_day")
    found = window(ctx, name="week")["forecast"]
    assert found["outlook"] == "runs_out"
    assert abs(datetime.fromisoformat(found["runs_out_at"]) - clock.now - timedelta(days=2)) < timedelta(seconds=1)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The zone of a running process cannot be changed here.")
def test_daylight_saving_changes_neither_the_pace_nor_the_hour_of_the_weekly_reset(ctx, clock):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "Europe/Prague")
            time.tzset()
            # The clocks jump from 02:00 to 03:00 between the two readings.
            clock.now = datetime(2027, 3, 28, 0, 45, tzinfo=UTC)
            call(ctx, "nexus_log_usage", session_percent=80, reset_in_minutes=240, weekly_reset_at="2027-03-27T10:00")
            clock.advance(minutes=30)
            call(ctx, "nexus_log_usage", session_percent=60, weekly_percent=90)
            assert window(ctx)["forecast"]["runs_out_at"] == "2027-03-28T02:45:00.000Z"
            assert "resets in 3 h 30 min" in fuel.text(fuel(ctx))
            assert window(ctx, name="week")["resets_at"] == "2027-04-03T08:00:00.000Z"
    finally:
        time.tzset()


def test_a_weekly_reset_repeats_in_the_zone_that_the_user_named(ctx, clock):
    clock.now = datetime(2027, 3, 12, tzinfo=UTC)
    call(ctx, "nexus_log_usage", weekly_reset_at="2027-03-13T10:00", timezone="America/New_York", plan="max5")
    clock.advance(days=4)
    call(ctx, "nexus_log_usage", weekly_percent=70, sonnet_weekly_percent=40, extra_usage=True)
    week = window(ctx, name="week")
    assert (week["resets_at"], week["plan"], week["sonnet_left_percent"]) == ("2027-03-20T14:00:00.000Z", "max5", 40)


def test_a_typed_reading_corrects_a_gauge_until_the_client_reports_something_new(ctx, clock, soon):
    report(ctx, 90, soon)
    clock.advance(minutes=1)
    call(ctx, "nexus_log_usage", session_percent=95)
    report(ctx, 90, soon, session="idle")
    assert (window(ctx)["left_percent"], window(ctx)["resets_at"]) == (95, stamp(soon))
    report(ctx, 7, soon)
    assert window(ctx)["left_percent"] == 93


def test_a_typed_reading_without_a_reset_lasts_one_window(ctx, clock):
    call(ctx.derive(actor="gemini:wren"), "nexus_log_usage", session_percent=0)
    assert window(ctx, "gemini")["left_percent"] == 0
    clock.advance(hours=5)
    assert window(ctx, "gemini")["left_percent"] is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"session_percent": 250},
        {"weekly_percent": -5},
        {"reset_in_minutes": 1e9},
        {"weekly_reset_at": "Saturday"},
        {"weekly_reset_at": "2999-01-01"},
        {"timezone": "../Mars"},
        {"client": "clod"},
    ],
)
def test_a_bad_reading_names_its_field_and_stores_nothing(ctx, arguments):
    with pytest.raises(Invalid, match=next(iter(arguments))):
        call(ctx, "nexus_log_usage", **{"session_percent": 50} | arguments)
    assert window(ctx)["left_percent"] is None


def test_the_command_takes_percent_signs_and_figures_as_used():
    items = nexus_json("usage", "40%", "12,5", "--used", "-c", "codex")["items"]
    assert [(item["client"], item["left_percent"]) for item in items] == [("codex", 60), ("codex", 87.5)]


def test_codex_windows_go_by_their_length_and_damaged_lines_are_counted(ctx, clock, soon, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    week = soon + timedelta(days=3)
    codex_log(
        tmp_path / "elsewhere",
        codex_line(clock.now, (41, 10080, week)),
        codex_line(clock.now, (99, 300, soon), limit_id="another_model"),
        '{"payload": {"type": "token_count", "rate_limits": null}}',
        json.dumps({"type": "response_item", "payload": {"output": "x" * 400_000}}),
        codex_line(clock.now, (42, 10080, week))[:-30],
    )
    gauge = window(ctx, "codex", "week")
    assert (gauge["left_percent"], gauge["resets_at"], gauge["estimate"]) == (59, stamp(week), True)
    assert window(ctx, "codex")["left_percent"] is None
    assert "Skipped 1 unreadable log line" in fuel.text(fuel(ctx))


def test_a_fork_that_replays_old_figures_does_not_refill_codex(ctx, clock, soon, home):
    earlier = clock.now - timedelta(minutes=10)
    resumed = codex_log(home / ".codex", codex_line(earlier, (70, 300, soon)), day="2026/01/02")
    codex_log(home / ".codex", codex_line(clock.now, (20, 300, soon)), name="fork")
    assert window(ctx, "codex")["left_percent"] == 30
    resumed.unlink()
    assert window(ctx, "codex")["left_percent"] == 30


def test_a_read_only_caller_sees_codex_and_stores_nothing(ctx, clock, soon, home):
    codex_log(home / ".codex", codex_line(clock.now, (70, 300, soon)))
    with Context(readonly=True) as viewer:
        assert window(viewer, "codex")["left_percent"] == 30
    assert ctx.db.value("SELECT count(*) FROM fuel_readings") == 0


@given(
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
        lambda inner: st.dictionaries(st.sampled_from(["five_hour", "used_percentage", "resets_at"]), inner),
    )
)
def test_any_shape_of_limits_gives_percentages_or_nothing(value):
    readings = limits.from_status_line({"rate_limits": {"seven_day": value} if value else value}, "2027-01-01")
    assert all(0 <= reading["left_percent"] <= 100 for reading in readings)


def test_each_agent_is_told_once_for_each_window(ctx, clock, soon):
    def advise(agent):
        return fuel_warning.advise(ctx, {"agent": agent, "transcript": ""})

    report(ctx, 80, soon)
    assert advise("claude:wren") == ""
    report(ctx, 88, soon)
    assert "session 12% left" in advise("claude:wren")
    report(ctx, 95, soon)
    assert advise("claude:wren") == advise("codex:otter") == ""
    assert "nexus_update_handover" in advise("claude:heron")
    clock.advance(hours=5)
    assert advise("claude:wren") == ""
    report(ctx, 90, soon + timedelta(hours=5))
    assert "session 10% left" in advise("claude:wren")


def test_codex_is_warned_from_its_own_log(ctx, clock, soon, tmp_path):
    log = codex_log(tmp_path, codex_line(clock.now, (92, 300, soon)))
    assert "codex is low on fuel" in fuel_warning.advise(ctx, {"agent": "codex:otter", "transcript": str(log)})


def test_the_brief_gives_fuel_with_its_age_after_the_handover(ctx, clock, soon):
    call(ctx, "nexus_update_handover", content="Parser is done.")
    assert "## Fuel" not in call(ctx, "nexus_brief")["text"]
    report(ctx, 90, soon)
    clock.advance(hours=2)
    text = call(ctx.derive(actor="claude:wren"), "nexus_brief")["text"]
    assert text.index("Parser is done.") < text.index("session 10% left, resets in 2 h (status line, 2 h ago). LOW")


def statusline(content, *arguments):
    stdin = content if isinstance(content, str) else json.dumps(content)
    return nexus("statusline", *arguments, stdin=stdin, env={"NO_COLOR": "1"}).stdout


def test_the_status_line_records_fuel_and_shows_the_sessions_own_task(ctx, soon):
    call(ctx.derive(actor="codex:otter"), "nexus_create_task", title="Theirs", status="in_progress", priority=2)
    assert statusline({"session_id": "wren"}) == "fuel unknown\n"
    call(ctx.derive(actor="claude:wren"), "nexus_create_task", title="Fix \x1b[2J it", status="in_progress")
    assert statusline(payload(37.5, soon)) == "session 62% left (resets in 4 h) · task:2 Fix \ufffd[2J it\n"
    assert window(ctx)["left_percent"] == 62.5


@pytest.mark.parametrize("stdin", ["", "{", "[1]", '{"cwd": 5, "session_id": [], "rate_limits": 3}'])
def test_the_status_line_survives_any_input_and_flag(stdin):
    assert statusline(stdin, "--from-a-newer-version") == "fuel unknown\n"


@pytest.mark.skipif(os.name == "nt", reason="The command is written for a POSIX shell.")
def test_the_users_own_line_gets_the_same_input_even_when_the_store_is_damaged(home, soon):
    (home / ".nexus").mkdir()
    (home / ".nexus" / "nexus.db").write_bytes(b"not a database" * 100)
    sent = payload(20, soon)
    output = statusline(sent, "--chain", "cat; printf ' é'; exit 3")
    assert output == f"{json.dumps(sent)} é\nsession 80% left (resets in 4 h)\n"
    assert "damaged" in (home / ".nexus" / "errors.log").read_text(encoding="utf-8")


def test_a_locked_store_costs_the_status_line_only_its_write(ctx, soon):
    call(ctx, "nexus_create_task", title="Retry invoices", status="in_progress")
    with closing(sqlite3.connect(ctx.db.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert statusline(payload(20, soon)) == "session 80% left (resets in 4 h) · task:1 Retry invoices\n"
    assert window(ctx)["left_percent"] is None


@pytest.mark.parametrize("typed", [[10], [60], [95, 10]])
def test_an_idle_terminal_does_not_refill_a_gauge_that_was_typed_in(ctx, clock, soon, typed):
    report(ctx, 50, soon)
    for left in typed:
        call(ctx, "nexus_log_usage", session_percent=left)
    report(ctx, 20, soon, session="idle")
    assert window(ctx)["left_percent"] == typed[-1]
    report(ctx, 52, soon)
    assert window(ctx)["left_percent"] == 48


def test_a_rate_limit_is_a_fact_beside_the_gauge_and_a_risk_until_the_client_works_again(ctx, clock, soon):
    def risks():
        return [item["title"] for item in call(ctx, "nexus_get_risks")["items"] if item["category"] == "rate_limit"]

    report(ctx, 60, soon)
    wren, heron = Agent(ctx, "wren"), Agent(ctx, "heron")
    wren.send("StopFailure", error="rate_limit")
    heron.start()
    Agent(ctx, "otter", "codex").ask("Carry on")
    assert (window(ctx)["left_percent"], window(ctx)["limit_hit_at"]) == (40, wren.session["seen_at"])
    assert risks() == ["claude hit a rate limit just now, and has not worked since"]
    assert fuel.text(fuel(ctx)).count("hit a rate limit") == 1
    assert "claude hit a rate limit" in call(ctx, "nexus_get_plan", client="claude")["summary"]
    clock.advance(days=8)
    assert risks() == []
    clock.advance(days=-8)

    heron.ask("Carry on")
    heron.send("Stop", last_assistant_message="Done.")
    wren.send("SessionEnd")
    assert risks() == [] and window(ctx)["limit_hit_at"] is None


def test_the_commands_errors_name_what_was_typed():
    assert "The session's percentage cannot be 140.\n" in nexus("usage", "140", code=1).stderr
    error = nexus("runway", "--at", "teatime", code=1).stderr
    assert "--at cannot be" in error and "15:30" in error
