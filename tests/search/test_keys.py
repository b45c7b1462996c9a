"""Managing keys, their file, the usage log, and keeping secrets and queries out of sight."""

import hashlib
import hmac
import json
from pathlib import Path

import pytest

from nexus_core.errors import Conflict, Forbidden, Invalid, NexusError, Unavailable
from nexus_core.gateway.keys import usage
from nexus_core.runtime import catalog
from tests import hubs
from tests.search.support import BRAVE, ONE, THREE, TWO, add, configure, keys, log, statuses, text
from tests.search_services import tavily_error
from tests.support import call, files_holding, nexus, nexus_json

EXPORT = {
    "schemaVersion": 1,
    "exportedAt": "2026-02-27T10:00:00.000Z",
    "tavily": [
        {"label": "work", "apiKey": ONE, "status": "active"},
        {"label": "work", "apiKey": TWO, "status": "disabled"},
        {"label": "again", "apiKey": ONE, "status": "active"},
        {"label": "broken", "status": "active"},
    ],
    "brave": [{"label": "work", "apiKey": BRAVE, "status": "invalid"}],
    "decryptErrors": [],
}


def events(ctx):
    return [entry["event"] for entry in call(ctx, "nexus_list_audit", oldest_first=True)["items"]]


def test_the_command_line_adds_a_key_and_searches_with_it(services):
    added = nexus_json("keys", "add", "tavily", "--label", "work", stdin=f"\ufeff{ONE}\r\n")
    assert (added["label"], added["masked"]) == ("work", "tvly-…Vb8N")
    assert "1. Tavily 0" in nexus("web", "search", "hot", "kilns").stdout
    assert services.seen("/search")[0][1:3] == (ONE, {"query": "hot kilns", "max_results": 10, "include_usage": True})
    assert "999 credits left" in nexus("keys").stdout


def test_a_keys_life_is_audited(ctx, services):
    add(ctx, ONE)
    with pytest.raises(Conflict, match="in the pool already"):
        add(ctx, ONE)
    for status in ("disabled", "cooldown", "active"):
        assert call(ctx, "nexus_update_key", id="tavily-1", status=status)["status"] == status
    assert call(ctx, "nexus_reveal_key", id="1")["secret"] == ONE
    services.next("/usage", tavily_error(401))
    assert call(ctx, "nexus_refresh_credits")["failed"] == 1
    assert statuses(ctx) == ["invalid"]
    call(ctx, "nexus_remove_key", id="key:1")
    assert not keys(ctx)
    assert events(ctx) == ["key.create", *["key.update"] * 3, "key.reveal", "keys.sync_credits", "key.delete"]


def test_no_agent_may_manage_keys(ctx):
    add(ctx, ONE)
    given = {"id": "1", "provider": "tavily", "secret": TWO, "status": "active", "settings": {"research_enabled": 0}}
    entries = [it for it in catalog.entries().values() if it["module"].startswith("nexus_core.gateway.keys.")]
    assert len(entries) > 10
    for entry in entries:
        arguments = {name: given[name] for name in entry["input_schema"].get("required", ())}
        with pytest.raises(Forbidden, match="Only the user"):
            call(ctx.derive(actor="claude:wren"), entry["name"], **arguments)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_mcp_nexus_export_is_imported_and_comes_out_again(ctx, repo, encoding):
    (repo / "keys.json").write_text(json.dumps(EXPORT, indent=2), encoding=encoding, newline="\r\n")
    summary = call(ctx, "nexus_import_keys", path="keys.json")["summary"]
    assert [summary[name] for name in ("total", "imported", "renamed", "skipped", "failed")] == [5, 3, 1, 1, 1]
    assert call(ctx, "nexus_import_keys", path="keys.json")["summary"]["imported"] == 0
    with pytest.raises(Conflict, match="exists"):
        call(ctx, "nexus_export_keys", path="keys.json")
    call(ctx, "nexus_export_keys", path="keys.json", overwrite=True)
    again = json.loads((repo / "keys.json").read_text(encoding="utf-8"))
    assert [(it["label"], it["apiKey"], it["status"]) for it in again["tavily"] + again["brave"]] == [
        ("work", ONE, "active"),
        ("work (import 2)", TWO, "disabled"),
        ("work", BRAVE, "invalid"),
    ]
    assert events(ctx)[-1] == "keys.export"


