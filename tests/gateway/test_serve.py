"""`nexus serve`: who gets in, what they may run, and how often."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import mcp
import pytest
from mcp.client.oauth import BearerAuth
from starlette.routing import Mount

from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound
from nexus_core.gateway.access import grants, tokens
from nexus_core.gateway.access.rates import Rates, TooOften
from nexus_core.masking import mask
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_tui.mcp_server.hub import serve
from nexus_tui.mcp_server.hub.visitors import Visitors
from tests.hubs import ADMIN, bearer, serving
from tests.support import call, files_holding, nexus, nexus_json


def every_route(routes, prefix=""):
    for route in routes:
        if isinstance(route, Mount):
            yield from every_route(route.routes, route.path)
        else:
            yield from ((method, prefix + route.path.replace("{id}", "1")) for method in route.methods - {"HEAD"})


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hub"), "--toolsets", "all") as running:
        yield running


def test_every_route_but_health_refuses_bad_tokens_origins_and_bodies(hub):
    good, revoked = hub.token(), hub.token("leaver")
    tokens.revoke_token(hub.ctx, id="leaver")
    with Context(home=str(hub.home), clock=lambda: hub.ctx.clock() - timedelta(hours=2)) as earlier:
        expired = tokens.create_token(earlier, name="old", expires_in_seconds=3_600)["token"]
    wrong = good[:-1] + "01"[good[-1] == "0"]
    every = {*every_route(serve.routes(Visitors((), hub.ctx.place), Rates())), ("GET", "/elsewhere")}
    every |= {(method, path) for method in ("POST", "GET", "DELETE") for path in serve.MCP_PATHS}
    every.remove(("GET", "/health"))
    managing = {route for route in every if route[1].startswith("/admin")}
    assert {("GET", "/admin/keys/export"), ("PATCH", "/admin/api/server-info")} < managing
    for routes, right, other in ((every - managing, good, ADMIN), (managing, ADMIN, good)):
        for method, path in routes:
            for token in ("", wrong, expired, revoked, other):
                reply = hub.http.request(method, path, headers=bearer(token))
                assert (reply.status_code, list(reply.json())) == (401, ["error"]), (method, path)
            for header, status in (("Origin", 403), ("Host", 421)):
                value = "pages.invalid" if header == "Host" else "http://pages.invalid"
                assert hub.http.request(method, path, headers=bearer(right) | {header: value}).status_code == status
            large = b" " * (2**20 * (4 if path == "/call" else 1) + 1)
            assert hub.http.request(method, path, headers=bearer(right), content=large).status_code == 413
    assert hub.http.post("/mcp", headers=bearer(good), content=iter([b" " * 2**19] * 3)).status_code == 413
    assert hub.http.post("/mcp", params={"token": good}).status_code == 401
    assert "revoked" in hub.post(revoked, "tools/list").json()["error"]
    assert "expired" in hub.post(expired, "tools/list").json()["error"]
    assert hub.http.get("/health").json() == {"ok": True, "activeKeys": 0}
    assert ":gateway" in hub.http.get("/admin").json()["error"]
    for token in (good, wrong, expired, revoked):
        assert not files_holding(hub.folder, token.partition(".")[2])
    assert 0 < hub.admin("GET", "/audit-logs", params={"eventType": "admin.auth"})["pagination"]["totalItems"] <= 20


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdk_client_writes_under_the_tokens_name(hub, mode):
    async with mcp.Client(
        f"{hub.url}/mcp?project=Pier-{mode}", auth=BearerAuth(hub.token("otter")), mode=mode
    ) as client:
        assert "nexus_brief" in {tool.name for tool in (await client.list_tools()).tools}
        await client.call_tool("nexus_create_task", {"title": "Tar the hull"})
        assert "Tar the hull" in (await client.call_tool("nexus_brief", {})).content[0].text
    (task,) = call(hub.ctx, "nexus_list_tasks", project=f"pier-{mode}")["items"]
    assert task["author"].endswith("@otter")


def test_a_client_with_no_project_shares_that_of_the_hubs_folder_and_cannot_claim_twice(hub):
    token = hub.token()
    assert "project commons" in hub.call(token, "nexus_create_task", title="Sweep")
    assert [task["title"] for task in call(hub.ctx, "nexus_list_tasks")["items"]] == ["Sweep"]
    id = call(hub.ctx, "nexus_list_tasks")["items"][0]["id"]
    assert "Claimed" in hub.call(token, "nexus_claim_task", id=id)
    assert "conflict" in hub.call(token, "nexus_claim_task", id=id)
    assert "cannot look at the path" in hub.call(token, "nexus_brief", project=str(hub.folder))
    for tool in ("nexus_get_plan", "nexus_get_risks", "nexus_fleet_overview", "nexus_get_digest"):
        assert "Error" not in hub.call(token, tool)


def test_a_session_serves_only_the_token_that_opened_it(hub):
    mine, other = hub.token(), hub.token()
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "x", "version": "1"}}
    headers = {"Accept": "application/json, text/event-stream"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    headers["Mcp-Session-Id"] = hub.http.post("/mcp", json=body, headers=headers | bearer(mine)).headers[
        "mcp-session-id"
    ]
    ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
    assert [hub.http.post("/mcp", json=ping, headers=headers | bearer(it)).status_code for it in (other, mine)] == [
        404,
        200,
    ]


def test_files_and_commands_need_a_grant_even_under_all(hub):
    (hub.folder / "commons" / "note.txt").write_text("on the hub", encoding="utf-8")
    plain, reader = hub.token(), hub.token(tools=["fs_read", "nexus_list_tasks"])
    assert hub.tools(plain).isdisjoint({"fs_read", "cmd_execute", "nexus_optimize_tokens", "nexus_create_token"})
    assert "forbidden" in hub.call(plain, "fs_read", path="note.txt")
    assert "forbidden" in hub.call(plain, "tool_call", name="nexus_import_cc_memories")
    assert "error" in hub.post(plain, "resources/read", uri="nexus://filesystem/note.txt").json()
    assert hub.tools(reader) == {"fs_read", "nexus_list_tasks"}
    assert "on the hub" in hub.call(reader, "fs_read", path="note.txt")
    assert "forbidden" in hub.call(reader, "fs_read", path=str(hub.home / "nexus.db"))
    assert "forbidden" in hub.call(reader, "nexus_create_task", title="No")
    for actor in ("user", "user@"):
        body = {"tool": "nexus_create_token", "args": {"name": "mine"}, "actor": actor}
        reply = hub.http.post("/call", json=body, headers=bearer(hub.token(tools=["admin"])))
        assert "Only the user" in reply.json()["error"]["message"]


@pytest.mark.parametrize("way", ["mcp", "call", "tool_call"])
def test_no_way_in_runs_a_file_command_or_worker_tool_without_a_grant(hub, way):
    token = hub.token()
    guarded = {
        name
        for name, entry in catalog.entries().items()
        if {"files", "exec", "destructive"} & set(entry["effects"]) or entry["toolset"] in ("automation", "agents")
    }
    assert {"fs_write", "cmd_execute", "nexus_spawn_workers", "bg_start", "nero_spawn"} <= guarded
    assert hub.tools(token).isdisjoint(guarded)
    for tool in guarded:
        if way == "call":
            # A token each, as calls that reach outside count towards a rate even when refused.
            reply = hub.http.post("/call", json={"tool": tool}, headers=bearer(hub.token(rate_limit=9)))
            assert reply.json()["error"]["code"] == "forbidden", tool
        elif way == "mcp":
            assert "Error (forbidden)" in hub.call(hub.token(rate_limit=9), tool), tool
        else:
            assert "Error (forbidden)" in hub.call(token, "tool_call", name=tool), tool


def test_the_owner_is_told_of_unshared_keys_and_of_wide_grants(ctx):
    def said(*served):
        return " ".join(serve.notes(ctx, frozenset(served), loopback=True))

    tokens.create_token(ctx, name="wren")
    assert not said("core")
    call(ctx, "nexus_add_key", provider="tavily", secret="tvly-dev-Kq7Zp3Xw9Lm2Vb8N")
    assert "add `search,web_search`" in said("core")
    assert not said("core", "search") + said("all")
    assert "for this machine or its accounts, such as browse" in said("gateway")


def test_only_a_toolset_that_is_named_grants_the_hubs_machine():
    entries = catalog.entries()
    for served in ("core", "all", "spine", "memory", "insight", "search"):
        for tool in grants.of(frozenset([served]), ()).tools:
            assert {"files", "exec", "destructive"}.isdisjoint(entries[tool]["effects"]), tool
            assert entries[tool]["toolset"] not in ("automation", "agents", "admin"), tool
            assert not tool.startswith(("github_", "cicd_", "browser", "mcp_")), tool
    assert "cmd_execute" in grants.of(frozenset(["workspace"]), ()).tools
    assert "cmd_execute" not in grants.of(frozenset(["workspace"]), ("spine",)).tools


def test_a_tokens_own_limit_bites_and_spares_the_others(hub):
    slow, other = hub.token(rate_limit=3), hub.token()
    replies = [hub.post(slow, "prompts/list") for _ in range(5)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429, 429]
    assert 0 < replies[-1].json()["retryAfterMs"] <= 60_000
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
    assert hub.post(other, "prompts/list").status_code == 200


def admitted(rates, tries, *, metered, holders=1):
    passed = 0
    for number in range(tries):
        try:
            rates.request({"rate_limit": None, "prefix": str(number % holders)}, metered=metered)
            passed += 1
        except TooOften:
            pass
    return passed


def test_limits_can_be_saved_and_a_variable_wins(ctx, monkeypatch):
    call(ctx, "nexus_set_search_settings", settings={"hub_token_rate": "3"})
    assert admitted(Rates(), 40, metered=False) == 3
    monkeypatch.setenv("MCP_RATE_LIMIT_PER_MINUTE", "5")
    monkeypatch.setenv("ADMIN_KEY_REVEAL_RATE_LIMIT_PER_MINUTE", "1")
    rates = Rates()
    assert admitted(rates, 40, metered=False) == 5
    rates.reveal()
    with pytest.raises(TooOften):
        rates.reveal()


def test_default_limits_count_outside_calls_and_set_ones_count_all(monkeypatch):
    assert admitted(Rates(), 700, metered=False) == 700
    assert admitted(Rates(), 700, metered=True) == 60
    assert admitted(Rates(), 700, metered=True, holders=20) == 600
    monkeypatch.setenv("MCP_RATE_LIMIT_PER_MINUTE", "4")
    monkeypatch.setenv("MCP_GLOBAL_RATE_LIMIT_PER_MINUTE", "10")
    assert [admitted(Rates(), 40, metered=False, holders=holders) for holders in (2, 5)] == [8, 10]
    monkeypatch.setenv("MCP_RATE_LIMIT_PER_MINUTE", "many")
    with pytest.raises(Invalid, match="MCP_RATE_LIMIT_PER_MINUTE"):
        Rates()


def test_tokens_through_the_admin_api_are_audited_and_never_kept(hub):
    wanted = {
        "description": "Build server",
        "expiresInSeconds": 600,
        "allowedTools": ["nexus_add_blocker"],
        "rateLimit": 9,
    }
    made = hub.admin("POST", "/tokens", json=wanted)
    id, token = made["id"], made["token"]
    assert "Created" in hub.call(token, "nexus_add_blocker", text=f"Cannot use {token}")
    listed = next(each for each in hub.admin("GET", "/tokens") if each["id"] == id)
    assert (listed["tokenPrefix"], listed["description"], listed["rateLimit"]) == (token[:16], "Build server", 9)
    assert listed["lastUsedAt"]
    assert "only its hash" in hub.admin("GET", f"/tokens/{id}/reveal", 410)["error"]
    assert hub.admin("POST", f"/tokens/{id}/revoke") == {"ok": True}
    assert hub.post(token, "tools/list").status_code == 401
    assert hub.admin("DELETE", f"/tokens/{id}") == {"ok": True}
    hub.admin("DELETE", f"/tokens/{id}", 404)
    query = {"resourceType": "client_token", "resourceId": id, "order": "asc", "limit": 3}
    log = hub.admin("GET", "/audit-logs", params=query)
    assert [entry["eventType"] for entry in log["logs"]] == ["token.create", "token.reveal", "token.revoke"]
    assert log["pagination"] == {"totalItems": 4, "totalPages": 2, "currentPage": 1, "limit": 3}
    assert (log["logs"][0]["actor"], log["logs"][0]["ip"]) == ("admin", "127.0.0.1")
    assert not hub.admin("GET", "/audit-logs", params={"dateTo": "2001-01-01"})["logs"]
    for secret in (token.partition(".")[2], ADMIN):
        assert not files_holding(hub.folder, secret)


@pytest.mark.parametrize(
    "body", [b"[1]", b"{", b'{"rateLimit": 0}', b'{"expiresInSeconds": "soon"}', b'{"description": 1, "name": "a:b"}']
)
def test_a_bad_admin_body_is_named(hub, body):
    assert hub.admin("POST", "/tokens", 400, content=body)["error"]


@pytest.mark.parametrize(
    "body",
    [
        [],
        {"tool": "nexus_brief", "places": {"": 1}},
        {"tool": "nexus_brief", "places": {"x": {}}},
        {"tool": "nexus_brief", "actor": 7},
        {"tool": "nexus_brief", "answers": []},
    ],
)
def test_a_bad_call_is_named(hub, body):
    assert hub.http.post("/call", json=body, headers=bearer(hub.token())).json()["error"]["code"] == "invalid"


def test_access_commands(ctx):
    made = nexus_json("access", "create", "laptop", "--expires", "2d", "--tools", "spine,fs_read")
    assert tokens.verify(ctx, made["token"])["tools"] == ["spine", "fs_read"]
    assert made["token"] not in mask(f"it is {made['token']} now")
    with closing(sqlite3.connect(ctx.db.path)) as db:
        assert made["token"][17:] not in "".join(db.iterdump())
    tokens.create_token(ctx, name="Laptop")
    with pytest.raises(Conflict, match="1, 2"):
        tokens.revoke_token(ctx, id="laptop")
    assert "revoked" in nexus("access", "revoke", made["id"]).stdout
    assert tokens.revoke_token(ctx, id="laptop")["id"] == 2
    with pytest.raises(NotFound, match="Did you mean nexus_brief"):
        tokens.create_token(ctx, name="typo", tools=["nexus_breif"])
    for tool in ("nexus_list_tokens", "nexus_list_audit"):
        with pytest.raises(Forbidden):
            call(ctx.derive(actor="claude:wren"), tool)


def test_a_taken_port_is_named(hub):
    assert "Choose another --port" in nexus("serve", "--port", hub.url.rpartition(":")[2], code=1).stderr
