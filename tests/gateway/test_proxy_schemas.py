import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.gateway.proxy import schemas

KEYS = st.sampled_from(
    ["type", "properties", "items", "anyOf", "allOf", "oneOf", "$ref", "required", "enum", "const", "a"]
)
LEAVES = st.sampled_from(["string", "object", "array", "null", "int", "#", "#/properties/a", "a", 1, 0.5, True, None])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4))


def assert_flat(schema):
    assert isinstance(schema["type"], str) and not {"anyOf", "oneOf", "allOf", "$ref"} & set(schema)
    for inner in [*schema.get("properties", {}).values(), *([schema["items"]] if schema["type"] == "array" else [])]:
        assert_flat(inner)


@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES), VALUES)
def test_any_schema_comes_out_flat_and_valid_or_is_set_aside(root, inner, value):
    listed = [{"name": "a", "inputSchema": root}, {"name": "b", "inputSchema": {"properties": {"a": inner}}}]
    tools, aside = schemas.sort_out("s", listed)
    assert len(tools) + len(aside) == 2
    for tool in tools:
        assert_flat(tool["input_schema"])
        jsonschema.Draft202012Validator.check_schema(tool["input_schema"])
        schemas.loosen(tool["input_schema"], {"a": value})


@given(st.sets(st.builds("{}{}".format, st.sampled_from(["", "a" * 54]), st.text("a._ é", min_size=1)), max_size=8))
def test_names_are_short_plain_and_distinct(names):
    short = {schemas.short_name("server", name) for name in names}
    assert len(short) == len(names) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in short)


def test_references_optional_values_and_recursion_keep_their_meaning():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    properties = {
        "tree": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}], "description": "A tree"},
        "size": {"type": ["integer", "null"], "minimum": 1},
        "mode": {"oneOf": [{"const": "fast"}, {"const": "slow"}]},
    }
    flat = schemas.repair({"properties": properties, "$defs": {"Node": node}})[0]["properties"]
    assert (flat["tree"]["description"], flat["tree"]["properties"]["next"]["type"]) == ("A tree", "object")
    assert flat["size"] == {"type": "integer", "minimum": 1}
    assert flat["mode"] == {"type": "string", "enum": ["fast", "slow"]}


def test_references_that_multiply_are_refused():
    parts = {str(n): {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdefgh"}} for n in range(12)}
    with pytest.raises(schemas.Unusable, match="parts"):
        schemas.repair({"$ref": "#/$defs/0", "$defs": parts | {"12": {}}})
