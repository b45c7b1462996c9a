"""The tools that users of the five earlier systems know. The two JSON files hold their names and argument schemas."""

import json
from pathlib import Path

import pytest

from nexus_core.runtime import arguments, catalog, toolsets
from tests.support import call

NAMES = json.loads(Path(__file__).with_name("tool-names.json").read_text())
SCHEMAS = json.loads(Path(__file__).with_name("predecessor-tools.json").read_text())
SEARCH = {name for name in SCHEMAS if name.startswith(("tavily_", "brave_"))}
PRIME = set(list(SCHEMAS)[34:42])
NERO = {name for name in NAMES["agents"] if name.startswith("nero_")}


def test_all_226_names_exist_in_their_toolsets():
    expected = {name: toolset for toolset, names in NAMES.items() for name in names}
    assert len(expected) == 226
    assert {name: catalog.load(name).toolset for name in expected} == expected


@pytest.mark.parametrize(
    ("toolset", "names", "size"),
    [
        ("cartographer", set(SCHEMAS) - SEARCH - PRIME, 34),
        ("prime", PRIME, 8),
        ("nero", NERO, 10),
        ("search", SEARCH, 7),
    ],
)
def test_a_predecessors_toolset_lists_exactly_its_tools(toolset, names, size):
    listed = {
        name for name, entry in catalog.entries().items() if toolsets.is_listed([toolset], name, entry["toolset"])
    }
    assert listed == names and len(listed) == size


def examples(schema):
    """Each choice, each bound and the default, or else a plain value of the type."""
    if "enum" in schema:
        return schema["enum"]
    if schema["type"] == "array":
        return [[], examples(schema["items"])]
    if schema["type"] == "object":
        return [{name: examples(field)[0] for name, field in schema["properties"].items()}]
    plain = {"string": ["a word"], "boolean": [True, False], "integer": [1], "number": [1, 2.0]}[schema["type"]]
    return plain + [schema[key] for key in ("minimum", "maximum", "default") if key in schema]


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_predecessors_arguments_reach_the_operation_unchanged(name):
    schema, operation = SCHEMAS[name], catalog.load(name)
    least = {field: examples(schema["properties"][field])[-1] for field in schema.get("required", ())}
    arguments.validate(operation, least)
    for field, expected in schema["properties"].items():
        for value in examples(expected):
            assert arguments.validate(operation, least | {field: value})["from_" if field == "from" else field] == value


def test_decisions_are_listed_by_tag_and_can_be_offered_as_a_memory_file(ctx):
    plain = call(ctx, "nexus_record_decision", decision="Fire on Monday", project="orchard")
    asked = call(ctx, "nexus_record_decision", decision="Use cents", rationale="Floats drift", emit_cc_memory=True)
    text = catalog.load("nexus_record_decision").text
    assert "---" not in text(plain)
    assert "Floats drift" in text(asked).split("---")[-1]
    call(ctx, "nexus_update_decision", id=plain["id"], tags=["kiln"])
    assert [each["id"] for each in call(ctx, "nexus_list_decisions", tag="kiln")["items"]] == [plain["id"]]


def test_the_informational_model_variables_can_be_read(ctx, monkeypatch):
    monkeypatch.setenv("DEFAULT_LLM_MODEL", "qwen2.5-coder:7b")
    assert call(ctx, "sys_env", name="DEFAULT_LLM_MODEL")["variables"] == {"DEFAULT_LLM_MODEL": "qwen2.5-coder:7b"}
