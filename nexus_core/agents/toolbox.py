"""The seven tools that agents have. Each is a view on an operation, run with the rights of whoever asked the agent."""

from collections.abc import Container, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

from nexus_core.agents.calls import Tool
from nexus_core.errors import Forbidden, Invalid, NexusError
from nexus_core.insight import overlaps
from nexus_core.runtime import toolsets
from nexus_core.runtime.context import Context
from nexus_core.store.fields import shown

Grant = Literal["write", "commands"]


class _View(NamedTuple):
    operation: str
    description: str
    arguments: Mapping[str, str]
    """Each with its JSON type. A `!` marks those that are required."""
    grant: Grant | None = None
    fixed: Mapping[str, Any] = {}
    renamed: Mapping[str, str] = {}


_VIEWS = {
    "read_file": _View(
        "fs_read",
        "Read a text file of the project, whole or a range of lines.",
        {"path": "string!", "start_line": "integer", "end_line": "integer", "start_column": "integer"},
    ),
    "write_file": _View(
        "fs_write", "Write a whole text file, making its folders.", {"path": "string!", "content": "string!"}, "write"
    ),
    "list_files": _View(
        "fs_list",
        "List the files below path whose names match a glob pattern, such as *.py.",
        {"pattern": "string", "path": "string", "offset": "integer"},
        fixed={"recursive": True},
        renamed={"pattern": "glob"},
    ),
    "search_files": _View(
        "fs_search",
        "Find lines that match a regular expression, in the files below path that match glob.",
        {"pattern": "string!", "path": "string", "glob": "string", "offset": "integer"},
        fixed={"regex": True},
    ),
    "run_command": _View(
        "cmd_execute",
        "Run one program with its arguments, for up to 30 seconds.",
        {"command": "string!", "cwd": "string"},
        "commands",
        fixed={"timeout": 30},
    ),
    "memory_read": _View(
        "nero_memory_read",
        "Read the team's shared memory: one key, the keys that start with prefix, or all.",
        {"key": "string", "prefix": "string", "offset": "integer"},
    ),
    "memory_write": _View(
        "nero_memory_write",
        "Share a finding with the team, under a key such as findings.auth.",
        {"key": "string!", "value": "string!"},
    ),
}


def tools(
    ctx: Context, agent: str, grants: Container[str] = (), *, project: str | None = None, only_granted: bool = False
) -> list[Tool]:
    """For `calls.ask`, on the thread that `ctx` belongs to. What they write has `agent:NAME` as its author.

    Args:
        grants: Asked at each call, so a grant can be taken back in the middle of a turn.
        only_granted: Leave out the rest, for a small context. Otherwise they are offered, and refuse.
    """
    return [
        Tool(
            name,
            view.description + " It needs the user's grant, which you lack." * (not allowed),
            {
                "type": "object",
                "properties": {argument: {"type": kind.rstrip("!")} for argument, kind in view.arguments.items()},
                "required": [argument for argument, kind in view.arguments.items() if kind.endswith("!")],
            },
            partial(_run, ctx, agent, grants, project, name),
        )
        for name, view in _VIEWS.items()
        if (allowed := not view.grant or view.grant in grants) or not only_granted
    ]


def _run(
    ctx: Context, agent: str, grants: Container[str], project: str | None, name: str, given: dict[str, Any]
) -> str:
    from nexus_core.runtime import dispatch

    view = _VIEWS[name]
    if view.grant and view.grant not in grants:
        raise Forbidden(
            f"{name} was not run: you have no grant for it.",
            f"Only the user can give one, with `nexus agent grant {agent} {view.grant}`.",
        )
    if unknown := [argument for argument in given if argument not in view.arguments]:
        raise Invalid(f"{name} has no argument {shown(unknown[0])}.", f"It takes: {', '.join(view.arguments)}.")
    arguments = {view.renamed.get(argument, argument): value for argument, value in given.items()} | dict(view.fixed)
    if name.startswith("memory"):
        arguments["project"] = project
    own = ctx.derive(actor=f"agent:{agent}", tools=[view.operation])
    own.toolsets = toolsets.lent(own.toolsets)
    try:
        _, text, loop = dispatch.answer(own, view.operation, arguments)
    except NexusError as error:
        advice = error.next_step.replace("mem_list", "memory_read").replace("leave out regex", "escape its signs")
        for known_as, other in _VIEWS.items():
            advice = advice.replace(other.operation, known_as)
        raise type(error)(error.message, advice) from error
    return "\n".join([text, *filter(None, [loop, overlaps.advise(own, own.actor)])])
