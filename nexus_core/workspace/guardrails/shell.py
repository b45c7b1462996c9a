"""Splitting a command line into the simple commands that it would run.

One tolerant reader serves POSIX shells, PowerShell and cmd. It never rejects a line, because a shell runs what comes
before a syntax error, and it needs no grammar library, which a hook would have to load before every command.
"""

import re
from contextlib import suppress

from nexus_core.errors import Invalid

DEPTH_LIMIT = 24
WORD_LIMIT = 10_000
"""A client runs the command anyway if its hook takes too long. Here-documents do not count."""

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_REDIRECT = re.compile(r"(?:\d|&|\*)?(<<<|<<-|<<|>>|>\||>&|<&|<>|>|<)(?!\()")
_PLAIN = re.compile(r"[^\s;&|<>(){}'\"`$\\^]+")
_QUOTED = re.compile(r"[^\"`$\\]+")
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})")
_ARITHMETIC = re.compile(r"\$?\(\((?:[^()`]|\([^()`]*\)){0,200}\)\)")
_ESCAPED = re.compile(r"\$'((?:[^'\\]|\\.)*)'?", re.DOTALL)
_WINDOWS_PATH = re.compile(r"(?:/?\w+[:=])?[A-Za-z]:|\.\.?$|\.\.?\\|~|%\w+%|\$env:|HK[A-Z_]+", re.IGNORECASE)
_VALUE_LIMIT = 1_000
_FILLED_LIMIT = 1_000_000


class Command:
    def __init__(self, source: "Command | None" = None) -> None:
        self.words: list[str] = []
        self.outputs: list[tuple[str, bool]] = []
        """Each file that it is redirected to, and whether that appends."""
        self.stdin: str | None = None
        """A here-document or here-string."""
        self.source = source
        """What is piped into it."""
        self.inner: list[Command] = []
        """Those whose output is substituted into its words."""


def parse(text: str, *, windows: bool = False, depth: int = 0) -> list[Command]:
    """In the order in which they would start. With `windows`, a backslash is a letter and braces hold commands."""
    reader = _Reader(text.replace("\r\n", "\n").replace("${IFS}", " "), windows)
    reader.script(depth)
    return reader.found


def is_assignment(word: str) -> bool:
    return bool(_ASSIGNMENT.fullmatch(word))


class _Budget:
    """What a command comes to with its substitutions read and its variables filled in, which can be far more."""

    words = characters = 0

    def spend(self, *, words: int = 0, characters: int = 0) -> None:
        self.words, self.characters = self.words + words, self.characters + characters
        if self.words > WORD_LIMIT:
            raise Invalid(f"The command is over the limit of {WORD_LIMIT:,} words.", "Split it.")
        if self.characters > _FILLED_LIMIT:
            raise Invalid(f"The command's variables come to over {_FILLED_LIMIT:,} characters.", "Split it.")


