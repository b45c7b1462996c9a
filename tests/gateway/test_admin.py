"""A real hub with mock services behind it: the admin API's keys, settings and usage, and who reaches them."""

import json
import os

import mcp
import pytest

from nexus_core.gateway.keys import usage
from nexus_core.runtime.hub.visitor import Visitor
from tests.automation.support import Workers
from tests.hubs import ADMIN, serving
from tests.models import Models, use
from tests.search_services import Services
from tests.support import NEXUS, call, files_holding, nexus

KEYS = {"/keys": "tvly-dev-Qm7c2VtLw9ZxR4bN8sKd1Hf6", "/brave-keys": "BSAp3Xv8Lq1Tz6Wm0Rc5Yh2Jd9Nb"}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    variables = {"NEXUS_LOG_FILE": "calls.log", "SEARCH_SOURCE_MODE": "combined", "ENABLE_QUERY_AUTH": "true"}
    variables |= {"NEXUS_SEARCH_CACHE_SECONDS": "0"}
    with Services() as services, Models() as models:
        variables |= services.addresses() | models.variables()
        with serving(tmp_path_factory.mktemp("hub"), "--toolsets", "core,search,web_search", **variables) as hub:
            services.credits[KEYS["/keys"]] = 850
            hub.services, hub.models = services, models
            yield hub


@pytest.fixture
def hub(running):
    yield running
    for secret in (*KEYS.values(), ADMIN):
        assert not files_holding(running.folder, secret)
    for table in ("search_keys", "search_usage", "audit_log"):
        running.ctx.db.rows(f"DELETE FROM {table}")


def audited(hub, **query):
    return [entry["eventType"] for entry in hub.admin("GET", "/audit-logs", params=query | {"order": "asc"})["logs"]]


@pytest.mark.parametrize(("path", "other", "kind"), [(*KEYS, "tavily_key"), (*reversed(KEYS), "brave_key")])
def test_a_key_is_added_changed_revealed_and_removed(hub, path, other, kind):
    key = KEYS[path]
    assert key not in hub.admin("POST", path, 400, json={"label": "Main", "apiKey": [key]})["error"]
    id = hub.admin("POST", path, json={"label": "Main", "apiKey": key})["id"]
    hub.admin("POST", path, 409, json={"label": "Again", "apiKey": key})
    assert hub.http.get("/health").json() == {"ok": True, "activeKeys": 1}
    assert hub.admin("PATCH", f"{path}/{id}", json={"status": "disabled"}) == {"ok": True}
    assert "active" in hub.admin("PATCH", f"{path}/{id}", 400, json={"status": "asleep"})["error"]
    (listed,) = hub.admin("GET", path)
    assert (listed["id"], listed["label"], listed["status"]) == (id, "Main", "disabled")
    assert listed["maskedKey"].endswith(key[-4:]) and key not in json.dumps(listed)
    assert ("remainingCredits" in listed) == (kind == "tavily_key")
    hub.admin("GET", f"{other}/{id}/reveal", 404)
    assert hub.admin("GET", f"{path}/{id}/reveal") == {"apiKey": key}
    assert not files_holding(hub.folder, key)
    assert hub.admin("DELETE", f"{path}/{id}") == {"ok": True}
    assert hub.admin("GET", path) == []
    verbs = [event.partition(".")[2] for event in audited(hub, resourceType=kind)]
    assert verbs == ["create", "update", "reveal", "delete"]


def test_keys_are_exported_imported_and_asked_for_their_credits(hub):
    ids = [hub.admin("POST", path, json={"label": "Main", "apiKey": key})["id"] for path, key in KEYS.items()]
    document = hub.admin("GET", "/keys/export")
    assert [document[name][0]["apiKey"] for name in ("tavily", "brave")] == list(KEYS.values())
    hub.admin("DELETE", f"/keys/{ids[0]}")
    report = hub.admin("POST", "/keys/import", json=document)
    assert (report["ok"], report["summary"]["imported"], len(report["skipped"])) == (True, 1, 1)
    assert "schemaVersion" in hub.admin("POST", "/keys/import", 400, json={"path": "keys.json"})["error"]
    id = hub.admin("GET", "/keys")[0]["id"]
    assert hub.admin("POST", f"/keys/{id}/refresh-credits")["credits"]["remaining"] == 850
    assert hub.admin("POST", "/keys/sync-credits") == {"ok": True, "total": 1, "success": 1, "failed": 0}
    assert hub.admin("GET", "/keys")[0]["totalCredits"] == 1_000
    hub.ctx.db.rows("UPDATE search_keys SET credits_locked_until = '9999'")
    hub.admin("POST", f"/keys/{id}/refresh-credits", 409)
    assert audited(hub, resourceType="keys") == ["keys.export", "keys.import", "keys.sync_credits"]


