"""Wherever a decision is listed, the reader is told if its code has changed or another contradicts it."""

import subprocess

from nexus_core.knowledge import first_touch
from nexus_core.runtime import dispatch
from tests.support import call, commit, nexus

CODE = "def total(lines):\n    return sum(line.cents * line.quantity for line in lines)\n"
LISTS = {"nexus_search": {"query": "cents"}, "nexus_list_decisions": {}, "nexus_check_guard": {"title": "money cents"}}


def texts(ctx):
    return [dispatch.answer(ctx, tool, arguments).text for tool, arguments in LISTS.items()]


def test_lists_repeat_the_last_verdict_without_git_until_the_record_is_confirmed(ctx, repo, monkeypatch):
    commit(repo, "Add", {"ledger.py": CODE})
    call(ctx, "nexus_record_decision", decision="Keep money in cents", files=["ledger.py"])
    call(ctx, "nexus_store_memory", content="Refunds are negative cents", files=["ledger.py"])
    commit(repo, "Go decimal", {"ledger.py": "import decimal\nZERO = decimal.Decimal(0)\n"})
    call(ctx, "nexus_brief")
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "Popen")
        assert [text.count("[stale: ledger.py was rewritten in commit") for text in texts(ctx)] == [2, 1, 1]
    assert "[stale: ledger.py was rewritten" in nexus("search", "money").stdout
    call(ctx, "nexus_confirm_decision", id=1)
    assert [text.count("[stale") for text in texts(ctx)] == [1, 0, 0]


def test_both_sides_of_a_contradiction_say_so_until_it_is_settled(ctx, repo):
    call(ctx, "nexus_record_decision", decision="Keep money in cents", files=["README.md"])
    call(ctx, "nexus_record_decision", decision="Use fractions")
    call(ctx, "nexus_link_decisions", **{"from": 2}, to=1, rel="contradicts")
    call(ctx, "nexus_update_handover", content="Next: refunds")
    brief, prompt = call(ctx, "nexus_brief")["text"], call(ctx, "nexus_plan_relay", client="codex")["prompt"]
    touched = first_touch.advise(ctx, {"agent": "claude:wren", "project_id": 1}, ["README.md"])
    assert all("[contradicts decision:2]" in text for text in (brief, prompt, touched, *texts(ctx)))
    assert "[contradicts decision:1]" in brief
    call(ctx, "nexus_resolve_conflict", old=2, new=1, resolution="deprecate")
    assert not any("[contradicts" in text for text in (call(ctx, "nexus_brief")["text"], *texts(ctx)))
