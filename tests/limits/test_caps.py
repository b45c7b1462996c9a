"""Limits that cut, prune, close or time out. Where the real figure would take long, a smaller one stands in."""

import asyncio
import sys
from contextlib import ExitStack

import pytest
from starlette.requests import Request

from nexus_core.agents import calls
from nexus_core.automation import actions
from nexus_core.errors import Invalid, NexusError, OverLimit
from nexus_core.gateway.access import audit
from nexus_core.gateway.catalog import reader
from nexus_core.gateway.proxy import live, saved, schemas
from nexus_core.gateway.web import markup
from nexus_core.knowledge import curation
from nexus_core.runtime.hub import link, outbox
from nexus_core.store.kinds import PROJECT, SESSION
from nexus_tui.mcp_server.hub import gate
from nexus_tui.shell import themes
from tests.gateway import awkward_server
from tests.models import Step, say
from tests.support import call, write


def test_an_element_is_cut_at_28_kb_however_much_space_leads_it():
    page = f"<div>{' ' * 200_000}<div>{'a ' * 100_000}"
    found = markup._do("elements", page, "", {"selector": "div", "attribute": "", "offset": 0, "limit": 2})
    assert [item["text"] for item in found["items"]] == ["a " * 13_998 + "a…"] * 2


def test_a_servers_references_share_one_allowance():
    repeating = {"properties": {key: {"$ref": "#/a"} for key in "abc"}, "a": {"title": "a" * 1_000_000}}
    listed = [{"name": name, "inputSchema": repeating} for name in "abcd"] + [{"name": "plain"}]
    tools, aside = schemas.sort_out("s", listed)
    assert [tool["tool"] for tool in tools] == ["a", "b", "plain"]
    assert ["8,000,000" in each["reason"] for each in aside] == [True, True]


def test_the_idlest_session_makes_room_and_busy_ones_do_not(ctx, monkeypatch):
    monkeypatch.setattr(live, "SESSION_LIMIT", 2)
    monkeypatch.setattr(saved, "SERVER_LIMIT", 3)
    program = {"command": sys.executable, "args": ["-S", awkward_server.__file__]}
    with ExitStack() as stack:
        stack.callback(live.close)
        for name in "abc":
            call(ctx, "mcp_connect", name=name, **program)
        assert [each["state"] for each in call(ctx, "mcp_servers")["items"]] == ["idle", "running", "running"]
        with pytest.raises(OverLimit, match="3 servers"):
            call(ctx, "mcp_connect", name="d", **program)
        for name in "bc":
            stack.enter_context(live.opened(ctx, saved.require(ctx, name)))
        with pytest.raises(OverLimit, match="2 MCP servers are busy"):
            call(ctx, "mcp_connect", name="a")


@pytest.mark.parametrize(("limit", "fits"), [("FILE_LIMIT", 2), ("TEXT_LIMIT", 64)])
def test_a_catalog_source_may_just_reach_its_limits(tmp_path, monkeypatch, limit, fits):
    write(tmp_path, {f"agents/{name}.md": "---\ndescription: Pots\n---\nFired." for name in "ab"})
    monkeypatch.setattr(reader, limit, fits)
    assert len(reader.read(tmp_path / "agents", lambda: None)[0]) == 2
    monkeypatch.setattr(reader, limit, fits - 1)
    with pytest.raises(Invalid, match=f"more than {fits - 1} "):
        reader.read(tmp_path / "agents", lambda: None)


def test_32_calls_of_a_reply_are_run_and_one_of_over_256_is_refused(ctx, models):
    ran = []
    tools = [calls.Tool("fire", "Fires", {"type": "object", "properties": {}}, lambda given: ran.append(given) or "")]
    models.script(Step(calls=(("fire", {}),) * 33), say("Done."), Step(calls=(("fire", {}),) * 257))
    reply = calls.ask(ctx, "Fire", model="mock", tools=tools)
    assert "at most 32 calls" in reply.messages[-2]["text"]
    with pytest.raises(NexusError, match="past 256 tool calls"):
        calls.ask(ctx, "Fire", model="mock", tools=tools)
    assert len(ran) == 32


def test_the_outbox_drops_its_oldest_lines_but_no_session(ctx, monkeypatch):
    monkeypatch.setattr(outbox, "KEPT", 3)
    call(ctx, "nexus_create_task", title="Fire")
    project = ctx.records.first(PROJECT, "1")
    with ctx.records.change("hook"):
        quiet, busy = (
            ctx.records.insert(SESSION, project, agent=name, seen_at=ctx.records.now()) for name in ("wren", "otter")
        )
    ctx.hub = link.Link("http://hub.invalid", "mock-token")
    for number, session in enumerate([quiet] * 2 + [busy] * 5):
        outbox.add(ctx, session, str(number), ctx.place)
    assert [[news for _, news in each["lines"]] for each in outbox.waiting(ctx)] == [["1"], ["4", "5", "6"]]


def test_the_audit_log_keeps_its_newest_entries(ctx, monkeypatch):
    monkeypatch.setattr(audit, "KEPT", 2)
    for event in ("token.create", "key.reveal", "token.revoke"):
        audit.record(ctx, event)
    assert ctx.db.column("SELECT event FROM audit_log ORDER BY id") == ["key.reveal", "token.revoke"]


async def test_a_body_that_never_comes_is_given_up(monkeypatch):
    monkeypatch.setattr(gate, "BODY_SECONDS", 0.01)
    with pytest.raises(gate.Refusal) as refused:
        await gate._body(Request({"type": "http", "headers": []}, asyncio.Event().wait), 1)
    assert refused.value.status == 408


def test_a_step_passes_on_both_ends_of_500_kb(ctx):
    code = "print('first', 'a' * 900_000, 'last')"
    text = actions.run_command.function(ctx, command=sys.executable, args=["-S", "-c", code])["text"]
    assert text.startswith("first") and text.endswith("last") and 499_000 < len(text) <= 500_000


def test_a_filter_that_finds_too_many_memories_forgets_none(ctx, monkeypatch):
    monkeypatch.setattr(curation, "BULK_LIMIT", 1)
    for content in ("The kiln is hot", "Glaze comes on Monday"):
        call(ctx, "nexus_store_memory", content=content)
    with pytest.raises(Invalid, match="more than 1 memories"):
        call(ctx, "nexus_forget_memory", queue="active", confirm=True)
    assert call(ctx, "nexus_list_memories")["total"] == 2


def test_a_theme_that_is_too_large_is_named_and_the_others_load(tmp_path):
    write(tmp_path, {"themes/large.toml": "#" * 1_000_001, "themes/full.toml": "#" * 1_000_000})
    loaded, (problem,) = themes.load(str(tmp_path))
    assert "large.toml" in problem and "1,000,000" in problem
    assert "full" in {theme.name for theme in loaded}
