"""Creating an agent of the pool, changing one, and saying what it may do."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, get_args

from nexus_core.agents import pool, rights
from nexus_core.agents.toolbox import Grant
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.text import one_line
from nexus_tui.shell.page import Page
from nexus_tui.widgets.agents.desk import announce, names, numbers
from nexus_tui.widgets.dialogs import Picker, labelled
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import listed

_UNSANDBOXED = "Commands run as you, with no sandbox"
_RIGHTS: list[Record] = [
    {"label": "Only read", "grants": []},
    {"label": "Read and write files", "grants": ["write"]},
    {"label": "Read and run commands", "grants": ["commands"], "note": _UNSANDBOXED},
    {"label": "Read, write files and run commands", "grants": ["commands", "write"], "note": _UNSANDBOXED},
]


def _fields(agent: Record) -> list[Field]:
    return [
        Field("role", "Role", agent.get("role", ""), "Such as: reviews designs; or persona:NAME"),
        Field("model", "Model", agent.get("model", ""), "sonnet, opus, local, or provider:name"),
        Field("tags", "Tags", ", ".join(agent.get("tags", ())), "For broadcasts, separated by commas"),
        Field("system_prompt", "Instructions", agent.get("system_prompt", ""), lines=4),
    ]


def spawn(page: Page, then: Callable[[str], Awaitable[object]]) -> Form:
    async def save(values: Values) -> None:
        values["tags"] = names(values["tags"])
        work = partial(pool.spawn, project=page.one_project, **values)
        await announce(page.app, agent := await page.app.store.run(work))
        await then(agent["ref"])

    return Form("New agent", [Field("name", "Name", hint="Such as architect"), *_fields({})], save)


def configure(page: Page, agent: Record) -> Form:
    async def save(values: Values) -> None:
        given: dict[str, Any] = values | {"tags": names(values["tags"])} | dict.fromkeys(("max_history", "max_tokens"))
        given |= numbers(values, max_history=int, max_tokens=int)
        if changes := {name: given[name] for name in dialog.changed}:
            work = partial(pool.configure, agent=agent["ref"], project=agent["project"], **changes)
            await announce(page.app, await page.app.store.run(work))

    limits = [
        Field("max_history", "Messages kept", str(agent["max_history"])),
        Field("max_tokens", "Tokens a reply", str(agent["max_tokens"])),
    ]
    return (dialog := Form(f"Configure {one_line(agent['name'])}", [*_fields(agent), *limits], save))


def permit(page: Page, agent: Record) -> Picker:
    def find(_: Context, query: str, limit: int, offset: int) -> Result:
        rows = [row | {"note": "as now"} if row["grants"] == agent["grants"] else row for row in _RIGHTS]
        return listed(rows, limit, offset, query)

    def apply(ctx: Context, wanted: list[Grant]) -> Result:
        grant = partial(rights.grant, ctx, agent=agent["ref"], project=agent["project"])
        unwanted = [each for each in get_args(Grant) if each not in wanted and each in agent["grants"]]
        revoked = grant(grants=unwanted, revoke=True) if unwanted else None
        return revoked if revoked and not wanted else grant(grants=wanted)

    def chosen(row: Record) -> Awaitable[object]:
        return page.app.change(partial(apply, wanted=row["grants"]))

    return Picker(f"What may {one_line(agent['name'])} do?", find, labelled, chosen, key="label")
