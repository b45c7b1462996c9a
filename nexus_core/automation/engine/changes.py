"""Telling cheaply whether jobs, schedules or workers have changed, for whoever shows them live."""

import os
import time

from nexus_core.automation.engine.site import Site
from nexus_core.errors import NexusError

_SHARED_EVERY, _AFTER_FAILURE = 0.7, 15.0
# Each part is answered by an index or a small table, so the time does not grow with the finished jobs.
_SIGNS = """SELECT workflow_uuid AS name, status || coalesce(queue_name, '') AS state FROM {schema}workflow_status
    WHERE status IN ('ENQUEUED', 'PENDING')
    UNION ALL SELECT workflow_uuid, status FROM {schema}workflow_status WHERE status = 'DELAYED'
    UNION ALL SELECT schedule_name, schedule FROM {schema}workflow_schedules
    UNION ALL SELECT id, site FROM {schema}nexus_workers
    UNION ALL SELECT workflow_uuid, status FROM
        (SELECT workflow_uuid, status FROM {schema}workflow_status ORDER BY created_at DESC LIMIT 20) newest"""


class Watch:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._files: object = None
        self._due, self._again = 0.0, False

    def is_worth_asking(self) -> bool:
        """This never waits. A heartbeat also makes it true, so `revision` has the last word."""
        if time.monotonic() < self._due or not self._site.is_used:
            return False
        if self._site.shared:
            self._due = time.monotonic() + _SHARED_EVERY
            return True
        before, self._files = self._files, [_stamp(f"{self._site.file}{ending}") for ending in ("", "-wal")]
        # SQLite writes a commit to the file a moment before readers see it, so a change earns two looks.
        again, self._again = self._again, before != self._files
        return again or self._again

    def revision(self) -> object:
        """Differs after a job has been added or has changed state. Output does not count."""
        if not self._site.is_used:
            return []
        from nexus_core.automation.engine import database

        try:
            with database.opened(self._site) as db:
                return sorted(tuple(row.values()) for row in db.rows(_SIGNS))
        except NexusError as error:
            self._due = time.monotonic() + _AFTER_FAILURE
            return error.message


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size
