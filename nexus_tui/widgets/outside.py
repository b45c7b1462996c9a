"""Opening whatever is on show in the user's own editor."""

from typing import TYPE_CHECKING

from nexus_tui.shell import editor
from nexus_tui.widgets import knowledge_forms, record, task_forms

if TYPE_CHECKING:
    from nexus_tui.shell.frame import Frame

_FORMS = {"task": task_forms.edit, "decision": knowledge_forms.edit_decision, "memory": knowledge_forms.edit_memory}


def can_edit(app: "Frame", ref: object) -> bool:
    return isinstance(ref, str) and ref.partition(":")[0] in _FORMS and not app.store.readonly


async def edit(app: "Frame", ref: str) -> None:
    """Edit a record's long text, and save it."""
    found = await app.store.run(lambda ctx: record.read(ctx, ref))
    await app.push_screen(form := _FORMS[found["kind"]](app.page, found))
    await form.through_editor()


def view(app: "Frame", text: str) -> None:
    """For text that cannot be changed here, which the user may want to search or save elsewhere."""
    if editor.edit(app, text) != text:
        app.notify("That was a copy to read, so your changes to it were not kept.", severity="warning")
