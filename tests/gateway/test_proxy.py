import json
import re
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from nexus_core.errors import Cancelled, Conflict, Forbidden, Invalid, NexusError, NotFound, TimedOut, Unavailable
from nexus_core.gateway.proxy import calls, connections, live
from nexus_core.runtime.context import Context
from tests.clients.harness import require
from tests.gateway import awkward_server
from tests.processes import has_ended, wait_for
from tests.support import NEXUS, call, files_holding, make_repo, nexus, nexus_json

AWKWARD = {"command": sys.executable, "args": ["-S", awkward_server.__file__]}


@pytest.fixture(autouse=True)
def no_session_is_left():
    yield
    live.close()


@pytest.fixture
def agent(repo):
    with Context(actor="claude:wren", toolsets=frozenset({"core", "workspace"})) as context:
        yield context


def answer(ctx, tool, **arguments):
    return json.loads(calls.call(ctx, tool=tool, arguments=arguments)["text"])


def test_two_published_servers_work_one_dies_and_nothing_is_left(agent, repo):
    memory, files = str(require("server-memory")), str(require("server-filesystem"))
    store = {"MEMORY_FILE_PATH": str(repo / "graph.jsonl")}
    first = call(agent, "mcp_connect", name="memory", command="node", args=[memory], env=store)
    second = call(agent, "mcp_connect", name="files", command="node", args=[files, str(repo)])
    assert first["tools"] >= 9 and second["tools"] >= 10 and not first["set_aside"] + second["set_aside"]
    kiln = {"name": "Đà Lạt", "entityType": "kiln", "observations": ["fires at 1200"]}
    call(agent, "mcp_call", server="memory", tool="create_entities", arguments={"entities": [kiln]})

    psutil.Process(first["pid"]).kill()
    wait_for(lambda: [each["state"] for each in call(agent, "mcp_servers")["items"]] == ["running", "idle"])
    read = call(agent, "mcp_call", tool="files__read_text_file", arguments={"path": str(repo / "README.md")})
    assert read["text"] == "# Orchard\n"
    assert call(agent, "mcp_call", tool="read_graph")["structured"]["entities"] == [kiln]

    pids = [each["pid"] for each in call(agent, "mcp_proxy_status")["items"]]
    assert pids[0] == second["pid"] and pids[1] != first["pid"]
    for name in ("memory", "files"):
        call(agent, "mcp_disconnect", name=name)
    assert all(map(has_ended, pids)) and not call(agent, "mcp_servers")["total"]


def test_bad_tools_are_repaired_or_set_aside_and_names_stay_apart(agent):
    for name in ("North Yard", "south"):
        connections.connect(agent, name=name, **AWKWARD)
    page = call(agent, "mcp_tools")
    names = [tool["name"] for tool in page["items"]]
    assert len(set(names)) == len(names) == 30 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
    aside = [each["tool"] for each in page["set_aside"] if each["server"] == "south"]
    assert aside == ["dangling", "scalar", "echo", "None", "None"]
    for tool in page["items"][:5]:
        assert answer(agent, tool["name"])[0] == tool["tool"]
    either = calls.tools(agent, tool="south__either")["items"][0]["input_schema"]
    assert (list(either["properties"]), either["description"]) == (["id", "title"], "Give id, or title.")
    assert calls.tools(agent, query="picture", server="south")["total"] == 1
    with pytest.raises(Invalid, match="north-yard__echo or south__echo"):
        calls.call(agent, tool="echo")
    with pytest.raises(Invalid, match="set aside"):
        calls.call(agent, server="south", tool="dangling")
    with pytest.raises(NotFound, match="Did you mean south__echo"):
        calls.call(agent, server="south", tool="ecko")


def test_answers_are_labelled_and_arguments_are_decoded_only_where_they_are_not_text(agent):
    connections.connect(agent, name="a", **AWKWARD)
    result = call(agent, "mcp_call", tool="echo", arguments={"count": "5", "text": '["keep"]', "tags": "[1]"})
    assert json.loads(result["text"])[1] == {"count": 5, "text": '["keep"]', "tags": [1]}
    for text in (calls.call.text(result), calls.tools.text(calls.tools(agent))):
        assert "untrusted" in text.splitlines()[0]
    with pytest.raises(NexusError, match=r"reported an error.*untrusted"):
        calls.call(agent, tool="fail")
    (picture,) = calls.call(agent, tool="picture")["files"]
    assert picture.endswith(".png") and Path(picture).read_bytes() == b"PNG"
    answer(agent, "grow")
    assert answer(agent, "a__grown")[0] == "grown"


