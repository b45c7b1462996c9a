"""Finding credentials in files, with the patterns of `masking` and the provider detectors of detect-secrets.

A result never holds a secret or its line. Detectors are only asked to match, so none tries a key with its provider.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from nexus_core import masking
from nexus_core.adapters import file_roles
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.workspace.scans import findings
from nexus_core.workspace.scans.findings import Finding

# An address is no secret, and `masking` has stricter patterns for the other two.
_UNUSED_DETECTORS = ("IPPublicDetector", "PrivateKeyDetector", "BasicAuthDetector")
_WINDOW = 1_000
_MAY_HOLD_KEY = re.compile(r"\d[\w+/=-]{7}|[\w+/=-]{7}\d|_authToken")
_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|change[_-]?(?:me|this|it)|your[_ -]|dummy|redacted|\[masked\]|x{5}|\*{3}|\.{3}|…|_here$"
    r"|^[$%{<(\[]|\$\{|\{\w*\}|^(?:my|the|a|test|fake)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|key|none|null|true|false)$"
)
# What a program calls a field, a header, a variable or a file, and not a value that someone chose or generated.
_NAME = re.compile(
    r"[A-Za-z]+(?:[_ ./:-]+[A-Za-z]+\d{0,3})+[.:!?]? ?|[A-Za-z][a-z]*(?:[A-Z][a-z]+)*|\w+://.*|[./~^].*|\d+"
)
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40}")
_QUIET_ROLES = ("test", "example", "docs")


@operation("scan_secrets", "read", "files", toolset="workspace", text=findings.text, atomic=False, long=True)
def scan_secrets(ctx: Context, *, path: str = ".", limit: int = 50, offset: int = 0) -> Result:
    """Scan files for leaked secrets: API keys, tokens, private keys and passwords. It says where, never the value.

    Args:
        path: A folder, less what git ignores, or one file.
    """
    return findings.scan(ctx, secrets, findings.files(ctx, path), limit, offset)


def secrets(name: str, text: str) -> Iterator[Finding]:
    """One finding for each line that holds any."""
    role = file_roles.role(name)
    sorts = dict(_by_provider(text))
    breaks: list[int] = []
    for sort, start, end in masking.find(text):
        if _is_real(sort, text, start, end, name, role):
            breaks = breaks or [found.start() for found in re.finditer("\n", text)] + [len(text)]
            sorts.setdefault(bisect_left(breaks, start) + 1, sort)
    for line, sort in sorts.items():
        if sort == masking.LABELLED:
            yield Finding(
                line, "low" if role in _QUIET_ROLES else "medium", sort, "If it is real, move it out of the file."
            )
        else:
            yield Finding(line, "high", sort, "Revoke it, and read its successor from the environment.")


# One session's plans keep coming back to the same files.
@lru_cache(maxsize=128)
def without_secrets(name: str, text: str) -> str:
    """Every line keeps its number, and code that only speaks of passwords stays as it is."""
    role, pieces, done = file_roles.role(name), [], 0
    for sort, start, end in sorted(masking.find(text), key=lambda found: found[1]):
        # A value in a credential's own place is hidden even if it looks made up, unless it is a variable.
        placed = sort not in (masking.LABELLED, "Private key") and text[start] not in "$%{<"
        if end > done and (placed or _is_real(sort, text, start, end, name, role)):
            pieces += [text[done:start], re.sub(r"[^\r\n]+", masking.MASK, text[max(start, done) : end])]
            done = end
    return "".join(pieces) + text[done:]


def is_key_line(line: str) -> bool:
    return bool(re.fullmatch(r"\W*[A-Za-z0-9+/]{60,}\S{0,8}", line[:200]))


def _is_real(sort: str, text: str, start: int, end: int, name: str, role: str) -> bool:
    """Masking errs towards hiding. A report that lists every placeholder and variable would go unread."""
    value = text[start:end]
    if sort == "Private key":
        return bool(_KEY_BODY.search(value, 0, 400))
    if _PLACEHOLDER.search(value[:_WINDOW].rstrip("`),.")) or not re.search(r"\w", value):
        return False
    if sort != masking.LABELLED:
        return True
    is_code = name.rpartition(".")[2].lower() in file_roles.CODE_SUFFIXES - {"sh", "bash", "zsh"}
    if role == "generated" or len(value) < 6 or (is_code and text[start - 1] not in "\"'`"):
        return False
    label = text[max(0, start - 24) : start].lower()
    chosen = re.search(r"pass(?:w(?:or)?d|phrase)?\W+$", label) and not re.search(r"(?i)pass| ", value)
    return bool(chosen) or not _NAME.fullmatch(value[:200])


def _by_provider(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        # Some patterns take quadratic time, so a long line is read in overlapping windows.
        for at in range(0, len(line), _WINDOW) if _MAY_HOLD_KEY.search(line) else ():
            window = line[at : at + _WINDOW + 300]
            for detector in _detectors():
                if any(not _PLACEHOLDER.search(value) for value in detector.analyze_string(window)):
                    whole = (found[0] for pattern in detector.denylist for found in pattern.finditer(window))
                    if any(not _PLACEHOLDER.search(value) for value in whole):
                        yield number, detector.secret_type


@cache
def _detectors() -> list[Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    classes: list[Any] = list(get_mapping_from_secret_type_to_class().values())
    return [
        each() for each in classes if issubclass(each, RegexBasedDetector) and each.__name__ not in _UNUSED_DETECTORS
    ]
