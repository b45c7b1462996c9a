"""Reading a command line without a shell, and telling when it would start one after all."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from nexus_core.errors import Invalid, Unavailable

WINDOWS = os.name == "nt"

_POSIX_QUOTED = r"""(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*+\""""
_WINDOWS_WORD = r"""(?s)(?:(?:\\\\)*+\\"|\\++|"(?:\\.|[^"\\])*+"|[^\s"\\])++"""
_OPERATOR = r"[|&;<>]+|`|\$\(|[\r\n]|^[A-Za-z_]\w*="
_POSIX_SHELLS = {"sh", "ash", "bash", "rbash", "csh", "dash", "fish", "ksh", "mksh", "nu", "tcsh", "yash", "zsh"}
_ALWAYS_SHELLS = {"cmd", "powershell", "pwsh", "wsl", "su", "script", "watch", "parallel"}
_WRAPPERS = """env nohup nice ionice timeout time xargs sudo doas setsid stdbuf busybox toybox find flock chroot
    unshare taskset strace command exec"""
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "conda", "bundle", "npm", "pnpm", "yarn"}


class Line(NamedTuple):
    words: list[str]
    operator: str
    """The first piece outside quotes that only a shell understands."""


def read(text: str, *, windows: bool = WINDOWS) -> Line:
    text = text.strip()
    try:
        words = _windows_words(text) if windows else shlex.split(text)
    except ValueError as error:
        raise Invalid(f"command cannot be read: {str(error).lower()}.", "Close its quotes.") from None
    if not words or not words[0]:
        raise Invalid("command is empty.", "Name a program and its arguments.")
    bare = re.sub(r'(?s)\\[\\"]|"(?:\\.|[^"\\])*+"' if windows else _POSIX_QUOTED, "-", text)
    found = re.search(_OPERATOR, bare)
    return Line(words, found[0] if found else "")


def _windows_words(text: str) -> list[str]:
    """As the C runtime splits: only double quotes group, and a backslash is special only before one."""
    if re.sub(_WINDOWS_WORD, "", text).strip():
        raise ValueError("no closing quotation")
    return [re.sub(r'(\\++)("?)|"', _unescaped, word) for word in re.findall(_WINDOWS_WORD, text)]


def _unescaped(found: re.Match[str]) -> str:
    slashes = found[1] or ""
    return "\\" * (len(slashes) // 2) + '"' * (len(slashes) % 2) if found[2] else slashes


def program_name(word: str) -> str:
    """`bash` for `/bin/bash` and for `C:\\Git\\BASH.EXE`."""
    return re.sub(r"\.(?:exe|com|cmd|bat)$", "", word.replace("\\", "/").rpartition("/")[2].lower())


def hidden_shell(words: Sequence[str]) -> str:
    """The shell that these words would hand commands to, even through a wrapper. A script file is not one."""
    first = program_name(words[0])
    if first in _ALWAYS_SHELLS:
        return first
    if first == "env" and any(re.match(r"-[iv0]*S|--s", word) for word in words[1:]):
        return "env -S"
    if first in ("flock", "npx", "sudo") and re.fullmatch(r"-[csi]|--(call|command|shell)(=.*)?", _option(words)):
        return f"{first} {_option(words)}"
    wrapped = first in _WRAPPERS.split() or (first in _RUNNERS and bool({"run", "exec"} & set(words[1:3])))
    for index, word in enumerate(words if wrapped else words[:1]):
        if first == "find" and words[index - 1] not in ("-exec", "-execdir", "-ok", "-okdir"):
            continue
        name = program_name(word)
        if name in ("powershell", "pwsh") or (name == "cmd" and index == 1):
            return name
        if name in _POSIX_SHELLS and not _runs_a_script(words[index + 1 : index + 50]):
            return name
    return ""


def _option(words: Sequence[str]) -> str:
    return next((word for word in words[1:3] if word.startswith("-")), "")


def _runs_a_script(arguments: Sequence[str]) -> bool:
    for word in arguments:
        if not word.startswith(("-", "+")):
            return not os.path.normpath(word).lstrip("/").startswith(("dev/", "proc/"))
        if word == "--version":
            return True
        if not re.fullmatch(r"[-+][eunvx]+", word):
            return False
    return False


def through_shell(text: str, *, windows: bool = WINDOWS) -> list[str]:
    if not windows:
        return [shutil.which("sh") or "/bin/sh", "-c", text]
    for name in ("pwsh", "powershell"):
        if found := shutil.which(name):
            return [found, "-NoProfile", "-NonInteractive", "-Command", text]
    if found := shutil.which("cmd") or os.environ.get("COMSPEC"):
        return [found, "/d", "/s", "/c", text]
    raise Unavailable("None of pwsh, powershell and cmd is on PATH.", "Install PowerShell.")


def runnable(words: Sequence[str], *, windows: bool = WINDOWS) -> list[str]:
    """Windows needs the full name of `npm.cmd`, and has cmd read a batch file's arguments, even in quotes."""
    program = (shutil.which(words[0]) or words[0]) if windows else words[0]
    if windows and program.lower().endswith((".bat", ".cmd")) and re.search(r'[&|<>^%!"\r\n]', "".join(words[1:])):
        raise Invalid(
            f"{program} is a batch file, whose arguments cmd would interpret.", 'Leave out & | < > ^ % ! and ".'
        )
    return [program, *words[1:]]
