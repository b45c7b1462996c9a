"""Storing and looking after memories."""

import pytest

from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.knowledge import memories
from nexus_core.runtime import catalog
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.work import projects
from tests.support import call, commit, git, nexus, nexus_json


def store(ctx, content, **fields):
    return call(ctx, "nexus_store_memory", content=content, **fields)["id"]


def recalled(ctx, query, **options):
    return call(ctx, "nexus_recall_memory", query=query, **options)["items"]


def queue(ctx, name):
    return [item["id"] for item in call(ctx, "nexus_list_memories", queue=name)["items"]]


def test_the_same_text_is_stored_once_and_gains_tags(ctx):
    first = store(ctx.derive(actor="claude:wren"), "kiln runs on port 6100", tags=["ops"])
    again = call(ctx.derive(actor="codex:otter"), "nexus_store_memory", content="kiln runs on port 6100", tags="net")
    assert (again["id"], again["tags"]) == (first, ["ops", "net"])
    assert again["receipt"].startswith("Already remembered as memory:1")
    assert store(ctx, "kiln runs on port 6100", project="other") != first


def test_the_same_words_at_another_time_or_in_another_thread_are_another_memory(ctx):
    turns = [("a", "2026-01-01T10:00Z"), ("a", "2026-01-01T10:05Z"), ("b", "2026-01-01T10:05Z")]
    for _ in range(2):
        assert [store(ctx, "Thanks!", thread=thread, created_at=at) for thread, at in turns] == [1, 2, 3]


def test_a_key_holds_one_value(ctx):
    with ctx.records.change("test"):
        project = projects.ensure(ctx)
        first, second = (memories.remember(ctx, project, key="port", content=value) for value in ("6100", "6200"))
    assert (second["id"], second["type"], second["content"]) == (first["id"], "keyed", "6200")


@pytest.mark.parametrize(
    ("arguments", "field"), [({"content": " "}, "content"), ({"created_at": "soon"}, "created_at")]
)
def test_unusable_input_names_its_field(ctx, arguments, field):
    with pytest.raises(Invalid, match=field):
        call(ctx, "nexus_store_memory", **{"content": "text"} | arguments)


def test_a_brief_that_is_quoted_back_is_never_stored(ctx):
    store(ctx, "deploy with ship.sh")
    brief = call(ctx, "nexus_brief")["text"]
    for quoted in (brief, brief.replace("\n", "\r\n"), brief[:-30], brief.split("\n", 1)[1], "> " + brief):
        with pytest.raises(Invalid, match="brief"):
            store(ctx, quoted)
    assert call(ctx, "nexus_store_memory", content=f"{brief}\nThe oven is gas.")["content"] == "The oven is gas."
    mention = "Hooks wrap their text in a <nexus-brief> tag"
    assert call(ctx, "nexus_store_memory", content=mention)["content"] == mention
    assert ctx.records.count(MEMORY) == 3


def test_a_note_is_flagged_when_its_file_goes_and_leaves_recall_once_superseded(ctx, repo, clock):
    commit(repo, "Add the script", {"ship.sh": "#!/bin/sh\nrsync -a build/ host:/srv\n"})
    old = store(ctx, "deploy with ship.sh", files=["ship.sh"], tags=["ops"])
    (fresh,) = recalled(ctx, "deploy")
    assert fresh["stale"] is False

    git(repo, "rm", "-q", "ship.sh")
    removal = commit(repo, "Drop the script")
    clock.advance(days=30)
    assert store(ctx, "deploy with ship.sh", files=["./ship.sh"]) == old
    page = call(ctx, "nexus_recall_memory", query="deploy")
    (stale,) = page["items"]
    assert stale["stale"] and removal[:7] in stale["stale_reason"]
    assert "STALE" in catalog.load("nexus_recall_memory").text(page)
    assert stale["updated_at"] == fresh["updated_at"]
    assert queue(ctx, "stale") == [old]

    new = call(ctx, "nexus_supersede_memory", id=old, content="deploy with make release")
    assert [(hit["id"], hit["tags"]) for hit in recalled(ctx, "deploy")] == [(new["id"], ["ops"])]
    assert {hit["id"] for hit in recalled(ctx, "deploy", superseded=True)} == {old, new["id"]}
    assert (queue(ctx, "stale"), queue(ctx, "superseded")) == ([], [old])
    repeat = call(ctx, "nexus_store_memory", content="deploy with ship.sh")
    assert repeat["status"] == "superseded" and f"superseded by memory:{new['id']}" in repeat["receipt"]


