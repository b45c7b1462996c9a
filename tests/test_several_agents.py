"""What agents who work side by side are told, and what the person sees of them."""

import subprocess
import sys

import pytest

from nexus_core import clock as system
from nexus_core.automation.runs import prompt
from nexus_core.errors import Conflict
from nexus_core.insight import overlaps, relay_prompt
from nexus_core.runtime import catalog
from nexus_core.runtime.context import Context
from nexus_core.work import projects
from nexus_core.work.draft import ATTEMPT_RULES
from nexus_tui.widgets import record
from tests.agents import Agent
from tests.support import call, commit, git, nexus, write
from tests.tui.driver import cockpit


@pytest.fixture
def ctx(repo):
    """Hooks keep real time."""
    with Context() as context:
        yield context


def told(ctx, tool, **arguments):
    return catalog.load(tool).text(call(ctx, tool, **arguments))


@pytest.fixture
def kill(ctx, repo, tmp_path, monkeypatch):
    """Wren is at work on task 1 in the main worktree until this is called. The test goes on in another."""
    call(ctx, "nexus_record_decision", decision="Sound it twice")
    call(ctx, "nexus_create_task", title="Wire the siren", decision_ids=[1])
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as process:
        monkeypatch.setenv("CLAUDE_PID", str(process.pid))
        wren = Agent(ctx, "wren")
        wren.start()
        wren.ask("Add a siren")
        call(wren.ctx, "nexus_claim_task", id=1)
        wren.edit("siren.py")
        monkeypatch.delenv("CLAUDE_PID")
        git(repo, "worktree", "add", "-q", "-b", "netting", tmp_path / "netting")
        monkeypatch.chdir(tmp_path / "netting")
        monkeypatch.setenv("NEXUS_OVERLAP_SECONDS", "0")
        yield lambda: (process.kill(), process.wait())
        process.kill()


@pytest.fixture(autouse=True)
def no_scans_in_the_background(monkeypatch):
    monkeypatch.setattr(overlaps, "nudge", lambda *_, **__: None)


@pytest.mark.parametrize("named", [{"id": 1}, {}])
def test_a_running_agent_takes_over_from_a_killed_one_and_learns_where_its_work_is(ctx, repo, tmp_path, kill, named):
    assert "That agent is still running" in Agent(ctx, "otter").start()
    otter = ctx.derive(actor="claude:otter", cwd=str(tmp_path / "netting"))
    with pytest.raises(Conflict):
        call(otter, "nexus_claim_task", id=1)

    kill()

    for tool, arguments in (("nexus_list_tasks", {}), ("nexus_get", {"ref": "task:1"}), ("nexus_brief", {})):
        assert "left by claude:wren, free to claim" in told(otter, tool, **arguments)
    assert not call(ctx, "nexus_list_lane", lane="in_progress")["items"][0]["claimed"]
    assert "still running" not in told(otter, "nexus_brief")
    answer = told(otter, "nexus_claim_task", **named)
    assert "Taken over from claude:wren (session:1, ended without warning)" in answer
    assert f"another worktree, {repo} on main" in answer and answer.endswith("siren.py")
    assert "carries out:\n- decision:1 Sound it twice" in answer
    assert "Taken over" not in told(otter, "nexus_claim_task", id=1)


def test_a_claim_says_that_its_prerequisite_was_done_on_another_branch(ctx, repo, tmp_path, kill):
    for title in ("Test the siren", "Paint the siren"):
        call(ctx, "nexus_create_task", title=title, depends_on=[1])
    call(ctx.derive(actor="claude:wren", cwd=str(repo)), "nexus_complete_task", id=1)
    otter = ctx.derive(actor="claude:otter", cwd=str(tmp_path / "netting"))

    assert "task:1, which this needs, was done on main." in told(otter, "nexus_claim_task", id=2)
    assert call(ctx.derive(actor="claude:heron", cwd=str(repo)), "nexus_claim_task", id=3)["done_elsewhere"] == []


def test_a_conflict_names_who_is_there_and_is_not_blamed_on_a_bystander(ctx, repo, tmp_path, kill, monkeypatch):
    monkeypatch.delenv("NEXUS_OVERLAP_SECONDS")
    commit(repo, "Siren")
    write(tmp_path / "netting", {"siren.py": "LOUD = 1\n"})
    git(repo, "worktree", "add", "-q", "-b", "pruning", tmp_path / "pruning")
    write(tmp_path / "pruning", {"shears.py": ""})

    assert told(ctx, "nexus_find_overlaps") == "netting in netting and main in orchard would conflict in siren.py"
    assert "siren.py (claude:wren works there, on task:1)" in Agent(ctx, "otter").ask("Go on")

    write(tmp_path / "pruning", {"siren.py": "QUIET = 1\n"})
    assert call(ctx, "nexus_find_overlaps")["total"] == 2