@pytest.mark.parametrize("content", ["", "[]", '{"schemaVersion": 2, "tavily": []}', f'{{"tavily": ["{ONE}"'])
def test_another_file_is_refused_without_quoting_it(ctx, repo, content):
    (repo / "keys.json").write_text(content, encoding="utf-8")
    with pytest.raises(Invalid) as refusal:
        call(ctx, "nexus_import_keys", path="keys.json")
    assert ONE not in str(refusal.value)


def test_no_key_is_in_clear_in_any_file_or_answer(ctx, home, services, monkeypatch):
    plain = "plainQ4w8E2r6T0y3U7i"  # No masking rule knows this shape.
    monkeypatch.setenv("NEXUS_LOG_FILE", str(home / "nexus.log"))
    monkeypatch.setenv("TAVILY_API_KEY", THREE)
    shown = [text(ctx, "nexus_add_key", provider="tavily", secret=plain, label=f"is {plain}")]
    document = EXPORT | {"brave": [{"apiKey": BRAVE, "label": BRAVE, "status": "gone"}]}
    shown += [str(call(ctx, "nexus_import_keys", document=each)) for each in (json.dumps(document), document)]
    services.next("/search", tavily_error(401, f"{plain} is wrong"), tavily_error(400, f"Bad, {THREE}"))
    for arguments in ({"provider": "bing", "secret": plain}, {"provider": "brave", "secret": f"{plain} x"}):
        with pytest.raises(NexusError) as refusal:
            call(ctx, "nexus_add_key", **arguments)
        shown.append(str(refusal.value))
    with pytest.raises(Invalid) as refusal:
        call(ctx, "tavily_search", query="kilns")
    call(ctx, "tavily_search", query=f"what is {ONE}")
    call(ctx, "nexus_export_keys")
    shown += [str(refusal.value), str(keys(ctx)), str(log(ctx)), text(ctx, "nexus_list_audit")]
    call(ctx, "nexus_backup")
    assert services.keys("/search") == [plain, THREE, ONE]
    assert "tavily_search" in (home / "nexus.log").read_text(encoding="utf-8")
    for secret in (plain, ONE, TWO, THREE, BRAVE):
        assert not files_holding(home, secret)
        assert secret not in "".join(shown)


