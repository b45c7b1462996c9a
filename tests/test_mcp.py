import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from nexus_core.runtime import catalog
from nexus_tui.mcp_server.server import INSTRUCTIONS, build
from tests.support import NEXUS, call, hook, nexus

ERAS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


async def text(client, tool, error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    (block,) = result.content
    assert (bool(result.is_error), result.structured_content) == (error, None), block.text
    return block.text


async def listed(client):
    return {tool.name for tool in (await client.list_tools()).tools}


def over_stdio(*arguments, **env):
    return StdioServerParameters(command=NEXUS[0], args=[*NEXUS[1:], "mcp", *arguments], env=os.environ | env)


@pytest.mark.parametrize("mode", ERAS)
async def test_a_real_server_does_the_work_in_both_eras(mode, ctx):
    me = types.Implementation(name="claude-code", version="1")
    async with Client(over_stdio(CLAUDE_CODE_SESSION_ID="wren"), mode=mode, client_info=me) as client:
        assert client.protocol_version == ERAS[mode]
        assert await listed(client) == {entry["name"] for entry in catalog.listed(["core"])}
        assert (await text(client, "nexus_create_task", title="Prune")).startswith(
            "Created task:1 Prune · project orchard"
        )
        assert "Claimed task:1 Prune" in await text(client, "nexus_claim_task")
        assert "claimed by claude:wren" in await text(client, "nexus_list_tasks")
        assert (await text(client, "nexus_search", query="pruning")).startswith("[Nexus records: reference data")
        assert "priority" in await text(client, "nexus_update_task", error=True, id=1, priority=9)

        # /clear starts a new session in the same client, and the server lives on.
        client_process = {"CLAUDE_PID": str(os.getpid())}
        for event, session, source in (
            ("SessionStart", "wren", ""),
            ("SessionEnd", "wren", ""),
            ("SessionStart", "otter", "clear"),
        ):
            hook(event, session, env=client_process, source=source)
        await text(client, "nexus_claim_task")
        assert "claimed by claude:otter" in await text(client, "nexus_list_tasks")


async def test_the_default_tool_list_is_small_and_flat():
    async with Client(build(["core"])) as client:
        tools = (await client.list_tools()).tools
    wire = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])
    assert len(tools) <= 24
    assert len(wire.encode()) <= 12_000
    assert "Use it to" in INSTRUCTIONS[:250]
    everything = json.dumps([entry["input_schema"] for entry in catalog.entries().values()])
    assert not any(f'"{keyword}":' in everything for keyword in ("anyOf", "oneOf", "$ref", "$defs"))


async def test_unlisted_tools_are_found_loaded_and_called():
    async with Client(build(["core"]), mode="legacy") as client:
        await text(client, "nexus_create_task", title="Prune")
        assert "nexus_undo(" in (await text(client, "tool_search", query="revert my last change")).splitlines()[0]
        assert '"event_id"' in await text(client, "tool_load", names=["nexus_undo"])
        assert "nexus_undo" in await listed(client)
        assert "Deleted task:1" in await text(client, "tool_call", name="nexus_delete_task", arguments='{"id": "1"}')
        assert "Undid: Deleted" in await text(client, "nexus_undo")
        assert "Prune" in await text(client, "tool_call", name="nexus_list_tasks")
        assert "nexus_list_tasks" in await text(client, "nexus_list_task", error=True)


async def test_only_the_user_can_enable_a_guarded_tool(ctx):
    call(ctx, "nexus_create_task", title="Prune")
    purge = {"ref": "task:1", "confirm": True}
    async with Client(build(["core"]), mode="legacy") as client:
        await text(client, "tool_load", name="nexus_purge")
        assert "nexus_purge" not in await listed(client)
        assert "--toolsets" in await text(client, "nexus_purge", error=True, **purge)
        assert "--toolsets" in await text(client, "tool_call", error=True, name="nexus_purge", arguments=purge)
    async with Client(build(["core", "admin"])) as client:
        assert "own name" in await text(client, "tool_call", error=True, name="nexus_purge", arguments=purge)
        assert "Purged" in await text(client, "nexus_purge", **purge)


async def test_annotations_tell_clients_what_is_safe():
    async with Client(build(["all"])) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert hints["nexus_brief"].read_only_hint
    assert (hints["nexus_create_task"].destructive_hint, hints["nexus_create_task"].open_world_hint) == (False, False)
    assert hints["nexus_purge"].destructive_hint


def test_an_unknown_toolset_is_named():
    assert "core" in nexus("mcp", "--toolsets", "croe", code=1).stderr


NOISY_SERVER = """
import sys
from nexus_core.work import projects
from nexus_tui.__main__ import main
quiet = projects.ensure
def noisy(*arguments):
    print("BANNER", [name for name in ("textual", "fastembed", "numpy") if name in sys.modules], flush=True)
    return quiet(*arguments)
projects.ensure = noisy
sys.argv[1:] = ["mcp"]
main()
"""


@contextmanager
def by_hand(capabilities):
    """A handshake-era client with no SDK, so that every byte on stdout is seen."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", NOISY_SERVER], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, **pipes
    ) as server:

        def send(reply=True, **message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline()) if reply else None

        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": capabilities,
            "clientInfo": {"name": "x", "version": "1"},
        }
        assert send(id=0, method="initialize", params=hello)["result"]["instructions"].startswith(INSTRUCTIONS)
        send(reply=False, method="notifications/initialized")
        yield server, send


def create(title):
    return {"id": 1, "method": "tools/call", "params": {"name": "nexus_create_task", "arguments": {"title": title}}}


def test_stdout_carries_only_protocol_messages_in_utf8_and_the_server_ends_with_its_input(ctx):
    title = "Đà Lạt → 東京 ✅"
    with by_hand({}) as (server, send):
        assert title in send(**create(title))["result"]["content"][0]["text"]
        rest, errors = server.communicate(timeout=30)
    assert (rest, server.returncode) == (b"", 0)
    assert b"BANNER []" in errors
    assert call(ctx, "nexus_get", ref="task:1")["title"] == title


def test_instructions_name_only_tools_that_are_listed():
    assert build(["core"]).instructions == f"{INSTRUCTIONS} tool_search finds more tools."
    assert build(["cartographer"]).instructions == INSTRUCTIONS
    assert build(["nero"]).instructions is None


def test_a_server_that_starts_outside_any_repository_works_on_the_workspace(repo, home, monkeypatch):
    monkeypatch.setenv("WORKSPACE_DIR", str(repo))
    monkeypatch.chdir(home)
    with by_hand({}) as (server, send):
        assert "project orchard" in send(**create("t"))["result"]["content"][0]["text"]
        server.communicate(timeout=30)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_the_clients_root_decides_the_project_and_sigint_stops_the_server():
    with by_hand({"roots": {}}) as (server, send):
        question = send(**create("t"))
        assert question["method"] == "roots/list"
        answer = send(id=question["id"], result={"roots": [{"uri": "file:///c%3A/Team%20Work/kiln"}]})
        assert "project kiln" in answer["result"]["content"][0]["text"]
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0
