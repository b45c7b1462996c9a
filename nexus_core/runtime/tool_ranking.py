"""Which tools a few words are about."""

import os
import re
from collections.abc import Sequence
from functools import cache

from nexus_core.runtime.catalog import Entry
from nexus_core.store import text_index

_SAME_MEANING = (
    "create add new make record save write store remember",
    "delete remove erase drop discard forget rm",
    "update edit change modify rename set write",
    "list show view read get see display open print",
    "search find look lookup query recall grep",
    "undo revert restore rollback recover",
    "complete finish done close resolve clear",
    "run execute exec start launch spawn",
    "stop cancel kill abort terminate",
    "status state progress health",
    "task todo ticket issue card",
    "decision choice adr",
    "handover handoff",
    "blocker blocked stuck obstacle",
    "note comment",
    "link connect relate edge relation",
    "unlink disconnect",
    "release unclaim",
    "history log events audit timeline",
    "project repository repo codebase",
    "folder directory dir",
    "command shell terminal bash program",
    "web internet online website site page url",
    "fetch download",
    "navigate visit go",
    "screenshot capture",
    "image picture photo",
    "input type fill",
    "agent subagent persona",
    "model llm",
    "schedule cron recurring periodic every daily hourly nightly",
    "parallel concurrent simultaneous",
    "secret credential password leak",
    "dependency package library",
    "vulnerability cve advisory vulnerable",
    "sandbox isolated untrusted container",
    "fuel quota limit",
    "spend cost",
    "guardrail dangerous safe risky",
)
_SHORT_FOR = {
    "fs": "file filesystem",
    "cmd": "command",
    "sys": "system",
    "env": "environment variable",
    "bg": "background job",
    "mem": "memory",
    "kg": "knowledge graph",
    "deps": "dependencies",
    "pr": "pull request",
    "cicd": "ci github actions",
    "pw": "playwright",
    "tot": "tree of thought",
    "nero": "agent",
    "browse": "browser",
    "tavily": "web",
}
"""What the abbreviations in tools' names stand for."""


def rank(entries: Sequence[Entry], query: str) -> list[Entry]:
    """Those that match, best first. One that is named exactly comes before all."""
    words = dict.fromkeys(re.findall(r"[^\W_]+", query.lower()[:1000]))
    ranked = [entries[index] for index in text_index.rank([*map(_document, entries)], [*map(_alike, words)])]
    named = {query.strip().lower(), *re.findall(r"[^\W_]+(?:_[^\W_]+)+", query.lower()[:1000])}
    return sorted(ranked, key=lambda entry: entry["name"] not in named)


def _alike(word: str) -> list[str]:
    forms = {word, word.removesuffix("s"), re.sub("ies$", "y", word)}
    return [word, *(other for group in map(str.split, _SAME_MEANING) if forms.intersection(group) for other in group)]


def _document(entry: Entry) -> tuple[str, str]:
    words = entry["name"].split("_")
    words += [*(_SHORT_FOR.get(word, "") for word in words), _asked_as().get(entry["name"], "")]
    return " ".join(filter(None, words)), entry["description"]


@cache
def _asked_as() -> dict[str, str]:
    import tomllib

    with open(os.path.join(os.path.dirname(__file__), "tool_words.toml"), "rb") as file:
        return tomllib.load(file)
