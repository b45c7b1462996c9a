import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Invalid
from nexus_core.store import terms
from tests.support import call

NOTES = [
    "KILN-42 is fixed",
    "KILN-43 is open",
    "The bug is in src/oven.py",
    "We don't retry",
    "Shipped in v2.1",
    "Shipped in v2.2 on day 1",
    "The driver is C++",
    "The shim is plain C",
    "The tool is C#",
    "Do NOT touch",
    "订单缓存已经迁移到新集群",
    "キャッシュを東京に移行した",
    "캐시를 이전했다",
    "Đà Lạt café",
    "Straße",
    "Call getUserName first",
    "Call parse_http_header last",
    "Arrow => here ✅",
    'A lone " quote',
    "कैश खाली है",
]


def found(ctx, query, **arguments):
    return [hit.get("text") for hit in call(ctx, "nexus_search", query=query, **arguments)["items"]]


def test_each_query_finds_exactly_its_note(ctx):
    for text in NOTES:
        call(ctx, "nexus_add_note", text=text)
    expected = {
        0: ["KILN-42", "kiln-42", "fixing"],
        2: ["src/oven.py", "oven.py", "lib/src/oven.py", "oven"],
        3: ["don't", "don’t", "retries"],
        4: ["v2.1"],
        6: ["C++", "c++"],
        8: ["C#"],
        9: ["NOT", '"not touch"'],
        10: ["缓存", "新集群", "集", "缓存在哪里"],
        11: ["東京", "キャッシュ", "ｷｬｯｼｭ"],
        12: ["캐시"],
        13: ["da lat", "CAFE", "Lạt", "cafe\u0301"],
        14: ["strasse"],
        15: ["getUserName", "get_user_name", "GETUSERNAME", "user", "getUserNa"],
        16: ["parseHTTPHeader", "header"],
        17: ["=>", "✅"],
        18: ['"'],
        19: ["खाली"],
    }
    wanted = {query: [NOTES[index]] for index, queries in expected.items() for query in queries}
    wanted |= {query: [] for query in ("", "  ", "*", "xylophone", "KILN-44", "title:x OR NEAR(")}
    assert {query: found(ctx, query) for query in wanted} == wanted


def test_a_question_finds_its_answer_and_records_with_every_term_come_first(ctx):
    answer = "Invoices are retried three times by the ledger worker, " + "and then some more words follow " * 20
    for text in ("Ledger ledger invoices", answer, "How are you"):
        call(ctx, "nexus_add_note", text=text)
    assert found(ctx, "how are ledger invoices retried") == [answer, "Ledger ledger invoices"]
    assert found(ctx, "ledger invoices retried", offset=1) == ["Ledger ledger invoices"]


def test_every_kind_of_record_is_searched_within_its_project(ctx):
    call(ctx, "nexus_create_task", title="t", description="about the walnut tree")
    call(ctx, "nexus_record_decision", decision="d", alternatives=["walnut"])
    call(ctx, "nexus_push_thought", text="walnut")
    call(ctx, "nexus_add_note", text="walnut")
    call(ctx, "nexus_log_session", summary="walnut", blockers=["walnut"])
    call(ctx, "nexus_update_handover", content="walnut")
    call(ctx, "nexus_log_activity", message="walnut")
    call(ctx, "nexus_add_note", text="walnut", project="kiln")
    kinds = ["activity", "blocker", "decision", "handover", "note", "session", "task", "thought"]
    assert sorted(hit["kind"] for hit in call(ctx, "nexus_search", query="walnuts")["items"]) == kinds
    assert call(ctx, "nexus_search", query="walnut", project="*", kinds="notes")["total"] == 2
    assert call(ctx, "nexus_search", query="walnut", kinds="task")["items"][0]["snippet"] == "about the walnut tree"


def test_the_index_follows_edits_and_deletions(ctx):
    call(ctx, "nexus_create_task", title="walnut")
    call(ctx, "nexus_update_task", id=1, title="hazel")
    assert (len(found(ctx, "walnut")), len(found(ctx, "hazel"))) == (0, 1)
    call(ctx, "nexus_delete_task", id=1)
    assert found(ctx, "hazel") == []


@given(st.text(max_size=30) | st.lists(st.sampled_from([*"\"'*^:()-+#_ a缓", "AND", "NEAR", "aB"])).map("".join))
def test_any_text_can_be_searched_for_and_finds_itself(ctx, text):
    found(ctx, text)
    if terms.query_terms(text):
        note = call(ctx, "nexus_add_note", text=text)
        assert note["text"] in found(ctx, note["text"], limit=1000)


def test_search_names_an_unknown_kind(ctx):
    with pytest.raises(Invalid, match="kinds cannot be"):
        found(ctx, "x", kinds=["tickets"])


def test_a_small_word_counts_with_the_others_but_makes_no_hit_alone(ctx):
    for text in ("The module was found", "The module was not found", "This is not related"):
        call(ctx, "nexus_add_note", text=text)
    assert found(ctx, "module not found") == ["The module was not found", "The module was found"]
