"""Turning observations into a session's fields.

Hooks and transcripts overlap, and either can be late or missing. So applying an observation twice changes nothing.
"""

import re
from collections.abc import Iterable

from nexus_core.adapters import paths
from nexus_core.adapters.clients.observations import Observation
from nexus_core.masking import mask
from nexus_core.store.kinds import Record
from nexus_core.text import ends, one_line

BRIEF_OPEN, BRIEF_CLOSE = "<nexus-brief>", "</nexus-brief>"
ATTEMPT_RULES = "You work unattended in a git worktree of your own"
"""How the rules that every attempt of a run is given begin. They say nothing about one session."""
KEPT = {"prompts": 8, "files_touched": 300, "failed_commands": 10, "commits": 50}
"""How many of the latest entries a session keeps. Its first prompt, usually the goal, is always one of them."""

RATE_LIMITED = "hit a rate limit"
_READ_LIMIT = 100_000
BEFORE_OUTPUT = "  →  "
"""Between the command and its output in an entry of `failed_commands`."""


class Draft:
    """A session's captured fields while observations are applied, and the latest thing worth a line in the log."""

    def __init__(self, session: Record, cwd: str, now: str | None) -> None:
        names = (*KEPT, "status", "stop_reason", "last_answer", "compact_summary", "turn_started_at")
        self.fields = {name: session[name] for name in names}
        self.news = ""
        self._worktree, self._cwd, self._now = session["worktree"], cwd, now

    def apply(self, observations: Iterable[Observation]) -> None:
        for what, text, detail in observations:
            match what:
                case "started" if text != "compact":
                    self._set("waiting", "Resumed" if text == "resume" else "Started")
                case "asked" if prompt := _excerpt(text, 2_000):
                    self._add("prompts", prompt)
                    self.fields["turn_started_at"] = self._now
                    self._set("working", f"Asked: {prompt}")
                case "opened" if self.fields["status"] != "working":
                    self._set("working", "Went on")
                case "edited" if path := one_line(mask(paths.relative(locate(text, self._cwd), self._worktree)), 1_000):
                    self._add("files_touched", path)
                    self._set("working", f"Edited {path}")
                case "tried":
                    self._set("working", f"Ran: {_excerpt(text, 300)}")
                case "ran" | "failed":
                    self._ran(one_line(_excerpt(text, 300), 300), detail if what == "failed" else None)
                case "said" if answer := _excerpt(text, 4_000):
                    self.fields["last_answer"] = answer
                case "compacted" if summary := _excerpt(text, 6_000):
                    self.fields["compact_summary"] = summary
                    self.news = "Compacted its context"
                case "blocked":
                    self._set("waiting", f"Needs you: {_excerpt(text, 300)}")
                    self.fields["stop_reason"] = "needs your answer"
                case "paused":
                    answer = self.fields["last_answer"]
                    self._set("waiting", f"Answered: {answer}" if answer else "Finished its turn")
                case "crashed" if text == "rate_limit":
                    self.stop(RATE_LIMITED)
                case "crashed":
                    self.stop(f"API error {one_line(_excerpt(text, 300), 60)}".strip())
                case "ended" if self.fields["status"] != "stopped":
                    self.stop("")

    def extend(self, entries: dict[str, list[str]]) -> None:
        for name, found in entries.items():
            for entry in (one_line(mask(entry), 300) for entry in found):
                if entry not in self.fields[name]:
                    self._add(name, entry)
                    if name == "commits" and self.fields["status"] == "working":
                        self.news = f"Committed {entry}"

    def stop(self, reason: str) -> None:
        self.fields |= {"status": "stopped", "stop_reason": reason}
        self.news = f"Stopped: {reason}" if reason else "Stopped"

    def _set(self, status: str, news: str) -> None:
        self.fields |= {"status": status, "stop_reason": ""}
        self.news = news

    def _add(self, name: str, entry: str) -> None:
        first = self.fields[name][:1] if name == "prompts" else []
        rest = [kept for kept in self.fields[name] if kept != entry and kept not in first]
        if entry not in first:
            rest.append(entry)
        room = KEPT[name] - len(first)
        self.fields[name] = first + rest[-room:]

    def _ran(self, command: str, output: str | None) -> None:
        """A command stays among the failures until the same command passes."""
        failures = self.fields["failed_commands"]
        others = [entry for entry in failures if entry.partition(BEFORE_OUTPUT)[0] != command]
        self.fields["failed_commands"] = others
        if output is None:
            self._set("working", f"{'Now passes' if others != failures else 'Ran'}: {command}")
            return
        if len(output) > 20_000:
            output = output[:2_000].rpartition("\n")[0] + "\n" + output[-18_000:].partition("\n")[2]
        # The first line has the exit code, and the last ones usually have the cause.
        lines = [one_line(line, 160) for line in mask(output).splitlines() if line.strip()]
        self._add("failed_commands", command + BEFORE_OUTPUT + (" | ".join(lines[:1] + lines[1:][-2:]) or "failed"))
        self._set("working", f"Failed: {command}")


def without_end_tags(text: str) -> str:
    """Stored text must not end the block that labels it as data. A model reads the tag in any letter case and spacing.

    The size stays the same.
    """
    if "nexus-brief" not in text.lower():
        return text
    return re.sub(r"(?i)<(\s*/\s*nexus-brief\s*)(>?)", lambda tag: f"({tag[1]}{')' * len(tag[2])}", text)


def locate(path: str, cwd: str) -> str:
    """The canonical path of a file that a client named, or nothing if no file could have that name."""
    try:
        return paths.canonical(path, cwd) if 0 < len(path) < 4_096 and "\0" not in path else ""
    except ValueError:
        return ""


def _excerpt(text: str, limit: int) -> str:
    """Without any brief that was quoted back, and masked before it is cut, since half a secret is not recognised."""
    text = text[:_READ_LIMIT].partition(f"\n\n{ATTEMPT_RULES}")[0]
    if BRIEF_OPEN in text:
        text = re.sub(rf"(?s){BRIEF_OPEN}(?:.*?{BRIEF_CLOSE}|\r?\n.*)", "", text)
    return ends(mask(text.strip()), limit)
