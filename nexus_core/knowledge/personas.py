"""The library's shelf of personas: roles for a model to play, which every project shares."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from nexus_core.errors import Conflict, Forbidden
from nexus_core.knowledge import shelves, skill_file
from nexus_core.runtime.context import PERSON, Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import Text
from nexus_core.store.library import Entry, Library, clean, content
from nexus_core.text import one_line
from nexus_core.work import revisions

SHELF, PREFIX = "personas", "persona:"


def from_markdown(text: str, name: str = "") -> Entry:
    """A subagent's file. Its `model` and `tools` are another client's, so they are kept and have no effect."""
    head, instructions = skill_file.split(text)
    head = {key.lower() if key.lower() == "domain" else key: value for key, value in head.items()}
    tags, description = head.pop("tags", None), head.pop("description", None)
    persona = {
        "name": head.pop("name", None) or name,
        # Published subagents often have pages of examples in their description.
        "description": one_line(description, 1_000) if isinstance(description, str) else description,
        "domain": head.pop("domain", None),
        "tags": tags.split(",") if isinstance(tags, str) else tags,
    }
    return clean(SHELF, persona | {"instructions": instructions, "front_matter": head})


@cache
def _shipped() -> list[Entry]:
    files = sorted(Path(__file__).with_name("shipped_personas").glob("*.md"))
    return [from_markdown(file.read_text(encoding="utf-8"), file.stem) | {"author": "nexus"} for file in files]


def opened(ctx: Context) -> AbstractContextManager[Library]:
    return shelves.opened(ctx, SHELF, _shipped)


def everyone(ctx: Context) -> list[Entry]:
    with opened(ctx) as library:
        return library.all(SHELF)


def require(ctx: Context, name: str) -> Entry:
    with opened(ctx) as library:
        return shelves.require(library, SHELF, name.strip().removeprefix(PREFIX))


def prompt(persona: Entry) -> str:
    """One that was typed into the library may have a description alone."""
    return persona["instructions"] or f"You are {persona['name']}. {persona['description']}".strip()


def domain(persona: Entry) -> str:
    return persona["domain"].lower() or "general"


def as_record(persona: Entry) -> Result:
    name = persona["name"]
    return persona | {"id": name, "kind": "persona", "ref": PREFIX + name, "project": None, "domain": domain(persona)}


def protect(ctx: Context, persona: Entry) -> None:
    """A workflow may give a persona rights that the agent who would rewrite it lacks."""
    if not ctx.is_human and persona["author"] in ("", "nexus", PERSON):
        raise Forbidden(f"Only the user can change or delete {persona['name']}.", "Save yours under another name.")


def store(ctx: Context, library: Library, persona: Entry, *, replace: bool) -> Result:
    persona = clean(SHELF, persona)
    for field in ("description", "instructions"):
        Text(required=True).clean(field, persona[field])
    if (old := library.get(SHELF, persona["name"])) and content(old) != content(persona):
        protect(ctx, old)
        if not replace:
            raise Conflict(f"The library has a different {persona['name']}.", "Choose another name, or use replace.")
    persona, changed = revisions.save(ctx, library, SHELF, persona)
    receipt = ctx.records.event.message if changed else f"No change to persona {persona['name']}"
    return as_record(persona) | {"receipt": receipt}
