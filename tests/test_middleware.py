import os
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from nexus_core.adapters import programs
from nexus_core.errors import (
    Busy,
    Cancelled,
    Forbidden,
    Invalid,
    NexusError,
    NotFound,
    OverLimit,
    TimedOut,
    Unavailable,
)
from nexus_core.runtime import dispatch, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.middleware import breaker, monitor
from tests.support import call

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


@pytest.fixture
def wren(ctx):
    return ctx.derive(actor="claude:wren")


def test_the_time_limit_depends_on_the_tool_and_on_who_waits(declare, ctx, monkeypatch):
    @declare("read")
    def quick(ctx):
        return {"left": ctx.time_left(10**6)}

    @declare("read", long=True)
    def slow(ctx):
        return quick.function(ctx)

    def limits(caller):
        return [round(call(caller, "tool_call", name=name)["left"] / 60) for name in ("quick", "slow")]

    with Context(foreground=True) as terminal:
        assert limits(ctx) == limits(terminal.derive(actor="pool:reader")) == [2, 20]
        assert min(limits(terminal)) > 10**4
        assert limits(ctx.derive(timeout=300)) == [2, 5]
        monkeypatch.setenv("NEXUS_TOOL_TIMEOUT_MS", "240000")
        assert limits(terminal) == [4, 20]
    assert ctx.deadline is None


def test_a_timeout_ends_a_query_and_undoes_the_write(declare, ctx, monkeypatch):
    @declare("write", atomic=True)
    def endless(ctx):
        ctx.db.rows("CREATE TABLE half_done (x)")
        return {"count": ctx.db.value(ENDLESS)}

    assert call(ctx, "nexus_list_tasks")["total"] == 0
    monkeypatch.setenv("NEXUS_TOOL_TIMEOUT_MS", "100")
    with Context() as unopened:
        for caller in (ctx, unopened):
            with pytest.raises(TimedOut, match="tool_timeout_ms"):
                call(caller, "endless")
    monkeypatch.delenv("NEXUS_TOOL_TIMEOUT_MS")
    assert not ctx.db.value("SELECT 1 FROM sqlite_master WHERE name = 'half_done'")
    assert ctx.db.value(ENDLESS.replace("FROM n)", "FROM n LIMIT 200000)")) == 200_000
    assert call(ctx, "nexus_create_task", title="Prune")["id"] == 1


def test_a_timeout_ends_a_wait_for_the_store_and_work_that_only_reports_progress(declare, ctx, monkeypatch):
    @declare("read")
    def counting(ctx):
        while True:
            progress.tell("Counting", 0, 0)

    patience = ctx.db.value("PRAGMA busy_timeout")
    monkeypatch.setenv("NEXUS_TOOL_TIMEOUT_MS", "50")
    with pytest.raises(TimedOut):
        call(ctx, "counting")

    @declare("read")
    def waiting(ctx):
        return {"ms": ctx.db.value("PRAGMA busy_timeout")}

    assert call(ctx, "waiting")["ms"] <= 50
    with closing(sqlite3.connect(ctx.db.path)) as other, pytest.raises(Busy):
        other.execute("BEGIN IMMEDIATE")
        call(ctx, "nexus_create_task", title="Prune")
    assert ctx.db.value("PRAGMA busy_timeout") == patience == 30_000


def test_cancelling_ends_a_program(declare, ctx):
    printed = []

    @declare("exec")
    def sleeper(ctx):
        code = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
        programs.run([sys.executable, "-c", code], timeout=600, check=ctx.check, on_output=printed.append)

    with pytest.raises(Cancelled):
        call(ctx.derive(cancelled=lambda: bool(printed)), "sleeper")
    assert not psutil.pid_exists(int(printed[0]))
    assert call(ctx, "status_history")["items"][0]["outcome"] == "cancelled"


@pytest.fixture
def service(declare):
    """A tool that raises the errors put in this list, and succeeds when there are none."""
    errors = []

    @declare("read", "network")
    def ask(ctx, *, server: str = "", command: str = ""):
        if errors:
            raise errors.pop(0)
        return {"answer": 42}

    return errors


def fail(caller, service, error, **arguments):
    service.append(error)
    with pytest.raises(type(error)) as caught:
        call(caller, "ask", **arguments)
    assert caught.value is error


def test_three_faults_in_a_row_rest_one_target_until_a_trial_succeeds(wren, service, monkeypatch):
    for error in (Unavailable("Down.", ""), TimedOut("Slow.", "")):
        fail(wren, service, error, server="a")
    call(wren, "ask", server="a")
    for error in (KeyError("bug"), TimedOut("Slow.", ""), Unavailable("It answered 503.", "")):
        fail(wren, service, error, server="a")
    with pytest.raises(Unavailable, match=r"paused after 3 failures.*503.*Try again in \d+ s"):
        call(wren, "ask", server="a")
    assert call(wren, "status")["paused"] == ["ask"]
    assert call(wren, "ask", server="b")["answer"] == 42

    monkeypatch.setattr(breaker, "REST", 0)
    for _ in range(4):
        fail(wren, service, Unavailable("Down.", ""), server="c")
    for _ in range(2):
        assert call(wren, "ask", server="c")["answer"] == 42


