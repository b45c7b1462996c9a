"""Ranking by keywords, dates and conversations."""

from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.clock import day
from nexus_core.knowledge import memories, periods, ranking
from nexus_core.knowledge.recall import recall
from nexus_core.store.database import Database
from nexus_core.work import projects
from tests.support import call

NOTES = [
    "Invoices are retried three times by the ledger worker",
    "The ledger is append-only",
    "kiln runs on port 6100",
    "kiln: restart it after a config change",
    "KILN-42 was fixed in src/oven.py for v2.1",
    "We don't use C++ here; prefer => in callbacks",
    "Authentication tokens expire after fifteen minutes",
    "订单缓存已经迁移到新集群",
]


def store(ctx, content, **fields):
    return call(ctx, "nexus_store_memory", content=content, **fields)["id"]


def found(ctx, query, **options):
    return [hit["content"] for hit in call(ctx, "nexus_recall_memory", query=query, **options)["items"]]


@pytest.fixture
def agent(ctx):
    agent = ctx.derive(actor="claude:wren")
    for note in NOTES:
        store(agent, note)
    return agent


def test_the_note_that_answers_comes_first(agent):
    expected = {"how are ledger invoices retried": 0, "kiln port 6100": 2, "KILN-42": 4, "src/oven.py": 4, "v2.1": 4}
    expected |= {"don't": 5, "C++": 5, "=>": 5, "auth": 6, "缓存": 7, "新集群": 7}
    expected |= {note: place for place, note in enumerate(NOTES)}
    assert {query: NOTES.index(found(agent, query)[0]) for query in expected} == expected


def test_nonsense_finds_nothing(agent):
    assert not any(found(agent, query) for query in ("xqzvk blorptang", "", '"', "NOT", "what is the zebra"))


def test_no_query_is_an_error(agent):
    pieces = st.sampled_from([*'"*()^:-', "OR", "NEAR", "kiln", "in", "May", "31", "0", "2026", "days ago"])

    @given(st.text(max_size=30) | st.lists(pieces).map(" ".join))
    def check(query):
        assert all(hit["why"] for hit in recall(agent, query)["items"])

    check()


def test_notes_from_one_session_do_not_ride_in_as_neighbours(agent):
    assert found(agent, "invoices") == [NOTES[0]]


def test_an_answer_is_found_through_its_question_in_the_order_spoken(ctx):
    turns = ["Morning", "Hello", "Coffee first", "Which broker did we pick?", "NATS, for its size", "Good", "Bye"]
    ids = {
        place: store(ctx, turns[place], thread="chat", created_at=f"2026-01-05T10:0{place}Z")
        for place in (6, 3, 0, 5, 1, 4, 2)
    }
    store(ctx, "Elsewhere", thread="other", created_at="2026-01-05T10:03:30Z")
    hits = recall(ctx, "broker", limit=10)["items"]
    assert [hit["content"] for hit in hits[:2]] == turns[3:5]
    assert hits[1]["why"] == f"next to memory:{ids[3]}"
    assert {hit["content"] for hit in hits} == set(turns[1:6])


def test_a_date_lifts_the_memories_of_that_time(ctx, clock):
    clock.now = datetime(2026, 6, 17, 12, tzinfo=UTC)
    store(ctx, "The deploy failed on DNS", created_at="2026-03-14T12:00")
    store(ctx, "The deploy failed on disk space", created_at=(clock.now - timedelta(days=1)).isoformat())
    store(ctx, "The deploy failed on a lock")
    assert "DNS" in found(ctx, "why did the deploy fail in March")[0]
    assert "disk" in found(ctx, "why did the deploy fail yesterday")[0]
    assert [hit["why"] for hit in recall(ctx, "yesterday")["items"]] == ["dated yesterday"]


def test_rarity_is_counted_within_the_project(ctx):
    for number in range(20):
        store(ctx, f"glaze batch {number}", project="pottery")
    for text in ("glaze is rare here", "oven one", "oven two", "oven three"):
        store(ctx, text)
    assert found(ctx, "glaze oven")[0] == "glaze is rare here"
    assert "oven" in found(ctx, "glaze oven", project="*")[0]


def test_very_common_words_still_order_the_matches_of_a_rarer_one(ctx, monkeypatch):
    monkeypatch.setattr(ranking, "COMMON", 2)
    for text in ("oven glaze", "cold glaze", "oven door", "oven door hinge", "door mat", "oven tray"):
        store(ctx, text)
    assert found(ctx, "glaze oven") == ["oven glaze", "cold glaze"]
    assert found(ctx, "oven door zebra") == ["oven door", "oven door hinge", "door mat"]


