"""Every parser that Nexus has of its own, each with good inputs to start from. None of them connects anywhere."""

import json
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from pathlib import Path

from nexus_core import masking
from nexus_core.adapters import ics
from nexus_core.adapters.clients import limits, streams, transcripts
from nexus_core.automation import placeholders, schedules, steps, workflow_file
from nexus_core.errors import Invalid
from nexus_core.gateway.proxy import schemas
from nexus_core.gateway.web import addresses
from nexus_core.insight import fuel_entry, spend_prices, status_line
from nexus_core.knowledge import periods, personas, skill_file, symbols
from nexus_core.runtime import command_lines, dispatch, settings
from nexus_core.store import library
from nexus_core.store.kinds.base import parse_ref
from nexus_core.transfer import sources
from nexus_core.workspace.guardrails import rule_files
from nexus_core.workspace.reading import imports
from nexus_core.workspace.scans import injection, lock_files
from nexus_tui.hooks import hook
from nexus_tui.shell import themes
from tests.support import call
from tests.workspace.test_scan_deps import LOCKS

TESTS = Path(__file__).parent.parent
NOW = datetime(2027, 3, 29, 7, tzinfo=UTC)
PARSERS = {}
"""By name: a function of a context and a text, and its good inputs."""


def parser(*seeds):
    return lambda function: PARSERS.setdefault(function.__name__, (function, seeds))[0]


def files(pattern):
    return [path.read_text("utf-8") for path in sorted(TESTS.glob(pattern))]


def saved(name, text):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogatepass"))
    return str(path)


def imported(ctx, kind, name, text):
    shutil.rmtree(Path.home() / kind, ignore_errors=True)
    saved(f"{kind}/{name}", text)
    return call(ctx, "nexus_import", kind=kind, path=str(Path.home() / kind), dry_run=True)


@parser("task:12", "decision:3", "12")
def refs(ctx, text):
    parse_ref(text)


@parser("2026-03-14T09:30:00+02:00", "14th March 2026 9:30 PM", "2026/03/14", "20260314")
def dates(ctx, text):
    sources.time({"date": text}, "date")
    fuel_entry.moment(text, "date")


@parser("0 9 * * mon-fri", "@daily", "*/5 1-3 L * *", "0 0 0 1,15 jan 5#2")
def cron(ctx, text):
    schedules._next(text, "Europe/Prague", NOW)


@parser('KILN-42 "src/oven.py" NOT 缓存', "what changed 3 weeks ago", "on 14 March 2026", "in May 2026", "last 10 days")
def queries(ctx, text):
    periods.named_in(text, date(2027, 3, 29), date(2027, 3, 1))
    call(ctx, "nexus_search", query=text)


@parser("""git commit -m "it's $HOME" && echo 'a b' | tee \\"x""", 'cmd /c "dir C:\\a b" ^& x')
def command_splitting(ctx, text):
    for windows in (True, False):
        command_lines.hidden_shell(command_lines.read(text, windows=windows)[0])


@parser(*(line[5:].replace("⏎", "\n") for line in files("fixtures/guardrails/actions.txt")[0].splitlines() if line))
def guard(ctx, text):
    call(ctx, "nexus_mindkit_check", action=text)


@parser("OVEN_API_KEY=fake1234.tail5678 postgres://app:fakepw@db.invalid/x", 'password: "fake 1" --token fake12345')
def secrets(ctx, text):
    assert all(0 <= start <= end <= len(text) for _, start, end in masking.find(text))
    masking.bare_urls(masking.mask(text))


SKILL = """---
name: fire-kiln
description: Use when: a firing is due
tags: [kiln, glaze]
model: 1.10
since: 2026-03-14
metadata:
  nexus-defaults: '{"cone": "6"}'
---
Fire to cone {{cone}}.
"""


@parser(SKILL)
def front_matter(ctx, text):
    personas.from_markdown(text, "kiln")
    skill_file.write(skill_file.read(text, "kiln"))


@parser(*files("fixtures/transfer/adr-tools/*.md"), *files("fixtures/transfer/madr/*.md"))
def adr(ctx, text):
    imported(ctx, "adr", "0001-kiln.md", text)


@parser(*files("fixtures/transfer/backlog/tasks/*.md"))
def backlog(ctx, text):
    imported(ctx, "backlog", "tasks/task-1.md", text)


@parser("---\nname: Kiln\ndescription: Port\nmetadata:\n  type: project\n  modified: 2026-03-14\n---\nIt is 6100.\n")
def claude_memory(ctx, text):
    imported(ctx, "claude-memory", "kiln.md", text)


