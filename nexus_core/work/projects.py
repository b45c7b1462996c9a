"""Projects. A project is a repository, or outside git a folder; its name is only a label."""

import unicodedata
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import NAME_LIMIT, shown
from nexus_core.store.kinds import HANDOVER, KINDS, PROJECT, Record

ALL = "*"
_KNOWN = "EXISTS (SELECT 1 FROM json_each(r.identities) WHERE value = :identity)"
_ONE_PER_PROJECT = {"handover": "worktree", "memory": "key", "agent": "name"}
"""Where two projects that are merged both have one, both are kept, and the one that moves is labelled."""


def find(ctx: Context, project: str | None = None) -> Record | None:
    """The project with that name or at that path; by default, the caller's. Creates nothing."""
    place = _place(ctx, project)
    if place is None:
        return _named(ctx, project or "")
    return _identified(ctx, place) or _adoptable(ctx, place)


def require(ctx: Context, project: str | None = None) -> Record:
    if found := find(ctx, project):
        return found
    raise NotFound(f"project: there is no project {shown(project or ctx.place.root)}.", "List them: `nexus projects`.")


def ensure(ctx: Context, project: str | None = None) -> Record:
    """The project to write to, created if it is new."""
    if (project or "").strip() == ALL:
        raise Invalid('project cannot be "*" for a write.', "Name one project, or leave it out for the current one.")
    place = _place(ctx, project)
    if place is None:
        name = PROJECT.fields["name"].clean("project", project)
        if found := _named(ctx, name):
            return found
        # Naming the repository that the caller is in must not create a twin of it.
        if _identified(ctx, ctx.place) or fold(name) != fold(next(_names(ctx.place))):
            return _create(ctx, name)
        place = ctx.place
    known = _identities(place)
    found = _identified(ctx, place) or _adoptable(ctx, place)
    if found is None:
        found = _create(ctx, next(name for name in _names(place) if not _named(ctx, name)))
    # A checkout on this machine is of more use than one that a hub's visitor has.
    root = found["root"] if found["root"] and (ctx.visitor or paths.looks_like_path(found["root"])) else place.root
    if set(known) <= set(found["identities"]) and root == found["root"]:
        return found
    return ctx.records.update(found, root=root, identities=[*found["identities"], *known])


def scope(ctx: Context, project: str | None) -> tuple[str, dict[str, Any]]:
    """An SQL condition and its parameters for reading one project, or all of them."""
    if (project or "").strip() == ALL:
        return "1", {}
    found = find(ctx, project)
    if not found:
        _warn_if_unknown(ctx, project)
    return "r.project_id = :project", {"project": found["id"] if found else 0}


def place_in(ctx: Context, project: Record, named: str | None = None) -> Place | None:
    """Where the caller is within a project, or None if it is somewhere else."""
    place = _place(ctx, named) or ctx.place
    here = _identified(ctx, place)
    return place if here and here["id"] == project["id"] else None


def name_of(ctx: Context, project: str | None = None) -> str:
    """A project's name, or the one that it will get at its first write."""
    if found := find(ctx, project):
        return found["name"]
    _warn_if_unknown(ctx, project)
    place = _place(ctx, project)
    return next(name for name in _names(place) if not _named(ctx, name)) if place else str(project)


def _warn_if_unknown(ctx: Context, project: str | None) -> None:
    """A misspelt name must not pass for a project with nothing in it, and nor must a change of remote."""
    if place := _place(ctx, project):
        if place.is_here and (before := ctx.records.first(PROJECT, _KNOWN, {"identity": _identities(place)[-1]})):
            from shlex import quote

            join = f"If it is the same repository, run `nexus projects merge {quote(before['name'])} .` there."
            ctx.warnings.append(f"This folder was project {shown(before['name'])}, under another remote. {join}")
    elif project:
        from difflib import get_close_matches

        names = ctx.db.column("SELECT name FROM projects")
        close = get_close_matches(project[:NAME_LIMIT], names, n=1, cutoff=0.6)
        ctx.warnings.append(
            f"There is no project {shown(project)}." + "".join(f" Did you mean {shown(name)}?" for name in close)
        )


def _place(ctx: Context, project: str | None) -> Place | None:
    text = (project or "").strip()
    if not text:
        return ctx.place
    if not paths.looks_like_path(text):
        return None
    return ctx.visitor.place_at(text) if ctx.visitor else Place(paths.canonical(text, ctx.cwd))


def _identities(place: Place) -> list[str]:
    if place.project:
        return []
    folder = f"folder:{paths.identity(place.known_as or place.root)}"
    return [mask(identity) for identity in ([f"remote:{place.remote}", folder] if place.remote else [folder])]


