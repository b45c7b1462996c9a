"""Arguments and variables of the earlier systems whose effect no other test depends on."""

from contextlib import suppress
from datetime import datetime, timedelta

import pytest

from nexus_core.errors import NexusError, Unavailable
from nexus_core.runtime import dispatch
from nexus_core.runtime.context import Context
from tests.predecessors.test_tools import SCHEMAS
from tests.search.support import ONE, TWO, add, keys, log, statuses
from tests.search_services import tavily_error
from tests.support import call, commit, write

SITE = "https://kiln.example"


def field(page, name):
    return [item[name] for item in page["items"]]


def test_tasks_and_decisions_keep_and_filter_by_every_field(ctx):
    call(ctx, "nexus_create_task", title="Dig", priority=2)
    call(ctx, "nexus_create_task", title="Rake")
    call(ctx, "nexus_update_task", id=1, description="By the gate")
    assert field(call(ctx, "nexus_list_tasks", priority=2), "description") == ["By the gate"]
    assert field(call(ctx, "nexus_list_tasks", priority=0), "title") == ["Rake"]
    for text in ("Use cents", "Fire on Monday", "Glaze twice"):
        call(ctx, "nexus_record_decision", decision=text)
    call(ctx, "nexus_link_decisions", **{"from": 1}, to=2, rel="informs", note="Wages are due")
    assert field({"items": call(ctx, "nexus_get", ref="decision:1")["links"]}, "note") == ["Wages are due"]
    assert field(call(ctx, "nexus_list_decisions", limit=1), "decision") == ["Glaze twice"]
    call(ctx, "nexus_update_decision", id=3, confidence=0.25, project="grove")
    assert field(call(ctx, "nexus_list_decisions", project="grove"), "confidence") == [0.25]
    call(ctx, "nexus_update_decision", id=1, tags=["Money"])
    assert field(call(ctx, "nexus_list_decisions", tag="#money"), "decision") == ["Use cents"]


def test_another_project_is_read_and_written_by_name(ctx):
    for project in ("orchard", "grove"):
        call(ctx, "nexus_create_task", title=f"Walk the {project}", project=project)
        call(ctx, "nexus_update_handover", content=f"In the {project}", project=project)
        for number in (1, 2):
            call(ctx, "nexus_push_thought", text=f"{project} {number}", project=project)
            call(ctx, "nexus_log_session", summary=f"{project} {number}", tags=[f"day{number}"], project=project)
    assert call(ctx, "nexus_read_handover", project="Grove")["content"] == "In the grove"
    assert field(call(ctx, "nexus_list_thoughts", project="grove", limit=1), "text") == ["grove 2"]
    (session,) = call(ctx, "nexus_list_sessions", project="grove", limit=1)["items"]
    assert (session["summary"], session["tags"]) == ("grove 2", ["day2"])
    assert field(call(ctx, "nexus_get_plan", project="grove"), "title") == ["Walk the grove"]
    call(ctx, "nexus_bridge_session", project="grove", handoff_thought="Go on")
    assert [call(ctx, "nexus_pop_thought", project=each)["text"] for each in ("grove", "orchard")] == [
        "Go on",
        "orchard 2",
    ]


def test_priority_breaks_a_tie_in_recall_and_k_cuts_it_short(ctx):
    for colour, priority in (("red", 0.1), ("blue", 1), ("grey", 0.2)):
        call(ctx, "nexus_store_memory", content=f"The kiln is {colour}", priority=priority)
    assert field(call(ctx, "nexus_recall_memory", query="kiln", k=1), "content") == ["The kiln is blue"]


def test_a_readings_note_is_kept(ctx):
    call(ctx, "nexus_log_usage", session_percent=40, note="After lunch")
    assert field(call(ctx, "nexus_fuel_history"), "note") == ["After lunch"]


def test_force_lets_a_memory_file_win_over_an_edit(ctx, home, monkeypatch):
    monkeypatch.setenv("NEXUS_CC_PROJECTS_DIR", str(home / "kept"))
    write(home, {"kept/-orchard/memory/user_kiln.md": "The kiln is red"})
    call(ctx, "nexus_import_cc_memories")
    call(ctx, "nexus_update_memory", id=1, content="The kiln is blue")
    for force, colour in ((False, "blue"), (True, "red")):
        call(ctx, "nexus_import_cc_memories", force=force)
        assert colour in call(ctx, "nexus_get", ref="memory:1")["content"]


