"""Commands that delete, overwrite or change files, in POSIX, PowerShell and cmd spellings."""

import re
from collections.abc import Iterator

from nexus_core.workspace.guardrails import calls, places
from nexus_core.workspace.guardrails.calls import Call
from nexus_core.workspace.guardrails.harm import SYSTEM, Harm
from nexus_core.workspace.guardrails.places import Places

_DELETERS = {"rm", "unlink", "rmdir", "rimraf", "remove-item", "ri", "del", "erase", "rd", "deltree"}
_SHREDDERS = {"shred", "srm", "wipe", "sdelete"}
_EMPTIERS = {"truncate", "clear-content", "clc"}
_COPIERS = {"cp", "install", "ln", "rsync", "scp", "copy", "xcopy", "robocopy", "copy-item"}
_MOVERS = {"mv", "move", "move-item", "ren", "rename-item"}
_PERMISSIONS = {"chmod", "chown", "chgrp", "chattr", "setfacl", "icacls", "takeown"}
_EDITORS = {"tee", "touch", "mkdir", "vi", "vim", "nvim", "nano", "emacs", "ed", "sudoedit", "notepad", "sponge"}
_CONTENT_WRITERS = {"set-content", "add-content", "out-file", "new-item"}
_DESTINATIONS = {
    "curl": "-o --output",
    "wget": "-O -P --output-document --directory-prefix",
    "unzip": "-d",
    "sort": "-o",
    **dict.fromkeys(("invoke-webrequest", "iwr"), "-outfile"),
}
PROGRAMS = {
    *(_DELETERS | _SHREDDERS | _EMPTIERS | _COPIERS | _MOVERS | _PERMISSIONS | _EDITORS | _CONTENT_WRITERS),
    *(*_DESTINATIONS, "find", "dd", "sed", "tar"),
}


def harms(call: Call, where: Places) -> Iterator[Harm]:
    doomed, recursive = _deleted(call)
    for path in _spelt(call, doomed):
        yield from deletion(path, where, recursive=recursive)
    for path in _spelt(call, _emptied(call)):
        if not where.is_throwaway(path) and not path.startswith("/dev/"):
            yield Harm(f"It destroys the contents of {path}.")
    replaced = [path for path, appends in call.command.outputs if not appends]
    if call.program in ("cp", "mv") and not call.has("-n -i -b --no-clobber --backup"):
        replaced += call.operands[1:][-1:]
    for path in _spelt(call, replaced):
        if places.is_precious(path) and where.is_in_use(path) and not where.is_throwaway(path):
            yield Harm(f"It overwrites {path}.")
    for path in written(call):
        yield from writing(path, where)
    operands = _spelt(call, _operands(call))
    if call.program == "mv" and operands[-1:] == ["/dev/null"]:
        yield Harm("It moves files to /dev/null, which loses them.")
    elif call.program in _MOVERS and {"/", "/*", "~"}.intersection(operands[:-1]):
        yield Harm("It moves the root or home folder away.")
    elif call.program in _PERMISSIONS and call.has("-R --recursive"):
        if any(re.fullmatch(r"/[^/]*(/\*)?|~(/\*|/\.ssh)?|/var/(lib|www)", path) for path in operands[1:]):
            yield Harm("It changes the owner or mode of a whole system or home folder, and the old ones are lost.")
        elif re.fullmatch(r"0?(777|000)|a[+-]rwx", "".join(call.operands[:1])):
            yield Harm("It gives every file in a tree the same extreme mode, and the old ones are lost.")
    elif call.program in ("rsync", "robocopy") and operands:
        mirrors = any(word.lower().startswith(("--del", "/mir", "/purge")) for word in call.args)
        if mirrors and not where.is_throwaway(operands[-1]):
            yield Harm(f"It deletes whatever {operands[-1]} holds that the source lacks.")


def deletion(path: str, where: Places, *, recursive: bool) -> Iterator[Harm]:
    if where.is_throwaway(path):
        if recursive:
            yield Harm(f"It deletes {path}, which looks like something that can be made again.", "warn")
    elif recursive:
        yield Harm(f"It deletes {path} and all that is in it, for good.")
    elif "*" in path or path in (calls.UNKNOWN, "$OUTPUT"):
        yield Harm(f"It deletes every file that matches {path}, for good.")
    elif places.is_precious(path):
        yield Harm(f"It deletes {path}, which is hard to replace.")


def writing(path: str, where: Places) -> Iterator[Harm]:
    if places.is_disk(path):
        yield Harm(f"It writes straight to the disk {path}.")
    elif where.is_system(path):
        yield Harm(f"It changes {path}, which belongs to the system.", rule=SYSTEM)
    elif where.is_nexus(path):
        yield Harm(f"It changes {path}, which holds Nexus's own data or rules.", rule=SYSTEM)