def _identified(ctx: Context, place: Place) -> Record | None:
    if place.project:
        return _named(ctx, place.project)
    *remote, folder = _identities(place)
    if remote and (found := ctx.records.first(PROJECT, _KNOWN, {"identity": remote[0]})):
        return found
    # A repository that gains its first remote is the same project. Another one cloned to the same folder is not.
    unless = """ AND r.identities NOT LIKE '%"remote:%'""" if remote else ""
    return ctx.records.first(PROJECT, _KNOWN + unless, {"identity": folder})


def _adoptable(ctx: Context, place: Place) -> Record | None:
    """A project made by name alone belongs to the first repository of that name that is used."""
    found = _named(ctx, next(_names(place)))
    return found if found and not found["identities"] else None


def _names(place: Place) -> Iterator[str]:
    """Names for a new project, plainest first."""
    if place.project:
        yield place.project
    parts = [part for part in place.root.removesuffix(".git").split("/") if part] or ["root"]
    name = parts[-1][: NAME_LIMIT - 10]
    yield name
    yield "/".join(parts[-2:])[-NAME_LIMIT:]
    yield from (f"{name}-{number}" for number in count(2))


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())


def _named(ctx: Context, name: str) -> Record | None:
    folded = PROJECT.fields["folded_name"].clean("project", fold(name))
    return ctx.records.first(PROJECT, "r.folded_name = :name", {"name": folded})


def _create(ctx: Context, name: str) -> Record:
    ctx.records.event.notices.append("new project")
    return ctx.records.insert(PROJECT, None, name=name, folded_name=fold(name))


@operation("nexus_list_projects", "read", toolset="spine")
def list_projects(ctx: Context, *, limit: int = 200, offset: int = 0) -> Result:
    """List projects, most recently active first."""
    latest = "(SELECT max(id) FROM events WHERE project_id = r.id) DESC"
    page = ctx.records.page(PROJECT, "1", {}, order=latest, limit=limit, offset=offset)
    here = find(ctx)
    for item in page["items"]:
        item["current"] = bool(here and here["id"] == item["id"])
    return page


@operation("nexus_rename_project", "write", toolset="spine")
def rename_project(ctx: Context, *, name: str, project: str | None = None) -> Result:
    """Give a project a new name. Its records and its repository stay with it."""
    found = require(ctx, project)
    if name.strip() == ALL or paths.looks_like_path(name.strip()):
        raise Invalid(f"name cannot be {shown(name)}.", "Choose one that is neither * nor a path.")
    if (other := _named(ctx, name)) and other["id"] != found["id"]:
        raise Conflict(f"name: there is already a project {shown(other['name'])}.", "Merge them, or choose another.")
    renamed = ctx.records.update(found, name=name, folded_name=fold(name))
    ctx.records.event.describe(f"Renamed project {found['name']} to {renamed['name']}", renamed)
    return renamed


@operation("nexus_merge_projects", "write", toolset="spine")
def merge_projects(ctx: Context, *, source: str, into: str) -> Result:
    """Move all of one project's records into another, and remove the first. Use it after a repository has moved."""
    old, place = require(ctx, source), _place(ctx, into)
    # A repository that has moved has no project of its own until its first write.
    new = ensure(ctx, into) if place and place.in_git else require(ctx, into)
    if old["id"] == new["id"]:
        raise Invalid("source and into are the same project.", "Name two different projects.")
    for kind in (kind for kind in KINDS.values() if kind.scoped):
        for record in ctx.records.select(kind, "r.project_id = :id", {"id": old["id"]}, order="r.id"):
            changes: Record = {"project_id": new["id"]}
            name = _ONE_PER_PROJECT.get(kind.name)
            twin = f"project_id = :id AND {name} = :value"
            if (
                name
                and (record[name] or kind is HANDOVER)
                and ctx.records.count(kind, twin, new | {"value": record[name]})
            ):
                changes[name] = f"{record[name]} ({old['name']})".strip()
            ctx.records.overwrite(record, changes)
    ctx.records.delete(old)
    identities = [*new["identities"], *old["identities"]]
    merged = ctx.records.update(new, identities=identities, root=new["root"] or old["root"])
    # The newer one only got a longer name because the older had the plain one.
    if place and fold(next(_names(place))) == old["folded_name"] and new["name"] in islice(_names(place), 9):
        merged = ctx.records.update(merged, name=old["name"], folded_name=old["folded_name"])
    ctx.records.event.describe(f"Merged project {old['name']} into {merged['name']}", merged)
    return merged
