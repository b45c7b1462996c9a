import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from nexus_core.runtime import catalog
from nexus_tui.commands import mistakes, registry, spellings
from nexus_tui.commands.root import app
from scripts.generate import generated
from tests.interface.tree import misfit
from tests.support import NEXUS, call, commit, nexus, nexus_json


def run(line, code=0, stdin=None):
    result = CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False, prog_name="nexus")
    assert result.exit_code == code, result.output
    return result.output


def test_a_days_work_from_the_command_line(repo):
    (repo / "card.md").write_bytes("\ufeff# Next\r\nWire it in\r\n".encode())
    steps = {
        'task "Add caching" -p high -t db,ops': "Created task:1 Add caching · project orchard (new project)",
        "task Measure it --depends-on task:1": "task:2 Measure it",
        "tasks --ready": "task:1 [backlog] Add caching (high priority; #db #ops",
        "claim": "Claimed task:1",
        "release 1 -m 'half done'": "Released task:1",
        "note Slow on Windows --task 1": "on task:1",
        "notes --task 1": "half done",
        "update-task 2 --depends-on '' -s review": "status backlog → review, depends_on",
        "update-task 2 --before 1": "Moved task:2",
        "done 1": "Completed task:1",
        "undo": "Undid: Completed task:1",
        "redo": "Redid: Completed task:1",
        "record 'Use SQLite' --why simple -a TinyDB": "Recorded decision:1",
        "record 'Move to PostgreSQL'": "Recorded decision:2",
        "link 1 replaced 2": "decision:1 is deprecated",
        "decisions --lifecycle deprecated": "Use SQLite",
        "update-decision 2 --confidence 0.5": "confidence",
        "unlink 1 2": "Deleted link:",
        "think Check retries": "Pushed thought:1",
        "think": "Check retries",
        "think --pop": "Popped thought:1",
        "handover -f card.md": "Saved handover:1",
        "handover": "\n\n# Next\nWire it in\n",
        "handover --history": "version 1",
        "session -b 'No key'": "Completed: Add caching.",
        "sessions": "1 blocker",
        "blockers --clear 1": "Cleared blocker:1",
        "log Deployed": "Deployed",
        "log -g caching": "Claimed task:1",
        "search cached -k task": "task:1",
        "show 1": "Slow on Windows",
        "delete note:1": "Deleted note:1",
        "projects rename grove": "Renamed project orchard to grove",
        "projects": "grove",
        "brief": "Wire it in",
        "call nexus_version": "project: grove",
    }
    for line, expected in steps.items():
        assert expected in run(line), line


def test_purging_asks_first(ctx):
    run("task t")
    run("purge task:1", code=1, stdin="n\n")
    assert call(ctx, "nexus_list_tasks")["total"] == 1
    assert "Purged" in run("purge task:1", stdin="y\n")


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("task", 2, "title"),
        ("task list", 2, "nexus tasks"),
        ("task t -s soon", 2, "backlog"),
        ("task t -p 9", 2, "high"),
        ("done decision:1", 2, "task id"),
        ("taks", 2, "Did you mean"),
        ("TASKS", 2, "Did you mean tasks"),
        ("init", 2, "needs no setting up"),
        ("version", 2, "nexus --version"),
        ("xyzzy", 2, "nexus help"),
        ("why", 2, "Example: nexus why src/ledger.py"),
        ("web", 2, "one of: search"),
        ("web sqlite", 2, "one of: search"),
        ("task done 2", 2, "nexus done 2"),
        ("task rm task:2", 2, "nexus delete task:2"),
        ("task add 'Fix login'", 2, "Leave out `add`"),
        ("task help", 2, "nexus task --help"),
        ("note 2 'Fails on Windows'", 2, "--task 2"),
        ("note task:2 is slow", 2, "--task 2"),
        ("call", 2, "TOOL"),
        ("call nexus_brief --args '{'", 2, "--args"),
        ("call nexus_breif", 1, "nexus_brief"),
        ("done 9", 1, "no task:9"),
        ("task ' '", 1, "title is empty"),
        ("handover -f missing.md", 1, "missing.md"),
    ],
)
def test_mistakes_exit_with_1_or_2_and_say_what_is_wrong(ctx, line, code, said):
    assert said.lower() in " ".join(run(line, code).replace("│", " ").lower().split())
    assert call(ctx, "nexus_list_events", project="*")["total"] == 0


def test_text_that_only_looks_like_a_mistake_is_kept(ctx):
    for line in ("task 'done 2'", "task add retries", "task release 2.1", "note 2 tests fail", "log list of hosts"):
        assert " ".join(shlex.split(line)[1:]) in run(line)


def test_a_filter_that_finds_nothing_does_not_call_the_project_empty(ctx):
    assert "No tasks here" in run("tasks") and "No decisions here" in run("decisions")
    run("task t")
    run("record d")
    assert (run("tasks -s done"), run("decisions -t db")) == ("No task matches.\n", "No decision matches.\n")


def test_advice_on_a_mistake_names_real_commands():
    lines = re.findall(r"`nexus ([^`]+)`", " ".join(mistakes._ADVICE.values())) + list(mistakes._TASK_VERBS.values())
    assert len(lines) > 20 and [line for line in lines if misfit(line.split())] == []
    assert not set(" ".join(mistakes._ADVICE).split()) & {*registry.index(), *spellings._STARTS}


