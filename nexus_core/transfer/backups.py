"""Backups and restoring them. A backup is one SQLite file: a copy of the store, with the library in an extra table."""

import os
import re
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from nexus_core import clock
from nexus_core.adapters import files, paths
from nexus_core.adapters.interrupt import interrupting
from nexus_core.errors import Busy, Forbidden, Invalid, NotFound, StoreError
from nexus_core.runtime import progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.store import migrate
from nexus_core.store.database import DEFAULT_WAIT, Database
from nexus_core.store.fields import Number
from nexus_core.store.records import check_window
from nexus_core.text import one_line
from nexus_core.transfer import rows, sources
from nexus_core.work import revisions

_ROTATED = re.compile(r"nexus-(\d{8}-\d{6})(?:-(\d+))?\.db")
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


def _folder(ctx: Context) -> Path:
    return Path(ctx.home, "backups")


def _rotated(ctx: Context) -> list[Path]:
    """The backups that `backup` made, newest first. Any others in the folder are never removed."""
    found = [(name, path) for path in _folder(ctx).glob("*.db") if (name := _ROTATED.fullmatch(path.name))]
    return [path for _, path in sorted(found, key=lambda each: (each[0][1], int(each[0][2] or 0)), reverse=True)]


def _new_name(ctx: Context, prefix: str) -> Path:
    stem = f"{prefix}-{re.sub('[-:]', '', clock.stamp(ctx.clock())[:19]).replace('T', '-')}"
    taken = [int(path.stem[len(stem) + 1 :] or 1) for path in _folder(ctx).glob(f"{stem}*.db")]
    return _folder(ctx) / (f"{stem}-{max(taken) + 1}.db" if taken else f"{stem}.db")


def _problem(connection: sqlite3.Connection) -> str:
    try:
        verdict = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    return "" if verdict == "ok" else one_line(verdict)


def _library_lock(ctx: Context) -> FileLock:
    return FileLock(Path(ctx.home, "library.json.lock"), timeout=ctx.time_left(DEFAULT_WAIT))


def _copy(ctx: Context, prefix: str, *, verify: bool) -> Path:
    """What is committed, while others go on writing. The library is copied as bytes, so a broken one is kept too."""

    def step(done: int, total: int) -> None:
        ctx.check()
        progress.tell("Copying the store", done, total)

    _folder(ctx).mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_folder(ctx), prefix=".") as scratch:
        partial, library = Path(scratch, "copy.db"), Path(ctx.home, "library.json")
        migrate.back_up(os.path.join(ctx.home, "nexus.db"), str(partial), step)
        with closing(sqlite3.connect(partial, isolation_level=None)) as copy:
            progress.tell("Checking the copy", 0, 0)
            with interrupting(ctx.check, copy.interrupt):
                problem = _problem(copy) if verify else ""
            if problem:
                raise StoreError(f"The store is damaged ({problem}), so no backup was made.", "Run `nexus restore`.")
            copy.execute("PRAGMA journal_mode=DELETE")
            copy.execute("CREATE TABLE IF NOT EXISTS backup_library (content BLOB)")
            with _library_lock(ctx):
                copy.execute(
                    "INSERT INTO backup_library VALUES (?)", [library.read_bytes() if library.exists() else None]
                )
                partial.chmod(0o600)
                copy.close()
                return partial.replace(_new_name(ctx, prefix))


def _describe(path: Path) -> Result:
    return {"name": path.name, "path": str(path), "bytes": path.stat().st_size, "created_at": sources.modified(path)}


def _failure(doing: str, error: Exception) -> Busy | StoreError:
    if isinstance(error, Timeout):
        return Busy("Another process is holding the library.", "Try again in a moment.")
    return StoreError(f"{doing} failed: {error}.", "Check the folder's permissions and free space.")


@operation("nexus_backup", "read", "files", toolset="admin", atomic=False, long=True, saves=True)
def backup(ctx: Context, *, keep: int | None = None) -> Result:
    """Copy the store and the library to backups/, check the copy, and remove the oldest. Others can keep working.

    Args:
        keep: How many backups to keep. Default: the setting backup_keep, or 10.
    """
    if ctx.readonly:
        raise Forbidden("A backup removes older ones, and Nexus was opened read-only.", "Open it without --readonly.")
    kept = Number(1, 10_000).clean("keep", ctx.settings.number("backup_keep", 10, 1, 10_000) if keep is None else keep)
    # Opening the store first refuses one that has been emptied, which must not push good backups out.
    ctx.db.revision()
    # Opening the library completes a change that a crash interrupted. A broken one is backed up as it is.
    with suppress(StoreError), revisions.opened(ctx):
        pass
    try:
        made = _copy(ctx, "nexus", verify=True)
        removed = [path for path in _rotated(ctx) if path != made][int(kept or 1) - 1 :]
        for path in removed:
            path.unlink(missing_ok=True)
    except (OSError, sqlite3.Error) as error:
        raise _failure("The backup", error) from error
    receipt = f"Backed up to {made}" + f" (removed {len(removed)} older)" * bool(removed)
    return _describe(made) | {"removed": [path.name for path in removed], "receipt": receipt}


def _list_text(page: Result) -> str:
    lines = (
        f"{each['name']}  {clock.local(each['created_at'])}  {each['bytes'] / 1e6:,.1f} MB" for each in page["items"]
    )
    return "\n".join(lines) or "No backups yet. Make one with `nexus backup`."


