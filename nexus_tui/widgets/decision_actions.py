"""What can be done to the decision under the cursor, whether that is in a list, the drawing or the tree."""

from functools import partial

from textual.content import Content

from nexus_core.knowledge import graph_walks, why
from nexus_core.runtime.operation import Result
from nexus_core.store.kinds import Record, parse_ref
from nexus_core.work import bulk, removal
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.widgets import cells, graph_views, outside, record
from nexus_tui.widgets import knowledge_forms as forms
from nexus_tui.widgets.dialogs import Reader
from nexus_tui.widgets.views import Browser


class DecisionActions(Browser):
    async def reveal(self, ref: str) -> None:
        """Move the cursor to a new decision."""

    async def _decision(self) -> Record:
        ref = self.selected()["ref"]
        if not ref.startswith("decision:"):
            raise Unavailable(f"{ref} is not a decision.", "Move to one first.")
        return await self.app.store.run(lambda ctx: record.read(ctx, ref))

    async def reach(self, decision: Record, limit: int) -> Result:
        id = parse_ref(decision["ref"])[1]
        return await self.app.store.slow(partial(graph_walks.blast_radius, decision_id=id, limit=limit))

    async def about_file(self, file: Record) -> Content:
        path, project = file["ref"].removeprefix("file:"), (self.view.selected or {}).get("project")
        lines: list[cells.Part] = [(path, "bold")]
        for item in (await self.app.store.slow(partial(why.why, path=path, project=project)))["items"]:
            lines += ["", cells.line((f"{item['ref']} ", "$secondary"), graph_views.title(item))]
            lines += [(f"! {item['stale_reason']}", "$warning")] if item["stale"] else []
        return cells.stack(lines)

    async def read(self, node: Record) -> None:
        if node["kind"] == "file":
            await self.app.push_screen(Reader("File", await self.about_file(node)))
        else:
            await record.open_record(self.app, node["ref"])

    def copy(self) -> None:
        node = self.selected()
        text = node.get("hub") or f"{node['ref']} {node.get('decision') or node.get('title') or node.get('name', '')}"
        self.app.copy_to_clipboard(text)
        self.app.notify(f"Copied {node['ref']}")

    @action("decision.new", "n", "Record a decision", footer="new", writes=True)
    async def new(self) -> None:
        await self.app.push_screen(forms.new_decision(self, self.reveal))

    @action("decision.link", "L", "Link the decision to another", footer="link", writes=True)
    async def link(self) -> None:
        await self.app.push_screen(forms.link(self, await self._decision(), graph_views.decision_row))

    @action("decision.blast", "b", "Show the blast radius", footer="blast")
    async def show_blast(self) -> None:
        decision = await self._decision()
        text = graph_views.blast(await self.reach(decision, 500))
        await self.app.push_screen(Reader(f"Changing {decision['ref']} {graph_views.title(decision)}", text))

    @action("decision.edit", "e", "Edit the decision", writes=True)
    async def edit(self) -> None:
        await self.app.push_screen(forms.edit_decision(self, await self._decision()))

    @action("decision.edit-outside", "E", "Edit its reason in your editor", writes=True)
    async def edit_outside(self) -> None:
        ref = self.selected()["ref"]
        await outside.edit(self.app, ref if outside.can_edit(self.app, ref) else (await self._decision())["ref"])

    @action("decision.unlink", "U", "Remove a link", writes=True)
    async def unlink(self) -> None:
        async def remove(link: Record) -> None:
            await self.app.change(partial(removal.delete, ref=f"link:{link['id']}"))

        if edge := self.selected().get("edge"):
            if edge["id"] is None:
                raise Unavailable("That is one of a record's files, not a link.", "Edit the record to remove it.")
            await remove(edge)
        elif (decision := await self._decision())["links"]:
            await self.app.push_screen(forms.unlink(decision, remove))
        else:
            raise Unavailable(f"{decision['ref']} has no links.", f"{self.app.key_for('decision.link')} adds one.")

    @action("decision.delete", "d", "Delete the decision", writes=True)
    async def delete(self) -> None:
        if self.focused is self.view and isinstance(self.view, graph_views.Conflicts):
            raise Unavailable("A conflict has two sides.", "Resolve it, or move to the side that you mean.")
        marked = list(self.view.marks.values()) if self.focused is self.view else []
        chosen = [each | {"kind": parse_ref(each["ref"])[0].name} for each in marked] or [await self._decision()]
        await self.app.change(
            lambda ctx: bulk.together(ctx, "Deleted", chosen, lambda ctx, each: removal.delete(ctx, ref=each["ref"]))
        )
        self.view.unmark()