def test_a_reading_plan_keeps_to_the_files_named(ctx, repo):
    write(repo, {"kiln.py": "def fire_kiln(): ...\n", "glaze.py": "def mix(): ...\n"})
    assert field(call(ctx, "nexus_optimize_tokens", task="fire the kiln", files=["glaze.py"]), "path") == ["glaze.py"]


def unusual(name, schema):
    """A value that is not the default, so that dropping the argument would show."""
    if "enum" in schema:
        return next((each for each in schema["enum"] if each != schema.get("default")), schema["enum"][0])
    named = {"url": SITE, "urls": [SITE], "start_date": "2026-01-01", "end_date": "2026-02-01", "country": "france"}
    plain = {"string": "glaze", "array": ["kiln.example"], "boolean": not schema.get("default")}
    return named.get(name, plain.get(schema["type"], schema.get("minimum", 1) + 2))


@pytest.mark.parametrize("tool", ["search", "extract", "crawl", "map"])
def test_every_argument_reaches_tavily(ctx, services, tool):
    add(ctx, ONE)
    schema = SCHEMAS[f"tavily_{tool}"]
    values = {name: unusual(name, each) for name, each in schema["properties"].items()}
    for name, value in values.items():
        call(ctx, f"tavily_{tool}", **{each: values[each] for each in schema["required"]} | {name: value})
        assert any(request.arguments.get(name) == value for request in services.seen(f"/{tool}")), name


def test_retries_and_the_credit_floor_follow_their_variables(ctx, clock, services, monkeypatch):
    add(ctx, ONE)
    monkeypatch.setenv("MCP_MAX_RETRIES", "0")
    services.next("/search", tavily_error(500))
    with pytest.raises(Unavailable):
        call(ctx, "tavily_search", query="glaze")
    assert len(services.seen("/search")) == 1
    add(ctx, TWO)
    monkeypatch.setenv("TAVILY_CREDITS_MIN_REMAINING", "50")
    monkeypatch.setenv("TAVILY_CREDITS_COOLDOWN_MS", "7000")
    services.credits[ONE] = 40
    call(ctx, "nexus_refresh_credits")
    assert statuses(ctx) == ["cooldown", "active"]
    assert abs(datetime.fromisoformat(keys(ctx)[0]["cooldown_until"]) - clock() - timedelta(seconds=7)).seconds < 1


def test_credits_are_asked_for_and_old_queries_dropped_as_their_variables_say(ctx, clock, services, monkeypatch):
    add(ctx, ONE)
    monkeypatch.setenv("TAVILY_CREDITS_CACHE_TTL_MS", "1000")
    monkeypatch.setenv("TAVILY_USAGE_RETENTION_DAYS", "1")
    monkeypatch.setenv("TAVILY_USAGE_CLEANUP_PROBABILITY", "0")
    for query, seconds in (("one", 20), ("two", 200_000), ("three", 0)):
        call(ctx, "tavily_search", query=query)
        clock.advance(seconds=seconds)
    assert (len(services.seen("/usage")), len(log(ctx))) == (3, 3)
    monkeypatch.setenv("TAVILY_USAGE_CLEANUP_PROBABILITY", "1")
    call(ctx, "tavily_search", query="four")
    assert len(log(ctx)) == 2


def test_the_data_folder_follows_its_variable(home, monkeypatch):
    monkeypatch.setenv("NEXUS_DATA_DIR", str(home / "state"))
    with Context() as ctx:
        call(ctx, "mem_store", key="cone", value="6")
    assert (home / "state/nexus.db").exists() and not (home / ".nexus").exists()


