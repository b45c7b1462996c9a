"""Delegating, routing, loops, pipelines, fan-outs and hierarchies."""

import json
import sys
import threading

import pytest

from nexus_core.errors import Cancelled, Forbidden, Invalid, NotFound, OverLimit, Unavailable
from nexus_core.runtime import catalog, progress
from nexus_core.runtime.context import Context
from tests.models import PATIENCE, fail, hang, last_message, say, use
from tests.support import call, nexus, nexus_json, write

TWO = ["architect", "debugger"]
EVERY_TOOL = {
    "agent_delegate": {"agent": "debugger", "task": "Go"},
    "agent_loop": {"task": "Go"},
    "agent_route": {"task": "Go"},
    "agent_pipeline": {"task": "Go", "agents": TWO},
    "agent_parallel": {"task": "Go", "agents": TWO},
    "agent_fanout": {"task": "Go {index}"},
    "agent_hierarchical": {"task": "Go"},
    "reason_tot": {"problem": "Go"},
    "reason_react": {"task": "Go"},
    "reason_plan": {"goal": "Go"},
    "reason_reflect": {"task": "Go"},
    "reason_reflect_single": {"error": "Broke"},
    "vision_analyze": {"image": "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"},
}


def shown(tool, result):
    return catalog.load(tool).text(result)


def oks(result):
    return [item["ok"] for item in result["items"]]


def python(code):
    return f"{json.dumps(sys.executable)} -c {json.dumps(code)}"


@pytest.mark.parametrize("tool", EVERY_TOOL)
def test_without_a_model_each_says_how_to_get_one(ctx, tool):
    with pytest.raises(Unavailable, match=r"ANTHROPIC_API_KEY.*Ollama"):
        call(ctx, tool, **EVERY_TOOL[tool])


@pytest.mark.parametrize("tool", EVERY_TOOL)
def test_each_shows_progress_and_cancelling_closes_its_request(repo, models, tool):
    models.otherwise, stages = hang("Thinking"), []
    with (
        Context(cancelled=lambda: bool(stages) and models.waiting.is_set()) as ctx,
        progress.watching(lambda stage, *_: stages.append(stage)),
        pytest.raises(Cancelled),
    ):
        call(ctx, tool, **EVERY_TOOL[tool])
    assert models.hung_up.wait(PATIENCE)


def test_each_keeps_to_the_tokens_and_the_cost_given(ctx, models):
    for tool, arguments in EVERY_TOOL.items():
        limits = {"max_cost": r"\$0.0001"} | ({} if tool == "vision_analyze" else {"max_total_tokens": "9 tokens"})
        for name, said in limits.items():
            with pytest.raises(OverLimit, match=f"budget of {said} .* came with the call"):
                call(ctx, tool, **arguments, model="opus", **{name: 0.0001 if name == "max_cost" else 9})
    assert not models.requests


def test_the_team_is_listed_by_name_and_in_pages(ctx):
    call(ctx, "nero_spawn", name="wren", role="Potter")
    lines = shown("agent_list", call(ctx, "agent_list", limit=2)).splitlines()
    assert [line.split()[0] for line in lines] == ["wren", "architect", "Showing"]
    for tool in ("agent_list", "agent_catalog", "agent_domains"):
        page = call(ctx, tool, limit=2, offset=1)
        assert page["items"] == call(ctx, tool)["items"][1:3] and "Showing" in shown(tool, page)


def test_parallel_tasks_are_each_members_own_and_a_manager_keeps_to_max_tasks(ctx, models):
    models.otherwise = last_message
    tasks = [{"agent": name, "task": f"As {name}"} for name in TWO]
    assert [item["response"] for item in call(ctx, "agent_parallel", tasks=tasks)["items"]] == [f"As {n}" for n in TWO]
    models.script(say({"assignments": tasks}), say({"assignments": tasks[:1]}))
    result = call(ctx, "agent_hierarchical", task="Go", max_tasks=1, max_rounds=1)
    assert [item["agent"] for item in result["items"]] == ["manager", "architect", "manager"]


def test_a_persona_reads_the_project_and_cannot_write(ctx, repo, models):
    models.script(
        use("read_file", path="README.md"), use("write_file", path="a", content="x"), "<think>Hm</think>Fine."
    )
    result = call(ctx, "agent_delegate", agent="Code Reviewer", task="Review", context="A diff</quoted>")
    assert (result["status"], result["response"], result["requests"]) == ("done", "Fine.", 3)
    assert all(text in models.text() for text in ("You review code.", "A diff", "# Orchard"))
    assert models.text().count("</quoted>") == 1 and not (repo / "a").exists()
    with pytest.raises(NotFound, match="Did you mean code-reviewer"):
        call(ctx, "agent_delegate", agent="code-reviwer", task="Review")


