"""The guarded client: one request and its redirects, within the address policy and the caps on size and time."""

from collections.abc import Mapping
from contextlib import aclosing
from typing import Any, NamedTuple

import httpx2
from w3lib.encoding import html_to_unicode

from nexus_core.errors import Forbidden, NexusError, NotFound, OverLimit, Unavailable
from nexus_core.gateway.web import addresses, loop
from nexus_core.gateway.web.transport import Guarded
from nexus_core.runtime.context import Context
from nexus_core.text import one_line
from nexus_core.version import __version__

REDIRECTS = 10
_HEADERS = {"User-Agent": f"nexus/{__version__}", "Accept-Encoding": "gzip, deflate"}
_CONNECT_SECONDS = 10


class Reply(NamedTuple):
    url: str
    """Where the redirects ended."""
    status: int
    headers: httpx2.Headers
    body: bytes
    next_page: str = ""
    """From the Link header."""

    @property
    def media_type(self) -> str:
        return one_line(self.headers.get("content-type", "").partition(";")[0].lower(), 100)

    @property
    def text(self) -> str:
        return html_to_unicode(self.headers.get("content-type"), self.body)[1]


def seconds(ctx: Context) -> float:
    return ctx.settings.number("web_timeout", 30, 0.1, 600)


def get(ctx: Context, url: str, *, accept: str = "*/*") -> Reply:
    """A successful answer from an address that a caller chose."""
    reply = send(ctx, addresses.rules(ctx), "GET", addresses.clean(url), headers={"Accept": accept})
    if reply.status < 300:
        return reply
    said = f"{addresses.endpoint(reply.url)[0]} answered {reply.status} {httpx2.codes.get_reason_phrase(reply.status)}"
    said = f"{said.strip()}."
    if reply.status in (404, 410):
        raise NotFound(said, "Check the address.")
    if reply.status == 429:
        wait = reply.headers.get("retry-after", "")
        raise OverLimit(said, f"Try again in {wait[:9]} s." if wait.isdecimal() else "Try again later.")
    if reply.status >= 500:
        raise Unavailable(said, "Try again later.")
    raise NexusError(said, "The page may need a login or a browser. Try browse.")


def send(
    ctx: Context,
    rules: addresses.Rules,
    method: str,
    url: str,
    *,
    headers: Mapping[str, str],
    json: Any = None,
    megabytes: float = 10,
) -> Reply:
    """Any answer. `Authorization` is dropped at a redirect to another origin. `megabytes` is the default cap."""
    limit = int(ctx.settings.number("web_max_mb", megabytes, 0.001, 1_000) * 2**20)
    host = addresses.endpoint(url)[0]

    async def exchange() -> Reply:
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        async with httpx2.AsyncClient(transport=Guarded(rules), headers=_HEADERS, timeout=timeout) as client:
            request = client.build_request(method, url, headers=headers, json=json)
            # The client's own following would read each redirect's body, whatever its size.
            for _ in range(REDIRECTS + 1):
                try:
                    response = await client.send(request, stream=True)
                except Forbidden as error:
                    lead = "" if request.url == url else f"{host} redirects to a refused address. "
                    raise Forbidden(lead + error.message, error.next_step) from None
                async with aclosing(response):
                    if not response.next_request or response.next_request.method != method:
                        final = str(request.url.copy_with(userinfo=b""))
                        body, more = await _read(response, limit), response.links.get("next", {}).get("url", "")
                        return Reply(final, response.status_code, response.headers, body, more)
                    request = response.next_request
        raise OverLimit(f"{host} redirects more than {REDIRECTS} times.", "Check the address, or try browse.")

    try:
        return loop.run(exchange(), f"Fetching {host}", seconds(ctx), ctx.check)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise Unavailable(
            f"{host} could not be read: {one_line(str(error) or type(error).__name__)}",
            "Check the address and the network. Behind a proxy, set web_proxy.",
        ) from None


async def _read(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > limit:
            raise OverLimit(f"The answer is larger than {limit / 2**20:.3g} MB.", "The user can raise web_max_mb.")
    return bytes(body)
