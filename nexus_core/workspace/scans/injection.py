"""Finding places where text is run as SQL, a shell command, code or HTML, from the syntax tree.

Comments, strings and parameterised calls are therefore never reported.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from nexus_core.adapters import file_roles, syntax
from nexus_core.knowledge.fingerprints import extension
from nexus_core.knowledge.symbols import LANGUAGES
from nexus_core.masking import mask
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import one_line
from nexus_core.workspace.scans import findings, values
from nexus_core.workspace.scans.findings import Finding, Unscannable
from nexus_core.workspace.scans.values import Origin, Values

if TYPE_CHECKING:
    from ast_grep_py import SgNode

DEPTH_LIMIT = 1_000
"""A node's text holds all that is below it."""

SQL, SHELL, CODE, HTML, DATA = (
    "SQL injection",
    "Command injection",
    "Code injection",
    "HTML injection",
    "Unsafe loading",
)
_ADVICE = {
    SQL: "Pass the values as parameters.",
    SHELL: "Pass a list of arguments, with no shell.",
    CODE: "Parse the text instead of running it.",
    HTML: "Escape it, or set it as text.",
    DATA: "This format can run code: use a safe loader or JSON.",
}
_SQL_CALL = (
    r"(?i)(?:^|[._:])(?:exec(?:ute)?(?:many|script|query|update|sql(?:raw)?|context|_driver_sql)?"
    r"|query(?:row)?(?:context)?"
    r"|(?:\$|where|from|order(?:by)?)?(?:query|execute|sql)?raw(?:unsafe|sql)?|prepare(?:statement)?|read_sql(?:_query)?"
    r"|create(?:native)?query|\w*(?:sql|sqlite)command|find_by_sql|queryfor\w+|fetch(?:row|val)?|sql|run|all|get)$"
)
_STATEMENT = (
    r"(?is)\b(?:select\b.*\bfrom|insert\s+(?:or \w+ )?into|update\b.*\bset|delete\s+from|(?:drop|alter|create)\s+table"
    r"|where\s.*(?:=|like|in\b)|order\s+by)"
)
_SCRIPT = {
    SHELL: r"(?:cp\.|shell(?:js)?\.)?exec(?:Sync|Async)?|.*child_process\W*\.exec(?:Sync)?",
    CODE: r"(?:window\.|globalThis\.)?(?:eval|Function)|vm\.(?:runIn\w+|Script)",
    HTML: r"document\.write(?:ln)?|.*\.(?:insertAdjacentHTML|html|bypassSecurityTrustHtml)",
}
_SINKS = {
    "python": {
        SHELL: r"(?:os\.)?(?:system|popen)|(?:\w+\.)?(?:get(?:status)?output|create_subprocess_shell)",
        CODE: r"eval|exec|(?:\w+\.)?render_template_string",
        HTML: r"(?:\w+\.)?(?:mark_safe|Markup)",
        DATA: r"(?:c?[pP]ickle|marshal|dill)\.loads?|jsonpickle\.decode|yaml\.(?:unsafe_)?load(?:_all)?",
    },
    **dict.fromkeys(("javascript", "typescript", "tsx"), _SCRIPT),
    "go": {HTML: r"template\.HTML"},
    "java": {SHELL: r".*(?:getRuntime\(\)|[rR]untime|\brt)\.exec", CODE: r".*[eE]ngine\.eval|.*\.parseExpression"},
    "csharp": {SHELL: r"Process\.Start", HTML: r"Html\.Raw"},
    "php": {
        SHELL: r"system|exec|shell_exec|passthru|popen|proc_open",
        CODE: r"eval|create_function",
        DATA: "unserialize",
    },
    "ruby": {
        SHELL: r"(?:Kernel\.)?(?:system|exec|spawn)|IO\.popen|Open3\.\w+",
        CODE: r"eval|.*\.(?:instance|class)_eval",
        HTML: "raw",
        DATA: r"Marshal\.load|YAML\.unsafe_load",
    },
}
_SPAWN = r"(?:^|\.)(?:run|call|check_call|check_output|Popen|spawn(?:Sync)?|execFile(?:Sync)?|execa)$"
_OTHER_KINDS = {"subshell", "shell_command_expression", "jsx_attribute", "echo_statement"}


@operation("scan_injection", "read", "files", toolset="workspace", text=findings.text, atomic=False, long=True)
def scan_injection(ctx: Context, *, path: str = ".", limit: int = 50, offset: int = 0) -> Result:
    """Scan source code for security risks: SQL, shell command, code and HTML (XSS) injection, and unsafe loading.

    Args:
        path: A folder, less what git ignores, or one file.
    """
    found = findings.files(ctx, path)
    names = [name for name in found if len(found) == 1 or file_roles.role(name) != "generated"]
    others = [
        name for name in names if not is_readable(name) and (len(found) == 1 or file_roles.role(name) == "source")
    ]
    chosen = {name: found[name] for name in names if is_readable(name)}
    return findings.scan(ctx, injections, chosen, limit, offset, skipped=others)