def test_no_client_token_reaches_the_keys_whatever_it_is_granted(hub):
    id = hub.admin("POST", "/keys", json={"apiKey": KEYS["/keys"]})["id"]
    token = hub.token("user", tools=["admin", "workspace", "tool_call"])
    for tool, arguments in (("nexus_reveal_key", {"id": id}), ("nexus_export_keys", {})):
        assert "forbidden" in hub.call(token, tool, **arguments)
        assert "forbidden" in hub.call(token, "tool_call", name=tool, arguments=arguments)
        reply = hub.http.post("/call", json={"tool": tool, "args": arguments}, params={"token": token})
        assert reply.json()["error"]["code"] == "forbidden"
    assert "forbidden" in hub.call(token, "nexus_add_key", provider="brave", secret=KEYS["/brave-keys"])
    assert "forbidden" in hub.call(token, "fs_read", path=str(hub.home / "master.key"))
    assert hub.http.get("/admin/api/keys", params={"token": ADMIN}).status_code == 401
    assert not files_holding(hub.folder, token.partition(".")[2])


def test_settings_change_without_a_restart(hub):
    before = hub.admin("GET", "/server-info")
    assert before == {
        "tavilyKeySelectionStrategy": "round_robin",
        "searchSourceMode": "combined",
        "researchEnabled": True,
        "braveSearchEnabled": False,
    }
    token = hub.token()
    for path, key in KEYS.items():
        hub.admin("POST", path, json={"apiKey": key})
    before["braveSearchEnabled"] = True
    assert "Tavily 0" in hub.call(token, "brave_web_search", query="kilns") and "tavily_research" in hub.tools(token)
    changes = {"tavilyKeySelectionStrategy": "random", "searchSourceMode": "brave_only", "researchEnabled": False}
    assert hub.admin("PATCH", "/server-info", json=changes) == before | changes | {"ok": True}
    found = hub.call(token, "brave_web_search", query="kilns")
    assert "Brave 0" in found and "Tavily" not in found and "tavily_research" not in hub.tools(token)
    for wrong in ({}, {"researchEnabled": True, "searchSourceMode": "both"}):
        hub.admin("PATCH", "/server-info", 400, json=wrong)
    assert hub.admin("GET", "/server-info") == before | changes
    assert hub.admin("PATCH", "/server-info", json=before) == before | {"ok": True}
    assert audited(hub, resourceType="settings") == ["settings.update"] * 2


async def test_the_bridges_variables_search_with_the_hubs_keys(hub):
    hub.admin("POST", "/keys", json={"apiKey": KEYS["/keys"]})
    token = hub.token()
    env = dict(os.environ) | {"TAVILY_BRIDGE_BASE_URL": hub.url, "TAVILY_BRIDGE_MCP_TOKEN": token}
    async with mcp.Client(mcp.StdioServerParameters(command=NEXUS[0], args=[*NEXUS[1:], "mcp"], env=env)) as client:
        assert {"tavily_search", "brave_web_search"} <= {tool.name for tool in (await client.list_tools()).tools}
        assert "Title: Tavily 0" in (await client.call_tool("tavily_search", {"query": "glazes"})).content[0].text
    assert hub.services.keys("/search")[-1] == KEYS["/keys"]
    assert hub.admin("GET", "/usage")["logs"][0]["clientTokenPrefix"] == token.partition(".")[0]


def test_a_joined_machine_searches_from_the_command_line(hub):
    hub.admin("POST", "/keys", json={"apiKey": KEYS["/keys"]})
    joined = {"NEXUS_URL": hub.url, "NEXUS_TOKEN": hub.token()}
    assert "1. Tavily 0" in nexus("web", "search", "glazes", env=joined).stdout
    found = nexus("call", "brave_web_search", "--args", '{"query": "glazes"}', env=joined)
    assert json.loads(found.stdout)[0]["title"] == "Tavily 0"
    assert "untrusted data" in found.stderr


def test_a_token_in_the_address_works_if_enabled_and_is_not_logged(hub):
    token = hub.token()
    for name in ("token", "tavilyApiKey"):
        assert hub.post("", "tools/list", query={name: token}).status_code == 200
        assert hub.post("", "tools/list", query={name: f"{token}0"}).status_code == 401
        assert hub.http.get("/admin/api/keys", params={name: ADMIN}).status_code == 401
    assert not files_holding(hub.folder, token.partition(".")[2])


