"""Machines that have joined a hub: two homes, two clones and one board."""

import json
import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import mcp
import pytest

from nexus_core.errors import Conflict, Forbidden, Invalid, NexusError, Unavailable
from nexus_core.gateway.access import visits
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub import calls, link, outbox, sharing
from nexus_core.runtime.hub.visitor import Visitor, describe
from nexus_core.store.kinds import SESSION
from nexus_tui.hooks import hook as hooks
from tests.hubs import serving
from tests.support import NEXUS, call, commit, files_holding, hook, make_repo, nexus, nexus_json, write

OVEN = "def fire(kiln):\n    kiln.heat(1200)\n    kiln.hold(40)\n    return kiln.cool()\n"
_numbers = count()


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hub")) as running:
        yield running


class Machine:
    """A home and a clone, joined through the variables."""

    def __init__(self, folder, hub, token, remote):
        self.repo = make_repo(folder / remote.rpartition("/")[2], remote)
        commit(self.repo, "Fire", {"oven.py": OVEN})
        self.env = {"NEXUS_HOME": str(folder / "nexus"), "NEXUS_URL": hub.url, "NEXUS_TOKEN": token}
        self.at = {"cwd": self.repo, "env": self.env}
        self.ctx = self.context()

    def context(self, **options):
        ctx = Context(home=self.env["NEXUS_HOME"], cwd=str(self.repo), **options)
        ctx.hub = link.Link(self.env["NEXUS_URL"], self.env["NEXUS_TOKEN"])
        return ctx

    def hook(self, monkeypatch, event, url=None, **fields):
        """In this process, which is quicker than a real one."""
        for name, value in (self.env | ({"NEXUS_URL": url} if url else {})).items():
            monkeypatch.setenv(name, value)
        payload = {"hook_event_name": event, "session_id": self.repo.name, "cwd": str(self.repo), **fields}
        return hooks.respond(json.dumps(payload).encode())


@pytest.fixture
def pair(hub, tmp_path):
    remote = f"https://forge.invalid/team/kiln{next(_numbers)}"
    machines = [Machine(tmp_path / name, hub, hub.token(name), remote) for name in ("north", "south")]
    yield machines
    for machine in machines:
        machine.ctx.close()


def server(machine, **env):
    return mcp.StdioServerParameters(
        command=NEXUS[0], args=[*NEXUS[1:], "mcp"], cwd=machine.repo, env=dict(os.environ) | machine.env | env
    )


async def test_one_agent_stops_and_the_next_starts_briefed_on_another_machine(hub, pair):
    north, south = pair
    task = nexus_json("task", "Calibrate the thermocouple", **north.at)
    assert task["author"] == "user@north"
    hook("UserPromptSubmit", prompt="Make the probe read true", **north.at)
    claude = mcp.types.Implementation(name="claude-code", version="1")
    async with mcp.Client(server(north, CLAUDE_CODE_SESSION_ID="wren"), client_info=claude) as agent:
        await agent.call_tool("nexus_claim_task", {"id": task["id"]})
        await agent.call_tool("nexus_update_handover", {"content": "The offset is 12 degrees. Next: the cold end."})
    with pytest.raises(Conflict, match="claude:wren@north"):
        call(south.ctx, "nexus_claim_task", id=task["id"])
    hook("StopFailure", error="rate_limit", **north.at)

    write(south.repo, {"draft.txt": "only here"})
    brief = hook("SessionStart", "otter", source="startup", **south.at)
    for fact in (
        "offset is 12",
        "Calibrate",
        "probe read true",
        "hit a rate limit",
        "@north",
        "uncommitted: draft.txt",
    ):
        assert fact in brief
    assert call(south.ctx.derive(actor="claude:otter"), "nexus_claim_task")["claimed_by"] == "claude:otter@south"
    assert "Calibrate" in nexus("tasks", **north.at).stdout
    assert north.ctx.db.value("SELECT count(*) FROM tasks") == 0


