"""One word for each concept, and one shape for flags, errors and lists."""

import ast
import json
import re
import shlex
from collections import defaultdict
from pathlib import Path

import pytest

import nexus_core
from nexus_core.runtime import catalog
from nexus_tui.commands import spellings
from tests.interface.tree import commands, flags, misfit, options
from tests.test_cli import run

CARTOGRAPHERS = {
    "record": "-a -c -p",
    "update-decision": "-a -c -d -p",
    "update-task": "-t",
    "think": "-a -c -p",
    "session": "-b -d",
    "sessions": "-p",
    "usage": "-r -w",
    "gaps": "-g",
    "bridge-session": "-c",
    "summarize": "-c",
    "import-cc-memories": "-p -s",
    "mcp": "-r",
}
"""Short flags that keep the meaning that they have in Cartographer."""
SAME = {"--files": "--file", "--tags": "--tag", "--state": "--status", "--summary": "--note"}

REASONS = ("visits", "flow", "flows", "worktrees", "ledger", "revisions", "undo", "library", "cartographer")
"""Modules that raise a bare reason, for a caller to put into its own error or report."""


def visible():
    return {path: command for path, command in commands().items() if path and not command.hidden}


def test_a_short_flag_has_one_meaning():
    meanings = defaultdict(set)
    for path, command in commands().items():
        for option in options(command):
            for flag in option.opts:
                if len(flag) == 2 and flag not in CARTOGRAPHERS.get(path, "").split():
                    meanings[flag].add(SAME.get(option.opts[0], option.opts[0]))
    # As in git, -m is a message, but for the commands that call a model. None has both.
    assert {flag: names for flag, names in meanings.items() if len(names) > 1} == {"-m": {"--model", "--note"}}


@pytest.mark.parametrize(
    "pair",
    ["--project -P", "--all -A", "--limit -n", "--yes -y", "--model -m", "--client -c", "--agent -a", "--wait -w"],
)
def test_a_common_flag_has_its_short_form_everywhere(pair):
    long, short = pair.split()
    assert [
        path for path, command in commands().items() if long in flags(command) and short not in flags(command)
    ] == []


def test_an_idea_has_one_flag():
    instead = {
        "--grep": "--search --query --filter --match",
        "--replace": "--overwrite",
        "--max-cost and the like": "--cost --requests --rounds --steps",
        "--full": "--whole",
        "--yes": "--confirm",
    }
    rivals = {rival: word for word, others in instead.items() for rival in others.split()}
    found = {(path, flag, rivals[flag]) for path, each in commands().items() for flag in flags(each) & set(rivals)}
    assert not found


def test_a_verb_is_the_same_for_every_noun():
    assert not [path for path in visible() if path.split()[-1] in ("remove", "rm", "ls", "get", "view", "new")]
    for noun in ("jobs", "skills", "runs", "schedules", "projects", "keys", "agent personas"):
        assert json.loads(run(f"{noun} list --json")) == json.loads(run(f"{noun} --json"))
    for noun in ("tasks", "notes", "decisions", "memories", "sessions", "blockers", "log"):
        assert json.loads(run(f"{noun} list --json")) == json.loads(run(f"{noun} --json"))
    assert "no schedule" in run("schedules remove nightly", code=1).lower()


def test_every_command_that_ends_with_a_result_takes_json():
    conversations = {"agent chat", "demo", "hook", "mcp", "serve", "statusline", "worker"}
    headings = {path for path, each in visible().items() if not getattr(each, "invoke_without_command", True)}
    plain = {path for path, command in visible().items() if "--json" not in flags(command)}
    assert plain - headings - {"github", "scan", "web"} == conversations


def test_every_flag_is_explained():
    assert [
        (path, it.opts) for path, each in visible().items() for it in options(each) if not (it.help or it.hidden)
    ] == []


def test_lists_are_paged():
    sizes = {"graph show", "web search", "web local", "web crawl", "web map"}
    assert {path for path, each in visible().items() if flags(each) & {"--limit", "--offset"} == {"--limit"}} == sizes
    for name, entry in catalog.entries().items():
        if "list" in name.split("_") and name not in ("browser_act_list", "nexus_list_models"):
            assert {"limit", "offset"} <= entry["input_schema"]["properties"].keys(), name


@pytest.mark.parametrize(
    "line", ["purge task:1", "jobs clear", "trash empty", "restore", "keys delete work", "keys usage --clear"]
)
def test_what_cannot_be_undone_asks_and_tells_a_script_of_yes(line):
    run("task t")
    run("backup")
    run("keys add tavily --label work", stdin="tvly-dev-" + "k" * 32)
    assert "--yes" in run(line, code=1, stdin="")
    assert "Aborted" in run(line, code=1, stdin="n\n")
    run(f"{line} --yes")


def mentions(text):
    return re.findall(r"`(?:[^`|]*\| )?nexus ([^`]+)`", text)


def test_every_example_in_the_help_fits_the_tree():
    examples = [line for command in commands().values() for line in mentions(" ".join((command.help or "").split()))]
    assert len(examples) > 250
    assert {line: problem for line in examples if (problem := misfit(shlex.split(re.split(r" [|<>] ", line)[0])))} == {}


def sources():
    root = Path(nexus_core.__file__).parent.parent
    for path in (*root.glob("nexus_core/**/*.py"), *root.glob("nexus_tui/**/*.py")):
        yield path.relative_to(root), ast.parse(path.read_text(encoding="utf-8"))


def test_every_error_has_a_next_step_and_every_command_that_a_message_names_exists():
    errors = {each.__name__ for each in nexus_core.errors.NexusError.__subclasses__()} | {"NexusError"}
    raised, named, faults = 0, 0, []
    for path, module in sources():
        for node in ast.walk(module):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in errors and len(node.args) == 2:
                raised += 1
                if isinstance(node.args[1], ast.Constant) and not node.args[1].value and path.stem not in REASONS:
                    faults.append(f"{path}:{node.lineno} has no next step")
            elif isinstance(node, ast.JoinedStr | ast.Constant):
                parts = getattr(node, "values", [node])
                text = "".join(str(part.value) if isinstance(part, ast.Constant) else "\0" for part in parts)
                for line in mentions(text):
                    named += 1
                    known = [word for word in re.split(r"""[\0"'[|<>]""", line)[0].split(" ") if word.strip("-")]
                    if "Example" not in text and (problem := misfit(known[: -1 if "\0" in line else None])):
                        faults.append(f"{path}:{node.lineno} {problem}")
    assert raised > 500 and named > 300
    assert not faults, "\n".join(faults)


def test_an_error_names_commands_to_a_person_and_tools_to_a_caller_of_tools():
    assert "List it with `nexus trash`." in run("trash restore t1", code=1)
    assert "List it with fs_trash." in run("""call fs_restore --args '{"id": "t1"}'""", code=1)
    assert "See `nexus schedules`." in run("schedules delete nightly", code=1)
    for tool, command in spellings.COMMANDS_FOR_TOOLS.items():
        assert tool in catalog.entries() and command in commands()


def test_a_misfit_is_noticed():
    assert misfit(["runs", "merge", "3", "--attempt", "1"]) is None
    assert "no option" in misfit(["runs", "merge", "3", "--try", "1"])
    assert "does not take" in misfit(["runs", "blend", "3"])
    assert "does not take" in misfit(["blend"])
