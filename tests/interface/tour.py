"""The fields of results, gathered by calling the operations in the demo's workspace.

An operation that only reads, and needs no argument, is called unasked. The others are called by `tour.txt`.
"""

import re
from collections import defaultdict
from pathlib import Path

import yaml

from nexus_core.runtime import catalog, dispatch
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import KINDS

SHALLOW = ("nexus_system_pulse", "sandbox_.*", "sys_.*", "status", "status_loop_check")
"""What lies below their top fields depends on the machine, or on its speed."""
MAPS = """after aliases arguments before counts days defaults details evidence found holders input_schema inputs
    left_out most_connected output relation_types relations top_tags types value values verdicts"""
"""Objects whose keys are data, and no promise."""
COMMON = {"id", "kind", "ref", "uuid", "author", "created_at", "updated_at"}


def steps():
    lines = Path(__file__).with_name("tour.txt").read_text(encoding="utf-8").splitlines()
    listed = [line.partition(" ")[::2] for line in lines if line and not line.startswith("#")]
    named = {name for name, _ in listed}
    plain = (
        name
        for name, entry in catalog.entries().items()
        if "read" in entry["effects"] and set(entry["effects"]) <= {"read", "files"} and name not in named
        if not entry["input_schema"].get("required")
    )
    end = listed.index(("READS", ""))
    return [*listed[:end], *((name, "") for name in plain), *listed[end + 1 :]]


def fields(value, path, subject):
    """The path of each field. `PATH@KIND` stands for all the fields of a whole record."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from fields(item, f"{path}[]", subject)
    elif isinstance(value, dict) and path.rpartition(".")[2] not in MAPS.split():
        kind = KINDS.get(value.get("kind"))
        own = {*kind.fields, *kind.derived, *COMMON} if kind else set()
        if is_whole := kind and own <= value.keys():
            yield f"{path}@{kind.name}"
        for name in value.keys() - (own if is_whole else set()) - {"warning"}:
            yield (inner := f"{path}.{name}".removeprefix("."))
            if not re.fullmatch("|".join(SHALLOW), subject):
                yield from fields(value[name], inner, subject)


def results(world):
    known = {"site": world.site.url, "tests": Path(__file__).parent.parent}

    def fill(match):
        value = known
        for part in match[1].split("."):
            value = value[int(part) if part.isdecimal() else part]
        return str(value)

    found = defaultdict(set, {"kind of any sort": COMMON})
    with Context() as ctx:
        for name, arguments in steps():
            given = yaml.safe_load(f"{{{re.sub(r'[$]([a-z][a-z_0-9.]*)', fill, arguments)}}}")
            known[name] = dispatch.call(ctx, name, given)
            found[f"result {name}"] |= set(fields(known[name], "", name))
    return dict(found)
