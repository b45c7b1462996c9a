"""The dialogs for writing decisions, links, memories and skills."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from nexus_core.knowledge import browsing, curation, decisions, memories, skills
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.dialogs import Picker, labelled
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import Draw, listed

Then = Callable[[str], Awaitable[None]]
"""Called with the ref of what was made."""

_SEPARATORS = {"tags": ",", "files": ",", "alternatives": "\n"}
_RELATIONS = {
    "led_to": "led to",
    "depends_on": "depends on",
    "informs": "informs",
    "related": "is related to",
    "contradicts": "contradicts",
    "replaced": "is deprecated, and replaced by",
    "experimental": "is an experiment on",
}


def arguments(values: Values) -> dict[str, Any]:
    """Fields that hold lists are split."""
    return {
        name: [part.strip() for part in text.split(_SEPARATORS[name]) if part.strip()] if name in _SEPARATORS else text
        for name, text in values.items()
    }


def _tags(record: Record) -> Field:
    return Field("tags", "Tags", ", ".join(record.get("tags", ())), "Separated by commas")


def _files(record: Record) -> Field:
    hint = "path or path::symbol; it goes stale when that code changes"
    return Field("files", "Files", ", ".join(record.get("files", ())), hint)


def _creating(page: Page, title: str, fields: list[Field], create: Callable[..., Result], then: Then) -> Form:
    async def save(values: Values) -> None:
        await then((await page.app.change(partial(create, **arguments(values))))["ref"])

    return Form(title, fields, save)


def _editing(page: Page, record: Record, fields: list[Field], update: Callable[..., Result]) -> Form:
    async def save(_: Values) -> None:
        if form.changed:
            await page.app.change(partial(update, **arguments(form.changed)))

    form = Form(f"Edit {record['ref']}", fields, save)
    return form


def _decision_fields(decision: Record) -> list[Field]:
    text, states = decision.get("decision", ""), "active, proposed, validated, deprecated or reference"
    return [
        Field("decision", "Decision", text, "What was chosen", lines=3 if "\n" in text else 1),
        Field("rationale", "Why", decision.get("rationale", ""), lines=3),
        Field("alternatives", "Rejected", "\n".join(decision.get("alternatives", ())), "One to a line", lines=2),
        _files(decision),
        _tags(decision),
        Field("lifecycle", "State", decision.get("lifecycle", "active"), states),
    ]


def new_decision(page: Page, then: Then) -> Form:
    record = partial(decisions.record_decision, project=page.one_project)
    return _creating(page, "New decision", _decision_fields({}), record, then)


def edit_decision(page: Page, decision: Record) -> Form:
    async def save(_: Values) -> None:
        if changed := arguments(form.changed):
            emptied = "rationale" in changed and not changed["rationale"].strip()
            update = partial(decisions.update_decision, id=decision["id"], clear_rationale=emptied)
            await page.app.change(partial(update, **changed))

    form = Form(f"Edit {decision['ref']}", _decision_fields(decision), save)
    return form


def link(page: Page, start: Record, draw: Draw) -> Picker:
    """Asks for the other decision, and then for how the two are related."""

    async def ask_how(end: Record) -> None:
        other = f"{end['ref']} {one_line(end['decision'], 200)}"
        rows = [{"label": f"{words} {other}", "words": words, "rel": rel} for rel, words in _RELATIONS.items()]

        def find(_: Context, query: str, limit: int, offset: int) -> Result:
            return listed(rows, limit, offset, query, by="words")

        def draw_how(row: Record, _: int) -> list[cells.Part]:
            return [cells.line((row["words"], "bold $secondary"), " ", other)]

        async def save(row: Record) -> None:
            await page.app.change(partial(decisions.link_decisions, from_=start["id"], to=end["id"], rel=row["rel"]))

        await page.app.push_screen(Picker(f"{title} …", find, draw_how, save, key="rel"))

    def others(ctx: Context, query: str, limit: int, offset: int) -> Result:
        return browsing.decisions(ctx, page.project, query, limit, offset)

    title = f"{start['ref']} {one_line(start['decision'], 50)}"
    return Picker(f"Link {title} to", others, draw, ask_how)


def unlink(record: Record, remove: Callable[[Record], Any]) -> Picker:
    rows = [
        link | {"label": f"{'→' if link['from'] == record['ref'] else '←'} {link['rel']} {link['other']}", "note": ""}
        for link in record["links"]
    ]

    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        return listed(rows, limit, offset, query)

    return Picker(f"Remove a link of {record['ref']}", find, labelled, remove)


def _memory_fields(memory: Record) -> list[Field]:
    if memory.get("type") == "episode":
        texts = [Field(name, name.capitalize(), memory[name], lines=2) for name in ("situation", "action", "outcome")]
    else:
        texts = [Field("content", "Memory", memory.get("content", ""), "What later sessions should know", lines=6)]
    return [*texts, _tags(memory), _files(memory)]


def new_memory(page: Page, then: Then) -> Form:
    store = partial(memories.store_memory, project=page.one_project)
    return _creating(page, "New memory", _memory_fields({}), store, then)


def edit_memory(page: Page, memory: Record) -> Form:
    return _editing(page, memory, _memory_fields(memory), partial(curation.update_memory, id=memory["id"]))


def supersede(page: Page, memory: Record, then: Then) -> Form:
    fields = [Field("content", "True now", hint=f"Was: {one_line(memory['content'], 300)}", lines=6), _files(memory)]
    replace = partial(curation.supersede_memory, id=memory["id"])
    return _creating(page, f"Supersede {memory['ref']}", fields, replace, then)


def _skill_fields(skill: Record) -> list[Field]:
    return [
        Field("description", "Description", skill.get("description", ""), "What it does and when to use it"),
        Field("instructions", "Instructions", skill.get("instructions", ""), "Each {{word}} is a parameter", lines=8),
        _tags(skill),
    ]


def new_skill(page: Page, then: Then) -> Form:
    return _creating(page, "New skill", [Field("name", "Name"), *_skill_fields({})], skills.save_skill, then)


def edit_skill(page: Page, skill: Record) -> Form:
    return _editing(page, skill, _skill_fields(skill), partial(skills.save_skill, name=skill["name"]))
