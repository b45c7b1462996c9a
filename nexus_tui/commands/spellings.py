"""Other words for commands: Cartographer's, translated before parsing, and the tools that errors name for agents."""

import re

_STARTS = {
    "activity": "log --all --limit 15",
    "advice patterns": "advice",
    "advice recent": "advice",
    "ai": "overseer",
    "ai status": "agent models",
    "ai summarize": "digest",
    "budget": "fuel",
    "context": "brief",
    "find": "search",
    "focus": "brief",
    "gpu": "pulse",
    "handoff": "brief",
    "hooks": "doctor",
    "hooks install": "setup claude",
    "hooks uninstall": "setup claude --remove",
    "impact": "graph",
    "impact contradictions": "graph conflicts",
    "impact forecast": "graph impact",
    "intel": "spend",
    "list-handovers": "handover --list --project *",
    "list-sessions": "sessions",
    "notify": "log --type notice",
    "onboard": "brief",
    "predict": "gaps",
    "propose-edges": "proposals links",
    "repos": "fleet",
    "seek": "search",
    "workload": "plan",
}
_LISTS = (
    "blockers",
    "decisions",
    "gaps",
    "hotspots",
    "log",
    "memories",
    "notes",
    "risks",
    "sessions",
    "tasks",
    "tools",
)
"""Commands that list things and have no subcommands. Like those that have, they may be followed by `list`."""

COMMANDS_FOR_TOOLS = {
    "agent_create": "agent personas create",
    "agent_list": "agent team",
    "bg_status": "jobs show",
    "bg_stop": "jobs cancel",
    "catalog_search": "catalog search",
    "cicd_runs": "github runs",
    "fs_trash": "trash",
    "github_search": "github search",
    "mcp_connect": "proxy connect",
    "mcp_tools": "proxy tools",
    "nero_spawn": "agent spawn",
    "nero_status": "agent",
    "nexus_list_runs": "runs",
    "nexus_unlink_decisions": "unlink",
    "web_fetch": "fetch",
    "web_search": "web search",
    "workflow_list": "workflows",
}


def for_a_person(next_step: str) -> str:
    """An error's next step, with commands in place of tools."""
    next_step = re.sub(r"\b[a-z]+_[a-z_]+,? or (`nexus [^`]+`),?", r"\1", next_step)
    next_step = next_step.replace("Find it with fs_list.", "Check the path.")
    next_step = next_step.replace("List or search to find", "List them, or use `nexus search`, to find")
    return re.sub(
        rf"\b({'|'.join(COMMANDS_FOR_TOOLS)})\b", lambda it: f"`nexus {COMMANDS_FOR_TOOLS[it[0]]}`", next_step
    )


def translated(args: list[str]) -> list[str]:
    if args[1:2] == ["list"] and args[0] in _LISTS and all(word.startswith("-") for word in args[2:3]):
        return [args[0], *args[2:]]
    for length in (2, 1):
        if len(args) >= length and (start := " ".join(args[:length])) in _STARTS and " " not in args[0]:
            rest = args[length:]
            counted = start == "advice recent" and bool(rest) and rest[0].isdecimal()
            return [*_STARTS[start].split(), *["--limit"] * counted, *rest]
    return args
