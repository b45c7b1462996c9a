"""Makes a change to `library.json` part of the store's transaction, so that both happen or neither does.

The new contents go to a draft beside the file, and the transaction stores the draft's name. After the commit the draft
replaces the file. If the process dies first, whoever opens the library next does that. All of this runs under the
library's lock.
"""

import glob
import os
import zlib
from pathlib import Path

from nexus_core.store.database import Database


def current(db: Database, path: Path) -> Path | None:
    """The draft that this connection sees. One made before the file was edited by hand gives way to that edit."""
    name = db.value("SELECT name FROM library_draft")
    if name and (draft := path.with_name(name)).exists() and name.startswith(_stem(path)):
        return draft
    return None


def add(db: Database, path: Path, content: bytes) -> None:
    draft = path.with_name(f"{_stem(path)}{os.urandom(8).hex()}.{_owner(db)}.draft")
    write(draft, content, like=path)
    db.rows("REPLACE INTO library_draft VALUES (1, :name)", {"name": draft.name})


def publish(db: Database, path: Path) -> None:
    """For a connection with no uncommitted draft of its own."""
    if draft := current(db, path):
        draft.replace(path)


def discard(path: Path, *, only_of: Database | None = None) -> None:
    """After `publish`, remove what is left. Only the holder of the store's write lock may remove others' drafts."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.{_owner(only_of) if only_of else '*'}.draft"):
        draft.unlink()


def write(draft: Path, content: bytes, *, like: Path) -> None:
    """Its contents and its name are both on the disk when this returns."""
    try:
        with open(draft, "wb") as file:
            draft.chmod(0o600 | (like.stat().st_mode if like.exists() else 0))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    if os.name == "posix":
        folder = os.open(draft.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _owner(db: Database) -> str:
    return f"{os.getpid()}-{id(db):x}"


def _stem(path: Path) -> str:
    return f".{path.name}.{zlib.crc32(path.read_bytes() if path.exists() else b''):08x}."
