"""HTTP under the address policy. A name is resolved once, and the connection goes to what was checked."""

import httpx2

from nexus_core.errors import Invalid, NotFound
from nexus_core.gateway.web import addresses

_TRIED = 4


class Guarded(httpx2.AsyncHTTPTransport):
    def __init__(self, rules: addresses.Rules) -> None:
        # Connections are pooled by address here, so a kept one could serve a name that its certificate does not.
        limits = httpx2.Limits(max_keepalive_connections=0)
        try:
            super().__init__(limits=limits, proxy=rules.proxy or None)
        except (ValueError, ImportError, httpx2.InvalidURL):
            raise Invalid("The setting web_proxy is unusable.", "Use an address such as http://proxy:3128.") from None
        self._rules = rules

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host, port = addresses.endpoint(addresses.clean(str(request.url)))
        try:
            found = await self._rules.admit(host, port)
        except NotFound:
            if not self._rules.proxy:  # Behind one, outside names often resolve only there.
                raise
        if self._rules.proxy:
            return await super().handle_async_request(request)
        *others, last = sorted(found, key=lambda address: ":" in address)[:_TRIED]
        for address in others:
            try:
                return await self._send(request, host, address)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await self._send(request, host, last)

    async def _send(self, request: httpx2.Request, host: str, address: str) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await super().handle_async_request(pinned)
