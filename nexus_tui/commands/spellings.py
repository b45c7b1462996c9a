"""Command lines as Cartographer spells them, put into Nexus's words before they are parsed."""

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


def translated(args: list[str]) -> list[str]:
    for length in (2, 1):
        if len(args) >= length and (start := " ".join(args[:length])) in _STARTS and " " not in args[0]:
            rest = args[length:]
            counted = start == "advice recent" and bool(rest) and rest[0].isdecimal()
            return [*_STARTS[start].split(), *["--limit"] * counted, *rest]
    return args
