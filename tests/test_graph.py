"""Links between decisions, tasks, entities and files: walks, measures, automatic links and conflicts."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Invalid, NotFound
from nexus_core.knowledge import entities, graph_measures
from nexus_core.store.kinds import LINK
from nexus_core.work import projects
from tests.support import call, commit, git, nexus, nexus_json


def decide(ctx, text, **fields):
    return call(ctx, "nexus_record_decision", decision=text, **fields)


def link(ctx, source, rel, target, **fields):
    return call(ctx, "nexus_link_decisions", rel=rel, to=target, **{"from": source}, **fields)


def refs(page):
    return [item["ref"] for item in page["items"]]


def edges(ctx):
    return [(each["from"], each["rel"], each["to"]) for each in ctx.records.select(LINK, order="r.id")]


def pairs(ctx):
    return [(each["old"]["id"], each["new"]["id"]) for each in call(ctx, "nexus_list_conflicts")["items"]]


@pytest.fixture
def shop(ctx, repo):
    """2 depends on 1 and led to 3, which a task implements. 4 is merely related to 1, and 5 stands alone."""
    commit(repo, "Add", {"schema.sql": "CREATE TABLE orders (id, cents);", "jobs.py": "QUEUE = 'orders'\n"})
    decide(ctx, "Use Postgres", files=["schema.sql"])
    decide(ctx, "Queue jobs in a table")
    decide(ctx, "Poll every second", files=["jobs.py"])
    decide(ctx, "Back up nightly")
    decide(ctx, "Write in British English")
    link(ctx, 2, "depends_on", 1)
    link(ctx, 2, "led_to", 3)
    link(ctx, 4, "related", 1)
    call(ctx, "nexus_create_task", title="Write the poller", decision_ids=[3])
    call(ctx, "nexus_create_task", title="Load-test it", depends_on=[1])


def test_a_change_reaches_what_depends_on_it_with_tasks_and_files_where_they_are_now(ctx, repo, shop):
    git(repo, "mv", "jobs.py", "worker.py")
    blast = call(ctx, "nexus_get_blast_radius", decision_id=1)
    assert refs(blast) == ["decision:2", "decision:3", "task:1", "task:2"]
    assert [item["depth"] for item in blast["items"]] == [1, 2, 3, 4]
    assert blast["files"] == ["schema.sql", "worker.py"]
    assert [item["ref"] for item in blast["related"]] == ["decision:4"]
    assert refs(call(ctx, "nexus_get_blast_radius", decision_id=1, depth=1)) == ["decision:2"]


def test_a_change_does_not_reach_what_it_depends_on(ctx, shop):
    assert "decision:1" not in refs(call(ctx, "nexus_get_blast_radius", decision_id=2))
    with pytest.raises(NotFound, match="decision_id"):
        call(ctx, "nexus_get_blast_radius", decision_id=99)


def test_the_blast_radius_survives_a_circle_and_passes_through_deprecated_decisions(ctx, shop):
    link(ctx, 3, "led_to", 1)
    call(ctx, "nexus_update_decision", id=2, lifecycle="deprecated")
    assert refs(call(ctx, "nexus_get_blast_radius", decision_id=1)) == ["decision:3", "task:1", "task:2"]


def test_an_entity_that_uses_a_decision_is_in_its_blast_radius(ctx, shop):
    with ctx.records.change("test"):
        service = entities.upsert(ctx, projects.ensure(ctx), "Billing")
        entities.relate(ctx, service, "uses", ctx.records.find("decision:5"))
    assert refs(call(ctx, "nexus_get_blast_radius", decision_id=5)) == ["entity:1"]


def test_centrality_holes_and_orphans_describe_the_project(ctx, shop):
    decide(ctx, "An imported note", lifecycle="reference")
    decide(ctx, "Another project's", project="grove")
    hub = call(ctx, "nexus_graph_centrality")["items"][0]
    assert (hub["ref"], hub["degree"], hub["betweenness"], hub["eigenvector"]) == ("decision:2", 2, 4, 1)
    holes = call(ctx, "nexus_graph_holes")
    assert ([cluster["size"] for cluster in holes["items"]], holes["orphans"], holes["fragmentation"]) == (
        [4, 1],
        1,
        0.25,
    )
    assert refs(call(ctx, "nexus_graph_orphans")) == ["decision:5"]
    assert call(ctx, "nexus_graph_summary")["relations"] == {
        "depends_on": 1,
        "led_to": 1,
        "related": 1,
        "implements": 1,
    }


@pytest.mark.parametrize("tool", ["graph_centrality", "graph_holes", "graph_orphans", "list_conflicts"])
def test_an_empty_project_has_empty_lists(ctx, tool):
    assert call(ctx, f"nexus_{tool}")["items"] == []


@given(st.sets(st.sampled_from(list(combinations("abcdef", 2)))))
def test_betweenness_agrees_with_counting_every_shortest_path(joined):
    graph = {node: [a if b == node else b for a, b in sorted(joined) if node in (a, b)] for node in "abcdef"}
    expected = dict.fromkeys(graph, 0.0)
    for source, target in combinations(graph, 2):
        routes = [[source]]
        while routes and not any(route[-1] == target for route in routes):
            routes = [[*route, node] for route in routes for node in graph[route[-1]] if node not in route]
        shortest = [route for route in routes if route[-1] == target]
        for node in (node for route in shortest for node in route[1:-1]):
            expected[node] += 1 / len(shortest)
    assert graph_measures.betweenness(graph) == pytest.approx(expected)


def test_the_neighbourhood_can_be_walked_from_a_decision_to_a_file_and_back(ctx, shop):
    around = call(ctx, "nexus_graph_neighbourhood", ref="decision:1", depth=1)
    assert [node["ref"] for node in around["nodes"]] == ["decision:1", "decision:2", "decision:4", "file:schema.sql"]
    assert [edge["rel"] for edge in around["edges"]] == ["depends_on", "related", "about"]
    back = call(ctx, "nexus_graph_neighbourhood", ref="file:schema.sql", limit=3)
    assert [node["ref"] for node in back["nodes"]] == ["file:schema.sql", "decision:1", "decision:2"]
    assert back["left_out"] == 1


def test_a_decision_is_linked_only_to_live_ones_on_its_subject_in_its_project(ctx):
    decide(ctx, "Retry failed webhooks with backoff")
    decide(ctx, "Retry failed webhooks with backoff", project="grove")
    decide(ctx, "Retry failed webhooks forever", lifecycle="deprecated")
    decide(ctx, "Keep every invoice for seven years")
    decide(ctx, "Keep every timestamp in UTC")
    assert edges(ctx) == []
    new = decide(ctx, "Cap webhook retries at five failures")
    assert edges(ctx) == [(new["ref"], "related", "decision:1")]
    assert "auto-linked to decision:1" in new["receipt"]
    assert call(ctx, "nexus_graph_summary")["automatic"] == 1
    link(ctx, 1, "led_to", new["id"])
    assert edges(ctx) == [("decision:1", "led_to", new["ref"])]


def test_automatic_links_do_not_stand_in_the_way_of_undo(ctx):
    wren = ctx.derive(actor="claude:wren")
    decide(ctx, "Retry failed webhooks with backoff")
    decide(wren, "Cap webhook retries at five failures")
    assert edges(ctx)
    call(ctx, "nexus_undo")
    call(wren, "nexus_undo")
    assert (call(ctx, "nexus_list_decisions")["items"], edges(ctx)) == ([], [])


def test_a_decision_that_is_said_again_is_stored_once_and_loses_nothing(ctx):
    decide(ctx, "Keep money in cents", rationale="Floats drift", tags=["money"], lifecycle="proposed")
    again = decide(ctx, " keep money in cents.\n", rationale="Stripe does", tags=["api"], files=["./README.md"])
    assert (again["id"], again["duplicate"], again["lifecycle"]) == (1, True, "active")
    assert (again["rationale"], again["tags"]) == ("Floats drift\n\nStripe does", ["money", "api"])
    events = call(ctx, "nexus_list_events")["total"]
    assert decide(ctx, "Keep money in cents", files=["./README.md"])["receipt"].startswith("Already recorded as")
    assert call(ctx, "nexus_list_events")["total"] == events
    call(ctx, "nexus_update_decision", id=1, lifecycle="deprecated")
    assert decide(ctx, "Keep money in cents")["id"] == 2


def test_long_decisions_that_start_alike_are_not_duplicates(ctx):
    assert decide(ctx, "word " * 60 + "yes")["id"] != decide(ctx, "word " * 60 + "no")["id"]


@pytest.mark.parametrize(
    ("first", "second", "suspected"),
    [
        ("Use Postgres for the order store", "Keep orders in MongoDB", True),
        ("Cache search results", "Never cache search results", True),
        ("Use Postgres for orders", "Use SQLite for the test fixtures", False),
        ("Use Postgres for orders", "Do not use MongoDB for orders", False),
        ("Keep money in cents", "Keep money in cents, not floats", False),
    ],
)
def test_conflicts_are_suspected_from_wording_only_on_one_subject(ctx, first, second, suspected):
    decide(ctx, first)
    decide(ctx, second)
    assert pairs(ctx) == [(1, 2)] * suspected


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("resolution", "lifecycle", "rel"),
    [
        ("deprecate", "deprecated", "contradicts"),
        ("evolution", "deprecated", "replaced"),
        ("keep_both", "active", "related"),
    ],
)
def test_a_resolved_conflict_stays_resolved_until_that_is_undone(ctx, resolution, lifecycle, rel, declared):
    decide(ctx, "Indent Python files with tabs")
    decide(ctx, "Indent Python files with spaces")
    if declared:
        link(ctx, 2, "contradicts", 1)
    assert [item["declared"] for item in call(ctx, "nexus_list_conflicts")["items"]] == [declared]
    result = call(ctx, "nexus_resolve_conflict", old=1, new=2, resolution=resolution)
    assert (result["old"]["lifecycle"], result["new"]["lifecycle"]) == (lifecycle, "active")
    assert ([edge[1] for edge in edges(ctx)], pairs(ctx)) == ([rel], [])
    call(ctx, "nexus_undo")
    assert pairs(ctx) == [(1, 2)]


def test_a_conflict_cannot_be_resolved_so_that_neither_side_stands(ctx):
    decide(ctx, "Tabs")
    decide(ctx, "Spaces", lifecycle="deprecated")
    with pytest.raises(Invalid, match="neither would stand"):
        call(ctx, "nexus_resolve_conflict", old=1, new=2, resolution="deprecate")


def test_the_commands_show_the_graph_with_stored_text_as_it_is(ctx, shop):
    decide(ctx, "see [/var/kiln]", files=["jobs.py"])
    link(ctx, 6, "contradicts", 3)
    assert "← contradicts decision:6 [active] see [/var/kiln]" in nexus("graph", "3").stdout
    assert "2 decisions, 2 tasks, 2 files" in nexus("graph", "blast", "1").stdout
    assert "see [/var/kiln]" in nexus("graph", "conflicts").stdout
    assert "Kept both" in nexus("graph", "resolve", "3", "6", "keep-both").stdout
    assert [item["stale"] for item in nexus_json("why", "jobs.py")["items"]] == [False, False]
    assert "already planned: task:1" in nexus("guard", "write", "a", "poller").stdout


@pytest.mark.parametrize(
    ("old", "new", "clash"),
    [
        ("Use tabs for indentation", "Use spaces for indentation", True),
        ("Use tabs", "Use spaces", True),
        ("Use tabs", "Use spaces, not tabs", True),
        ("Use Poetry rather than pipenv", "Use pipenv", True),
        ("Cache product pages", "Never cache product pages", True),
        ("Use spaces", "Use spaces, not tabs", False),
        ("Use MongoDB for logs", "Use Postgres for orders, not MongoDB", False),
    ],
)
def test_the_receipt_names_the_conflict_that_the_list_suspects(ctx, old, new, clash):
    decide(ctx, old)
    assert ("may conflict with decision:1" in decide(ctx, new)["receipt"]) == clash
    assert pairs(ctx) == [(1, 2)] * clash


def test_a_bridge_between_two_hubs_ranks_first_by_betweenness_alone(ctx):
    for number in range(9):
        decide(ctx, f"Choice{number}")
    for source, target in [(1, 2), (1, 3), (2, 8), (3, 8), (2, 3), (1, 4), (4, 5), (5, 6), (5, 7), (6, 7), (7, 9)]:
        link(ctx, source, "led_to", target)
    assert "decision:4" not in refs(call(ctx, "nexus_graph_centrality", limit=3))
    assert refs(nexus_json("graph", "centrality", "--sort", "betweenness"))[0] == "decision:4"
