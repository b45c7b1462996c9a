"""An order is what travels with a job: what to run, with whose rights, and from which folder."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from nexus_core.adapters.git import Place
from nexus_core.automation.engine import crew, site
from nexus_core.automation.engine.routines import Routine
from nexus_core.errors import Forbidden, Invalid, Unavailable
from nexus_core.masking import mask, mask_value
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.text import one_line
from nexus_core.work import projects

if TYPE_CHECKING:
    from dbos import EnqueueOptions

    from nexus_core.automation.engine.database import Database

Order = dict[str, Any]
Where = Literal["here", "auto", "any"]
"""`here` is a worker of the caller's own home. `any` is a joined worker with a clone of the repository, and waits for
one. `auto` is `any` if such a worker is up, else `here`. Without `jobs_url` all three are `here`."""

SIZE_LIMIT = 5_000_000
NESTING_LIMIT = 4


def origin(ctx: Context) -> Order:
    """The caller's part of an order, which a flow's children share."""
    if ctx.readonly:
        raise Forbidden("Nexus was opened read-only.", "Open it without --readonly to start jobs.")
    depth = (ctx.ceiling or {}).get("depth", 0) + 1
    if depth > NESTING_LIMIT:
        raise Invalid(f"Jobs may start jobs only {NESTING_LIMIT} deep.", "Look for a workflow that starts itself.")
    here, worktree, workspace = site.Site(ctx), Path(ctx.place.worktree), policy.workspace(ctx)
    return {
        "rights": policy.rights(ctx) | {"depth": depth},
        "site": here.id,
        "place": here.place,
        "cwd": ctx.cwd,
        "folder": _inside(worktree, Path(ctx.cwd)),
        "workspace": _inside(worktree, workspace),
        # A workspace beside the repository has no counterpart in another clone.
        "remote": ctx.place.remote if here.shared and workspace.is_relative_to(worktree) else "",
        "project": projects.name_of(ctx),
        "repository": mask(ctx.place.remote or ctx.place.root),
    }


def _inside(worktree: Path, folder: Path) -> str:
    return folder.relative_to(worktree).as_posix() if folder.is_relative_to(worktree) else "."


def write(source: Order, routine: Routine, arguments: Mapping[str, Any], title: str) -> Order:
    return source | {"routine": routine.name, "arguments": storable(arguments), "title": one_line(mask(title))}


def options(db: "Database", order: Order, routine: Routine, id: str, where: Where, delay: float) -> "EnqueueOptions":
    from nexus_core.automation.engine.database import VERSION

    place = order["place"]
    if order["remote"] and where != "here":
        shared = site.repository_place(order["remote"])
        if where == "any" or any(shared in worker["places"] for worker in crew.alive(db)):
            place = shared
    chosen: EnqueueOptions = {
        "workflow_name": "flow" if routine.is_flow else "job",
        "workflow_id": id,
        "queue_name": site.queue(place, flow=routine.is_flow),
        "app_version": VERSION,
        "attributes": {name: order[name] for name in ("routine", "title", "project", "repository", "site")}
        | {"author": order["rights"]["actor"]},
    }
    if delay > 0:
        chosen["delay_seconds"] = delay
    return chosen


def context(order: Order, here: site.Site, clones: Mapping[str, str], *, on_demand: bool) -> Context:
    """Who the job runs as. On another machine, its folder is the same one in that machine's clone."""
    rights, cwd = order["rights"], order["cwd"]
    if order["site"] == here.id:
        # An on-demand worker has the environment of whichever caller came first, which says nothing about this one.
        rights = rights | {"exact": on_demand}
    elif clone := clones.get(order["remote"]):
        cwd, workspace = (os.path.normpath(os.path.join(clone, order[name])) for name in ("folder", "workspace"))
        rights = rights | {"worktree": clone, "workspace": workspace, "workspace_chosen": False, "exact": False}
        cwd = cwd if os.path.isdir(cwd) else clone
    else:
        raise Unavailable(f"This worker has no clone of {order['remote']}.", "Start it with --repo.")
    if not os.path.isdir(cwd):
        raise Unavailable(f"The job's folder {cwd} is gone.", "Queue it again from one that exists.")
    return policy.resume(rights, cwd=cwd)


def clones(folders: list[str]) -> dict[str, str]:
    places = [Place(folder) for folder in folders]
    return {place.remote: place.worktree for place in places if place.remote}


def storable(value: Any) -> Any:
    """As plain JSON with secrets masked, which is the only form in which anything enters the engine."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    if len(text) > SIZE_LIMIT:
        raise Invalid(f"A job's arguments or result may have {SIZE_LIMIT:,} characters.", "Pass it in a file.")
    return _masked(json.loads(text.encode(errors="replace")), "")


def refuse_secrets(name: str, value: Any) -> None:
    """For what is run as it is written. Masked, it would quietly do something else."""
    if storable(value) != json.loads(json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace")):
        raise Invalid(
            f"{name} holds what looks like a secret, and jobs are stored.",
            "Have the program read it from a file, or from a variable named in allowed_env.",
        )


def _masked(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, key) for item in value]
    return mask_value(key, mask(value)) if isinstance(value, str) else value
