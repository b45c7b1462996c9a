"""A board that runs itself, with the real Claude Code and Codex."""

import os
import re
import threading
from pathlib import Path

import pytest

from tests.automation.running import add_task, card
from tests.automation.support import Workers, is_gone, until
from tests.clients import claude as anthropic
from tests.clients import codex as openai
from tests.clients import harness
from tests.clients.harness import text_of
from tests.support import NEXUS, call, git

NEEDS = {"dig": [], "stake": ["dig"], "plant": ["dig"], "tie": ["stake", "plant"], "net": ["tie"]}


def asked(body):
    return re.search(r"Do this task: task:\d+ (\w+)", text_of(body))[1]


class Claude(anthropic.Anthropic):
    """Does `dig`, and half of the next task. There it tries what needs approval, and then meets its limit."""

    def answer(self, path, body):
        if body.get("tools") and (not self.turns or asked(self.turns[-1]) != asked(body)):
            done = [anthropic.use("Write", file_path=f"{asked(body)}.txt", content="claude\n")]
            outside = anthropic.use("Write", file_path=str(Path.cwd() / "stray.txt"), content="claude")
            self._steps += [*done, outside, anthropic.RATE_LIMIT] if self.turns else [*done, anthropic.say("Dug.")]
        return super().answer(path, body)


class Codex(openai.OpenAI):
    """Lists the tasks whose files it finds. Its first request about `tie` is held until the worker has been killed."""

    def __init__(self):
        super().__init__()
        self.holding, self.killed = threading.Event(), threading.Event()

    def answer(self, path, body):
        if (name := asked(body)) == "tie" and not self.holding.is_set():
            self.holding.set()
            self.killed.wait(harness.PATIENCE)
        elif not any(item.get("type") == "custom_tool_call_output" for item in body["input"]):
            self.steps.append(openai.use("exec_command", {"cmd": f'found=$(echo *.txt); echo "$found" >> {name}.txt'}))
        return super().answer(path, body)


@pytest.fixture
def workers(tmp_path):
    started = Workers(tmp_path)
    yield started
    started.stop_all()


def test_five_dependent_tasks_reach_review_through_a_rate_limit_and_a_killed_worker(ctx, repo, home, workers):
    ids = {}
    for name, needs in NEEDS.items():
        ids[name] = add_task(ctx, name, depends_on=[ids[need] for need in needs])
    with Claude() as first_model, Codex() as second_model:
        claude, codex = anthropic.Claude(first_model), openai.Codex(second_model, home)
        call(ctx, "nexus_setup_client", client="claude", apply=True)
        path = os.pathsep.join([str(claude.program.parent), str(codex.program.parent), os.environ["PATH"]])
        command = ["run", "--board", "--agent", "claude,codex", "--check", "test -s dig.txt", "-j", "1", "--wait"]
        with harness.started([*NEXUS, *command], claude.env | codex.env | {"PATH": path}) as following:
            assert second_model.holding.wait(2 * harness.PATIENCE), following.output()
            (worker,) = workers.on_demand()
            orphans = worker.children(recursive=True)
            worker.kill()
            until(lambda: all(is_gone(each.pid) for each in orphans))
            second_model.killed.set()
            assert following.wait(2 * harness.PATIENCE) == 0, following.output()

    runs = {each["title"]: each for each in call(ctx, "nexus_board_status")["runs"]}
    attempts = {name: each["attempts"][0] for name, each in runs.items()}
    assert [card(ctx, id)["status"] for id in ids.values()] == ["review"] * 5, following.output()
    assert {name: [stint["agent"] for stint in each["stints"]] for name, each in attempts.items()} == {
        "dig": ["claude"],
        "stake": ["claude", "codex"],
        **{name: ["codex"] for name in ("plant", "tie", "net")},
    }
    assert all(each["check_passed"] and each["tokens"] for each in attempts.values())
    assert {name: git(repo, "show", f"{runs['net']['winner']}:{name}.txt") for name in NEEDS} == {
        "dig": "claude",
        "stake": "claude\ndig.txt stake.txt",
        "plant": "dig.txt",
        "tie": "dig.txt plant.txt stake.txt",
        "net": "dig.txt plant.txt stake.txt tie.txt",
    }
    assert "Refused" in call(ctx, "nexus_run_output", id=runs["stake"]["id"])["output"]
    assert "The worker stopped" in call(ctx, "nexus_run_output", id=runs["tie"]["id"])["output"]
    assert "hit a usage limit" in text_of(second_model.requests[0])
    assert not git(repo, "status", "--porcelain") and not list(repo.glob("*.txt"))
