"""Choosing the lines of a file that are worth their tokens, and writing them out. Lines count from 0 here."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise

from nexus_core.knowledge.symbols import Span
from nexus_core.text import one_line
from nexus_core.workspace.reading import tokens, words
from nexus_core.workspace.reading.query import Query

_WHOLE, _WINDOW = 80, 30
"""A definition of up to `_WHOLE` lines is sent in one piece. Anything longer comes in windows."""
_WEAKEST = 0.4
_MARK = 5
"""Tokens for the line that numbers a range."""
_SIGNATURE = 8


class Source:
    def __init__(self, path: str, text: str, spans: Sequence[Span], query: Query) -> None:
        self.path, self.text, self._query = path, text, query
        self.lines = text.removesuffix("\n").split("\n") if text else []
        self.spans = [span for span in spans if span.end < len(self.lines)]
        self.cost = tokens.estimate(text)

    def ranges(self, room: int) -> set[int]:
        """The passages that are most like the task, each under the signatures that enclose it."""
        chosen: set[int] = set()
        scored = sorted(self._passages(), key=lambda each: (-each[0], each[1].start))
        for score, passage in scored:
            if not score or score < _WEAKEST * scored[0][0] or room < 4 * _MARK:
                break
            around = [span for span in self.spans if span.start < passage.start <= span.end]
            heads = [line for span in around for line in range(span.start, span.signed + 1)[:_SIGNATURE]]
            new = {*passage, *heads} - chosen
            cost = tokens.estimate("\n".join(self.lines[line] for line in new)) + _MARK * (1 + len(around))
            if cost <= room:
                chosen |= new
                room -= cost
        # Blank lines between two ranges cost less than numbering the second.
        for (_, last), (first, _) in pairwise(runs(chosen)):
            if len("\n".join(self.lines[last : min(first - 1, last + _SIGNATURE)])) < _SIGNATURE - 1:
                chosen.update(range(last, first - 1))
        return chosen

    def outline(self, room: int) -> str:
        """The first line of each definition or section. If not all fit, those like the task and the outermost stay."""
        # Among equals, functions and classes come before constants of one line.
        spans = sorted(self.spans, key=lambda span: span.start == span.end)
        named = [(span.start, span.name) for span in spans] or self._headings()
        named.sort(key=lambda each: (-self._query.weigh(words.keys_of(each[1])), each[1].count(".")))
        kept: dict[int, str] = {}
        for line, name in named:
            # Java and C# put annotations before the line that has the name.
            own, ahead = name.rpartition(".")[2], range(line, min(line + _SIGNATURE, len(self.lines)))
            line = next((each for each in ahead if own in self.lines[each]), line)
            entry = f"{line + 1}: {'  ' * name.count('.')}{one_line(self.lines[line], 120)}"
            if line not in kept:
                if (room := room - tokens.estimate(entry + "\n")) < 2 * _MARK:
                    more = [f"({len(named) - len(kept):,} more)"] * bool(kept)
                    return "\n".join([*(kept[each] for each in sorted(kept)), *more])
                kept[line] = entry
        return "\n".join(kept[line] for line in sorted(kept))

    def numbered(self, chosen: Collection[int]) -> str:
        pieces = [[f"@@ {first}-{last}", *self.lines[first - 1 : last]] for first, last in runs(chosen)]
        return "\n".join(line for piece in pieces for line in piece)

    def _headings(self) -> list[tuple[int, str]]:
        """Without a grammar: headings, underlined titles, lines with a defining keyword, and sections of settings."""
        is_prose = self.path.lower().endswith((".md", ".mdx", ".markdown", ".rst", ".txt"))
        heading = re.compile(r"#{1,6} \w|\.\. \w+:: \w" if is_prose else r"\[+\w|[\w\"'-]{1,60}:")
        return [
            (number, line[:120].replace(".", " "))
            for number, (line, below) in enumerate(pairwise([*self.lines, ""]))
            if heading.match(line)
            or (line.strip() and re.fullmatch(r"([=~^-])\1{2,}", below))
            or (words.defined(line[:120]) and not is_prose)
        ]

    def _passages(self) -> Iterator[tuple[float, range]]:
        named: dict[int, str] = {}
        cuts, covered = {0, len(self.lines)}, -1
        for span in self.spans:
            if span.start > covered and span.end > span.start:
                start = span.start
                while start > covered + 1 and self.lines[start - 1].lstrip().startswith(("@", "#", "//", "/*", "*")):
                    start -= 1
                cuts |= {start, span.end + 1}
                named[start] = span.name
                if span.end - span.start < _WHOLE:
                    covered = span.end
        passages = [
            range(first, min(first + step, end))
            for start, end in pairwise(sorted(cuts))
            for step in [end - start if start in named and end - start <= _WHOLE * 1.2 else _WINDOW]
            for first in range(start, end, step)
        ]
        asked = self._query.weights
        found = words.keys_in_each(("\n".join(self.lines[each.start : each.stop]) for each in passages), set(asked))
        # A word that fills the file chose the file, but cannot choose among its passages.
        spread = Counter(key for keys in found for key in keys)
        worth = {key: asked[key] * math.log(1 + len(passages) / holders) for key, holders in spread.items()}
        for passage, keys in zip(passages, found, strict=True):
            in_name = keys and keys & words.keys_of(named.get(passage.start, ""))
            yield sum(worth[key] for key in (*keys, *in_name)) / (1 + len(passage) / 200), passage


def runs(lines: Collection[int]) -> list[tuple[int, int]]:
    """Each unbroken run's first and last line, counted from 1 as editors do."""
    groups = (list(run) for _, run in groupby(enumerate(sorted(lines)), lambda each: each[1] - each[0]))
    return [(run[0][1] + 1, run[-1][1] + 1) for run in groups]
