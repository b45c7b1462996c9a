"""One request to the admin API, and the shapes that its replies share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from nexus_core.errors import Invalid, NexusError
from nexus_core.gateway.access.rates import Rates
from nexus_core.runtime import arguments
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Operation, Result
from nexus_core.store.fields import Choice, shown

OK = {"ok": True}
PAGE, LARGEST_PAGE = 50, 200


class Gone(NexusError):
    code = "gone"


class Ask(NamedTuple):
    ctx: Context
    id: str
    query: dict[str, str]
    body: dict[str, Any]
    rates: Rates

    def call(self, operation: Operation[...], **given: Any) -> Result:
        """With the checks that any JSON gets, but no line in the call history: the audit log is this API's record."""
        return operation(self.ctx, **arguments.validate(operation, given))

    def dates(self) -> dict[str, str | None]:
        """A last day with no time is included whole."""
        since, until = self.query.get("dateFrom", ""), self.query.get("dateTo", "")
        since, until = since + "T00:00:00Z" * (len(since) == 10), until + "T23:59:59.999Z" * (len(until) == 10)
        return {"since": since or None, "until": until or None}

    def paged(self, operation: Operation[...], row: Callable[[Result], Result], **filters: Any) -> Result:
        page, limit = self._whole("page", 1), min(self._whole("limit", PAGE), LARGEST_PAGE)
        oldest_first = Choice("desc", "asc").clean("order", self.query.get("order") or "desc") == "asc"
        window = {"limit": limit, "offset": (page - 1) * limit, "oldest_first": oldest_first}
        found = self.call(operation, **filters, **self.dates(), **window)
        pages = {"totalItems": found["total"], "totalPages": math.ceil(found["total"] / limit)}
        return {
            "logs": [row(item) for item in found["items"]],
            "pagination": pages | {"currentPage": page, "limit": limit},
        }

    def _whole(self, name: str, default: int) -> int:
        text = self.query.get(name) or str(default)
        if not (text.isdecimal() and len(text) < 7 and int(text)):
            raise Invalid(f"{name} cannot be {shown(text)}.", "Use a whole number from 1.")
        return int(text)


View = Callable[[Ask], Any]


def picked(record: Result, **names: str) -> Result:
    """`picked(token, createdAt="created_at")`."""
    return {theirs: record[ours] for theirs, ours in names.items()}


def renamed(record: Result, **names: str) -> Result:
    """The same with its `id`, which is text, as in mcp-nexus."""
    return {"id": str(record["id"])} | picked(record, **names)