def test_reading_changes_no_record_and_adds_no_event(ctx, clock):
    id = store(ctx, "kiln runs on port 6100")
    before = ctx.records.get(MEMORY, id), ctx.db.value("SELECT count(*) FROM events")
    clock.advance(days=9)
    assert recalled(ctx, "kiln")
    assert (ctx.records.get(MEMORY, id), ctx.db.value("SELECT count(*) FROM events")) == before


def test_going_back_to_an_earlier_fact_revives_it(ctx):
    first = store(ctx, "use npm")
    second = call(ctx, "nexus_supersede_memory", id=first, content="use pnpm")["id"]
    with pytest.raises(Conflict, match=f"memory:{second}"):
        call(ctx, "nexus_supersede_memory", id=first, content="use yarn")
    with pytest.raises(Invalid, match="itself"):
        call(ctx, "nexus_supersede_memory", id=second, by=second)
    call(ctx, "nexus_supersede_memory", id=second, content="use npm")
    assert (queue(ctx, "active"), queue(ctx, "superseded")) == ([first], [second])
    call(ctx, "nexus_undo")
    assert queue(ctx, "active") == [second]


def test_only_the_person_takes_a_memory_off_the_unreviewed_queue(ctx):
    agent = ctx.derive(actor="claude:wren")
    own, theirs = store(ctx, "typed by the person"), store(agent, "found by an agent")
    call(agent, "nexus_confirm_memory", ids=[theirs])
    assert queue(ctx, "unreviewed") == [theirs]
    call(ctx, "nexus_confirm_memory", ids=[f"memory:{theirs}"])
    call(agent, "nexus_update_memory", id=own, content="reworded by an agent")
    assert queue(ctx, "unreviewed") == [own]


def test_confirming_accepts_rewritten_code(ctx, repo):
    commit(repo, "Add", {"oven.py": "def heat(level):\n    return level * 40 + 20\n"})
    id = store(ctx, "heat is linear", files=["oven.py"])
    commit(repo, "Rewrite", {"oven.py": "import math\n\nclass Burner:\n    watts = math.pi\n"})
    assert queue(ctx, "stale") == [id]
    call(ctx, "nexus_confirm_memory", ids=[id])
    assert queue(ctx, "stale") == []


def test_duplicates_are_near_copies_but_not_other_numbers_or_negations(ctx):
    fuller = store(ctx, "Invoices are always retried three times by the ledger worker")
    copy = store(ctx, "the ledger worker: invoices retried three times.")
    store(ctx, "Invoices are never retried three times by the ledger worker")
    for port in (6100, 6200):
        store(ctx, f"The staging kiln service in the north cluster listens behind nginx on port {port}")
    (item,) = call(ctx, "nexus_list_memories", queue="duplicate")["items"]
    assert (item["id"], item["duplicate_of"]) == (copy, fuller)
    call(ctx, "nexus_update_memory", id=copy, pinned=True)
    assert queue(ctx, "duplicate") == [fuller]


def test_bulk_forget_previews_spares_pins_and_is_one_undo(ctx):
    doomed = [store(ctx, f"old staging host {name}") for name in ("ash", "elm")]
    pinned, other = store(ctx, "old staging host oak"), store(ctx, "new staging host")
    call(ctx, "nexus_update_memory", id=pinned, pinned=True)
    preview = call(ctx, "nexus_forget_memory", query="old staging")
    assert (sorted(preview["ids"]), preview["forgotten"], len(queue(ctx, "active"))) == (doomed, False, 4)
    assert call(ctx, "nexus_forget_memory", query="old staging", confirm=True)["forgotten"]
    assert queue(ctx, "active") == [other, pinned]
    call(ctx, "nexus_undo")
    assert len(recalled(ctx, "staging")) == 4


def test_forget_takes_nothing_unless_it_is_told_what(ctx):
    id = store(ctx, "keep me")
    for arguments in ({}, {"ids": []}, {"query": ""}, {"ids": [id], "query": "keep"}):
        with pytest.raises(Invalid):
            call(ctx, "nexus_forget_memory", confirm=True, **arguments)
    with pytest.raises(NotFound):
        call(ctx, "nexus_forget_memory", ids=[id, 99])
    for arguments in ({"query": "?"}, {"query": " "}, {"tags": [" "]}, {"tags": ["#"]}, {"before": "2001-01-01"}):
        assert call(ctx, "nexus_forget_memory", confirm=True, **arguments)["total"] == 0
    assert queue(ctx, "active") == [id]


