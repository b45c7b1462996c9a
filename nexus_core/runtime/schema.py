"""An operation's JSON schema, from its signature and docstring.

Schemas are flat, with one type per property and defaults stated in words, which is what every client accepts.
"""

import inspect
import re
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from nexus_core.runtime.operation import Operation

# An argument of any type is advertised as text, which every client can send, and passed on as it came.
_TYPES: dict[Any, str] = {
    Any: "string",
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
}


def parameters(operation: Operation[...]) -> dict[str, inspect.Parameter]:
    """By their names in JSON: `from_` is `from`."""
    _, *rest = inspect.signature(operation.function, eval_str=True).parameters.values()
    return {each.name.removesuffix("_"): each for each in rest if each.kind is not each.VAR_KEYWORD}


def describe(operation: Operation[...]) -> dict[str, Any]:
    summary, _, section = (inspect.getdoc(operation.function) or "").partition("\nArgs:\n")
    notes = dict(re.findall(r"^    (\w+?)_?: (.*(?:\n {8}.*)*)", section, re.MULTILINE))
    properties, required = {}, []
    for name, parameter in parameters(operation).items():
        note = " ".join(notes.get(name, "").split())
        if parameter.default is parameter.empty:
            required.append(name)
        elif parameter.default and name not in ("limit", "history"):
            default = str(parameter.default).lower() if parameter.default is True else parameter.default
            note = f"{note} Default: {default}.".strip()
        properties[name] = _schema(parameter.annotation) | ({"description": note} if note else {})
    takes_more = inspect.getfullargspec(operation.function).varkw
    rules = ({"required": required} if required else {}) | ({"additionalProperties": True} if takes_more else {})
    return {
        "name": operation.name,
        "toolset": operation.toolset,
        "effects": list(operation.effects),
        "description": " ".join(summary.split()),
        "input_schema": {"type": "object", "properties": properties} | rules,
        "module": operation.function.__module__,
    } | {flag: True for flag in ("long", "saves") if getattr(operation, flag)}


def _schema(annotation: Any) -> dict[str, Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        (only,) = (argument for argument in arguments if argument is not NoneType)
        return _schema(only)
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0])}
    if is_typeddict(annotation):
        properties = {name: _schema(hint) for name, hint in get_type_hints(annotation).items()}
        return {"type": "object", "properties": properties, "required": sorted(annotation.__required_keys__)}
    return {"type": _TYPES[origin or annotation]}
