"""A worker: the only kind of process that launches DBOS. Run as a module, it is the one that starts on demand."""

import json
import os
import platform
import secrets
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from filelock import FileLock

from nexus_core import clock
from nexus_core.automation import upkeep
from nexus_core.automation.engine import crew, orders
from nexus_core.automation.engine.site import Site, queue, queues, repository_place
from nexus_core.runtime import failures
from nexus_core.runtime.context import Context
from nexus_core.version import __version__

if TYPE_CHECKING:
    from nexus_core.automation.engine.database import Database

SLOTS = 8
POLL = 0.2
"""Seconds between looks at a queue, and at whether running jobs were cancelled."""
_BEAT = 1.0
_TIME_TO_END_JOBS = 5


class Worker:
    """Its id is never used again, so two processes cannot share one, and recovery is always that of a dead worker.

    Args:
        folders: Clones whose jobs it takes from other homes.
        slots: Jobs that it runs at once from each queue. DBOS keeps this with the queue, for all of its workers.
    """

    def __init__(self, ctx: Context, folders: list[str], slots: int | None = None, *, on_demand: bool = False) -> None:
        self.id, self.site, self.on_demand = secrets.token_hex(4), Site(ctx), on_demand
        self.clones = orders.clones(folders) if self.site.shared else {}
        self._slots, self._slots_given = slots or int(ctx.settings.number("job_slots", SLOTS, 1, 256)), bool(slots)
        self._lease = ctx.settings.number("worker_lease_seconds", 30, 3, 3_600)
        self._idle = ctx.settings.number("worker_idle_seconds", 30, 0, 86_400)
        self._lock = FileLock(self.site.locks / f"{self.id}.lock", thread_local=False)
        self._signalled = False
        self._beat_at = self._in_touch_since = 0.0

    def serve(self, on_ready: Callable[[], None] = lambda: None) -> NoReturn:
        """Work until stopped. It ends the process, since the threads of waiting flows cannot be ended."""
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
                signal.signal(getattr(signal, name), lambda *_: setattr(self, "_signalled", True))
        with self.site.lock("gate"):
            if self.on_demand and crew.local(self.site):
                sys.exit(0)
            self.site.locks.mkdir(exist_ok=True)
            self._lock.acquire()
        from nexus_core.automation.engine import database

        with database.opened(self.site) as db:
            self._launch(db)
        on_ready()
        # A lost database blocks DBOS's calls until it is back, and the worker must still be able to stop.
        for duty, interval in ((self.runner.watch, POLL), (self._beat, _BEAT), (self._recover, _BEAT)):
            threading.Thread(target=_repeat, args=(duty, interval), daemon=True).start()
        threading.Thread(target=_repeat, args=(self._keep_up, upkeep.INTERVAL, upkeep.SETTLE), daemon=True).start()
        if self.on_demand:
            self._needed_at = time.monotonic()
            threading.Thread(target=_repeat, args=(self._leave_if_idle, _BEAT), daemon=True).start()
        while not (self._signalled or (self.site.locks / f"{self.id}.stop").exists()) and self.site.locks.exists():
            time.sleep(POLL / 2)
        self._leave()

    def _launch(self, db: "Database") -> None:
        from dbos import DBOS, DBOSPortableJSONSerializer

        from nexus_core.automation.engine.database import APPLICATION, VERSION
        from nexus_core.automation.engine.runner import Runner

        self.db = db
        places = [self.site.place, *map(repository_place, self.clones)]
        self._details = {
            "host": platform.node(),
            "pid": os.getpid(),
            "version": __version__,
            "started_at": clock.stamp(clock.system_clock()),
            "on_demand": self.on_demand,
            "lease": self._lease,
            "places": places,
            "repositories": list(self.clones),
        }
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": db.url,
                "application_version": VERSION,
                "executor_id": self.id,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "ERROR",
                "sys_db_pool_size": 8,
                "scheduler_polling_interval_sec": 1,
            }
        )
        self.runner = Runner(self.id, self.site, db, self.clones, on_demand=self.on_demand)
        for place in places:
            is_ours = self._slots_given or place == self.site.place
            db.client.register_queue(
                queue(place, flow=False),
                worker_concurrency=self._slots,
                polling_interval_sec=POLL,
                on_conflict="always_update" if is_ours else "never_update",
            )
            db.client.register_queue(queue(place, flow=True), polling_interval_sec=POLL, on_conflict="always_update")
            self.runner.queues += queues(place)
        DBOS.listen_queues(self.runner.queues)
        self._beat()
        DBOS.launch()

    def _beat(self) -> None:
        self.db.rows(
            """INSERT INTO {schema}nexus_workers (id, site, details, seen_at) VALUES (:id, :site, :details, {now})
            ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at""",
            id=self.id,
            site=self.site.id,
            details=json.dumps(self._details),
        )
        now = time.time()
        if not 0 <= now - self._beat_at < self._lease:
            self._in_touch_since = now
        self._beat_at = now

    def _recover(self) -> None:
        from dbos import DBOS

        # In this order, since a worker registers before it takes a job.
        busy = self.db.rows("SELECT DISTINCT executor_id AS id FROM {schema}workflow_status WHERE status = 'PENDING'")
        known = {row["id"] for row in (*busy, *crew.registered(self.db)) if row["id"]}
        spared = {self.id, *(worker["id"] for worker in crew.alive(self.db, self.site))}
        if self._beat_at - self._in_touch_since < self._lease / 3 or time.time() - self._beat_at > self._lease:
            # After an outage of the database every heartbeat is old, so the others get time to be heard from.
            spared |= {worker["id"] for worker in crew.registered(self.db) if worker["site"] != self.site.id}
        if dead := sorted(known - spared):
            DBOS.recover_workflows(dead)
            self.db.rows("DELETE FROM {schema}nexus_workers WHERE id IN :dead", dead=dead)

    def _keep_up(self) -> None:
        with Context() as ctx:
            upkeep.run_due(ctx)

    def _leave_if_idle(self) -> None:
        if self.runner.running or crew.is_needed(self.db, self.site):
            self._needed_at = time.monotonic()
        elif time.monotonic() - self._needed_at >= self._idle:
            with self.site.lock("gate"):
                if not crew.is_needed(self.db, self.site):
                    self._leave()

    def _leave(self) -> NoReturn:
        self.runner.leaving = True
        deadline = time.monotonic() + _TIME_TO_END_JOBS
        while self.runner.running and time.monotonic() < deadline:
            time.sleep(0.02)
        # Without its row, other homes take over at once and need not wait for the lease.
        sql = "DELETE FROM {schema}nexus_workers WHERE id = :id"
        farewell = threading.Thread(target=lambda: self.db.rows(sql, id=self.id), daemon=True)
        farewell.start()
        farewell.join(2)
        self._lock.release()
        os._exit(0)


def _repeat(duty: Callable[[], object], interval: float, after: float = 0) -> None:
    time.sleep(after)
    failing = False
    while True:
        try:
            duty()
            failing = False
        except Exception as error:  # noqa: BLE001
            if not failing:
                failures.record("worker", error)
            failing = True
        time.sleep(interval)


if __name__ == "__main__":
    Worker(Context(), [], on_demand=True).serve()
