"""A function's body without the names of its local variables, so that renaming them is no change."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_SCRIPT = {"variable_declarator": "name", "for_in_statement": "left"}
_BINDERS = {
    "python": dict.fromkeys(("assignment", "for_statement", "for_in_clause"), "left") | {"as_pattern": "alias"},
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "tsx": _SCRIPT,
    "go": {"short_var_declaration": "left", "range_clause": "left", "var_spec": "name"},
    "rust": {"let_declaration": "pattern", "for_expression": "pattern"},
}
"""For each language, the nodes that make a local variable, and the field that holds its name."""
_GROUPS = ("pattern_list", "tuple_pattern", "array_pattern", "expression_list", "as_pattern_target")
_NOT_VARIABLES = {"attribute": "attribute", "keyword_argument": "name", "scoped_identifier": "name"}


def numbered(body: "SgNode", language: str) -> str:
    """Its text with each local replaced by its number in order of appearance, or "" if that cannot be told."""
    bound: set[str] = set()
    for kind, field in _BINDERS.get(language, {}).items():
        for node in body.find_all(kind=kind):
            bound.update(_names(node.field(field)))
    if not bound or (language == "python" and _shares_names(body)):
        return ""
    numbers: dict[str, int] = {}
    edits = [
        node.replace(f"_local{numbers.setdefault(node.text(), len(numbers))}")
        for node in body.find_all(kind="identifier")
        if node.text() in bound and _is_variable(node)
    ]
    return body.commit_edits(edits)


def _shares_names(body: "SgNode") -> bool:
    """An assignment in such a body may be to a name that other code reads."""
    return any(body.find(kind=kind) for kind in ("global_statement", "nonlocal_statement", "class_definition"))


def _names(target: "SgNode | None") -> list[str]:
    if target is None:
        return []
    if target.kind() in _GROUPS:
        return [name for child in target.children() for name in _names(child)]
    return [target.text()] if target.kind() == "identifier" else []


def _is_variable(node: "SgNode") -> bool:
    """The `total` in `cart.total` or `pay(total=1)` is not the variable of that name."""
    parent = node.parent()
    other = parent.field(_NOT_VARIABLES[parent.kind()]) if parent and parent.kind() in _NOT_VARIABLES else None
    return other is None or other.range().start.index != node.range().start.index
