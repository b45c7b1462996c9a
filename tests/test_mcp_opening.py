"""A second start answers a client's opening before the SDK has loaded, and only with what the SDK would say."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from nexus_tui.mcp_server.opening import Opening
from tests.support import call

# The SDK cannot load until the file named in the first argument exists.
HELD_BACK = """
import os, sys, time
gate = sys.argv[1]
def hold(event, arguments):
    while event == "import" and arguments[0] == "mcp_types" and not os.path.exists(gate):
        time.sleep(0.01)
sys.addaudithook(hold)
sys.argv[1:] = ["mcp"]
from nexus_tui.__main__ import main
main()
"""
ME = {"name": "x", "version": "1"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": ME}
META = {"protocolVersion": "2026-07-28", "clientCapabilities": {}, "clientInfo": ME}
STATELESS = {"_meta": {f"io.modelcontextprotocol/{name}": value for name, value in META.items()}}


@contextmanager
def serving(gate):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([sys.executable, "-c", HELD_BACK, gate], **pipes) as server:

        def send(method, params, id=1):
            message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
            print(json.dumps(message), file=server.stdin, flush=True)
            return id and json.loads(server.stdout.readline())

        try:
            yield send
        finally:
            gate.touch()
        assert server.communicate(timeout=60)[0] == ""


def opening(send, era):
    if era:
        return [send("server/discover", era), send("tools/list", era)]
    return [send("initialize", HELLO), send("notifications/initialized", {}, id=None), send("tools/list", {})]


@pytest.mark.parametrize("era", [{}, STATELESS], ids=["handshake", "stateless"])
def test_a_second_start_answers_before_the_sdk_has_loaded_and_then_works(era, tmp_path, ctx):
    (gate := tmp_path / "gate").touch()
    with serving(gate) as send:
        first = opening(send, era)
    assert first[-1]["result"]["tools"]
    gate.unlink()
    with serving(gate) as send:
        assert opening(send, era) == first
        gate.touch()
        # Every request here has the same id, which a client may use again once it is answered.
        made = send("tools/call", era | {"name": "nexus_create_task", "arguments": {"title": "Prune"}})
        assert "Created task:1" in made["result"]["content"][0]["text"]
    assert call(ctx, "nexus_get", ref="task:1")["author"].startswith("x:")


def converse(home, *requests, tools="some", sdk=lambda method: {"result": {"to": method}}):
    """Which requests were answered early, and all that the client got. `sdk` gives the real answers."""
    sent, early = [], []
    between = Opening(str(home), tools, lambda line: sent.append(json.loads(line)))
    for id, (method, params) in enumerate(requests):
        before = len(sent)
        passed = json.loads(between.inward(json.dumps({"id": id, "method": method, "params": params})))
        early.append(len(sent) > before)
        between.outward(json.dumps({"jsonrpc": "2.0", "id": passed["id"], **sdk(method)}))
    assert [answer["id"] for answer in sent] == list(range(len(requests)))
    return early, [answer.get("result") for answer in sent]


def test_an_answer_is_repeated_only_to_the_same_request_after_the_same_handshake_for_the_same_tools(home):
    hello, tools, prompts = ("initialize", {"v": 1}), ("tools/list", {}), ("prompts/list", {})
    assert converse(home, hello, tools, prompts)[0] == [False] * 3
    assert converse(home, hello, prompts, tools)[0] == [True] * 3
    assert converse(home, hello, tools, tools="others")[0] == [False] * 2
    assert converse(home, ("initialize", {"v": 2}), tools)[0] == [False] * 2
    assert converse(home, tools)[0] == [False]
    assert converse(home, hello, ("tools/list", {"cursor": "a"}), prompts)[0] == [True, False, False]
    assert converse(home, hello, tools, tools)[0] == [True, True, False]
    assert converse(home, hello, ("tools/call", {}), tools)[0] == [True, False, False]


def test_the_sdk_has_the_last_word_and_errors_are_not_kept(home):
    hello = ("initialize", {})
    converse(home, hello)
    converse(home, hello, sdk=lambda method: {"result": {"new": True}})
    assert converse(home, hello, sdk=lambda method: {"error": {}}) == ([True], [{"new": True}])
    assert converse(home, hello)[0] == [False]


@pytest.mark.parametrize("content", [b"", b"\xff{", b"[]", b"[" * 100_000], ids=len)
def test_a_damaged_file_of_answers_is_replaced(home, content):
    converse(home, ("initialize", {}))
    (file,) = (home / "mcp-openings").iterdir()
    file.write_bytes(content)
    assert [converse(home, ("initialize", {}))[0] for _ in range(2)] == [[False], [True]]


def test_what_is_kept_stays_small_and_a_home_that_cannot_be_written_does_no_harm(home):
    for number in range(40):
        converse(home, ("initialize", {}), tools=number)
    for number in range(40):
        converse(home, ("initialize", {"v": number}), tools="last")
    sizes = [len(json.loads(file.read_bytes())) for file in (home / "mcp-openings").iterdir()]
    assert (len(sizes), max(sizes)) == (8, 32)
    (home / "file").touch()
    assert converse(home / "file", ("initialize", {})) == ([False], [{"to": "initialize"}])


def test_lines_that_are_no_requests_reach_the_sdk_unchanged(home):
    deep = ['{"id":1,"method":"initialize","params":' + "[" * n + "]" * n + "}" for n in range(850, 1_010)]
    for line in ["", "{", "[]", '{"id": [], "method": "initialize"}', '{"id": 1, "method": {}}', *deep]:
        assert Opening(str(home), "", pytest.fail).inward(line) == line