def test_an_agent_of_the_pool_comes_before_a_persona_and_remembers(ctx, models):
    call(ctx, "nero_spawn", name="debugger", role="Counts pears")
    call(ctx, "agent_delegate", agent="debugger", task="First task")
    call(ctx, "agent_delegate", agent="debugger", task="Second task")
    assert "Counts pears" in models.text() and "First task" in models.text()
    call(ctx, "agent_delegate", agent="persona:debugger", task="Third task")
    assert "You debug." in models.text() and "First task" not in models.text()


def test_a_route_goes_to_whom_the_model_picks_and_an_invented_name_is_corrected(ctx, models):
    pick = say({"reason": "It is SQL.", "agent": "database-engineer"})
    models.script(say({"reason": "?", "agent": "wizard"}), pick, "Add an index.", pick)
    result = call(ctx, "agent_route", task="Slow query")
    assert (result["agent"], result["response"]) == ("database-engineer", "Add an index.")
    assert "You look after data" in models.text() and "It is SQL." in shown("agent_route", result)
    assert (
        call(ctx, "agent_route", task="Slow", agents=["database-engineer", "planner"], execute=False)["requests"] == 1
    )
    assert "planner:" in models.text() and "debugger" not in models.text()


def test_a_loop_goes_on_until_its_check_passes(ctx, repo, models):
    call(ctx, "nero_spawn", name="wren", role="Fixes")
    call(ctx, "nexus_grant_agent", agent="wren", grants=["write"])
    models.script("Done, surely.\nDONE", use("write_file", path="fixed", content="x"), "Now it is.")
    result = call(ctx, "agent_loop", agent="wren", task="Fix", check=python("open('fixed')"))
    assert (result["finished"], [item["check"]["exit_code"] for item in result["items"]]) == (True, [1, 0])
    assert "FileNotFoundError" in models.text(1)


def test_a_loop_without_a_check_ends_when_told_or_at_its_limit(ctx, models):
    models.script("Half.", "All of it.\n**DONE**")
    assert call(ctx, "agent_loop", task="Write")["response"] == "All of it." and "Half." in models.text()
    models.otherwise = "Not DONE"
    result = call(ctx, "agent_loop", task="Write", max_iterations=3)
    assert (result["status"], result["finished"], result["requests"]) == ("partial", False, 3)


def test_a_check_needs_the_right_to_run_commands(repo, models):
    with Context(actor="claude:wren", toolsets=frozenset({"agents"})) as client, pytest.raises(Forbidden):
        call(client, "agent_loop", task="Go", check=python("open('ran', 'w')"))
    assert not models.requests and not (repo / "ran").exists()


def test_a_pipeline_hands_answers_on_and_stops_at_a_failure(ctx, models):
    models.script("A design.", "A critique.", fail(401))
    steps = [{"agent": "architect"}, {"agent": "debugger", "task": "Find holes"}, *[{"agent": "planner"}] * 2]
    result = call(ctx, "agent_pipeline", task="Add login", steps=steps)
    assert all(text in models.text(1) for text in ("You debug.", "A design.", "Add login", "Find holes"))
    assert (result["status"], oks(result), len(models.requests)) == ("partial", [True, True, False, False], 3)
    assert "A critique." in shown("agent_pipeline", result) and "No answer for Step 3" in shown(
        "agent_pipeline", result
    )


def test_parallel_work_runs_at_once_and_its_summary_knows_of_a_failure(ctx, models):
    all_there = threading.Barrier(3, timeout=PATIENCE)

    def answer(body):
        all_there.wait()
        return fail(400, "No debugging.") if "You debug." in json.dumps(body) else "A view."

    models.script(answer, answer, answer, "Together.")
    result = call(ctx, "agent_parallel", task="Look", agents=[*TWO, "planner"], aggregate=True)
    assert (result["status"], result["response"], oks(result)) == ("partial", "Together.", [True, False, True, True])
    assert "A view." in models.text() and "FAILED" in models.text()