@pytest.mark.parametrize("kind", [Invalid, NotFound, Forbidden, OverLimit, Cancelled, NexusError])
def test_a_callers_mistakes_never_trip_the_breaker(ctx, service, kind):
    for _ in range(2):
        fail(ctx, service, Unavailable("Down.", ""))
    for _ in range(4):
        fail(ctx, service, kind("No.", ""))
        fail(ctx, service, Unavailable("There is no such program.", ""), command="gti status")
    assert call(ctx, "ask") == call(ctx, "ask", command="gti status") == {"answer": 42}


def test_calls_to_a_tool_that_has_failed_still_run_side_by_side(declare, ctx):
    both, met = threading.Barrier(2, timeout=30), []

    @declare("read", "network")
    def meet(ctx, *, fails: bool = False):
        if fails:
            raise Unavailable("Down.", "")
        met.append(both.wait())
        return {}

    with pytest.raises(Unavailable):
        call(ctx, "meet", fails=True)
    other = threading.Thread(target=call, args=(ctx.derive(own_connection=True), "meet"))
    other.start()
    call(ctx, "meet")
    other.join()
    assert sorted(met) == [0, 1]


def test_an_agent_is_warned_when_it_keeps_getting_the_same_answer(ctx, wren, clock):
    def warned(caller, tool="nexus_list_tasks", **arguments):
        return "Loop" in call(caller, tool, **arguments).get("warning", "")

    assert [warned(wren) for _ in range(3)] == [False, False, True]
    assert not warned(ctx.derive(actor="codex:otter"))
    assert not any(warned(ctx) for _ in range(4))
    clock.advance(minutes=11)
    for number in range(3):
        assert not warned(wren)
        assert not warned(wren, "nexus_create_task", title="x" * 300 + str(number))
    assert [each["tool"] for each in call(wren, "status_loop_check")["items"]] == ["nexus_list_tasks"]
    for expected in ("task", "task", "same answer 3 times"):
        with pytest.raises(NotFound, match=expected):
            call(wren, "nexus_get", ref="task:99")


def test_a_high_rate_is_logged_once_a_minute_and_never_refused(wren, clock, tmp_path, monkeypatch, capsys):
    log = tmp_path / "logs" / "nexus.log"
    monkeypatch.setenv("NEXUS_LOG_FILE", str(log))

    def warnings_after(calls, apart):
        for _ in range(calls):
            clock.advance(seconds=apart)
            call(wren, "nexus_list_thoughts")
        return log.read_text(encoding="utf-8").count(
            "WARNING claude:wren nexus_list_thoughts has reached 120 calls a minute"
        )

    assert warnings_after(130, apart=1) == 0
    assert warnings_after(200, apart=0) == 1
    assert capsys.readouterr().err.count("120 calls a minute") == 1
    assert list(call(wren, "status")["high_rates"]) == ["nexus_list_thoughts"]


def test_the_log_rotates_and_holds_no_secret(ctx, monkeypatch):
    monkeypatch.setenv("NEXUS_LOG_FILE", "calls.log")
    monkeypatch.setattr(monitor, "LOG_LIMIT", 500)
    for _ in range(30):
        call(ctx, "nexus_search", query="OVEN_API_KEY=fake1234.tail5678")
    with pytest.raises(NotFound):
        call(ctx, "OVEN_API_KEY=fake1234.tail5678")
    logs = {path.name: path.read_text(encoding="utf-8") for path in Path(ctx.home).glob("calls.log*")}
    assert sorted(logs) == ["calls.log", "calls.log.1"]
    assert "INFO user nexus_search ok" in logs["calls.log.1"] and "not_found" in logs["calls.log"]
    assert all(len(text) < 600 and "fake1234" not in text for text in logs.values())


def test_a_call_outlives_a_broken_log_history_and_rendering(declare, ctx, tmp_path, monkeypatch):
    @declare("read", text=lambda result: result["missing"])
    def odd(ctx):
        return {"done": True}

    monkeypatch.setenv("NEXUS_LOG_FILE", str(tmp_path))
    os.makedirs(os.path.join(ctx.home, "calls.db"))
    assert call(ctx, "nexus_create_task", title="Prune")["id"] == 1
    assert dispatch.answer(ctx, "odd", {}).text == '{"done": true}'
    assert "showing odd" in Path(ctx.home, "errors.log").read_text(encoding="utf-8")
