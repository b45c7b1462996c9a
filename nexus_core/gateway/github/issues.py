"""GitHub's issues and pull requests."""

from typing import Any, Literal

from nexus_core.errors import Invalid
from nexus_core.gateway.github import api
from nexus_core.gateway.web import excerpts
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Text, Time
from nexus_core.store.records import given
from nexus_core.text import one_line

State = Literal["open", "closed", "all"]
_TITLE, _BODY = Text(256, required=True), Text(65_536)


def summary(item: Any) -> Result:
    merged = item.get("merged_at") or (item.get("pull_request") or {}).get("merged_at")
    state = "merged" if merged else "draft" if item.get("draft") and item["state"] == "open" else item["state"]
    branches = {"head": item["head"]["ref"], "base": item["base"]["ref"]} if "head" in item else {}
    return {
        "number": item["number"],
        "title": item["title"],
        "state": state,
        "author": api.login(item),
        "labels": [each if isinstance(each, str) else each["name"] for each in item.get("labels") or ()],
        "updated_at": item.get("updated_at") or "",
        "url": item["html_url"],
    } | branches


def line(item: Result) -> str:
    branches = f"{item['head']} → {item['base']}" if "head" in item else ""
    remarks = "; ".join(filter(None, [branches, ", ".join(item["labels"]), item["author"], item["updated_at"][:10]]))
    return f"#{item['number']} [{item['state']}] {one_line(item['title'], 300)} ({one_line(remarks, 300)})"


def _text(result: Result) -> str:
    origin = f"{result['repo']} on GitHub"
    if "items" in result:
        return excerpts.listing_text(result, origin, line)
    return excerpts.part_text(result, origin, line(result), result["url"])


def _remarks(github: api.Api, path: str, heading: str) -> list[str]:
    found, total = github.items(path, api.LIST_LIMIT)
    blocks = []
    for each in found:
        place = each.get("path") and f"{each['path']}:{each.get('line') or each.get('original_line') or ''}"
        day = (each.get("created_at") or each.get("submitted_at") or "")[:10]
        about = ", ".join(filter(None, [api.login(each), day, each.get("state"), place and place.rstrip(":")]))
        blocks.append(f"--- {heading}: {about}\n{each.get('body') or ''}".strip())
    return blocks + [f"--- Only the first {len(found):,} were read."] * (total != len(found))


def _thread(ctx: Context, item: Any, blocks: list[str], offset: int) -> Result:
    return summary(item) | excerpts.part(ctx, "\n\n".join(filter(None, blocks)), offset, excerpts.WHOLE)


@operation("github_issues", "read", "network", toolset="gateway", text=_text, atomic=False)
def issues(
    ctx: Context,
    *,
    repo: str = "",
    number: int | None = None,
    state: State = "open",
    labels: list[str] | None = None,
    since: str | None = None,
    sort: Literal["created", "updated", "comments"] = "created",
    direction: Literal["desc", "asc"] = "desc",
    limit: int = 30,
    offset: int = 0,
) -> Result:
    """List a GitHub repository's issues, or read one with its comments.

    Args:
        repo: owner/name, or a link to the issue. By default, this project's remote.
        since: Only those updated after this ISO date.
    """
    excerpts.check(offset, 1)
    number = api.linked_number(repo, "issues") if number is None else number
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        if number is None:
            moment = Time().clean("since", since)
            query = {"labels": ",".join(labels or ()), "since": moment and f"{moment[:19]}Z", "sort": sort}
            return {"repo": repo} | github.listing(
                f"/repos/{repo}/issues",
                summary,
                line,
                limit,
                offset,
                keep=lambda each: "pull_request" not in each,
                state=state,
                direction=direction,
                **query,
            )
        path = f"/repos/{repo}/issues/{api.number('number', number)}"
        item = github.get(path)
        comments = _remarks(github, f"{path}/comments", "Comment") if item.get("comments") != 0 else []
        return {"repo": repo} | _thread(ctx, item, [item.get("body"), *comments], offset)


