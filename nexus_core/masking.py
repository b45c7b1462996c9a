"""Replaces credentials in text before it is written anywhere.

Only known shapes and labelled values are masked. Guessing from entropy would eat commit hashes and ids.
Each pattern is compiled only once the text holds one of its hints, which keeps hooks quick.
"""

import re
from collections.abc import Iterator

MASK = "[masked]"
LABELLED = "Labelled secret"

_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z ]{0,40}-----|\Z)"
_TOKEN = (
    r"(?<![\w-])(?:sk-ant-[\w-]{8,}|sk-(?=[\w-]{0,60}[A-Z0-9])[\w-]{20,}|[sr]k_(?:live|test)_\w{12,}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|AIza[\w-]{30,}|tvly-[\w-]{12,}|BSA(?=[\w-]{0,30}[a-z])[\w-]{24,}|(?:hf|npm|mcp)_[A-Za-z0-9]{30,}"
    r"|mcp_[0-9a-f]{12}\.[0-9a-f]{8,}|pypi-AgE[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"
)
_TOKEN_HINTS = (
    *("sk-", "k_live_", "k_test_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox"),
    *("akia", "asia", "aiza", "tvly-", "bsa", "hf_", "npm_", "mcp_", "pypi-", "eyj"),
)
_URL_PASSWORD = r"(?P<keep>://[^\s/:@]{0,200}:)(?!\d+[/?])[^\s/]{1,500}(?=@)"
_HEADER = r"(?i)(?P<keep>authorization\\?[\"']?\s{0,3}[:=]\s{0,3}\\?[\"']?(?:bearer|basic|token) +)[\w.~+/=-]{4,}"
_BEARER = r"(?P<keep>\bBearer +)(?=[\w.~+/=-]{0,60}\d)[\w.~+/=-]{12,}"
_CURL_LOGIN = r"(?P<keep>\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =][\"']?[^\s:]{1,100}:)[^\s\"'$]+"
_MYSQL_LOGIN = r"(?P<keep>\b(?:mysql|mariadb)\w*\b[^\n|;&]{0,300}? -p[\"']?)[^\s\"'$]+"
_LABEL = (
    r"(?P<label>(?i:(?:api|access|secret|private|auth|signing|encryption)[ _-]?key|secret|token|credentials?"
    r"|passw(?:or)?d|passphrase)|_KEY|_PASS|_PWD)"
    r"(?P<join>[\"']?[ \t]{0,8}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,8}| is | )"
)
_QUOTED = r"([\"'])([^\n]{1,500}?)\1"
_LONGEST_BARE = 4_000
_MIXED = r"(?=.*\d)(?=.*[A-Za-z])\S{6,}"

_SHAPES = (
    ("Private key", ("private key",), _PRIVATE_KEY),
    ("API token", _TOKEN_HINTS, _TOKEN),
    ("Password in a URL", ("://",), _URL_PASSWORD),
    ("Authorization header", ("authorization",), _HEADER),
    ("Bearer token", ("bearer ",), _BEARER),
    ("Password for curl", ("curl",), _CURL_LOGIN),
    ("Password for MySQL", ("mysql", "mariadb"), _MYSQL_LOGIN),
)
_LABEL_HINTS = ("key", "secret", "token", "credential", "pass", "_pwd")
_HINTS = (*(hint for _, hints, _ in _SHAPES for hint in hints), *_LABEL_HINTS)


def mask(text: str) -> str:
    lowered = text.lower()
    present = set(filter(lowered.__contains__, _HINTS)) if text else None
    if not present:
        return text
    for _, hints, pattern in _SHAPES:
        if not present.isdisjoint(hints):
            text = re.sub(pattern, lambda found: found.groupdict().get("keep", "") + MASK, text)
    return text if present.isdisjoint(_LABEL_HINTS) else _mask_labelled(text)


