"""Finding a named function, class or constant in a source file."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from nexus_core.adapters import syntax
from nexus_core.knowledge import local_names
from nexus_core.knowledge.fingerprints import extension

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# ast-grep panics on a language that it does not know, so only these reach it.
_SUFFIXES = {
    "python": "py pyi",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c",
    "cpp": "h cc cpp cxx hpp",
    "csharp": "cs",
    "ruby": "rb",
    "php": "php",
    "kotlin": "kt kts",
    "swift": "swift",
    "scala": "scala",
    "lua": "lua",
    "bash": "sh bash",
}
LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_DEFINING = ("definition", "declaration", "_item", "_spec", "_specifier", "variable_declarator")
_DEFINING_IN_FULL = ("method", "singleton_method", "class", "module", "assignment", "variable_assignment")


class Span(NamedTuple):
    """A definition's lines, counted from 0: its first, the last of its signature, and its last."""

    name: str
    start: int
    signed: int
    end: int


def spans(text: str, path: str) -> list[Span]:
    """Where each symbol is, in the order of the file. A minified one has none."""
    found = []
    for name, node, code in () if syntax.has_long_line(text) else _defined(text, path, None):
        # `struct stat info;` only uses a type.
        if node.kind().endswith("_specifier") and not node.field("body"):
            continue
        whole, inner = node.range(), code.range().start.line
        # Python's body starts on the line after its signature, and a brace on the same one.
        opens_below = node.kind().endswith("definition") and extension(path) in ("py", "pyi")
        found.append(Span(name, whole.start.line, max(whole.start.line, inner - opens_below), whole.end.line))
    return found


def definitions(text: str, path: str, seconds: float | None = None) -> dict[str, str]:
    """Each symbol's body, by its dotted name. A long signature would hide a rewrite, so it is left out."""
    found: dict[str, str] = {}
    for name, _, code in _defined(text, path, seconds):
        # Overloads, and a property with its setter, share a name.
        found[name] = f"{found.get(name, '')}\n{code.text()}"
    return found


def without_local_names(symbol: str, text: str, path: str, seconds: float | None = None) -> str:
    """A function's body with its local variables numbered as they appear, or "" if it has none."""
    defined = list(_defined(text, path, seconds))
    named = [each for each in defined if each[0] == symbol] or [
        each for each in defined if each[0].endswith(f".{symbol}")
    ]
    if len(named) != 1:
        return ""
    _, node, code = named[0]
    if not any("function" in kind or "method" in kind for kind in (node.kind(), code.kind())):
        return ""
    return local_names.numbered(code, LANGUAGES[extension(path)])


def _defined(text: str, path: str, seconds: float | None) -> Iterator[tuple[str, "SgNode", "SgNode"]]:
    """Each definition's dotted name, node and body.

    A text that the parser cannot finish has none, but if `seconds` cut its time short, that raises `syntax.TooSlow`.
    """
    if (language := LANGUAGES.get(extension(path))) is None:
        return
    try:
        root = syntax.tree(text, language, seconds or syntax.SECONDS)
    except syntax.TooSlow:
        if seconds:
            raise
        return
    pending = [(node, "", False) for node in reversed(root.children())]
    while pending:
        node, scope, local = pending.pop()
        kind = node.kind()
        if kind.endswith(("string", "call", "call_expression", "parameters", "parameter_list")):
            continue
        is_function = "function" in kind or "method" in kind
        defines = kind.endswith(_DEFINING) or kind in _DEFINING_IN_FULL
        if defines and (is_function or not local) and (name := _name(node)):
            name = f"{scope}.{name}".lstrip(".")
            # In `a = b = 1`, b is no part of a.
            scope = scope if kind == "assignment" else name
            yield name, node, node.field("body") or node.field("value") or node.field("right") or node
        pending += [(child, scope, local or is_function) for child in reversed(node.children()) if not child.is_leaf()]


def _name(node: "SgNode") -> str:
    name = node.field("name") or node.field("left") or node.field("pattern")
    if node.kind() == "impl_item":
        name = node.field("type")
    elif node.kind() == "function_definition" and (name := name or node.field("declarator")):
        while inner := name.field("declarator"):
            name = inner
    elif name is None and node.kind() in ("function_declaration", "class_declaration", "object_declaration"):
        name = next((child for child in node.children() if child.kind().endswith("identifier")), None)
    text = re.sub(r"::?", ".", name.text().partition("<")[0]) if name else ""
    if receiver := node.field("receiver"):
        text = ".".join([*re.findall(r"\w+", receiver.text().partition("[")[0])[-1:], text])
    return text if re.fullmatch(r"[\w$.?!-]+", text) else ""


def body(symbol: str, known: dict[str, str], text: str, path: str) -> str | None:
    """`total` finds `Cart.total` unless there is a plain `total`."""
    if extension(path) not in LANGUAGES:
        return _block(symbol, text, headings=extension(path) in ("md", "markdown"))
    if symbol in known:
        return known[symbol]
    return "\n".join(code for name, code in known.items() if name.endswith(f".{symbol}")) or None


def _block(symbol: str, text: str, *, headings: bool) -> str | None:
    """Without a grammar: a Markdown section, or the paragraph or indented block that first mentions the name."""
    name = r"[\W_]{1,3}".join(re.findall(r"[^\W_]+", symbol))
    lines = text.splitlines()
    mention = re.compile(rf"(?<!\w){name}(?!\w)", re.IGNORECASE)
    for start, line in enumerate(lines):
        if mention.search(line) and (not headings or line.startswith("#")):
            end = start + 1
            while end < len(lines) and _continues(line, lines[end - 1], lines[end], headings):
                end += 1
            return "\n".join(lines[start:end])
    return None


def _continues(first: str, previous: str, line: str, headings: bool) -> bool:
    if headings:
        return not re.match(rf"#{{1,{len(first) - len(first.lstrip('#'))}}} ", line)
    if not line.strip() or len(line) - len(line.lstrip()) > len(first) - len(first.lstrip()):
        return True
    return first.startswith("[") and not line.startswith("[") and bool(previous.strip())
