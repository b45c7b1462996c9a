"""The brief's optional last section: the checkout, the other projects and the machine, each on a line."""

import glob
import os
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from nexus_core import clock
from nexus_core.adapters import machine
from nexus_core.adapters.git import Place
from nexus_core.adapters.model_types import LOCAL_SERVERS
from nexus_core.runtime.context import Context
from nexus_core.store.kinds import PROJECT, TASK, THOUGHT, Record
from nexus_core.text import one_line

_TESTS = r"(?i)\b(\d{1,7}/\d{1,7})(?: tests?)? (?:green|pass)|\btests?:? (\d{1,7}/\d{1,7})\b"
_OTHERS = 5
_PROBE_SECONDS = 0.1


def lines(ctx: Context, project: Record, place: Place | None) -> list[str]:
    """Whatever is unknown is left out."""
    facts = {
        "Uncommitted diff": place and (place.run("diff", "--shortstat", "HEAD", "--") or "").strip(),
        "Tests": place and _tests(place),
        "Uncommitted elsewhere": ", ".join(_dirty_elsewhere(ctx, project)),
        **dict(_upkeep(ctx, project)),
        "Local model servers up": ", ".join(_servers(ctx)),
        "Memory": _pressure(),
        "Store": _store(ctx),
        "Suggested title": _title(ctx, project),
    }
    return [f"- {name}: {one_line(fact, 200)}" for name, fact in facts.items() if fact]


def _tests(place: Place) -> str:
    for entry in (place.run("log", "--no-show-signature", "-z", "--max-count=10", "--format=%h %B") or "").split("\0"):
        if found := re.search(_TESTS, entry[:20_000]):
            return f"{found[1] or found[2]}, by the message of {entry.split()[0]}"
    return ""


def _dirty_elsewhere(ctx: Context, project: Record) -> Iterator[str]:
    latest = "(SELECT max(id) FROM events WHERE project_id = r.id) DESC"
    others = ctx.records.select(PROJECT, "r.id != :id AND r.root != ''", project, order=latest, limit=_OTHERS)
    for other in others:
        if ctx.time_left(1) > 0.5 and (status := Place(other["root"], deadline=ctx.deadline).status()) and status[1]:
            yield f"{other['name']} ({len(status[1]):,})"


def _upkeep(ctx: Context, project: Record) -> Iterator[tuple[str, str]]:
    """The periodic risk scan and digest of the last day, oldest first."""
    recent = "SELECT message, at FROM events WHERE at >= :since AND +project_id = :id AND type = 'upkeep' ORDER BY at"
    since = clock.stamp(ctx.clock() - timedelta(hours=24))
    for message, at in ctx.db.rows(recent, {"since": since, "id": project["id"]}):
        name, _, found = message.partition(": ")
        yield one_line(name, 40), f"{found} ({clock.ago(at, ctx.clock())})"


def _servers(ctx: Context) -> Iterator[str]:
    for name, default in LOCAL_SERVERS.items():
        with suppress(OSError, ValueError):
            url = urlsplit(ctx.settings.text(f"{name}_url").strip() or default)
            port = url.port or (443 if url.scheme == "https" else 80)
            if url.hostname:
                socket.create_connection((url.hostname, port), _PROBE_SECONDS).close()
                yield name


def _pressure() -> str:
    percent = machine.memory()["percent"]
    return f"{percent:.0f}% in use{', nearly full' * (percent >= 95)}" * (percent >= 85)


def _store(ctx: Context) -> str:
    backups = glob.glob("nexus-*.db", root_dir=(folder := os.path.join(ctx.home, "backups")))
    backed_up = "never backed up"
    with suppress(OSError, ValueError):
        newest = datetime.fromtimestamp(max(os.path.getmtime(os.path.join(folder, name)) for name in backups), UTC)
        backed_up = f"last backup {clock.ago(clock.stamp(newest), ctx.clock())}"
    size = ctx.db.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    return f"{size / 1e6:,.1f} MB, {backed_up}"


def _title(ctx: Context, project: Record) -> str:
    for kind, status in ((THOUGHT, "active"), (TASK, "in_progress")):
        if found := ctx.records.first(kind, "r.project_id = :id AND r.status = :status", project | {"status": status}):
            return one_line(kind.title(found), 60)
    return ""
