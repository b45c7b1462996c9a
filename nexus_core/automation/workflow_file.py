"""A workflow as people write it in a file: YAML, or JSON."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from nexus_core.errors import Invalid
from nexus_core.store.fields import BODY_LIMIT, shown
from nexus_core.text import one_line

_FIELDS = ("name", "description", "inputs", "steps")


def read(text: str, source: str) -> dict[str, Any]:
    """The arguments of workflow_create. `steps` may be a list, or a mapping from ids; a bare list is the steps."""
    if len(text) > BODY_LIMIT:
        raise Invalid(f"{source} has more than {BODY_LIMIT:,} characters.", "Move long texts into files of their own.")
    written = _parse(text, source)
    if isinstance(written, list):
        written = {"steps": written}
    fields = {str(name).lower(): value for name, value in written.items()} if isinstance(written, dict) else {}
    if unknown := fields.keys() - _FIELDS:
        raise Invalid(f"{source} has the unknown field {shown(min(unknown))}.", f"It takes: {', '.join(_FIELDS)}.")
    if not (steps := fields.get("steps")):
        raise Invalid(f"{source} has no steps.", "List them under steps, each with an id and what it does.")
    if isinstance(steps, dict):
        fields["steps"] = [{"id": id} | step if isinstance(step, dict) else step for id, step in steps.items()]
    return {name: value for name, value in fields.items() if value not in (None, "")}


def write(workflow: Mapping[str, Any]) -> str:
    """Text that `read` turns back into this workflow."""
    import yaml

    # Through JSON, since YAML would write a value that occurs twice as an alias.
    fields = json.loads(json.dumps({name: workflow[name] for name in _FIELDS if workflow.get(name)}))
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=100).rstrip()


def _parse(text: str, source: str) -> Any:
    import yaml

    class Loader(yaml.BaseLoader):
        """Every value stays text, as typed: YAML would make version 1.10 into 1.1, and the command true into a flag."""

        def compose_node(self, parent: Any, index: Any) -> Any:
            if self.check_event(yaml.AliasEvent):
                raise yaml.YAMLError("aliases are not supported")
            return super().compose_node(parent, index)

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = set()
            for key, _ in node.value:
                if isinstance(key, yaml.MappingNode):
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1}: a text that starts with {{{{ needs quotes")
                if str(key.value) in keys:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats {key.value}")
                keys.add(str(key.value))
            return super().construct_mapping(node, deep)

    # JSON may be indented with tabs, which YAML refuses.
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    try:
        return yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        if space := re.search(r"(?m)^ *(?:-|(?:- )?[\w-]+:)?\xa0", text):
            line = text.count("\n", 0, space.start()) + 1
            raise Invalid(f"{source} has a no-break space in line {line}.", "Type a plain space there.") from None
        raise Invalid(f"{source} cannot be read: {one_line(str(error), 300)}.", "Correct it as YAML or JSON.") from None
