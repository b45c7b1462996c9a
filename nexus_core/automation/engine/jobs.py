"""Queueing jobs and following them, from any process. Only a worker runs them.

DBOS loads at the first change. Where nothing was ever queued, reading loads nothing and starts nothing.
"""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from nexus_core.automation.engine import crew, orders, views
from nexus_core.automation.engine.routines import Routine
from nexus_core.automation.engine.site import CALLERS, Site, queue, queues
from nexus_core.automation.engine.views import ENDED, Job
from nexus_core.errors import Conflict, Forbidden, NotFound, Unavailable
from nexus_core.masking import mask
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.store.records import check_window

if TYPE_CHECKING:
    from nexus_core.automation.engine.database import Database

STREAM = "output"
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_RESTARTS = 5
_OURS = "name IN ('job', 'flow')"
_TABLE = "{schema}workflow_status"


@contextmanager
def opened(ctx: Context) -> Iterator["Database"]:
    from nexus_core.automation.engine import database

    with database.opened(Site(ctx)) as db:
        yield db


def new_id(seed: str | None = None) -> str:
    """Random, since several machines make them. The same seed gives the same id."""
    drawn = secrets.token_bytes(10) if seed is None else hashlib.sha256(seed.encode()).digest()[:10]
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in drawn)


def refuse_readonly(ctx: Context) -> None:
    if ctx.readonly:
        raise Forbidden("Nexus was opened read-only.", "Open it without --readonly to start or stop jobs.")


def start(
    ctx: Context,
    routine: Routine,
    arguments: Mapping[str, Any],
    *,
    title: str,
    where: orders.Where = "here",
    delay: float = 0,
    id: str = "",
) -> Job:
    """Queue a job or a flow with the caller's rights, and see that a worker is up.

    Args:
        id: Letters, digits and hyphens. Starting an id that exists changes nothing.
    """
    order, site, id = orders.write(orders.origin(ctx), routine, arguments, title), Site(ctx), id or new_id()
    with opened(ctx) as db:
        options = orders.options(db, order, routine, id, where, delay)
        if options["queue_name"] in queues(site.place):
            _renew_worker(ctx, db, site)
        db.client.enqueue(options, order)
    if options["queue_name"] in queues(site.place):
        crew.ensure(site)
    return get(ctx, id)


def _renew_worker(ctx: Context, db: "Database", site: Site) -> None:
    """Keys are never stored, so the only way to give a worker the caller's is to start a new one."""
    worker, missing, is_busy = crew.lacking(db, site, policy.listed(ctx, "allowed_env"))
    if missing and is_busy:
        ctx.warnings.append(
            f"The worker is busy, and was started without your {', '.join(missing[:5])}, so this job runs without."
            " `nexus workers stop` makes way for a new one."
        )
    elif missing:
        crew.stop(site, worker)


def get(ctx: Context, id: str, field: str = "id") -> Job:
    """One job in full. The id may be given as a ref, or by its first letters."""
    wanted = id.strip().lower().removeprefix("job:")
    if Site(ctx).is_used and re.fullmatch(r"[\w.-]{1,300}", wanted):
        with opened(ctx) as db:
            found = db.workflows(f"{_OURS} AND s.workflow_uuid = :id", full=True, id=wanted)
            if not found and len(wanted) >= 3:
                begins = "substr(s.workflow_uuid, 1, :length) = :id AND s.workflow_uuid NOT LIKE '%.%'"
                found = db.workflows(f"{_OURS} AND {begins}", full=True, id=wanted, length=len(wanted))
        if len(found) == 1:
            return views.job(found[0], full=True)
    raise NotFound(f"{field}: there is no job {shown(id)}.", "List them with bg_list or `nexus jobs`.")


def children(ctx: Context, id: str, *, full: bool = False) -> list[Job]:
    """What a flow has started, oldest first. A child's id is the flow's, a dot and its key."""
    with opened(ctx) as db:
        found = db.workflows("parent_workflow_id = :id", full=full, id=id)
    return [views.job(each, full=full) for each in found]


