import json
from pathlib import Path

import pytest

from nexus_core.runtime import catalog, tool_ranking, toolsets
from tests.support import call


def found(ctx, query, limit=3):
    return [item["name"] for item in call(ctx, "tool_search", query=query, limit=limit)["items"]]


@pytest.mark.parametrize(
    ("query", "tool"),
    [
        ("read a file", "fs_read"),
        ("list a directory", "fs_list"),
        ("grep the code", "fs_search"),
        ("recover a deleted file", "fs_restore"),
        ("run the tests", "cmd_execute"),
        ("am I stuck in a loop", "status_loop_check"),
        ("add a comment to a task", "nexus_add_note"),
        ("is this command dangerous", "nexus_mindkit_check"),
        ("how much quota is left", "nexus_fuel"),
        ("list repositories", "nexus_list_projects"),
    ],
)
def test_a_tool_is_found_by_its_purpose(ctx, query, tool):
    assert tool in found(ctx, query)


@pytest.mark.parametrize("group", ["seen", "held_out", "held_out_too"])
def test_nine_in_ten_model_labelled_requests_find_their_tool_in_the_top_three(ctx, group):
    requests = json.loads((Path(__file__).parent / "fixtures" / "tool-requests.json").read_text("utf-8"))[group]
    assert sum(not set(tools).isdisjoint(found(ctx, query)) for query, tools in requests) >= 0.9 * len(requests)


def test_examples_are_kept_only_for_tools_that_exist():
    assert tool_ranking.examples().keys() <= catalog.entries().keys()


def test_a_tool_without_examples_is_found_by_its_description(ctx, declare):
    @declare("read")
    def orchard_frost(ctx):
        """Say whether the blossom will freeze tonight."""

    assert found(ctx, "freezing blossom", 1) == ["orchard_frost"]


def test_a_tool_that_is_named_comes_first(ctx):
    for name in list(catalog.entries())[::10]:
        assert found(ctx, name.upper(), 1) == [name]
    assert found(ctx, "how does fs_info differ from reading a file", 1) == ["fs_info"]
    assert found(ctx, "status", 1) == ["status"]


def test_agents_are_lent_the_reading_of_files_and_their_caller_is_not():
    def reads(enabled):
        return toolsets.is_listed(enabled, "fs_read", "workspace")

    assert reads(toolsets.lent(frozenset({"agents"})))
    assert not reads({"agents"}) and not reads(toolsets.lent(frozenset({"core"})))
    assert not toolsets.is_listed(toolsets.lent(frozenset({"nero"})), "fs_write", "workspace")
