"""Fitting sections of text into a number of bytes, so that no section can crowd out the rest."""

from collections.abc import Sequence

from nexus_core.text import clip, size


class Section:
    """Entries, best first, under a heading.

    Args:
        share: The bytes that this section can count on. What others leave over is offered to it as well.
        total: How many there are in all, if `entries` holds only the best.
        cut: What to end the first entry with if it is too long. It is cut to fit rather than left out.
    """

    def __init__(
        self, heading: str, noun: str, entries: Sequence[str], *, share: int, total: int = 0, cut: str | None = None
    ) -> None:
        self.heading, self.noun, self.entries, self.share, self.cut = heading, noun, entries, share, cut or ""
        self.total = max(total, len(entries))
        self.shown: list[str] = []

    @property
    def left_out(self) -> int:
        return self.total - len(self.shown)

    def text(self) -> str:
        return "\n".join([f"\n## {self.heading}", *self.shown, ""]) if self.shown else ""

    def fill(self, room: int) -> int:
        """Show what fits in the room, and return the bytes used."""
        self.shown = []
        room -= size(self.heading) + 5
        for entry in self.entries:
            if size(entry) >= room:
                if not self.shown and room > 2 * size(self.cut) + 100:
                    self.shown.append(clip(entry, room - size(self.cut) - 1) + self.cut)
                break
            self.shown.append(entry)
            room -= size(entry) + 1
        return size(self.text())


def fit(sections: Sequence[Section], room: int) -> str:
    """Give each section its share, then offer what is left to each in turn."""
    scale = min(1.0, room / max(sum(section.share for section in sections if section.entries), 1))
    used = [section.fill(int(section.share * scale)) for section in sections]
    for index, section in enumerate(sections):
        used[index] = section.fill(room - sum(used) + used[index])
    return "".join(section.text() for section in sections)