def test_a_server_that_dies_hangs_or_floods_costs_one_call(agent):
    connections.connect(agent, name="a", **AWKWARD)
    pids = answer(agent, "pids")
    with pytest.raises(Unavailable, match=r"(?s)exited with code 1.*the kiln cracked"):
        calls.call(agent, tool="die")
    wait_for(lambda: all(map(has_ended, pids)))
    assert "the kiln cracked" in connections.status(agent)["items"][0]["last_error"]
    with pytest.raises(TimedOut):
        calls.call(agent, tool="hang", timeout=0.3)
    wait_for(lambda: len(answer(agent, "cancels")) == 1)
    with pytest.raises(Cancelled):
        calls.call(agent.derive(cancelled=lambda: True), tool="hang")
    with pytest.raises(Unavailable, match="more than 32 MB"):
        calls.call(agent, tool="flood")
    (item,) = connections.status(agent, check=True)["items"]
    assert (item["state"], item["failures"]) == ("running", 3)


def test_threads_share_a_callers_server_and_another_caller_gets_its_own(agent):
    connections.connect(agent, name="a", **AWKWARD)
    live.close()

    def ask(number):
        with agent.derive(own_connection=True) as own:
            return answer(own, "echo", count=number)[1]["count"], answer(own, "pids")[0]

    with ThreadPoolExecutor(6) as pool:
        numbers, pids = zip(*pool.map(ask, range(12)), strict=True)
    assert numbers == tuple(range(12)) and len(set(pids)) == 1
    assert answer(agent.derive(actor="codex:otter"), "pids")[0] != pids[0]


def test_a_later_process_uses_the_connection_and_no_secret_is_stored_or_repeated(home, agent, monkeypatch):
    monkeypatch.setenv("GLAZE", "celadon-by-reference")
    monkeypatch.setenv("UNRELATED", "not-for-servers")
    env = ["-e", "OVEN_API_KEY=fake1234.tail5678", "-e", "PLAIN=odd-literal", "-e", "GIVEN=${GLAZE}"]
    nexus("proxy", "connect", "a", *env, "--", AWKWARD["command"], *AWKWARD["args"], "--token", "fake9876tail")
    seen = json.loads(nexus_json("call", "mcp_call", "--args", '{"tool": "a__env"}')["text"])
    assert [seen.get(name) for name in ("OVEN_API_KEY", "GIVEN", "PLAIN", "UNRELATED")] == [
        "[masked]",
        "[masked]",
        "odd-literal",
        None,
    ]
    pids = json.loads(nexus_json("proxy", "call", "pids")["text"])
    wait_for(lambda: all(map(has_ended, pids)))
    assert answer(agent, "env")["GIVEN"] == "[masked]"
    call(agent, "mcp_connect", name="b", env={"PLAIN": "odd-literal"}, **AWKWARD)
    for secret in ("fake1234", "odd-literal", "celadon", "fake9876"):
        assert not files_holding(home, secret)
    with pytest.raises(Forbidden, match="allowed_env"):
        connections.connect(agent, name="c", env={"GIVEN": "${GLAZE}"}, **AWKWARD)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups")
