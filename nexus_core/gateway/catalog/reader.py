"""Finding the skills and personas in a folder: each `SKILL.md`, and other Markdown whose front matter describes it."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.knowledge import skill_file
from nexus_core.masking import mask
from nexus_core.store.fields import BODY_LIMIT
from nexus_core.store.library import slug
from nexus_core.text import one_line

FILE_LIMIT = 20_000
TEXT_LIMIT = 100_000_000
_PASSED_OVER = (".git", ".venv", "node_modules", "issue_template")
_PERSONA_FOLDERS = ("agents", "personas", "subagents")


def _candidates(root: Path, check: Callable[[], None]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it is a skill that has other files with it. Those are not searched."""
    seen = set()
    # People link skills into their folders, and a checkout has no links.
    for parent, folders, names in os.walk(root, followlinks=True):
        check()
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name.lower() not in _PASSED_OVER)
        if own := [name for name in names if name.lower() == "skill.md"]:
            yield Path(parent, own[0]), any(name[0] != "." and name != own[0] for name in names + folders)
            folders.clear()
        else:
            yield from ((Path(parent, name), False) for name in sorted(names) if name.lower().endswith(".md"))


def _entry(file: Path, root: Path) -> dict[str, Any] | None:
    with open(file, encoding="utf-8-sig") as stream:
        text = stream.read(BODY_LIMIT + 1)
    path = file.relative_to(root)
    folders = [part for part in path.parts[:-1] if not part.startswith(".")]
    if file.name.lower() == "skill.md":
        kind, head, folders = "skill", skill_file.read(text, file.parent.name), folders[:-1]
    elif text.lstrip().startswith("---"):
        kind, (head, body) = "persona", skill_file.split(text)
        # Pages of documentation have front matter too, with a title where a persona has a name.
        named = head.get("name") or any(part.lower() in _PERSONA_FOLDERS for part in (root.name, *folders))
        if not (named and isinstance(head.get("description"), str) and body.strip()):
            return None
    else:
        return None
    tags = head.get("tags") or []
    domains = [part for part in folders if part.lower() not in (*_PERSONA_FOLDERS, "skills")]
    return {
        "kind": kind,
        "name": slug(head.get("name") or file.stem),
        "domain": one_line(domains[-1] if domains else "", 100),
        "description": one_line(mask(head["description"]), 1_024),
        "tags": mask(tags if isinstance(tags, str) else " ".join(map(str, tags))),
        "path": one_line(path.as_posix(), 1_000),
        "text": text,
    }


def read(root: Path, check: Callable[[], None]) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """The entries, and the files that could not be read, each with its reason."""
    if not root.is_dir():
        raise Invalid(f"{root} is not a folder.", "Correct catalog_sources.")
    entries, skipped, size = [], [], 0
    candidates = list(islice(_candidates(root, check), FILE_LIMIT + 1))
    _check_size(len(candidates), FILE_LIMIT, "Markdown files")
    for file, bundles in candidates:
        check()
        try:
            if file.is_file() and (entry := _entry(file, root)):
                entries.append(entry | {"bundles": bundles})
                size += len(entry["text"])
        except (Invalid, UnicodeError, OSError) as error:
            reason = "It is not UTF-8 text." if isinstance(error, UnicodeError) else one_line(mask(str(error)), 300)
            skipped.append({"path": one_line(file.relative_to(root).as_posix(), 1_000), "reason": reason})
        _check_size(size, TEXT_LIMIT, "characters")
    # Masking is the slow part, so it waits until the source is known to fit.
    for entry in entries:
        check()
        entry["text"] = mask(entry["text"]).replace("\0", "\ufffd")
    return entries, skipped


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise Invalid(f"It holds more than {limit:,} {unit}.", "Name a smaller folder.")
