"""Turning whatever a server lists into tools with short unique names and schemas that every client accepts."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from nexus_core.masking import mask
from nexus_core.text import clip, one_line

Schema = dict[str, Any]
NAME_LIMIT = 64
_DEPTH_LIMIT, _NODE_LIMIT = 32, 5_000
REFERENCE_LIMIT = 8_000_000
_TYPES = {"string": str, "integer": int, "number": (int, float), "boolean": bool, "array": list, "object": dict}
_SPELLINGS = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_ANY = "Any JSON value."


class Unusable(Exception):
    """The message says why, in Nexus's own words."""


class _Allowance:
    """What references may still add. A server's tools share one, or each of thousands could grow a thousandfold."""

    def __init__(self) -> None:
        self._left = REFERENCE_LIMIT

    def spend(self, target: Schema) -> None:
        if self._left >= 0:
            self._left -= len(json.dumps(target, ensure_ascii=False))
        if self._left < 0:
            raise Unusable(f"the server's references together stand for more than {REFERENCE_LIMIT:,} characters")


def short_name(server: str, tool: str) -> str:
    """It depends on no other tool, so it stays the same as servers come and go."""
    name = f"{server}__{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if plain == name and len(name) <= NAME_LIMIT:
        return name
    return f"{plain[: NAME_LIMIT - 9]}_{hashlib.sha256(tool.encode(errors='replace')).hexdigest()[:8]}"


def sort_out(server: str, listed: list[Any]) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """The usable tools, and those set aside, each with its reason."""
    tools: dict[str, dict[str, Any]] = {}
    aside, allowance = [], _Allowance()
    for entry in listed:
        name = entry.get("name") if isinstance(entry, dict) else None
        try:
            if not isinstance(name, str) or not name.strip() or len(name) > 1_000:
                raise Unusable("it has no usable name")
            if (short := short_name(server, name)) in tools:
                raise Unusable("an earlier tool has the same name")
            schema, repairs = repair(entry.get("inputSchema"), allowance)
        except Unusable as reason:
            aside.append({"server": server, "tool": one_line(mask(str(name)), 100), "reason": str(reason)})
            continue
        tools[short] = {
            "name": short,
            "server": server,
            "tool": name,
            "description": _words(entry.get("description")),
            "input_schema": schema,
            "repairs": repairs,
        }
    return list(tools.values()), aside


def repair(schema: Any, allowance: _Allowance | None = None) -> tuple[Schema, list[str]]:
    """An object schema with one type for each value, and no references or alternatives; and what that took."""
    if schema is None:
        return {"type": "object", "properties": {}}, ["it had no schema"]
    if not isinstance(schema, dict):
        raise Unusable("its schema is not an object")
    flattener = _Flattener(schema, allowance or _Allowance())
    flat = flattener.flat({"type": "object"} | schema, 0, ())
    if flat["type"] != "object":
        raise Unusable("its schema does not describe named arguments")
    return {"type": "object", "properties": {}} | flat, sorted(flattener.repairs)


def _words(value: Any) -> str:
    return clip(mask(value[:8_000]), 4_000) if isinstance(value, str) else ""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _noted(schema: Schema, note: str) -> Schema:
    return schema | {"description": f"{schema.get('description', '')} {note}".strip()}


