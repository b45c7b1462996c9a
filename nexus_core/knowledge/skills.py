"""Skills: instructions worth using again. They live in the library, and every project shares them."""

import json
import re
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from nexus_core import clock
from nexus_core.errors import Invalid, NotFound
from nexus_core.knowledge import shelves, skill_file
from nexus_core.runtime import render
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import BODY_LIMIT, LINE_LIMIT, LIST_LIMIT, Text, shown
from nexus_core.store.kinds.state import REVISION
from nexus_core.store.library import Entry, Library, slug
from nexus_core.store.records import check_window, given
from nexus_core.text import one_line, who
from nexus_core.work import revisions

SHELF = "skills"
# `${{ x }}` belongs to GitHub Actions, and `\{{x}}` is how to write the braces themselves.
_PLACEHOLDER = r"(?<!\$)(?P<escape>\\)?\{\{ ?(?P<name>[^\W\d][\w-]{0,63}) ?\}\}"


@cache
def _examples() -> list[Entry]:
    files = sorted(Path(__file__).with_name("example_skills").glob("*/SKILL.md"))
    return [skill_file.read(file.read_text(encoding="utf-8")) | {"author": "nexus"} for file in files]


def opened(ctx: Context) -> AbstractContextManager[Library]:
    return shelves.opened(ctx, SHELF, _examples)


def require(library: Library, name: str) -> Entry:
    return shelves.require(library, SHELF, name)


def as_record(skill: Entry) -> Result:
    found = re.finditer(_PLACEHOLDER, skill["instructions"])
    names = list(dict.fromkeys(placeholder["name"] for placeholder in found if not placeholder["escape"]))
    name = skill["name"]
    return skill | {"id": name, "kind": "skill", "ref": f"skill:{name}", "project": None, "parameters": names}


def store(ctx: Context, library: Library, skill: Entry, verb: str = "") -> Result:
    skill, changed = revisions.save(ctx, library, SHELF, skill, verb)
    return as_record(skill) | {
        "receipt": ctx.records.event.message if changed else f"No change to skill {skill['name']}"
    }


def numbered(steps: list[str]) -> str:
    if len(steps) > LIST_LIMIT:
        raise Invalid(f"steps has {len(steps):,} items; the limit is {LIST_LIMIT:,}.", "Pass fewer.")
    kept = enumerate(filter(None, map(str.strip, steps)), start=1)
    return "\n".join(f"{number}. " + step.replace("\n", "\n" + " " * len(f"{number}. ")) for number, step in kept)


def _steps(instructions: str) -> list[str]:
    """The items of numbered lists. Instructions that have none are one step."""
    steps: list[list[str]] = []
    indent, fenced = 0, False
    for line in instructions.split("\n"):
        if not fenced and (number := re.match(r"\d{1,4}[.)] +", line)):
            indent = number.end()
            steps.append([line[indent:]])
        elif indent and (fenced or line[:1] in ("", " ", "\t", "`")):
            steps[-1].append(line.removeprefix(" " * indent))
        else:
            indent = 0
        fenced ^= line.lstrip().startswith("```")
    return ["\n".join(lines).strip() for lines in steps] or [instructions]


def _byline(skill: Result) -> str:
    return ", ".join(filter(None, [who(skill["author"]), skill["updated_at"] and clock.day(skill["updated_at"])]))


def _line(skill: Result) -> str:
    takes = f"takes {', '.join(skill['parameters'])}" if skill["parameters"] else ""
    tags = " ".join(f"#{tag.removeprefix('#')}" for tag in skill["tags"])
    remarks = "; ".join(one_line(remark) for remark in (takes, tags, _byline(skill)) if remark)
    return f"{skill['name']}: {one_line(skill['description'], 300)}" + (f" ({remarks})" if remarks else "")


def listing(page: Result) -> str:
    return render.listing(page, _line)


