"""Running work later: once, as a delayed job, or again and again, as a DBOS schedule."""

import json
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from nexus_core import clock
from nexus_core.automation import actions, background, following, workflows
from nexus_core.automation.engine import crew, jobs, orders
from nexus_core.automation.engine.site import Site, queue
from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number, Time, shown
from nexus_core.store.records import check_window
from nexus_core.text import one_line, who

LIMIT = 200
_YEARS = 10 * 366 * 86_400


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Invalid(f"timezone cannot be {shown(name)}.", "Use a name such as Europe/Lisbon or UTC.") from None


def _next(cron: str, zone: str, now: datetime) -> str:
    from croniter import croniter

    start = now.astimezone(_zone(zone))
    try:
        if len(cron) > 200:
            raise ValueError
        return clock.stamp(croniter(cron, start, second_at_beginning=True).get_next(datetime))
    except (ValueError, KeyError, OverflowError):
        hint = 'Use minute, hour, day, month and weekday of a time that comes, as in "0 9 * * mon-fri", or @daily.'
        raise Invalid(f"cron cannot be {shown(cron)}.", hint) from None


def _local_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name() or "UTC"
    except (KeyError, ValueError):
        raise Invalid("This machine's time zone has no name.", "Pass timezone, such as Europe/Lisbon.") from None


def _line(item: Result) -> str:
    if item["kind"] == "job":
        return following.line(item)
    last = f"last {item['last_job']['ref']} {item['last_job']['status']}" if item["last_job"] else ""
    remarks = [f"next {clock.local(item['next_at'])}", last, who(item["author"])]
    when = one_line(f"{item['cron']} {item['timezone']}")
    return f"{item['ref']} [{when}] {item['title']} ({', '.join(filter(None, remarks))})"


@operation("schedule", "exec", toolset="automation", atomic=False)
def schedule(
    ctx: Context,
    *,
    cron: str = "",
    at: str | None = None,
    delay: float | None = None,
    command: str = "",
    tool: str = "",
    workflow: str = "",
    prompt: str = "",
    arguments: dict[str, Any] | None = None,
    name: str = "",
    timezone: str = "",
    where: orders.Where | None = None,
) -> Result:
    """Run a command, tool, saved workflow or model agent later: once, or on a cron schedule. It keeps your rights.

    Args:
        cron: Such as "0 9 * * mon-fri". With six fields, seconds come first.
        at: Once, at this ISO time.
        delay: Once, after so many seconds.
        arguments: The tool's arguments, or the workflow's inputs.
        name: A cron schedule with the same name is replaced.
        timezone: Of cron or at. Default: this machine's.
        where: As for bg_start.
    """
    if [bool(cron.strip()), at is not None, delay is not None].count(True) != 1:
        raise Invalid("schedule needs exactly one of cron, at and delay.", "Say when it is to run.")
    if sum(map(bool, (command, tool, workflow, prompt))) != 1:
        raise Invalid("schedule needs exactly one of command, tool, workflow and prompt.", "Say what is to run.")
    if arguments and not (tool or workflow):
        raise Invalid("arguments goes with tool or workflow.", "Leave it out.")
    if workflow:
        actions.require(ctx, "workflow_execute")
        work = workflows.work(ctx, workflow, arguments)
    elif prompt:
        work = background.agent_work(ctx, prompt)
    else:
        work = background.tool_work(ctx, tool, arguments) if tool else background.command_work(ctx, command)
    where = where or workflows.place(work)
    if cron.strip():
        found = _repeat(ctx, work, " ".join(cron.split()), timezone.strip() or _local_zone(), name, where)
        return found | {"receipt": f"Scheduled {_line(found)}"}
    if at is not None:
        moment = datetime.fromisoformat(Time().clean("at", at) or "")
        if timezone.strip() and not (written := datetime.fromisoformat(at)).tzinfo:
            moment = written.replace(tzinfo=_zone(timezone.strip()))
        delay = (moment - ctx.clock()).total_seconds()
        if delay < 0:
            raise Invalid(f"at is in the past: {shown(at)}.", "Give a later time. One without a zone is local.")
    seconds = Number(0, _YEARS, whole=False).clean("delay", delay) or 0
    job = jobs.start(ctx, work[0], work[1], title=name or work[2], where=where, delay=seconds)
    return job | {"receipt": f"Scheduled {following.line(job)}"}