def test_a_long_text_does_not_win_by_holding_every_word(agent):
    store(agent, " ".join(NOTES) * 30)
    assert found(agent, "kiln port 6100")[0] == NOTES[2]


def test_filters_reach_past_hundreds_of_better_matches(ctx):
    with ctx.records.change("test"):
        project = projects.ensure(ctx)
        episode = memories.remember(ctx, project, situation="kiln cracked", outcome="relined", tags=["#Repair", "ops"])
        for number in range(450):
            memories.remember(ctx, project, content=f"kiln firing {number}", tags=["ops"])
    for only in ({"type": "episode"}, {"tags": ["repair", "OPS"]}):
        assert [hit["id"] for hit in recall(ctx, "kiln firing", **only)["items"]] == [episode["id"]]
    assert len(found(ctx, "kiln", k=1_000)) == 451
    assert len(found(ctx, "kiln", k="3.0")) == 3


def test_recall_works_while_another_process_holds_the_store(agent):
    other = Database(agent.home)
    with other.transaction():
        assert found(agent, "invoices") == [NOTES[0]]
    other.close()


@pytest.mark.parametrize(
    ("words", "first", "after"),
    [
        ("on 3 May 2025", "2025-05-03", "2025-05-04"),
        ("May 3rd, 2025", "2025-05-03", "2025-05-04"),
        ("the 3rd of may,2025?", "2025-05-03", "2025-05-04"),
        ("2025-05-03", "2025-05-03", "2025-05-04"),
        ("in Dec. 2024", "2024-12-01", "2025-01-01"),
        ("in September", "2025-09-01", "2025-10-01"),
        ("in 2024", "2024-01-01", "2025-01-01"),
        ("last week", "2026-06-08", "2026-06-15"),
        ("last month", "2026-05-01", "2026-06-01"),
        ("the last 3 days", "2026-06-14", "2026-06-18"),
        ("two days ago", "2026-06-15", "2026-06-16"),
        ("last Wednesday", "2026-06-10", "2026-06-11"),
    ],
)
def test_dates_are_read_as_people_write_them(words, first, after):
    period = periods.named_in(f"What broke {words}", date(2026, 6, 17), date(2026, 6, 17))
    assert (day(period.start), day(period.end)) == (first, after)


@pytest.mark.parametrize(
    "query", ["it may fail", "port 2024", "a 2048 byte buffer", "31 February 2025", "in marketing"]
)
def test_other_words_and_numbers_are_not_dates(query):
    assert periods.named_in(query, date(2026, 6, 17), date(2026, 6, 17)) is None


FORMS = [("deploy", "deployment"), ("pay", "payments"), ("fail", "failure"), ("expire", "expiry")]
FORMS += [("config", "configuration"), ("auth", "authentication"), ("postgres", "PostgreSQL"), ("employ", "employment")]


@pytest.mark.parametrize(("stored", "asked"), FORMS + [pair[::-1] for pair in FORMS])
def test_other_forms_and_abbreviations_of_a_word_are_found(ctx, stored, asked):
    store(ctx, f"kiln {stored}")
    store(ctx, "kiln glaze")
    assert found(ctx, asked) == [f"kiln {stored}"]
    assert [hit["content"] for hit in call(ctx, "nexus_search", query=asked)["items"]] == [f"kiln {stored}"]
    assert not found(ctx, f"{stored}qzx")
    assert not call(ctx, "nexus_search", query=f"{stored}qzx")["total"]


def test_the_word_itself_beats_a_synonym_which_beats_a_plain_word(ctx):
    for text in ("Staging database is Postgres", "Don't use v2.1", "Staging is slow", "Staging has no mail", "The db"):
        store(ctx, text)
    assert found(ctx, "which database does staging use")[0] == "Staging database is Postgres"
    ranked = found(ctx, "which db does staging use")
    assert ranked.index("Staging database is Postgres") < ranked.index("Don't use v2.1")
    assert [hit["why"] for hit in recall(ctx, "db")["items"]] == ["words: db", "words like: db"]


def test_a_miss_points_to_other_records_that_match(ctx):
    call(ctx, "nexus_record_decision", decision="Keep storage local")
    page = call(ctx, "nexus_recall_memory", query="storage")
    assert (page["total"], page["notice"]) == (
        0,
        "No memory matches, but nexus_search (`nexus search`) finds decision:1.",
    )
    assert "notice" not in call(ctx, "nexus_recall_memory", query="zebra")
