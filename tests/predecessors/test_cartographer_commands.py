"""Cartographer's 58 commands, typed as its users type them."""

import json
import os
import shlex
import subprocess

import pytest
from typer.testing import CliRunner

from nexus_tui.commands import registry, spellings
from nexus_tui.commands.root import app
from tests.support import NEXUS, commit, git, make_repo, write

COMMANDS = """task tasks done delete-task update-task guard critique fleet quick status pulse gpu predict record
    decisions update-decision link graph impact propose-edges search find seek think session note list-sessions log
    activity digest brief context handoff focus onboard summarize bridge-session read-handover update-handover
    list-handovers usage fuel workload budget intel plan overseer advice import-cc-memories memory hooks mcp repos
    sync commit-all ai notify help"""


def run(line, code=0, stdin=None):
    result = CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False, prog_name="nexus")
    assert result.exit_code == code, f"{line}\n{result.output}"
    return result.output


def items(line):
    return json.loads(run(f"{line} --json"))["items"]


def play(*steps):
    for line, expected in steps:
        assert expected in run(line), line


def test_all_58_exist_and_the_help_lists_only_nexus_own_names():
    names = COMMANDS.split()
    assert len(set(names)) == 58
    assert [name for name in names if spellings.translated([name])[0] not in registry.index()] == ["help"]
    listed = run("help")
    assert "Everyday" in listed and "Hidden" not in listed and "commit-all" not in listed
    assert "--generate" in run("help predict")


def test_tasks_and_what_is_made_of_them():
    play(
        ('task "Add caching" -s in_progress', "task:1"),
        ("task Spare", "task:2"),
        ('update-task 2 -s review -p 2 --title "Spare wheel" -d "In the boot"', "Spare wheel"),
        ("tasks", "[review] Spare wheel"),
        ('guard "Add caching"', "task:1"),
        ("usage 60 35 steady -r 90", "60%"),
        ("quick", "task:1 [in_progress] Add caching"),
        ("quick", "60%"),
        ("budget", "35%"),
        ("workload", "task:1"),
        ("plan orchard --full", "task:1"),
        ("delete-task 2", "Deleted task:2"),
        ("done 1", "task:1"),
        ("session Stuck -b 'No staging key' -d 'Use Redis' -t ops -f a.py,b.py", "session:1"),
        ("predict", "No staging key"),
        ("predict -g --category blocker", "task:3"),
        ("repos", "orchard"),
        ("status", "nexus.db"),
        ("gpu", "GPU"),
        ("notify Deployed", "Deployed"),
        ("ai summarize 24h", "Add caching"),
    )
    assert [task["id"] for task in items("tasks")] == [3]
    assert next((event["type"], event["message"]) for event in items("activity")) == ("notice", "Deployed")
    assert "totals" in json.loads(run("intel --json"))


def test_a_flag_that_means_something_else_here_is_refused_and_not_guessed():
    run("task Spare")
    assert "--title" in run('update-task 1 -t "Spare wheel"', code=2)
    assert [(task["title"], task["tags"]) for task in items("tasks")] == [("Spare", [])]


def test_decisions_in_a_project_that_is_named():
    play(
        ('record "Keep money in cents" -c "Floats drift" -a Decimal -t money -p ledger', "project ledger"),
        ('record "Round at the till" -p ledger', "decision:2"),
        ('record "Print receipts" -p ledger', "decision:3"),
        ('record "Store floats"', "project orchard"),
        ("update-decision 4 -p ledger --lifecycle proposed --confidence 0.5", "ledger"),
        ("link 1 led_to 2 because", "decision:2"),
        ("link 2 led_to 3", "decision:3"),
        ("link 4 contradicts 1", "decision:4"),
        ("graph 1 2", "Print receipts"),
        ("impact blast 1", "Print receipts"),
        ("impact forecast 2", "Print receipts"),
        ("impact contradictions -P ledger", "Store floats"),
        ("impact centrality -P ledger", "Keep money in cents"),
        ("find cents -A", "decision:1"),
        ("seek drift -A", "decision:1"),
    )
    assert "Print receipts" not in run("graph 1 1")
    assert (len(items("decisions ledger")), len(items("decisions"))) == (4, 0)


