"""Links and contradictions that a model proposes, and their review."""

import json
import re

import pytest

from nexus_core.errors import Conflict, Forbidden, Unavailable
from tests.models import last_message, say
from tests.support import call, nexus
from tests.transfer.support import bring, copy


def verdicts(*rows):
    names = ("pair", "rel", "confidence", "reason")
    return say({"pairs": [dict(zip(names, row, strict=True)) for row in rows]})


def for_all(rel):
    return lambda body: verdicts(*((int(n), rel, 0.9, "So") for n in re.findall(r"Pair (\d+)", last_message(body))))


@pytest.fixture(autouse=True)
def no_guessed_links(home, monkeypatch):
    monkeypatch.setenv("NEXUS_AUTO_LINK", "false")


def decide(ctx, *texts):
    for text in texts:
        call(ctx, "nexus_record_decision", decision=text)


def links(ctx):
    return [tuple(row) for row in ctx.db.rows('SELECT "from", rel, "to" FROM links')]


def test_a_proposal_changes_the_graph_only_once_the_person_accepts_it(ctx, models):
    decide(ctx, "Poll the tide gauge hourly", "Stream the tide gauge")
    models.script(verdicts((1, "replaced", 90, "As decision:2 and decision:8 say"), (7, "related", 1, "No such pair")))
    (proposal,) = call(ctx, "nexus_propose_edges", decision_id=2, candidate_pool_size=99.0)["items"]
    assert [proposal[name] for name in ("from_id", "rel", "to_id", "confidence")] == [1, "replaced", 2, 0.9]
    assert proposal["reason"] == "As decision:2 and [unverified decision] say"
    with pytest.raises(Forbidden):
        call(ctx.derive(actor="claude:wren"), "nexus_review_proposals", ids=[1], verdict="accept")
    assert links(ctx) == []
    assert "deprecated decision:1" in nexus("proposals", "accept", "proposal:1").stdout
    assert links(ctx) == [("decision:1", "replaced", "decision:2")]
    with pytest.raises(Conflict):
        call(ctx, "nexus_review_proposals", ids=[1], verdict="reject")
    call(ctx, "nexus_undo")
    assert links(ctx) == [] and call(ctx, "nexus_get", ref="decision:1")["lifecycle"] == "active"
    assert "proposal:1 [pending]" in nexus("proposals").stdout


def test_the_newer_depends_on_the_older_and_doubt_proposes_nothing(ctx, models):
    decide(ctx, "Use SQLite", "Paint it blue", "Search SQLite with FTS5")
    models.script(verdicts((1, "depends_on", 0.8, "FTS5 is SQLite's"), (2, "related", 0.3, "Perhaps")))
    found = call(ctx, "nexus_propose_edges", decision_id=3)
    assert [(each["from_id"], each["to_id"]) for each in found["items"]] == [(3, 1)] and found["compared"] == 2


def test_a_scan_goes_on_where_it_stopped_and_a_rejection_sticks(ctx, models):
    decide(ctx, "Tide data stays on the device", "Upload tide data nightly", "Tide data is metric")
    models.script(for_all("contradicts"), for_all("none"), for_all("contradicts"))
    first = call(ctx, "nexus_find_contradictions", pairs=1)
    assert (first["total"], first["remaining"]) == (1, 2)
    call(ctx, "nexus_review_proposals", ids=[1], verdict="reject")
    assert call(ctx, "nexus_find_contradictions")["compared"] == 2
    assert call(ctx, "nexus_find_contradictions")["compared"] == 0 and len(models.requests) == 2
    assert call(ctx, "nexus_list_proposals")["total"] == 0


def test_an_accepted_contradiction_is_a_declared_conflict(ctx, models):
    decide(ctx, "Tide data stays on the device", "Upload tide data nightly")
    models.script(for_all("contradicts"))
    call(ctx, "nexus_find_contradictions")
    assert call(ctx, "nexus_list_conflicts")["total"] == 0
    call(ctx, "nexus_review_proposals", ids=[1], verdict="accept")
    assert call(ctx, "nexus_list_conflicts")["items"][0]["declared"]


def test_a_small_context_takes_several_requests_and_a_failure_keeps_the_earlier_ones(ctx, models, monkeypatch):
    monkeypatch.setenv("NEXUS_LLM_CONTEXT", "2200")
    decide(ctx, *(f"Tide rule {name}" for name in "abcdef"))
    models.script(for_all("related"))
    found = call(ctx, "nexus_propose_edges", decision_id=6)
    assert (found["total"], found["remaining"]) == (2, 3) and "Stopped after 2 pairs" in found["warning"]
    with pytest.raises(Unavailable, match="form asked for"):
        call(ctx, "nexus_propose_edges", decision_id=6)


def test_cartographers_suggestions_come_with_what_the_user_decided(ctx, tmp_path):
    source = copy("cartographer.json", tmp_path)
    data = json.loads(source.read_text(encoding="utf-8"))
    a, b, c = (row["id"] for row in data["ledger"][:3])
    data["_suggestedContradictions"] = [
        {"id": 1, "from_id": a, "to_id": b, "confidence": 0.7, "reason": "Clash", "status": "suggested"},
        {"id": 2, "from_id": a, "to_id": c, "confidence": 7, "status": "dismissed"},
        {"id": 3, "from_id": a, "to_id": 999, "status": "suggested"},
    ]
    source.write_text(json.dumps(data), encoding="utf-8")
    assert "does not name two decisions" in str(bring(ctx, "cartographer", source)["skipped"])
    assert bring(ctx, "cartographer", source)["created"] == 0
    found = call(ctx, "nexus_list_proposals", status="all", project="*")["items"]
    assert [(each["status"], each["confidence"]) for each in found] == [("rejected", None), ("pending", 0.7)]


def test_project_scope_chooses_where_the_candidates_come_from(ctx, models):
    decide(ctx, "Poll the tide gauge hourly", "Stream the tide gauge")
    call(ctx, "nexus_record_decision", decision="Paint the tide gauge", project="harbour")
    models.otherwise = for_all("related")
    (proposal,) = call(ctx, "nexus_propose_edges", decision_id=1, project_scope="harbour")["items"]
    assert {proposal["from_id"], proposal["to_id"]} == {1, 3} and "Stream" not in models.text()
