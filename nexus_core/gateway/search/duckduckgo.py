"""Search that needs no key: ddgs reads DuckDuckGo's HTML page."""

import os
from typing import Any

from nexus_core.errors import OverLimit, Unavailable
from nexus_core.gateway.keys import wire
from nexus_core.gateway.keys.usage import Call
from nexus_core.gateway.search.brave import hit
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import one_line

_SECONDS = 20
_TURNED_AWAY = (202, 403, 429)
"""202 comes with a puzzle for humans."""
_OR_A_KEY = "Try again in a minute, or have the user add a key with `nexus keys add`."


def search(ctx: Context, call: Call, query: str, count: int, offset: int) -> Result:
    """`DDGS.text` is not used: it asks other engines too, and reports a refusal as having found nothing."""
    from ddgs.engines.duckduckgo import Duckduckgo
    from ddgs.exceptions import DDGSException

    class Engine(Duckduckgo):
        search_url = call.config["duckduckgo_url"]

        def request(self, *arguments: Any, **options: Any) -> str:
            reply = self.http_client.request(*arguments, **options)
            if reply.status_code in _TURNED_AWAY:
                raise OverLimit(f"DuckDuckGo turned the search away (HTTP {reply.status_code}).", _OR_A_KEY)
            if reply.status_code != 200:
                raise Unavailable(f"DuckDuckGo answered HTTP {reply.status_code}.", _OR_A_KEY)
            return reply.text.strip()

    def ask() -> list[Any]:
        return Engine(os.environ.get("DDGS_PROXY"), _SECONDS).search(query, page=offset + 1) or []

    try:
        found = wire.finish(ctx, wire.begin(ask), "Asking DuckDuckGo")
    except DDGSException as error:
        raise Unavailable(f"DuckDuckGo cannot be reached ({one_line(str(error))}).", _OR_A_KEY) from None
    call.providers.add("duckduckgo")
    return {"items": [hit(each.title, each.href, each.body) for each in found if each.href][:count]}
