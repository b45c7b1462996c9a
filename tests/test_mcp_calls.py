"""Cancellation, progress, limits and callers' rights, as an MCP client meets them."""

import json
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import anyio
import psutil
import pytest
from mcp import Client

from nexus_core.runtime import progress, toolsets
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server import runner
from nexus_tui.mcp_server.callers import Caller, Callers
from nexus_tui.mcp_server.pipes import FRAME_LIMIT
from nexus_tui.mcp_server.server import assemble, build
from tests.support import NEXUS, nexus
from tests.test_mcp import by_hand, create, listed, text

posix = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
SLEEPER = shlex.join([sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(600)"])


def wait_until_gone(pid):
    until = time.monotonic() + 30
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < until
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass


@contextmanager
def serving_commands(monkeypatch):
    monkeypatch.setenv("NEXUS_TOOLSETS", "core,workspace")
    with by_hand({}) as (server, send):

        def start(id):
            """Start a program, and learn its process id from the call's first progress notification."""
            params = {"name": "cmd_spawn", "arguments": {"command": SLEEPER}, "_meta": {"progressToken": "p"}}
            note = send(id=id, method="tools/call", params=params)
            while "message" not in note["params"]:
                note = json.loads(server.stdout.readline())
            assert (note["method"], note["params"]["progressToken"]) == ("notifications/progress", "p")
            return int(note["params"]["message"])

        yield server, send, start


def test_cancelling_ends_a_calls_program_and_so_does_the_end_of_the_input(monkeypatch):
    with serving_commands(monkeypatch) as (server, send, start):
        first = start(7)
        send(reply=False, method="notifications/cancelled", params={"requestId": 7})
        wait_until_gone(first)
        assert send(**create("Prune"))["id"] == 1
        second = start(8)
        server.communicate(timeout=60)
        wait_until_gone(second)
    assert server.returncode == 0


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_programs_end_with_the_server(name, monkeypatch):
    with serving_commands(monkeypatch) as (server, _, start):
        child = start(7)
        server.send_signal(getattr(signal, name))
        wait_until_gone(child)


@posix
def test_the_command_line_streams_output_and_ctrl_c_ends_the_program():
    command = [*NEXUS, "call", "cmd_execute", "--json", "--args", json.dumps({"command": SLEEPER})]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, **pipes, **interruptible) as caller:
        child = int(caller.stderr.readline())
        caller.send_signal(signal.SIGINT)
        result, _ = caller.communicate(timeout=60)
    assert (caller.returncode, json.loads(result)["error"]["code"]) == (1, "cancelled")
    wait_until_gone(child)
    assert "cancelled" in nexus("history").stdout


def test_a_frame_past_the_limit_is_refused_and_the_server_goes_on(monkeypatch):
    monkeypatch.setenv("NEXUS_STDOUT_GUARD", "0")
    huge = {"name": "nexus_search", "arguments": {"id": 99, "query": "x" * 3 * FRAME_LIMIT}}
    with by_hand({}) as (server, send):
        first = send(id="a", method="tools/call", params=huge)
        last = send(method="tools/call", params=huge, id=5)
        assert [(each["id"], each["error"]["code"]) for each in (first, last)] == [("a", -32000), (5, -32000)]
        ping = json.dumps({"jsonrpc": "2.0", "id": 6, "method": "ping"}).encode()
        server.stdin.write(ping.ljust(FRAME_LIMIT) + b"\r\n")
        server.stdin.flush()
        assert json.loads(server.stdout.readline()) == {"jsonrpc": "2.0", "id": 6, "result": {}}
        # With the guard off, what the server prints stays on stdout.
        send(reply=False, **create("Prune"))
        assert server.stdout.readline().startswith(b"BANNER")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_progress_rises_and_names_the_stage(declare, mode):
    heard, notes = threading.Semaphore(0), []

    @declare("read")
    def slow(ctx):
        progress.tell("Reading", 3, 10)
        heard.acquire(timeout=30)
        progress.emit("OVEN_API_KEY=fake1234.tail5678\n")
        heard.acquire(timeout=30)
        return {"done": True}

    async def note(value, total, message):
        if message:
            notes.append((value, message))
            heard.release()

    async with Client(build(["core"]), mode=mode) as client:
        await client.call_tool("slow", progress_callback=note)
    assert [message for _, message in notes] == ["Reading: 3 of 10", "OVEN_API_KEY=[masked]\n"]
    assert notes[0][0] < notes[1][0]


async def test_work_that_ignores_its_deadline_does_not_hold_the_client(declare, monkeypatch):
    release = threading.Event()

    @declare("read")
    def stuck(ctx):
        return {"released": release.wait(60)}

    monkeypatch.setattr(runner, "GRACE", 0)
    monkeypatch.setenv("NEXUS_TOOL_TIMEOUT_MS", "50")
    serving = runner.Runner(Callers(["core"]))
    async with Client(assemble(serving)) as client:
        assert "Error (timeout)" in await text(client, "stuck", error=True)
    release.set()
    while serving.busy:
        await anyio.sleep(0.01)


async def test_the_footer_is_opt_in_and_asides_leave_the_answer_whole(monkeypatch):
    async with Client(build(["core"])) as client:
        answer = await text(client, "nexus_list_tasks")
        monkeypatch.setenv("NEXUS_FOOTER", "1")
        second, third = [[block.text for block in (await client.call_tool("nexus_list_tasks")).content] for _ in "ab"]
    assert second == [answer, f"[Nexus: 2 calls, about {len(answer) // 2} tokens returned]"]
    assert third[0] == answer and third[1].startswith("Loop:") and "3 calls" in third[1]


async def test_only_tools_that_change_nothing_are_called_read_only(declare):
    @declare("read", "network")
    def fetch(ctx):
        return {}

    async with Client(build(["all"])) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert (hints["fs_read"].read_only_hint, hints["fs_read"].open_world_hint) == (True, False)
    assert (hints["fetch"].read_only_hint, hints["fetch"].open_world_hint) == (True, True)
    for name in ("nexus_backup", "nexus_export", "nexus_export_log", "skill_export", "fs_write", "cmd_execute"):
        assert not hints[name].read_only_hint, name


async def test_a_guarded_tool_in_the_core_list_needs_no_other_toolset():
    async with Client(build(["core"])) as client:
        assert "README.md" in await text(client, "nexus_optimize_tokens", task="orchard")
        await text(client, "tool_call", name="nexus_optimize_tokens", arguments={"task": "orchard"})
        assert "--toolsets" in await text(client, "tool_call", error=True, name="fs_read", arguments={"path": "x"})


def test_simulated_reasoning_joins_the_core_list(monkeypatch):
    def lists_it(*names):
        return toolsets.is_listed(toolsets.chosen(Context().settings, names), "reason_tot", "agents")

    assert not lists_it()
    monkeypatch.setenv("NEXUS_REASONING", "Simulated")
    assert lists_it() and not lists_it("memory")


async def test_a_transport_can_give_each_request_its_own_rights():
    class ByToken(Callers):
        caller = Caller("ci:1", frozenset({"spine"}), frozenset({"nexus_create_task", "tool_call", "tool_search"}))

        def identify(self, request):
            return self.caller

    callers = ByToken(["all"])
    async with Client(assemble(runner.Runner(callers)), mode="legacy") as client:
        assert await listed(client) == callers.caller.tools
        await text(client, "nexus_create_task", title="Prune")
        assert "granted" in await text(client, "tool_call", error=True, name="nexus_list_tasks")
        assert "nexus_list_tasks" not in await text(client, "tool_search", query="list tasks")
        callers.caller = Caller("viewer:1", frozenset({"core"}), readonly=True)
        assert "ci:1" in await text(client, "nexus_list_tasks")
        assert "read-only" in await text(client, "nexus_create_task", error=True, title="Graft")


def test_requests_piped_in_ahead_of_any_reading_are_all_answered():
    with by_hand({}) as (server, send):
        for id in range(1, 41):
            send(reply=False, id=id, method="tools/list", params={"_meta": {"padding": "x" * 10_000}})
        answers = [json.loads(server.stdout.readline()) for _ in range(40)]
    assert sorted(each["id"] for each in answers if "result" in each) == list(range(1, 41))
