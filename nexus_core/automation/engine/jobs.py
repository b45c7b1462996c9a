"""Queueing jobs and following them, from any process. Only a worker runs them.

DBOS loads at the first call that needs it. Where nothing was ever queued, reading loads nothing and starts nothing.
"""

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
from nexus_core.errors import Conflict, NotFound
from nexus_core.masking import mask
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.store.records import check_window

if TYPE_CHECKING:
    from nexus_core.automation.engine.database import Database

STREAM = "output"
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_TABLE = "{schema}workflow_status"


@contextmanager
def opened(ctx: Context) -> Iterator["Database"]:
    from nexus_core.automation.engine import database

    with database.opened(Site(ctx)) as db:
        yield db


def new_id() -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(10))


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
        db.client.enqueue(options, order)
    if options["queue_name"] in queues(site.place):
        crew.ensure(site)
    return get(ctx, id)


def get(ctx: Context, id: str) -> Job:
    """One job in full. The id may be given as a ref, or by its first letters."""
    wanted = id.strip().lower().removeprefix("job:")
    if Site(ctx).is_used and re.fullmatch(r"[\w.-]{1,300}", wanted):
        with opened(ctx) as db:
            found = db.client.list_workflows(workflow_ids=[wanted], name=["job", "flow"])
            if not found and len(wanted) >= 3:
                similar = db.client.list_workflows(workflow_id_prefix=wanted, name=["job", "flow"], limit=1_000)
                found = [each for each in similar if "." not in each.workflow_id]
        if len(found) == 1:
            return views.job(found[0], full=True)
    raise NotFound(f"id: there is no job {shown(id)}.", "List them with bg_list or `nexus jobs`.")


def children(ctx: Context, id: str, *, full: bool = False) -> list[Job]:
    """What a flow has started, oldest first. A child's id is the flow's, a dot and its key."""
    with opened(ctx) as db:
        found = db.client.list_workflows(parent_workflow_id=id, load_input=full, load_output=full)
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
        where, wanted = ["name IN ('job', 'flow')", "workflow_uuid NOT LIKE '%.%'"], dict[str, Any]()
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
        window = f"ORDER BY created_at DESC, workflow_uuid LIMIT {limit:d} OFFSET {offset:d}"
        ids = [row["id"] for row in db.rows(f"SELECT workflow_uuid AS id {source} {window}", **wanted)]
        found = db.client.list_workflows(workflow_ids=ids, load_input=False, load_output=False) if ids else []
    items = [views.job(each, full=False) for each in found]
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
    began, offset, revived = time.monotonic(), 0, 0.0
    if seconds is not None:
        seconds = max(0.0, ctx.time_left(seconds + 1) - 1)
    while True:
        job, waited = get(ctx, id), time.monotonic() - began
        while seconds != 0 and (piece := output(ctx, job["id"], offset))[1] > offset:
            progress.emit(piece[0])
            offset = piece[1]
        if job["status"] not in ENDED and waited >= revived:
            revive(ctx)
            revived = waited + 1
        if job["status"] in ENDED or (seconds is not None and waited >= seconds) or (until and until(job)):
            return job
        ctx.check()
        progress.tell(f"{job['ref']} is {job['status']}", 0, 0)
        time.sleep(min(0.25, 0.02 + waited / 20))


def cancel(ctx: Context, id: str) -> Job:
    """Cancel it with all that it started. Its worker ends their processes within a second or so."""
    id = get(ctx, id)["id"]
    with opened(ctx) as db:
        db.client.cancel_workflow(id, cancel_children=True)
    return get(ctx, id)


def answer(ctx: Context, id: str, message: Mapping[str, Any]) -> None:
    """End a job that `Flow.ask` left waiting. `message` becomes its result; one with `error` makes it fail."""
    with opened(ctx) as db, db.engine.begin() as connection:
        import sqlalchemy as sa

        # Locks the row, so that of two answers exactly one is taken.
        claim = f"UPDATE {db.schema}workflow_status SET updated_at = updated_at"
        waiting = "WHERE workflow_uuid = :id AND queue_name = :queue AND status = 'ENQUEUED'"
        unanswered = f"SELECT 1 FROM {db.schema}notifications WHERE destination_uuid = :id"
        is_waiting = connection.execute(sa.text(f"{claim} {waiting}"), {"id": id, "queue": CALLERS}).rowcount
        if is_first := is_waiting and not connection.scalar(sa.text(unanswered), {"id": id}):
            db.client.send_in_transaction(connection, id, orders.storable(message))
    with opened(ctx) as db:
        if is_waiting:
            parent = db.client.list_workflows(workflow_ids=[id.rpartition(".")[0]], load_input=False)[0]
            db.client.resume_workflow(id, queue_name=parent.queue_name or queue(Site(ctx).place, flow=True))
    revive(ctx)
    if not is_first:
        raise Conflict(f"job:{id} is not waiting for an answer.", "It has had one, or was cancelled.")


def label(ctx: Context, id: str, **labels: Any) -> None:
    """Add small fields to how the job is listed."""
    with opened(ctx) as db:
        db.client.update_workflow_attributes(id, orders.storable(labels), merge=True)


def revive(ctx: Context) -> None:
    """Start a worker if work is left over and none is up."""
    if (site := Site(ctx)).is_used and not ctx.readonly:
        with opened(ctx) as db:
            crew.revive(db, site)
