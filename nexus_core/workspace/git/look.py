"""The git tools that only read."""

from nexus_core import clock
from nexus_core.adapters.repository import LONGEST_LOG
from nexus_core.errors import Invalid
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store.records import check_window
from nexus_core.text import clip, one_line, size
from nexus_core.workspace.git.access import Checkout

_STATES = {"A": "added", "M": "modified", "D": "deleted", "T": "type changed"}
_GROUPS = ("conflicts", "staged", "unstaged", "untracked")
_NAMED = 60
_SHOWN = 32_000


def standing(found: Result) -> str:
    if found["ahead"] is None:
        return found["branch"]
    return f"{found['branch']}, {found['ahead']} ahead of and {found['behind']} behind {found['upstream']}"


def _status_text(result: Result) -> str:
    lines = [f"On {standing(result)}" + " · clean" * result["clean"]]
    for group in filter(result.get, _GROUPS):
        names = [each if isinstance(each, str) else f"{each['path']} ({each['state']})" for each in result[group]]
        more = f", and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
        lines.append(f"{group}: {', '.join(one_line(name) for name in names[:_NAMED])}{more}")
    return "\n".join(lines)


def status_of(checkout: Checkout) -> Result:
    found = checkout.changes(*checkout.pathspecs())
    files = found.pop("files")
    for side, group in enumerate(("staged", "unstaged")):
        states = ((path, _STATES.get(letters[side])) for path, letters in files.items())
        found[group] = [{"path": path, "state": state} for path, state in states if state]
    for group, mark in (("untracked", "??"), ("conflicts", "UU")):
        found[group] = [path for path, letters in files.items() if letters == mark]
    return found | {"clean": not files, "root": checkout.folder}


@operation("git_status", "read", "files", toolset="workspace", text=_status_text, atomic=False)
def status(ctx: Context, *, cwd: str | None = None) -> Result:
    """Show the git branch, its distance from its upstream, and staged, unstaged, untracked and conflicting files."""
    return status_of(Checkout(ctx, cwd))


def _log_text(page: Result) -> str:
    lines = [f"{each['hash']} {clock.day(each['at'])} {each['author']}: {each['subject']}" for each in page["items"]]
    return "\n".join([*lines, *remainder(page)]) or "No commits."


@operation("git_log", "read", "files", toolset="workspace", text=_log_text, atomic=False)
def log(
    ctx: Context,
    *,
    ref: str | None = None,
    files: list[str] | None = None,
    search: str | None = None,
    limit: int = 20,
    offset: int = 0,
    cwd: str | None = None,
) -> Result:
    """List git commits, newest first.

    Args:
        ref: A branch, a commit or a range such as main..HEAD.
        files: Only commits that changed these files or folders.
        search: Text in the message.
    """
    check_window(limit, offset)
    checkout = Checkout(ctx, cwd)
    pathspecs = checkout.pathspecs(files)
    if not ref and not checkout.has_commits():
        return {"items": [], "total": 0}
    chosen = ["--fixed-strings", "--regexp-ignore-case", f"--grep={search}"] if search else []
    # With any path, git leaves out merges and empty commits.
    chosen += [checkout.revisions("ref", ref or "HEAD"), "--", *(pathspecs if pathspecs[0] != ":(literal)." else ())]
    items = checkout.log(f"--max-count={min(limit, LONGEST_LOG)}", f"--skip={offset}", *chosen)
    return {"items": items, "total": int(checkout.run("rev-list", "--count", *chosen, timeout=60))}


def _diff_text(result: Result) -> str:
    if size(result["diff"]) > _SHOWN:
        return f"{clip(result['diff'], _SHOWN)}\n[Cut short. Pass stat for an overview, then files for a part]"
    return result["diff"] or "No difference. git_status lists staged and untracked files."


@operation("git_diff", "read", "files", toolset="workspace", text=_diff_text, atomic=False)
def diff(
    ctx: Context,
    *,
    staged: bool = False,
    ref: str | None = None,
    files: list[str] | None = None,
    stat: bool = False,
    cwd: str | None = None,
) -> Result:
    """Show a git diff, with secrets masked: by default the changes that are not staged yet.

    Args:
        ref: Compare with this commit (HEAD gives all uncommitted changes), or a range such as main...HEAD.
        stat: Only how many lines changed in each file.
    """
    if staged and ".." in (ref or ""):
        raise Invalid("staged cannot go with a range of commits.", "Leave one of them out.")
    checkout = Checkout(ctx, cwd)
    options = [*["--cached"] * staged, *["--stat=200"] * stat, *([checkout.revisions("ref", ref)] if ref else [])]
    return checkout.diff(*options, "--", *checkout.pathspecs(files))


def _branches_text(page: Result) -> str:
    def line(item: Result) -> str:
        upstream = f" [{' '.join(filter(None, (item['upstream'], item['track'])))}]" if item["upstream"] else ""
        return f"{'* ' * item['current']}{item['name']}{upstream} {item['hash']} {item['subject']}"

    return "\n".join([*map(line, page["items"]), *remainder(page)]) or "No branch has a commit yet."


@operation("git_branches", "read", "files", toolset="workspace", text=_branches_text, atomic=False)
def branches(ctx: Context, *, remote: bool = False, limit: int = 50, offset: int = 0, cwd: str | None = None) -> Result:
    """List git branches, the most recently changed first, with their upstreams.

    Args:
        remote: Those of the remotes too, as last fetched.
    """
    check_window(limit, offset)
    fields = ("symref", "HEAD", "refname:lstrip=2", "objectname:short", "upstream:short", "upstream:track,nobracket")
    layout = "%00".join(f"%({field})" for field in (*fields, "subject"))
    output = Checkout(ctx, cwd).run(
        "for-each-ref", "--sort=-committerdate", f"--format={layout}", "refs/heads", *["refs/remotes"] * remote
    )
    items = [
        {"name": name, "current": head == "*", "hash": short, "upstream": upstream or None, "track": track}
        | {"subject": one_line(mask(subject), 100)}
        for alias, head, name, short, upstream, track, subject in (row.split("\0") for row in output.split("\n") if row)
        if not alias
    ]
    return {"items": items[offset : offset + limit], "total": len(items)}
