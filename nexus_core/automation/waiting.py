"""Unattended work that only the person can move on: runs in review, and checkpoints of workflows."""

from nexus_core.automation.engine.site import CALLERS, Site
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import Record
from nexus_core.store.kinds.runs import RUN
from nexus_core.work import projects

MOST = 200


def reviews(ctx: Context, project: str | None) -> list[Record]:
    where, params = projects.scope(ctx, project)
    return ctx.records.select(RUN, f"{where} AND r.status = 'review'", params, order="r.id", limit=MOST)


def checkpoints(ctx: Context, project: str | None) -> list[Record]:
    """The steps that wait for an answer, oldest first, as jobs. `run` is the id of each one's workflow."""
    if not (site := Site(ctx)).is_used:
        return []
    from nexus_core.automation.engine import database, views

    with database.opened(site) as db:
        found = db.workflows("status IN ('ENQUEUED', 'PENDING') AND queue_name = :queue", queue=CALLERS)
    jobs = [views.job(each, full=False) for each in found]
    if project is None:
        jobs = [job for job in jobs if job["repository"] == mask(ctx.place.remote or ctx.place.root)]
    elif project != projects.ALL:
        jobs = [job for job in jobs if projects.fold(job["project"]) == projects.fold(project)]
    return [job | {"run": job["id"].partition(".")[0]} for job in jobs[:MOST]]