def test_why_does_not_let_a_mistyped_path_pass(repo):
    commit(repo, "Add the ledger", {"src/ledger.py": "RATE = 17\n"})
    for slip in ("ledger.py", "src/leger.py", "lib/Ledger.py::total"):
        assert 'no such file. Did you mean "src/ledger.py"?' in run(f"why {slip}")
    assert run("why src/tax.rs").endswith("There is no such file.\n")
    assert run("why src/ledger.py") == "Nothing is recorded about src/ledger.py.\n"


def test_recall_that_points_to_other_records_does_not_also_say_that_nothing_matches(ctx):
    run("task Fix the pager")
    assert run("recall pager") == "No memory matches, but `nexus search` finds task:1.\n"
    assert "Nothing matches" in run("recall walrus")


def test_setup_sums_up_its_diff_beside_the_question(ctx):
    last = run("setup claude", code=1, stdin="n\n").partition("This connects claude to Nexus, by changing:")[2]
    assert "settings.json" in last and "setup claude --remove" in last and len(last.splitlines()) < 8


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_hook_explains_itself_to_a_person():
    ours, theirs = os.openpty()
    with open(ours, "rb"), open(theirs, "rb") as terminal:
        assert b"Usage" in subprocess.run([*NEXUS, "hook"], stdin=terminal, capture_output=True, timeout=60).stdout
    assert "Usage" in nexus("hook", "-h").stdout


def test_the_help_names_every_command_on_one_screen_and_help_all_describes_them():
    lines = run("--help").splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) < 80
    named = " ".join(lines[lines.index("") :]).split()
    assert {name for name in registry.index() if registry.declared(name)[0] != "Hidden"} <= set(named)
    assert named[0] == "Everyday" and run("help") == run("--help")
    assert "Mark a task done." in (everything := run("help all")) and "--install-completion" in everything


def test_every_command_has_help_with_an_example_and_asking_for_it_creates_nothing(home):
    for name in registry.index():
        assert "Example" in run(f"{name} --help"), name
    assert list(home.iterdir()) == []


def test_json_goes_to_stdout_in_any_locale_and_errors_have_codes():
    title = "Đà Lạt → 東京 ✅"
    legacy = {"PYTHONIOENCODING": "cp1252"}
    assert title in nexus("task", title, env=legacy).stdout
    assert nexus_json("tasks", env=legacy)["items"][0]["title"] == title
    assert nexus_json("done", "9", code=1)["error"]["code"] == "not_found"


def test_a_batch_answers_every_line_and_goes_on_after_errors():
    lines = ['\ufeff{"tool": "nexus_create_task", "args": {"title": "東京"}}\r', "", "nonsense", "[]", "[" * 10**5]
    lines += ['{"tool": "nexus_claim_task"}', '{"tool": "nexus_claim_task", "args": {"id": 1}}']
    replies = [json.loads(line) for line in nexus("call", "--batch", stdin="\n".join(lines)).stdout.splitlines()]
    outcomes = [reply["result"]["title"] if reply["ok"] else reply["error"]["code"] for reply in replies]
    assert outcomes == ["東京", "invalid", "invalid", "invalid", "東京", "conflict"]


@pytest.mark.parametrize("terminal", [False, True])
def test_stored_text_is_shown_literally(ctx, capsys, monkeypatch, terminal):
    titles = ["fix [/", "see [/var/kiln]", "[b half", "[red]x[/red] :smile:"]
    for title in [*titles, "\x1b]0;owned\x07"]:
        call(ctx, "nexus_create_task", title=title)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", "120")
    for command in ("tasks", "log", "brief"):
        app([command], standalone_mode=False)
        output = capsys.readouterr().out
        assert [title for title in titles if title not in output] == []
        assert "\x1b]" not in output


def test_the_shell_completes_commands_and_values():
    def complete(words):
        env = {"_NEXUS_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(len(words.split()) - 1)}
        return nexus(env=env).stdout.split()

    run("task t")
    assert {"task", "tasks"} <= set(complete("nexus ta"))
    assert complete("nexus tasks --status in") == ["in_progress"]
    assert complete("nexus tasks --project or") == ["orchard"]


LOADED = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from nexus_tui.__main__ import main
main()
"""


@pytest.mark.parametrize("arguments", [["task", "t"], ["tasks"], ["brief"]])
def test_one_liners_load_no_heavy_library(arguments):
    loaded = subprocess.run([sys.executable, "-c", LOADED, *arguments], capture_output=True, text=True).stderr.split()
    assert "typer" in loaded
    assert {"pydantic", "rich", "textual", "mcp", "numpy", "git", "tinydb"}.isdisjoint(loaded)


def test_generated_files_are_current():
    stale = [path.name for path, content in generated().items() if path.read_text(encoding="utf-8") != content]
    assert not stale, "run python scripts/generate.py"
    listed = json.loads(run("tools --json"))["items"]
    assert [item["name"] for item in listed] == list(catalog.entries())
    assert all(item["description"] and item["effects"] and item["input_schema"] for item in listed)


@pytest.mark.parametrize("content", ["lease_minutes = 5\n", "\ufeff# mine\r\n\r\nLease-Minutes = '5'\r\n"])
def test_settings_come_from_the_file_unless_the_environment_has_them(ctx, home, monkeypatch, content):
    (home / ".nexus").mkdir()
    (home / ".nexus" / "config.toml").write_bytes(content.encode())
    assert ctx.settings.number("lease_minutes", 60, 0, 100) == 5
    monkeypatch.setenv("NEXUS_LEASE_MINUTES", "7")
    assert ctx.settings.number("lease_minutes", 60, 0, 100) == 7