def test_the_pools_limits_and_memory_reach_the_model(ctx, models):
    call(ctx, "nero_spawn", name="wren", role="Prunes", max_tokens=300, max_history=4, tags=["trees"])
    call(ctx, "nero_spawn", name="otter", role="Digs")
    call(ctx, "nero_memory_write", key="findings.heat", value="Cone six")
    assert call(ctx, "nero_memory_read", key="findings.heat")["value"] == "Cone six"
    assert field(call(ctx, "nero_status", tags=["trees"]), "name") == ["wren"]
    for message in ("apple", "pear", "plum", "sloe"):
        call(ctx, "nero_ask", agent="wren", message=message, include_memory=message == "sloe")
    assert "Cone six" not in models.text(2) and "Cone six" in models.text(3)
    assert "apple" not in models.text(3) and "pear" in models.text(3) and models.requests[3]["max_tokens"] == 300
    call(ctx, "nero_configure", agent="wren", role="Grafts", system_prompt="Be brief.", max_tokens=400, tags=["new"])
    call(ctx, "nero_broadcast", message="Report", tags=["new"], include_memory=True)
    assert all(words in models.text(4) for words in ("Grafts", "Be brief.", "Cone six"))
    assert (len(models.requests), models.requests[4]["max_tokens"]) == (5, 400)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("agent_delegate", {"task": "Go", "agent": "planner"}),
        ("agent_route", {"task": "Go", "agents": ["planner"]}),
        ("agent_pipeline", {"task": "Go", "agents": ["planner", "architect", "debugger"]}),
        ("agent_parallel", {"task": "Go", "agents": ["planner", "architect", "debugger"]}),
        ("agent_fanout", {"task": "Go {index}", "count": 3}),
        ("agent_hierarchical", {"task": "Go"}),
        ("agent_loop", {"task": "Go"}),
        ("reason_tot", {"problem": "Go"}),
        ("reason_react", {"task": "Go"}),
        ("reason_plan", {"goal": "Go"}),
        ("reason_reflect", {"task": "Go"}),
        ("reason_reflect_single", {"error": "Gone"}),
    ],
)
def test_teams_and_reasoning_use_the_context_the_model_and_the_budget_given(ctx, models, tool, arguments):
    models.otherwise = lambda _: '{"agent": "planner", "reason": "It plans."}'
    with suppress(NexusError):  # To most of them that reply is nonsense.
        call(ctx, tool, **arguments, context="Quinces ripen late", model="haiku", max_requests=2)
    assert 0 < len(models.requests) <= 2 and all("haiku" in request["model"] for request in models.requests)
    assert "Quinces ripen late" in models.text(-1)


def test_the_memory_views_filter_by_what_they_stored(ctx):
    for key, tag in (("kiln.cone", "heat"), ("kiln.lid", "parts"), ("yard", "heat")):
        call(ctx, "mem_store", key=key, value="1", tags=[tag])
        call(ctx, "memory_semantic_store", content=f"Mind the {key}", tags=[tag])
    assert field(call(ctx, "mem_list", prefix="kiln", tag="heat"), "key") == ["kiln.cone"]
    assert field(call(ctx, "memory_semantic_list", tag="parts"), "content") == ["Mind the kiln.lid"]
    assert field(call(ctx, "memory_semantic_search", query="mind", tags=["parts"]), "content") == ["Mind the kiln.lid"]
    call(ctx, "task_start", title="Dig", description="By the gate", priority=2)
    call(ctx, "nexus_create_task", title="Rake")
    (task,) = call(ctx, "task_list", status="in_progress")["items"]
    assert (task["description"], task["priority"]) == ("By the gate", 2)
    call(ctx, "context_save", name="noon", state={"row": 1})
    call(ctx, "session_save", name="dusk", state={"row": 2}, summary="Later")
    assert call(ctx, "context_restore", name="noon")["state"] == {"row": 1}
    assert call(ctx, "session_restore", name="dusk")["summary"] == "Later"


def test_git_log_and_diff_narrow_as_asked(ctx, repo):
    first = commit(repo, "Add the kiln", {"kiln.py": "1\n"})
    commit(repo, "Add the glaze", {"glaze.py": "1\n"})
    for arguments in ({"files": ["kiln.py"]}, {"search": "kiln"}, {"ref": first, "limit": 1}):
        assert field(call(ctx, "git_log", **arguments), "subject") == ["Add the kiln"]
    write(repo, {"kiln.py": "2\n", "glaze.py": "2\n"})
    shown = dispatch.answer(ctx, "git_diff", {"files": ["kiln.py"]}).text
    assert "kiln.py" in shown and "glaze.py" not in shown


@pytest.mark.parametrize("tool", ["scan_secrets", "scan_injection"])
def test_a_scan_keeps_to_its_path(ctx, repo, tool):
    risky = f"import os\ntoken = 'ghp_{'a1B2c3D4e' * 4}'\nos.system('rm ' + input())\n"
    write(repo, {"north/a.py": risky, "south/a.py": risky})
    assert set(field(call(ctx, tool, path="north"), "path")) == {"north/a.py"}