@operation("github_pr", "read", "network", toolset="gateway", text=_text, atomic=False)
def pulls(
    ctx: Context,
    *,
    repo: str = "",
    number: int | None = None,
    diff: bool = False,
    state: State = "open",
    base: str = "",
    limit: int = 30,
    offset: int = 0,
) -> Result:
    """List a GitHub repository's pull requests, or read one with its files, reviews and comments, or its diff.

    Args:
        repo: owner/name, or a link to the pull request. By default, this project's remote.
        base: Only those into this branch.
    """
    excerpts.check(offset, 1)
    number = api.linked_number(repo, "pull") if number is None else number
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        if number is None:
            if diff:
                raise Invalid("diff needs number.", "Name one pull request.")
            path = f"/repos/{repo}/pulls"
            return {"repo": repo} | github.listing(path, summary, line, limit, offset, state=state, base=base)
        path = f"/repos/{repo}/pulls/{api.number('number', number)}"
        item = github.get(path)
        if diff:
            return {"repo": repo} | _thread(ctx, item, [github.raw(path, "application/vnd.github.diff").text], offset)
        files, total = github.items(f"{path}/files", api.LIST_LIMIT)
        changes = [f"{each['status']} {each['filename']} +{each['additions']} -{each['deletions']}" for each in files]
        blocks = [
            item.get("body"),
            "\n".join(["--- Files", *changes, *["and more"] * (total != len(files))]),
            *_remarks(github, f"{path}/reviews", "Review"),
            *_remarks(github, f"{path}/comments", "Review comment"),
            *_remarks(github, f"/repos/{repo}/issues/{number}/comments", "Comment"),
        ]
        return {"repo": repo} | _thread(ctx, item, blocks, offset)


def _saved(verb: str, repo: str, item: Any) -> Result:
    return summary(item) | {"repo": repo, "receipt": f"{verb} {repo}#{item['number']}: {item['html_url']}"}


@operation("github_save_issue", "write", "network", toolset="gateway", atomic=False)
def save_issue(
    ctx: Context,
    *,
    repo: str = "",
    number: int | None = None,
    title: str | None = None,
    body: str | None = None,
    labels: list[str] | None = None,
    state: Literal["open", "closed"] | None = None,
) -> Result:
    """Open an issue on GitHub or, with number, edit, close or reopen one. Others see it, and it cannot be undone."""
    if number is None or title is not None:
        title = _TITLE.clean("title", title or "")
    fields = given(title=title, body=body and _BODY.clean("body", body), labels=labels, state=state)
    if not fields or (number is None and state == "closed"):
        raise Invalid("There is nothing to save.", "Give title for a new issue, or number and what to change.")
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        if number is None:
            return _saved("Opened", repo, github.change("POST", f"/repos/{repo}/issues", fields))
        path = f"/repos/{repo}/issues/{api.number('number', number)}"
        return _saved("Updated", repo, github.change("PATCH", path, fields))


@operation("github_comment", "write", "network", toolset="gateway", atomic=False)
def comment(ctx: Context, *, number: int, body: str, repo: str = "") -> Result:
    """Comment on a GitHub issue or pull request. Others see it, and it cannot be undone."""
    fields = {"body": Text(_BODY.limit, required=True).clean("body", body)}
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        url = github.change("POST", f"/repos/{repo}/issues/{api.number('number', number)}/comments", fields)["html_url"]
        return {"repo": repo, "number": number, "url": url, "receipt": f"Commented on {repo}#{number}: {url}"}


@operation("github_create_pr", "write", "network", toolset="gateway", atomic=False)
def create_pull(
    ctx: Context, *, title: str, head: str = "", base: str = "", body: str = "", draft: bool = False, repo: str = ""
) -> Result:
    """Open a pull request on GitHub from a branch that is already pushed.

    Args:
        head: By default, the current branch.
        base: By default, the repository's main branch.
    """
    if not (head := head or ctx.place.branch):
        raise Invalid("head is needed, as no branch is checked out.", "Name the branch.")
    fields = {"title": _TITLE.clean("title", title), "body": _BODY.clean("body", body), "head": head, "draft": draft}
    with api.connected(ctx) as github:
        repo = github.repository(repo)
        fields["base"] = base or github.get(f"/repos/{repo}")["default_branch"]
        return _saved("Opened", repo, github.change("POST", f"/repos/{repo}/pulls", fields))