@pytest.mark.parametrize("shared_token", [False, True])
def test_two_homes_never_claim_the_same_task(pair, shared_token):
    north, south = pair
    if shared_token:
        south.env["NEXUS_TOKEN"] = north.env["NEXUS_TOKEN"]
    ids = [call(north.ctx, "nexus_create_task", title=f"Tile {number}")["id"] for number in range(10)]

    def claim(attempt):
        with attempt[1].context() as ctx:
            try:
                return call(ctx, "nexus_claim_task", id=attempt[0])["id"]
            except Conflict:
                return None

    with ThreadPoolExecutor(4) as pool:
        won = pool.map(claim, [(id, machine) for id in ids for machine in pair * 2])
    assert sorted(filter(None, won)) == ids


def test_staleness_and_git_are_judged_in_each_callers_own_checkout(pair, monkeypatch):
    north, south = pair
    saved = call(north.ctx, "nexus_record_decision", decision="Hold for forty", files=["./oven.py::fire", "later.py"])
    assert saved["files"] == ["oven.py::fire", "later.py"]
    assert "'later.py' does not exist yet" in saved["receipt"].replace('"', "'")
    assert call(north.ctx, "nexus_list_decisions")["total"] == 1
    commit(
        south.repo, "Rewrite", {"oven.py": "def fire(plan):\n    for step in plan.steps:\n        yield step.run()\n"}
    )
    assert [call(each.ctx, "nexus_why", path="oven.py")["items"][0]["stale"] for each in pair] == [False, True]
    opened = {"tool_name": "Read", "tool_input": {"file_path": str(south.repo / "oven.py")}}
    assert "Hold for forty" in south.hook(monkeypatch, "PreToolUse", **opened)
    assert not south.hook(monkeypatch, "PreToolUse", **opened)
    call(south.ctx, "nexus_confirm_decision", id=saved["id"])
    assert not call(south.ctx, "nexus_list_stale_decisions")["total"]
    assert [call(each.ctx, "nexus_get_digest")["totals"]["commits"] for each in pair] == [2, 3]
    assert call(south.ctx, "nexus_list_decisions", project=str(north.repo))["total"] == 1


@pytest.mark.parametrize(
    ("there", "stale"), [({"oven.py": "def fire(plan):\n    yield from plan.steps\n"}, True), ({"other.py": ""}, False)]
)
def test_a_decision_made_at_an_unpushed_commit_is_judged_on_another_machine(pair, there, stale):
    north, south = pair
    commit(north.repo, "Glaze", {"glaze.py": "def dip(pot):\n    return pot.coat(2)\n"})
    call(north.ctx, "nexus_record_decision", decision="Hold for forty", files=["oven.py::fire", "glaze.py"])
    commit(south.repo, "Work on", there)
    assert call(south.ctx, "nexus_why", path="oven.py")["items"][0]["stale"] is stale
    assert "Hold for forty" in call(south.ctx, "nexus_brief")["text"]


def test_files_stay_local_and_what_cannot_use_the_hub_says_so(pair):
    north, _ = pair
    assert "kiln.heat" in json.dumps(call(north.ctx, "fs_read", path="oven.py"))
    assert "not the hub" in call(north.ctx, "nexus_backup")["warning"]
    with pytest.raises(Invalid, match="NEXUS_URL=off"):
        call(north.ctx, "nexus_import", kind="adr", path=".")
    assert {*sharing.NOT_WHEN_JOINED, *sharing.OWN_STORE, *sharing.ANYWHERE} <= catalog.entries().keys()


def test_a_search_that_the_hub_does_not_serve_says_how_to_get_it(pair):
    north, _ = pair
    with pytest.raises(Forbidden, match=r"not grant web_search to the token north.*nexus serve --toolsets"):
        call(north.ctx, "web_search", query="kilns")
    assert "not the hub" in nexus("keys", "add", "tavily", stdin="tvly-dev-Kq7Zp3Xw9Lm2Vb8N", **north.at).stdout