def is_readable(name: str) -> bool:
    return LANGUAGES.get(extension(name)) in _SINKS


def injections(name: str, text: str) -> Iterator[Finding]:
    if not is_readable(name):
        return
    if syntax.has_long_line(text):
        raise Unscannable(f"a line has over {syntax.LINE_LIMIT:,} characters")
    language = LANGUAGES[extension(name)]
    try:
        nodes = _wanted(syntax.tree(text, language))
    except syntax.TooSlow:
        raise Unscannable(f"parsing it as {language} takes over {syntax.SECONDS:g} s") from None
    known = Values([node for node in nodes if node.kind() in values.ASSIGNMENTS])
    seen = set()
    for node in nodes:
        for sort, value in _sinks(node, language):
            origin, literal = known.trace(value)
            if sort == SQL and not (origin == Origin.BUILT and (re.search(_STATEMENT, literal) or _is_clause(node))):
                continue
            if origin and (key := (node.range().start.line + 1, sort)) not in seen:
                seen.add(key)
                code = one_line(mask(node.text()[:1_000]), 120)
                message, last = f"`{code}` {_ADVICE[sort]}", node.range().end.line + 1
                yield Finding(key[0], "high" if origin == Origin.BUILT else "medium", sort, message, last)


def _wanted(root: "SgNode") -> list["SgNode"]:
    """In the order of the text."""
    kinds, found, pending = values.CALLS | values.ASSIGNMENTS | _OTHER_KINDS, [], [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > DEPTH_LIMIT:
            raise Unscannable(f"it is nested more than {DEPTH_LIMIT:,} deep")
        if node.kind() in kinds:
            found.append(node)
        pending += ((child, depth + 1) for child in reversed(node.children()))
    return found


def _is_clause(call: "SgNode") -> bool:
    """ORMs take a piece of a statement."""
    return bool(re.search(r"(?i)\.(?:where|having|order|joins)(?:by)?(?:raw)?$", values.callee(call)))


def _sinks(node: "SgNode", language: str) -> Iterator[tuple[str, "SgNode"]]:
    """How this node would run text, and the expression that gives the text."""
    kind = node.kind()
    if kind in values.CALLS:
        yield from _call_sinks(node, language)
    elif kind in ("subshell", "shell_command_expression"):
        yield SHELL, node
    elif kind == "jsx_attribute" and node.text().startswith("dangerouslySetInnerHTML"):
        if (pair := node.find(kind="pair")) and (value := pair.field("value")):
            yield HTML, value
    elif kind == "echo_statement" and re.search(r"\$_(?:GET|POST|REQUEST|COOKIE)", node.text()):
        yield from ((HTML, value) for value in values.parts(node))
    elif (left := node.field("left")) and (right := node.field("right")):
        if left.text().endswith((".innerHTML", ".outerHTML")):
            yield HTML, right
        elif left.text().endswith(".CommandText"):
            yield SQL, right


def _call_sinks(call: "SgNode", language: str) -> Iterator[tuple[str, "SgNode"]]:
    given = values.arguments(call)
    if not given:
        return
    name, texts = values.callee(call), [re.sub(r"\s", "", each.text()[:200]) for each in given]
    if re.search(_SQL_CALL, name) or _is_clause(call):
        # Some take a context or a connection first.
        yield from ((SQL, value) for value in given[: 2 if language in ("go", "php") else 1])
    for sort, pattern in _SINKS[language].items():
        safe = any(re.search(r"(?:Safe|Base)Loader", text) for text in texts)
        as_list = sort == SHELL and language == "ruby" and len(given) > 1
        if re.fullmatch(pattern, name) and not safe and not as_list:
            yield sort, given[-1 if name.endswith(("insertAdjacentHTML", "Function", "Process.Start")) else 0]
    if re.search(_SPAWN, name) and any(re.match(r"shell=True|\{.*\bshell:true", text) for text in texts):
        yield from ((SHELL, value) for value in given[: 1 if language == "python" else -1])
    words = [word for each in given for word in (values.parts(each) if each.kind() in ("list", "array") else [each])]
    for program, flag, script in zip(words, words[1:], words[2:], strict=False):
        if re.fullmatch(r".(?:-l?c|/[cC]).", flag.text()) and re.search(
            r"\b(?:(?:ba|z)?sh|cmd(?:\.exe)?).$", program.text()
        ):
            yield SHELL, script
