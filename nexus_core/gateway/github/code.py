"""Searching GitHub, and reading a repository's files."""

import base64
from typing import Any, Literal
from urllib.parse import quote, unquote

from nexus_core.errors import Invalid
from nexus_core.gateway.github import api, issues
from nexus_core.gateway.web import excerpts
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import shown
from nexus_core.store.records import check_window
from nexus_core.text import one_line

Kind = Literal["repositories", "issues", "prs", "code"]
_RESULTS = _ENTRIES = 1_000


def _hit(item: Any) -> Result:
    if "number" in item:
        return issues.summary(item)
    if "path" in item:
        return {"repo": item["repository"]["full_name"], "path": item["path"], "url": item["html_url"]}
    return {
        "repo": item["full_name"],
        "description": item.get("description") or "",
        "stars": item.get("stargazers_count", 0),
        "url": item["html_url"],
    }


def _hit_line(item: Result) -> str:
    if "number" in item:
        return f"{issues.line(item)} {item['url']}"
    if "path" in item:
        return one_line(f"{item['repo']}: {item['path']}", 600)
    return one_line(f"{item['repo']} ({item['stars']:,} stars) {item['description']}", 400)


def _hits_text(result: Result) -> str:
    return excerpts.listing_text(result, "GitHub", _hit_line)


@operation("github_search", "read", "network", toolset="gateway", text=_hits_text, atomic=False)
def search(
    ctx: Context, *, query: str, type: Kind = "repositories", repo: str = "", limit: int = 20, offset: int = 0
) -> Result:
    """Search GitHub for repositories, issues, pull requests or code.

    Args:
        query: Words, and qualifiers such as language:python.
        repo: Only in this owner/name.
    """
    check_window(limit, offset)
    if not query.strip() or len(query) > 2_000:
        raise Invalid("query is empty or too long.", "Use up to 256 characters, besides qualifiers.")
    if offset >= _RESULTS:
        raise Invalid(f"GitHub gives only the first {_RESULTS:,} results.", "Narrow the query.")
    with api.connected(ctx) as github:
        words = [query.strip(), *([f"repo:{github.repository(repo)}"] if repo else [])]
        is_issue = type in ("issues", "prs")
        if is_issue and not {"is:issue", "is:pr", "is:pull-request", "type:issue", "type:pr"} & {*query.split()}:
            words.append("is:issue" if type == "issues" else "is:pr")
        if type == "code":
            github.need_token("search code")
        path = f"/search/{'issues' if is_issue else type}"
        page = github.listing(path, _hit, _hit_line, min(limit, _RESULTS - offset), offset, q=" ".join(words))
        return page | {"next_offset": None} if page["next_offset"] == _RESULTS else page


def _entry_line(item: Result) -> str:
    detail = {"dir": "/", "file": f" ({item['size']:,} bytes)"}.get(item["type"], f" ({item['type']})")
    return one_line(item["path"], 1_000) + detail


def _content_text(result: Result) -> str:
    origin = f"{result['repo']}/{result['path']} on GitHub"
    if "items" in result:
        return excerpts.listing_text(result, origin, _entry_line)
    return excerpts.part_text(result, origin)


@operation("github_content", "read", "network", toolset="gateway", text=_content_text, atomic=False)
def content(
    ctx: Context, *, repo: str = "", path: str = "", ref: str = "", offset: int = 0, max_chars: int = excerpts.CHARS
) -> Result:
    """Read a file, or list a folder, in a GitHub repository.

    Args:
        repo: owner/name, or a link to the file. By default, this project's remote.
        ref: A branch, tag or commit.
    """
    excerpts.check(offset, max_chars)
    if not path and (link := api.linked(repo, r"(?:blob|tree)/([^/?#]+)([^?#]*)")):
        # A branch may have slashes in its name, and only `ref` can tell where it ends.
        whole, ref = unquote(link[1] + link[2]), ref or unquote(link[1])
        path = whole.removeprefix(ref) if f"{whole}/".startswith(f"{ref}/") else unquote(link[2])
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise Invalid(f"path cannot be {shown(path)}.", "Give it from the repository's root.")
    with api.connected(ctx) as github:
        about = {"repo": github.repository(repo), "path": "/".join(parts)}
        route = f"/repos/{about['repo']}/contents/{quote(about['path'])}".rstrip("/")
        item = github.get(route, ref=ref)
        if isinstance(item, list):
            if len(item) >= _ENTRIES:
                ctx.warnings.append(f"GitHub lists only the first {_ENTRIES:,} entries of a folder.")
            entries = [{name: each[name] for name in ("path", "type", "size")} for each in item[offset:]]
            return about | excerpts.listing(ctx, entries, len(item), offset, _entry_line)
        if item["type"] != "file":
            data = f"A {item['type']} that leads to {item.get('target') or item.get('submodule_git_url')}".encode()
        elif item.get("encoding") == "base64":
            data = base64.b64decode(item["content"])
        else:  # Past 1 MB, the content has to be asked for by itself.
            data = github.raw(route, "application/vnd.github.raw", ref=ref).body
        if b"\0" in data[:8_000]:
            raise Invalid(f"{shown(path)} is a binary file of {len(data):,} bytes.", "Name a text file.")
        text = data.decode("utf-8-sig", errors="replace")
        return about | {"sha": item["sha"], "size": item["size"]} | excerpts.part(ctx, text, offset, max_chars)
