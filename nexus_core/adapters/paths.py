"""One spelling for each place, however a client wrote it."""

import ntpath
import os

_LONGEST_OPENED = 4_096


def _is_windows(path: str) -> bool:
    return (path[:1].isalpha() and path[1:3] in (":\\", ":/", ":")) or path.startswith("\\\\")


def looks_like_path(text: str) -> bool:
    return text.startswith(("/", "file:", "~/", "./", "../")) or text in (".", "..") or _is_windows(text)


def canonical(location: str, base: str = "") -> str:
    """An absolute path with links resolved, from a path or a `file:` URI. Windows paths get forward slashes."""
    if location.startswith("file:"):
        from urllib.parse import unquote

        host, slash, rest = location[7:].partition("/") if location.startswith("file://") else ("", "", location[5:])
        location = unquote(slash + rest)
        if host not in ("", "localhost"):
            location = f"\\\\{host}{location}"
        elif _is_windows(location[1:]):
            location = location[1:]
    # No file has a NUL or half a surrogate pair in its name, and the system calls below would raise.
    location = location.replace("\0", "\ufffd").encode(errors="replace").decode()
    if os.name == "nt" or not _is_windows(location):
        location = os.path.join(base, os.path.expanduser(location))
    if os.name == "nt" or not _is_windows(location):
        # Links are resolved in quadratic time, and no system opens a longer path as it stands.
        location = location if len(location) <= _LONGEST_OPENED else os.path.abspath(location)
        location = os.path.realpath(location) if len(location) <= _LONGEST_OPENED else location
    if _is_windows(location):
        location = ntpath.normpath(location[0].upper() + location[1:]).replace("\\", "/")
    return location


def identity(path: str) -> str:
    """What two canonical paths have in common when they are the same place."""
    return path.casefold() if _is_windows(path) or path.startswith("//") else path


def relative(path: str, root: str) -> str:
    """A canonical path from the root, if it lies inside; otherwise whole."""
    prefix = root.rstrip("/") + "/"
    return path[len(prefix) :] if identity(path[: len(prefix)]) == identity(prefix) else path
