"""`SKILL.md`, as the Agent Skills specification has it: YAML front matter, then instructions in Markdown.

Tags and the defaults of parameters travel in `metadata`, the specification's map of strings for a client's own use.
"""

import json
import re
from typing import Any

import yaml

from nexus_core.errors import Invalid
from nexus_core.store import library
from nexus_core.store.fields import BODY_LIMIT, DEPTH_LIMIT, Text, shown
from nexus_core.store.library import Entry
from nexus_core.text import one_line

FRONT_MATTER_LIMIT = 20_000
_IN_METADATA = {"tags": "nexus-tags", "defaults": "nexus-defaults"}
_PARTS = r"(?s)[\ufeff\s]*---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n(.*))?"
_ONE_LINE_FIELD = r"(?m)^([\w-]+):[ \t]+([^\s\"'|>#].*)$(?!\n+[ \t]+\S)"


def write(skill: Entry) -> str:
    head = {"name": skill["name"], "description": skill["description"]}
    head |= {key: value for key, value in skill["front_matter"].items() if key not in head}
    if ours := {key: json.dumps(skill[name], ensure_ascii=False) for name, key in _IN_METADATA.items() if skill[name]}:
        head["metadata"] = (head["metadata"] if isinstance(head.get("metadata"), dict) else {}) | ours
    front = yaml.dump(head, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)
    return f"---\n{front}---\n\n{skill['instructions']}\n"


class _Dumper(yaml.SafeDumper):
    """Keeps each value on one line, where a `---` inside it cannot be taken for the end of the front matter."""

    def choose_scalar_style(self) -> str:
        style = super().choose_scalar_style()
        return '"' if self.analysis and self.analysis.multiline else style


def split(text: str) -> tuple[dict[str, Any], str]:
    """The fields of a Markdown file's front matter, and the text after it."""
    if len(text) > BODY_LIMIT:
        raise Invalid(f"It has more than {BODY_LIMIT:,} characters.", "Move reference material to other files.")
    parts = re.fullmatch(_PARTS, re.sub(r"\r\n?", "\n", text))
    if not parts:
        raise Invalid("It does not start with front matter.", "Put name: and description: between two lines of ---.")
    return _front_matter(parts[1], first_line=parts.string.count("\n", 0, parts.start(1)) + 1), parts[2] or ""


def read(text: str, name: str = "") -> Entry:
    """A skill from the text of its file. `name` is used if the file gives none."""
    head, instructions = split(text)
    tags = head.pop("tags", None)
    skill = {
        "name": head.pop("name", None) or name,
        "description": head.pop("description", None),
        "tags": tags.split(",") if isinstance(tags, str) else tags,
        "instructions": instructions,
        "front_matter": head,
    }
    metadata = head.get("metadata")
    for field, key in _IN_METADATA.items():
        if isinstance(metadata, dict) and key in metadata:
            try:
                skill[field] = json.loads(Text().clean(key, metadata.pop(key)))
            except (ValueError, RecursionError):
                raise Invalid(f"{key} in its metadata is not valid JSON.", "Correct it or remove it.") from None
    if not metadata:
        head.pop("metadata", None)
    return library.clean("skills", skill)


def _front_matter(source: str, first_line: int) -> dict[str, Any]:
    if len(source) > FRONT_MATTER_LIMIT:
        raise Invalid(f"Its front matter has more than {FRONT_MATTER_LIMIT:,} characters.", "Shorten it.")
    try:
        # Text that was copied from a web page has no-break spaces, which YAML takes for letters.
        source = re.sub(r"(?m)^[ \xa0]*+(?:(?:[\w-]+:|-)\xa0)?", lambda start: start[0].replace("\xa0", " "), source)
        source = re.sub(_ONE_LINE_FIELD, _quote_if_needed, source)
        _check_shape(source)
        root = yaml.compose(source, yaml.BaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise Invalid("Its front matter is not a list of fields.", "Write each as name: value.")
        # Names, descriptions and metadata are text even where they look like `no` or `1.10`. Other fields keep types.
        as_text, typed = yaml.load(source, yaml.BaseLoader), yaml.safe_load(source)
        typed = json.loads(json.dumps(typed, default=str))
    # PyYAML lets through whatever its conversions raise, as for `!!bool maybe` or "\U99999999".
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {first_line + mark.line}" if mark else ""
        problem = getattr(error, "problem", None) or one_line(str(error).partition("\n")[0])
        raise Invalid(f"Its front matter is not valid YAML{where}: {problem}.", "Correct it.") from None
    head: dict[str, Any] = {}
    for key in (node.value for node, _ in root.value):
        is_text = key.lower() in ("name", "description", "tags", "metadata", "license", "compatibility", "version")
        if (field := key.lower() if is_text else key) in head:
            raise Invalid(f"Its front matter has {shown(field)} twice.", "Remove one of them.")
        head[field] = as_text[key] if is_text else typed.get(key, as_text[key])
    return head


def _check_shape(source: str) -> None:
    depth = 0
    for event in yaml.parse(source):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEPTH_LIMIT:
            raise Invalid(f"Its front matter is nested more than {DEPTH_LIMIT} deep.", "Flatten it.")
        if isinstance(event, yaml.AliasEvent):
            raise Invalid("Its front matter has a YAML alias (*name).", "Write the value out, or put it in quotes.")


def _quote_if_needed(field: re.Match[str]) -> str:
    """People write `description: Use when: issue #12 recurs`, which YAML would refuse or cut short."""
    quoted = f"{field[1]}: {json.dumps(field[2].strip(), ensure_ascii=False)}"
    if field[1].lower() == "description":
        return quoted
    try:
        yaml.compose(field[0], yaml.BaseLoader)
    except yaml.YAMLError:
        return quoted
    return field[0]
