"""Tree of thought, ReAct, plans and reflection."""

import os

import pytest
from mcp import Client, StdioServerParameters

from nexus_core.runtime import catalog
from tests.models import fail, last_message, say, use
from tests.support import NEXUS, call

WORTH = {"alpha": 2, "beta": 7, "gamma": 5, "beta-1": 3, "beta-2": 4, "gamma-1": 9, "gamma-2": 1}


def explorer(body):
    """The line that starts second best turns out to be the right one."""
    prompt = last_message(body)
    if "Propose" in prompt:
        parent = next((name for name in ("alpha", "beta", "gamma") if name in prompt), None)
        return say({"thoughts": [f"{parent}-1", f"{parent}-2"] if parent else ["alpha", "beta", "gamma"]})
    if "## Candidates" in prompt:
        named = [word for word in prompt.partition("## Candidates")[2].split() if word in WORTH]
        return say({"scores": [{"score": WORTH[name], "solved": name == "gamma-1"} for name in named]})
    return "Solved."


def test_the_tree_prunes_keeps_a_second_line_and_stops_once_solved(ctx, models):
    models.otherwise = explorer
    result = call(ctx, "reason_tot", problem="Puzzle", depth=5)
    assert [node["thought"] for node in result["path"]] == ["gamma", "gamma-1"]
    assert {node["thought"] for node in result["tree"]} == set(WORTH)
    assert (result["status"], result["response"], result["requests"]) == ("done", "Solved.", 7)
    assert "gamma-1" in models.text() and "beta" not in models.text()


def test_a_narrow_beam_keeps_only_the_line_that_starts_best(ctx, models):
    models.otherwise = explorer
    result = call(ctx, "reason_tot", problem="Puzzle", depth=2, beam_width=1, breadth=4)
    assert [node["thought"] for node in result["path"]] == ["beta", "beta-2"] and "up to 4" in models.text(0)


def test_a_draft_that_meets_the_threshold_is_not_revised(ctx, models):
    models.script("Draft", say({"faults": [], "score": 5}))
    assert call(ctx, "reason_reflect", task="Go", threshold=5)["status"] == "done" and len(models.requests) == 2


def test_a_tree_that_runs_out_of_budget_returns_its_best_path(ctx, models):
    models.otherwise = explorer
    result = call(ctx, "reason_tot", problem="Puzzle", max_requests=2)
    assert (result["status"], len(models.requests)) == ("partial", 2)
    assert "(7/10) beta" in catalog.load("reason_tot").text(result)


def test_react_returns_each_step_even_from_an_endless_loop(ctx, models):
    models.script(say("I need the title.", calls=(("read_file", {"path": "README.md"}),)), "Orchard.")
    result = call(ctx, "reason_react", task="The title?")
    (step,) = result["trace"]
    assert (step["thought"], step["action"], result["response"]) == ("I need the title.", "read_file", "Orchard.")
    assert "# Orchard" in step["observation"]
    models.otherwise = use("list_files")
    result = call(ctx, "reason_react", task="Wander", max_steps=3)
    assert (result["status"], result["requests"], len(result["trace"])) == ("partial", 3, 3)


def test_a_plan_runs_in_order_and_skips_what_needs_a_failed_step(ctx, models):
    steps = [("Pick", None), ("Spoil", []), ("Wash", [1]), ("Bake", [2, 3])]
    plan = say({"steps": [{"task": task, "depends_on": needs} for task, needs in steps]})
    models.script(say({"steps": [{"task": "Cycle", "depends_on": [1]}]}), plan)
    models.otherwise = lambda body: (
        fail(400) if last_message(body).endswith("Spoil") else f"<{last_message(body)[-4:]}>"
    )
    result = call(ctx, "reason_plan", goal="Pie")
    failures = {item["step"]: item["error"]["code"] for item in result["items"] if not item["ok"]}
    assert list(failures) == ["Step 2", "Step 4"] and failures["Step 4"] == "skipped"
    assert "only on earlier steps" in models.text(1) and "<Pick>" in models.text(-2)
    assert "<Wash>" in models.text() and result["status"] == "partial"
    models.script(plan)
    result = call(ctx, "reason_plan", goal="Pie", execute=False)
    assert result["requests"] == 1 and "4. Bake (after 2, 3)" in catalog.load("reason_plan").text(result)


def critique(score, *corrections):
    return say({"score": score, "faults": [{"cause": "Haste.", "correction": each} for each in corrections]})


def test_reflection_revises_a_failed_attempt_however_it_scores(ctx, models):
    models.script(critique(9, "Handle week 53."), "Second.", critique(8))
    result = call(ctx, "reason_reflect", task="Parse weeks", attempt="First.", failures=["ValueError: 53"])
    assert (result["status"], result["response"], result["scores"]) == ("done", "Second.", [9, 8])
    assert "ValueError: 53" in models.text(0) and "Handle week 53." in models.text(1)


def test_reflection_below_its_threshold_returns_the_best_draft_and_says_so(ctx, models):
    models.script("First.", critique(3, "More."), "Second.", critique(6, "Less."), "Third.", critique(4))
    result = call(ctx, "reason_reflect", task="Write")
    assert (result["status"], result["response"], result["requests"]) == ("partial", "Second.", 6)
    assert "6 of 8" in result["unfinished"]


def test_one_failure_gets_a_cause_and_a_correction(ctx, models):
    models.script(say({"cause": "No venv.", "correction": "Activate it."}))
    result = call(ctx, "reason_reflect_single", error="pytest: not found", action="make test")
    assert (result["cause"], result["correction"], result["retry"]) == ("No venv.", "Activate it.", False)
    assert "pytest: not found" in models.text() and "make test" in models.text()


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["native", "simulated"])
async def test_nexus_reasoning_decides_whether_a_client_gets_these_tools(repo, models, mode):
    models.script(use("read_file", path="README.md"), "It is an orchard.")
    server = StdioServerParameters(
        command=NEXUS[0], args=[*NEXUS[1:], "mcp"], env=os.environ | {"NEXUS_REASONING": mode}
    )
    async with Client(server) as client:
        listed = [
            tool.name for tool in (await client.list_tools()).tools if tool.name.startswith(("reason_", "agent_"))
        ]
        result = await client.call_tool("reason_react", {"task": "What is this?"})
    if mode == "native":
        assert not listed and result.is_error and not models.requests
    else:
        assert len(listed) == 5 and "It is an orchard." in result.content[0].text and "# Orchard" in models.text()