@contextmanager
def relay(hub):
    """An address that leads to the hub, to silence, or to the hub with its answer lost, as `mode` says."""
    listener, held = socket.create_server(("127.0.0.1", 0)), []
    state = {"mode": "silent", "url": f"http://127.0.0.1:{listener.getsockname()[1]}", "connections": 0}

    def pump(source, target):
        try:
            while data := source.recv(2**16):
                target.sendall(data)
        except OSError:
            pass

    def accept():
        while (client := listener.accept()[0]) and state["mode"] != "over":
            state["connections"] += 1
            held.append(client)
            if state["mode"] != "silent":
                held.append(upstream := socket.create_connection(("127.0.0.1", int(hub.url.rpartition(":")[2]))))
                threading.Thread(target=pump, args=[client, upstream], daemon=True).start()
                if state["mode"] == "lossy":
                    upstream.recv(1)
                    client.shutdown(socket.SHUT_RDWR)
                else:
                    threading.Thread(target=pump, args=[upstream, client], daemon=True).start()
        client.close()

    thread = threading.Thread(target=accept)
    thread.start()
    try:
        yield state
    finally:
        state["mode"] = "over"
        socket.create_connection(listener.getsockname()).close()
        thread.join()
        for each in (listener, *held):
            each.close()


def test_a_capture_waits_for_the_hub_and_arrives_exactly_once(hub, pair, monkeypatch):
    north, _ = pair
    with relay(hub) as way:
        north.ctx.hub = link.Link(way["url"], north.env["NEXUS_TOKEN"])
        assert "hub gave no brief" in north.hook(monkeypatch, "SessionStart", way["url"], source="startup")
        for prompt in ("Glaze the bowls", "Then fire them", "And label them"):
            north.hook(monkeypatch, "UserPromptSubmit", way["url"], prompt=prompt)
        assert (outbox.size(north.ctx), way["connections"]) == (4, 2), "A silent hub is left alone for a while"
        way["mode"] = "lossy"
        with pytest.raises(Unavailable, match="gave no answer"):
            calls.deliver(north.ctx)
        assert outbox.size(north.ctx) == 4
        way["mode"] = "open"
        log = call(north.ctx, "nexus_list_events", type="agent")["items"]
    assert [event["message"] for event in log[::-1]] == [
        *("Started", "Asked: Glaze the bowls", "Asked: Then fire them", "Asked: And label them")
    ]
    assert outbox.size(north.ctx) == 0
    session = hub.ctx.records.first(SESSION, "r.agent = :agent", {"agent": log[0]["actor"]})
    assert (len(session["prompts"]), session["transcript"], session["process"]) == (3, "", "")


@pytest.mark.parametrize(("event", "most"), [("SessionStart", 1.5), ("Stop", 1), ("UserPromptSubmit", 0.5)])
def test_a_hook_gives_a_silent_hub_only_its_stated_time(hub, pair, monkeypatch, event, most):
    north, _ = pair
    north.hook(monkeypatch, "SessionStart", source="startup")
    waits, connect = [], socket.create_connection

    def noting(address, timeout, *others):
        waits.append(timeout)
        return connect(address, timeout, *others)

    with relay(hub) as way, monkeypatch.context() as patch:
        patch.setattr(socket, "create_connection", noting)
        north.hook(monkeypatch, event, way["url"], source="resume", prompt="Glaze the bowls")
    assert waits and max(waits) <= most


def test_captures_wait_for_their_own_hub(hub, pair, monkeypatch):
    north, _ = pair
    with relay(hub) as other:
        north.hook(monkeypatch, "UserPromptSubmit", other["url"], prompt="For another team")
    assert not call(north.ctx, "nexus_list_sessions")["total"]


def test_join_saves_the_hub_for_clients_that_pass_no_variables(hub, home):
    token = hub.token("heron")
    assert "not known" in nexus("hub", "join", hub.url, stdin="mcp_wrong", code=1).stderr
    assert "as user@heron" in nexus("hub", "join", f"{hub.url}/mcp/", stdin=f"{token}\r\n").stdout
    assert os.name == "nt" or (home / ".nexus" / "hub.json").stat().st_mode & 0o077 == 0
    with Context(foreground=True) as ctx:
        assert call(ctx, "nexus_version")["actor"] == "user@heron"
        call(ctx, "nexus_leave_hub")
    assert Context().hub is None
    assert not files_holding(home, token)