def test_servers_and_their_children_die_when_nexus_is_killed(ctx):
    connections.connect(ctx, name="a", command=sys.executable, args=[*AWKWARD["args"], "--stubborn"])
    with subprocess.Popen([*NEXUS, "call", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdin.write(b'{"tool": "mcp_call", "args": {"tool": "pids"}}\n')
            process.stdin.flush()
            pids = json.loads(json.loads(process.stdout.readline())["result"]["text"])
            assert not any(map(has_ended, pids))
        finally:
            process.send_signal(signal.SIGKILL)
    wait_for(lambda: all(map(has_ended, pids)))


_CLIENT = """
import json, subprocess, sys, time
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
def send(method, params, **id):
    print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | id), file=server.stdin, flush=True)
    return id and server.stdout.readline()
about = {"name": "client", "version": "1"}
send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}, id=1)
send("notifications/initialized", {})
print(send("tools/call", {"name": "mcp_call", "arguments": {"tool": "pids"}}, id=2), end="", flush=True)
time.sleep(600)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups")
def test_killing_the_client_ends_nexus_its_proxied_server_and_that_ones_child(ctx, monkeypatch):
    monkeypatch.setenv("NEXUS_ALLOWED_MCP_COMMANDS", sys.executable)
    connections.connect(ctx, name="a", command=sys.executable, args=[*AWKWARD["args"], "--stubborn"])
    command = [sys.executable, "-S", "-c", _CLIENT, *NEXUS, "mcp", "--toolsets", "workspace"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        try:
            said = json.loads(client.stdout.readline())["result"]["content"][0]["text"]
            below = {process.pid for process in psutil.Process(client.pid).children(recursive=True)}
        finally:
            client.kill()
    assert set(json.loads(re.search(r"\[\d+, \d+]", said)[0])) < below
    wait_for(lambda: all(map(has_ended, below)))


def test_connections_belong_to_a_repository_and_are_not_replaced_by_accident(ctx, agent, tmp_path):
    pid = connections.connect(ctx, name="a", **AWKWARD)["pid"]
    elsewhere = ctx.derive(cwd=str(make_repo(tmp_path / "other")))
    assert not connections.servers(elsewhere)["total"]
    broken = {"command": sys.executable, "args": ["-c", "raise SystemExit('no such package')"]}
    with pytest.raises(Conflict):
        connections.connect(ctx, name="A", **broken)
    with pytest.raises(Unavailable, match="no such package"):
        connections.connect(ctx, name="a", replace=True, **broken)
    assert answer(ctx, "pids")[0] == pid
    connections.connect(ctx, name="a", everywhere=True, **AWKWARD)
    assert has_ended(pid) and connections.servers(elsewhere)["total"] == 1
    with pytest.raises(Forbidden):
        connections.disconnect(agent, name="a")


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (Forbidden, {"command": "sleep 600"}),
        (Forbidden, {"command": "./node", "args": ["x"]}),
        (Forbidden, {"command": "node x.js; touch made"}),
        (Forbidden, AWKWARD | {"cwd": ".."}),
        (Forbidden, AWKWARD | {"env": {"PATH": "."}}),
        (Forbidden, AWKWARD | {"env": {"NEXUS_CALLER_RIGHTS": ""}}),
        (Forbidden, AWKWARD | {"everywhere": True}),
        (Invalid, {}),
        (Invalid, AWKWARD | {"transport": "http"}),
        (Invalid, AWKWARD | {"name": "!"}),
        (Invalid, {"url": "file:///x"}),
        (Invalid, {"url": "http://[broken"}),
        (TimedOut, {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"], "timeout": 0.3}),
    ],
)
def test_a_refused_or_failed_connection_is_not_kept(agent, error, arguments):
    before = psutil.Process().children()
    with pytest.raises(error):
        call(agent, "mcp_connect", **{"name": "a"} | arguments)
    assert not connections.servers(agent)["total"] and set(psutil.Process().children()) <= set(before)


def test_the_allow_list_holds_for_saved_connections_too(ctx, monkeypatch):
    monkeypatch.setenv("NEXUS_ALLOWED_MCP_COMMANDS", "nice")
    connections.connect(ctx, name="a", command="nice", args=[sys.executable, *AWKWARD["args"]])
    live.close()
    monkeypatch.delenv("NEXUS_ALLOWED_MCP_COMMANDS")
    with pytest.raises(Forbidden, match="not an allowed"):
        calls.call(ctx, tool="echo")


def test_the_proxy_itself_needs_its_toolset(ctx):
    connections.connect(ctx, name="a", **AWKWARD)
    with Context(actor="claude:wren", toolsets=frozenset({"core"})) as limited:
        for tool, arguments in [("mcp_call", {"tool": "echo"}), ("mcp_connect", {"name": "a"})]:
            for route in ((tool, arguments), ("tool_call", {"name": tool, "arguments": arguments})):
                with pytest.raises(Forbidden, match="not enabled"):
                    call(limited, route[0], **route[1])


def test_a_nexus_run_as_an_agents_command_has_the_agents_rights(ctx, agent):
    purge = json.dumps({"ref": call(ctx, "nexus_create_task", title="Keep me")["ref"], "confirm": True})
    command = shlex.join([*NEXUS, "call", "nexus_purge", "--args", purge])
    assert "toolset admin, which is not enabled" in call(agent, "cmd_execute", command=command)["stderr"]
    assert "Purged" in call(ctx, "cmd_execute", command=command)["stdout"]


def test_a_proxied_nexus_reaches_no_toolset_that_the_caller_lacks(ctx, agent, monkeypatch):
    task = call(ctx, "nexus_create_task", title="Keep me")["ref"]
    purge = {"ref": task, "confirm": True}
    connections.connect(agent, name="self", command=NEXUS[0], args=[*NEXUS[1:], "mcp", "--toolsets", "all"])
    for tool, arguments in [("nexus_purge", purge), ("tool_call", {"name": "nexus_purge", "arguments": purge})]:
        with pytest.raises(Forbidden, match="toolset admin, which is not enabled"):
            calls.call(agent, server="self", tool=tool, arguments=arguments)
    with pytest.raises(Forbidden, match="proxied Nexus"):
        calls.call(agent, server="self", tool="mcp_call", arguments={"tool": "self__mcp_call"})

    # As if a wrapper hid what the server is: the Nexus below still holds to the agent's rights.
    monkeypatch.setattr(calls, "_keep_to_own_rights", lambda *_: None)
    with pytest.raises(NexusError, match="toolset admin, which is not enabled"):
        calls.call(agent, server="self", tool="nexus_purge", arguments=purge)
    assert "Keep me" in calls.call(agent, server="self", tool="nexus_list_tasks")["text"]
