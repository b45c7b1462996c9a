"""Editing a handover without ever overwriting, unseen, a version that someone else saved meanwhile."""

from functools import partial

from nexus_core.errors import Conflict
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record
from nexus_core.work import handovers
from nexus_tui.shell.page import Page
from nexus_tui.widgets import cells
from nexus_tui.widgets.form import Field, Form, Values


class HandoverForm(Form):
    def __init__(self, page: Page, card: Record | None) -> None:
        hint = "Where things stand, and what to do next. Markdown."
        title = f"Handover · {card['project']} {card['branch']}" if card else "New handover"
        super().__init__(title, [Field("content", "", card["content"] if card else "", hint, lines=24)], self._store)
        self._project, self._card = page.one_project, card

    async def _store(self, values: Values) -> None:
        if self.changed or self._card is None:
            await self.app.change(partial(self._write, content=values["content"]))

    def _write(self, ctx: Context, content: str) -> Result:
        card = self._card
        save = partial(handovers.update_handover, ctx, content=content, base_version=card["version"] if card else 0)
        if card is None:
            return save(project=self._project)
        # Saving by place also records the branch and commit that the card speaks of.
        return save() if card["worktree"] == ctx.place.worktree else save(id=card["id"])

    async def failed(self, error: Exception) -> None:
        if not isinstance(error, Conflict):
            await super().failed(error)
            return
        id = self._card["id"] if self._card else None
        latest = partial(handovers.handover_history, id=id, project=self._project, limit=1)
        self._card = theirs = (await self.app.store.run(latest))["items"][0]
        who = "You" if theirs["updated_by"] == "user" else cells.author(theirs["updated_by"])
        message = (
            f"{who} saved version {theirs['version']} meanwhile: - is only in that, + only in yours. "
            f"Merge above, then {self.app.key_for('form.save')} saves over it. History keeps both."
        )
        self.say((message, "$warning"), cells.diff(theirs["content"], self.values["content"]))