def _repeat(ctx: Context, work: background.Work, cron: str, zone: str, name: str, where: orders.Where) -> Result:
    from nexus_core.store.library import slug

    _next(cron, zone, ctx.clock())
    name, site = slug(name) if name.strip() else jobs.new_id(), Site(ctx)
    context = {"name": name, "where": where, "order": orders.write(orders.origin(ctx), *work)}
    existing = {item["name"] for item in _all(ctx)}
    if name not in existing and len(existing) >= LIMIT:
        raise Invalid(f"There are {LIMIT} schedules, which is the limit.", "Remove some.")
    with jobs.opened(ctx) as db:
        db.client.apply_schedules(
            [
                {
                    "schedule_name": _stored_name(site, name),
                    "workflow_name": "tick",
                    "schedule": cron,
                    "cron_timezone": zone,
                    "context": context,
                    "queue_name": queue(site.place, flow=True),
                }
            ]
        )
    crew.ensure(site)
    return next(item for item in _all(ctx) if item["name"] == name)


def _stored_name(site: Site, name: str) -> str:
    """Homes that share a database each have their own schedules."""
    return f"{site.place}:{name}"


def _all(ctx: Context) -> list[Result]:
    if not (site := Site(ctx)).is_used:
        return []
    with jobs.opened(ctx) as db:
        rows = db.rows("SELECT schedule_name, schedule, cron_timezone, context FROM {schema}workflow_schedules")
        ours = (row for row in rows if row["schedule_name"].startswith(_stored_name(site, "")))
        found = [row | {"context": json.loads(row["context"])} for row in ours]
        last = jobs.last_of_schedules(ctx) if found else {}
    return [
        {
            "id": (name := each["context"]["name"]),
            "kind": "schedule",
            "ref": f"schedule:{name}",
            "name": name,
            "cron": each["schedule"],
            "timezone": each["cron_timezone"],
            "next_at": _next(each["schedule"], each["cron_timezone"] or "UTC", ctx.clock()),
            "last_job": last.get(name),
            "author": each["context"]["order"]["rights"]["actor"],
            **{field: each["context"]["order"][field] for field in ("title", "routine", "project")},
        }
        for each in found
    ]


@operation("schedule_list", "read", toolset="automation", text=lambda page: render.listing(page, _line), atomic=False)
def list_schedules(ctx: Context, *, limit: int = 50, offset: int = 0) -> Result:
    """List cron schedules and jobs that wait for their time, in all projects, the next one due first."""
    check_window(limit, offset)
    jobs.revive(ctx)
    once = jobs.page(ctx, status="scheduled", project="*", limit=1_000)["items"]
    items = sorted([*_all(ctx), *(job | {"next_at": job["due_at"]} for job in once)], key=lambda item: item["next_at"])
    return {"items": items[offset : offset + limit], "total": len(items)}


@operation("schedule_remove", "exec", toolset="automation", atomic=False)
def remove(ctx: Context, *, name: str) -> Result:
    """Remove a schedule. A job that it has already started goes on.

    Args:
        name: Its name, or the id of a job that waits for its time.
    """
    from nexus_core.store.library import slug

    jobs.refuse_readonly(ctx)
    wanted = slug(name.strip().removeprefix("schedule:").removeprefix("job:"))
    for item in _all(ctx):
        if item["name"] == wanted:
            with jobs.opened(ctx) as db:
                db.client.delete_schedule(_stored_name(Site(ctx), wanted))
            return item | {"receipt": f"Removed {item['ref']}: {item['title']}"}
    once = jobs.page(ctx, status="scheduled", project="*", limit=1_000)["items"]
    ids = [job["id"] for job in once if job["id"] == wanted or job["title"].casefold() == name.strip().casefold()]
    if len(ids) > 1:
        raise Invalid(f"name: several jobs are called {shown(name)}.", f"Give one id: {', '.join(ids[:20])}.")
    if ids:
        return background.stop.function(ctx, id=ids[0])
    raise NotFound(f"name: there is no schedule {shown(name)}.", "See schedule_list, or `nexus schedules`.")
