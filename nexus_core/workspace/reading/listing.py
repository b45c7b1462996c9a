"""The files of a project, without what git ignores, and their text. It works outside git too."""

import codecs
import os
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from nexus_core.adapters import paths
from nexus_core.adapters.git import Place
from nexus_core.errors import OverLimit
from nexus_core.runtime.context import Context

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MOST_FILES = 200_000
LARGEST_FILE = 2_000_000
GIT_TIMEOUT = 30.0
_NEVER_WALKED = ("node_modules", "__pycache__", "site-packages")
_MARKS_OF_TOOLS = ("pyvenv.cfg", "CACHEDIR.TAG")


def project_files(ctx: Context, root: Path) -> dict[str, os.stat_result]:
    """Each regular file below a folder that the policy has allowed, by its path from there with forward slashes.

    Links are not followed, so nothing outside the folder is listed. Nor is Nexus's own home.
    """
    base, home = os.path.join(root, ""), paths.relative(paths.canonical(ctx.home), root.as_posix())
    found, followed = {}, {"": True}

    def is_plain(folder: str) -> bool:
        if folder not in followed:
            above = folder.rpartition("/")[0]
            followed[folder] = is_plain(above) and folder != home and not os.path.islink(base + folder)
        return followed[folder]

    pending = [""]
    while pending:
        prefix = pending.pop()
        for name in _names(ctx, base + prefix):
            path = prefix + name
            try:
                status = os.lstat(base + path)
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode):
                if is_plain(path.rpartition("/")[0]):
                    found[path] = status
                if len(found) > MOST_FILES:
                    raise OverLimit(f"{root} has over {MOST_FILES:,} files.", "Set WORKSPACE_DIR to a part of it.")
            elif os.path.exists(f"{base}{path}/.git") and is_plain(path.rstrip("/")):
                # Git names a submodule or a nested repository, but not the files in it.
                pending.append(path.rstrip("/") + "/")
    # Nexus's settings may be links into a repository of dotfiles.
    for name in ("config.toml", "library.json"):
        found.pop(paths.relative(paths.canonical(name, ctx.home), root.as_posix()), None)
    return found


def read_text(file: str | Path) -> str | None:
    """None for a file that is binary, unreadable or over `LARGEST_FILE` bytes. Lines end in a bare line feed."""
    try:
        with open(file, "rb") as stream:
            raw = stream.read(8_192)
            wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            if (b"\0" in raw and not wide) or os.fstat(stream.fileno()).st_size > LARGEST_FILE:
                return None
            raw += stream.read(LARGEST_FILE)
    except OSError:
        return None
    return raw.decode("utf-16" if wide else "utf-8-sig", "replace").replace("\r\n", "\n")


def _names(ctx: Context, folder: str) -> Iterator[str]:
    ctx.check()
    place = Place(os.path.normpath(folder), deadline=ctx.deadline)

    def ask(*which: str) -> list[str]:
        command = ("-c", "core.fsmonitor=false", "-C", place.folder, "ls-files", "-z", *which)
        return [name for name in (place.run(*command, timeout=GIT_TIMEOUT) or "").split("\0") if name not in ("", "./")]

    # Git looks for untracked files while the caller looks at the tracked ones.
    with ThreadPoolExecutor(1) as pool:
        untracked = pool.submit(ask, "--others", "--exclude-standard")
        yield from (tracked := ask("--cached"))
        yield from untracked.result()
    # Git also lists nothing in a folder that it ignores as a whole, such as a project below a repository of dotfiles.
    if not tracked and not untracked.result():
        yield from _walk(ctx, place.folder)


def _walk(ctx: Context, root: str) -> Iterator[str]:
    """Hidden folders, installed packages and caches are left out, as is whatever a .gitignore names."""
    pending: list[tuple[str, list[tuple[str, GitIgnoreSpec]]]] = [("", [])]
    while pending:
        ctx.check()
        prefix, rules = pending.pop()
        try:
            with os.scandir(os.path.join(root, prefix)) as scan:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in scan}
        except OSError:
            continue
        if prefix and not entries.keys().isdisjoint(_MARKS_OF_TOOLS):
            continue
        if ".gitignore" in entries and os.path.isfile(file := os.path.join(root, prefix, ".gitignore")):
            rules = [(prefix, _rules(read_text(file) or "")), *rules]
        for name, is_folder in entries.items():
            path = prefix + name + "/" * is_folder
            verdicts = (spec.check_file(path[len(start) :]).include for start, spec in rules)
            if not name.isprintable() or next((verdict for verdict in verdicts if verdict is not None), False):
                continue
            if not is_folder:
                yield path
            elif name == ".github" or not (name.startswith(".") or name in _NEVER_WALKED):
                pending.append((path, rules))


def _rules(text: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            return False
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, text.split("\n")))
