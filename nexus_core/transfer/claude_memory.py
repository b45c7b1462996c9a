"""Claude Code's memory files, from one folder or from every source in the settings."""

import glob
import json
import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from nexus_core.adapters.clients import claude
from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import BODY_LIMIT, shown
from nexus_core.store.kinds import PROJECT
from nexus_core.store.kinds.memory import MEMORY
from nexus_core.transfer import documents, imports, sources
from nexus_core.transfer.documents import Document
from nexus_core.transfer.job import Item, Job, naming
from nexus_core.work import projects

PATH_OPTIONAL = True
DEFAULT_SOURCE = "cc-default"
_TYPES = ("user", "feedback", "project", "reference", "plan", "system", "persona")


def configured(ctx: Context) -> dict[str, str]:
    """Each enabled source's folder or pattern, by name."""
    given = ctx.settings.value("memory_sources", {})
    if isinstance(given, str | list):
        given = {pattern: pattern for pattern in ctx.settings.words("memory_sources")}
    if not isinstance(given, dict) or not all(isinstance(value, str) or value is False for value in given.values()):
        raise Invalid(f"The setting memory_sources cannot be {shown(given)}.", 'Use lines of name = "folder".')
    found = {DEFAULT_SOURCE: ctx.settings.text("cc_projects_dir", os.path.join(claude.folder(), "projects"))} | given
    return {name: pattern for name, pattern in found.items() if pattern}


@operation("nexus_import_cc_memories", "write", toolset="memory", text=imports.report_text, atomic=False)
def import_cc_memories(
    ctx: Context, *, project: str | None = None, dry_run: bool = False, force: bool = False, source_filter: str = ""
) -> Result:
    """Import Claude Code's memory files from the folders that the user configured. A repeat makes no copies.

    Args:
        project: Only this project's files. Default: all.
        dry_run: Report what would happen, and change nothing.
        force: Overwrite edits to imported memories, and bring back deleted ones.
        source_filter: Only the source with this name.
    """
    chosen = known = configured(ctx)
    if source_filter := source_filter.strip():
        chosen = {name: pattern for name, pattern in known.items() if name.casefold() == source_filter.casefold()}
        if not chosen:
            raise NotFound(f"source_filter: there is no source {shown(source_filter)}.", f"Use: {', '.join(known)}.")

    def read_chosen(job: Job) -> None:
        _read_sources(job, chosen)
        if project and project.strip() != projects.ALL:
            wanted = projects.name_of(ctx, project).casefold()
            names = {name: projects.name_of(ctx, name) for name in {item.project for item in job.items}}
            job.items = [item for item in job.items if names[item.project].casefold() == wanted]

    return imports.run(Job(ctx, Path.home(), None, dry_run, force), "claude-memory", read_chosen)


def read(job: Job) -> None:
    if job.path == Path.home().resolve():
        _read_sources(job, configured(job.ctx))
    elif files := _files(job.path):
        _read_files(job, files, strict=True)
    else:
        raise Invalid(f"{job.path} holds no memory files.", "Name ~/.claude, a project's memory folder, or a file.")


def _read_sources(job: Job, patterns: dict[str, str]) -> None:
    """Sources are scanned unattended, so one that is missing or has a bad file does not hold up the others."""
    for name, pattern in patterns.items():
        pattern = os.path.join(job.ctx.home, os.path.expanduser(pattern))
        try:
            places = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern))
            files = [file for place in places for file in _files(Path(place)) if file.suffix.lower() == ".md"]
        except OSError as error:
            job.skip(f"source {name}", f"it cannot be read: {error.strerror}")
            continue
        if not files:
            job.skip(f"source {name}", f"there are no memory files in {pattern}")
        _read_files(job, files, strict=False)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for pattern in ("projects/*/memory/", "*/memory/", "memory/"):
        if folders := sorted(path.glob(pattern)):
            return [file for folder in folders for file in documents.markdown_in(folder, deep=True)]
    return documents.markdown_in(path)