def page(
    ctx: Context,
    *,
    routines: Collection[str] = (),
    status: str = "",
    project: str | None = None,
    limit: int = 30,
    offset: int = 0,
) -> Result:
    """Jobs without their children and results, newest first. `status` may also be `active`."""
    check_window(limit, offset)
    if not Site(ctx).is_used:
        return {"items": [], "total": 0}
    with opened(ctx) as db:
        where, wanted = [_OURS, "workflow_uuid NOT LIKE '%.%'"], dict[str, Any]()
        if routines:
            where.append(f"{db.attribute('routine')} IN :routines")
            wanted["routines"] = list(routines)
        if status:
            where.append("status IN :statuses")
            wanted["statuses"] = [
                name for name, ours in views.STATUSES.items() if status in (ours, "active" * (ours not in ENDED))
            ]
        if not (project := (project or "").strip()):
            where.append(f"{db.attribute('repository')} = :project")
            wanted["project"] = mask(ctx.place.remote or ctx.place.root)
        elif project != "*":
            where.append(f"lower({db.attribute('project')}) = lower(:project)")
            wanted["project"] = project
        source = f"FROM {_TABLE} WHERE {' AND '.join(where)}"
        total = db.rows(f"SELECT count(*) AS total {source}", **wanted)[0]["total"]
        window = f"ORDER BY {db.newest_first} LIMIT {limit:d} OFFSET {offset:d}"
        ids = [row["id"] for row in db.rows(f"SELECT workflow_uuid AS id {source} {window}", **wanted)]
        found = db.workflows("s.workflow_uuid IN :ids", ids=ids) if ids else []
        waiting = crew.waiting(crew.unfinished(db))
    items = [views.job(each, full=False) for each in found]
    items = [item | {"status": "waiting"} if item["id"] in waiting else item for item in items]
    return {"items": sorted(items, key=lambda item: ids.index(item["id"])), "total": total}


def output(ctx: Context, id: str, offset: int | None = 0, *, limit: int = 30_000) -> tuple[str, int]:
    """Whole pieces of live output from `offset`, up to about `limit` characters, and the offset of the next piece.

    With no offset, it is the end of the output.
    """
    sql = f"""SELECT "offset", value FROM {{schema}}streams WHERE workflow_uuid = :id AND key = :key
        AND "offset" >= :offset ORDER BY "offset" {"DESC" if offset is None else ""} LIMIT 500"""
    with opened(ctx) as db:
        rows = db.rows(sql, id=id, key=STREAM, offset=offset or 0)
    pieces: dict[int, str] = {}
    for row in rows:
        text = json.loads(row["value"])
        if (limit := limit - len(text)) < 0 and pieces:
            break
        pieces[row["offset"]] = text
    return "".join(pieces[number] for number in sorted(pieces)), max(pieces, default=(offset or 0) - 1) + 1


def wait(ctx: Context, id: str, seconds: float | None = None, *, until: Callable[[Job], bool] | None = None) -> Job:
    """The job once it has ended, or `until` holds, or `seconds` have passed. Its output goes to `progress.emit`.

    Giving up the wait leaves the job running.
    """
    began, offset, revived, restarts = time.monotonic(), 0, 0.0, 0
    if seconds is not None:
        seconds = max(0.0, ctx.time_left(seconds + 1) - 1)
    while True:
        job, waited = get(ctx, id), time.monotonic() - began
        while seconds != 0 and (piece := output(ctx, job["id"], offset))[1] > offset:
            progress.emit(piece[0])
            offset = piece[1]
        if job["status"] not in ENDED and waited >= revived:
            restarts += revive(ctx) and job["status"] == "queued"
            revived = waited + 1
            if restarts > _RESTARTS:
                raise Unavailable("Workers keep ending as they start.", f"See {Site(ctx).folder / 'worker.log'}.")
        if job["status"] in ENDED or (seconds is not None and waited >= seconds) or (until and until(job)):
            return job
        ctx.check()
        time.sleep(min(0.25, 0.02 + waited / 20))


def cancel(ctx: Context, id: str) -> Job:
    """Cancel it with all that it started. Its worker ends their processes within a second or so."""
    refuse_readonly(ctx)
    id = get(ctx, id)["id"]
    with opened(ctx) as db:
        db.client.cancel_workflow(id, cancel_children=True)
    return get(ctx, id)


