"""The rules here forbid harmless commands, so that a broken guard would run nothing destructive."""

import json

import pytest

from nexus_core.automation.runs import performers
from nexus_core.errors import Forbidden
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from tests.models import use
from tests.support import call, write

RULES = """
[[rule]]
id = "NO_TOUCH"
message = "Hands off."
commands = ["touch ran"]
paths = ["db/migrations/"]

[[rule]]
id = "QUIET"
level = "warn"
message = "Keep it down."
commands = ["echo loud"]
"""


@pytest.fixture
def wren(ctx, repo, monkeypatch):
    write(repo, {".nexus-guardrails.toml": RULES, "db/migrations/1.sql": "SELECT 1"})
    monkeypatch.setenv("NEXUS_GUARD", "true")
    return ctx.derive(actor="claude:wren")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("cmd_execute", {"command": "touch ran"}),
        ("cmd_execute", {"command": "touch ran", "stdin": "it's\n"}),
        ("cmd_execute", {"command": "true && touch ran"}),
        ("cmd_execute", {"command": "sh", "stdin": "touch ran\n"}),
        ("cmd_execute", {"command": "touch migrations/2.sql", "cwd": "db"}),
        ("cmd_spawn", {"command": "touch", "args": ["ran"]}),
        ("bg_start", {"command": "touch ran"}),
        ("fs_write", {"path": "db/migrations/2.sql", "content": ""}),
        ("fs_delete", {"path": "db/migrations/1.sql"}),
    ],
)
def test_what_a_rule_blocks_is_refused_and_logged(wren, repo, monkeypatch, tool, arguments):
    monkeypatch.setenv("NEXUS_ALLOW_SHELL", "1")
    with pytest.raises(Forbidden, match="NO_TOUCH: Hands off"):
        call(wren, tool, **arguments)
    assert not (repo / "ran").exists() and [file.name for file in (repo / "db/migrations").iterdir()] == ["1.sql"]
    assert call(wren, "nexus_list_events", type="guard")["total"] == 1


def test_a_mention_runs_and_a_warning_comes_with_the_result(wren):
    assert call(wren, "cmd_execute", command="echo touch ran", stdin="touch ran")["stdout"] == "touch ran\n"
    done = call(wren, "cmd_execute", command="echo loud")
    assert done["stdout"] == "loud\n" and "Keep it down" in done["warning"]


def test_a_model_agent_and_a_run_are_held_to_it(ctx, wren, repo, models):
    call(ctx, "nero_spawn", name="otter", role="Works")
    call(ctx, "nexus_grant_agent", agent="otter", grants=["commands"])
    models.script(use("run_command", command="touch ran"), "Done.")
    call(ctx, "nero_ask", agent="otter", message="Go")
    assert "Hands off" in models.text() and not (repo / "ran").exists()
    with pytest.raises(Forbidden, match="Hands off"):
        performers.words(wren, "touch ran")


def test_queued_work_stays_guarded_on_a_worker_that_is_not(wren, repo, monkeypatch):
    granted = json.loads(json.dumps(policy.rights(wren)))
    monkeypatch.setenv("NEXUS_GUARD", "false")
    with policy.resume(granted, cwd=str(repo)) as worker, pytest.raises(Forbidden, match="Hands off"):
        call(worker, "cmd_execute", command="touch ran")


def test_it_is_on_while_any_client_is_guarded_unless_the_setting_says_otherwise(ctx, wren, monkeypatch):
    def refused():
        with Context(actor="claude:wren") as agent:
            try:
                return call(agent, "cmd_execute", command="touch ran")["exit_code"] != 0
            except Forbidden:
                return True

    def after(client, **arguments):
        call(ctx, "nexus_setup_client", client=client, **{"apply": True} | arguments)
        return refused()

    monkeypatch.delenv("NEXUS_GUARD")
    assert not after("claude") and not after("claude", guard=True, apply=False)
    assert after("claude", guard=True) and after("claude") and after("gemini", guard=True)
    assert after("claude", guard=False)
    monkeypatch.setenv("NEXUS_GUARD", "off")
    assert not refused()
    monkeypatch.delenv("NEXUS_GUARD")
    assert not after("gemini", remove=True)
