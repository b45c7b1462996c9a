"""The evolution audit: the files and commands that keep causing trouble, by several kinds of evidence together."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta

from nexus_core import clock
from nexus_core.adapters import file_roles
from nexus_core.adapters.repository import Repository
from nexus_core.errors import NexusError
from nexus_core.insight import findings, gaps, repositories
from nexus_core.insight.findings import Finding, Severity, finding
from nexus_core.knowledge import anchors
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import Number
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.text import count

TAGS = ("evolution-candidate", "bug", "tech-debt", "refactor", "hotspot", "regression")
WATCH, REFACTOR = 6, 9

_EVIDENCE = {
    "commits": (1, "commit", ""),
    "fixes": (2, "fix", "fixes"),
    "sessions": (1, "session", ""),
    "failures": (2, "failed command", ""),
    "stale": (2, "stale record", ""),
    "memories": (3, "tagged memory", "tagged memories"),
}
"""Each kind's weight in a file's score, and its name."""
FIX = re.compile(r"(?i)\b(?:(?:hot|bug)?fix(?:e[sd])?|bug|revert|regression)\b")
_PATH = re.compile(r"[\w@+./\\-]{1,300}")
_NOT_SOURCE = ("changelog", "generated")
"""Changelogs, lock files and generated files change along with every fix, and nobody can refactor them."""
SWEEPING = 50
"""A commit with more files than this is a reformat or an import, and says nothing about any one of them."""
_LATEST = 1_000


def _audit_text(result: Result) -> str:
    return findings.text(result, f"No hot spot and no recurring failure in the last {result['days']} days.")


@operation("nexus_audit_evolution", "read", toolset="insight", text=_audit_text, atomic=False)
def audit_evolution(
    ctx: Context, *, project: str | None = None, days: int = 90, limit: int = 15, offset: int = 0
) -> Result:
    """Find hot spots and recurring failures, from git history, sessions, stale decisions and tagged memories.

    Args:
        days: How far back to look.
    """
    Number(1, 3_650).clean("days", days)
    since = clock.stamp(ctx.clock() - timedelta(days=days))
    if ctx.visitor:
        ctx.warnings.append("A hub has no git history, so this counts sessions and records only.")
    items = [item for entry in repositories.known(ctx, project) for item in _Audit(ctx, entry, since).findings()]
    items.sort(key=lambda item: -item["score"])
    return findings.page(findings.ranked(ctx, items), limit, offset) | {"days": days}


class _Audit:
    def __init__(self, ctx: Context, project: Result, since: str) -> None:
        self._ctx, self._name, self._root = ctx, project["project"], "" if ctx.visitor else project["root"]
        self._params = {"id": project["id"], "since": since}
        self._evidence: dict[str, Counter[str]] = defaultdict(Counter)
        self._refs: dict[str, list[str]] = defaultdict(list)
        self._failures: dict[str, dict[str, str]] = defaultdict(dict)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._tracked: set[str] | None = None
        self._generated: set[str] = set()

    def findings(self) -> Iterator[Finding]:
        self._read_git()
        self._read_sessions()
        self._read_records()
        for path, evidence in sorted(self._evidence.items()):
            score = sum(_EVIDENCE[name][0] * number for name, number in evidence.items())
            if score >= WATCH and self._is_source(path):
                yield self._hot_spot(path, evidence, score)
        for command, outputs in self._failures.items():
            if len(outputs) > 1:
                title = f"`{command}` was left failing in {count(len(outputs), 'session')}"
                todo, latest = f"Find out why `{command}` keeps failing", next(iter(outputs.values()))
                found = finding(
                    "recurring", "warning", title, todo=todo, project=self._name, detail=latest, refs=[*outputs][:5]
                )
                yield found | {"score": 4 * len(outputs), "path": None, "evidence": {"sessions": len(outputs)}}

    def _is_source(self, path: str) -> bool:
        present = self._tracked is None or path in self._tracked or self._exists(path)
        return present and path not in self._generated and file_roles.role(path) not in _NOT_SOURCE

    def _hot_spot(self, path: str, evidence: Counter[str], score: int) -> Finding:
        # A file that changes often and never goes wrong is only busy.
        troubled = evidence.keys() - {"commits", "sessions"}
        severity: Severity = "warning" if score >= REFACTOR and troubled else "info"
        facts = ", ".join(count(evidence[name], *nouns) for name, (_, *nouns) in _EVIDENCE.items() if evidence[name])
        todo = f"{'Refactor' if severity == 'warning' else 'Review'} {path}"
        refs = self._refs[path][:5]
        found = finding("hotspot", severity, f"{path}: {facts}", todo=todo, project=self._name, refs=refs)
        return found | {"score": score, "path": path, "evidence": dict(evidence)}

    def _read_git(self) -> None:
        if not self._root:
            return
        try:
            repository = Repository(self._root)
            commits = repository.churn(self._params["since"])
            self._tracked = set(repository.run("ls-files", "-z").split("\0"))
            self._generated = repository.generated()
        except NexusError:
            # A plain folder, or one that is gone, still has its sessions and memories.
            return
        for path in self._tracked:
            self._by_name[path.rpartition("/")[2]].append(path)
        for subject, files in commits:
            for path in files if len(files) <= SWEEPING else ():
                self._evidence[path].update(("commits", "fixes") if FIX.search(subject) else ("commits",))

    def _read_sessions(self) -> None:
        for id, files, failures in self._ctx.db.rows(
            "SELECT id, files_touched, failed_commands FROM sessions WHERE project_id = :id AND seen_at >= :since"
            f" ORDER BY seen_at DESC LIMIT {_LATEST}",
            self._params,
        ):
            for path in json.loads(files):
                self._evidence[path]["sessions"] += 1
            for entry in json.loads(failures):
                command, output = gaps.failure(entry)
                self._failures[command][f"session:{id}"] = output
                self._note("failures", self._mentioned(entry), f"session:{id}")

    def _read_records(self) -> None:
        for record in anchors.stale_records(self._ctx, self._name) if self._params["id"] else ():
            self._note("stale", _files(record), record["ref"])
        tagged = (
            "r.project_id = :id AND r.status = 'active' AND r.created_at >= :since AND EXISTS (SELECT 1"
            f" FROM json_each(r.tags) WHERE casefold(ltrim(value, '#')) IN {TAGS})"
        )
        for memory in self._ctx.records.select(MEMORY, tagged, self._params, limit=_LATEST):
            self._note("memories", _files(memory) | self._mentioned(memory["content"]), memory["ref"])

    def _note(self, kind: str, paths: set[str], ref: str) -> None:
        for path in paths:
            self._evidence[path][kind] += 1
            if ref not in self._refs[path]:
                self._refs[path].append(ref)

    def _mentioned(self, text: str) -> set[str]:
        """The project's files that a text names, in full or by an ending that only one of them has."""
        found = set()
        for word in {word.replace("\\", "/").removeprefix("./").rstrip(".") for word in _PATH.findall(text[:10_000])}:
            if "." in word or "/" in word:
                namesakes = self._by_name.get(word.rpartition("/")[2], ())
                matches = [path for path in namesakes if f"/{path}".endswith(f"/{word}") or word.endswith(f"/{path}")]
                if self._exists(word):
                    found.add(word)
                elif len(matches) == 1:
                    found.update(matches)
        return found

    def _exists(self, path: str) -> bool:
        inside = self._root and not os.path.isabs(path) and ".." not in path
        return bool(inside) and os.path.isfile(os.path.join(self._root, path))


def _files(record: Result) -> set[str]:
    return {entry.partition("::")[0] for entry in record["files"]}
