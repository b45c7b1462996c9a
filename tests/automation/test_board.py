"""`nexus run --board`, and what runs do beside each other. Scripts that print the clients' events stand in for them."""

import os
import sys
from datetime import datetime

import pytest

from nexus_core.automation.runs import choice
from nexus_core.errors import Conflict, NotFound
from tests.automation.running import add_task, card, run, said, script
from tests.automation.support import is_gone, until
from tests.models import use
from tests.support import call, git, hook, nexus, nexus_json, write

# Adds a file named after its task, which lists the other tasks' files that it found.
WORK = """import re
prompt = sys.stdin.read()
title = re.match(r"Do this task: task:\\d+ (\\w+)", prompt)[1]
Path(f"{title}.txt").write_text(" ".join(sorted(path.stem for path in Path().glob("*.txt"))))
"""
CLAUDE = """import json
def end(error, text, tokens=0):
    usage = {"input_tokens": tokens}
    print(json.dumps({"type": "result", "is_error": error, "result": text, "usage": usage, "total_cost_usd": 0.5}))
    sys.exit(error)
def dry(seconds):
    limit = {"status": "rejected", "resetsAt": int(time.time()) + seconds}
    print(json.dumps({"type": "rate_limit_event", "rate_limit_info": limit}))
    end(True, "You've hit your limit")
"""


@pytest.fixture
def claude(tmp_path, monkeypatch):
    """`claude(code)` puts a program of that name first on PATH."""
    if sys.platform == "win32":
        pytest.skip("It is a shell script")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def install(code):
        write(tmp_path, {"bin/claude": f'#!/bin/sh\nexec {script(tmp_path, CLAUDE + code)} "$@"\n'})
        (tmp_path / "bin/claude").chmod(0o755)

    return install


def test_the_board_runs_in_order_within_its_concurrency_and_stops_behind_a_failure(ctx, repo, tmp_path):
    dig, stake, broken = (add_task(ctx, title) for title in ("dig", "stake", "broken"))
    plant = add_task(ctx, "plant", depends_on=[dig, stake], priority=2)
    add_task(ctx, "behind", depends_on=[broken])
    command = script(tmp_path, WORK)

    board = nexus_json("run", "--board", "--command", command, "--check", "test ! -e broken.txt", "-j", 2, "--wait")

    runs = {each["title"]: each for each in board["runs"]}
    assert {title: each["status"] for title, each in runs.items()} == {
        **dict.fromkeys(("dig", "stake", "plant"), "review"),
        "broken": "failed",
    }
    assert board["left"] == [{"task": "task:5", "title": "behind", "why": "waits for task:3"}]
    for each in runs.values():
        assert sum(other["created_at"] <= each["created_at"] < other["ended_at"] for other in runs.values()) <= 2
    assert git(repo, "show", f"{runs['plant']['winner']}:plant.txt") == "dig stake"
    assert runs["plant"]["attempts"][0]["files"] == ["plant.txt"] and not list(repo.glob("*.txt"))

    with pytest.raises(Conflict, match="builds on run:1, run:2"):
        call(ctx, "nexus_merge_run", id=runs["plant"]["id"])
    call(ctx, "nexus_merge_run", id=runs["plant"]["id"], with_prerequisites=True)
    assert [card(ctx, id)["status"] for id in (dig, stake, plant, broken)] == ["done", "done", "done", "backlog"]
    assert len(git(repo, "worktree", "list").splitlines()) == 2


def test_a_dry_client_is_waited_for_and_the_budget_ends_the_board(ctx, repo, tmp_path, claude):
    claude(
        f"""if not Path("half").exists() and not Path({str(tmp_path / "dry")!r}).exists():
    Path("half").touch()
    Path({str(tmp_path / "dry")!r}).write_text(str(int(time.time()) + 3))
    dry(3)
{WORK}
end(False, f"{{time.time()}} {{'usage limit' in prompt}} {{sys.argv[-1]}}", 600)"""
    )
    for title in ("dig", "stake", "plant"):
        add_task(ctx, title)

    board = call(ctx, "nexus_run_board", agents=["claude"], check="", concurrency=1, max_cost=1.2, wait=120)

    first, second = (each["attempts"][0] for each in board["runs"])
    assert [stint["limited"] for stint in first["stints"]] == [True, False] and first["files"] == ["dig.txt", "half"]
    resumed, was_told, left = first["answer"].split()
    assert float(resumed) >= int((tmp_path / "dry").read_text()) and (was_told, left) == ("True", "0.70")
    assert (second["status"], board["tokens"], board["cost_usd"]) == ("unchecked", 1_200, 1.5)
    assert [(each["title"], each["why"]) for each in board["left"]] == [("plant", "the budget of $1.20 is used up")]
    assert "Not started: task:3" in nexus("runs", "board").stdout


