"""Syntax trees, within a time limit.

tree-sitter cannot be interrupted, and its time can grow with the square of a text that is not in the language. So a
long text is first tried in a process that can be ended.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

SECONDS = 10.0
LINE_LIMIT = 50_000
"""The parser finds a node's place by counting from the start of its line."""
_UNTRIED, _UNTRIED_IN_A_HURRY = 12_000, 2_000
"""Characters. The worst text known, comments that never end, then takes about 8 s and 0.2 s."""
_KEPT = 1_000

_in_time: dict[int, bool] = {}


class TooSlow(Exception):
    pass


def has_long_line(text: str) -> bool:
    return max(map(len, text.split("\n"))) > LINE_LIMIT


def tree(text: str, language: str, seconds: float = SECONDS) -> "SgNode":
    """`seconds` limits the trial. A text that passes it is then parsed here, which takes as long again."""
    hurried = seconds < SECONDS
    if len(text) > (_UNTRIED_IN_A_HURRY if hurried else _UNTRIED):
        key = hash((text, language, hurried))
        if (passed := _in_time.get(key)) is None:
            if len(_in_time) >= _KEPT:
                _in_time.clear()
            passed = _in_time[key] = _try(text, language, seconds)
        if not passed:
            raise TooSlow
    return _parse(text, language)


def _try(text: str, language: str, seconds: float) -> bool:
    from nexus_core.adapters import installation, programs

    command = installation.module_command(__name__)
    return programs.run(command, stdin=f"{language}\n{text}", timeout=seconds).exit_code is not None


def _parse(text: str, language: str) -> "SgNode":
    from ast_grep_py import SgRoot

    return SgRoot(text, language).root()


if __name__ == "__main__":
    _language, _, _text = sys.stdin.buffer.read().decode(errors="replace").partition("\n")
    _parse(_text, _language)