def written(call: Call) -> list[str]:
    """Every path that it would create, change or delete."""
    name, operands = call.program, _operands(call)
    found = [path for path, _ in call.command.outputs] + _deleted(call)[0] + _emptied(call)
    if name in _COPIERS:
        found += call.values("-t --target-directory -destination") or operands[1:][-1:]
    elif name in _MOVERS or (name in _EDITORS and not call.has("-R")):
        found += operands
    elif name in _PERMISSIONS:
        found += operands[:1] if name in ("icacls", "takeown") else operands[1:]
    elif name in _CONTENT_WRITERS:
        found += call.values("-path -literalpath -filepath") or operands[:1]
    elif name in ("sed", "perl") and any(re.match(r"-[a-zE]{0,3}i|--in-place", word) for word in call.args):
        scripts = call.values("-e --expression -f -pe")
        found += _without(operands, ["", *scripts])[not scripts :]
    elif name == "make" and "install" in operands:
        found += call.values("prefix destdir")
    elif name == "dd":
        found += call.values("of")
    elif name == "tar" and call.args and (call.has("-x --extract") or call.args[0].startswith("x")):
        found += call.values("-C --directory")
    elif name in _DESTINATIONS:
        found += call.values(_DESTINATIONS[name])
    return _spelt(call, found)


def _spelt(call: Call, paths: list[str]) -> list[str]:
    return [path if places.is_disk(path) else places.spelt(path, call.folder) for path in paths if path]


def _operands(call: Call) -> list[str]:
    """Less cmd's switches, and the values of options that are no paths."""
    switches = call.program in ("del", "erase", "rd", "rmdir", "copy", "xcopy", "robocopy", "move", "takeown")
    skipped = call.values("-erroraction -ea -exclude" + " -s --size -n" * (call.program in ("truncate", "shred")))
    words = _without(call.operands, skipped)
    return [word for word in words if not (switches and re.fullmatch(r"(?i)(/[a-z])+(:\S+)?|/mir|/purge", word))]


def _without(words: list[str], unwanted: list[str]) -> list[str]:
    dropped = set(unwanted)
    return [word for word in words if word not in dropped]


def _deleted(call: Call) -> tuple[list[str], bool]:
    """The paths, and whether what is below them goes too."""
    if call.program == "find" and "-delete" in call.args:
        return calls.found_by(call), False
    if call.program not in _DELETERS:
        return [], False
    recursive = call.has("-r -R --recursive") or call.program in ("rimraf", "deltree")
    if call.program in ("remove-item", "ri"):
        recursive = False
    recursive |= any(re.fullmatch(r"(?i)-r(e(c(u(r(se?)?)?)?)?)?(:\$true)?|(?=.*/s)(/\w)+", word) for word in call.args)
    if call.program == "rm" and "-Force" in call.args:
        recursive = any(word.lower().startswith("-r") for word in call.args)
    paths = [each for word in _operands(call) for each in _alternatives(word)]
    if paths == ["$OUTPUT"] and (inner := call.command.inner[-1:]) and inner[0].words[:1] == ["find"]:
        return calls.found_by(Call(inner[0].words, inner[0], call.folder)), recursive
    return paths or (calls.piped_names(call) if call.command.source else []), recursive


def _alternatives(word: str) -> list[str]:
    """`{a,b}` in a POSIX shell, and `a,b` in PowerShell."""
    if braces := re.fullmatch(r"([^{]{0,200})\{([^{},]*,[^{}]*)\}(.{0,200})", word[:2_000]):
        return [braces[1] + each + braces[3] for each in braces[2].split(",")]
    return word.split(",")


def _emptied(call: Call) -> list[str]:
    if call.program in _SHREDDERS or (call.program in _EMPTIERS and not "".join(call.values("-s")).startswith("+")):
        sized = call.program == "truncate" and (not call.options or "".join(call.values("-s --size")).strip("0"))
        return [] if sized else _operands(call)
    if call.program == "cp" and call.operands[:1] == ["/dev/null"]:
        return call.operands[1:]
    if call.program == "dd" and {"/dev/zero", "/dev/null", "/dev/urandom", "/dev/random"} & set(call.values("if")):
        return [path for path in call.values("of") if places.is_precious(path) or not call.values("count")]
    if call.words in ([], [":"], ["true"], ["cat", "/dev/null"]):
        return [path for path, appends in call.command.outputs if not appends]
    if call.words in (["echo"], ["echo", ""]):
        return [path for path, appends in call.command.outputs if not appends and places.is_precious(path)]
    return []
