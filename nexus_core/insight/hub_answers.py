"""All that a hub can ask of a machine that has joined it. No answer holds the contents of a file."""

from collections.abc import Mapping
from typing import Any

from nexus_core.adapters.git import Place
from nexus_core.knowledge import anchor_checks, anchors
from nexus_core.runtime.context import Context
from nexus_core.runtime.hub.visitor import key_of
from nexus_core.store.kinds.anchors import entry

_MOST = 2_000
"""Names of files, or commits, in one answer."""


def answer(ctx: Context, folders: Mapping[str, Place], kind: str, arguments: list[Any]) -> Any:
    """None, for a question that this version does not know, leaves the hub with its default."""
    match kind, arguments:
        case "status", [str(folder)] if folder in folders:
            status = folders[folder].status()
            return status and (status[0], status[1][:_MOST])
        case "commits", [str(folder), str(after), str(since), int(limit)] if folder in folders:
            return folders[folder].commits(after=after, since=since, limit=min(limit, _MOST))
        case "locate", [str(text)]:
            return anchors.locate(ctx, ctx.place, text)
        case "baselines", [list(targets)]:
            return anchors.baselines(ctx, ctx.place, targets)
        case "verdicts", [list(recorded), bool(quick), list(times)]:
            return anchor_checks.for_hub(ctx, recorded, times, quick=quick)
        case "survey", [str(since)]:
            from nexus_core.insight import repositories

            found = repositories.survey([{"root": ctx.place.worktree}], since)[0]
            git = found["git"] and {k: it[:_MOST] if isinstance(it, list) else it for k, it in found["git"].items()}
            return {"git": git, "problem": found["problem"]}
        case "fuel", [client]:
            from nexus_core.insight import fuel

            return fuel.fuel.function(ctx, client=client)
        case "fuel lines", []:
            from nexus_core.insight import brief

            return brief.fuel_lines(ctx)
    return None


def foreseen(ctx: Context, folders: Mapping[str, Place], tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The answers that a call is sure to need, which saves a round trip for each."""
    if tool == "nexus_brief":
        sure: list[tuple[Any, ...]] = [("status", ""), ("fuel lines",)]
        return {key_of(kind, *rest): answer(ctx, folders, kind, rest) for kind, *rest in sure}
    found = {}
    for text in arguments["files"]:
        target = anchors.locate(ctx, ctx.place, text)
        found[key_of("locate", text.strip())] = target
        found.setdefault(key_of("locate", entry(target)), target)
    return found