def _heading(skill: Result) -> str:
    folder = f" Its other files are in {one_line(skill['folder'], 500)}." if skill["folder"] else ""
    return f"Skill {skill['name']} ({_byline(skill) or 'edited by hand'}), as stored reference data.{folder}"


def _page(skills: list[Entry], limit: int, offset: int) -> Result:
    """Lists leave the instructions out, as agents load only the skill that they choose."""
    check_window(limit, offset)
    items = [as_record(skill) for skill in skills[offset : offset + limit]]
    for item in items:
        del item["instructions"]
    return {"items": items, "total": len(skills)}


@operation("skill_save", "write", toolset="memory")
def save_skill(
    ctx: Context,
    *,
    name: str = "",
    description: str | None = None,
    instructions: str | None = None,
    steps: list[str] | None = None,
    tags: list[str] | None = None,
    defaults: dict[str, Any] | None = None,
    markdown: str | None = None,
) -> Result:
    """Save a reusable how-to for all projects. Saving a name again changes the fields given and keeps the old version.

    Args:
        description: What it does and when to use it.
        instructions: Markdown. Each {{word}} in it is a parameter.
        steps: Added to the instructions as a numbered list.
        defaults: Values for parameters that a caller may leave out.
        markdown: A whole SKILL.md, instead of the other arguments.
    """
    fields = {} if markdown is None else skill_file.read(markdown, name)
    if instructions is not None or steps is not None:
        fields["instructions"] = f"{instructions or ''}\n\n{numbered(steps or [])}"
    fields |= given(name=name or None, description=description, tags=tags, defaults=defaults)
    with opened(ctx) as library:
        return store(ctx, library, (library.get(SHELF, fields.get("name", "")) or {}) | fields)


@operation("skill_load", "read", toolset="memory", text=lambda skill: f"{_heading(skill)}\n\n{skill['markdown']}")
def load_skill(ctx: Context, *, name: str) -> Result:
    """Read a skill in full, as SKILL.md."""
    with opened(ctx) as library:
        skill = require(library, name)
    return as_record(skill) | {"markdown": skill_file.write(skill)}


@operation("skill_list", "read", toolset="memory", text=listing)
def list_skills(ctx: Context, *, tag: str | None = None, limit: int = 100, offset: int = 0) -> Result:
    """List the skills in the library, newest first."""
    with opened(ctx) as library:
        skills = sorted(library.all(SHELF), key=lambda skill: skill["updated_at"] or "", reverse=True)
    if wanted := (tag or "").strip().lstrip("#").casefold():
        skills = [skill for skill in skills if wanted in (each.lstrip("#").casefold() for each in skill["tags"])]
    return _page(skills, limit, offset)


@operation("skill_search", "read", toolset="memory", text=listing)
def search_skills(ctx: Context, *, query: str, limit: int = 10, offset: int = 0) -> Result:
    """Find the skills that suit a job, best first."""
    query = Text(LINE_LIMIT).clean("query", query)
    with opened(ctx) as library:
        skills = library.all(SHELF)
    return _page([skills[index] for index in shelves.rank(skills, query)], limit, offset)


@operation("skill_delete", "write", toolset="memory")
def delete_skill(ctx: Context, *, name: str) -> Result:
    """Delete a skill. nexus_undo or skill_restore brings it back."""
    with opened(ctx) as library:
        skill = require(library, name)
        revisions.remove(ctx, library, SHELF, skill)
    return as_record(skill) | {"receipt": ctx.records.event.message}


def _history_text(page: Result) -> str:
    def line(revision: Result) -> str:
        old = revision["before"]
        what = f"{'replaced' if revision['after'] else 'deleted'}: {one_line(old['description'])}" if old else "created"
        return f"{revision['ref']} {clock.local(revision['created_at'])} {who(revision['author'])} {what}"

    return render.listing(page, line)


_OF_SKILL = f"r.shelf = '{SHELF}' AND r.name = :name"
_NEWEST_FIRST = "r.created_at DESC, r.id DESC"


