"""Every token is counted once, however the logs repeat, grow or break."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexus_core.adapters.clients import usage
from nexus_core.insight import spend_scan
from nexus_core.insight.spend import spend
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from tests.client_logs import (
    CAPTURES,
    append,
    claude_log,
    claude_reply,
    codex_count,
    codex_log,
    codex_record,
    codex_start,
    install_captures,
)
from tests.support import nexus_json

KNOWN = {
    "claude": {"input": 136, "output": 946, "cache_read": 184_600, "cache_write": 4_500},
    "codex": {"input": 10_037, "output": 1_000, "cache_read": 80_000, "cache_write": 0},
    "gemini": {"input": 3_006, "output": 390, "cache_read": 24_000, "cache_write": 0},
}
LATER, LATEST = "2026-03-15T12:00:00Z", "2026-03-16T12:00:00Z"


def tokens(report):
    return sum(report.get("totals", report)[name] for name in KNOWN["claude"])


def by_session(ctx):
    return {item["session"]: tokens(item) for item in spend(ctx, by="session")["items"]}


@pytest.mark.parametrize("client", KNOWN)
def test_captured_logs_give_their_known_totals_on_first_and_repeated_scans(home, client):
    install_captures(home)
    first, again = (nexus_json("spend", "--client", client) for _ in range(2))
    assert first["totals"] == again["totals"] == KNOWN[client]
    assert first["scan"]["files_read"] == first["scan"]["files"] > 0
    assert again["scan"] == first["scan"] | {"files_read": 0, "skipped_lines": 0, "unknown_lines": 0}


def test_codex_sessions_match_the_clients_own_totals_with_or_without_usage_records(ctx, home):
    install_captures(home)
    assert sorted(n for name, n in by_session(ctx).items() if name.startswith("codex")) == [36_416, 54_621]
    for log in (home / ".codex").rglob("*.jsonl"):
        lines = log.read_bytes().splitlines(keepends=True)
        log.write_bytes(b"".join(line for line in lines if b"token_usage_record" not in line))
    with Context(home=str(home / "other")) as other:
        assert spend(other, client="codex")["totals"] == KNOWN["codex"]


def test_clients_own_variables_move_their_folders(ctx, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(CAPTURES / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(CAPTURES / "codex"))
    assert {item["client"]: item["calls"] for item in spend(ctx, by="client")["items"]} == {"claude": 9, "codex": 10}


def test_a_reply_logged_three_times_and_copied_without_its_request_id_counts_once(ctx, home):
    append(claude_log(home), claude_reply("a", 4), claude_reply("a", 4))
    assert tokens(spend(ctx)) == 4
    append(claude_log(home), claude_reply("a", 210))
    copy = claude_reply("a", 210, session="yarrow")
    del copy["requestId"]
    append(claude_log(home, "yarrow"), copy)
    assert by_session(ctx) == {"claude:wren": 210}


def test_a_reply_belongs_to_its_fullest_copy_even_if_another_was_read_first(ctx, home):
    append(claude_log(home, "fork"), claude_reply("a", 0, session="fork", input_tokens=5))
    assert by_session(ctx) == {"claude:fork": 5}
    append(claude_log(home), claude_reply("a", 210, input_tokens=5))
    assert by_session(ctx) == {"claude:wren": 215}


def test_independent_calls_of_equal_size_all_count(ctx, home):
    append(claude_log(home), claude_reply("a", 100), claude_reply("b", 100))
    for session in ("one", "two"):
        append(codex_log(home, session), codex_start(session), codex_count(100, 100), codex_count(200, 100))
    assert by_session(ctx) == {"claude:wren": 200, "codex:one": 200, "codex:two": 200}


@pytest.mark.parametrize("fork_is_seen_first", [False, True])
@pytest.mark.parametrize("names_parent", [True, False])
def test_a_codex_fork_adds_only_what_it_did_not_replay(ctx, home, fork_is_seen_first, names_parent):
    start = [codex_start("fork", LATER, forked_from_id="parent" if names_parent else None)]
    start += [] if names_parent else [codex_start("parent", LATER)]
    replay = [codex_count(500, 500, LATER), codex_count(800, 300, LATER)]
    append(codex_log(home, "fork"), *start, *replay, codex_count(920, 120, LATER))
    if fork_is_seen_first:
        assert tokens(spend(ctx)) == 920
    append(codex_log(home, "parent"), codex_start("parent"), codex_count(500, 500), codex_count(800, 300))
    assert by_session(ctx) == {"codex:parent": 800, "codex:fork": 120}
    assert tokens(spend(ctx)) == 920


def test_a_parent_and_its_forks_can_each_go_on_by_the_same_amount(ctx, home):
    append(codex_log(home, "parent"), codex_start("parent"), codex_count(800, 800), codex_count(920, 120, LATEST))
    for fork in ("a", "b"):
        start = codex_start(fork, LATER, forked_from_id="parent")
        append(codex_log(home, fork), start, codex_count(800, 800, LATER), codex_count(920, 120, LATEST))
    assert by_session(ctx) == {"codex:parent": 920, "codex:a": 120, "codex:b": 120}


@pytest.mark.parametrize("replay", [[], [codex_record("r1", 800, 800, LATER)], [codex_count(800, 800, LATER)]])
def test_a_fork_with_usage_records_starts_from_its_parents_total(ctx, home, replay):
    append(codex_log(home, "parent"), codex_start("parent"), codex_record("r1", 800, 800), codex_count(800, 800))
    own = [codex_record("r2", 920, 120, LATER), codex_count(920, 120, LATER)]
    append(codex_log(home, "fork"), codex_start("fork", LATER, forked_from_id="parent"), *replay, *own)
    assert by_session(ctx) == {"codex:parent": 800, "codex:fork": 120}


def test_a_running_total_may_restart_and_a_log_may_be_archived(ctx, home):
    counts = [codex_count(100, 100), codex_count(300, 200), codex_count(100, 100)]
    log = append(codex_log(home, "one"), codex_start("one"), *counts)
    assert tokens(spend(ctx)) == 400
    (home / ".codex" / "archived_sessions").mkdir()
    log.rename(codex_log(home, "one", "archived_sessions"))
    assert tokens(spend(ctx)) == 400


def test_geminis_older_single_document_chats_count_and_are_not_doubled_by_conversion(ctx, home):
    install_captures(home)
    (log,) = (home / ".gemini").rglob("*.jsonl")
    header, *lines = map(json.loads, log.read_bytes().splitlines())
    document = header | {"messages": list({line["id"]: line for line in lines if "id" in line}.values())}
    log.with_suffix(".json").write_text(json.dumps(document, indent=2), encoding="utf-8")
    assert spend(ctx, client="gemini")["totals"] == KNOWN["gemini"]
    log.unlink()
    with Context(home=str(home / "other")) as other:
        assert spend(other, client="gemini")["totals"] == KNOWN["gemini"]


def test_bad_lines_are_skipped_and_counted_once(ctx, home, monkeypatch):
    monkeypatch.setattr(usage, "LINE_LIMIT", 20_000)
    nonsense = [claude_reply("x", -1), claude_reply("y", "many"), claude_reply("z", 1, at="then")]
    damaged = [b'{"type": "assis\n', b"\xff\x00\n", b"[1]\n", b'{"a":' * 3_000 + b"\n", b"x" * 70_000 + b"\n"]
    append(claude_log(home), claude_reply("a", 1), *nonsense, *damaged, b"\n", {"type": "novel"}, claude_reply("b", 2))
    spend(ctx)
    append(claude_log(home), claude_reply("c", 4))
    report = spend(ctx)
    assert tokens(report) == 7
    assert (report["scan"]["skipped_lines"], report["scan"]["unknown_lines"]) == (8, 1)
    assert "Skipped 8 " in spend.text(report)


def test_a_half_written_line_counts_once_it_is_finished(ctx, home):
    line = json.dumps(claude_reply("a", 210)).encode() + b"\n"
    append(claude_log(home), line[:90])
    assert (tokens(report := spend(ctx)), report["scan"]["skipped_lines"]) == (0, 1)
    assert "Skipped 1 " in spend.text(report)
    append(claude_log(home), line[90:])
    assert (tokens(report := spend(ctx)), report["scan"]["skipped_lines"]) == (210, 0)


def test_a_byte_order_mark_other_line_ends_and_half_an_emoji_change_nothing(ctx, home):
    lines = [json.dumps(claude_reply(id, 5) | {"slug": "cut \ud83d"}).encode() for id in "abc"]
    append(claude_log(home), b"\xef\xbb\xbf" + b"\r\n".join(lines))
    assert (tokens(report := spend(ctx)), report["scan"]["skipped_lines"]) == (15, 0)


def test_counts_outlast_a_log_that_is_rewritten_or_deleted(ctx, home):
    log = append(claude_log(home), claude_reply("a", 1))
    spend(ctx)
    log.unlink()
    append(log, claude_reply("b", 2), claude_reply("c", 4))
    assert tokens(spend(ctx)) == 7
    shutil.rmtree(home / ".claude")
    assert tokens(spend(ctx)) == 7


def test_a_cancelled_scan_goes_on_later(ctx, home, monkeypatch):
    monkeypatch.setattr(spend_scan, "_BATCH", 3)
    for session in "abc":
        append(claude_log(home, session), *(claude_reply(f"{session}{n}", 1, session) for n in range(4)))

    def cancel(stage, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with progress.watching(cancel), pytest.raises(KeyboardInterrupt):
        spend(ctx)
    assert (tokens(report := spend(ctx)), report["scan"]["files_read"]) == (12, 2)


@settings(max_examples=20)
@given(client=st.sampled_from(sorted(KNOWN)), cuts=st.lists(st.floats(0, 1), max_size=4))
def test_totals_do_not_depend_on_when_a_growing_log_was_scanned(home, monkeypatch, client, cuts):
    scratch = Path(tempfile.mkdtemp(dir=home))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(scratch))
    install_captures(scratch)
    logs = {log: log.read_bytes() for log in (scratch / f".{client}").rglob("*.jsonl")}
    with Context() as ctx:
        for cut in [*sorted(cuts), 1]:
            for log, content in logs.items():
                log.write_bytes(content[: int(len(content) * cut)])
            report = spend(ctx, client=client)
    assert (report["totals"], report["scan"]["skipped_lines"]) == (KNOWN[client], 0)
