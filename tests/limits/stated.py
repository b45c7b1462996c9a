"""The limits on what Nexus reads: how to make an input of any size, and the words that refuse it."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from tests.limits.capped import BATCH, Input, is_fault, tool

MIB = 2**20


class Limit(NamedTuple):
    name: str
    most: int
    refusal: str
    """A pattern."""
    make: Callable[[int], Input]
    far: int = 10
    """How many times the limit is far past it."""
    costly: bool = False
    """It takes seconds to make or to refuse, so only the benchmark tries it."""
    cuts: bool = False
    """The call succeeds without the excess, and `refusal` is how it says so."""

    def refuses(self, output):
        """A scan reports a file that it cannot read, and goes on, and the sandbox code that it stopped.

        Calls before the last one only prepare it.
        """
        last = output.rstrip().rpartition("\n")[2]
        failed = '"ok": true' not in last or bool(
            re.search(r'"status": "unknown"|"exit_code": (?!0)|"skipped_total": 1', last)
        )
        return (failed or self.cuts) and not is_fault(output) and bool(re.search(self.refusal, output))


def names(number):
    return [f"n{each}" for each in range(number)]


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def aliases(levels):
    """YAML that stands for nine to the power of `levels` items, the last of which is `*a`."""
    lines = [f"k{n}:\n  &k{n} [{', '.join([f'*k{n - 1}' if n else 'x'] * 9)}]" for n in range(levels)]
    return "\n".join([*lines, f"all: &a [*k{levels - 1}]\n"])


def skill(front="", body="Fire it."):
    return tool("skill_save", markdown=f"---\nname: kiln\ndescription: Fire\n{front}\n---\n{body}")


def importing(kind, name, content):
    return tool("nexus_import", {name: content}, kind=kind, path=name)


def workflow(text):
    return Input(("workflows", "save", "flow.yaml"), files={"flow.yaml": text})


def calendar(name, *events):
    body = "".join(f"BEGIN:VEVENT\nUID:{uid}\n{event}\nEND:VEVENT\n" for uid, event in enumerate(events))
    return tool("nexus_calendar_file_runway", {name: f"BEGIN:VCALENDAR\n{body}END:VCALENDAR\n"}, path=name)


def guard(action, files=None):
    return tool("nexus_mindkit_check", files, action=action)


def hook(event, *options, files=None, **fields):
    return Input(
        ("hook", *options), json.dumps({"hook_event_name": event, "session_id": "wren", **fields}), files or {}
    )


def dotted(parts):
    return "a." * (parts - 1) + "a = 1\n"


def _text(name, most, operation, field, /, **others):
    return Limit(name, most, f"{most:,}", lambda n: tool(operation, **{field: "a" * n}, **others))


def _file(name, most, refusal, operation, file, **others):
    return Limit(name, most, refusal, lambda n: tool(operation, {file: n}, path=file, **others))


def _own_file(name, most, refusal, file, *command):
    return Limit(name, most, refusal, lambda n: Input(command, files={file: n}), far=1_000)


def _frame(size):
    message = {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"a": "a" * size}}
    return Input(("mcp",), json.dumps(message) + "\n")


def _batch_line(size):
    return Input(BATCH, '{"tool": "sys_echo", "args": {"message": "' + "a" * size + '"}}\n')


def _folder(kind, pattern, number):
    return {f"{kind}/{pattern.format(n)}": "" for n in range(number)}


def _pages(number):
    return [f"https://pages.invalid/{name}" for name in names(number)]


_DEEP = "nested|recursion"
_KEY = "32 parts"
_EVERY_SECOND = ";".join(f"BY{unit}={','.join(map(str, range(60)))}" for unit in ("MINUTE", "SECOND"))

LIMITS = [
    _text("A memory", 1_000_000, "nexus_store_memory", "content"),
    _text("A description", 1_000_000, "nexus_create_task", "description", title="Fire"),
    _text("A handover", 1_000_000, "nexus_update_handover", "content"),
    _text("A title", 4_000, "nexus_create_task", "title"),
    _text("A project's name", 200, "nexus_create_task", "project", title="Fire"),
    Limit("A tag", 200, "200", lambda n: tool("nexus_create_task", title="Fire", tags=["a" * n])),
    Limit("Items in a list", 1_000, "1,000", lambda n: tool("nexus_create_task", title="Fire", tags=names(n))),
    Limit("Nesting of data", 32, _DEEP, lambda n: tool("context_save", state=json.loads(nested(n)))),
    Limit("Nesting of JSON", 1_000, _DEEP, lambda n: Input(BATCH, nested(n) + "\n"), far=1_000),
    _text("A search query", 10_000, "nexus_search", "query"),
    _text("A recall query", 10_000, "nexus_recall_memory", "query"),
    Limit("A line of call --batch", 16 * MIB, "16 MB", _batch_line),
    Limit("An MCP message", MIB, "1 MiB", _frame, far=100, costly=True),
    Limit("A hook's payload", 64 * MIB, "64 MiB", lambda n: hook("UserPromptSubmit", prompt="a" * n), 4, costly=True),
    Limit("Text on standard input", 1_000_000, "1,000,000", lambda n: Input(("remember", "-"), "a" * n), far=100),
    _own_file("config.toml", 1_000_000, "1,000,000", "~/.nexus/config.toml", "workspace"),
    _own_file("prices.toml", 1_000_000, "1,000,000", "~/.nexus/prices.toml", "spend"),
    _own_file("A rule file", 1_000_000, "1,000,000", ".nexus-guardrails.toml", "rules"),
    _own_file("library.json", 50_000_000, "50,000,000", "~/.nexus/library.json", "skills"),
    _own_file("A client's settings", 64 * MIB, "64 MB", "~/.claude/settings.json", "setup", "claude", "--yes"),
    Limit(
        "A dotted key in rules",
        32,
        _KEY,
        lambda n: Input(("rules",), "", {".nexus-guardrails.toml": dotted(n)}),
        10_000,
    ),
    Limit(
        "A dotted key in a lock file",
        32,
        _KEY,
        lambda n: tool("scan_deps", {"uv.lock": dotted(n)}, path="uv.lock"),
        10_000,
    ),
    Limit(
        "Nesting in config.toml",
        1_000,
        _DEEP,
        lambda n: Input(("workspace",), files={"~/.nexus/config.toml": "a = " + "[" * n}),
        far=500,
    ),
    Limit("A skill's instructions", 200_000, "200,000|1,000,000", lambda n: skill(body="a" * n)),
    Limit("A skill's front matter", 20_000, "20,000", lambda n: skill("k: " + "a" * n)),
    Limit("Nesting in a skill", 32, _DEEP, lambda n: skill("k:\n  " + "[" * n + "]" * n), far=300),
    Limit("YAML aliases in a skill", 1, "alias", lambda n: skill(aliases(n)), far=30),
    Limit(
        "Skills in one import",
        1_000,
        "1,000",
        lambda n: tool("skill_import", _folder("skills", "s{}/SKILL.md", n), path="skills"),
        costly=True,
    ),
    _text("A persona's prompt", 100_000, "agent_create", "instructions", name="potter", description="Pots"),
    Limit(
        "An entity's observations",
        1_000,
        "1,000",
        lambda n: tool("memory_kg_add_entity", name="a", observations=names(n)),
    ),
    Limit(
        "An observation", 100_000, "100,000", lambda n: tool("memory_kg_add_entity", name="a", observations=["a" * n])
    ),
    *(
        _file(f"An import of kind {kind}", 2**30, "1,073,741,824", "nexus_import", f"{kind}.data", kind=kind)
        for kind in ("nexus", "cartographer", "prime", "mcp-memory")
    ),
    _file("An imported Markdown file", 1_000_000, "1,000,000", "nexus_import", "0001-large.md", kind="adr"),
    Limit(
        "Imported front matter", 64_000, "64,000", lambda n: importing("adr", "0002.md", f"---\nk: {'a' * n}\n---\n")
    ),
    Limit(
        "Nesting in front matter", 1_000, "YAML", lambda n: importing("adr", "0003.md", f"---\nk: {'[' * n}\n---\n"), 60
    ),
    Limit(
        "YAML aliases in front matter",
        1,
        "must be text",
        lambda n: importing("adr", "0004.md", f"---\n{aliases(n)}title: *a\n---\n"),
        far=30,
    ),
    Limit("Nesting in imported JSON", 1_000, _DEEP, lambda n: importing("cartographer", "deep.json", nested(n)), 1_000),
    Limit(
        "Markdown files in one import",
        50_000,
        "50,000",
        lambda n: tool("nexus_import", _folder("many", "{}.md", n), kind="adr", path="many"),
        far=2,
        costly=True,
    ),
    _file("A key file", 5 * MIB, "5,242,880", "nexus_import_keys", "keys.json"),
    Limit(
        "Keys", 1_000, "1,000", lambda n: tool("nexus_import_keys", document={"schemaVersion": 1, "brave": names(n)})
    ),
    _file("A calendar file", 20 * MIB, "20 MB", "nexus_calendar_file_runway", "large.ics"),
    Limit("Events", 10_000, "10,000", lambda n: tool("nexus_calendar_runway", events=[{"start": "9:00"}] * n)),
    Limit(
        "Years of a rule for every second",
        20,
        "limit of 10 s",
        lambda n: calendar("busy.ics", f"DTSTART:{2025 - n:04}0101T000000Z\nRRULE:FREQ=HOURLY;{_EVERY_SECOND}"),
        far=100,
        costly=True,
    ),
    Limit("A workflow file", 1_000_000, "1,000,000", workflow, far=1_000),
    Limit("YAML aliases in a workflow", 1, "aliases", lambda n: workflow(aliases(n)), far=30),
    Limit("Nesting in a workflow", 1_000, _DEEP, lambda n: workflow("[" * n), far=500),
    Limit(
        "Steps of a workflow",
        200,
        "200",
        lambda n: tool("workflow_create", name="long", steps=[{"id": id, "ask": "Go on?"} for id in names(n)]),
    ),
    _text("An action for the guard", 1_000_000, "nexus_mindkit_check", "action"),
    Limit("Words of a command", 10_000, "10,000", lambda n: guard("ls" + " a" * n)),
    Limit("Words in substitutions", 10_000, "10,000", lambda n: guard("ls " + "`a`" * n)),
    Limit("Words from variables", 10_000, "10,000", lambda n: guard(f"x='{'a ' * 500}'; rm" + " $x" * (n // 500)), 400),
    Limit("Text from variables", 1_000, "1,000,000", lambda n: guard(f"x={'a' * 1_000}; rm " + "$x" * n), far=400),
    Limit("Nesting of a command", 24, "24 deep", lambda n: guard("ls " + "$(" * n), far=10_000),
    _file("A file to read", 100_000_000, "100,000,000|100 MB", "fs_read", "large.txt"),
    _text("A path", 4_096, "fs_read", "path"),
    _text("A search pattern", 1_000, "fs_search", "pattern"),
    _text("A glob", 1_000, "fs_list", "glob"),
    Limit(
        "A pattern that backtracks",
        60,
        "takes too long",
        lambda n: tool("fs_search", {"a.txt": "a" * n + "!"}, pattern="(a|aa)+$", regex=True, path="a.txt"),
        costly=True,
    ),
    _text("A command to run", 100_000, "cmd_execute", "command"),
    Limit(
        "Files for the sandbox",
        1_000,
        "1,000",
        lambda n: tool("sandbox_run", code="1", files=dict.fromkeys(names(n), "")),
    ),
    _file("A lock file", 100 * MIB, "100 MB", "scan_deps", "package-lock.json"),
    Limit("An image", 30_000_000, "30 MB", lambda n: tool("vision_analyze", {"a.png": n}, image="a.png")),
    _text("A question for the Overseer", 10_000, "nexus_ask_overseer", "question"),
    _text("A task for agents", 200_000, "agent_route", "task"),
    _text("A web search", 20_000, "tavily_search", "query"),
    Limit("Pages in one extract", 20, "from 1 to 20", lambda n: tool("tavily_extract", urls=_pages(n)), far=1_000),
    Limit("Memories to forget, by id", 10_000, "10,000", lambda n: tool("nexus_forget_memory", ids=[*range(1, n + 1)])),
    Limit("Memories to confirm", 10_000, "10,000", lambda n: tool("nexus_confirm_memory", ids=[*range(1, n + 1)])),
    Limit("Saved state", 1_000_000, "1,000,000", lambda n: tool("context_save", state={"a": ["token=a"] * (n // 10)})),
    Limit("A job's seconds", 86_400, "86,?400", lambda n: tool("bg_start", command="true", timeout=n)),
    Limit("Attempts in a run", 16, "workers.* 16", lambda n: tool("nexus_run_board", command="true", workers=n)),
    Limit("Tasks of a board", 1_000, "max_tasks.* 1,?000", lambda n: tool("nexus_run_board", max_tasks=n)),
    Limit(
        "A job's arguments",
        5_000_000,
        "5,000,000",
        lambda n: tool("bg_start", tool="sys_echo", arguments={"message": "a" * n}),
        far=3,
    ),
    Limit(
        "Nesting of scanned code",
        1_000,
        r'"skipped": \["deep.py"',
        lambda n: tool("scan_injection", {"deep.py": "a = " + "(\n" * n + "1" + ")\n" * n}, path="deep.py"),
        far=100,
        costly=True,
    ),
]
