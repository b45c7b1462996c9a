"""The OSV database of known vulnerabilities: https://google.github.io/osv.dev/api/"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from nexus_core.errors import Unavailable
from nexus_core.masking import mask
from nexus_core.text import one_line

URL = "https://api.osv.dev"
BATCH = 1_000
_PAGE_LIMIT = 50
_AT_ONCE = 8

Package = tuple[str, str, str]
"""Its ecosystem, name and version."""


class Osv:
    """For use in `with`. `check` is called between requests, and raising from it ends the work."""

    def __init__(self, url: str, *, timeout: float, check: Callable[[], None]) -> None:
        import httpx2

        self._url, self._check = url.rstrip("/"), check
        self._client = httpx2.Client(timeout=timeout)

    def __enter__(self) -> "Osv":
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def affecting(self, packages: Sequence[Package]) -> dict[Package, list[str]]:
        """The ids of the advisories for each of at most `BATCH` packages."""
        found: dict[Package, list[str]] = {package: [] for package in packages}
        pending: dict[Package, dict[str, str]] = {package: {} for package in packages}
        for _ in range(_PAGE_LIMIT):
            self._check()
            queries = [
                {"package": {"ecosystem": system, "name": name}, "version": version} | page
                for (system, name, version), page in pending.items()
            ]
            reply, asked, pending = self._ask("POST", "/v1/querybatch", json={"queries": queries}), pending, {}
            try:
                for package, result in zip(asked, reply["results"], strict=True):
                    found[package] += [str(each["id"]) for each in result.get("vulns") or ()]
                    if token := result.get("next_page_token"):
                        pending[package] = {"page_token": token}
            except (LookupError, TypeError, ValueError, AttributeError):
                raise self._failure("gave an answer that does not match the question") from None
            if not pending:
                return found
        raise self._failure(f"gave more than {_PAGE_LIMIT} pages")

    def advisories(self, ids: Sequence[str]) -> Iterator[dict[str, Any]]:
        """In order. After one fails the rest have only their `id`, so that a dead server is not waited for again."""
        failed = False

        def fetch(id: str) -> dict[str, Any]:
            nonlocal failed
            try:
                return ({} if failed else self._ask("GET", f"/v1/vulns/{quote(id, safe='')}")) | {"id": id}
            except Unavailable:
                failed = True
                return {"id": id}

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                for advisory in pool.map(fetch, ids):
                    self._check()
                    yield advisory
            finally:
                failed = True

    def _ask(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        import httpx2

        try:
            reply = self._client.request(method, self._url + path, **options)
            if not reply.is_success:
                raise self._failure(f"answered {reply.status_code}: {reply.text[:200]}")
            answer = reply.json()
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._failure(f"could not be reached: {str(error) or type(error).__name__}") from error
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise self._failure("did not answer with a JSON object")
        return answer

    def _failure(self, what: str) -> Unavailable:
        return Unavailable(one_line(mask(f"OSV at {self._url} {what}"), 400) + ".", "Try again, or check osv_url.")
