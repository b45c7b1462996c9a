"""Existing logs become searchable sessions, once."""

from pathlib import Path

import pytest

from nexus_core.errors import Invalid
from tests.client_logs import CAPTURES, append, claude_log, claude_prompt, install_captures
from tests.support import call, hook, nexus_json


def bring(ctx, **arguments):
    return call(ctx, "nexus_import", kind="sessions", **arguments)


def listed(ctx):
    return call(ctx, "nexus_list_sessions", project="*")["items"]


def test_with_no_path_every_clients_logs_become_searchable_sessions_with_their_own_dates(ctx, home):
    install_captures(home)
    assert nexus_json("import", "sessions", "--dry-run")["created"] == 5
    assert not listed(ctx)

    assert nexus_json("import", "sessions")["created"] == 5
    sessions = listed(ctx)
    assert sorted(each["agent"].partition(":")[0] for each in sessions) == ["claude"] * 2 + ["codex"] * 2 + ["gemini"]
    assert {(each["project"], each["status"]) for each in sessions} == {("orchard", "stopped")}
    assert sessions[0]["created_at"] == "2026-12-25T17:38:32.600Z"
    assert sessions[0]["ref"] in [hit["ref"] for hit in call(ctx, "nexus_search", query="ledger", project="*")["items"]]
    assert "NEXUS-BRIEF" not in str(sessions)

    again = bring(ctx)
    assert (again["created"], again["updated"], again["unchanged"]) == (0, 0, 5)


def test_a_folder_or_one_renamed_log_can_be_named(ctx, tmp_path):
    log = next((CAPTURES / "codex").rglob("*.jsonl"))
    assert bring(ctx, path=str(append(tmp_path / "saved.jsonl", log.read_bytes())), project="kiln")["created"] == 1
    assert bring(ctx, path=str(CAPTURES / "codex"), project="kiln")["created"] == 1
    assert [each["project"] for each in listed(ctx)] == ["kiln", "kiln"]
    with pytest.raises(Invalid, match=r"no \.jsonl logs"):
        bring(ctx, path=".")


def test_a_session_that_hooks_captured_is_not_copied(ctx, home, repo):
    append(claude_log(home), claude_prompt("Prune the pears", cwd=repo))
    hook("UserPromptSubmit", prompt="Prune the pears")
    assert bring(ctx)["unchanged"] == 1
    assert [each["status"] for each in listed(ctx)] == ["working"]


def test_a_log_that_grew_updates_its_session_and_the_next_brief_has_it(ctx, home, repo):
    append(claude_log(home), claude_prompt("Prune the pears", cwd=repo))
    bring(ctx)
    append(claude_log(home), claude_prompt("Then graft the quince", at="2026-03-15T12:00:00Z", cwd=repo))
    assert bring(ctx)["updated"] == 1
    assert [each["prompts"] for each in listed(ctx)] == [["Prune the pears", "Then graft the quince"]]
    assert "Prune the pears" in call(ctx, "nexus_brief")["text"]


def test_an_import_can_be_undone_and_a_deleted_session_stays_deleted(ctx, home, repo):
    append(claude_log(home), claude_prompt("Prune the pears", cwd=repo))
    bring(ctx)
    call(ctx, "nexus_undo")
    assert not listed(ctx)
    assert bring(ctx)["created"] == 1
    call(ctx, "nexus_delete", ref=listed(ctx)[0]["ref"])
    assert "deleted" in bring(ctx)["skipped"][0]["reason"]
    assert not listed(ctx)


def test_secrets_are_masked_and_damaged_lines_and_empty_logs_are_reported(ctx, home, repo):
    append(claude_log(home), b"{oops\n", claude_prompt("Use OVEN_API_KEY=fake1234.tail5678", cwd=repo), b'{"type')
    append(claude_log(home, "empty"))
    report = bring(ctx)
    assert (report["created"], len(report["skipped"])) == (1, 1)
    assert report["notes"][0]["note"].startswith("2 lines")
    assert not any(b"tail5678" in file.read_bytes() for file in (home / ".nexus").glob("nexus.db*"))


def test_with_no_logs_it_says_where_it_looked(ctx, home):
    assert [Path(note["where"]).name for note in bring(ctx)["notes"]] == ["projects", "sessions", "tmp"]
