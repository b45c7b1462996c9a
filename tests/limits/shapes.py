"""Inputs below the limits, in ordinary shapes and in those that make patterns and parsers go back over their text."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.limits.capped import Input, tool
from tests.limits.outside import fetch
from tests.limits.stated import calendar, guard, hook, importing, skill, workflow


class Shape(NamedTuple):
    name: str
    size: int
    """Ten times this is still below the limit."""
    make: Callable[[int], Input]
    once_slow: bool = False
    """It took minutes once, and is quick enough for the suite now."""


def repeated(piece, characters):
    return piece * (characters // len(piece))


def numbered(pattern, number):
    return "".join(pattern.replace("@", str(each)) for each in range(number))


def _text(name, make, piece, size=90_000, *, once_slow=False):
    return Shape(name, size, lambda n: make(repeated(piece, n)), once_slow)


def _remember(text):
    return tool("nexus_store_memory", content=f"a{text}a")


def _decision(start, name):
    return lambda text: importing("adr", name, f"# Fire\n\n{start}{text}a")


def _task(start, folder):
    head = "---\nid: task-1\ntitle: Fire\n---\n"
    return lambda text: tool(
        "nexus_import", {f"{folder}/tasks/1.md": f"{head}{start}{text}\n---\na"}, kind="backlog", path=folder
    )


def _scan(operation, name):
    return lambda text: tool(operation, {name: text}, path=name)


def _pins(name, start, end=""):
    """Ranges, so that there is nothing to look up."""
    return lambda text: _scan("scan_deps", name)(start + text + end)


def _plan(name):
    return lambda text: tool("nexus_optimize_tokens", {name: text}, task="fire f1")


def _outline(name, text):
    """The empty lines keep it from counting as minified, and so from never being parsed."""
    return _plan(name)(text + "\n" * (len(text) // 400))


def _entities(number):
    entity = {"type": "entity", "name": "kiln @", "entityType": "tool", "observations": ["It holds @ pots."]}
    return importing("mcp-memory", "memory.jsonl", numbered(json.dumps(entity) + "\n", number))


def _cartographer(number):
    tasks = [{"id": id, "title": f"Fire {id}", "status": "backlog"} for id in range(1, number + 1)]
    return importing("cartographer", "nexus.json", json.dumps({"tasks": tasks}))


def log(number):
    usage = {"input_tokens": 3, "output_tokens": 5}
    line = {"type": "assistant", "timestamp": "2026-03-14T09:30:00Z", "sessionId": "a", "cwd": "."}
    line["message"] = {"id": "m@", "model": "kiln", "usage": usage, "content": [{"type": "text", "text": "Done @."}]}
    return {"~/.claude/projects/a/a.jsonl": numbered(json.dumps(line) + "\n", number)}


def _library(number):
    skills = {n: {"name": f"s{n}", "description": "Fire", "instructions": "Fire it."} for n in range(1, number + 1)}
    return tool("skill_list", {"~/.nexus/library.json": json.dumps({"skills": skills})})


def _setup(client, name, text):
    return tool("nexus_setup_client", {name: text}, client=client)


def _drawing(characters):
    svg = (Path(__file__).parents[2] / "docs/images/dashboard.svg").read_text(encoding="utf-8")
    return _outline("fire.cpp", (svg * (characters // len(svg) + 1))[:characters])


def _anchored(text):
    """An agent opens a file that has changed since a decision was anchored in it."""
    decided = tool("nexus_record_decision", {"a.cpp": "int f() { return 1; }"}, decision="Fire", files=["a.cpp#f"])
    opened = hook("PostToolUse", files={"a.cpp": text}, tool_name="Read", tool_input={"file_path": "a.cpp"})
    return opened._replace(before=decided)


def _ran(text):
    return hook("PostToolUse", tool_name="Bash", tool_input={"command": text}, tool_response={"stdout": text})


_RULE = '[[rule]]\nid = "R@"\nmessage = "No."\ncommands = ["publish @"]\n'
_WEEKLY = "DTSTART:20250101T090000Z\nDURATION:PT1H\nRRULE:FREQ=WEEKLY"

SHAPES = [
    Shape("Memory: distinct words", 10_000, lambda n: _remember(numbered("w@x ", n))),
    _text("Memory: one word", _remember, "a"),
    _text("Memory: Chinese", _remember, "订单缓存"),
    _text("Masking: labels with no value", _remember, "token=", once_slow=True),
    _text("Masking: labels in a call", _remember, "token=1("),
    _text("Masking: secrets", _remember, "password=fake1234 "),
    _text("Masking: curl with no login", _remember, "curl "),
    _text("Masking: starts of tokens", _remember, " eyJaaaaaaaaa-"),
    Shape("Search: distinct words", 140, lambda n: tool("nexus_search", query=numbered("w@x ", n))),
    Shape("Guard: commands", 300, lambda n: guard(numbered("rm -r a@;", n))),
    _text("Guard: brackets", lambda text: guard(f"ls {text}"), "("),
    _text("Guard: SQL", guard, "delete from a where b;"),
    _text("Guard: sentences", guard, "Edit the file. ", 20_000),
    _text("Guard: blank lines", lambda text: guard(f"Please do the following:{text}a"), "\n", 20_000, once_slow=True),
    _text("Guard: a long path", lambda text: guard(f"rm -r {text}"), "a/", 20_000, once_slow=True),
    _text("Guard: switches of del", lambda text: guard(f"del '{text} '"), "/a:", 20_000, once_slow=True),
    _text("Guard: a call that never ends", lambda text: guard(f"db.a.remove({text}a"), " ", once_slow=True),
    Shape("Guard: rules", 1_000, lambda n: guard("ls", {".nexus-guardrails.toml": numbered(_RULE, n)})),
    _text("Hook: a prompt", lambda text: hook("UserPromptSubmit", prompt=text), "Fire it. ", 5_000_000),
    _text("Hook: a command and its output", _ran, "a b\n", 1_000_000),
    _text("Hook: labels with no value", _ran, "token=", 100_000),
    _text("Hook: an anchor in comments that never end", _anchored, "/* ", 11_000),
    _text("ADR: headings", _decision("", "1.md"), "# a\n", 20_000),
    _text("ADR: comments that never end", _decision("## Status\n", "2.md"), "<!-- ", once_slow=True),
    _text("ADR: a status of signs", _decision("## Status\na\n", "3.md"), "!\n", 20_000),
    _text("ADR: links that never end", _decision("## Links\n", "4.md"), "[.](: " * 600 + "\n", 40_000),
    _text("Backlog.md: blocks that never end", _task("", "open"), "<!-- COMMENTS:BEGIN -->\n", once_slow=True),
    _text("Backlog.md: spaces", _task("## Comments\nauthor:", "spaced"), " ", once_slow=True),
    Shape("Import: entities", 1_000, _entities),
    Shape("Import: Cartographer's tasks", 1_000, _cartographer),
    Shape("Import: a session's log", 5_000, lambda n: tool("nexus_import", log(n), kind="sessions")),
    Shape("Spend: a log", 10_000, lambda n: tool("nexus_spend", log(n), project="*")),
    Shape("Skill: fields", 200, lambda n: skill(numbered("k@: a\n", n))),
    Shape("Skill: parameters", 1_500, lambda n: skill(body=numbered("{{p@}} ", n))),
    Shape("Library: skills", 2_000, _library),
    _text(
        "Workflow: a long text",
        lambda text: workflow(f"name: a\nsteps:\n- id: a\n  command: a\n  stdin: a{text}"),
        "{{",
    ),
    Shape("Calendar: weekly events", 200, lambda n: calendar("work.ics", *[_WEEKLY] * n)),
    Shape("Secrets scan: one line", 5_000, lambda n: _scan("scan_secrets", "a.py")(numbered("password='a1b2c3@';", n))),
    _text("Secrets scan: digits", _scan("scan_secrets", "a.py"), "1", 190_000),
    _text("Injection scan: calls", _scan("scan_injection", "a.py"), "a = a + b\nos.system(a)\n", 20_000),
    _text("Injection scan: long chains", _scan("scan_injection", "a.js"), "a" + ".b(c)" * 400 + "\n", 20_000),
    _text("Injection scan: long lines", _scan("scan_injection", "a.js"), "var a = f(b);" * 1_500 + "\n", 20_000),
    _text("Injection scan: one line", _scan("scan_injection", "a.js"), "var a = f(b);", 190_000, once_slow=True),
    _text("Requirements: spaces", _pins("requirements.txt", "a", "b"), " ", once_slow=True),
    _text("yarn.lock: blank lines", _pins("yarn.lock", "", "__metadata:"), "\n", 50_000, once_slow=True),
    Shape(
        "pnpm-lock.yaml: packages",
        1_000,
        lambda n: _pins("pnpm-lock.yaml", "lockfileVersion: '9'\npackages:\n")(numbered("  p@: {}\n", n)),
    ),
    Shape("Reading plan: functions", 2_000, lambda n: _plan("a.py")(numbered("def f@(): pass\n", n))),
    Shape(
        "Reading plan: functions on one line",
        2_000,
        lambda n: _outline("fire.js", numbered("function f@(){}", n)),
    ),
    Shape("Reading plan: SVG named as C++", 49_000, _drawing),
    Shape("Web: paragraphs", 2_000, lambda n: fetch("page", n)),
    Shape("Web: a PDF's pages", 190, lambda n: fetch("pdf", n)),
    _text("Reading plan: one line of prose", _plan("a.md"), "fire ", 190_000),
    _text(
        "Search of files: one line",
        lambda text: tool("fs_search", {"a.txt": text}, pattern="a+b", regex=True),
        "a ",
        190_000,
    ),
    Shape(
        "Set-up: JSON",
        5_000,
        lambda n: _setup("claude", "~/.claude/settings.json", "{" + numbered('"k@": 1,\n', n) + '"a": 1}'),
    ),
    Shape(
        "Set-up: TOML", 1_000, lambda n: _setup("codex", "~/.codex/config.toml", numbered("[projects.p@]\na = 1\n", n))
    ),
]
