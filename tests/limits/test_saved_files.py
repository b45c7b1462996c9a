"""Files as people save and type them give the same result as clean ones, or a message that names the cause."""

import json

import pytest

from nexus_core.adapters import ics, toml_text
from nexus_core.automation import workflow_file
from nexus_core.errors import Invalid
from nexus_core.knowledge import personas, skill_file
from nexus_core.transfer.documents import without_comments
from nexus_core.workspace.guardrails import shell
from nexus_tui.text_file import read_text
from tests.limits.parsers import CALENDAR, NOW, SKILL, WORKFLOW, files, saved
from tests.limits.shapes import log
from tests.support import call
from tests.transfer.support import titled

SAVINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows": lambda text: text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip("\n"),
    "blank lines": lambda text: f"\n{text}\n  \n",
}
READERS = {
    "toml": ('dark = true\n[levels]\nA = "warn"\n', lambda path: toml_text.read(path)["levels"], {"A": "warn"}),
    "workflow": (WORKFLOW, lambda path: workflow_file.read(read_text(path), "")["inputs"], {"version": "1.10"}),
    "skill": (SKILL, lambda path: skill_file.read(read_text(path))["instructions"], "Fire to cone {{cone}}."),
    "persona": (SKILL, lambda path: personas.from_markdown(read_text(path))["tags"], ["kiln", "glaze"]),
    "calendar": (
        CALENDAR,
        lambda path: [event["start"] for event in ics._expanded(path, NOW, NOW.replace(day=31))[0]],
        ["2027-03-29T08:00:00.000Z"],
    ),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_way_of_saving_reads_the_same(reader):
    text, read, expected = READERS[reader]
    assert {name: read(saved("file", save(text))) for name, save in SAVINGS.items()} == dict.fromkeys(SAVINGS, expected)


def test_no_break_spaces_from_a_web_page_are_read_in_a_skill():
    pasted = SKILL.replace("name: ", "name:\xa0").replace("  nexus-defaults: ", "\xa0\xa0nexus-defaults:\xa0")
    assert skill_file.read(pasted) == skill_file.read(SKILL)


def test_no_break_spaces_are_named_where_the_format_forbids_them():
    with pytest.raises(ValueError, match="no-break space at line 2, column 4"):
        toml_text.parse("a = 1\nb =\xa02\n")
    with pytest.raises(Invalid, match="no-break space in line 1"):
        workflow_file.read(WORKFLOW.replace("name: ", "name:\xa0"), "flow.yaml")


def test_the_memory_servers_lines_may_be_one_list(ctx):
    rows = [json.loads(line) for line in files("fixtures/transfer/memory.jsonl")[0].splitlines() if line]
    call(ctx, "nexus_import", kind="mcp-memory", path=saved("memory.json", json.dumps(rows, indent=2)))
    assert set(titled(ctx, "entity")) == {"Controller", "Kiln", "釉薬"}


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        ("\r".join, "CR alone"),
        (lambda lines: "\ufeff" + "\r".join(lines) + "\r\n", "CR alone"),
        (lambda lines: f"[{','.join(lines)}]", "one JSON array"),
        (lambda lines: json.dumps([json.loads(line) for line in lines], indent=2), "one JSON array"),
    ],
)
def test_a_log_that_is_no_longer_json_lines_is_named_with_the_cause(ctx, home, save, cause):
    ((name, text),) = log(3).items()
    (path := home / name.removeprefix("~/")).parent.mkdir(parents=True)
    path.write_bytes(save(text.splitlines()).encode())
    assert cause in str(call(ctx, "nexus_import", kind="sessions"))
    for _ in range(2):
        (named,) = call(ctx, "nexus_spend", project="*")["scan"]["misshapen_logs"]
        assert "a.jsonl" in named
        assert cause in named
    path.write_bytes(text.replace("\n", "\r\n").encode() + b'{"type": ')
    assert call(ctx, "nexus_spend", project="*")["scan"]["misshapen_logs"] == []


def test_only_keys_count_towards_the_limit_on_dots():
    dots = "1." * 40 + "1"
    assert toml_text.parse(f'zone = "{dots}"\nall = ["{dots}"]\n') == {"zone": dots, "all": [dots]}


def test_a_comment_that_never_ends_is_text():
    assert without_comments("a<!-- b\n -->c <!-- d") == "ac <!-- d"


def test_variables_are_still_filled_in_within_substitutions():
    assert [command.words for command in shell.parse("x='a b'; ls `rm $x`")][1] == ["rm", "a", "b"]


def test_a_path_that_no_system_takes_is_refused(ctx):
    for tool in ("nexus_export", "nexus_export_keys", "nexus_import_keys", "skill_export", "skill_import"):
        with pytest.raises(Invalid):
            call(ctx, tool, path="a" * 5_000)


def test_half_a_character_is_refused(ctx):
    for tool, field in (("nexus_delete_token", "id"), ("skill_export", "path")):
        with pytest.raises(Invalid):
            call(ctx, tool, **{field: "\ud83d"})