@operation("nexus_list_backups", "read", toolset="admin", text=_list_text, atomic=False)
def list_backups(ctx: Context, *, limit: int = 50, offset: int = 0) -> Result:
    """List the backups, newest first, with those made before an upgrade or a restore."""
    check_window(limit, offset)
    found = sorted(_folder(ctx).glob("*.db"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
    return {"items": [_describe(path) for path in found[offset : offset + limit]], "total": len(found)}


def locate(ctx: Context, name: str = "") -> Path:
    """The backup with that name or at that path. By default, the newest that `backup` made."""
    name = name.replace("\0", "").strip()
    named = [_folder(ctx) / name, _folder(ctx) / f"{name}.db", Path(paths.canonical(name, ctx.cwd))]
    if found := next((path for path in (named if name else _rotated(ctx)) if os.path.isfile(path)), None):
        return found
    raise NotFound(f"There is no backup {one_line(name) or 'yet'}.", "List them with `nexus backup --list`.")


@operation("nexus_restore", "destructive", "files", toolset="admin", atomic=False, long=True)
def restore(ctx: Context, *, backup: str = "", confirm: bool = False) -> Result:
    """Replace the store and the library with a backup, after checking it. The present ones are kept as a backup.

    Args:
        backup: A name from nexus_list_backups, or a path. Default: the newest that nexus_backup made.
        confirm: Must be true.
    """
    source = locate(ctx, backup)
    if not confirm:
        raise Invalid(f"Restoring {source.name} replaces everything stored since.", "Set confirm to true.")
    try:
        _folder(ctx).mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_folder(ctx), prefix=".") as scratch:
            libraries = _prepare(source, Path(scratch))
            kept, remark = _install(ctx, Path(scratch, "nexus.db"))
        with _library_lock(ctx):
            for content in libraries:
                if content is None:
                    Path(ctx.home, "library.json").unlink(missing_ok=True)
                else:
                    files.replace(Path(ctx.home, "library.json"), content)
    except (OSError, sqlite3.Error) as error:
        raise _failure("The restore", error) from error
    receipt = f"Restored {source.name}." + f" What was there before is in {kept}." * bool(kept) + remark
    return {"receipt": receipt, "restored": str(source), "previous": kept and str(kept)}


def _prepare(source: Path, scratch: Path) -> list[bytes | None]:
    """Check a copy of the backup and bring it up to this format. Returns its library, if it holds one."""
    for suffix in ("", "-wal"):
        if os.path.exists(f"{source}{suffix}"):
            shutil.copyfile(f"{source}{suffix}", scratch / f"nexus.db{suffix}")
    libraries = []
    with closing(sqlite3.connect(scratch / "nexus.db", isolation_level=None)) as copy:
        if not (problem := _problem(copy)):
            tables = {row[0] for row in copy.execute("SELECT name FROM sqlite_master")}
            version = copy.execute("PRAGMA user_version").fetchone()[0]
            if not version or not {"events", "edits", "projects"} <= tables:
                problem = "it is not a Nexus store"
            elif version > len(migrate.steps()):
                problem = "it is from a newer Nexus"
        if problem:
            raise Invalid(f"{source} cannot be restored: {problem}.", "Nothing was changed. Try another backup.")
        if "backup_library" in tables:
            libraries = [row[0] for row in copy.execute("SELECT content FROM backup_library")]
            copy.execute("DROP TABLE backup_library")
    Database(str(scratch)).close()
    return libraries


def _install(ctx: Context, prepared: Path) -> tuple[Path | None, str]:
    """Write the backup into the live file through SQLite, so that every process with it open sees one change."""
    live = Path(ctx.home, "nexus.db")
    try:
        if live.exists() and live.stat().st_size:
            return _overwrite(ctx, prepared, live), ""
    except sqlite3.DatabaseError as error:
        if not error.sqlite_errorname.startswith(_DAMAGE):
            raise
    aside = _new_name(ctx, "damaged").with_suffix("")
    aside = next(path for number in count(1) if not (path := Path(f"{aside}-{number}")).exists())
    ctx.close()
    leftovers = [path for suffix in ("-wal", "-shm", "") if (path := Path(f"{live}{suffix}")).exists()]
    library = Path(ctx.home, "library.json")
    if leftovers or library.exists():
        aside.mkdir(mode=0o700)
    if library.exists():
        shutil.copyfile(library, aside / library.name)
    for path in leftovers:
        path.replace(aside / path.name)
    prepared.chmod(0o600)
    prepared.replace(live)
    Path(f"{live}.created").touch(0o600)
    remark = " The store was damaged, so restart any Nexus that was running." * bool(leftovers)
    return (aside if aside.exists() else None), remark


def _overwrite(ctx: Context, prepared: Path, live: Path) -> Path:
    kept: list[Path] = []
    deadline = time.monotonic() + ctx.time_left(DEFAULT_WAIT)

    def step(status: int, remaining: int, total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            if time.monotonic() > deadline:
                raise Busy("Another process is holding the store.", "Nothing was changed. Try again in a moment.")
        elif not kept:
            # The first page has taken the write lock, so no write can fall between this copy and the restore.
            kept.append(_copy(ctx, "before-restore", verify=False))
            with closing(sqlite3.connect(kept[0])) as previous, suppress(sqlite3.DatabaseError):
                for table, last in previous.execute("SELECT name, seq FROM sqlite_sequence").fetchall():
                    rows.reserve_ids(source, table, last)
        elif remaining % 500 == 0:
            progress.tell("Restoring", total - remaining, total)

    with (
        closing(sqlite3.connect(prepared, isolation_level=None)) as source,
        closing(sqlite3.connect(live, timeout=0.2, isolation_level=None)) as target,
    ):
        target.execute("SELECT count(*) FROM sqlite_master").fetchall()
        target.execute("PRAGMA journal_mode=WAL")
        source.backup(target, pages=1, progress=step, sleep=0.05)
    return kept[0]