def bare_urls(text: str) -> str:
    """Each URL without its login, query and long path segments, which is where hosted services put tokens."""

    def bare(url: re.Match[str]) -> str:
        host, slash, path = re.split("[?#]", url[0])[0].removeprefix("://").partition("/")
        return f"://{host.rpartition('@')[2]}{slash}" + re.sub(r"[^/]{20,}", MASK, path)

    return re.sub(r"://[^\s'\"]+", bare, text)


def find(text: str) -> Iterator[tuple[str, int, int]]:
    """The sort, start and end of everything that `mask` would replace."""
    lowered = text.lower()
    for sort, hints, pattern in _SHAPES:
        if any(hint in lowered for hint in hints):
            for found in re.finditer(pattern, text):
                yield sort, found.start() + len(found.groupdict().get("keep", "")), found.end()
    yield from ((LABELLED, start, end) for start, end in _labelled(text))


def mask_value(key: str, value: str) -> str:
    """Mask a value that is stored apart from its label, as in a JSON object."""
    label = re.search(_LABEL + "$", f"{key[-40:]}=")
    return MASK if label and _is_secret(label, value, quoted=True) else value


def _mask_labelled(text: str) -> str:
    pieces, done = [], 0
    for start, end in _labelled(text):
        pieces += [text[done:start], MASK]
        done = end
    return "".join(pieces) + text[done:]


class _Ahead:
    """The next match of a pattern, for places that only move forwards. No stretch is searched twice."""

    def __init__(self, pattern: str, text: str) -> None:
        self._pattern, self._text, self._span = re.compile(pattern), text, (-1, -1)

    def span(self, start: int) -> tuple[int, int]:
        if self._span[0] < start:
            found = self._pattern.search(self._text, start)
            self._span = found.span() if found else (len(self._text), len(self._text))
        return self._span


def _labelled(text: str) -> Iterator[tuple[int, int]]:
    # In `token=token=…` each value holds the next ones, so no pattern may go through each of them anew.
    stops, parameters, digits = (_Ahead(pattern, text) for pattern in (r"[\s\"'`]", r"&\w+=", r"\d"))
    done, in_quotes = 0, re.compile(_QUOTED)
    for label in re.finditer(_LABEL, text):
        if label.start() < done:
            continue
        after = label.end()
        if quoted := in_quotes.match(text, after):
            start, value, whole = after + 1, quoted[2], True
        else:
            start = after + text.startswith(('"', "'", "`"), after)
            end = min(stops.span(start)[0], start + _LONGEST_BARE)
            cut, named = parameters.span(start)
            value = text[start:cut] if cut < named <= end else text[start:end].rstrip(",;.)}")
            # One word that ends its line after `password:` is a setting, as in YAML, and not the start of a sentence.
            whole = label["label"].lower() in ("password", "passwd") and _ends_line(text, after, end)
        if _is_secret(label, value, quoted=whole, digitless=digits.span(start)[0] >= start + len(value)):
            done = start + len(value)
            yield start, done


def _ends_line(text: str, start: int, end: int) -> bool:
    if text[end : end + 1] not in ("", "\r", "\n"):
        return False
    word = text[start:end]
    return not (_is_code(word) or word.endswith((".", ",")) or re.match(r"str\b", word))


def _is_code(word: str) -> bool:
    return "(" in word or "[" in word


def _is_secret(label: re.Match[str], value: str, *, quoted: bool, digitless: bool = False) -> bool:
    """Whether what follows a label such as `password` is its value, and not prose, code or a placeholder."""
    if not value or value.startswith(("$", "<", "{", MASK)):
        return False
    name, join = label["label"], label["join"]
    password = "pass" in name.lower()
    # Letters with digits, and nothing that makes it a call, an index or a path.
    random = not (digitless or value[0] == "/" or _is_code(value)) and bool(re.fullmatch(_MIXED, value))
    if join == " ":
        return random and bool(re.search(r"--[\w-]*$", label.string[max(label.start() - 24, 0) : label.start()]))
    if join == " is ":
        return random and (password or len(value) >= 16)
    if quoted:
        return password or " " not in value
    return random or (join == "=" and (name.isupper() or (password and "(" not in value)))
