import pytest

from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import catalog
from tests.support import call


def test_keys_are_replaced_deleted_and_brought_back(ctx):
    call(ctx, "mem_store", key="region", value="north")
    call(ctx, "mem_store", key="region", value='["keep me"]')
    assert call(ctx, "mem_recall", key="region")["value"] == '["keep me"]'
    call(ctx, "mem_delete", key="region")
    with pytest.raises(NotFound):
        call(ctx, "mem_recall", key="region")
    call(ctx, "nexus_undo"), call(ctx, "nexus_undo")
    assert call(ctx, "mem_recall", key="region")["value"] == "north"
    with pytest.raises(Invalid, match="key is empty"):
        call(ctx, "mem_store", key=" ", value="x")


def test_a_prefix_is_literal_and_a_secret_key_masks_its_value(ctx):
    call(ctx, "mem_store", key="a_b/1", value="é", tags="ops")
    call(ctx, "mem_store", key="axb/api_key", value="fake1234")
    assert [item["key"] for item in call(ctx, "mem_recall", prefix="a_b")["items"]] == ["a_b/1"]
    assert "axb/api_key = [masked]" in catalog.load("mem_list").text(call(ctx, "mem_list"))
    stats = call(ctx, "mem_stats")
    assert (stats["total"], stats["bytes"], stats["tags"]) == (2, 10, {"ops": 1})


def test_episodes_are_found_by_any_part_and_by_verdict(ctx):
    hung = {"situation": "The build hung", "outcome": "Noted"}
    call(ctx, "memory_episodic_store", **hung, action="Cleared the cache", success=True)
    call(ctx, "memory_episodic_store", **hung, action="Cleared the cache", success=False)
    call(ctx, "memory_episodic_store", **hung, action="Raised the memory", success=True, lesson="Watch the linker")
    found = call(ctx, "memory_episodic_recall", query="build hung", success=False)
    assert [item["action"] for item in found["items"]] == ["Cleared the cache"]
    found = call(ctx, "memory_episodic_recall", query="linker")
    assert "situation: The build hung" in catalog.load("memory_episodic_recall").text(found)
    assert call(ctx, "memory_episodic_recall", success=True)["items"][0]["lesson"] == "Watch the linker"
    stats = call(ctx, "memory_episodic_stats")
    assert (stats["total"], stats["successes"], stats["success_rate"]) == (2, 1, 0.5)


def test_facts_are_the_same_memories_under_either_name(ctx):
    first = call(ctx, "nexus_store_memory", content="Invoices are retried by the ledger")
    again = call(ctx, "memory_semantic_store", content="Invoices are retried by the ledger", metadata={"by": "ops"})
    call(ctx, "mem_store", key="ledger", value="invoices")
    assert again["ref"] == first["ref"]
    found = call(ctx, "memory_semantic_search", query="ledger invoices")
    assert [item["metadata"] for item in found["items"]] == [{"by": "ops"}]
    assert first["ref"] in catalog.load("memory_semantic_search").text(found)
    assert call(ctx, "memory_semantic_list")["total"] == 1


def test_a_keyed_value_that_is_not_text_is_kept_as_json(ctx):
    assert call(ctx, "mem_store", key="ports", value={"kiln": 6100})["value"] == '{"kiln": 6100}'