def test_the_brief_lists_work_in_review_and_finishing_it_says_what_is_ready(ctx):
    call(ctx, "nexus_create_task", title="Dig", status="review")
    call(ctx, "nexus_create_task", title="Plant", depends_on=[1])
    brief = told(ctx, "nexus_brief")
    assert "## Awaiting review\n- task:1 Dig\n" in brief and "Left out: 1 open task." in brief

    assert "task:2 is now ready" in told(ctx, "nexus_update_task", id=1, status="done")

    done = call(ctx, "nexus_get", ref="task:1")
    text = told(ctx, "nexus_get", ref="task:1")
    assert f"completed_at: {system.local(done['completed_at'])}\n" in text
    assert "- task:2 Plant depends_on task:1 (link:1; user, " in text


@pytest.mark.parametrize(("tool", "field"), [("nexus_record_decision", "decision"), ("nexus_store_memory", "content")])
def test_a_record_opened_by_its_ref_says_once_that_its_code_was_rewritten(ctx, repo, tool, field):
    commit(repo, "Siren", {"siren.py": "VOLUME = 11\nTONE = 440\n"})
    ref = call(ctx, tool, files=["siren.py"], **{field: "Keep it loud"})["ref"]
    assert "STALE" not in told(ctx, "nexus_get", ref=ref)
    commit(repo, "Flash instead", {"siren.py": "import lamp\nlamp.flash()\n"})
    text = told(ctx, "nexus_get", ref=ref)
    assert "\nSTALE: siren.py was rewritten" in text and text.count("Flash instead") == 1
    assert record.describe(record.read(ctx, ref), ctx.clock()).plain.count("Flash instead") == 1


def test_a_relay_does_not_pass_on_a_stale_decision_as_sound(ctx, repo):
    commit(repo, "Siren", {"siren.py": "VOLUME = 11\nTONE = 440\n"})
    call(ctx, "nexus_record_decision", decision="Keep it loud", files=["siren.py"])
    task = call(ctx, "nexus_create_task", title="Dig")
    commit(repo, "Flash instead", {"siren.py": "import lamp\nlamp.flash()\n"})
    assert "[stale: siren.py was rewritten" in relay_prompt.compose(ctx, projects.find(ctx), [task], [], None)


def test_undo_does_not_reach_past_what_cannot_be_undone_until_asked_by_name(ctx):
    for title in ("Dig", "Plant", "Secret"):
        call(ctx, "nexus_create_task", title=title)
    nexus("purge", "task:3", "--yes")
    call(ctx, "nexus_create_task", title="Water")
    call(ctx, "nexus_undo")

    with pytest.raises(Conflict, match="cannot be undone, so nothing was changed") as refusal:
        call(ctx, "nexus_undo")

    assert "undo event:2 (Created task:2 Plant)" in str(refusal.value)
    assert call(ctx, "nexus_list_tasks")["total"] == 2
    call(ctx, "nexus_undo", event_id=2)
    call(ctx, "nexus_undo")
    assert call(ctx, "nexus_list_tasks")["total"] == 0


def test_an_attempt_is_briefed_once_and_its_session_keeps_the_task_without_the_rules(ctx, monkeypatch):
    call(ctx, "nexus_create_task", title="Dig")
    run = {"task_id": 1, "terms": {"check": "make", "workers": 1}, "builds_on": [], "name": "task-1-abc"}
    text = prompt.compose(ctx, run, {"work": {}})
    assert ATTEMPT_RULES in text and "# Nexus brief" in text
    monkeypatch.setenv("NEXUS_ATTEMPT", "nexus/task-1-abc-0")
    wren = Agent(ctx, "wren")

    assert wren.start() == ""
    wren.ask(text)

    assert wren.session["prompts"] == ["Do this task: task:1 Dig"]
    assert "# Nexus brief" in wren.start("compact")


async def test_the_cockpit_keeps_the_newest_agent_in_view(ctx):
    Agent(ctx, "first").ask("Dig")
    async with cockpit() as user:
        await user.sees("claude:firs")
        for number in range(9):
            Agent(ctx, f"ant{number}").ask("Plant")
        await user.sees("Agents 10", "claude:ant8")
