"""Embeddings: through a loopback API, and once through the real local model."""

import json
import math
import os
import random
import threading
import time

import pytest

from nexus_core.errors import Forbidden
from nexus_core.knowledge import embeddings
from nexus_core.knowledge.similarity import similar
from nexus_core.runtime.context import Context
from nexus_core.store import vectors
from nexus_core.store.kinds import DECISION, TASK
from tests.embedding_api import KEY, EmbeddingApi
from tests.support import call, nexus, nexus_json


@pytest.fixture
def api(monkeypatch):
    server = EmbeddingApi()
    for name, value in {"MODE": "api", "URL": server.url, "MODEL": "topics", "KEY": KEY}.items():
        monkeypatch.setenv(f"NEXUS_EMBED_{name}", value)
    yield server
    server.shutdown()
    server.server_close()


def store(ctx, content, **fields):
    return call(ctx, "nexus_store_memory", content=content, **fields)["id"]


def found(ctx, query, **options):
    return [hit["id"] for hit in call(ctx, "nexus_recall_memory", query=query, **options)["items"]]


def wait_for_a_vector(ctx):
    deadline = time.monotonic() + 30
    while not embeddings.status(ctx)["embedded"] and time.monotonic() < deadline:
        time.sleep(0.01)


def test_nothing_is_fetched_or_loaded_until_the_user_asks(ctx):
    store(ctx, "the car is red")
    imports = nexus("recall", "car", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "nexus_core.knowledge.ranking" in imports
    assert not any(name in imports for name in ("numpy", "fastembed", "huggingface", "httpx"))
    assert similar(ctx, "car", [TASK], None, 5) == []
    assert not os.path.exists(os.path.join(ctx.home, "models"))
    with Context(actor="claude:wren", toolsets=frozenset({"core"})) as agent, pytest.raises(Forbidden):
        call(agent, "nexus_index")


@pytest.mark.parametrize("shared", [0, 2])
def test_meaning_finds_what_words_miss_and_nonsense_finds_nothing(ctx, api, shared):
    api.shared = shared
    car = store(ctx, "the car is red")
    store(ctx, "invoices go out monthly")
    assert call(ctx, "nexus_index")["embedded"] == 2
    (hit,) = call(ctx, "nexus_recall_memory", query="automobile")["items"]
    assert hit["id"] == car and hit["why"].startswith("meaning 0.9")
    assert found(ctx, "vrelk smurn") == []
    assert found(ctx, "automobile", project="elsewhere") == []


def test_a_write_calls_nothing_and_the_next_search_embeds_it(ctx, api):
    call(ctx, "nexus_index")
    before = api.requests
    car = store(ctx, "the car is red; OVEN_API_KEY=fake1234.tail5678")
    call(ctx, "nexus_create_task", title="Send each invoice")
    call(ctx, "nexus_record_decision", decision="Rotate every password")
    assert api.requests == before
    with ctx.db.transaction(write=False):
        assert [record["ref"] for record, _ in similar(ctx, "billing", [TASK, DECISION], 1, 5)] == ["task:1"]
    assert found(ctx, "vehicle") == [car]
    assert not any("tail5678" in text for text in api.texts)


def test_a_server_embeds_in_the_background(ctx, api):
    with embeddings.keeping_up(every=0.01):
        store(ctx, "the car is red")
        wait_for_a_vector(ctx)
    assert embeddings.status(ctx)["embedded"] == 1
    assert not any(thread.name == "embeddings" for thread in threading.enumerate())


def test_several_servers_do_not_embed_one_record_twice(ctx, api):
    call(ctx, "nexus_index")
    api.on_request = lambda _: time.sleep(0.2)
    store(ctx, "the car is red")
    with embeddings.keeping_up(every=0.01), embeddings.keeping_up(every=0.01):
        wait_for_a_vector(ctx)
    assert api.texts.count("the car is red") == 1


def test_vectors_follow_edits_moves_deletes_and_undo(ctx, api):
    id, _ = store(ctx, "the car is red"), store(ctx, "rotate the password")
    assert found(ctx, "vehicle") == [id]
    call(ctx, "nexus_update_memory", id=id, content="the invoice is late")
    assert (found(ctx, "vehicle"), found(ctx, "billing")) == ([], [id])
    call(ctx, "nexus_undo")
    assert (found(ctx, "vehicle"), found(ctx, "billing")) == ([id], [])
    call(ctx, "nexus_update_memory", id=id, project="garage")
    assert (found(ctx, "vehicle"), found(ctx, "vehicle", project="garage")) == ([], [id])
    call(ctx, "nexus_forget_memory", ids=[id])
    assert found(ctx, "vehicle", project="*") == []
    call(ctx, "nexus_undo")
    assert found(ctx, "vehicle", project="*") == [id]


def test_an_edit_during_indexing_does_not_get_the_old_vector(ctx, api):
    id = store(ctx, "the car is red")

    def edit(texts):
        if "the car is red" in texts:
            with Context() as other:
                call(other, "nexus_update_memory", id=id, content="the invoice is late")

    api.on_request = edit
    call(ctx, "nexus_index")
    assert (found(ctx, "vehicle"), found(ctx, "billing")) == ([], [id])


def test_purge_leaves_no_vector_on_disk(ctx, api, home):
    id = store(ctx, "the car is red and the invoice is late")
    call(ctx, "nexus_index")
    vector = ctx.db.value("SELECT vector FROM vectors")

    def on_disk():
        return any(vector in file.read_bytes() for file in (home / ".nexus").glob("nexus.db*"))

    assert on_disk()
    call(ctx, "nexus_purge", ref=f"memory:{id}", confirm=True)
    assert not on_disk()


@pytest.mark.parametrize("fault", [{"status": 500}, {"body": {"data": []}}, {"body": ["?"]}, {"width": 64}])
def test_a_failing_indexer_loses_nothing_and_is_reported(ctx, api, fault):
    call(ctx, "nexus_index")
    healthy = {name: getattr(api, name) for name in fault}
    vars(api).update(fault)
    id = store(ctx, "kiln runs on port 6100 by the car")
    page = call(ctx, "nexus_recall_memory", query="kiln port")
    assert [hit["id"] for hit in page["items"]] == [id] and "Only keywords were used" in page["notice"]
    requests = api.requests
    assert found(ctx, "kiln") == [id] and api.requests == requests
    vars(api).update(healthy)
    assert call(ctx, "nexus_index")["pending"] == 0
    assert found(ctx, "vehicle") == [id]


def test_a_rejected_key_is_explained_and_not_shown(ctx, api, monkeypatch):
    monkeypatch.setenv("NEXUS_EMBED_KEY", "wrongwrong")
    error = nexus("index", code=1).stderr
    assert "401" in error and "NEXUS_EMBED_KEY" in error and "wrongwrong" not in error
    assert embeddings.status(ctx)["model"] is None


def test_one_refused_text_does_not_hold_up_the_rest(ctx, api):
    for text in ("one", "poison", "three"):
        store(ctx, text)
    assert call(ctx, "nexus_index") == {"model": "api:topics", "embedded": 2, "pending": 0, "refused": 1}


def test_indexing_goes_on_from_where_it_was_stopped(ctx, api):
    with ctx.records.change("test"):
        for number in range(100):
            store(ctx, f"note {number}")
    steps = embeddings.build(ctx)
    assert (next(steps), next(steps)) == ((0, 100), (64, 100))
    steps.close()
    assert list(embeddings.build(ctx)) == [(0, 36), (36, 36)]
    assert sum(text.startswith("note") for text in api.texts) == 100


def test_another_model_is_never_mixed_with_the_first(ctx, api, monkeypatch):
    id = store(ctx, "the car is red")
    assert found(ctx, "vehicle") == [id]
    monkeypatch.setenv("NEXUS_EMBED_MODEL", "wider")
    api.width = 300
    assert "nexus index" in call(ctx, "nexus_recall_memory", query="vehicle")["notice"]
    call(ctx, "nexus_index")
    assert found(ctx, "vehicle") == [id]
    assert call(ctx, "nexus_index", off=True) == {"model": None, "embedded": 0, "pending": 0, "refused": 0}


def test_a_download_that_fails_leaves_keywords_working(ctx):
    id = store(ctx, "kiln runs on port 6100")
    assert "could not be downloaded" in nexus("index", code=1, env={"HF_HUB_OFFLINE": "1"}).stderr
    assert found(ctx, "kiln") == [id] and embeddings.status(ctx)["model"] is None


@pytest.mark.skipif(bool(os.environ.get("HF_HUB_OFFLINE")), reason="downloads the 23 MB model")
def test_the_local_model_finds_a_paraphrase(ctx, home):
    store(ctx, "KILN-42 was fixed by bumping libxz to v5.4.1")
    assert nexus_json("index")["embedded"] == 1
    login = store(ctx, "Login tokens expire after fifteen minutes")
    queries = ("how long is a sign-in valid", "xqzvk blorptang", "kxj3 9fj2k", "recipe for chocolate cake")
    calls = "".join(f'{{"tool": "nexus_recall_memory", "args": {{"query": "{query}"}}}}\n' for query in queries)
    replies = nexus("call", "--batch", stdin=calls, env={"HF_HUB_OFFLINE": "1"}).stdout.splitlines()
    assert [[hit["id"] for hit in json.loads(reply)["result"]["items"]] for reply in replies] == [[login], [], [], []]
    assert [path.name for path in home.iterdir()] == [".nexus"]


def test_search_adds_what_is_near_in_meaning_only_where_words_fall_short(ctx, api):
    call(ctx, "nexus_record_decision", decision="Lease the car")
    call(ctx, "nexus_create_task", title="Send the invoices")
    call(ctx, "nexus_add_note", text="The vehicle is in the barn")

    def hits(query, **options):
        return [(hit["ref"], hit["matched"]) for hit in call(ctx, "nexus_search", query=query, **options)["items"]]

    assert (hits("vehicle"), api.requests) == ([("note:1", "all")], 0)
    assert hits("automobile") == [("decision:1", "meaning")]
    assert hits("automobile barn") == [("note:1", "some"), ("decision:1", "meaning")]
    assert hits("automobile barn", offset=1) == [("decision:1", "meaning")]
    assert hits("automobile", kinds=["task"]) == hits("zxqv") == []
    api.status = 500
    assert hits("automobile barn") == [("note:1", "some")]


@pytest.mark.parametrize("seed", range(3))
def test_a_long_lived_scan_agrees_with_the_store_as_blocks_fill_and_empty(ctx, monkeypatch, seed):
    monkeypatch.setattr(vectors, "_BLOCK", 3)
    chance, query, expected = random.Random(seed), [1.0, 0.0], {}
    vectors.start(ctx.db, "angles", b"", afresh=False)
    for step in range(40):
        for number in range(chance.choice([0, 1, 1, 2, 7])):
            angle = chance.uniform(0, math.pi)
            expected[store(ctx, f"fact {step} {number}")] = math.cos(angle)
            vectors.save(ctx.db, [(vectors.pending(ctx.db, 1)[0], [math.cos(angle), math.sin(angle)])])
        for gone in chance.sample(list(expected), min(len(expected), chance.choice([0, 0, 1, 5]))):
            ctx.db.rows("DELETE FROM vectors WHERE id = :id", {"id": gone})
            del expected[gone]
        assert vectors.Scan(ctx.db, "memory", None, query).nearest(-2, 1_000) == pytest.approx(expected, abs=0.01)


def test_a_running_process_finds_by_meaning_what_a_restore_brings_back(ctx, api):
    car, _ = store(ctx, "the car is red"), store(ctx, "rotate the password")
    assert found(ctx, "vehicle") == [car]
    call(ctx, "nexus_backup")
    call(ctx, "nexus_forget_memory", ids=[car])
    # One vector comes for the one that went, so the restore leaves their number as it is.
    store(ctx, "the invoice is late", project="garage")
    assert found(ctx, "vehicle") == []
    call(ctx, "nexus_restore", confirm=True)
    assert found(ctx, "vehicle") == [car]