@parser(*files("fixtures/transfer/memory.jsonl"))
def mcp_memory(ctx, text):
    imported(ctx, "mcp-memory", "memory.jsonl", text)


@parser(*files("fixtures/transfer/cartographer.json"))
def cartographer(ctx, text):
    imported(ctx, "cartographer", "nexus.json", text)


@parser(*files("fixtures/transfer/export.json"))
def export(ctx, text):
    call(ctx, "nexus_import", kind="nexus", path=saved("export.json", text), dry_run=True)


def _tables(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        db.row_factory = sqlite3.Row
        names = [row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {
            name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in names if "_fts" not in name
        }


@parser(json.dumps(_tables(TESTS / "fixtures/transfer/prime.db"), default=repr))
def prime(ctx, text):
    """The text stands for a database, whose columns take any value. What cannot be put into one is left out."""
    with closing(sqlite3.connect(path := saved("prime.db", ""), isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        tables = dispatch.parse(text, "tables")
        for name in tables if isinstance(tables, dict) else ():
            with suppress(sqlite3.Error, ValueError, TypeError, LookupError, AttributeError, OverflowError):
                db.execute(f"CREATE TABLE [{name}] ({', '.join(f'[{column}]' for column in tables[name][0])})")
                for row in tables[name]:
                    db.execute(f"INSERT INTO [{name}] VALUES ({', '.join('?' * len(row))})", list(row.values()))
    call(ctx, "nexus_import", kind="prime", path=path, dry_run=True)


@parser(*files("fixtures/capture/claude.jsonl"), *files("fixtures/capture/*/chats/*"), *files("fixtures/capture/roll*"))
def transcript(ctx, text):
    path = saved("logs/sessions.jsonl", text)
    for client in transcripts.CLIENTS:
        transcripts.unread(client, path, 0)
        streams.Stream(client).feed(text)
    limits.from_codex_log(path)
    call(ctx, "nexus_import", kind="sessions", path=path, dry_run=True)


@parser(*files("logs/claude/projects/*/b*.jsonl"), *files("logs/codex/**/*.jsonl"), *files("logs/gemini/**/*.jsonl"))
def usage_log(ctx, text):
    names = (".claude/projects/a/b.jsonl", ".codex/sessions/rollout-a.jsonl", ".gemini/tmp/a/chats/session-a.jsonl")
    for name in names:
        saved(name, text)
    call(ctx, "nexus_spend", project="*")
    for table in ctx.db.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'spend%'"):
        ctx.db.rows(f"DELETE FROM {table}")


@parser(*(line for text in files("fixtures/capture/*-hooks.jsonl") for line in text.splitlines()))
def hook_payload(ctx, text):
    text = text.replace("/home/dev/orchard", Path.cwd().as_posix()).replace("/home/dev", Path.home().as_posix())
    for guarding in (True, False):
        hook.respond(text.encode(errors="surrogatepass"), guarding=guarding)


_WINDOW = {"used_percentage": 65, "resets_at": 4_000_000_000}


@parser(json.dumps({"session_id": "wren", "rate_limits": {"five_hour": _WINDOW, "seven_day": _WINDOW}}))
def status_line_payload(ctx, text):
    if isinstance(payload := dispatch.parse(text, "payload"), dict):
        status_line.reported_gauges(ctx, payload)
        status_line.render(*status_line.read(ctx, payload), ctx.clock(), width=80, colour=False)


@parser('capture = "no"\nTrash-Days = 30\ntoolsets = ["core", "memory"]\n[memory_sources]\nnotes = "notes"\n')
def config(ctx, text):
    read = settings.Settings(os.path.dirname(saved("settings/config.toml", text)))
    read.words("toolsets"), read.flag("capture", True), read.number("trash_days", 30, 0, 1_000)


@parser('as_of = 2026-03-14\n[models]\n"kiln-1" = [{ from = 2026-03-14, input = 3, long_above = 200000 }]\n')
def prices(ctx, text):
    spend_prices.Prices(os.path.dirname(saved("prices/prices.toml", text))).family("kiln-2")


@parser('dark = true\nprimary = "#82aaff"\naccent = "rgb(1, 2, 3)"\nline = "hsl(240, 50%, 50%)"\nmuted = "red"\n')
def theme(ctx, text):
    themes.load(str(Path(saved("own/themes/kiln.toml", text)).parent.parent))


@parser(*files("fixtures/guardrails/guardrails.toml"))
def rules(ctx, text):
    for rule in rule_files.read(saved("rules.toml", text), may_relax=True)[0]:
        list(rule_files.covered(rule, ["db/migrations/1.sql"]))


@parser(json.dumps({"skills": {"1": skill_file.read(SKILL)}, "personas": {"1": personas.from_markdown(SKILL)}}))
def library_file(ctx, text):
    library.dump(os.path.dirname(saved("shelves/library.json", text)))


_SETTINGS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "chime"}]}]}, "mcpServers": {"kiln": {}}}