def test_a_key_in_a_variable_serves_only_while_it_is_set(ctx, services, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", BRAVE)
    assert call(ctx, "brave_web_search", query="kilns")["total"]
    assert keys(ctx)[0]["from_environment"]
    monkeypatch.delenv("BRAVE_API_KEY")
    with pytest.raises(Unavailable, match="there is no key"):
        call(ctx, "brave_web_search", query="glaze")


def test_settings_come_from_mcp_nexus_variables_and_from_the_file(ctx, monkeypatch):
    for name, value in {"SEARCH_SOURCE_MODE": "Combined", "MCP_COOLDOWN_MS": "5000", "BRAVE_MAX_QPS": "x"}.items():
        monkeypatch.setenv(name, value)
    values = call(ctx, "nexus_search_settings")["values"]
    assert (values["search_source_mode"], values["key_cooldown_ms"]) == ("combined", 5_000)
    assert "BRAVE_MAX_QPS cannot be" in text(ctx, "nexus_search_settings")
    changed = configure(ctx, SEARCH_SOURCE_MODE="brave_only", key_cooldown_ms=1)
    assert (changed["values"]["search_source_mode"], changed["values"]["key_cooldown_ms"]) == ("brave_only", 5_000)
    assert "MCP_COOLDOWN_MS is set" in changed["warning"]
    assert configure(ctx, search_source_mode="")["values"]["search_source_mode"] == "combined"
    with pytest.raises(Invalid, match="brave_overflow"):
        configure(ctx, brave_overflow="spill")


@pytest.mark.parametrize(("mode", "length"), [("none", None), ("hash", 0), ("preview", 180), ("full", None)])
def test_the_four_privacy_modes(ctx, home, services, monkeypatch, mode, length):
    monkeypatch.setenv("TAVILY_USAGE_LOG_MODE", mode)
    add(ctx, ONE)
    query = "zirconia ann@kiln.example " + "glaze " * 49 + "ends"
    services.next("/search", tavily_error(400, "No zirconia here"))
    with pytest.raises(Invalid):
        call(ctx, "tavily_search", query=query)
    call(ctx, "tavily_search", query=query, include_domains=["zirconia.example"])
    rows = log(ctx)
    assert [row["outcome"] for row in rows] == ([] if mode == "none" else ["success", "error"])
    for row in rows:
        assert row["query_hash"] == hashlib.sha256(query.encode()).hexdigest()
        assert len(row["query_preview"] or "") == (len(usage.redact(query)) if mode == "full" else length)
    assert bool(files_holding(home, "zirconia")) == (mode in ("preview", "full"))
    assert not files_holding(home, "ann@kiln")


def test_keyed_hashes_sampling_retention_and_erasing(ctx, home, clock, services, monkeypatch):
    monkeypatch.setenv("TAVILY_USAGE_HASH_SECRET", "pepper")
    monkeypatch.setenv("TAVILY_USAGE_RETENTION_DAYS", "7")
    add(ctx, BRAVE)
    for query, days in (("old", 5), ("zirconia", 3), ("zirconia", 0)):
        call(ctx, "brave_web_search", query=query)
        clock.advance(days=days)
    assert [row["query_hash"] for row in log(ctx)] == [hmac.new(b"pepper", b"zirconia", "sha256").hexdigest()] * 2
    assert not log(ctx, outcome="error") + log(ctx, tool="web_search") + log(ctx, until="2020-01-01")
    summary = call(ctx, "nexus_search_usage_summary")
    assert (summary["cached"], summary["brave_cost_usd"], summary["top_queries"][0]["count"]) == (1, 0.005, 2)
    assert call(ctx, "nexus_clear_search_usage", confirm=True)["erased"] == 2
    assert not files_holding(home, "zirconia")
    monkeypatch.setenv("TAVILY_USAGE_SAMPLE_RATE", "0.5")
    monkeypatch.setattr(usage, "random", usage.random.Random(1))
    for _ in range(20):
        call(ctx, "brave_web_search", query="zirconia")
    assert 4 < len(log(ctx)) < 16
    assert "leave calls out" in text(ctx, "nexus_search_usage_summary")


def test_a_hubs_client_searches_with_its_keys_and_follows_live_settings(tmp_path, services):
    with hubs.serving(tmp_path / "hub", "--toolsets", "gateway") as hub:
        add(hub.ctx, ONE, BRAVE)
        token = hub.token()

        def blocks(tool):
            return hub.post(token, "tools/call", name=tool, arguments={"query": "kilns"}).json()["result"]["content"]

        found, label = blocks("brave_web_search")
        assert json.loads(found["text"])[0]["title"] == "Brave 0"
        assert "untrusted" in label["text"]
        hub.http.headers["default_parameters"] = '{"max_results": 6}'
        assert blocks("tavily_search")[0]["text"].count("Title:") == 6
        assert [row["token_prefix"] for row in log(hub.ctx)] == [token.partition(".")[0]] * 2
        assert "tavily_research" in hub.tools(token)
        configure(hub.ctx, research_enabled=False)
        assert "tavily_research" not in hub.tools(token)
    assert not files_holding(Path(hub.folder), ONE)


def test_a_key_that_rests_with_credit_left_is_called_low(ctx, services):
    add(ctx, ONE)
    configure(ctx, tavily_credits_min_remaining=50)
    services.credits[ONE] = 40
    assert "(low on credit) · 40 credits left" in text(ctx, "nexus_refresh_credits")


def test_the_log_is_filtered_by_a_tokens_name_and_says_when_it_is_off(ctx, services):
    token = call(ctx, "nexus_create_token", name="Wren.Laptop")
    call(ctx, "web_search", query="kilns")
    ctx.db.rows("UPDATE search_usage SET token_prefix = :prefix", {"prefix": token["prefix"]})
    call(ctx, "web_search", query="glaze")
    for named in ("wren.laptop", token["prefix"], token["token"]):
        assert [row["query_preview"] for row in log(ctx, token_prefix=named)] == ["kilns"]
    configure(ctx, search_log_mode="none")
    assert "log is off" in call(ctx, "nexus_search_usage")["warning"]
