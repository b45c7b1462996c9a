"""A project's outline and key files as one text that fits a token budget."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from nexus_core.adapters.file_roles import Role
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import TEXT_LIMIT, Result, operation
from nexus_core.store.fields import Number
from nexus_core.text import count, one_line, size
from nexus_core.workspace.files.browse import glob_matcher
from nexus_core.workspace.project import survey
from nexus_core.workspace.reading import listing, tokens

BUDGET, COMPACT_BUDGET = 28_000, 12_000
_FIRST = r"(?i)readme(?:\.\w+)?|(?:agents|claude|gemini)\.md|package\.json|pyproject\.toml|cargo\.toml|go\.mod|pom\.xml"
_ORDER: tuple[Role, ...] = ("source", "config", "docs", "test", "example", "changelog", "data")
_SMALLEST_PART = 150
"""Tokens. The start of a file is not worth sending in less."""
_PAGE = TEXT_LIMIT - 2_000


def _pack_text(result: Result) -> str:
    whole = sum(not item["truncated"] for item in result["items"])
    footer = f"About {result['tokens']:,} of {result['budget']:,} tokens: {count(whole, 'whole file')}"
    footer += f", {len(result['items']) - whole} in part, {result['left_out']:,} left out"
    pages = _pages(result["content"])
    if len(pages) == 1 or not result["page"]:
        return f"{result['content']}\n[{footer}]"
    page = min(result["page"], len(pages))
    more = f". Go on with page={page + 1}" * (page < len(pages))
    return f"{pages[page - 1]}\n[Page {page} of {len(pages)}{more}. {footer}]"


def _pages(content: str) -> list[str]:
    """Clients cut a result that is longer than one of these."""
    pages, room = [[""]], _PAGE
    for line in re.findall(r"[^\n]{1,4000}\n?|\n", content):
        if size(line) > room:
            pages.append([])
            room = _PAGE
        pages[-1].append(line)
        room -= size(line)
    return ["".join(page) for page in pages]


@operation("project_pack", "read", "files", toolset="workspace", text=_pack_text, atomic=False)
def pack(
    ctx: Context, *, path: str | None = None, max_tokens: int | None = None, glob: str | None = None, page: int = 1
) -> Result:
    """Pack a project's summary, file tree and key files into a token budget, to get to know it. Secrets are masked.

    Args:
        max_tokens: By default 28,000, or 12,000 with NEXUS_CONTEXT_COMPACT.
        glob: Only the contents of files like these: `src/**,!*.css`.
        page: A long pack comes in pages. 0 gives it whole.
    """
    if max_tokens is None:
        max_tokens = COMPACT_BUDGET if ctx.settings.flag("context_compact", False) else BUDGET
    Number(100, 2_000_000).clean("max_tokens", max_tokens)
    Number(0).clean("page", page)
    project = survey.Project(ctx, path)
    wanted = glob_matcher(ctx, project.root, glob)
    parts = [_start(survey.summary(survey.analysis(project)) + "\n", max_tokens // 4), _tree(project, max_tokens // 5)]
    room = max_tokens - sum(map(tokens.estimate, parts))
    items: list[Result] = []
    names = list(filter(wanted, _ranked(project, everything=bool(glob))))
    for name in names:
        ctx.check()
        if room < 20:
            break
        # No one file may crowd out the rest, and only the first ones are worth having in part.
        share = min(room, max(max_tokens // min(len(names), 6), _SMALLEST_PART))
        if tokens.for_size(project.sizes[name]) > share and (share < _SMALLEST_PART or len(items) >= 6):
            continue
        if not (text := mask(listing.read_text(project.root / name) or "").rstrip()):
            continue
        section = f"\n=== {one_line(name, 400)}\n{text}\n"
        if truncated := tokens.estimate(section) > share:
            section = _start(f"\n=== {one_line(name, 400)} (its start)\n{text}\n", share)
        if section.count("\n") > 2:
            parts.append(section)
            items.append({"path": name, "tokens": tokens.estimate(section), "truncated": truncated})
            room -= items[-1]["tokens"]
    content = "".join(parts)
    return {
        "content": content,
        "tokens": tokens.estimate(content),
        "budget": max_tokens,
        "items": items,
        "total": len(items),
        "left_out": len(project.sizes) - len(items),
        "page": page,
    }


def _ranked(project: survey.Project, *, everything: bool) -> Iterator[str]:
    """What introduces the project, its entry points, then each role in turn. Folders take turns within a role."""
    first = [name for name in project.sizes if re.fullmatch(_FIRST, name)]
    leading = dict.fromkeys(
        [*sorted(first, key=lambda name: not name.lower().startswith("readme")), *project.entry_points()]
    )
    yield from leading
    for role in _ORDER if everything else _ORDER[:-2]:
        taken, turns = Counter[str](), {}
        for name in sorted(project.having(role), key=lambda name: -project.sizes[name]):
            folder = name.rpartition("/")[0]
            turns[name] = taken[folder], name.count("/")
            taken[folder] += 1
        yield from (name for name in sorted(turns, key=turns.__getitem__) if name not in leading)


def _tree(project: survey.Project, budget: int) -> str:
    """Every file's name if they fit, and otherwise folders with counts, to the greatest depth that does."""
    by_folder = defaultdict(list)
    for name in project.sizes:
        folder, _, file = name.rpartition("/")
        by_folder[folder or "."].append(file)
    lines = [f"{folder}/: {' '.join(names)}" for folder, names in sorted(by_folder.items())]
    for depth in (4, 3, 2, 1):
        if tokens.estimate("\n".join(lines)) + 5 <= budget:
            break
        counts = Counter[str]()
        for folder, names in by_folder.items():
            counts["/".join(folder.split("/")[:depth])] += len(names)
        lines = [f"{folder}/ ({number:,})" for folder, number in sorted(counts.items())]
    return _start("\n".join(["\n=== Files", *lines, ""]).encode(errors="replace").decode(), budget)


def _start(text: str, budget: int) -> str:
    """As many whole lines as fit."""
    ends = [0, *(found.end() for found in re.finditer("\n", text[: budget * 4]))]
    return text[: ends[bisect_right(ends, budget, key=lambda end: tokens.estimate(text[:end])) - 1]]