def _read_files(job: Job, files: list[Path], *, strict: bool) -> None:
    owners: dict[Path, str | None] = {}
    for path in progress.track("Reading", files):
        if path.name.lower() == "memory.md" and len(files) > 1 and _is_index(path):
            job.skip(str(path), "an index of the other files")
            continue
        try:
            item = memory(job, path)
        except (Invalid, OSError) as error:
            if strict:
                raise
            job.skip(str(path), str(error))
            continue
        if item.fields["content"]:
            if path.parent not in owners:
                owners[path.parent] = job.project or project_of(job.ctx, path)
            item.project = owners[path.parent]
            job.add(item)
        else:
            job.skip(str(path), "it is empty")


def _is_index(path: Path) -> bool:
    """Earlier versions of Claude Code kept the memories themselves in MEMORY.md."""
    with path.open("rb") as file:
        lines = [line for line in file.read(BODY_LIMIT).splitlines() if line.strip() and not line.startswith(b"#")]
    return 2 * sum(b".md" in line or b"[[" in line for line in lines) >= len(lines)


def key(path: str) -> str:
    return f"claude-memory:{os.path.realpath(path)}"


def memory(job: Job, path: Path) -> Item:
    """The whole of one file. Its type and date may be nested under `metadata`, flat, or missing."""
    document = Document(path)
    with naming(str(path)):
        nested = document.meta.get("metadata")
        meta = document.meta | ({name.lower(): v for name, v in nested.items()} if isinstance(nested, dict) else {})
        prefix, _, rest = path.stem.partition("_")
        typed = prefix.lower() in _TYPES and bool(rest)
        description = sources.text(meta, "description").strip()
        when = documents.dated(job, str(path), meta, "modified") or sources.modified(path)
        fields = {
            "content": "\n\n".join(filter(None, [description * (description not in document.body), document.body])),
            "tags": ["cc-memory", sources.text(meta, "type").lower() or prefix.lower() * typed],
            "data": {"name": sources.text(meta, "name") or (rest if typed else path.stem).replace("_", " ")},
            "created_at": when,
        }
        initial = {"source": str(path), "thread": sources.text(meta, "originsessionid")}
    return Item(key(str(path)), MEMORY, str(path), fields, same_by="content", initial=initial)


def slug(text: str) -> str:
    """How Claude Code names a project's folder after its path."""
    return re.sub(r"[^A-Za-z0-9]", "-", text)


def project_of(ctx: Context, path: Path) -> str | None:
    """The path or name of the project that a memory file is about, or None if its folder does not say."""
    folder = next((parent.parent for parent in path.parents if parent.name == "memory"), None)
    if folder is None or not re.match(r"-|[A-Za-z]--", folder.name):
        return None
    known = ctx.records.select(PROJECT)
    if found := next((project for project in known if slug(project["root"]) == folder.name), None):
        return found["name"]
    if place := _from_transcripts(folder) or _on_disk(Path(Path.home().anchor), folder.name):
        return str(place) if place.is_dir() else place.name or None
    names = [project["name"] for project in known] + [projects.name_of(ctx)]
    ends = [name for name in names if folder.name.lower().endswith(f"-{slug(name).lower()}")]
    usual = r"(?i)^(?:[a-z]-)?-(?:(?:home|users)-[^-]+-)?(?:(?:projects|repos|src|code|dev|developer|work|git)-)?"
    return max(ends, key=len, default=None) or re.sub(usual, "", folder.name).strip("-")[-100:] or None


def _from_transcripts(folder: Path) -> Path | None:
    for transcript in islice(folder.glob("*.jsonl"), 5):
        with suppress(OSError, ValueError), transcript.open(encoding="utf-8") as lines:
            if found := re.search(r'"cwd": ?("(?:[^"\\]|\\.)*")', lines.read(2**18)):
                cwd = Path(json.loads(found[1]).replace("\\", "/"))
                if match := next((place for place in (cwd, *cwd.parents) if slug(str(place)) == folder.name), None):
                    return match
    return None


def _on_disk(folder: Path, name: str) -> Path | None:
    """A slug cannot be decoded, but only the real folders that begin it need be tried."""
    with suppress(OSError):
        for child in sorted(folder.iterdir()):
            begins = f"{name}-".startswith(f"{slug(str(child))}-") and child.is_dir()
            if begins and (found := child if slug(str(child)) == name else _on_disk(child, name)):
                return found
    return None
