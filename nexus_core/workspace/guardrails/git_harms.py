"""The git commands that lose work which no reflog keeps, or rewrite what others have pulled."""

import re
from collections.abc import Iterator

from nexus_core.workspace.guardrails.calls import Call
from nexus_core.workspace.guardrails.harm import Harm

_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_SHARED = r"(?:.*:)?(?:refs/heads/)?(?:main|master|trunk|develop|prod(?:uction)?|release.*)"
_DISCARDS = "It discards uncommitted changes, which git cannot bring back."


def harms(call: Call) -> Iterator[Harm]:
    at = 0
    while at < len(call.args) and call.args[at].startswith("-"):
        at += 1 + (call.args[at] in _WITH_VALUE)
    verb = Call(call.args[at:], call.command, call.folder)
    if verb.has("-h") or (verb.program in ("push", "clean", "rm", "prune", "reflog") and verb.has("-n")):
        return
    if verb.program == "push":
        yield from _push(verb)
    elif message := _local(verb):
        yield Harm(message)


def _push(push: Call) -> Iterator[Harm]:
    refs = push.operands[1:]
    if push.has("-f --force --mirror") or any(ref.startswith("+") for ref in refs):
        yield Harm("A forced push overwrites the remote's history.")
    elif push.has("-d --delete --prune") or any(ref.startswith(":") and ref != ":" for ref in refs):
        yield Harm("It deletes a branch or tag on the remote.")
    elif push.has("--force-with-lease"):
        shared = any(re.fullmatch(_SHARED, ref) for ref in refs)
        yield Harm(
            f"It rewrites the history of a {'shared' if shared else 'remote'} branch.", "block" if shared else "warn"
        )


def _local(verb: Call) -> str:
    first, forced = "".join(verb.operands[:1]), verb.has("-f --force")
    match verb.program:
        case "reset" if verb.has("--hard"):
            return _DISCARDS
        case "checkout" if forced or "." in verb.operands or "--" in verb.args[:-1]:
            return "" if verb.has("-p --patch --ours --theirs") else _DISCARDS
        case "restore" if verb.has("-W --worktree") or not verb.has("-S --staged -p --patch --ours --theirs"):
            return _DISCARDS
        case "switch" if forced or verb.has("--discard-changes"):
            return _DISCARDS
        case "rm" if forced and not verb.has("--cached"):
            return _DISCARDS
        case "worktree" | "submodule" if first in ("remove", "deinit") and forced:
            return _DISCARDS
        case "clean" if forced and not verb.has("-i --interactive"):
            return "It deletes untracked files, which git cannot bring back."
        case "branch" if verb.has("-D") or (verb.has("-d --delete") and forced):
            return "It deletes a branch even if its commits are merged nowhere."
        case "stash" if first in ("drop", "clear"):
            return "It throws away stashed work."
        case "filter-branch" | "filter-repo" if not verb.has("--analyze"):
            return "It rewrites the repository's whole history."
        case "reflog" if first in ("expire", "delete"):
            return "It erases the record from which lost commits are recovered."
        case "gc" | "prune" if verb.program == "prune" or {"now", "all"} & set(verb.values("--prune")):
            return "It erases unreachable commits at once, so that they cannot be recovered."
        case "update-ref" if verb.has("-d"):
            return "It deletes a reference together with its reflog."
    return ""