def test_handovers_and_sessions_of_a_project_that_is_named(repo):
    write(repo, {"card.md": "From a file"})
    play(
        ("update-handover ledger Parser is done --by ops", "ledger"),
        ("read-handover ledger", "Parser is done"),
        *((f"{name} ledger", "Parser is done") for name in ("brief", "context", "handoff", "focus", "onboard")),
        ("update-handover orchard -f card.md", "orchard"),
        ("task Wire -P ledger", "task:1"),
        ("summarize ledger", "Added: Wire"),
    )
    assert {card["content"] for card in items("list-handovers")} == {"Parser is done", "From a file"}
    assert items("list-sessions -p ledger") == []
    run("bridge-session ledger --commit --thought Next --context Because")
    assert [session["summary"] for session in items("list-sessions -p ledger -n 1")] == ["Added: Wire."]
    assert [(each["text"], each["context"]) for each in items("think -l -P ledger")] == [("Next", "Because")]
    assert "--file" in run("update-handover ledger", code=2)


def test_memory_files_are_previewed_until_commit_is_given(tmp_path, monkeypatch):
    write(tmp_path / "elsewhere", {"notes/memory/user_kiln.md": "The kiln is electric"})
    monkeypatch.setenv("NEXUS_CC_PROJECTS_DIR", str(tmp_path / "elsewhere"))
    assert items("memory sources") == [{"name": "cc-default", "path": str(tmp_path / "elsewhere")}]
    run("import-cc-memories -s cc-default")
    assert items("memories -A") == []
    run("import-cc-memories --commit")
    assert [memory["content"] for memory in items("memories -A")] == ["The kiln is electric"]
    run("delete memory:1")
    run("import-cc-memories --commit")
    assert items("memories -A") == []
    run("import-cc-memories --commit --force")
    assert len(items("memories -A")) == 1


def test_hooks_are_installed_and_removed(home):
    settings = home / ".claude" / "settings.json"
    write(home, {".claude/settings.json": "{}"})
    run("hooks install", stdin="y\n")
    assert "SessionStart" in json.loads(settings.read_text())["hooks"]
    run("hooks uninstall --yes")
    assert settings.read_text() == "{}"


def test_questions_and_advice(models):
    models.script("Ship it.", "Wait.")
    play(("ai what now", "Ship it."), ("overseer and then", "Wait."), ("advice verdict 1 worked", "worked"))
    assert [advice["answer"] for advice in items("advice recent 1")] == ["Wait."]
    assert [advice["answer"] for advice in items("advice recent --unjudged")] == ["Wait."]
    assert "1 worked" in run("advice patterns")
    assert run("ai status") == run("agent models")
    assert "31" in run("propose-edges 1 --pool 31", code=2)


def test_every_repository_is_fetched_and_committed_and_one_failure_holds_up_no_other(tmp_path, monkeypatch):
    origin, fleet = make_repo(tmp_path / "origin"), tmp_path / "fleet"
    apple, pear, quince = make_repo(fleet / "apple"), fleet / "pear", make_repo(fleet / "quince")
    git(fleet, "clone", "-q", str(origin), "pear")
    monkeypatch.setenv("NEXUS_PROJECTS_DIR", str(fleet))
    newest = commit(origin, "Upstream")
    assert [(each["project"], each["behind"]) for each in items("sync")] == [("pear", 1)]
    assert git(pear, "rev-parse", "origin/main") == newest

    write(apple, {"README.md": "Changed", ".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    (apple / ".git/hooks/pre-commit").chmod(0o755)
    write(pear, {"README.md": "Changed"})
    write(quince, {"new.txt": "New"})

    def subjects():
        return [git(folder, "log", "-1", "--format=%s") for folder in (apple, pear, quince)]

    assert "Commit in pear, apple?" in run("commit-all Evening", code=1, stdin="n\n")
    assert subjects() == ["Start", "Start", "Start"]
    assert "Error in apple" in run("commit-all Evening --yes", code=1)
    assert subjects() == ["Start", "Evening", "Start"]
    run("commit-all Night --yes --untracked", code=1)
    assert subjects() == ["Start", "Evening", "Night"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="It needs a pseudo-terminal.")
def test_mcp_typed_in_a_terminal_prints_a_clients_entry():
    ours, theirs = os.openpty()
    with open(ours, "rb"), open(theirs, "rb") as terminal:
        done = subprocess.run([*NEXUS, "mcp", "--toolsets", "nero"], stdin=terminal, capture_output=True, timeout=120)
    assert json.loads(done.stdout)["mcpServers"]["nexus"] == {"command": "nexus", "args": ["mcp", "--toolsets=nero"]}
