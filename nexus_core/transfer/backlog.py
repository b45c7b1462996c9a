"""A Backlog.md folder: its tasks, completed tasks, drafts and decisions."""

import re
from pathlib import Path

from nexus_core.errors import Invalid
from nexus_core.store.kinds import NOTE, TASK, Record
from nexus_core.transfer import adr, board, documents, sources
from nexus_core.transfer.documents import Document
from nexus_core.transfer.job import Item, Job, naming

_NOTES = {"NOTES": "Implementation Notes", "FINAL_SUMMARY": "Final Summary"}
_MARKER = r"(?m)^<!-- [A-Z_:]+:(?:BEGIN|END) -->[ \t]*\n?"
_FACTS = ("assignee", "due_date", "references", "documentation", "modified_files")


def read(job: Job) -> None:
    folder = _folder(job.path)
    scope = f"backlog:{sources.settle_in(job, folder)}"
    milestones = {
        sources.text(found.meta, "id").lower(): sources.text(found.meta, "title")
        for found in documents.each(documents.markdown_in(folder / "milestones"))
    }
    tasks: dict[str, tuple[Item, Record]] = {}
    for shelf in ("completed", "tasks", "drafts"):
        for document in documents.each(documents.markdown_in(folder / shelf)):
            where, meta = f"{shelf}/{document.path.name}", document.meta
            with naming(where):
                if not (id := _id(sources.text(meta, "id"))):
                    job.skip(where, "it has no id, so it is not a task")
                    continue
                if id in tasks:
                    job.note(where, f"{tasks[id][0].where} has the same id, and dependencies lead to that one")
                    id = where
                fields = _task(job, meta, shelf, where, milestones)
                # Backlog.md issues the id of an archived task again, so the key has the creation time too.
                key = f"{scope}/{id}/{fields['created_at']}"
                fields["created_at"] = fields["created_at"] or sources.modified(document.path)
                item = Item(key, TASK, where, fields, per_project=True)
                tasks[id] = item, meta
                job.add(item)
                item.fields["description"] = _split_notes(job, item, document)
    for item, meta in tasks.values():
        with naming(item.where):
            for name, rel in (("dependencies", "depends_on"), ("parent_task_id", "part_of")):
                for target in sources.texts(meta, name):
                    if other := tasks.get(_id(target)) or tasks.get(_id(f"task-{target}")):
                        job.link(item, rel, other[0], item.where, parent=item)
                    else:
                        job.skip(item.where, f"its link to {target} leads to no task on the board")
    board.line_up(job, [item for item, _ in tasks.values()])
    adr.add_decisions(job, folder, documents.markdown_in(folder / "decisions"), scope)
    for name, reason in (("archive", "archived, so neither open nor done"), ("docs", "documents are not imported")):
        for path in documents.markdown_in(folder / name, deep=True):
            job.skip(path.relative_to(folder).as_posix(), reason)


def _folder(path: Path) -> Path:
    candidates = [path / "backlog", path / ".backlog", path, *[path.parent] * (path.name == "tasks")]
    if (config := path / "backlog.config.yml").is_file():
        named = re.findall(r"(?m)^backlog_directory:\s*[\"']?([^\"'\n]+)", sources.read_text(config))
        candidates = [path / name.strip() for name in named] + candidates
    for folder in candidates:
        if any((folder / name).is_dir() for name in ("tasks", "completed", "drafts")):
            return folder
    raise Invalid(f"{path} is not a Backlog.md folder: it has no tasks folder.", "Name the `backlog` folder.")


def _id(text: str) -> str:
    """TASK-7, task-007 and task-7 are one id."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", text.strip().lower())


def _task(job: Job, meta: Record, shelf: str, where: str, milestones: dict[str, str]) -> Record:
    created, updated = (documents.dated(job, where, meta, name) for name in ("created_date", "updated_date"))
    status = {"completed": "done", "drafts": "backlog"}.get(shelf) or board.status(job, where, meta)
    milestone = sources.text(meta, "milestone")
    labels = [*sources.texts(meta, "labels"), sources.text(meta, "type"), sources.text(meta, "project")]
    return {
        "title": sources.text(meta, "title"),
        "status": status,
        "priority": board.priority(job, where, meta),
        "position": sources.number(meta, "ordinal"),
        "tags": [*labels, milestones.get(milestone.lower(), milestone), "draft" * (shelf == "drafts")],
        "completed_at": (updated or created) if status == "done" else None,
        "created_at": created,
        "updated_at": updated or created,
    }


def _split_notes(job: Job, task: Item, document: Document) -> str:
    """Add the task's notes, summary and comments as notes. What is left of the file is its description."""
    body = document.body

    def take(marker: str, heading: str) -> str:
        nonlocal body
        block = rf"(?:^## {heading}\s*)?^<!-- {marker}:BEGIN -->(.*?)^<!-- {marker}:END -->"
        # Older files have the heading alone.
        bare = rf"^## {heading}[ \t]*\n(.*?)(?=^## |\Z)"
        # Past the last end, each beginning would be followed to the end of the file in vain.
        closed = "".join(body.rpartition(f"\n<!-- {marker}:END -->")[:2])
        pattern, text = (block, closed) if f"{marker}:BEGIN" in body else (bare, body)
        found = re.search(pattern, text, re.DOTALL | re.MULTILINE)
        if not found:
            return ""
        body = body[: found.start()] + body[found.end() :]
        return found[1].strip()

    def note(key: str, text: str, **origin: str | None) -> None:
        fields = {"text": text, "task_id": task.key, "created_at": task.fields["updated_at"]} | origin
        job.add(Item(f"{task.key}/{key}", NOTE, task.where, fields, per_project=True))

    comments = take("COMMENTS", "Comments")
    parts = re.split(r"(?m)^---[ \t]*$", comments)
    for number, (header, text) in enumerate(zip(parts[::2], parts[1::2], strict=False)):
        facts = dict(re.findall(r"(?m)^(\w+): *+(.*\S)", header))
        created = documents.dated(job, task.where, facts, "created")
        if text.strip():
            note(f"comment {number}", text.strip(), author=facts.get("author"), created_at=created)
    if comments and len(parts) == 1:
        note("comments", comments)
    for marker, heading in _NOTES.items():
        if text := take(f"SECTION:{marker}", heading):
            note(marker, f"{heading}: {text}")
    description = re.sub(r"\A\s*## Description[ \t]*\n", "", re.sub(_MARKER, "", body)).strip()
    facts_given = ((name, sources.texts(document.meta, name)) for name in _FACTS)
    lines = [f"{name.replace('_', ' ').capitalize()}: {', '.join(values)}" for name, values in facts_given if values]
    origin = f"Backlog.md: {sources.text(document.meta, 'id').strip()}"
    return "\n\n".join(filter(None, [description, "\n".join([*lines, origin])]))
