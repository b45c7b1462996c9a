"""The DBOS workflows that every job and flow runs in, and the watch over the jobs that this worker is running."""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import sqlalchemy as sa
from dbos import DBOS, PortableWorkflowError
from dbos import error as dbos_error

from nexus_core.automation.engine import orders, routines
from nexus_core.automation.engine.database import Database
from nexus_core.automation.engine.flow import Flow
from nexus_core.automation.engine.jobs import STREAM, new_id
from nexus_core.automation.engine.live_output import LiveOutput
from nexus_core.automation.engine.site import Site
from nexus_core.errors import NexusError
from nexus_core.masking import mask
from nexus_core.runtime import failures, progress
from nexus_core.runtime.operation import Result

T = TypeVar("T")
RESTARTS = 5
"""A job that takes its worker down with it is given up after so many."""


class _Running:
    def __init__(self) -> None:
        self.dropped = threading.Event()
        # DBOS finds the job that a write belongs to in context variables, and the watch is another thread.
        context = contextvars.copy_context()
        self.output = LiveOutput(lambda text: context.run(_write, text))


def _write(text: str) -> None:
    with suppress(dbos_error.DBOSBaseException):  # The job was cancelled, or is another worker's now.
        DBOS.write_stream(STREAM, text)


class Runner:
    def __init__(self, id: str, site: Site, db: Database, clones: Mapping[str, str], *, on_demand: bool) -> None:
        self.id, self.site, self.db, self.clones, self.on_demand = id, site, db, clones, on_demand
        self.queues: list[str] = []
        self.running: dict[str, _Running] = {}
        self.awaited: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()
        """By a child's id, what tells the flow that waits for it in this worker that it is ending."""
        self.leaving = False
        self._lock = threading.Lock()

        @DBOS.workflow(name="job", max_recovery_attempts=RESTARTS)
        def job(order: orders.Order) -> Result:
            with _portable(), self._announced():
                return self.step(
                    DBOS.workflow_id or "", order, routines.find(order["routine"]).function, order["arguments"]
                )

        @DBOS.workflow(name="flow", max_recovery_attempts=10_000)
        def flow(order: orders.Order) -> Result:
            with _portable(), self._announced():
                routine = routines.find(order["routine"])
                return orders.storable(
                    routine.function(Flow(self, DBOS.workflow_id or "", order), **order["arguments"])
                )

        @DBOS.workflow(name="tick")
        def tick(due: str, schedule: dict[str, Any]) -> None:
            order, name = schedule["order"], schedule["name"]
            with suppress(dbos_error.DBOSQueueDeduplicatedError):
                options = orders.options(db, order, routines.find(order["routine"]), new_id(), schedule["where"], 0)
                options["attributes"]["schedule"] = name
                # A tick is skipped while the job of the one before is unfinished.
                options["deduplication_id"] = name
                DBOS.enqueue_workflow_with_options(options, order)

    @contextmanager
    def _announced(self) -> Iterator[None]:
        try:
            yield
        finally:
            if ending := self.awaited.get(DBOS.workflow_id or ""):
                ending.set()

    def step(self, id: str, order: orders.Order, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
        try:
            return DBOS.run_step({"name": "step"}, self._run, id, order, function, arguments)
        except PortableWorkflowError as error:
            data: Any = error.data or {}
            failed = routines.Failed(error.message, data.get("next_step", ""), data.get("result"))
            failed.code = str(error.code or failed.code)
            raise failed from None

    def _run(self, id: str, order: orders.Order, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
        running = _Running()
        with self._lock:
            if earlier := self.running.get(id):
                earlier.dropped.set()
            self.running[id] = running
        try:
            with _portable(), orders.context(order, self.site, self.clones, on_demand=self.on_demand) as ctx:
                ctx.cancelled = lambda: self.leaving or running.dropped.is_set()
                ctx.check()
                with progress.streaming(running.output.add):
                    return orders.storable(function(ctx, **arguments))
        finally:
            running.output.flush(last=True)
            with self._lock:
                if self.running.get(id) is running:
                    del self.running[id]
            # An interrupted job has no outcome to record. The next worker runs it again, unless it was cancelled.
            if self.leaving:
                threading.Event().wait()
            if running.dropped.is_set():
                raise dbos_error.DBOSWorkflowCancelledError(id)

    def watch(self) -> None:
        """Pass on output, and end the jobs that are no longer this worker's. DBOS itself never interrupts a step."""
        if not (running := dict(self.running)):
            return
        sql = """SELECT workflow_uuid AS id FROM {schema}workflow_status
            WHERE workflow_uuid IN :ids AND status = 'PENDING' AND executor_id = :me"""
        ours = {row["id"] for row in self.db.rows(sql, ids=list(running), me=self.id)}
        for id, job in running.items():
            if id not in ours:
                job.dropped.set()
            job.output.flush()

    def wake(self, queue: str) -> None:
        if queue in self.queues:
            DBOS.wake_queue(queue)

    def patiently(self, read: Callable[[], T]) -> T:
        """A database that is restarting must not fail a flow. DBOS's own calls wait for it too."""
        while True:
            try:
                return read()
            except sa.exc.OperationalError:
                time.sleep(1)


@contextmanager
def _portable() -> Iterator[None]:
    """Errors in the one form that DBOS stores as JSON and gives back unchanged."""
    try:
        yield
    except Exception as raised:  # noqa: BLE001
        error = raised if isinstance(raised, NexusError) else failures.record("job", raised)
        data = orders.storable(routines.error_data(error))
        message = mask(error.message).encode(errors="replace").decode()
        raise PortableWorkflowError(message, "NexusError", error.code, data) from None