def test_a_limit_is_waited_for_until_its_reset_or_else_for_a_while(ctx, clock):
    terms = {"agents": ["claude", "codex"], "named": True}
    choice.ran_dry(ctx, "claude", None)
    assert choice.choose(ctx, terms, 0) == ("codex", None)
    for resets_in, waits in [(600, 600), (-30, 2), (-9_000, 900), (10**9, 900)]:
        choice.ran_dry(ctx, "codex", clock().timestamp() + resets_in)
        back_at = datetime.fromisoformat(choice.choose(ctx, terms, 0)[1])
        assert round((back_at - clock()).total_seconds()) == waits
    clock.advance(minutes=16)
    assert [choice.choose(ctx, terms, number)[0] for number in range(3)] == ["claude", "codex", "claude"]


def test_cancelling_the_board_ends_runs_that_work_and_runs_that_wait(ctx, claude):
    with pytest.raises(NotFound, match="No task is ready"):
        call(ctx, "nexus_run_board", command="true")
    claude(f'{WORK}\ntitle == "stake" and dry(3600)\nprint(os.getpid(), "up", flush=True)\ntime.sleep(600)')
    tasks = [add_task(ctx, title) for title in ("dig", "stake", "plant")]
    working = run(ctx, None, add_task(ctx, "alone"), agents=["claude"], wait=0)
    pid = int(said(ctx, working, "up").split()[0])
    call(ctx, "nexus_update_task", id=tasks[1], priority=2)
    call(ctx, "nexus_run_board", agents=["claude"], check="", concurrency=1)
    until(lambda: [each for each in call(ctx, "nexus_board_status")["runs"] if each["attempts"][0]["resumes_at"]])
    with pytest.raises(Conflict, match="is being run"):
        call(ctx, "nexus_run_board", command="true")

    assert [each["title"] for each in call(ctx, "nexus_cancel_run", board=True)["items"]] == ["stake"]

    assert call(ctx, "nexus_board_status")["status"] == "cancelled" and not is_gone(pid)
    assert [card(ctx, id)["status"] for id in tasks] == ["backlog"] * 3
    call(ctx, "nexus_cancel_run", id=working["id"])
    assert is_gone(pid)
    until(lambda: not call(ctx, "bg_list", status="active")["total"])


def test_runs_at_work_are_warned_of_each_other_and_of_the_user_but_not_of_rivals(ctx, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXUS_OVERLAP_SECONDS", "0.2")
    stall = f"\nwhile not Path({str(tmp_path / 'go')!r}).exists(): time.sleep(0.05)"
    command = script(tmp_path, f'Path("net.txt").write_text(os.getcwd()){stall}')
    rivals, other = run(ctx, command, workers=2, wait=0), run(ctx, command, add_task(ctx, "Net the plums"), wait=0)

    for number in (0, 1):
        said(ctx, other, f"run:1 #{number} (task:1 Net the cherries)")
    assert "would conflict in net.txt]" in said(ctx, rivals, "[Overlap: ")
    worktree = call(ctx, "nexus_get_run", id=rivals["id"])["attempts"][0]["worktree"]
    assert "with run:2 #0 (task:2 Net the plums), in net.txt" in hook("UserPromptSubmit", cwd=worktree, prompt="Go")
    write(repo, {"net.txt": "mine"})
    (tmp_path / "go").touch()
    call(ctx, "nexus_get_run", id=other["id"], wait=120)
    ended = call(ctx, "nexus_get_run", id=rivals["id"], wait=120)

    labels = sorted(each["other_label"] for each in ended["overlaps"])
    assert labels == ["main in orchard", "run:2 #0 (task:2 Net the plums)"]


def test_an_agent_of_the_pool_works_in_its_worktree_and_is_told_of_an_overlap(ctx, repo, models, monkeypatch):
    monkeypatch.setenv("NEXUS_OVERLAP_SECONDS", "0.2")
    call(ctx, "nero_spawn", name="wren", role="Gardener")
    call(ctx, "nexus_grant_agent", agent="wren", grants=["write"])
    write(repo, {"net.txt": "mine"})
    models.script(
        use("write_file", path="net.txt", content="theirs"), use("write_file", path=str(repo / "x"), content="")
    )

    def go_on(body):
        if "heading for a merge conflict with main in orchard, in net.txt" in models.text():
            return "Warned."
        with ctx.derive(own_connection=True) as own:
            until(lambda: call(own, "nexus_get_run", id=1)["overlaps"])
        return use("list_files")

    models.otherwise = go_on
    ran = run(ctx, None, agents=["wren"])

    assert (ran["status"], ran["attempts"][0]["answer"]) == ("review", "Warned.") and ran["tokens"]
    assert git(repo, "show", f"{ran['winner']}:net.txt") == "theirs"
    assert (repo / "net.txt").read_text() == "mine" and not (repo / "x").exists()


def test_the_board_keeps_to_its_number_of_tasks_and_an_attempt_to_its_minutes(ctx, tmp_path):
    for title in ("dig", "stake"):
        add_task(ctx, title)
    command = script(tmp_path, "time.sleep(600)")
    board = call(ctx, "nexus_run_board", command=command, check="", max_tasks=1, minutes=0.002, wait=120)
    (only,) = board["runs"]
    assert only["status"] == "failed" and "the limit of 1 task is reached" in str(board)
    assert "stopped after 0.002 minutes" in str(call(ctx, "nexus_get_run", id=only["id"]))
