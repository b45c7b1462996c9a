"""What the writers ask for. Each write has a word of its own, its mark, by which it is found again."""

import random
import re
from dataclasses import dataclass, field
from typing import Any, Literal

MARK = re.compile(r"\bw\dn\d+\b")
KINDS = ("task", "update", "note", "memory", "decision", "skill")
_WORDS = ("kiln", "glaze", "cone", "shelf", "firing", "bisque", "Đà", "Lạt", "東京", "✅", "don't", "v2.1", "100%")


@dataclass
class Write:
    mark: str
    tool: str
    arguments: dict[str, Any]
    parts: dict[str, str]
    """The texts that it stores, all or none, by `table.column`."""
    slot: tuple[str, str] | None = None
    """A part and its owner. A later write with the same slot replaces that part."""
    outcome: Literal["acknowledged", "refused", "unknown"] = "unknown"
    reply: str = ""


@dataclass
class Script:
    """One writer's writes, in order."""

    number: int
    chance: random.Random
    writes: list[Write] = field(default_factory=list)

    def next(self, kinds: tuple[str, ...]) -> Write:
        mark = f"w{self.number}n{len(self.writes)}"
        self.writes.append(self._make(self.chance.choice(kinds), mark))
        return self.writes[-1]

    def _make(self, kind: str, mark: str) -> Write:
        # One text in ten spans several of SQLite's pages.
        length = self.chance.randint(1_000, 4_000) if self.chance.random() < 0.1 else self.chance.randint(3, 40)
        line, text = f"{mark} fire", " ".join([mark, *self.chance.choices(_WORDS, k=length), "end"])
        tasks = [each for each in self.writes if each.tool == "nexus_create_task" and each.outcome == "acknowledged"]
        match kind:
            case "update" if tasks:
                task = self.chance.choice(tasks)
                arguments = {"id": task_id(task), "description": text, "note": line}
                parts = {"tasks.description": text, "notes.text": line}
                return Write(mark, "nexus_update_task", arguments, parts, task.slot)
            case "note":
                return Write(mark, "nexus_add_note", {"text": text}, {"notes.text": text})
            case "memory":
                return Write(mark, "nexus_store_memory", {"content": text}, {"memories.content": text})
            case "decision":
                parts = {"decisions.decision": line, "decisions.rationale": text}
                return Write(mark, "nexus_record_decision", {"decision": line, "rationale": text}, parts)
            case "skill":
                name = f"skill-{self.number}-{self.chance.randrange(4)}"
                arguments = {"name": name, "description": "How to fire", "instructions": text}
                return Write(
                    mark, "skill_save", arguments, {"skills.instructions": text}, ("skills.instructions", name)
                )
            case "edit":
                session, path = f"writer{self.number}-{len(self.writes) // 10}", f"{mark}.py"
                return Write(mark, "hook", {"session": session, "path": path}, {"sessions.files_touched": path})
        parts = {"tasks.title": line, "tasks.description": text}
        return Write(
            mark, "nexus_create_task", {"title": line, "description": text}, parts, ("tasks.description", mark)
        )


def task_id(write: Write) -> int:
    """The id that the writer of a new task was told."""
    return int(re.findall(r"task:(\d+)", write.reply)[0])
