"""What the tabs of screen 0 have in common: a list, what stands beside it, and slow changes."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.content import Content

from nexus_core.errors import Invalid
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.fields import shown
from nexus_core.store.kinds import Record
from nexus_tui.shell.actions import Unavailable
from nexus_tui.shell.live import Refresh
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells, states
from nexus_tui.widgets.form import Field, Form, Values
from nexus_tui.widgets.rows import Rows, listed
from nexus_tui.widgets.views import MOST, Sheet
from nexus_tui.widgets.working import Working

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

Work = Callable[[Context], Result]


class Desk(Sheet):
    """`rows` is the tab's main list, and `describe` fills what stands beside it."""

    rows: Rows

    def __init__(self, page: Page, tab: str, *, urgent: bool = False) -> None:
        super().__init__(tab, urgent=urgent)
        self.page = page
        self.redescribe = Refresh(page, self.describe)

    async def load(self) -> None:
        await self.rows.reload()
        self.redescribe()

    async def describe(self) -> None:
        """Read and show the details of the selected row."""

    def tick(self) -> None:
        """Called a few times a second, for what changes without a write, as live output does."""

    def highlighted(self, rows: Rows) -> None:
        self.redescribe()

    def as_text(self) -> str:
        """What is copied, or opened in an editor."""
        raise NotImplementedError

    async def pick(self, ref: str) -> None:
        await self.rows.select(ref)
        await self.describe()

    def leave(self) -> None:
        """Back to the main list."""
        self.page.minimize()
        self.page.set_focus(self.rows)

    def current(self) -> Record:
        if self.rows.selected is None:
            raise Unavailable("Nothing is selected.", states.with_keys(self.app, self.rows.empty))
        return self.rows.selected

    def paged(self, operation: Callable[..., Result], label: Callable[[Record], str], **scope: Any) -> Result:
        """A page of an operation's list, given `limit` and `offset`. A filter reads the first `MOST` rows."""
        if not self.page.filter:
            return operation(**scope)
        items = [item | {"label": label(item)} for item in operation(**scope | {"limit": MOST, "offset": 0})["items"]]
        return listed(items, scope["limit"], scope["offset"], self.page.filter)

    def hints(self, text: str) -> Content:
        """Keys that the footer has no room for, to go on a border."""
        return cells.line((states.with_keys(self.app, "" if self.app.store.readonly else text), cells.MUTED))


def refuse_in_demo(app: "Frame") -> None:
    if app.demo:
        raise Unavailable("The demo starts no agent, model or job.", "Run `nexus` in a project of your own.")


async def announce(app: "Frame", result: Result, said: str = "") -> None:
    """Name a change that is made, with any warning, and show its effect."""
    await app.change(lambda _: {"receipt": said or result["receipt"]})
    if result.get("warning"):
        app.notify(result["warning"], severity="warning", timeout=10)


def slow_form(
    app: "Frame",
    title: str,
    fields: Sequence[Field],
    doing: str,
    work: Callable[[Values], Work],
    then: Callable[[Result], Any],
    verb: str = "start",
) -> Form:
    """A form whose work runs git or starts a worker. If that fails, the form comes back with what was typed."""

    async def save(values: Values) -> Working:
        async def failed(error: Exception) -> None:
            typed = [field._replace(value=values[field.name]) for field in fields]
            await app.push_screen(again := slow_form(app, title, typed, doing, work, then, verb))
            await again.failed(error)

        return Working(doing, work(values), then, failed, kept="")

    form = Form(title, fields, save)
    form.verb = verb
    return form


def slowly(app: "Frame", doing: str, work: Work, then: Callable[[Result], Any] | None = None) -> Callable[[], Any]:
    """For a `Confirm` to call."""
    return lambda: app.push_screen(Working(doing, work, then or partial(announce, app), kept=""))


def numbers(values: Values, **kinds: type[int] | type[float]) -> dict[str, Any]:
    """Those of these fields that are filled in."""
    found = {}
    for name, kind in kinds.items():
        if text := values[name].strip().removeprefix("$"):
            try:
                found[name] = kind(re.sub(r",(?=\d{3}\b)", "", text))
            except ValueError:
                example = "3" if kind is int else "2.50"
                raise Invalid(f"{shown(text)} is not a number that fits here.", f"Use one such as {example}.") from None
    return found


def is_yes(text: str) -> bool:
    if (word := text.strip().lower()) not in ("", "y", "yes", "n", "no"):
        raise Invalid(f"{shown(text)} is neither yes nor no.", "Type one of the two.")
    return word.startswith("y")


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
