"""Which project each of Cartographer's records belongs to. Its names are free text, and often wrong."""

import re
import unicodedata
from collections import Counter

from nexus_core.adapters import paths
from nexus_core.store.fields import NAME_LIMIT
from nexus_core.store.kinds import PROJECT
from nexus_core.transfer.claude_memory import slug
from nexus_core.transfer.job import Job

UNSORTED = "unsorted"
_DEFAULTS = ("", "nexus", "general", "claudemd")


def _plain(name: str) -> str:
    """A name without case, accents or punctuation. Other scripts keep their marks, which tell letters apart."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    return re.sub(r"[\s._-]+", "", letters)


class Names:
    """One spelling for each project.

    Args:
        deliberate: The project of each task, decision, session and handover. Hooks, which guess, write none.
    """

    def __init__(self, job: Job, deliberate: list[str]) -> None:
        self._job = job
        self.unsorted = job.project or UNSORTED
        self._spellings: dict[str, str] = {}
        for name, _ in Counter(unicodedata.normalize("NFC", name.strip()) for name in deliberate).most_common():
            if _plain(name) not in _DEFAULTS and name != "*":
                self._spellings.setdefault(_plain(name), name)
        for project in job.ctx.records.select(PROJECT):
            if _plain(project["name"]) in self._spellings:
                self._spellings[_plain(project["name"])] = project["name"]
        self._reported: set[str] = set()

    def of(self, name: str, text: str = "") -> str:
        """The project for a record. `text` may name it as `[project]`."""
        name = unicodedata.normalize("NFC", name.strip())
        if _plain(name) in _DEFAULTS or name == "*":
            tagged = (self._spellings.get(_plain(tag)) for tag in re.findall(r"\[([^\[\]]{1,200})\]", text[:300]))
            if found := next(filter(None, tagged), None):
                return found
            self._report(name and f"project {name}", f"it means that none was given, so these are in {self.unsorted}")
            return self.unsorted
        # A hook takes the name from a heading or a package, which is often the first word of the folder's.
        longer = [full for full in self._spellings.values() if _plain(re.split(r"[\s._-]", full)[0]) == _plain(name)]
        found = self._spellings.get(_plain(name)) or (longer[0] if len(longer) == 1 else name)
        if found != name:
            self._report(f"project {name}", f"another name for {found}")
        return (found.strip("./~") or self.unsorted if paths.looks_like_path(found) else found)[:NAME_LIMIT]

    def of_memory(self, path: str) -> str | None:
        """The project whose name ends the folder that Claude Code keeps its memory files in."""
        folder = path.replace("\\", "/").rpartition("/memory/")[0].lower()
        ends = [name for name in self._spellings.values() if folder.endswith(f"-{slug(name).lower()}")]
        return max(ends, key=len, default=None)

    def _report(self, where: str, remark: str) -> None:
        if where and where not in self._reported:
            self._reported.add(where)
            self._job.note(where, remark)
