"""Skills to and from folders, in the layout that agents read: `NAME/SKILL.md`."""

import os
from pathlib import Path

from nexus_core.adapters import files
from nexus_core.errors import Conflict, Invalid, NotFound
from nexus_core.knowledge import skill_file, skills
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store.fields import BODY_LIMIT, LINE_LIMIT, LIST_LIMIT, shown
from nexus_core.store.library import Entry, content
from nexus_core.text import count, one_line

_DEPTH = 3


def _path(ctx: Context, path: str) -> Path:
    if not path.strip() or "\0" in path or len(path) > LINE_LIMIT or path.encode(errors="replace").decode() != path:
        raise Invalid(f"path cannot be {shown(path)}.", "Name a file or a folder.")
    return Path(os.path.abspath(Path(ctx.cwd, os.path.expanduser(path))))


def _skill_files(folder: Path, depth: int = _DEPTH) -> list[Path]:
    """A skill's own folder is not searched further, since what it bundles may include examples."""
    children = sorted(child for child in folder.iterdir() if child.name not in (".git", ".venv", "node_modules"))
    if own := [child for child in children if child.name.lower() == "skill.md" and child.is_file()]:
        return own[:1]
    return [file for child in children if depth and child.is_dir() for file in _skill_files(child, depth - 1)]


def _read(file: Path) -> Entry:
    try:
        with open(file, encoding="utf-8-sig") as text:
            source = text.read(BODY_LIMIT + 1)
        has_folder = file.name.lower() == "skill.md"
        skill = skill_file.read(source, file.parent.name if has_folder else file.stem)
        bundles = has_folder and any(other != file and other.name[0] != "." for other in file.parent.iterdir())
    except UnicodeError:
        raise Invalid("It is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.", "Check its permissions.") from error
    return skill | {"folder": str(file.parent) if bundles else ""}


def _import_text(result: Result) -> str:
    lines = [f"{item['outcome']}: {item['name']}" for item in result["items"]]
    lines += [f"skipped {one_line(item['path'], 500)}: {item['reason']}" for item in result["skipped"]]
    return "\n".join([*lines, result["receipt"]])


@operation("skill_import", "write", "files", toolset="admin", text=_import_text, atomic=False)
def import_skills(ctx: Context, *, path: str, replace: bool = False, dry_run: bool = False) -> Result:
    """Import a SKILL.md, or every one under a folder. Files bundled with a skill stay where they are.

    Args:
        replace: Replace skills of the same name that differ. Otherwise those are skipped.
    """
    source = _path(ctx, path)
    try:
        found = [source] if source.is_file() else _skill_files(source)
    except OSError as error:
        raise Invalid(f"path: {error.filename} cannot be read: {error.strerror}.", "Check the path.") from error
    if not found:
        raise NotFound(f"path: there is no SKILL.md in {source}.", f"Name a folder at most {_DEPTH} above the skills.")
    if len(found) > LIST_LIMIT:
        raise Invalid(f"path holds {len(found):,} skills; the limit is {LIST_LIMIT:,}.", "Import a part at a time.")
    read: dict[str, tuple[Path, Entry]] = {}
    skipped, items = [], []
    for file in found:
        try:
            skill = _read(file)
            if read.setdefault(skill["name"], (file, skill))[0] != file:
                raise Invalid(f"{read[skill['name']][0]} has the same name.", "Rename one of them.")
        except Invalid as error:
            skipped.append({"path": str(file), "reason": str(error)})
    if not read:
        raise Invalid(f"{skipped[0]['path']}: {skipped[0]['reason']}", "Nothing was imported.")
    with ctx.records.change("skill_import") as event, skills.opened(ctx) as library:
        for name, (file, skill) in read.items():
            old = library.get(skills.SHELF, name)
            # The same text from another folder, such as one that it was exported to, is the same skill.
            if old and content(old) == content(old | skill | {"folder": old["folder"]}):
                items.append(skills.as_record(old) | {"outcome": "unchanged"})
            elif old and not replace:
                skipped.append(
                    {"path": str(file), "reason": f"The library's {name} differs. Use replace to take this."}
                )
            else:
                items.append(skills.as_record(skill) | {"outcome": "replaced" if old else "added"})
                if not dry_run:
                    skills.store(ctx, library, skill)
        taken = count(sum(item["outcome"] != "unchanged" for item in items), "skill")
        receipt = f"{'Would import' if dry_run else 'Imported'} {taken}"
        if event.subject:
            event.describe(receipt, event.subject, type=event.type)
    return {"items": items, "total": len(items), "skipped": skipped, "receipt": receipt}


def _export_text(result: Result) -> str:
    return (
        "\n".join(
            item["path"] + (f" (its other files are still in {item['folder']})" if item["folder"] else "")
            for item in result["items"]
        )
        or "There are no skills to export."
    )


@operation("skill_export", "read", "files", toolset="admin", text=_export_text, saves=True)
def export_skills(ctx: Context, *, path: str, names: list[str] | None = None, replace: bool = False) -> Result:
    """Write skills to a folder, each as NAME/SKILL.md.

    Args:
        names: Default: all.
        replace: Overwrite files that differ. Otherwise nothing is written if one does.
    """
    with skills.opened(ctx) as library:
        chosen = [skills.require(library, name) for name in names] if names else library.all(skills.SHELF)
    targets = {_path(ctx, path) / skill["name"] / "SKILL.md": skill for skill in chosen}
    try:
        for file, skill in targets.items():
            if not replace and file.exists() and file.read_bytes() != skill_file.write(skill).encode():
                raise Conflict(f"{file} exists and differs.", "Nothing was written. Use replace to overwrite it.")
        for file, skill in targets.items():
            files.replace(file, skill_file.write(skill).encode())
    except OSError as error:
        raise Invalid(f"path: {file} cannot be written: {error.strerror}.", "Name a folder that can be.") from error
    items = [{"name": skill["name"], "path": str(file), "folder": skill["folder"]} for file, skill in targets.items()]
    return {"items": items, "total": len(items)}
