"""What a flow can do. Each call is recorded, and gives the same answer when the flow is replayed after a crash."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dbos import DBOS

from nexus_core.automation.engine import orders, routines, views
from nexus_core.automation.engine.database import UNFINISHED
from nexus_core.automation.engine.site import CALLERS
from nexus_core.automation.engine.views import Job
from nexus_core.errors import NexusError

if TYPE_CHECKING:
    from nexus_core.automation.engine.runner import Runner


class Flow:
    def __init__(self, runner: "Runner", id: str, order: orders.Order) -> None:
        self._runner, self.id, self._order = runner, id, order

    def start(
        self,
        key: str,
        routine: routines.Routine,
        arguments: Mapping[str, Any],
        *,
        title: str,
        where: orders.Where = "here",
        delay: float = 0,
    ) -> str:
        """Queue a child with this flow's rights, and return its id. Cancelling the flow cancels it.

        Args:
            key: Unique in this flow: lower-case letters, digits, `_`, `-` and `.`.
        """
        order, id = orders.write(self._order, routine, arguments, title), f"{self.id}.{key}"
        options = orders.options(self._runner.db, order, routine, id, where, delay)
        DBOS.enqueue_workflow_with_options(options, order)
        self._runner.wake(options["queue_name"])
        return id

    def ask(self, key: str, arguments: Mapping[str, Any], *, title: str) -> str:
        """Start a child that is `waiting` until `jobs.answer`. No worker has to stay up meanwhile. No dots in `key`."""
        order, id = orders.write(self._order, _answer, arguments, title), f"{self.id}.{key}"
        options = orders.options(self._runner.db, order, _answer, id, "here", 0)
        options["queue_name"] = CALLERS
        DBOS.enqueue_workflow_with_options(options, order)
        return id

    def first(self, ids: Sequence[str], seconds: float | None = None) -> Job | None:
        """One of these children that has ended, with its `status`, `result` and `error`; or None after `seconds`."""
        return DBOS.run_step({"name": "first"}, self._first, list(ids), seconds)

    def wait(self, id: str) -> Job:
        ended = self.first([id])
        assert ended
        return ended

    def step(self, function: Callable[..., Any], **arguments: Any) -> Any:
        """Call `function(ctx, **arguments)` in this worker, for short work. It is not repeated once it has returned.

        A `NexusError` that it raises comes out as a plain one with the same `code`.
        """
        return self._runner.step(self.id, self._order, function, arguments)

    def now(self) -> float:
        """Seconds since the epoch."""
        return DBOS.run_step({"name": "now"}, lambda: time.time())

    def sleep(self, seconds: float) -> None:
        """The time to wake is recorded, so a restart does not begin the wait again."""
        DBOS.sleep(seconds)

    def cancel(self, id: str) -> None:
        DBOS.cancel_workflow(id, cancel_children=True)

    def label(self, **labels: Any) -> None:
        """Add small fields to how this flow is listed, such as how far it has come."""
        DBOS.update_workflow_attributes(self.id, orders.storable(labels), merge=True)

    def _first(self, ids: list[str], seconds: float | None) -> Job | None:
        began, db, ending, pause = time.monotonic(), self._runner.db, threading.Event(), 0.02
        self._runner.awaited.update(dict.fromkeys(ids, ending))
        sql = """SELECT workflow_uuid AS id FROM {schema}workflow_status
            WHERE workflow_uuid IN :ids AND status NOT IN :unfinished ORDER BY completed_at LIMIT 1"""
        while not (rows := self._runner.patiently(lambda: db.rows(sql, ids=[*ids, self.id], unfinished=UNFINISHED))):
            if seconds is not None and time.monotonic() - began >= seconds:
                return None
            if ending.wait(pause):
                # DBOS records the outcome a moment after the child has returned.
                ending.clear()
                time.sleep(pause := 0.002)
            pause = min(2 * pause, 0.02 + (time.monotonic() - began) / 20, 0.5)
        # If it is this flow that has ended, DBOS refuses to record the step, and so unwinds it.
        (found,) = DBOS.list_workflows(workflow_ids=[rows[0]["id"]], load_input=False)
        if len(ids) > 1:
            self._runner.wake(found.queue_name or "")
        return views.job(found, full=False) | views.outcome(found)


@routines.flow("answer")
def _answer(flow: Flow, **_: Any) -> dict[str, Any]:
    message = DBOS.recv(timeout_seconds=60) or {"error": "The answer was lost."}
    if message.get("error"):
        raise NexusError(message["error"], "")
    return message
