"""Untrusted JSON arguments become an operation's typed ones."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from nexus_core.errors import Invalid
from nexus_core.runtime import catalog, schema
from nexus_core.runtime.operation import Operation
from nexus_core.store.fields import shown
from nexus_core.store.kinds import KINDS

# Ids are unique across projects, so an operation on one record has no use for `project`.
# Gemini CLI adds `wait_for_previous` to every call.
_ALWAYS_ACCEPTED = ("project", "wait_for_previous")
_NUMBERS_ARE_TEXT = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
_EXPECTED = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a JSON object",
}


def validate(operation: Operation[...], arguments: Any) -> dict[str, Any]:
    arguments = _loosen({"type": "object"}, arguments or {})
    if not isinstance(arguments, Mapping):
        raise Invalid(f"The arguments must be an object, not {shown(arguments)}.", "Pass them by name.")
    input_schema = catalog.entry(operation.name)["input_schema"]
    properties = input_schema["properties"]
    takes = f"It takes: {', '.join(properties) or 'no arguments'}."
    valid = {name: it for name, it in arguments.items() if name not in properties and name not in _ALWAYS_ACCEPTED}
    if valid and not input_schema.get("additionalProperties"):
        raise Invalid(f"{operation.name} has no argument {shown(next(iter(valid)))}.", takes)
    for name, (keyword, adapter, is_of_texts) in _adapters(operation).items():
        value = _loosen(properties[name], arguments.get(name), _kind_of_id(operation.name, name))
        if isinstance(value, dict) and is_of_texts:
            value = {key: json.dumps(item) if isinstance(item, bool) else item for key, item in value.items()}
        if value is None and name in input_schema.get("required", ()):
            raise Invalid(f"{operation.name} needs {name}.", takes)
        if value is not None:
            try:
                valid[keyword] = adapter.validate_python(value)
            except ValidationError:
                advice = "Use a JSON object whose values are text." if is_of_texts else _advice(properties[name])
                raise Invalid(f"{name} cannot be {shown(value)}.", advice) from None
    return valid


@cache
def _adapters(operation: Operation[...]) -> dict[str, tuple[str, TypeAdapter[Any], bool]]:
    """Each argument's keyword, its validator, and whether it is a table of texts, such as variables or headers."""
    texts = (dict[str, str], dict[str, str] | None)
    return {
        name: (it.name, TypeAdapter(it.annotation, config=_NUMBERS_ARE_TEXT), it.annotation in texts)
        for name, it in schema.parameters(operation).items()
    }


def _loosen(expected: Mapping[str, Any], value: Any, of: str = "") -> Any:
    """Undo what models and clients do to values that are not text. Text itself is never decoded."""
    kind = expected["type"]
    if value is None or (kind == "string" and "enum" not in expected):
        return value
    if isinstance(value, str):
        value = value.strip()
        if value in ("", "null"):
            return None
        if "enum" in expected:
            word = value.lower().replace("-", "_").replace(" ", "_")
            return next((each for each in expected["enum"] if str(each).replace("-", "_") == word), word)
        if kind == "integer":
            return value.removeprefix(f"{of}:").removeprefix("#")
        if kind in ("array", "object") and value[0] in "[{":
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        elif kind == "array":
            value = [item.strip() for item in value.split(",") if item.strip()]
    if kind == "array" and isinstance(value, list | int):
        items = value if isinstance(value, list) else [value]
        return [_loosen(expected["items"], item, of) for item in items]
    # pydantic would take true for 1, and then change record 1.
    return str(value) if isinstance(value, bool) and kind in ("integer", "number") else value


def _kind_of_id(operation: str, argument: str) -> str:
    """Results show records as `task:12`, so that is a fair way to give an id, as long as the kind is the right one."""
    return next((kind for name in (argument, operation) for kind in KINDS if kind in name), "")


def _advice(expected: Mapping[str, Any]) -> str:
    return f"Use {_expected(expected)}. {expected.get('description', '')}".strip()


def _expected(expected: Mapping[str, Any]) -> str:
    if "enum" in expected:
        return f"one of: {', '.join(expected['enum'])}"
    if expected["type"] == "array":
        return f"a list in which each item is {_expected(expected['items'])}"
    keys = f" with {', '.join(expected['properties'])}" if "properties" in expected else ""
    return _EXPECTED[expected["type"]] + keys
