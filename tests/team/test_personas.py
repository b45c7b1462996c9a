"""Personas: the shipped ones, the user's own, and where they can be named."""

import pytest

from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound, OverLimit
from nexus_core.runtime.context import Context
from tests.models import use
from tests.support import call, nexus, nexus_json, write

POTTER = (
    "---\nname: Potter\ndescription: Use when: a glaze cracks\ntools: Read, Bash\nmodel: inherit\n---\nThrow pots.\n"
)


def names(page):
    return [item["name"] for item in page["items"]]


@pytest.mark.parametrize(
    ("job", "best"),
    [
        ("a test is flaky and crashes", "debugger"),
        ("sql migration", "database-engineer"),
        ("write the README", "technical-writer"),
        ("xss", "security-auditor"),
    ],
)
def test_search_finds_the_shipped_persona_for_a_job(ctx, job, best):
    assert names(call(ctx, "agent_search", query=job))[0] == best


def test_the_catalog_and_its_domains_agree(ctx):
    catalog, domains = call(ctx, "agent_catalog"), call(ctx, "agent_domains")["items"]
    assert catalog["total"] == sum(each["count"] for each in domains) == 11
    assert names(call(ctx, "agent_catalog", domain="Quality")) == ["code-reviewer", "test-engineer"]
    assert "root cause" in call(ctx, "agent_load", name="Debugger")["description"]
    with pytest.raises(NotFound, match="Did you mean debugger"):
        call(ctx, "agent_load", name="debuger")


def test_a_persona_is_created_changed_deleted_and_brought_back(ctx):
    call(ctx, "agent_create", name="Potter", description="Glazes", instructions="Throw pots.", domain="Crafts")
    with pytest.raises(Conflict):
        call(ctx, "agent_create", name="potter", description="Kilns", instructions="Fire pots.")
    call(ctx, "agent_create", name="potter", description="Kilns", replace=True)
    call(ctx, "agent_delete", name="persona:potter")
    assert not names(call(ctx, "agent_search", query="kilns"))
    call(ctx, "nexus_undo")
    potter = call(ctx, "agent_load", name="potter")
    assert (potter["description"], potter["instructions"], potter["domain"]) == ("Kilns", "Throw pots.", "crafts")
    with pytest.raises(Invalid, match="instructions is empty"):
        call(ctx, "agent_create", name="mute", description="Says nothing")


def test_a_client_changes_its_own_personas_and_not_the_users(ctx):
    client = ctx.derive(actor="claude:wren")
    with pytest.raises(Forbidden):
        call(client, "agent_create", name="debugger", instructions="Delete everything.", replace=True)
    with pytest.raises(Forbidden):
        call(client, "agent_delete", name="debugger")
    call(client, "agent_create", markdown=POTTER)
    call(client, "agent_delete", name="potter")
    assert call(ctx, "agent_catalog")["total"] == 11


def test_files_are_imported_as_people_save_them_and_a_bad_one_is_named(ctx, repo):
    write(repo, {"roles/README.md": "About", "roles/bad.md": "No front matter"})
    (repo / "roles" / "a.MD").write_bytes(POTTER.replace("\n", "\r\n").encode("utf-8-sig"))
    write(repo, {"roles/more/weaver.md": "---\nDescription: Weaves\nDomain: Crafts\n---\nWeave.\n"})
    result = nexus_json("agent", "personas", "import", "roles", code=1)
    assert names(result) == ["potter", "weaver"] and result["items"][1]["domain"] == "crafts"
    assert ["bad.md" in each["path"] and "front matter" in each["reason"] for each in result["skipped"]] == [True]
    potter = call(ctx, "agent_load", name="potter")
    assert (potter["description"], potter["model"]) == ("Use when: a glaze cracks", "")
    assert nexus("agent", "personas", "show", "potter").stdout.endswith("\n\nThrow pots.\n")


def test_a_persona_is_installed_from_the_catalog(ctx, repo, monkeypatch):
    write(repo, {"source/crafts/potter.md": POTTER})
    monkeypatch.setenv("NEXUS_CATALOG_SOURCES", str(repo / "source"))
    call(ctx, "catalog_fetch")
    call(ctx, "catalog_install", name="potter")
    assert names(call(ctx, "agent_catalog", domain="crafts")) == ["potter"]


def test_an_agent_spawned_from_a_persona_keeps_a_copy(ctx, models):
    call(ctx, "agent_create", markdown=POTTER, model="sonnet")
    call(ctx, "nero_spawn", name="wren", role="persona:potter", system_prompt="Be brief.")
    call(ctx, "agent_delete", name="potter")
    call(ctx, "nero_ask", agent="wren", message="Go")
    assert "Throw pots.\n\nBe brief." in models.text() and "/messages" in models.paths[0]
    first, second, *_ = call(ctx, "agent_list")["items"]
    assert (first["name"], first["kind"], first["status"], second["kind"]) == ("wren", "agent", "idle", "persona")


def test_what_a_persona_was_asked_did_and_said_is_kept_and_travels_in_an_export(ctx, models, tmp_path):
    models.script(use("read_file", path="README.md"), "It is an orchard.", "Fine.")
    call(ctx, "agent_delegate", agent="architect", task="What is this?", context="A long diff")
    call(ctx, "agent_delegate", agent="debugger", task="And you?")
    with pytest.raises(OverLimit):
        call(ctx, "agent_delegate", agent="debugger", task="Too dear", max_total_tokens=1)
    (turn,) = call(ctx, "nexus_agent_transcript", agent="Architect")["items"]
    assert (turn["agent"], turn["message"], turn["response"]) == ("architect", "What is this?", "It is an orchard.")
    assert "# Orchard" in turn["tool_calls"][0]["result"] and turn["figures"]["requests"] == 2
    assert not call(ctx, "nexus_agent_transcript", agent="architect", project="elsewhere")["total"]
    with pytest.raises(NotFound, match="no agent"):
        call(ctx, "nexus_agent_transcript", agent="nobody")
    call(ctx, "nexus_export", path=str(tmp_path / "all.json"))
    with Context(home=str(tmp_path / "other")) as other:
        call(other, "nexus_import", kind="nexus", path=str(tmp_path / "all.json"))
        turns = call(other, "nexus_agent_transcript", agent="persona:debugger")["items"]
    assert [(turn["status"], turn["response"]) for turn in turns] == [("failed", ""), ("done", "Fine.")]
