"""Which workers are alive, and starting one when a home needs it.

A worker holds a file lock for as long as it lives, so its own home knows of its death at once and never mistakes a
sleeping laptop for one. Other homes go by its heartbeat.
"""

import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from nexus_core.adapters import installation
from nexus_core.automation.engine import keeper
from nexus_core.automation.engine.site import CALLERS, Site, queues
from nexus_core.errors import Unavailable
from nexus_core.runtime import inherited

if TYPE_CHECKING:
    from nexus_core.automation.engine.database import Database

_START_WAIT = 60
_OF_ONE_CALLER = ("WORKSPACE_DIR", inherited.VARIABLE)
"""These travel with each job, and must not apply to other callers' jobs."""
_MATTERS = re.compile(
    r"NEXUS_(?!HOME|DATA_DIR|TOOLSETS|CALLER_RIGHTS|WORKER_INDEX|TEST_)\w+|\w+_(API_KEY|BASE_URL)|GITHUB_TOKEN"
)


def local(site: Site) -> list[str]:
    """The ids of this home's living workers. Hold the `gate` lock, as trying a lock takes it for a moment."""
    living = []
    for path in site.locks.glob("*.lock"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            living.append(path.stem)
        else:
            with suppress(OSError):
                path.unlink()
    return living


def living(site: Site) -> list[str]:
    with site.lock("gate"):
        return local(site)


def registered(db: "Database") -> list[dict[str, Any]]:
    rows = db.rows("SELECT id, site, details, {now} - seen_at AS silence FROM {schema}nexus_workers ORDER BY id")
    return [
        json.loads(row["details"]) | {"id": row["id"], "site": row["site"], "silent_seconds": row["silence"] / 1000}
        for row in rows
    ]


def alive(db: "Database", site: Site | None = None) -> list[dict[str, Any]]:
    """Without `site`, all are judged by their heartbeats."""
    workers = registered(db)
    ours = living(site) if site else []
    return [
        worker
        for worker in workers
        if (worker["id"] in ours if site and worker["site"] == site.id else worker["silent_seconds"] < worker["lease"])
    ]


def unfinished(db: "Database") -> list[dict[str, Any]]:
    """Each such job's `queue`, DBOS `status` and `family`, which is the id of the job at its top."""
    # Spelt out, these match the partial indexes, so the time does not grow with the finished jobs.
    selects = (
        f"SELECT workflow_uuid AS id, queue_name AS queue, status FROM {{schema}}workflow_status WHERE {condition}"
        for condition in ("status IN ('ENQUEUED', 'PENDING')", "status = 'DELAYED'")
    )
    return [row | {"family": row["id"].partition(".")[0]} for row in db.rows(" UNION ALL ".join(selects))]


def waiting(rows: list[dict[str, Any]]) -> set[str]:
    """The families that only a caller's answer can move on."""
    asking = {row["family"] for row in rows if row["queue"] == CALLERS}
    moving = (row for row in rows if row["queue"] != CALLERS)
    return asking - {row["family"] for row in moving if row["status"] != "PENDING" or row["id"] != row["family"]}


def is_needed(db: "Database", site: Site) -> bool:
    """Whether the home has a schedule, or a job that can move without a caller's answer."""
    jobs, flows = queues(site.place)
    if db.rows("SELECT 1 FROM {schema}workflow_schedules WHERE queue_name = :flows LIMIT 1", flows=flows):
        return True
    parked = waiting(rows := unfinished(db))
    return any(row["queue"] in (jobs, flows) and row["family"] not in parked for row in rows)


def ensure(site: Site) -> None:
    """Call this after queueing. A worker that is about to leave looks at the queue once more, under the same lock."""
    with site.lock("start"):
        if living(site):
            return
        log_path = site.folder / "worker.log"
        with open(log_path, "wb") as log:
            worker = subprocess.Popen(
                [*installation.module_command(keeper.__name__), str(site.locks)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=site.folder,
                env={name: value for name, value in os.environ.items() if name not in _OF_ONE_CALLER}
                | {"NEXUS_HOME": site.home},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        threading.Thread(target=worker.wait, daemon=True).start()
        deadline = time.monotonic() + _START_WAIT
        while not living(site):
            if worker.returncode is not None or time.monotonic() > deadline:
                raise Unavailable("The job is queued, but no worker would start.", f"See {log_path}.")
            time.sleep(0.02)


def lacking(db: "Database", site: Site, names: Collection[str]) -> tuple[str, list[str], bool]:
    """The on-demand worker, if it started without some of the caller's settings and keys; which; and if it is busy.

    Args:
        names: More variables that matter.
    """
    import psutil

    for worker in alive(db, site):
        if worker["on_demand"] and worker["site"] == site.id:
            with suppress(psutil.Error):
                has = psutil.Process(worker["pid"]).environ()
                ours = (name for name in os.environ if name in names or _MATTERS.fullmatch(name))
                if missing := sorted(name for name in ours if has.get(name) != os.environ[name]):
                    running = db.client.list_workflows(
                        status="PENDING", name="job", executor_id=worker["id"], load_input=False, limit=1
                    )
                    return worker["id"], missing, bool(running)
    return "", [], False


def stop(site: Site, only: str = "") -> int:
    """Ask this home's workers to leave, and wait until they have. Their jobs go to the next worker."""
    asked = [id for id in living(site) if only in (id, "")]
    for id in asked:
        (site.locks / f"{id}.stop").touch()
    deadline = time.monotonic() + _START_WAIT
    while set(asked) & set(living(site)):
        if time.monotonic() > deadline:
            raise Unavailable("A worker has not stopped.", "`nexus workers` shows its process id.")
        time.sleep(0.02)
    for id in asked:
        (site.locks / f"{id}.stop").unlink(missing_ok=True)
    return len(asked)