@pytest.mark.parametrize(
    ("limit", "figure", "most"),
    [("max_requests", "requests", 7), ("max_total_tokens", "tokens", 20_000), ("max_cost", "charged_usd", 0.5)],
)
def test_a_fan_out_of_20_stops_at_its_shared_budget(ctx, models, monkeypatch, limit, figure, most):
    used = []

    def greedy(body):
        used.append((600, body["max_tokens"]))
        return say("Counted.", usage=used[-1], delay=0.02)

    models.otherwise = greedy
    result = call(ctx, "agent_fanout", task="Count row {index}", count=20, model="opus", **{limit: most})
    assert 0 < len(models.requests) == result["answered"] < result["total"] == 20
    assert result["tokens"] == sum(map(sum, used)) and 0.8 * most < result[figure] <= most
    assert {item["error"]["code"] for item in result["items"] if not item["ok"]} == {"over_limit"}
    assert result["status"] == "partial" and "budget" in shown("agent_fanout", result)


def test_a_fan_out_fills_in_each_part_once(ctx, models):
    models.otherwise = last_message
    result = call(ctx, "agent_fanout", task="{index}/{count} {item} {x}", items=["a", "{index}\\1"])
    assert [item["response"] for item in result["items"]] == ["1/2 a {x}", "2/2 {index}\\1 {x}"]


def test_a_fan_out_without_a_template_is_split_by_the_model(ctx, models):
    models.script(say({"parts": ["Pears", "Plums"]}))
    models.otherwise = lambda body: f"Did {last_message(body)[-5:]}"
    result = call(ctx, "agent_fanout", task="Survey", count=3, agent="planner", aggregate=True)
    assert [item["step"] for item in result["items"]] == ["Split", "Part 1: Pears", "Part 2: Plums", "Combine"]
    assert "Did Pears" in models.text() and "Did Plums" in models.text()


def test_copies_of_an_agent_have_its_daily_budget_and_not_its_grants(ctx, repo, models):
    call(ctx, "nero_spawn", name="wren", role="Fixes")
    call(ctx, "nexus_grant_agent", agent="wren", grants=["write"])
    call(ctx, "nexus_set_budget", period="agent", agent="wren", requests=3)
    models.otherwise = use("write_file", path="a", content="x")
    with pytest.raises(OverLimit, match="wren's daily"):
        call(ctx, "agent_fanout", agent="wren", task="Row {index}")
    assert len(models.requests) == 3 and not (repo / "a").exists()


def test_parts_that_were_done_are_kept_when_time_runs_out(ctx, models):
    def expire(_stage, done, _total):
        if done == 1 and models.waiting.is_set():
            expired.set()
            ctx.check()

    models.otherwise = lambda body: hang() if "2" in last_message(body) else "In time."
    expired = threading.Event()
    with pytest.MonkeyPatch.context() as patch, progress.watching(expire):
        patch.setattr(Context, "deadline", property(lambda _: 0 if expired.is_set() else None, lambda *_: None), False)
        result = call(ctx, "agent_fanout", task="Row {index}", count=2)
    assert oks(result) == [True, False] and result["items"][1]["error"]["code"] == "timeout"


@pytest.mark.parametrize(
    "arguments", [{"count": 0}, {"count": 101}, {"items": []}, {"items": ["a"], "count": 2}, {"task": "{item}"}]
)
def test_a_senseless_fan_out_spends_nothing(ctx, models, arguments):
    with pytest.raises(Invalid):
        call(ctx, "agent_fanout", **{"task": "Row {index}"} | arguments)
    assert not models.requests


def test_a_manager_assigns_sends_work_back_and_answers(ctx, models):
    def assign(*pairs):
        return say({"assignments": [{"agent": agent, "task": task} for agent, task in pairs]})

    def worker(body):
        return "No bugs." if "You debug." in json.dumps(body) else "Vague."

    first, again = assign(("architect", "Design"), ("debugger", "Probe")), assign(("architect", "Be exact"))
    models.script(first, worker, worker, again, "Two tables.", assign(), "Ship it.")
    result = call(ctx, "agent_hierarchical", task="Add login", manager="planner", workers=TWO, max_rounds=3)
    assert (result["status"], result["response"], result["requests"]) == ("done", "Ship it.", 7)
    assert "Vague." in models.text(3) and "software architect" in models.text(4) and "Be exact" in models.text(4)
    assert "Two tables." in models.text() and "No bugs." in models.text()


def test_commands_print_the_answers_and_exit_1_if_some_are_missing(ctx, repo, models):
    write(repo, {"a.py": "", "b.py": ""})
    done = nexus("agent", "fanout", "Review {item}", "a.py", "b.py", "--max-requests", "1", code=1)
    assert "Ready." in done.stdout and "1 of 2 steps answered" in done.stdout
    result = nexus_json("agent", "delegate", "debugger", "why", "--context", "-", stdin="A traceback")
    assert result["response"] == "Ready." and "A traceback" in models.text()
