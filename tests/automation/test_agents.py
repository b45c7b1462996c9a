import pytest

from nexus_core.errors import Conflict, Forbidden, Invalid, Unavailable
from nexus_core.runtime.context import Context
from tests.automation.support import until
from tests.models import hang, last_message, say, use
from tests.support import call


def test_an_agent_writes_only_when_allowed_and_a_chain_hands_answers_on(ctx, repo, models):
    models.script(use("write_file", path="a.txt", content="x"), "Could not.")
    assert call(ctx, "bg_agent", prompt="Write a.txt", wait=120)["result"]["text"] == "Could not."
    assert not (repo / "a.txt").exists()
    models.script(use("write_file", path="a.txt", content="x"), "Written.")
    job = call(ctx, "bg_agent", prompt="Write a.txt", allow=["write"], wait=120)
    assert (repo / "a.txt").read_text() == "x"
    assert "Written." in call(ctx, "bg_output", id=job["id"])["output"]

    steps = [{"prompt": "Draft:"}, {"ask": "Correct:"}, {"prompt": "Polish:", "instructions": "You are an editor."}]
    call(ctx, "chain_create", name="essay", steps=steps)
    models.otherwise = lambda body: f"<{last_message(body)}>"
    run = call(ctx, "chain_execute", name="essay", input="pears", wait=120)
    assert run["steps"][1]["ask"] == "Correct:\n\n<Draft:\n\npears>"
    call(ctx, "chain_step_done", id=run["id"], result="quinces")
    assert call(ctx, "chain_status", id=run["id"], wait=120)["result"]["text"] == "<Polish:\n\nquinces>"
    assert "You are an editor." in models.text()
    assert [len(call(ctx, "chain_list")[name]) for name in ("items", "runs")] == [1, 1]

    run = call(ctx, "chain_execute", name="essay", wait=120)
    with pytest.raises(Conflict, match="Step 3 is pending"):
        call(ctx, "chain_step_done", id=run["id"], step="3")
    failed = call(ctx, "chain_step_done", id=run["id"], step="2", error="No time", wait=120)
    assert failed["error"]["message"] == "Step 2 failed. No time."

    job = call(ctx, "bg_agent", prompt="Go", instructions="Be brief.", model="sonnet", name="Errand", wait=120)
    assert (job["title"], "Be brief." in models.text(), "/messages" in models.paths[-1]) == ("Errand", True, True)
    job = call(ctx, "schedule", delay=0, prompt="Later")
    assert call(ctx, "bg_status", id=job["id"], wait=120)["result"]["text"] == "<Later>"
    models.script(hang())
    assert call(ctx, "bg_agent", prompt="Go", timeout=0.3, wait=120)["error"]["code"] == "timeout"


def test_autopilot_goes_on_from_its_checkpoints(ctx, repo, workers, models):
    plan = {"steps": ["Survey {{trees}}", "Write notes.txt", "Check it"]}
    models.script(say(plan), "Twelve trees.", hang("Thinking"))
    mission = call(ctx, "autopilot_start", goal="Count the trees", allow=["write"], review=True, wait=120)
    assert (mission["status"], len(models.requests)) == ("waiting", 1)
    assert "1. Survey {{trees}}" in mission["steps"][0]["ask"]

    call(ctx, "autopilot_resume")
    until(models.waiting.is_set)
    assert "2 of 4 steps done" in call(ctx, "autopilot_cancel")["receipt"]
    until(models.hung_up.is_set)
    workers.kill()

    models.script(use("write_file", path="notes.txt", content="12"), "Noted.", "BLOCKED: no checker")
    failed = call(ctx, "autopilot_resume", id=mission["id"], wait=120)
    assert failed["error"]["message"] == "Step 3 failed. The agent could not do it: no checker."
    assert "Twelve trees." in models.text() and "Noted." in models.text()
    models.script("All is well.")
    call(ctx, "autopilot_resume", id=mission["id"], wait=120)

    done = call(ctx, "autopilot_status", id=mission["id"])
    assert [step["output"] for step in done["steps"][1:]] == ["Twelve trees.", "Noted.", "All is well."]
    assert (done["status"], len(models.requests), (repo / "notes.txt").read_text()) == ("done", 7, "12")

    models.script(say(plan))
    newer = call(ctx, "autopilot_start", goal="Count again", max_steps=2, model="sonnet")
    assert "1 to 2 are allowed" in call(ctx, "autopilot_status", wait=120)["error"]["message"]
    assert "/messages" in models.paths[-1]
    assert call(ctx, "autopilot_cancel", id=mission["id"])["id"] == done["id"] != newer["id"]


def test_nothing_is_queued_without_a_model_or_the_right(ctx, workers):
    with pytest.raises(Unavailable):
        call(ctx, "autopilot_start", goal="Count the trees")
    with Context(actor="claude:wren", toolsets=frozenset({"automation"})) as agent, pytest.raises(Forbidden):
        call(agent, "bg_agent", prompt="Tidy up", allow=["commands"])
    assert call(ctx, "bg_list")["total"] == 0


def test_chains_workflows_and_jobs_name_a_persona(ctx, models):
    call(ctx, "agent_create", name="potter", description="Pots", instructions="Throw pots.", model="sonnet")
    steps = [
        {"prompt": "Draft", "persona": "Potter"},
        {"prompt": "Check", "persona": "debugger", "instructions": "Shh."},
    ]
    call(ctx, "chain_create", name="kiln", steps=steps)
    assert call(ctx, "chain_execute", name="kiln", wait=120)["status"] == "done"
    assert "Throw pots." in models.text(0) and ["/messages" in path for path in models.paths] == [True, False]
    assert "You debug." in models.text(1) and "Shh." in models.text(1)
    call(ctx, "bg_agent", prompt="Go", persona="potter", wait=120)
    assert "Throw pots." in models.text(2)

    steps = [{"id": "split", "tool": "agent_fanout", "arguments": {"task": "Tree {index}", "count": 2}}]
    call(ctx, "workflow_create", name="grove", steps=[*steps, {"prompt": "{{split}}", "persona": "potter"}])
    assert call(ctx, "workflow_execute", name="grove", wait=120)["status"] == "done"
    assert "Throw pots." in models.text() and "2 of 2 steps answered" in models.text()

    call(ctx, "agent_delete", name="potter")
    with pytest.raises(Invalid, match=r"Step 1: .* no persona"):
        call(ctx, "chain_execute", name="kiln")
