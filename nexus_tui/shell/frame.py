"""What the cockpit runs on: keys become actions, failures become messages, and the store is watched for writes."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.widget import Widget

from nexus_core.errors import Cancelled, NexusError
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.text import clip, printable
from nexus_core.work import projects
from nexus_tui.shell import chores, themes
from nexus_tui.shell.actions import ACTIONS, Bound, Keymap, Unavailable, is_typed
from nexus_tui.shell.jobs import Job
from nexus_tui.shell.navigation import Destination, History, Visit
from nexus_tui.shell.page import Page
from nexus_tui.shell.store import Store
from nexus_tui.widgets.bars import KeyBar

POLL_SECONDS = 0.4
_EXPECTED_KEYS = ("n", "e", "d", "space")
"""They work in so many panels that silence in another would look like a fault."""


class Frame(App[None], inherit_bindings=False):
    """The application, without its screens or its global actions.

    Args:
        ctx: The person's context. The cockpit owns it from here on.
        demo: The workspace is a sample, so nothing outside it may be changed.
    """

    TITLE = "Nexus"
    CSS_PATH = Path(__file__).with_name("cockpit.tcss")
    ENABLE_COMMAND_PALETTE = False
    ESCAPE_TO_MINIMIZE = False
    NOTIFICATION_TIMEOUT = 4
    DESTINATIONS: ClassVar[tuple[Destination, ...]]

    def __init__(self, ctx: Context | None = None, *, demo: bool = False) -> None:
        super().__init__()
        ctx = ctx or Context()
        self.store, self.settings, self.demo = Store(ctx), ctx.settings, demo
        self.keymap = Keymap(self.settings.value("keys", {}))
        self.history = History()
        self.jobs: list[Job] = []
        """The long work that is running, oldest first."""
        self.project: str | None = None
        """What screens pass to operations: None for the current folder's project, a name, or `*`."""
        self.project_name = ""
        self.theme_names: list[str] = []
        self.animation_level = "none"
        self._said: set[str] = set()
        self._theme_files = themes.fingerprint(ctx.home)
        self._theme_problems = self._load_themes(self.settings.text("theme", themes.DEFAULT).lower())

    async def on_mount(self) -> None:
        for destination in self.DESTINATIONS:
            self.add_mode(destination.name, partial(lambda found: found.load()(), destination))
        await self.attempt(self._choose_project)
        await self.switch_mode(self.DESTINATIONS[0].name)
        self.run_worker(self._watch(), group="watch")
        if not self.demo:
            chores.start(self)
        self.call_after_refresh(self.attempt, self._report_settings)

    def on_unmount(self) -> None:
        self.store.close()

    async def _choose_project(self) -> None:
        """Opened from a folder that is no project, the cockpit shows them all."""

        def choose(ctx: Context) -> tuple[str | None, str]:
            lost = not ctx.place.in_git and not projects.find(ctx) and projects.list_projects(ctx, limit=0)["total"]
            return (projects.ALL, "all projects") if lost else (None, projects.name_of(ctx))

        self.project, self.project_name = await self.store.run(choose)

    @property
    def page(self) -> Page:
        """The screen on show, under any dialogs."""
        page = self.screen_stack[0]
        assert isinstance(page, Page)
        return page

    @property
    def busy(self) -> bool:
        """Whether anything is still being loaded in the background."""
        return any(worker.group != "watch" and not worker.is_finished for worker in self.workers)

    @property
    def here(self) -> Visit:
        return Visit(self.current_mode, self.page.filter)

    async def go(self, name: str, filter: str | None = None, *, remember: bool = True) -> None:
        """Open a screen as it was left or, given a filter, with that."""
        if remember and (name != self.current_mode or filter not in (None, self.page.filter)):
            self.history.leave(self.here)
        await self.switch_mode(name)
        if filter is not None and filter != self.page.filter:
            await self.page.set_filter(filter)

    async def reveal(self, name: str, what: str) -> None:
        """Open a screen without its filter, at one of its lists or records."""
        await self.go(name, "")
        await self.page.turn_to(what)

    def available(self, start: Widget | None = None) -> list[Bound]:
        """The actions that apply at a widget, by default the focused one, nearest first."""
        node: DOMNode = start or self.focused or self.screen
        found = [bound for owner in node.ancestors_with_self if owner is not self for bound in self.keymap.of(owner)]
        if node.screen.is_modal:
            return found
        for place in self.DESTINATIONS:
            found.append(self.keymap.bind(place.action, partial(self.go, place.name)))
        return found + self.keymap.of(self)

    def show_jobs(self) -> None:
        for screen in self.screen_stack[:1]:
            screen.query(KeyBar).refresh()

    def key_for(self, id: str) -> str:
        """The key to name in a hint."""
        declared = ACTIONS.get(id) or next(place.action for place in self.DESTINATIONS if place.action.id == id)
        return self.keymap.bind(declared, print).key or f"({declared.label}, in the palette)"

    async def on_event(self, event: events.Event) -> None:
        """Each key's action finishes before the next key is looked at, so fast typing lands where it was meant to."""
        if isinstance(event, events.Key) and not event.is_forwarded and self.screen_stack:
            key = event.character if event.is_printable and event.character and event.key != "space" else event.key
            typing = self.focused is not None and self.focused.check_consume_key(event.key, event.character)
            if key == "ctrl+q":
                return self.exit()
            bound = None if typing or is_typed(key, self.focused) else self.keymap.find(key, self.available())
            if self.screen.has_class("-tiny") and not (bound and bound.action.id == "app.quit"):
                # The notice hides the screen, so a key would change something that the user cannot see.
                return None
            if bound:
                await self._let_typing_land()
                return await self.perform(bound)
            if key in _EXPECTED_KEYS and not typing and not self.screen.is_modal:
                hint = f"{self.key_for('app.help')} lists the keys that work here."
                return self.report(Unavailable(f"{key} has nothing to act on in this panel.", hint))
            if not typing and (editing := self.active_bindings.get(event.key)) and editing.node is self.focused:
                # Left to Textual, a field's own keys, such as backspace, are applied after the letters that follow.
                await self._let_typing_land()
                if await self.run_action(editing.binding.action, editing.node):
                    return None
        return await super().on_event(event)

    async def _let_typing_land(self) -> None:
        landed = asyncio.Event()
        if self.focused and self.focused.check_consume_key("a", "a") and self.focused.call_later(landed.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(landed.wait(), 2)

    async def perform(self, bound: Bound) -> None:
        if bound.action.writes and self.store.readonly:
            self.report(Unavailable("Nexus was opened read-only.", "Open it without --readonly to make changes."))
        else:
            await self.attempt(bound.run)

    def trigger(self, id: str) -> None:
        """Do what an action's key does. This is how the mouse reaches actions."""
        if bound := next((bound for bound in self.available() if bound.action.id == id), None):
            self.call_later(self.perform, bound)

    async def attempt(self, work: Callable[[], Any]) -> None:
        """Run something that the user asked for. A failure becomes a message, and the cockpit stays open."""
        try:
            if inspect.isawaitable(result := work()):
                await result
        except Exception as error:  # noqa: BLE001
            self.report(error)

    async def change(self, work: Callable[[Context], Result]) -> Result:
        """Run a writing operation, name the change in a toast, and show its effect."""
        result = await self.store.run(work)
        self.clear_notifications()
        self.notify(result["receipt"].replace(f" · project {self.project_name}", ""))
        await self.page.reload()
        return result

    def explain(self, error: Exception) -> NexusError:
        """An error as the user should read it. A fault of Nexus's own is also logged."""
        if isinstance(error, NexusError):
            return error
        from nexus_core.runtime import failures

        return failures.record("cockpit", error)

    def report(self, error: Exception) -> None:
        self.clear_notifications()
        mild = isinstance(error, Unavailable | Cancelled)
        self.notify(str(self.explain(error)), severity="warning" if mild else "error")

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.notify(message, severity="warning", timeout=15)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Messages quote stored text, so they are never markup."""
        timeout = timeout or (10 if severity == "error" else None)
        super().notify(printable(clip(message, 600)), title=title, severity=severity, timeout=timeout, markup=False)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if not self.screen_stack:
                return
            await self.page.keep_current()
            if (files := themes.fingerprint(self.store.home)) != self._theme_files:
                self._theme_files = files
                for problem in self._load_themes(self.theme):
                    self.notify(problem, severity="warning", timeout=15)
                self.mutate_reactive(App.theme)

    def _load_themes(self, wanted: str) -> list[str]:
        found, problems = themes.load(self.store.home)
        for theme in found:
            self.register_theme(theme)
        self.theme_names = [theme.name for theme in found]
        if wanted in self.available_themes:
            self.theme = wanted
        elif found:
            self.theme = themes.DEFAULT
            problems.append(f"There is no theme {wanted}. Choose from: {', '.join(self.theme_names)}.")
        return problems

    def _report_settings(self) -> None:
        if self.store.hub:
            self.warn_once(
                f"The cockpit shows this machine's own store, not the hub at {self.store.hub}."
                " For the team's board, use commands such as `nexus tasks`, or open the cockpit on the hub's machine."
            )
        for problem in self._theme_problems:
            self.warn_once(problem)
        unknown = self.keymap.remapped.keys() - {place.action.id for place in self.DESTINATIONS}
        if unknown - ACTIONS.keys():
            # Only a user who remaps an action of another screen pays for importing them all.
            import_module("nexus_tui.shell.first_run")
            import_module("nexus_tui.shell.finders")
            for destination in self.DESTINATIONS:
                destination.load()
        problems = [f"there is no action {id}. Help lists the ids." for id in sorted(unknown - ACTIONS.keys())]
        for problem in self.keymap.problems + problems:
            self.warn_once(f"config.toml: {problem}")