class _Flattener:
    def __init__(self, root: Schema, allowance: _Allowance) -> None:
        self._root, self._allowance, self._nodes = root, allowance, 0
        self.repairs: set[str] = set()

    def flat(self, node: Any, depth: int, inside: tuple[str, ...]) -> Schema:
        self._nodes += 1
        if depth > _DEPTH_LIMIT or self._nodes > _NODE_LIMIT:
            raise Unusable(f"its schema has more than {_DEPTH_LIMIT} levels or {_NODE_LIMIT:,} parts")
        node = node if isinstance(node, dict) else {"type": node} if isinstance(node, str) else {}
        if isinstance(reference := node.get("$ref"), str):
            self.repairs.add("references written out")
            if reference in inside:
                return {"type": "object", "description": "Of the same form as the value that holds it."}
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return self.flat(rest | self._target(reference) | _about(rest), depth + 1, (*inside, reference))
        own = self._plain(node, depth, inside)
        for key in ("allOf", "anyOf", "oneOf"):
            parts = [
                part for part in _listed(node.get(key)) if not isinstance(part, dict) or part.get("type") != "null"
            ]
            if not parts:
                continue
            if len(parts) > 1 or not depth:
                self.repairs.add(f"{key} merged")
            inherited = {"type": own["type"]} if "type" in own else {}
            flats = [
                self.flat(inherited | each if isinstance(each, dict) else each, depth + 1, inside) for each in parts
            ]
            own = _all_of([_all_of(flats) if key == "allOf" else _any_of(flats), own])
        # As in Nexus's own schemas, a value of any type is advertised as text, and passed on as it came.
        return own if "type" in own else _noted({"type": "string"} | own, _ANY)

    def _plain(self, node: Schema, depth: int, inside: tuple[str, ...]) -> Schema:
        values = [node["const"]] if "const" in node else _listed(node.get("enum"))
        named = [str(each).lower() for each in _listed(node.get("type")) or [node.get("type")]]
        kinds = [kind for each in named if (kind := _SPELLINGS.get(each, each)) in _TYPES]
        kinds = kinds or [kind for key, kind in (("properties", "object"), ("items", "array")) if key in node]
        kinds = kinds or list(dict.fromkeys(kind for each in values if (kind := _type_of(each))))
        flat = _any_of([{"type": kind} for kind in kinds]) if kinds else {}
        if description := f"{_words(node.get('description'))} {flat.get('description', '')}".strip():
            flat["description"] = description
        flat |= {key: node[key] for key in _BOUNDS if type(node.get(key)) in (int, float)}
        flat |= {key: _words(node[key]) for key in ("pattern", "format") if isinstance(node.get(key), str)}
        if isinstance(default := node.get("default"), str | int | float):
            flat["default"] = _words(default) if isinstance(default, str) else default
        if values := [each for each in values[:1_000] if isinstance(each, str | int | float)]:
            flat["enum"] = values
        if flat.get("type") == "array":
            if not isinstance(items := node.get("items"), dict):
                self.repairs.add("an array had no single item type")
                items = {"anyOf": _listed(items) or _listed(node.get("prefixItems"))}
            flat["items"] = self.flat(items, depth + 1, inside)
        if flat.get("type") == "object":
            properties = node.get("properties") or {}
            if not isinstance(properties, dict):
                raise Unusable("its properties are not an object")
            if properties:
                flat["properties"] = {key: self.flat(each, depth + 1, inside) for key, each in properties.items()}
            required = [name for name in _listed(node.get("required")) if isinstance(name, str)]
            required += [
                key for key, each in properties.items() if isinstance(each, dict) and each.get("required") is True
            ]
            if required:
                flat["required"] = list(dict.fromkeys(required))
        return flat

    def _target(self, reference: str) -> Schema:
        found: Any = self._root if reference == "#" or reference.startswith("#/") else None
        try:
            for step in unquote(reference).split("/")[1:]:
                found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            found = None
        if not isinstance(found, dict):
            raise Unusable("its schema refers to a part that it does not hold")
        self._allowance.spend(found)
        return found


def _about(node: Schema) -> Schema:
    return {key: node[key] for key in ("description", "default") if key in node}


def _type_of(value: Any) -> str:
    return "boolean" if isinstance(value, bool) else next((k for k, t in _TYPES.items() if isinstance(value, t)), "")  # type: ignore[arg-type]


def _all_of(parts: list[Schema]) -> Schema:
    joined = {
        "properties": {name: form for part in parts for name, form in part.get("properties", {}).items()},
        "required": list(dict.fromkeys(name for part in parts for name in part.get("required", ()))),
        "description": " ".join(filter(None, (part.get("description") for part in reversed(parts)))),
    }
    merged = {key: value for part in parts for key, value in part.items()}
    return merged | {key: value for key, value in joined.items() if value}


def _any_of(parts: list[Schema]) -> Schema:
    """One schema for several. What that loses is said in words, and the server still checks the arguments."""
    kinds = list(dict.fromkeys(part["type"] for part in parts))
    kind = "string" if "string" in kinds else "number" if "number" in kinds else kinds[0]
    alike = [part for part in parts if part["type"] == kind]
    merged = {key: value for key, value in alike[0].items() if all(part.get(key) == value for part in alike)}
    if len(alike) > 1:
        if all("enum" in part for part in alike):
            merged["enum"] = list(dict.fromkeys(value for part in alike for value in part["enum"]))
        if kind == "array":
            merged["items"] = _any_of([part["items"] for part in alike])
        forms: dict[str, list[Schema]] = {}
        for part in alike:
            for name, form in part.get("properties", {}).items():
                forms.setdefault(name, []).append(form)
        if forms:
            merged["properties"] = {name: _any_of(each) for name, each in forms.items()}
        needs = [part.get("required", []) for part in alike]
        if common := set(needs[0]).intersection(*needs[1:]):
            merged["required"] = [name for name in needs[0] if name in common]
        if all(extra := [" and ".join(name for name in each if name not in common) for each in needs]):
            merged = _noted(merged, f"Give {', or '.join(dict.fromkeys(extra))}.")
    return _noted(merged, f"May also be: {', '.join(each for each in kinds if each != kind)}.") if kinds[1:] else merged


def loosen(schema: Schema, value: Any) -> Any:
    """Decode a number, flag, list or object that arrived as a string. Text itself is never decoded."""
    if isinstance(value, str) and schema["type"] != "string":
        with suppress(ValueError, RecursionError):
            decoded = json.loads(value, parse_constant=str)
            if (kind := _type_of(decoded)) == schema["type"] or (kind, schema["type"]) == ("integer", "number"):
                value = decoded
    if isinstance(value, dict) and (known := schema.get("properties")):
        return {name: loosen(known[name], each) if name in known else each for name, each in value.items()}
    return [loosen(schema["items"], each) for each in value] if isinstance(value, list) and "items" in schema else value