def answer(ctx: Context, id: str, message: Mapping[str, Any]) -> None:
    """End a job that `Flow.ask` left waiting. `message` becomes its result; one with `error` makes it fail."""
    refuse_readonly(ctx)
    with opened(ctx) as db:
        # Making the client takes the write lock, so it comes before the transaction.
        client = db.client
    with opened(ctx) as db, db.engine.begin() as connection:
        import sqlalchemy as sa

        # Locks the row, so that of two answers exactly one is taken.
        claim = f"UPDATE {db.schema}workflow_status SET updated_at = updated_at"
        waiting = "WHERE workflow_uuid = :id AND queue_name = :queue AND status = 'ENQUEUED'"
        unanswered = f"SELECT 1 FROM {db.schema}notifications WHERE destination_uuid = :id"
        is_waiting = connection.execute(sa.text(f"{claim} {waiting}"), {"id": id, "queue": CALLERS}).rowcount
        if is_first := is_waiting and not connection.scalar(sa.text(unanswered), {"id": id}):
            client.send_in_transaction(connection, id, orders.storable(message))
    with opened(ctx) as db:
        if is_waiting:
            parent = db.client.list_workflows(workflow_ids=[id.rpartition(".")[0]], load_input=False)[0]
            db.client.resume_workflow(id, queue_name=parent.queue_name or queue(Site(ctx).place, flow=True))
    if is_waiting and parent.queue_name in queues(Site(ctx).place):
        crew.ensure(Site(ctx))
    if not is_first:
        raise Conflict(f"job:{id} is not waiting for an answer.", "It has had one, or was cancelled.")


def label(ctx: Context, id: str, **labels: Any) -> None:
    """Add small fields to how the job is listed."""
    with opened(ctx) as db:
        db.client.update_workflow_attributes(id, orders.storable(labels), merge=True)


def last_of_schedules(ctx: Context) -> dict[str, Job]:
    """The newest job of each of this home's schedules, by the schedule's name."""
    with opened(ctx) as db:
        name = db.attribute("schedule")
        ranked = f"""SELECT workflow_uuid AS id,
            row_number() OVER (PARTITION BY {name} ORDER BY {db.newest_first}) AS n
            FROM {_TABLE} WHERE {name} IS NOT NULL AND {db.attribute("site")} = :site"""
        ids = [row["id"] for row in db.rows(f"SELECT id FROM ({ranked}) ranked WHERE n = 1", site=Site(ctx).id)]
        found = db.workflows("s.workflow_uuid IN :ids", ids=ids) if ids else []
    return {job["schedule"]: job for job in (views.job(each, full=False) for each in found)}


def has_worker(ctx: Context, job: Job) -> bool:
    with opened(ctx) as db:
        return any(job["queue"] in queues(place) for worker in crew.alive(db) for place in worker["places"])


def forget(ctx: Context, days: float) -> int:
    """Delete this home's jobs that ended so long ago, with their steps and output. Returns how many."""
    refuse_readonly(ctx)
    if not (site := Site(ctx)).is_used:
        return 0
    with opened(ctx) as db:
        ours = f"({db.attribute('site')} = :site OR (name = 'tick' AND queue_name = :ticks))"
        old = f"completed_at <= {{now}} - :age AND workflow_uuid NOT LIKE '%.%' AND {ours}"
        sql = f"SELECT workflow_uuid AS id, name FROM {_TABLE} WHERE {old}"
        rows = db.rows(sql, age=int(days * 86_400_000), site=site.id, ticks=queue(site.place, flow=True))
        for is_tick in (False, True):
            ids = [row["id"] for row in rows if (row["name"] == "tick") == is_tick]
            for first in range(0, len(ids), 200):
                db.client.delete_workflows(ids[first : first + 200], delete_children=not is_tick)
    return sum(row["name"] != "tick" for row in rows)


def revive(ctx: Context, job: Job | None = None) -> bool:
    """Start a worker if none is up and work is left over, or this job needs one. Returns whether it did."""
    if not (site := Site(ctx)).is_used or ctx.readonly or crew.living(site):
        return False
    with opened(ctx) as db:
        if needed := job["queue"] in queues(site.place) if job else crew.is_needed(db, site):
            crew.ensure(site)
    return needed