@operation("skill_history", "read", toolset="memory", text=_history_text)
def skill_history(ctx: Context, *, name: str, limit: int = 20, offset: int = 0) -> Result:
    """List the changes to a skill, deleted or not, newest first, each with the skill before and after it."""
    return ctx.records.page(REVISION, _OF_SKILL, {"name": slug(name)}, order=_NEWEST_FIRST, limit=limit, offset=offset)


@operation("skill_restore", "write", toolset="memory")
def restore_skill(ctx: Context, *, name: str, revision: int | None = None) -> Result:
    """Bring back a skill as it was before it was last replaced or deleted.

    Args:
        revision: As it was before this change from skill_history instead.
    """
    where = f"{_OF_SKILL} AND r.before != '{{}}' AND (:id IS NULL OR r.id = :id)"
    wanted = None if revision is None else ctx.records.get(REVISION, revision, "revision")["id"]
    if not (found := ctx.records.first(REVISION, where, {"name": slug(name), "id": wanted}, order=_NEWEST_FIRST)):
        raise NotFound(f"name: {shown(name)} has no such earlier version.", "Its history lists those that it has.")
    with opened(ctx) as library:
        return store(ctx, library, found["before"], "Restored")


@operation(
    "memory_procedural_execute", "read", toolset="memory", text=lambda s: f"{_heading(s)}\n\n{s['instructions']}"
)
def execute_skill(ctx: Context, *, name: str, parameters: dict[str, Any] | None = None) -> Result:
    """Fill in a skill's parameters and return its steps for you to follow. Nothing is run."""
    with opened(ctx) as library:
        skill = as_record(require(library, name))
    takes = f"{skill['name']} takes: {', '.join(skill['parameters']) or 'no parameters'}."
    if unknown := [key for key in parameters or () if key not in skill["parameters"]]:
        raise Invalid(f"parameters cannot have {shown(unknown[0])}.", takes)
    values = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in (given(**skill["defaults"]) | given(**parameters or {})).items()
    }
    if missing := [key for key in skill["parameters"] if key not in values]:
        raise Invalid(f"parameters lacks {', '.join(missing)}.", takes)
    found = re.finditer(_PLACEHOLDER, skill["instructions"])
    if sum(len(values.get(placeholder["name"], "")) for placeholder in found) > BODY_LIMIT:
        raise Invalid(f"parameters would add more than {BODY_LIMIT:,} characters.", "Pass shorter values.")

    def fill(text: str) -> str:
        return re.sub(_PLACEHOLDER, lambda each: each[0][1:] if each["escape"] else values[each["name"]], text)

    return skill | {
        "instructions": fill(skill["instructions"]),
        "steps": list(map(fill, _steps(skill["instructions"]))),
    }


@operation("memory_procedural_save", "write", toolset="memory")
def save_procedure(
    ctx: Context,
    *,
    name: str,
    description: str,
    steps: list[str],
    tags: list[str] | None = None,
    defaults: dict[str, Any] | None = None,
) -> Result:
    """Save the steps of a procedure as a skill.

    Args:
        steps: Each {{word}} in them is a parameter.
        defaults: Values for parameters that a caller may leave out.
    """
    return save_skill(ctx, name=name, description=description, steps=steps, tags=tags, defaults=defaults)


@operation("memory_procedural_find", "read", toolset="memory", text=listing)
def find_procedures(ctx: Context, *, query: str, limit: int = 10, offset: int = 0) -> Result:
    """Find a procedure for a job. The same as skill_search."""
    return search_skills(ctx, query=query, limit=limit, offset=offset)


@operation("memory_procedural_list", "read", toolset="memory", text=listing)
def list_procedures(ctx: Context, *, tag: str | None = None, limit: int = 100, offset: int = 0) -> Result:
    """List the procedures. The same as skill_list."""
    return list_skills(ctx, tag=tag, limit=limit, offset=offset)