@parser(json.dumps(_SETTINGS | {"statusLine": {"type": "command", "command": "line"}}), '{\n // Mine\n "a": [1,],\n}\n')
def client_settings(ctx, text):
    saved(".claude/settings.json", text), saved(".gemini/settings.json", text)
    for client in ("gemini", "claude"):
        for remove in (False, True):
            call(ctx, "nexus_setup_client", client=client, remove=remove, apply=False)


@parser('# Mine\nmodel = "kiln"\n[mcp_servers.nexus]\ncommand = "a"\nargs = ["b"]\n[features]\nhooks = false\n')
def codex_settings(ctx, text):
    saved(".codex/config.toml", text)
    for remove in (False, True):
        call(ctx, "nexus_setup_client", client="codex", remove=remove, apply=False)


WORKFLOW = """name: release
inputs: {version: "1.10"}
steps:
  test: {command: "make test V={{input.version}}", retries: 2, timeout: 60}
  note:
    tool: nexus_create_task
    arguments: {title: "{{test.items.0}}"}
    needs: [test]
"""


@parser(WORKFLOW, json.dumps(workflow_file.read(WORKFLOW, "")))
def workflow(ctx, text):
    written = workflow_file.read(text, "file")
    steps.check_steps(ctx, steps.read_steps(written["steps"]), {"version": "1"})


@parser("make V={{ input.version }} \\{{kept}} ${{ env.A }} {{test.items.0}}", "{{test}}")
def template(ctx, text):
    known = {"value": {"version": "1", "items": [1]}, "text": ""}
    placeholders.fill(text, {source: known for source, *_ in placeholders.paths(text)})


@parser(*(content for content, _ in LOCKS.values()))
def lock_file(ctx, text):
    for name in LOCKS:
        with suppress(Invalid):
            lock_files.read(name, lambda: text)


@parser("import a.b\nfrom . import (c,\n d)\nclass K:\n  def f(self, x):\n    os.system('a' + x)\n", "use a::{b, c};")
def source_code(ctx, text):
    text = text.encode(errors="replace").decode()
    for name in ("a.py", "a.ts", "a.rs", "a.md"):
        imports.named(text, name), symbols.spans(text, name), list(injection.injections(name, text))


_SCHEMA = {
    "anyOf": [
        {"properties": {"a": {"$ref": "#/$defs/A"}}, "required": ["a"]},
        {"properties": {"b": {"type": "array"}}},
    ],
    "$defs": {"A": {"type": ["string", "null"], "enum": ["x"], "allOf": [{"description": "d", "default": "x"}]}},
}


@parser(json.dumps([{"name": "fire", "description": "Fire it", "inputSchema": _SCHEMA, "annotations": {"title": "F"}}]))
def proxied_schema(ctx, text):
    if isinstance(listed := dispatch.parse(text, "tools"), list):
        json.dumps(schemas.sort_out("kiln", listed))


@parser("https://user@kiln.invalid:8080/a%20b?c#d", "http://[2001:db8::1]:80/", "kiln.invalid/é", "http://192.0.2.1")
def url(ctx, text):
    addresses.Rules().permits(*addresses.endpoint(addresses.clean(text)), None)


KEYS = {
    "schemaVersion": 1,
    "tavily": [{"label": "a", "apiKey": "fake-key-12345678", "status": "cooldown"}],
    "brave": [],
}


@parser(json.dumps(KEYS))
def key_file(ctx, text):
    call(ctx, "nexus_import_keys", path=saved("keys.json", text))
    ctx.db.rows("DELETE FROM search_keys")


CALENDAR = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:standup
SUMMARY:Stand-up
DTSTART;TZID=Europe/Prague:20270301T100000
DURATION:PT15M
RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=MO,TU;COUNT=50
EXDATE;TZID=Europe/Prague:20270330T100000
END:VEVENT
END:VCALENDAR
"""


@parser(CALENDAR)
def calendar(ctx, text):
    ics._expanded(saved("work.ics", text), NOW, NOW.replace(day=30))
