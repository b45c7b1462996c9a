import asyncio
import os
import sys
import time
from contextlib import suppress

import psutil
import pytest
from mcp import Client, StdioServerParameters

from nexus_core.errors import Cancelled, Forbidden, Invalid, NotFound
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.workspace import commands, system
from tests.support import NEXUS, call, joined, write

WITH_CHILD = """
import signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"]).pid, flush=True)
"""


def python(code):
    return joined(sys.executable, "-S", "-c", code)


def has_ended(pid):
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True


def test_a_failing_program_is_a_result(ctx, repo):
    write(repo, {"src/a": ""})
    code = "import os, sys; print(os.listdir(), input(), sys.argv[1:]); sys.exit('broke')"
    result = call(ctx, "cmd_spawn", command=python(code), args=["a b", "$HOME; *"], cwd="src", stdin="hello")
    assert (result["exit_code"], result["stdout"]) == (1, "['a'] hello ['a b', '$HOME; *']\n")
    assert commands.spawn.text(result).startswith("Exit 1 after")
    assert commands.spawn.text(result).endswith("stderr:\nbroke")


def test_mistakes_are_the_callers(ctx):
    for arguments, error in [
        ({"command": "no-such-program"}, NotFound),
        ({"command": "./README.md"}, NotFound),
        ({"command": " "}, Invalid),
        ({"command": "echo 'a"}, Invalid),
        ({"command": "echo", "cwd": "gone"}, Invalid),
        ({"command": "echo", "timeout": -1}, Invalid),
    ]:
        with pytest.raises(error):
            call(ctx, "cmd_execute", **arguments)
    with Context(readonly=True) as reader, pytest.raises(Forbidden):
        call(reader, "cmd_execute", command="echo")


def test_shell_mode_when_the_user_allows_it(ctx, monkeypatch):
    monkeypatch.setenv("NEXUS_ALLOW_SHELL", "1")
    assert call(ctx, "cmd_execute", command="echo a | tr a b && echo c")["stdout"] == "b\nc\n"
    assert call(ctx, "cmd_execute", command="echo *.md", shell=True)["stdout"] == "README.md\n"
    assert call(ctx, "cmd_execute", command="echo *.md")["stdout"] == "*.md\n"


def test_output_streams_and_cancelling_ends_the_group(ctx):
    pieces = []
    with progress.streaming(pieces.append), pytest.raises(Cancelled):
        commands.spawn(
            ctx.derive(cancelled=lambda: "\n" in "".join(pieces)), command=python(WITH_CHILD + "time.sleep(300)")
        )
    assert has_ended(int("".join(pieces)))


def test_what_a_command_leaves_running_ends_with_it(ctx):
    result = call(ctx, "cmd_execute", command=python(WITH_CHILD))
    assert result["exit_code"] == 0
    assert has_ended(int(result["stdout"]))


def test_a_time_limit_ends_it(ctx):
    result = call(ctx, "cmd_execute", command="sleep 300", timeout=0.1)
    assert (result["timed_out"], result["exit_code"]) == (True, None)


def test_long_output_keeps_both_ends(ctx, monkeypatch):
    monkeypatch.setenv("NEXUS_MAX_OUTPUT", "100000")
    result = call(ctx, "cmd_execute", command=python("print('first' + 'x' * 3_000_000 + 'last'); 1 / 0"))
    assert result["truncated"]
    assert len(result["stdout"]) < 100_100
    text = commands.execute.text(result)
    assert all(word in text for word in ("first", "last", "ZeroDivisionError", "left out"))


def test_only_allowed_variables_are_seen_or_inherited(ctx, monkeypatch):
    for name in ("OVEN_TOKEN", "OVEN_PORT"):
        monkeypatch.setenv(name, "6100")
    monkeypatch.setenv("NEXUS_ALLOWED_ENV", "OVEN_PORT, OVEN_UNSET")
    for listing in (call(ctx, "cmd_execute", command="env")["stdout"], system.env.text(call(ctx, "sys_env"))):
        assert "OVEN_PORT=6100" in listing
        assert "OVEN_TOKEN" not in listing
    assert call(ctx, "sys_env", name="OVEN_PORT")["variables"] == {"OVEN_PORT": "6100"}
    for name, error in (("OVEN_TOKEN", Forbidden), ("NEVER_SET", Forbidden), ("OVEN_UNSET", NotFound)):
        with pytest.raises(error):
            call(ctx, "sys_env", name=name)


def test_the_system_tools(ctx, repo, home, monkeypatch):
    assert call(ctx, "sys_echo", message='["東京"]')["message"] == '["東京"]'
    info = call(ctx, "sys_info")
    assert "git" in info["programs"]
    assert f"Workspace: {repo}\nAlso in reach: nothing · shell mode off" in system.info.text(info)
    assert call(ctx, "sys_health")["status"] == "healthy"
    monkeypatch.setenv("PATH", str(home))
    with Context(cwd=str(home)) as lost:
        health = call(lost, "sys_health")
    assert health["status"] == "degraded"
    assert [check["name"] for check in health["checks"] if not check["ok"]] == ["workspace", "git"]


async def test_over_mcp_output_arrives_as_progress_and_the_command_dies_with_the_server():
    server = StdioServerParameters(
        command=NEXUS[0], args=[*NEXUS[1:], "mcp", "--toolsets", "workspace"], env=dict(os.environ)
    )
    pids = asyncio.Queue()

    async def note(done, total, message):
        if message and message.strip().isdecimal():
            pids.put_nowait(int(message))

    async with Client(server) as client:
        refused = await client.call_tool("fs_read", {"path": "../home"})
        assert refused.is_error
        assert "outside the workspace" in refused.content[0].text
        arguments = {"command": python(WITH_CHILD + "time.sleep(300)")}
        running = asyncio.create_task(client.call_tool("cmd_spawn", arguments, progress_callback=note))
        grandchild = psutil.Process(await asyncio.wait_for(pids.get(), 60))
        command, nexus = grandchild.parents()[:2]
        assert nexus.ppid() == os.getpid()
        nexus.kill()
        await asyncio.gather(running, return_exceptions=True)
    assert has_ended(command.pid)
    assert has_ended(grandchild.pid)
