"""GitHub's REST API: the token, errors, rate limits and paging."""

import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from nexus_core.errors import Conflict, Forbidden, Invalid, NexusError, NotFound, OverLimit, Unavailable
from nexus_core.gateway.web import addresses, excerpts
from nexus_core.masking import MASK
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Number, shown
from nexus_core.text import one_line

if TYPE_CHECKING:
    from nexus_core.gateway.web.client import Reply

JSON = "application/vnd.github+json"
LIST_LIMIT = 1_000
_PER_PAGE, _PAGES, _TRIES, _LONGEST_WAIT, _MEGABYTES = 100, 50, 3, 10, 100
_SET_TOKEN = "Set GITHUB_TOKEN where Nexus is started."

_resting: dict[tuple[str, str, str], float] = {}
"""When each address, token and kind of request may be used again. GitHub bans clients that do not wait."""


@contextmanager
def connected(ctx: Context) -> Iterator["Api"]:
    """Inside it, an answer of the wrong shape is GitHub's fault and is reported as that."""
    try:
        yield Api(ctx)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise Unavailable(
            f"GitHub's answer is not what its API describes ({one_line(repr(error), 100)}).", "Check github_url."
        ) from error


class Api:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._base = addresses.clean(ctx.settings.text("github_url", "https://api.github.com")).rstrip("/")
        self._rules = addresses.rules(ctx).trusting(self._base)
        self._token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        if not re.fullmatch(r"[!-~]*", self._token):
            raise Invalid("GITHUB_TOKEN has a space or another character that no token has.", "Copy it again.")

    def repository(self, repo: str) -> str:
        """`owner/name`, from that, a URL, or the project's own remote."""
        if not repo.strip():
            host, _, repo = self._ctx.place.remote.partition("/")
            if "github" not in host and host != addresses.endpoint(self._base)[0].removeprefix("api."):
                raise Invalid("repo is needed, as this project has no remote on GitHub.", "Give it as owner/name.")
        site = r"(?:\w+://[^/]+/|git@[^:]+:|(?i:github\.com)/)"
        found = re.fullmatch(rf"({site})?([\w-]+)/([\w.-]+?)(?:\.git)?(?(1)(?:[/?#].*)?|/?)", repo.strip(), re.ASCII)
        if not found or not found[3].strip("."):
            raise Invalid(f"repo cannot be {shown(repo)}.", "Give it as owner/name.")
        return f"{found[2]}/{found[3]}"

    def need_token(self, purpose: str) -> None:
        if not self._token:
            raise Forbidden(f"GitHub needs a token to {purpose}.", _SET_TOKEN)

    def get(self, path: str, **query: Any) -> Any:
        return json.loads(self.raw(path, JSON, **query).body)

    def raw(self, path: str, accept: str, **query: Any) -> "Reply":
        given = urlencode({name: value for name, value in query.items() if value})
        return self._send("GET", f"{self._base}{path}{'?' * bool(given)}{given}", accept)

    def change(self, method: str, path: str, body: Result) -> Any:
        self.need_token("change anything")
        return json.loads(self._send(method, self._base + path, JSON, body).body or "{}")

    def items(
        self, path: str, limit: int, offset: int = 0, *, keep: Callable[[Any], bool] | None = None, **query: Any
    ) -> tuple[list[Any], int | None]:
        """That part of a list, and the list's length if it is known."""
        Number(0, LIST_LIMIT).clean("limit", limit)
        Number(0, 10**9).clean("offset", offset)
        # What `keep` drops cannot be counted without reading it.
        skipped = 0 if keep else offset // _PER_PAGE * _PER_PAGE
        size = _PER_PAGE if keep or skipped else min(_PER_PAGE, offset + limit + 1)
        reply = self.raw(path, JSON, **query, per_page=size, page=skipped and skipped // size + 1)
        found, start = list[Any](), offset - skipped
        for _ in range(_PAGES):
            page, total = json.loads(reply.body), None
            if isinstance(page, dict):
                if page.get("incomplete_results"):
                    self._ctx.warnings.append("GitHub ran out of time, so there may be more results.")
                total = page["total_count"]
                page = next((page[key] for key in ("items", "workflow_runs", "workflows", "jobs") if key in page), None)
            found += filter(keep, page)
            if not reply.next_page:
                return found[start : start + limit], skipped + len(found) if found or not skipped else total or 0
            if len(found) >= start + limit:
                return found[start : start + limit], total
            if not reply.next_page.startswith(f"{self._base}/"):
                raise Unavailable("GitHub's next page is at another address.", "Check github_url.")
            reply = self._send("GET", reply.next_page, JSON)
        raise OverLimit(f"That would take more than {_PAGES} pages.", "Narrow it, or use github_search.")

    def listing(
        self,
        path: str,
        shape: Callable[[Any], Result],
        line: Callable[[Result], str],
        limit: int,
        offset: int,
        **options: Any,
    ) -> Result:
        found, total = self.items(path, limit, offset, **options)
        return excerpts.listing(self._ctx, [shape(each) for each in found], total, offset, line)

    def _send(self, method: str, url: str, accept: str, body: Result | None = None) -> "Reply":
        from nexus_core.gateway.web import client

        headers = {"Accept": accept, "X-GitHub-Api-Version": "2022-11-28"}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        path = url.removeprefix(self._base).partition("?")[0]
        kind = "code" if path == "/search/code" else "search" if path.startswith("/search/") else "core"
        key = self._base, self._token, kind
        for _ in range(_TRIES):
            self._wait(_resting.get(key, 0))
            reply = client.send(self._ctx, self._rules, method, url, headers=headers, json=body, megabytes=_MEGABYTES)
            if reply.status < 300:
                return reply
            said = self._message(reply)
            if (until := _limited_until(reply, said)) is None:
                raise self._failure(reply.status, said, path)
            _resting[key] = until
        raise self._over_limit(_resting[key])

    def _wait(self, until: float) -> None:
        if until - time.time() > self._ctx.time_left(_LONGEST_WAIT):
            raise self._over_limit(until)
        while time.time() < until:
            self._ctx.check()
            progress.tell("Waiting for GitHub's rate limit", 0, 0)
            time.sleep(0.05)

    def _over_limit(self, until: float) -> OverLimit:
        left = max(1, math.ceil(until - time.time()))
        wait = f"{left} s" if left < 120 else f"{math.ceil(left / 60)} min"
        more = "" if self._token else " With GITHUB_TOKEN set, the limit is higher."
        return OverLimit("GitHub's rate limit is used up.", f"Try again in {wait}.{more}")

    def _message(self, reply: "Reply") -> str:
        parts = []
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            answer = json.loads(reply.body)
            parts.append(answer["message"])
            for each in answer.get("errors", ()):
                parts.append(
                    each if isinstance(each, str) else each.get("message") or f"{each['field']} {each['code']}"
                )
        said = "; ".join(map(str, parts))
        return one_line(said.replace(self._token, MASK) if self._token else said, 400)

    def _failure(self, status: int, said: str, path: str) -> NexusError:
        message = f"GitHub answered {status} for {one_line(path)}{': ' * bool(said)}{said.rstrip('.')}."
        access = "Check that the token has access to it." if self._token else _SET_TOKEN
        kind, advice = {
            401: (Forbidden, "GITHUB_TOKEN is wrong or has expired. Set a new one." if self._token else _SET_TOKEN),
            403: (Forbidden, access),
            404: (NotFound, f"Check the name. A private repository looks the same without access. {access}"),
            409: (Conflict, "Look at its current state."),
            410: (NotFound, "It has expired, or is turned off."),
        }.get(status, (Invalid, "Correct the arguments.") if 400 <= status < 500 else (Unavailable, "Try again later."))
        return kind(message, advice)


def _limited_until(reply: "Reply", said: str) -> float | None:
    """A 403 is also how GitHub refuses access, which is None here."""
    wait, reset = reply.headers.get("retry-after", ""), reply.headers.get("x-ratelimit-reset", "")
    if reply.status not in (403, 429):
        return None
    if wait.isdecimal():
        return time.time() + int(wait)
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset), time.time() + 1)
    return time.time() + 60 if reply.status == 429 or "rate limit" in said.lower() else None


def linked(repo: str, pattern: str) -> re.Match[str] | None:
    """`repo` may be a link to something in a repository. The pattern is for the part after `owner/name/`."""
    return re.match(rf"(?:\w+://)?[^/]+/[^/]+/[^/]+/{pattern}", repo.strip())


def linked_number(repo: str, pattern: str) -> int | None:
    found = linked(repo, rf"{pattern}/(\d{{1,19}})\b")
    return int(found[1]) if found else None


def number(name: str, value: int) -> int:
    Number(1, 2**63).clean(name, value)
    return value


def login(item: Any) -> str:
    """A deleted account has none."""
    return (item.get("user") or {}).get("login", "ghost")
