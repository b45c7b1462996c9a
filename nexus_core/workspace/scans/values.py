"""Where an expression's text comes from, as far as its own function shows."""

import re
from bisect import bisect_left
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

CALLS = {
    *("call", "call_expression", "new_expression", "method_invocation", "invocation_expression"),
    *("object_creation_expression", "function_call_expression", "member_call_expression", "scoped_call_expression"),
}
ASSIGNMENTS = {
    *("assignment", "assignment_expression", "assignment_statement", "variable_declarator", "short_var_declaration"),
    *("augmented_assignment", "augmented_assignment_expression", "operator_assignment", "const_spec", "var_spec"),
    *("for_statement", "for_in_statement"),
}
_NAMES = ("identifier", "variable_name", "constant")
_WRAPPERS = ("argument", "parenthesized_expression", "expression_list", "jsx_expression", "await", "await_expression")
_HOLES = ("interpolation", "template_substitution")
_LITERALS = ("integer", "float", "number", "true", "false", "none", "null", "nil", "boolean", "simple_symbol")
_FORMATTERS = r"(?:^|\.)(?:[fF]ormat|formatted|Sprintf|sprintf|concat|Concat)$"
_TRANSPARENT = r"(?:^|\.)(?:text|dedent)$"
_SAFE = (
    r"(?i)(?:^|[.:>])(?:int|float|len|intval|number|parseint|parsefloat|itoa|to_i|shlex\.join|htmlspecialchars"
    r"|htmlentities|encodeuricomponent|identifier|literal|\w*(?:quote|escape|sanitize)\w*)$"
)
_DEPTH_LIMIT = 40


class Origin(IntEnum):
    FIXED = 0
    """Literals, or something that has been escaped."""
    UNKNOWN = 1
    BUILT = 2
    """Text that is put together from literals and something unknown."""


def callee(call: "SgNode") -> str:
    """The end of what stands before the arguments, as in `db.query`."""
    given = call.field("arguments")
    text = call.text()
    head = text[: len(text) - len(given.text())] if given and text.endswith(given.text()) else text.partition("(")[0]
    return re.sub(r"\s+", "", re.sub(r"^new\s+", "", head[-120:])).replace("->", ".").replace("?.", ".")


def arguments(call: "SgNode") -> list["SgNode"]:
    given = call.field("arguments")
    # In JavaScript a tagged template stands in their place, and its tag does the escaping.
    return parts(given) if given and given.kind() != "template_string" else []


def parts(node: "SgNode") -> list["SgNode"]:
    return [child for child in node.children() if child.is_named() and child.kind() != "comment"]


class Values:
    """Follows names to the assignments before them, in the same function or one around it."""

    def __init__(self, assignments: list["SgNode"]) -> None:
        self._assigned: dict[tuple[int, str], list[tuple[int, SgNode, bool]]] = {}
        self._known: dict[tuple[int, int], tuple[Origin, str]] = {}
        for node in assignments:
            target, pieces = node.field("left") or node.field("name"), parts(node)
            if target and len(pieces) > 1:
                adds = any(child.text() in ("+=", ".=") for child in node.children() if not child.is_named())
                value = node.field("right") or node.field("value") or pieces[-1]
                entry = value.range().end.index, value, adds
                self._assigned.setdefault((_scopes(node)[0][0], target.text()), []).append(entry)

    def trace(self, node: "SgNode", depth: int = 0) -> tuple[Origin, str]:
        """Its origin, and the start of the literal text in it."""
        key = node.range().start.index, node.range().end.index
        if key not in self._known:
            self._known[key] = (Origin.UNKNOWN, "") if depth > _DEPTH_LIMIT else self._trace(node, depth + 1)
        return self._known[key]

    def _trace(self, node: "SgNode", depth: int) -> tuple[Origin, str]:
        kind, inner = node.kind(), parts(node)
        if kind in _NAMES:
            return self._named(node, depth)
        if kind in _WRAPPERS or kind in _HOLES:
            values = [each for each in inner if not re.search("brace|format|conversion", each.kind())]
            return self.trace(values[-1], depth) if values else (Origin.FIXED, "")
        if "string" in kind or kind in ("subshell", "shell_command_expression", "heredoc", "heredoc_body"):
            holes = [each for each in inner if not re.search(r"content|fragment|escape|_start|_end|quote", each.kind())]
            return self._joined(holes, depth, node.text()[:300])
        if kind in _LITERALS or (kind.endswith("_literal") and not inner):
            return Origin.FIXED, ""
        if kind in ("binary_operator", "binary_expression", "binary"):
            operator = node.field("operator")
            if operator is None or operator.text() in ("+", "%", ".", "*"):
                return self._joined(inner[:1] if operator and operator.text() == "*" else inner, depth)
        if kind in ("conditional_expression", "ternary_expression") and len(inner) == 3:
            branches = inner[1:] if node.field("condition") else inner[::2]
            return max(self.trace(each, depth) for each in branches)
        if kind in ("tuple", "list", "array", "keyword_argument"):
            values = inner[-1:] if kind == "keyword_argument" else inner
            return max((self.trace(each, depth) for each in values), default=(Origin.FIXED, ""))
        return self._called(node, depth) if kind in CALLS else (Origin.UNKNOWN, "")

    def _called(self, call: "SgNode", depth: int) -> tuple[Origin, str]:
        name, given = callee(call), arguments(call)
        if re.search(_SAFE, name) or (name.endswith("join") and re.search(r"""["'](?:\?|%s)["']""", call.text()[:300])):
            return Origin.FIXED, ""
        if re.search(_FORMATTERS, name) and not re.search(r"\bSQL\(", call.text()[:40]):
            return self._joined(given, depth, call.text()[:300])
        if re.search(_TRANSPARENT, name) and given:
            return self.trace(given[0], depth)
        return Origin.UNKNOWN, ""

    def _joined(self, pieces: list["SgNode"], depth: int, literal: str = "") -> tuple[Origin, str]:
        traced = [self.trace(piece, depth) for piece in pieces]
        text = " ".join([literal, *(text for _, text in traced)]).strip()[:600]
        return Origin.BUILT if any(origin for origin, _ in traced) else Origin.FIXED, text

    def _named(self, node: "SgNode", depth: int) -> tuple[Origin, str]:
        name, at = node.text(), node.range().start.index
        for scope, parameters in _scopes(node):
            entries = self._assigned.get((scope, name), [])
            earlier = entries[: bisect_left(entries, at + 1, key=lambda entry: entry[0])][-20:]
            if earlier:
                start = max((index for index, entry in enumerate(earlier) if not entry[2]), default=0)
                values = [value for _, value, _ in earlier[start:]]
                return self.trace(values[0], depth) if len(values) == 1 else self._joined(values, depth)
            if parameters and re.search(rf"(?<![\w$]){re.escape(name)}\b", parameters.text()):
                return Origin.UNKNOWN, ""
        return Origin.FIXED if re.fullmatch(r"_*[A-Z][A-Z0-9_]+", name) else Origin.UNKNOWN, ""


def _scopes(node: "SgNode") -> list[tuple[int, "SgNode | None"]]:
    """Where each function around it starts, with its parameters. The innermost is first and the file is last."""
    around = [each for each in node.ancestors() if re.search("function|method|lambda|func_literal", each.kind())]
    found = [each for each in around if each.kind() not in CALLS]
    return [
        *((each.range().start.index, each.field("parameters") or each.field("parameter")) for each in found),
        (-1, None),
    ]
