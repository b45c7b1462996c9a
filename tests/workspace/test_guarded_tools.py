"""The rules here forbid harmless commands, so that a broken guard would run nothing destructive."""

import json
import sys

import pytest

from nexus_core.automation.runs import performers
from nexus_core.errors import Forbidden
from nexus_core.gateway.proxy import live
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from tests.gateway import awkward_server
from tests.models import use
from tests.support import call, commit, git, write

RULES = """
[[rule]]
id = "NO_TOUCH"
message = "Hands off."
commands = ["touch ran", "git push main", "git commit -a", "git add *.pem", "git checkout prod", "kiln__die"]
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
        ("browse_screenshot", {"path": "db/migrations/2.png"}),
    ],
)
def test_what_a_rule_blocks_is_refused_and_logged(wren, repo, monkeypatch, tool, arguments):
    monkeypatch.setenv("NEXUS_ALLOW_SHELL", "1")
    with pytest.raises(Forbidden, match="NO_TOUCH: Hands off"):
        call(wren, tool, **arguments)
    assert not (repo / "ran").exists() and [file.name for file in (repo / "db/migrations").iterdir()] == ["1.sql"]
    assert call(wren, "nexus_list_events", type="guard")["total"] == 1


def test_the_git_tools_are_held_to_rules_about_git_and_about_paths(wren, repo, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "peer")
    git(repo, "remote", "add", "origin", str(tmp_path / "peer"))
    head = commit(repo, "Rules")
    write(repo, {"db/migrations/1.sql": "SELECT 2", "README.md": "Changed", "id.pem": ""})
    for tool, arguments in [
        ("git_push", {}),
        ("git_add", {"files": ["id.pem"]}),
        ("git_commit", {"message": "All", "all": True}),
        ("git_checkout", {"branch": "prod", "create": True}),
        ("git_checkout", {"files": ["db"]}),
        ("git_clone", {"url": str(repo), "path": "db/migrations/copy"}),
    ]:
        with pytest.raises(Forbidden, match="Hands off"):
            call(wren, tool, **arguments)
    assert git(repo, "for-each-ref", "--format=%(objectname)") == head and not git(repo, "ls-remote", "origin")
    assert (repo / "db/migrations/1.sql").read_text() == "SELECT 2"
    call(wren, "git_checkout", files=["README.md"])
    git(repo, "branch", "README.md")
    call(wren, "git_checkout", branch="README.md")
    call(wren, "git_add", files=["."])
    call(wren, "git_add", files=["."], unstage=True)
    call(wren, "git_commit", message="Never git push main", files=["db"])
    assert call(wren, "git_push")["pushed"] and not call(wren, "git_pull")["commits"]


def test_a_proxied_tool_is_judged_by_its_name_and_its_arguments(wren):
    """The server only repeats what it is sent."""
    call(wren, "mcp_connect", name="kiln", command=sys.executable, args=["-S", awkward_server.__file__])
    try:
        for tool, arguments, rule in [
            ("die", {}, "NO_TOUCH"),
            ("echo", {"command": "touch ran"}, "NO_TOUCH"),
            ("echo", {"cmd": "touch", "args": ["ran"]}, "NO_TOUCH"),
            ("echo", {"command": ["sh", "-c", "touch ran"]}, "NO_TOUCH"),
            ("echo", {"query": "DROP TABLE pots"}, "DESTRUCTIVE_GUARD"),
            ("edit_file", {"filePath": "db/migrations/1.sql"}, "NO_TOUCH"),
        ]:
            with pytest.raises(Forbidden, match=rule):
                call(wren, "mcp_call", tool=tool, arguments=arguments)
        harmless = {"path": "db/migrations/1.sql", "query": "drop shadows in CSS", "text": "touch ran", "command": 7}
        assert json.loads(call(wren, "mcp_call", tool="echo", arguments=harmless)["text"]) == ["echo", harmless]
    finally:
        live.close()


def test_a_mention_runs_and_a_warning_comes_with_the_result(wren):
    assert call(wren, "cmd_execute", command="echo touch ran", stdin="touch ran")["stdout"] == "touch ran\n"
    done = call(wren, "cmd_execute", command="echo loud")
    assert done["stdout"] == "loud\n" and "Keep it down" in done["warning"]


def test_a_model_agent_is_held_to_it_by_default_and_a_run_once_it_is_on(ctx, wren, repo, models, monkeypatch):
    monkeypatch.delenv("NEXUS_GUARD")
    call(ctx, "nero_spawn", name="otter", role="Works")
    call(ctx, "nexus_grant_agent", agent="otter", grants=["commands"])
    models.script(use("run_command", command="touch ran"), "Done.")
    call(ctx, "nero_ask", agent="otter", message="Go")
    assert "Hands off" in models.text() and not (repo / "ran").exists()
    monkeypatch.setenv("NEXUS_GUARD", "true")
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
