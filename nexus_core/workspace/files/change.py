"""Writing, deleting and restoring files. Whatever is replaced goes to the trash first."""

import os
import shutil
from pathlib import Path

from nexus_core import clock
from nexus_core.adapters import files
from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime import policy
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.render import remainder
from nexus_core.store.fields import shown
from nexus_core.store.records import check_window
from nexus_core.text import count, one_line, who
from nexus_core.workspace.files.places import byte_count, name_of, reaching
from nexus_core.workspace.files.trash import Trash
from nexus_core.workspace.guardrails import own_tools

WRITE_LIMIT = 50_000_000


@operation("fs_write", "write", "files", toolset="workspace", atomic=False)
def write(ctx: Context, *, path: str, content: str, append: bool = False, encoding: str | None = None) -> Result:
    """Write a text file in the workspace, making its folders. What it held before can be restored with fs_restore.

    Args:
        append: Add to its end. No copy is kept, since nothing is replaced.
        encoding: If it is not to be UTF-8.
    """
    place = policy.path(ctx, path, write=True)
    own_tools.change(ctx, place)
    if len(content) > WRITE_LIMIT:
        raise Invalid(f"content has {len(content):,} characters; the limit is {WRITE_LIMIT:,}.", "Append it in parts.")
    try:
        data = content.encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise Invalid(f"content cannot be written in that encoding: {error}.", "Check content and encoding.") from None
    existed, kept = put(ctx, place, path, data, append=append, byte_order_mark="".encode(encoding or "utf-8"))
    verb = "Created" if not existed else "Appended to" if append else "Overwrote" if kept else "Unchanged:"
    return _done(ctx, verb, place, kept, f" ({byte_count(len(data))})") | {"bytes": len(data), "created": not existed}


def put(
    ctx: Context, place: Path, path: str, data: bytes, *, append: bool = False, byte_order_mark: bytes = b""
) -> tuple[bool, str | None]:
    """Write where the caller may. Returns whether the file existed, and the trash's id for what it held."""
    trash, kept = Trash(ctx), None
    with reaching(path), trash.locked():
        existed = place.exists()
        if path.endswith(("/", os.sep)) or (existed and not place.is_file()):
            raise Invalid(f"{shown(path)} is not a regular file.", "Name a file.")
        if existed and not os.access(place, os.W_OK):
            raise Forbidden(f"{shown(path)} is read-only.", "The user can make it writable.")
        if append or not existed:
            _add(place, path, data, byte_order_mark)
        elif place.stat().st_size != len(data) or place.read_bytes() != data:
            kept = trash.set_aside(place, "overwritten")
            files.replace(place, data)
    return existed, kept


def _add(place: Path, path: str, data: bytes, byte_order_mark: bytes) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    with open(place, "ab") as file:
        if os.fstat(file.fileno()).st_nlink > 1:
            raise Forbidden(f"{shown(path)} has another name, which may lie outside.", "Write it whole instead.")
        file.write(data.removeprefix(byte_order_mark) if file.tell() else data)
        file.flush()
        os.fsync(file.fileno())


@operation("fs_delete", "write", "files", toolset="workspace", atomic=False)
def delete(ctx: Context, *, path: str, recursive: bool = False) -> Result:
    """Move a file, link or folder to Nexus's trash, from which fs_restore brings it back.

    Args:
        recursive: Needed for a folder that has something in it.
    """
    place = policy.path(ctx, path, write=True, follow=False)
    own_tools.change(ctx, place)
    if any(root.is_relative_to(place) for root in policy.roots(ctx)):
        raise Forbidden(f"{shown(path)} is or holds the workspace or an allowed folder.", "Name something inside it.")
    trash = Trash(ctx)
    with reaching(path), trash.locked():
        if not recursive and not place.is_symlink() and place.is_dir() and os.listdir(place):
            raise Invalid(f"{shown(path)} is a folder with something in it.", "Pass recursive to delete it all.")
        kept = trash.keep(place, "deleted", move=True)
    return _done(ctx, "Deleted", place, kept)


def _trash_text(page: Result) -> str:
    lines = [
        f"{item['id']} {clock.local(item['at'])} {one_line(item['path'], 300)}"
        f" ({byte_count(item['size'])}, {item['reason']} by {who(item['actor'])})"
        for item in page["items"]
    ]
    return "\n".join([*lines, *remainder(page)]) or "The trash holds nothing from here."


@operation("fs_trash", "read", "files", toolset="workspace", text=_trash_text, atomic=False)
def list_trash(ctx: Context, *, path: str | None = None, limit: int = 30, offset: int = 0) -> Result:
    """List the overwritten and deleted files that can be restored, newest first.

    Args:
        path: Only this file, or what was in this folder.
    """
    check_window(limit, offset)
    allowed, trash = policy.bounds(ctx), Trash(ctx)
    within = policy.path(ctx, path, follow=False) if path else None
    found = [
        details
        for entry in trash.entries()
        if (details := entry.details())
        and allowed.allows(details["path"])
        and (within is None or Path(details["path"]).is_relative_to(within))
    ]
    items = [item | {"path": name_of(ctx, Path(item["path"]))} for item in found[offset : offset + limit]]
    return {"items": items, "total": len(found), "days": trash.days, "capacity": trash.capacity}


@operation("fs_restore", "write", "files", toolset="workspace", atomic=False)
def restore(ctx: Context, *, id: str) -> Result:
    """Put an overwritten or deleted file back where it was. Whatever is there now goes to the trash in its turn.

    Args:
        id: From the receipt of fs_write or fs_delete, or from fs_trash.
    """
    trash = Trash(ctx)
    with reaching(id), trash.locked():
        entry, details = trash.find(id)
        place = policy.path(ctx, details["path"], write=True, follow=False)
        own_tools.change(ctx, place)
        if place != Path(details["path"]):
            raise Invalid(f"{shown(details['path'])} now leads elsewhere, through a link.", "Remove the link first.")
        with reaching(name_of(ctx, place)):
            place.parent.mkdir(parents=True, exist_ok=True)
            kept = trash.keep(place, "replaced", move=True) if os.path.lexists(place) else None
            shutil.move(entry.content, place)
        trash.discard(entry)
    return _done(ctx, "Restored", place, kept)


@operation("fs_empty_trash", "destructive", "files", toolset="admin", atomic=False)
def empty_trash(ctx: Context, *, confirm: bool = False) -> Result:
    """Erase every overwritten and deleted file that Nexus has kept. Only the user may, and it cannot be undone.

    Args:
        confirm: Must be true.
    """
    if not ctx.is_person:
        raise Forbidden("Only the user can empty the trash.", "They can run `nexus trash empty`.")
    if not confirm:
        raise Invalid("Emptying the trash cannot be undone.", "Set confirm to true.")
    trash = Trash(ctx)
    with reaching("trash"), trash.locked():
        entries = trash.entries()
        for entry in entries:
            trash.discard(entry)
    freed = byte_count(sum(entry.size for entry in entries))
    return {"erased": len(entries), "receipt": f"Erased {count(len(entries), 'entry', 'entries')} ({freed})"}


def _done(ctx: Context, verb: str, place: Path, kept: str | None, remark: str = "") -> Result:
    name = name_of(ctx, place)
    undo = f" · undo: fs_restore {kept}" if kept else ""
    return {"path": name, "trash_id": kept, "receipt": f"{verb} {one_line(name, 300)}{remark}{undo}"}
