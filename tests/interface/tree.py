"""The real command tree, to walk and to parse command lines against without running them."""

from functools import cache

import typer

from nexus_tui.commands import registry, spellings
from nexus_tui.commands.root import app


@cache
def commands():
    """Every command by its words, such as `runs merge`. The root is the empty string."""
    found = {"": typer.main.get_command(app)}

    def add(path, command):
        found[path] = command
        for name, child in getattr(command, "commands", {}).items():
            add(f"{path} {name}", child)

    for name in registry.index():
        add(name, registry.load(name))
    return found


def options(command):
    return [each for each in command.params if each.param_type_name == "option"]


def flags(command):
    return {flag for option in options(command) for flag in (*option.opts, *option.secondary_opts)}


def resolve(words):
    """The command that these words after `nexus` reach, and the words that are left for it."""
    path, words = "", spellings.translated(list(words))
    while words and hasattr(group := commands()[path], "commands") and not words[0].startswith("-"):
        if not path:
            child = words[0] if words[0] in commands() else None
        else:
            found = group.get_command(None, words[0])
            child = next((name for name, each in group.commands.items() if each is found), None)
        if child is None:
            break
        path, words = f"{path} {child}".strip(), words[1:]
    return path, words


def misfit(words):
    """Why a command line does not fit the tree, or None. Values are not read, and arguments may be left out."""
    if words[:1] == ["help"]:
        return misfit(words[1:]) if words[1:] not in (["all"], ["COMMAND"]) else None
    path, rest = resolve(words)
    command, values = commands()[path], []
    takes_value = {flag for option in options(command) if not option.is_flag for flag in option.opts}
    while rest:
        word = rest.pop(0)
        if word == "--":
            values, rest = values + rest, []
        elif not word.startswith("-") or word == "-":
            values.append(word)
        elif word.partition("=")[0] not in flags(command) | {"-h", "--help"}:
            return f"`nexus {path}` has no option {word}"
        elif word in takes_value:
            rest = rest[1:]
    places = [each.nargs for each in command.params if each.param_type_name == "argument"]
    if path == "graph" and values[:1] and values[0][-1].isdecimal():
        return None
    if hasattr(command, "commands") and values == ["list"] and path:
        return None
    return None if -1 in places or len(values) <= sum(places) else f"`nexus {path}` does not take {values[-1]!r}"


def is_partial(words):
    """Whether these words only name a command or a flag, and lack something that it needs."""
    path, rest = resolve(words)
    command = commands()[path]
    if rest and any(rest[-1] in option.opts and not option.is_flag for option in options(command)):
        return True
    if hasattr(command, "commands") and not command.invoke_without_command:
        return True
    needed = sum(each.required for each in command.params if each.param_type_name == "argument")
    return sum(not word.startswith("-") for word in rest) < needed
