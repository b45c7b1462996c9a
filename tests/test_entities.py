import pytest

from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import catalog
from tests.support import call


def relate(ctx, source, relation, target, **more):
    return call(ctx, "memory_kg_add_relation", **{"from": source}, relation=relation, to=target, **more)


def refs(ctx, **arguments):
    return [item["ref"] for item in call(ctx, "memory_kg_query", **arguments)["items"]]


def test_one_name_is_one_entity_and_knowledge_adds_up(ctx):
    call(ctx, "memory_kg_add_entity", name="Ledger", type="service", observations=["a"], properties={"x": 1, "y": 2})
    entity = call(ctx, "memory_kg_add_entity", name=" LEDGER", observations=["a", "b"], properties={"x": None})
    assert (entity["ref"], entity["name"], entity["type"]) == ("entity:1", "Ledger", "service")
    assert (entity["observations"], entity["properties"]) == (["a", "b"], {"y": 2})
    assert call(ctx, "memory_kg_forget", name="ledger", observations=["a"])["observations"] == ["b"]


def test_the_walk_crosses_decisions_and_honours_filters(ctx):
    call(ctx, "nexus_record_decision", decision="Use queues")
    call(ctx, "memory_kg_add_entity", name="Ledger", type="Service", observations=["Retries invoices"])
    relate(ctx, "ledger", "Follows", "decision:1")
    relate(ctx, "decision:1", "relies on", "redis:6379")
    relate(ctx, "decision:1", "relies-on", "Redis:6379")
    assert refs(ctx, entity="Ledger") == ["entity:1", "decision:1"]
    assert refs(ctx, entity="Ledger", depth=2) == ["entity:1", "decision:1", "entity:2"]
    assert refs(ctx, entity="Ledger", depth=2, relation="follows") == ["entity:1", "decision:1"]
    assert (
        refs(ctx, query="invoice retry") == refs(ctx, type="service") == refs(ctx, relation="follows") == ["entity:1"]
    )
    assert "follows → decision:1 Use queues" in catalog.load("memory_kg_query").text(call(ctx, "memory_kg_query"))
    stats = call(ctx, "memory_kg_stats")
    assert (stats["types"], stats["relation_types"]) == ({"service": 1, "untyped": 1}, {"follows": 1, "relies_on": 1})
    call(ctx, "memory_kg_forget", name="Ledger")
    assert call(ctx, "memory_kg_stats")["relations"] == 1
    call(ctx, "nexus_undo")
    assert call(ctx, "memory_kg_stats") == stats


def test_relations_keep_the_rules_of_the_board_and_of_decisions(ctx):
    call(ctx, "nexus_create_task", title="Ship")
    for decision in ("Use cron", "Use queues"):
        call(ctx, "nexus_record_decision", decision=decision)
    with pytest.raises(Invalid, match="must lead to a task"):
        relate(ctx, "task:1", "depends_on", "Redis")
    with pytest.raises(NotFound, match="to: there is no task:9"):
        relate(ctx, "Redis", "blocks", "task:9")
    assert refs(ctx) == []
    relate(ctx, "decision:1", "replaced", "decision:2")
    assert call(ctx, "nexus_get", ref="decision:1")["lifecycle"] == "deprecated"


def test_twins_from_merged_projects_are_joined_without_loss(ctx):
    for project in ("north", "south"):
        call(ctx, "memory_kg_add_entity", name="Ledger", observations=[project], project=project)
        relate(ctx, "Ledger", "uses", f"{project} db", project=project)
    call(ctx, "nexus_merge_projects", source="north", into="south")
    call(ctx, "memory_kg_add_entity", name="ledger", project="south")
    (ledger,) = call(ctx, "memory_kg_query", entity="Ledger", depth=0, project="south")["items"]
    assert ledger["observations"] == ["north", "south"]
    assert [link["other"] for link in ledger["relations"]] == ["north db", "south db"]