def test_forgetting_a_memory_with_its_successor_can_be_undone(ctx):
    old = store(ctx, "use npm")
    new = call(ctx, "nexus_supersede_memory", id=old, content="use pnpm")["id"]
    call(ctx, "nexus_forget_memory", ids=[new, old])
    call(ctx, "nexus_undo")
    assert ctx.records.get(MEMORY, old)["superseded_by"] == new


def test_the_count_for_the_brief_follows_every_change(ctx):
    first, second, _ = (store(ctx, text) for text in ("one", "two", "three"))
    for tool, arguments in (
        ("nexus_supersede_memory", {"id": first, "by": second}),
        ("nexus_update_memory", {"id": second, "project": "other"}),
        ("nexus_forget_memory", {"ids": [first, second]}),
        ("nexus_undo", {}),
        ("nexus_update_memory", {"id": first, "active": True}),
        ("nexus_merge_projects", {"source": "other", "into": "orchard"}),
    ):
        call(ctx, tool, **arguments)
        assert memories.for_brief(ctx, 1)[1] == len(queue(ctx, "active"))


def test_thousands_of_memories_and_a_huge_one_do_not_bloat_the_context(ctx):
    with ctx.records.change("test"):
        project = projects.ensure(ctx)
        pinned = memories.remember(ctx, project, content="kiln " + "filler " * 11_500 + "zirconia", pinned=True)
        for number in range(3_000):
            memories.remember(ctx, project, content=f"kiln fact {number}")
        for number in range(400):
            call(ctx, "nexus_create_task", title=f"Fire batch {number}")
        call(ctx, "nexus_update_handover", content="Start with the bisque")
    chosen, total = memories.for_brief(ctx, project["id"])
    assert (chosen[0]["id"], len(chosen), total) == (pinned["id"], 7, 3_001)
    brief = call(ctx, "nexus_brief")["text"]
    assert len(brief) <= 8_000 and brief.partition("\n## ")[2].startswith("Handover")
    assert 0 < brief.count("filler") < 200
    assert f"{400 - brief.count('Fire batch')} open tasks" in brief
    assert f"{3_000 - brief.count('kiln fact'):,} memories" in brief
    text = catalog.load("nexus_recall_memory").text(call(ctx, "nexus_recall_memory", query="kiln zirconia"))
    assert len(text) < 2_000 and "zirconia" in text.split("matched")[1].split("·")[1]
    stats = call(ctx, "nexus_memory_stats")
    assert stats["tiers"] == {"prefrontal": 3, "hippocampus": 200, "cortex": 2_798}


def test_the_top_tier_is_the_pinned_and_then_the_most_used(ctx):
    ids = [store(ctx, f"fact{number} holds", tags=["#Ops"]) for number in range(10)]
    call(ctx, "nexus_update_memory", id=ids[0], pinned=True)
    for number in (1, 1, *range(1, 10)):
        recalled(ctx, f"fact{number}")
    stats = call(ctx, "nexus_memory_stats")
    assert [memory["id"] for memory in stats["working"]][:2] == ids[:2]
    assert (stats["tiers"], stats["top_tags"]) == ({"prefrontal": 7, "hippocampus": 3, "cortex": 0}, {"ops": 10})


def test_the_commands_cover_a_memory_from_start_to_end():
    assert "Remembered memory:1" in nexus("remember", "-", "-t", "ops", stdin="see [/var/kiln] for logs\n").stdout
    assert "see [/var/kiln] for logs" in (out := nexus("recall", "kiln", "logs").stdout) and "words: kiln" in out
    assert "Pinned memory:1" in nexus("pin", "1").stdout
    assert nexus_json("supersede", "memory:1", "logs", "are", "in", "journald")["pinned"]
    nexus("pin", "2", "--off")
    assert "Would forget 1 memory" in nexus("forget", "journald", stdin="n\n", code=1).stderr
    assert "Forgot memory:2" in nexus("forget", "journald", stdin="y\n").stdout
    assert nexus_json("memories")["total"] == 0