def test_which_hub_the_variables_and_the_saved_file_name(monkeypatch, tmp_path):
    saved = tmp_path / "hub.json"
    saved.write_text('{"url": "https://saved.invalid", "token": "kept"}', encoding="utf-8")

    def found(**variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return link.find(str(saved))

    assert found() == ("https://saved.invalid", "kept", False)
    assert found(NEXUS_URL="OFF") is None
    assert found(NEXUS_URL="other.invalid:8787/") == ("http://other.invalid:8787", "", False)
    for name, url in (("BASE_URL", "https://b.invalid/"), ("MCP_URL", "https://b.invalid/mcp")):
        assert found(**{f"TAVILY_BRIDGE_{name}": url}, TAVILY_BRIDGE_MCP_TOKEN="t") == ("https://b.invalid", "t", True)
    saved.write_text("{", encoding="utf-8")
    with pytest.raises(Invalid, match=r"hub\.json"):
        found().post({}, 1)


def example(name, schema, bait):
    """An argument that is valid where possible, and a path wherever one could be taken."""
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "array":
        return [example(name, schema["items"], bait)]
    text = f"file:{bait}/oven.py" if name == "ref" else f"{bait}/oven.py"
    return {"integer": 1, "number": 1, "boolean": True, "object": {}, "string": text}[schema["type"]]


@pytest.mark.parametrize("asks", [False, True])
def test_no_shared_operation_lets_a_visitor_reach_the_hubs_disk(ctx, tmp_path, monkeypatch, asks):
    """The hub has a checkout with records of its own. The visitor claims to be in it, and names it everywhere."""
    bait = make_repo(tmp_path / "bait", "https://forge.invalid/team/bait")
    commit(bait, "Fire", {"oven.py": OVEN})
    owner = ctx.derive(cwd=str(bait))
    call(owner, "nexus_record_decision", decision="Hold for forty", files=["oven.py"])
    call(owner, "nexus_store_memory", content="It cools slowly", files=["oven.py::fire"])
    call(owner, "nexus_create_task", title="Fire it")
    monkeypatch.setenv("NEXUS_PROJECTS_DIR", str(bait))
    monkeypatch.setenv("CODEX_HOME", str(bait))
    place = describe(owner.place)
    places = {"": place} | ({f"{bait}/oven.py": place} if asks else {})
    touched, watching = [], [True]

    def watch(event, arguments):
        is_program = event in ("subprocess.Popen", "os.posix_spawn", "os.exec")
        if watching and (is_program or (event.startswith(("open", "os.")) and str(bait) in str(arguments[:1]))):
            touched.append((tool, event, arguments[0]))

    for name in ("stat", "lstat"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, *a, real=real, **k: watch("os.stat", [path]) or real(path, *a, **k))
    sys.addaudithook(watch)
    token, passed = {"name": "guest", "id": 1, "prefix": "mcp_0"}, set()
    shared = [each for each in catalog.entries().values() if sharing.is_shared(each["module"], each["effects"])]
    try:
        for entry in sorted(
            shared, key=lambda each: ("delete" in each["name"] or "forget" in each["name"], "write" in each["effects"])
        ):
            tool, schema = entry["name"], entry["input_schema"]
            if "network" in entry["effects"]:
                continue
            least = {name: example(name, schema["properties"][name], bait) for name in schema.get("required", ())}
            more = [{name: example(name, each, bait)} for name, each in schema["properties"].items()]
            for extra in ({}, *more, {"project": "*"}, {"project": "bait"}):
                for described in (places, {"": {"project": "elsewhere"}}):
                    guest = ctx.derive(actor="codex:wren@guest")
                    guest.receive(Visitor(token, described, Unanswered() if asks else None))
                    try:
                        call(guest, tool, **least | extra)
                        passed.add(tool)
                    except NexusError:
                        pass
        tool = "hook:touch"
        request = {"tool": tool, "places": places, "args": {"paths": [f"{bait}/oven.py", "oven.py"]}}
        guest.tools = frozenset(["nexus_why"])
        assert "text" in visits.receive(guest, token, request)["result"]
    finally:
        watching.clear()
    assert not touched
    assert {"nexus_why", "nexus_brief", "nexus_record_decision", "nexus_get_risks", "nexus_audit_evolution"} <= passed


class Unanswered(dict):
    """A visitor that answers every question with "I do not know"."""

    def __contains__(self, key):
        return True

    def __missing__(self, key):
        return None
