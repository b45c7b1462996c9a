"""What a command line really starts, once wrappers, inner shells and `cd` are followed."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from nexus_core.errors import Invalid
from nexus_core.workspace.guardrails import places, shell
from nexus_core.workspace.guardrails.shell import Command

SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh", "su", "runuser", "script"}
POWERSHELLS = {"powershell", "pwsh"}
EVALUATORS = {"eval", "iex", "invoke-expression", "source", "."}
DOWNLOADERS = {"curl", "wget", "iwr", "irm", "invoke-webrequest", "invoke-restmethod", "new-object"}
UNKNOWN = "$INPUT"
"""Stands for names that arrive through a pipe."""

# Each with its options that take a value, and the number of other words that come before the command.
WRAPPERS = {
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group", 0),
    "env": ("-u -C --unset --chdir", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "xargs": ("-I -n -P -L -d -E -s -a", 0),
    "parallel": ("-j -n --jobs", 0),
    "ssh": ("-i -p -l -o -F -J -L -R -D -b -c -E -S -W", 1),
    "wsl": ("-d -u --distribution --user --cd", 0),
    "npx": ("-p --package", 0),
    **dict.fromkeys(("nice", "ionice", "watch", "doas", "stdbuf", "strace", "sshpass"), ("-n -c -u -o -e -p", 0)),
    **dict.fromkeys(("chroot", "flock", "taskset", "gosu"), ("-w", 1)),
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "time", "setsid", "busybox", "caffeinate"), ("", 0)),
    **dict.fromkeys(("pkexec", "gsudo", "bunx", "uvx", "call", "start", "unbuffer", "dotenv"), ("", 0)),
}
_CONTAINER_OPTIONS = "-u -e -w -v -p -n -c -a --user --env --workdir --volume --name --namespace --container --network"
_RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "heroku", "railway"), ("run", 0)),
    **dict.fromkeys(("bundle", "npm", "pnpm", "yarn"), ("exec", 0)),
    **dict.fromkeys(("docker", "podman", "docker-compose", "kubectl", "oc"), ("exec", 1)),
}
_LAUNCHED = ("-m", "manage.py", "artisan", "console", "rails")
_KEYWORDS = {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "}"}
_WINDOWS_LINE = r"(?im)^\s*(?:(?:get|set|remove|new|clear|write|invoke|start|stop|format|select)-[a-z]+|del|rd|erase)\s"


class Call:
    """One program with its arguments. `folder` is where earlier `cd`s have led, as they spelt it."""

    def __init__(self, words: list[str], command: Command, folder: str) -> None:
        self.words, self.command, self.folder = words, command, folder
        self.program, self.args = program(words[0]) if words else "", words[1:]

    @cached_property
    def operands(self) -> list[str]:
        end = self.args.index("--") if "--" in self.args else len(self.args)
        return [word for word in self.args[:end] if not word.startswith("-")] + self.args[end + 1 :]

    @cached_property
    def options(self) -> set[str]:
        """Without their values. `-rf` gives itself, `-r` and `-f`."""
        end = self.args.index("--") if "--" in self.args else len(self.args)
        found = {word.partition("=")[0] for word in self.args[:end] if word.startswith("-")}
        return found | {f"-{letter}" for word in found if re.fullmatch(r"-[A-Za-z]{2,6}", word) for letter in word[1:]}

    def has(self, options: str) -> bool:
        return not self.options.isdisjoint(options.split())

    def values(self, options: str) -> list[str]:
        """What is given to any of these options, in any letter case if they are long."""
        names, found = options.split(), []
        for word, following in zip(self.args, [*self.args[1:], ""], strict=False):
            name, equals, value = word.partition("=")
            if (name.lower() if len(name) > 2 else name) in names:
                found.append(value if equals else following)
        return found

    @cached_property
    def fed(self) -> str:
        """The text on its standard input, where that is written in the command line."""
        return _fed(self.command)

    def upstream(self) -> Iterator["Call"]:
        """The nearest commands that are piped into it."""
        source = self.command.source
        for _ in range(shell.DEPTH_LIMIT):
            if source is None:
                return
            yield Call(source.words[source.words[:1] == ["sudo"] :], source, self.folder)
            source = source.source

    def __str__(self) -> str:
        return " ".join([*self.words, *(f"{'>>' if adds else '>'} {path}" for path, adds in self.command.outputs)])


def program(word: str) -> str:
    return re.sub(r"\.(exe|com|cmd|bat)$", "", word.replace("\\", "/").rpartition("/")[2].lower().lstrip("@"))


def calls(text: str, *, windows: bool = False, folder: str = ".", depth: int = 0) -> Iterator[Call]:
    """A wrapper comes first, and then what it wraps."""
    windows = windows or ("<<" not in text and bool(re.match(_WINDOWS_LINE, text)))
    saved: dict[str, str] = {}
    for command in shell.parse(text, windows=windows, depth=depth):
        for call in _unwrapped(command.words, command, folder, depth):
            if call.program in ("cd", "pushd", "chdir", "set-location"):
                folder = places.spelt(call.operands[-1] if call.operands else "~", folder)[:1_000]
            yield call
            # A script that this same line writes and then runs.
            script = (
                call.operands[:1] if call.program in (*SHELLS, "source", ".") and not call.has("-n") else call.words[:1]
            )
            if saved and script and (body := saved.pop(places.spelt(script[0], folder), "")):
                yield from calls(body, folder=folder, depth=depth + 1)
        for path, _ in command.outputs:
            saved[places.spelt(path, folder)] = _fed(Command(command))


def _unwrapped(words: list[str], command: Command, folder: str, depth: int) -> Iterator[Call]:
    if depth > shell.DEPTH_LIMIT:
        raise Invalid(f"The command is wrapped more than {shell.DEPTH_LIMIT} deep.", "Write it as simpler commands.")
    words = words[2:] if words[:1] == ["function"] else words
    start = next((at for at, word in enumerate(words) if word not in _KEYWORDS and not shell.is_assignment(word)), None)
    call = Call([] if start is None else words[start:], command, folder)
    yield call
    for inner in _wrapped(call):
        # These join their words into a line for another shell.
        joins = call.program in ("ssh", "watch")
        if any(" " in word for word in (inner if joins else inner[:1])) or (joins and not inner):
            yield from calls(" ".join(inner) or call.fed, folder=folder, depth=depth + 1)
        elif inner:
            yield from _unwrapped(inner, command, folder, depth + 1)
    for script in _scripts(call):
        windows = call.program in (*POWERSHELLS, "cmd", "start-process", "iex", "invoke-expression")
        yield from calls(script, windows=windows, folder=folder, depth=depth + 1)


def _wrapped(call: Call) -> Iterator[list[str]]:
    name, args = call.program, call.args
    if name in ("xargs", "parallel"):
        inner = _after_options(args, *WRAPPERS[name])
        yield [word for word in inner if word not in ("{}", ":::")] + piped_names(call) if inner else []
    elif name in WRAPPERS and not (name == "command" and args[:1] in (["-v"], ["-V"])):
        yield _after_options(args, *WRAPPERS[name])
    elif name in _RUNNERS:
        verb, skipped = _RUNNERS[name]
        # A new container can only harm what is mounted into it.
        verb = "run" if verb not in args and call.has("-v --volume --mount") else verb
        if verb in args:
            rest = args[args.index(verb) + 1 :]
            yield rest[rest.index("--") + 1 :] if "--" in rest else _after_options(rest, _CONTAINER_OPTIONS, skipped)
    elif name in ("find", "fd"):
        for at in [at for at, word in enumerate(args) if word in ("-exec", "-execdir", "-ok", "-x", "--exec")][:8]:
            end = next((end for end in range(at, len(args)) if args[end] in (";", "+")), len(args))
            yield [word for word in args[at + 1 : end] if word != "{}"] + found_by(call)
    elif re.fullmatch(r"python[\d.]*|py|php|node|ruby", name) and args and program(args[0]) in _LAUNCHED:
        yield args[args[0] == "-m" :]


def _after_options(args: list[str], with_value: str, skipped: int) -> list[str]:
    at = 0
    while at < len(args) and (args[at].startswith("-") or skipped):
        skipped -= not args[at].startswith("-")
        at += 1 + (args[at] in with_value.split())
    return args[at:]


def _scripts(call: Call) -> Iterator[str]:
    """Text that this call runs as commands."""
    name, args = call.program, call.args
    if name in SHELLS or name == "flock":
        at = next((at for at, word in enumerate(args) if re.fullmatch(r"-[a-z]*c[a-z]?|--command", word)), None)
        if at is not None:
            yield from [word for word in args[at + 1 :] if not word.startswith("-")][:1]
        elif not call.has("-n") and (not call.operands or call.has("-s") or name == "su"):
            yield call.fed
    elif name in EVALUATORS - {"source", "."}:
        yield " ".join(args) or call.fed
    elif name == "git" and "rebase" in args:
        yield from call.values("-x --exec")
    elif name == "git" and "foreach" in args and "submodule" in args:
        yield " ".join(word for word in args[args.index("foreach") + 1 :] if word != "--recursive")
    elif name == "start-process":
        yield " ".join(word.replace(",", " ") for word in args if word.lower() not in ("-filepath", "-argumentlist"))
    elif name == "trap" and args:
        yield args[0]
    elif name == "cmd":
        at = next((at for at, word in enumerate(args) if word.lower() in ("/c", "/k", "//c")), len(args))
        yield " ".join(args[at + 1 :]) or call.fed
    elif name in POWERSHELLS:
        yield from (_decoded(each, "utf-16-le") for each in call.values("-e -ec -enc -encodedcommand"))
        if not call.values("-f -file"):
            rest = _after_options([word.lower() for word in args], "-executionpolicy -ep -windowstyle -w", 0)
            yield " ".join(args[len(args) - len(rest) :]) or call.fed


def _fed(command: Command, depth: int = 0) -> str:
    if command.stdin is not None or command.source is None or depth > shell.DEPTH_LIMIT:
        return command.stdin or ""
    source = Call(command.source.words, command.source, ".")
    if source.program in ("echo", "printf", "write-output"):
        words = [word for word in source.args if not re.fullmatch(r"-[neE]+|%s(\\n)?", word)]
        return shell.unescape(" ".join(words))
    if source.program == "base64" and source.has("-d -D --decode"):
        return _decoded(_fed(source.command, depth + 1), "utf-8")
    if len(source.words) == 1 and " " in source.words[0]:  # In PowerShell a string is a command that prints itself.
        return source.words[0]
    return _fed(source.command, depth + 1) if source.program in ("cat", "tee") else ""


def _decoded(text: str, encoding: str) -> str:
    with suppress(ValueError):
        return base64.b64decode(text).decode(encoding)
    return ""


def found_by(call: Call) -> list[str]:
    """Patterns for the files that `find` or `Get-ChildItem` selects."""
    first_test = next((at for at, word in enumerate(call.args) if word.startswith(("-", "(", "!"))), len(call.args))
    roots = call.args[:first_test] or call.values("-path")[: call.program != "find"] or ["."]
    negated = "!" in call.args or "-not" in call.args
    names = [] if negated else call.values("-name -iname -filter -include")
    if "-empty" in call.args:
        return []
    return [f"{root}/**/{name}" for root in roots[:20] for name in names[:20] or ["*"]]


def piped_names(call: Call) -> list[str]:
    lister = next((each for each in call.upstream() if each.program in ("find", "get-childitem", "gci", "dir")), None)
    return found_by(lister) if lister else call.fed.split() or [UNKNOWN]
