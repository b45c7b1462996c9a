"""Judging one call by the built-in rules."""

import re
from collections.abc import Iterator

from nexus_core.workspace.guardrails import calls, data_harms, file_harms, git_harms, places, service_harms
from nexus_core.workspace.guardrails.calls import Call
from nexus_core.workspace.guardrails.harm import Harm
from nexus_core.workspace.guardrails.places import Places

JUDGED = {
    *(*file_harms.PROGRAMS, *service_harms.PROGRAMS, *data_harms.SQL_CLIENTS, *data_harms.MONGO_CLIENTS),
    *(*calls.SHELLS, *calls.POWERSHELLS, *calls.WRAPPERS, "git", "cmd", "eval"),
}
"""The programs that some rule knows."""

_REHEARSALS = ("--help", "--version", "--dry-run", "--dryrun", "-whatif", "/?", "--what-if", "--no-act")
_REAL = ("--dry-run=none", "--dry-run=false", "-whatif:$false")


def harms(call: Call, where: Places) -> Iterator[Harm]:
    rehearsal = _is_rehearsal(call)
    for harm in _harms(Call(["echo"], call.command, call.folder) if rehearsal else call, where):
        yield harm._replace(evidence=harm.evidence or str(call))


def _is_rehearsal(call: Call) -> bool:
    options = [word.lower() for word in call.args[: call.args.index("--") if "--" in call.args else None]]
    asked = any(re.split("[=:]", word)[0] in _REHEARSALS and word not in _REAL for word in options)
    return asked or (call.program in ("rsync", "wipefs", "zfs", "mke2fs") and call.has("-n"))


def _harms(call: Call, where: Places) -> Iterator[Harm]:
    yield from file_harms.harms(call, where)
    yield from service_harms.harms(call)
    if call.program == "git":
        yield from git_harms.harms(call)
    elif call.program in data_harms.SQL_CLIENTS | data_harms.MONGO_CLIENTS:
        yield from data_harms.harms(call)
    elif code := data_harms.inline_program(call):
        yield from program_harms(code, call.folder, where)
    if _runs_download(call):
        yield Harm("It runs a script straight from the network, which nobody has read.")
    source = call.command.source
    if source and len(call.words) == 1 and source.words[-2:] == ["{", *call.words]:
        yield Harm("It is a fork bomb, which freezes the machine.")


def program_harms(code: str, folder: str, where: Places) -> Iterator[Harm]:
    yield from data_harms.documents(code)
    for sort, text in data_harms.effects(code):
        if sort in ("tree", "file"):
            yield from file_harms.deletion(places.spelt(text, folder), where, recursive=sort == "tree")
        if sort in ("tree", "file", "write"):
            yield from file_harms.writing(places.spelt(text, folder), where)
        elif sort == "sql":
            yield from data_harms.sql(text)
        else:
            for call in calls.calls(text, folder=folder):
                if not data_harms.inline_program(call):
                    yield from harms(call, where)


def _runs_download(call: Call) -> bool:
    interpreter = re.fullmatch(r"python[\d.]*|perl|ruby|node|php", call.program)
    if not interpreter and call.program not in (*calls.SHELLS, *calls.POWERSHELLS, *calls.EVALUATORS):
        return False
    reads_stdin = call.has("-s") or call.args[:1] == ["-"] or not call.operands
    sources = [each.program for each in call.upstream()] if reads_stdin else []
    if call.operands[:1] == ["$OUTPUT"] or call.program in ("iex", "invoke-expression"):
        sources += [calls.program(each.words[0]) for each in call.command.inner if each.words]
    return not calls.DOWNLOADERS.isdisjoint(sources)
