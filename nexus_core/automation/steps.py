"""A workflow's steps: reading them as they were written, and refusing any that could not run."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any, get_args

from nexus_core.automation import actions, assistant, placeholders
from nexus_core.automation.engine import orders
from nexus_core.errors import Invalid, NexusError, NotFound
from nexus_core.runtime import catalog, command_lines, policy
from nexus_core.runtime.context import Context
from nexus_core.store.fields import BODY_LIMIT, LINE_LIMIT, Choice, Data, Field, Number, Text, Texts, shown
from nexus_core.workspace.commands import LONGEST


class _Amount(Number):
    """A workflow's file gives every value as text."""

    def clean(self, name: str, value: Any) -> float | None:
        with suppress(ValueError):
            value = float(value) if isinstance(value, str) else value
        return super().clean(name, value)


class _Allowances(Field):
    def clean(self, name: str, value: Any) -> list[str]:
        return [Choice(*get_args(assistant.Allowance)).clean(name, each) for each in _words(name, value)]


def _words(name: str, value: Any) -> list[str]:
    """A list, or one text with commas in it."""
    items = str(value).split(",") if isinstance(value, str | int) else value
    return Texts().clean(name, [str(item).lower() for item in items] if isinstance(items, list) else items)


Step = dict[str, Any]
LIMIT = 200
KINDS: dict[str, dict[str, Field]] = {
    "tool": {"arguments": Data()},
    "command": {"cwd": Text(LINE_LIMIT), "stdin": Text()},
    "prompt": {"persona": Text(LINE_LIMIT), "instructions": Text(), "model": Text(LINE_LIMIT), "allow": _Allowances()},
    "ask": {},
}
"""A step has one of these four fields, which says what it does, and may have the fields that go with it."""
_RUNNING: dict[str, Field] = {
    "retries": _Amount(0, 10),
    "retry_seconds": _Amount(0, 3_600, whole=False),
    "timeout": _Amount(0.01, LONGEST, whole=False),
    "where": Choice("here", "auto", "any"),
}
_SPELLINGS = {"name": "id", "depends_on": "needs", "dependson": "needs", "args": "arguments", "operation": "tool"}
_STAND_INS = {"string": "", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
_ID = r"[a-z0-9][a-z0-9_-]{0,39}"


def kind(step: Step) -> str:
    return next(name for name in KINDS if name in step)


@contextmanager
def naming(id: object) -> Iterator[None]:
    try:
        yield
    except NexusError as error:
        family = Invalid if isinstance(error, NotFound) else type(error)
        raise family(f"Step {id}: {error.message}", error.next_step) from None


def read_steps(written: Any) -> list[Step]:
    """Valid steps, in an order in which they can run. A step needs every step whose output it uses."""
    if not isinstance(written, list) or not 0 < len(written) <= LIMIT:
        raise Invalid(f"steps must be a list of 1 to {LIMIT} steps.", 'One is like {"id": "test", "command": "make"}.')
    found: dict[str, Step] = {}
    for number, each in enumerate(written, start=1):
        with naming(number):
            fields = spelt(each)
            id = _id(fields.pop("id", number))
        with naming(id):
            if id in found:
                raise Invalid("two steps have this id.", "Rename one.")
            found[id] = {"id": id} | _step(fields)
    for id, step in found.items():
        if unknown := [need for need in step["needs"] if need not in found]:
            hint = "Correct the id. For braces that are meant as text, write \\{{."
            raise Invalid(f"Step {id}: it needs or uses {shown(unknown[0])}, and there is no such step.", hint)
    try:
        order = TopologicalSorter({id: step["needs"] for id, step in found.items()}).static_order()
        return [found[id] for id in order]
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise Invalid(f"Step {cycle[0]} is in a cycle: {' needs '.join(cycle)}.", "Remove one of those.") from None


def spelt(written: Any) -> dict[str, Any]:
    if not isinstance(written, dict):
        raise Invalid(f"it must be an object, not {shown(written)}.", 'One is like {"id": "test", "command": "make"}.')
    names = {name: str(name).lower().replace("-", "_") for name in written}
    fields = {_SPELLINGS.get(names[name], names[name]): value for name, value in written.items()}
    if len(fields) < len(written):
        raise Invalid("it has one field under two names.", "Keep one of id and name, or of needs and depends_on.")
    return {name: value for name, value in fields.items() if value is not None}


def _id(written: Any) -> str:
    id = str(written).strip().lower()
    if not re.fullmatch(_ID, id) or id == placeholders.INPUT:
        raise Invalid(f"id cannot be {shown(written)}.", "Use up to 40 of a-z, 0-9, _ and -, but not the word input.")
    return id


def _step(fields: dict[str, Any]) -> Step:
    if len(does := [name for name in KINDS if name in fields]) != 1:
        raise Invalid(f"it must have exactly one of {', '.join(KINDS)}.", "ask is a step that you perform yourself.")
    what = does[0]
    known = {what: Text(BODY_LIMIT, required=True), "description": Text(LINE_LIMIT)} | KINDS[what]
    known |= {} if what == "ask" else _RUNNING
    needs = fields.pop("needs", [])
    if unknown := fields.keys() - known.keys():
        raise Invalid(f"it has no field {shown(min(unknown))}.", f"It takes: id, needs, {', '.join(known)}.")
    step: Step = {name: known[name].clean(name, value) for name, value in fields.items()}
    if what in ("tool", "command"):
        orders.refuse_secrets(what, {name: fields.get(name) for name in ("command", "stdin", "arguments")})
    if what == "tool":
        _check_arguments(step["tool"], step.get("arguments", {}))
    if what == "command":
        _check_command(step["command"])
    used = [path[0] for path in uses(step) if path[0] != placeholders.INPUT]
    return step | {"needs": list(dict.fromkeys([*_words("needs", needs), *used]))}


def uses(step: Step) -> Iterator[list[str]]:
    return placeholders.paths([step.get(name) for name in ("arguments", "command", "cwd", "stdin", "prompt", "ask")])


def _check_arguments(name: str, arguments: Mapping[str, Any]) -> None:
    from nexus_core.runtime.arguments import validate

    expected = catalog.entry(name)["input_schema"]["properties"]
    # What a placeholder will hold is not known yet, so something of the right type stands in for it.
    unknown = {key: expected[key] for key in arguments if key in expected and any(placeholders.paths(arguments[key]))}
    stand_ins = {key: schema.get("enum", [_STAND_INS[schema["type"]]])[0] for key, schema in unknown.items()}
    validate(catalog.load(name), {**arguments, **stand_ins})


def _check_command(command: str) -> None:
    words, operator = command_lines.read(placeholders.tightened(command))
    if any(placeholders.paths(command)) and (operator or command_lines.hidden_shell(words)):
        raise Invalid("a shell would read the data that is put into its command.", "Pass the data as stdin.")


def cast(ctx: Context, steps: list[Step]) -> list[Step]:
    """Each persona as it is now, written into its step, since the worker may have another library."""
    found = []
    for step in steps:
        with naming(step["id"]):
            role = assistant.role(ctx, *(step.get(name, "") for name in ("persona", "instructions", "model")))
        found.append(step | role if step.get("persona") else step)
    return found


def check_inputs(steps: list[Step], defaults: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """A misspelt input would leave the run to go ahead with the default."""
    used = [path[1:] for step in steps for path in uses(step) if path[0] == placeholders.INPUT]
    known = sorted({*defaults, *(fields[0] for fields in used if fields)})
    if all(used) and (unknown := given.keys() - known):
        raise Invalid(f"The workflow has no input {shown(min(unknown))}.", f"It takes: {', '.join(known) or 'none'}.")


def check_steps(ctx: Context, steps: list[Step], inputs: Mapping[str, Any]) -> None:
    """Refuse, before any step runs, what this caller may not do or has not supplied."""
    for step in steps:
        with naming(step["id"]):
            for source, *fields in uses(step):
                if source == placeholders.INPUT and fields and fields[0] not in inputs:
                    raise Invalid(f"it uses the input {fields[0]}, which was not given.", "Pass it in inputs.")
            if "tool" in step:
                actions.require(ctx, step["tool"])
            elif "command" in step:
                actions.require(ctx, "bg_start")
                policy.command(ctx, step["command"])
            elif "prompt" in step:
                assistant.check(ctx, step.get("model", ""), step.get("allow", ()))