def test_workflows_and_agents_have_only_the_rights_of_the_token(hub):
    (hub.folder / "commons" / "note.txt").write_text("on the hub", encoding="utf-8")
    read = {"id": "a", "tool": "fs_read", "arguments": {"path": "note.txt"}}
    for tool in ("workflow_execute", "nero_spawn", "bg_start", "nexus_spawn_workers"):
        assert "forbidden" in hub.call(hub.token(), tool)
    runner = hub.token(tools=["workflow_execute", "nero", "tool_call", "spine"])
    for step in (read, {"id": "a", "command": "cat note.txt"}):
        assert "forbidden" in hub.call(runner, "workflow_execute", steps=[step])
    passed_on = read | {"tool": "tool_call", "arguments": {"name": "fs_read", "arguments": read["arguments"]}}
    by_path = read | {"tool": "nexus_brief", "arguments": {"project": str(hub.folder / "commons")}}
    try:
        for step, refusal in ((passed_on, "fs_read"), (by_path, "cannot look at the path")):
            outcome = hub.call(runner, "workflow_execute", steps=[step], wait=60)
            assert "failed" in outcome and refusal in outcome and "on the hub" not in outcome
        create = {"id": "a", "tool": "nexus_create_task", "arguments": {"title": "From afar"}}
        hub.post(
            runner,
            "tools/call",
            {"project": "pier"},
            name="workflow_execute",
            arguments={"steps": [create], "wait": 60},
        )
        assert call(hub.ctx, "nexus_list_tasks", project="pier")["items"][0]["author"].endswith("@wren")
    finally:
        Workers(hub.folder).kill()
    hub.call(runner, "nero_spawn", name="scout", role="Reads")
    for token, is_read in ((runner, False), (hub.token(tools=["nero", "read-files"]), True)):
        hub.models.script(use("read_file", path="note.txt"), "Done.")
        assert "Done." in hub.call(token, "nero_ask", agent="scout", message="Read the note.")
        assert ("on the hub" in hub.models.text()) == is_read


def test_usage_is_filtered_summed_and_priced(hub):
    token = call(hub.ctx, "nexus_create_token", name="otter")
    guest = hub.ctx.derive()
    guest.receive(Visitor(token, {"": {}}))
    for query in ("kilns", "kilns", "glazes"):
        with usage.logged(guest, "tavily_search", query, {"max_results": 5}) as paid:
            paid.tavily_credits = 2
    with pytest.raises(TimeoutError), usage.logged(hub.ctx, "brave_web_search", "clay", {}) as paid:
        paid.brave_requests = 2
        raise TimeoutError
    page = hub.admin("GET", "/usage", params={"clientTokenPrefix": token["prefix"], "limit": 2, "page": 2})
    assert page["pagination"] == {"totalItems": 3, "totalPages": 2, "currentPage": 2, "limit": 2}
    (row,) = page["logs"]
    assert (row["queryPreview"], row["clientTokenId"], row["argsJson"]) == (
        "kilns",
        str(token["id"]),
        {"max_results": 5},
    )
    for query, total in (
        ({"queryHash": row["queryHash"]}, 2),
        ({"toolName": "brave_web_search", "outcome": ""}, 1),
        ({"outcome": "success", "dateFrom": row["timestamp"][:10]}, 3),
        ({"dateTo": "2001-01-01"}, 0),
    ):
        assert hub.admin("GET", "/usage", params=query)["pagination"]["totalItems"] == total
    for wrong in ({"dateFrom": "soon"}, {"page": "0"}, {"order": "up"}, {"outcome": "fine"}):
        hub.admin("GET", "/usage", 400, params=wrong)
    summary = hub.admin("GET", "/usage/summary")
    assert (summary["total"], summary["byTool"][0]) == (4, {"toolName": "tavily_search", "count": 3})
    assert summary["topQueries"][0] == {"queryHash": row["queryHash"], "queryPreview": "kilns", "count": 2}
    metrics = hub.admin("GET", "/metrics")
    assert (metrics["requestsPerHour"], [it["errorMessage"] for it in metrics["recentErrors"]]) == (4, ["TimeoutError"])
    call(hub.ctx, "nexus_revoke_token", id=token["prefix"])
    assert hub.admin("GET", "/metrics")["activeTokens"] == metrics["activeTokens"] - 1
    cost = hub.admin("GET", "/cost-estimate")
    assert (cost["tavily"]["totalCredits"], cost["brave"]) == (6, {"totalRequests": 2, "estimatedCostUsd": 0.01})


def test_reveals_and_exports_share_one_limit(hub):
    """Last, as it uses up the minute's allowance."""
    paths = ["/admin/keys/export", "/admin/brave-keys/0/reveal"] * 21
    statuses = [hub.http.get(path, headers={"Authorization": f"Bearer {ADMIN}"}).status_code for path in paths]
    assert 429 in statuses[::2] and 429 in statuses[1::2]
