"""Several operations as one change, which succeeds, fails and is undone as a whole."""

from collections.abc import Callable, Sequence

from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import KINDS, Record
from nexus_core.text import count


def together(ctx: Context, verb: str, records: Sequence[Record], apply: Callable[[Context, Record], Result]) -> Result:
    """Apply an operation to each record. The log words several as, for example, "Deleted 3 tasks"."""
    with ctx.records.change("bulk") as event:
        results = [apply(ctx, record) for record in records]
        if len(records) > 1 and event.edits:
            named = ", ".join(record["ref"] for record in records[:8]) + ", …" * (len(records) > 8)
            event.describe(f"{verb} {_counted(records)} ({named})", results[0])
    return results[0] | {"receipt": event.receipt(results[0])}


def _counted(records: Sequence[Record]) -> str:
    kind, *others = {record["kind"] for record in records}
    return count(len(records), "record" if others else kind, KINDS[kind].table if kind in KINDS and not others else "")
