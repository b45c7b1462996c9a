"""A run's attempts, side by side and best first."""

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from nexus_core import clock
from nexus_core.store.kinds import Record
from nexus_core.text import count, one_line
from nexus_tui.shell.actions import action
from nexus_tui.shell.frame import Frame
from nexus_tui.widgets import cells
from nexus_tui.widgets.agents import words
from nexus_tui.widgets.cells import HEADING, MUTED, Part
from nexus_tui.widgets.lines import Lines

_NARROWEST, _WIDEST = 24, 60


def agents(attempt: Record) -> str:
    """More than one where a usage limit passed the work on."""
    named = dict.fromkeys(filter(None, [*(stint["agent"] for stint in attempt["stints"]), attempt["agent"]]))
    return one_line(" → ".join(named))


def sign(attempt: Record) -> tuple[str, str]:
    """An attempt waits for a client's limit, never for the person."""
    return words.sign("scheduled" if attempt["status"] == "waiting" else attempt["status"])


def _facts(run: Record, attempt: Record) -> list[tuple[str, str, str]]:
    """Each with its sign and style."""
    status, *reasons = attempt["reasons"] or [attempt["status"]]
    if attempt["resumes_at"]:
        status = f"waits for its limit until {clock.local(attempt['resumes_at'], '%a %H:%M')}"
    mark, style = sign(attempt)
    facts = [(mark, status, style), *(("·", reason, "") for reason in reasons)]
    clashes = (each for each in run["overlaps"] if each["worktree"] == attempt["worktree"])
    facts[1:1] = [("!", f"would conflict with {each['other_label']}", "$warning") for each in clashes]
    if attempt["error"] and not reasons:
        facts.append(("!", attempt["error"], "$error"))
    if attempt["comment"]:
        facts.append(("›", attempt["comment"], "$secondary"))
    return facts


def _size(attempt: Record) -> Content:
    changed = cells.line((f"+{attempt['added']:,} ", "$success"), (f"−{attempt['removed']:,}", "$error"))
    return changed if attempt["files_changed"] else Content("")


def in_full(run: Record, attempt: Record) -> Content:
    host = attempt["host"] and f"on {attempt['host']}"
    lines: list[Part] = [cells.joined([(agents(attempt), "bold"), _size(attempt), words.use(attempt), host or ""])]
    lines += [(f"{mark} {text}", style) for mark, text, style in _facts(run, attempt)]
    check = run["terms"]["check"] and f"$ {run['terms']['check']}\n{attempt['check_output'] or ''}".strip()
    sections = {
        "Said": attempt["answer"],
        "Check": check,
        count(attempt["files_changed"], "file"): "\n".join(attempt["files"]),
        "Branch": attempt["branch"],
        "Worktree": attempt["worktree"],
    }
    for heading, text in sections.items():
        lines += ["", (heading, HEADING), text] * bool(text)
    return cells.stack(lines)


class Attempts(Widget, can_focus=True):
    """The attempts of the selected run, best first, with the reasons for their rank. Up and down scroll the diff."""

    app: Frame
    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = True

    class Chosen(Message):
        pass

    def __init__(self, below: Lines) -> None:
        super().__init__(classes="panel")
        self.border_title, self._below = cells.line("Attempts"), below
        self.run: Record | None = None
        self._number: int | None = None
        """The one that the user chose. Until they do, it is the best."""

    @property
    def _all(self) -> list[Record]:
        return self.run["attempts"] if self.run else []

    @property
    def selected(self) -> Record | None:
        chosen = (each for each in self._all if each["number"] == self._number)
        winners = (each for each in self._all if self.run and each["branch"] == self.run["winner"])
        return next(chosen, None) or next(winners, None) or next(iter(self._all), None)

    def show(self, run: Record | None) -> None:
        if run != self.run:
            if not (run and self.run and run["ref"] == self.run["ref"]):
                self._number = None
            self.run = run
            title = [run["ref"], (f" {one_line(run['title'])}", MUTED)] if run else ["Attempts"]
            self.border_title = cells.line(*title)
            self.refresh()

    def _in_view(self) -> tuple[list[Record], int]:
        """And the width of each."""
        room = max(1, min(len(self._all), self.size.width // _NARROWEST))
        first = self._all.index(self.selected) // room * room if self.selected else 0
        first = max(0, min(first, len(self._all) - room))
        return self._all[first : first + room], min(self.size.width // room, _WIDEST)

    def render(self) -> Content:
        if not self.run:
            return cells.line((" Each attempt's check and rank appear here, side by side.", MUTED))
        shown, width = self._in_view()
        more = f"{len(shown)} of {len(self._all)} shown" * (len(shown) < len(self._all))
        if more != (self.border_subtitle or ""):
            self.border_subtitle = more
        cards = [self._card(each, width) for each in shown]
        return cells.stack(cells.line(*across) for across in zip(*cards, strict=True))

    def _card(self, attempt: Record, width: int) -> list[Content]:
        assert self.run
        room, height = width - 3, self.size.height
        won = attempt["branch"] == self.run["winner"]
        crown = ("★ merged" if self.run["status"] == "merged" else "★ best") * won
        name = cells.line((f"#{attempt['number']} ", HEADING), (agents(attempt), "bold"))
        lines: list[Part] = [cells.spread(name, (crown, "bold $accent"), room)]
        spent = words.use(attempt)
        spent = spent if _size(attempt).cell_length + len(spent) + 2 <= room else spent.partition(" ~")[0]
        lines += [figures] if (figures := cells.joined([_size(attempt), (spent, MUTED)], "  ")) else []
        for mark, text, style in _facts(self.run, attempt):
            for index, part in enumerate(cells.wrap(text, room - 2, max(1, min(2, height - len(lines))))):
                lines.append(cells.line(("  " if index else f"{mark} ", style or MUTED), (part, style)))
        if attempt["answer"] and len(lines) < height:
            lines += [(part, f"italic {MUTED}") for part in cells.wrap(attempt["answer"], room, height - len(lines))]
        chosen = attempt is self.selected
        edge = ("▌" if self.has_focus else "▏", "$primary") if chosen else " "
        rows = [cells.line(edge, cells.fit(line, room), " ") for line in [*lines, *[""] * height][:height]]
        ground = "on $block-cursor-blurred-background" * (chosen and self.has_focus)
        return [cells.line(row.stylize_before(ground) if ground else row, " ") for row in rows]

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def _choose(self, attempt: Record) -> None:
        self._number = attempt["number"]
        self.refresh()
        self.post_message(self.Chosen())

    def step(self, way: int) -> bool:
        """False if there is no attempt on that side."""
        index = self._all.index(self.selected) + way if self.selected else -1
        if moved := 0 <= index < len(self._all):
            self._choose(self._all[index])
        return moved

    def on_click(self, event: events.Click) -> None:
        shown, width = self._in_view()
        for attempt in shown[max(0, event.x - 1) // max(width, 1) :][:1]:
            self._choose(attempt)
            if event.chain == 2:
                self.app.trigger("record.open")

    @action("text.down", "j down", "Scroll down", palette=False)
    def down(self) -> None:
        self._below.down()

    @action("text.up", "k up", "Scroll up", palette=False)
    def up(self) -> None:
        self._below.up()

    @action("text.page-down", "pagedown ctrl+d space", "Down a page", palette=False)
    def page_down(self) -> None:
        self._below.page_down()

    @action("text.page-up", "pageup ctrl+u", "Up a page", palette=False)
    def page_up(self) -> None:
        self._below.page_up()
