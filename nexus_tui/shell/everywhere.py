"""The actions that work on every screen. What they open is imported when it is first used."""

from nexus_core.work import undo
from nexus_tui.shell.actions import Unavailable, action
from nexus_tui.shell.frame import Frame


class Everywhere(Frame):
    @action("app.commands", "ctrl+p", "Commands and themes", footer="commands", palette=False)
    async def open_commands(self) -> None:
        from nexus_tui.shell import finders

        await self.push_screen(finders.commands(self))

    @action("app.help", "? f1", "Help", footer="help")
    async def open_help(self) -> None:
        from nexus_tui.shell import guidance

        await self.push_screen(guidance.help_for(self))

    @action("app.search", "ctrl+k", "Search all records")
    async def open_search(self) -> None:
        from nexus_tui.shell import finders

        await self.push_screen(finders.records(self))

    @action("app.thoughts", "ctrl+t", "Thought stack")
    async def open_thoughts(self) -> None:
        from nexus_tui.shell import finders

        await self.push_screen(finders.Thoughts(self))

    @action("app.go", ":", "Go to a screen or record")
    async def open_destinations(self) -> None:
        from nexus_tui.shell import finders

        await self.push_screen(finders.destinations(self))

    @action("app.project", "P", "Switch project")
    async def open_projects(self) -> None:
        from nexus_tui.shell import finders

        await self.push_screen(finders.project_switcher(self))

    @action("app.jump", "ctrl+o", "Jump to a panel")
    async def open_jump(self) -> None:
        from nexus_tui.shell import guidance

        await self.push_screen(guidance.Jump(self.page))

    @action("app.back", "[", "Back to the previous screen")
    async def go_back(self) -> None:
        await self._walk(back=True)

    @action("app.forward", "]", "Forward to the next screen")
    async def go_forward(self) -> None:
        await self._walk(back=False)

    async def _walk(self, *, back: bool) -> None:
        if not (visit := self.history.step(self.here, back=back)):
            raise Unavailable(f"There is no {'earlier' if back else 'later'} screen.", "The digits switch screens.")
        await self.go(*visit, remember=False)

    @action("app.undo", "z", "Undo your last change", writes=True)
    async def undo(self) -> None:
        await self.page.show_change((await self.change(undo.undo))["subject"])

    @action("app.redo", "Z", "Redo", writes=True)
    async def redo(self) -> None:
        await self.page.show_change((await self.change(undo.redo))["subject"])

    @action("app.setup", "S", "Set up a coding client", writes=True)
    async def open_setup(self) -> None:
        from nexus_tui.shell import first_run

        await first_run.set_up(self)

    @action("app.import", "I", "Import records from another tool", writes=True)
    async def open_import(self) -> None:
        from nexus_tui.shell import first_run

        await first_run.bring_in(self)

    @action("app.doctor", "", "Doctor: check the store, clients and hooks")
    async def open_doctor(self) -> None:
        from nexus_tui.shell import upkeep

        await upkeep.check(self)

    @action("app.backup", "", "Backup: copy the store and the library", writes=True)
    async def back_up(self) -> None:
        from nexus_tui.shell import upkeep

        await upkeep.back_up(self)

    @action("app.cancel", "ctrl+x", "Cancel the work that is running")
    async def cancel_work(self) -> None:
        from nexus_tui.shell import finders

        match [job for job in self.jobs if not job.cancelled]:
            case []:
                raise Unavailable("There is nothing to cancel.", "The footer names work while it runs.")
            case [job]:
                job.cancel()
            case several:
                await self.push_screen(finders.jobs(several))

    @action("app.quit", "q ctrl+c", "Quit")
    def leave(self) -> None:
        self.exit()