class _Reader:
    def __init__(self, text: str, windows: bool, outer: "_Reader | None" = None) -> None:
        self.text, self.at, self.windows = text, 0, windows
        self.found: list[Command] = outer.found if outer else []
        self.variables: dict[str, str] = outer.variables if outer else {}
        self.budget: _Budget = outer.budget if outer else _Budget()
        self.documents: list[tuple[Command, str, bool]] = []

    def script(self, depth: int, *, nested: bool = False) -> None:
        """Up to the end or, if `nested`, the parenthesis that closes a substitution."""
        if depth > DEPTH_LIMIT:
            raise Invalid(f"The command is nested more than {DEPTH_LIMIT} deep.", "Write it as simpler commands.")
        text, command, open_groups = self.text, Command(), 0
        while self.at < len(text):
            letter = text[self.at]
            if letter != "\n" and letter.isspace():
                self.at += 1
            elif text.startswith("`\n" if self.windows else "\\\n", self.at):
                self.at += 2
            elif letter == "#":
                self._until("\n")
                self.at -= 1
            elif letter == "(" and (sum_ := _ARITHMETIC.match(text, self.at)):
                self.at = sum_.end()
            elif letter == "(" and "".join(command.words[:1]).lower() in ("iex", "invoke-expression"):
                command.words.append(self._substitution(command, depth))
            elif redirect := _REDIRECT.match(text, self.at):
                self._redirect(command, redirect, depth)
            elif letter in ";&|\n()" or (self.windows and letter in "{}"):
                operator = text[self.at : self.at + 2] if text.startswith(("||", "|&"), self.at) else letter
                self.at += len(operator)
                command = self._finish(command, piped=operator in ("|", "|&"))
                if letter == "\n":
                    self._read_documents(depth)
                open_groups += (letter == "(") - (letter == ")")
                if nested and open_groups < 0:
                    return
            else:
                command.words += self._word(command, depth)
        self._finish(command, piped=False)

    def _finish(self, command: Command, *, piped: bool) -> Command:
        words = command.words
        if not words and not command.outputs:
            return Command(self.found[-1]) if piped and self.found else command
        self.found.append(command)
        if words[:1] in (["export"], ["local"], ["readonly"], ["declare"]) or all(map(is_assignment, words)):
            for found in filter(None, map(_ASSIGNMENT.fullmatch, words)):
                self.variables[found[1]] = found[2][:_VALUE_LIMIT]
        elif words[:1] == ["for"] and words[3:]:
            self.variables[words[1]] = (words[3] if len(words) == 4 else f"{{{','.join(words[3:])}}}")[:_VALUE_LIMIT]
        return Command(command if piped else None)

    def _redirect(self, command: Command, redirect: re.Match[str], depth: int) -> None:
        self.at, operator = redirect.end(), redirect[1]
        while self.text.startswith((" ", "\t"), self.at):
            self.at += 1
        start = self.at
        target = " ".join(self._word(command, depth))
        if operator == "<<<":
            command.stdin = target
        elif operator.startswith("<<"):
            self.documents.append((command, target, self.text[start : self.at] == target))
        elif ">" in operator and not (operator == ">&" and (target.isdigit() or target == "-")):
            command.outputs.append((target, operator == ">>"))

    def _read_documents(self, depth: int) -> None:
        documents, self.documents = self.documents, []
        for command, marker, expands in documents:
            lines = []
            while self.at < len(self.text) and (line := self._until("\n")).strip() != marker:
                lines.append(line)
            command.stdin = "\n".join(lines)
            if expands:
                body = _Reader(command.stdin, self.windows, self)
                command.stdin = body._quoted(command, depth, closer="")

    def _until(self, closer: str) -> str:
        end = self.text.find(closer, self.at)
        end = len(self.text) if end < 0 else end
        passed, self.at = self.text[self.at : end], end + 1
        return passed

    def _word(self, command: Command, depth: int) -> list[str]:
        """One word without its quotes, or several if it is a bare variable that holds several."""
        text, start = self.text, self.at
        pieces: list[str] = []
        while self.at < len(text):
            letter = text[self.at]
            if plain := _PLAIN.match(text, self.at):
                pieces.append(plain[0])
                self.at = plain.end()
            elif text.startswith(("<(", ">("), self.at):
                pieces.append(self._substitution(command, depth))
            elif letter.isspace() or letter in ";&|<>()" or (self.windows and letter in "{}"):
                break
            elif letter in "'\"":
                self.at += 1
                pieces.append(self._until("'") if letter == "'" else self._quoted(command, depth, closer='"'))
            elif escaped := _ESCAPED.match(text, self.at):
                pieces.append(unescape(escaped[1]))
                self.at = escaped.end()
            elif letter in ("`^" if self.windows else "\\") and not self._is_separator(start):
                pieces.append(text[self.at + 1 : self.at + 2].strip("\n"))
                self.at += 2
            else:
                pieces.append(self._expansion(command, depth))
        word = "".join(pieces)
        words = word.split() if _VARIABLE.fullmatch(text, start, self.at) else [word]
        self.budget.spend(words=len(words) or 1)
        return words

    def _is_separator(self, start: int) -> bool:
        """Whether this backslash is part of a Windows path, in a line that did not say which shell it is for."""
        return not self.windows and bool(_WINDOWS_PATH.match(self.text, start, min(self.at, start + 80)))

    def _quoted(self, command: Command, depth: int, *, closer: str) -> str:
        text, pieces = self.text, []
        while self.at < len(text) and text[self.at] != closer:
            if plain := _QUOTED.match(text, self.at):
                pieces.append(plain[0])
                self.at = plain.end()
            elif text[self.at] == "\\`"[self.windows] and text[self.at + 1 : self.at + 2] in '"`$\\':
                pieces.append(text[self.at + 1 : self.at + 2])
                self.at += 2
            else:
                pieces.append(self._expansion(command, depth))
        self.at += 1
        return "".join(pieces)

    def _expansion(self, command: Command, depth: int) -> str:
        if sum_ := _ARITHMETIC.match(self.text, self.at):
            self.at = sum_.end()
            return "0"
        if self.text.startswith("$(", self.at) or (self.text[self.at] == "`" and not self.windows):
            return self._substitution(command, depth)
        if variable := _VARIABLE.match(self.text, self.at):
            self.at, name = variable.end(), variable[1] or variable[2]
            self.budget.spend(characters=len(self.variables.get(name, "")))
            return self.variables.get(name, f"${name}")
        self.at += 1
        return self.text[self.at - 1]

    def _substitution(self, command: Command, depth: int) -> str:
        """Its output where that can be told without running it, else a word that stands for anything."""
        earlier = len(self.found)
        if self.text[self.at] == "`":
            self.at += 1
            _Reader(self._until("`"), self.windows, self).script(depth + 1)
        else:
            self.at = self.text.index("(", self.at) + 1
            self.script(depth + 1, nested=True)
        command.inner += (inner := self.found[earlier:])
        match inner[-1].words if inner else []:
            case ["echo" | "printf" | "which", *words] | ["command", "-v", *words]:
                return " ".join(words)
            case ["cat"] if inner[-1].stdin is not None:
                return inner[-1].stdin
            case ["mktemp", *_]:
                return "/tmp/mktemp"
            case ["pwd"]:
                return "."
        return "$OUTPUT"


def unescape(text: str) -> str:
    with suppress(UnicodeError):
        known = r"\\(?:x[0-9a-fA-F]{2}|[0-3][0-7]{2}|[nt'\\])"
        return re.sub(known, lambda found: found[0].encode().decode("unicode_escape"), text)
    return text
