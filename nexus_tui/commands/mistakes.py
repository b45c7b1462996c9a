"""What to say when a command line is a habit from another tool, or a slip."""

import re
from collections.abc import Iterable
from typing import Any

import typer

_ADVICE = {
    "init start": "A project needs no setting up: the first write makes it. `nexus setup` connects your agents.",
    "install connect": "`nexus setup` connects your agents, and `nexus extras` installs the optional parts.",
    "uninstall disconnect": "`nexus setup --remove` disconnects your agents. docs/install.md says how to remove Nexus.",
    "upgrade": "Install it again from a newer checkout. docs/install.md has each way.",
    "config settings": "Settings are in config.toml, beside the store that `nexus status` names.",
    "version": "Run `nexus --version`.",
    "board ui tui cockpit dashboard open": "`nexus` by itself opens the cockpit, and `nexus tasks` lists the board.",
    "list ls": "A plural lists its things: `nexus tasks`, `nexus decisions`, `nexus memories`.",
    "add new create todo": "`nexus task` adds a task, `nexus record` a decision and `nexus remember` a memory.",
    "edit move mv": "`nexus update-task 12 -s review` changes a task.",
    "close complete finish": "`nexus done 12` marks a task done.",
    "rm remove": "`nexus delete task:12` deletes a record.",
    "ask chat": "`nexus overseer` answers a question from your records, with a model. `nexus recall` needs none.",
}
_TASK_VERBS = {
    "done close complete finish": "done {}",
    "show view get": "show {}",
    "delete remove rm": "delete task:{}",
    "edit update move": "update-task {}",
    "claim start": "claim {}",
    "release": "release {}",
    "run": "run {}",
}


def _look_up(table: dict[str, str], word: str) -> str:
    return next((value for words, value in table.items() if word in words.split()), "")


def unknown_command(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    advice = _look_up(_ADVICE, word.lower())
    if not advice and (close := get_close_matches(word.lower(), known, 2, cutoff=0.7)):
        advice = f"Did you mean {' or '.join(close)}?"
    return f"No such command {word!r}. {advice or '`nexus help` lists them.'}"


def example(command: Any) -> str:
    """The first example in a command's help."""
    found = re.search(r"Example: `([^`]+)`", command.help or "")
    return f"Example: {found[1]}" if found else ""


def refuse_task_verb(words: list[str]) -> None:
    """`nexus task done 12` would add a task called "done 12". Quoted as one word, it still does."""
    meant = ""
    match words:
        case ["list" | "ls"]:
            meant = "To list tasks, run `nexus tasks`."
        case ["help"]:
            meant = "For help, run `nexus task --help`."
        case ["add" | "new" | "create", title] if " " in title:
            meant = f"Leave out `{words[0]}`, or put the whole title in one pair of quotes."
        case [verb, id] if (found := re.fullmatch(r"(?:task:|#)?(\d+)", id)) and (line := _look_up(_TASK_VERBS, verb)):
            meant = f"Run `nexus {line.format(found[1])}`, or put the whole title in quotes."
    if meant:
        raise typer.BadParameter(f"This command adds a task. {meant}")


def refuse_leading_task(words: list[str]) -> None:
    """`nexus note 12 "Fails on Windows"` would leave task 12 without its note."""
    found = re.fullmatch(r"(task:)?#?(\d+)", words[0])
    if found and words[1:] and (found[1] or (len(words) == 2 and " " in words[1])):
        raise typer.BadParameter(f"For a note on that task, pass --task {found[2]}. Or put the whole note in quotes.")
