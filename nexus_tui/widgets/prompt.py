"""A line to type a question in, which remembers the earlier ones as a shell does."""

from collections.abc import Awaitable, Callable, Iterable

from textual import events
from textual.widgets import Input

from nexus_tui.shell.actions import action
from nexus_tui.widgets import cells


class Prompt(Input):
    """Type a question. Up and down go through the earlier ones."""

    DEFAULT_CSS = "Prompt { height: 3; padding: 0 1; }"

    def __init__(self, send: Callable[[], Awaitable[None]], leave: Callable[[], object]) -> None:
        super().__init__(select_on_focus=False, classes="panel")
        self._send, self._leave = send, leave
        self._earlier: list[str] = []
        self._back, self._draft = 0, ""

    def remember(self, questions: Iterable[str]) -> None:
        """Newest first. They go before those known already."""
        lines = (cells.line(" ".join(question.split())).plain for question in questions)
        self._earlier, self._back = list(dict.fromkeys(filter(None, (*lines, *self._earlier)))), 0

    def put(self, text: str) -> None:
        self.value, self.cursor_position = text, len(text)

    def on_paste(self, event: events.Paste) -> None:
        """Left to itself, the field would keep only the first line."""
        event.prevent_default()
        event.stop()
        self.replace(cells.line(" ".join(event.text.splitlines())).plain, *self.selection)

    def _recall(self, back: int) -> None:
        if 0 <= back <= len(self._earlier):
            self._draft = self._draft if self._back else self.value
            self._back = back
            self.put(self._earlier[back - 1] if back else self._draft)

    @action("prompt.send", "enter", "Ask", footer="ask", writes=True, palette=False)
    async def send(self) -> None:
        await self._send()

    @action("prompt.earlier", "up", "The question before", footer="earlier", palette=False)
    def earlier(self) -> None:
        self._recall(self._back + 1)

    @action("prompt.later", "down", "The question after", palette=False)
    def later(self) -> None:
        self._recall(self._back - 1)

    @action("prompt.leave", "escape", "Stop typing, and keep the draft", footer="back", palette=False)
    def leave(self) -> None:
        self._leave()
