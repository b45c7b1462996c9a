"""`nexus hook`: one payload in, at most one JSON object out, and always exit 0.

Exit 2 would make the client discard the user's prompt, so every failure is logged and swallowed here.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nexus_core.adapters.clients.observations import Report
    from nexus_core.runtime.context import Context

TIMEOUT = 2.0
"""Seconds for locks and git together. What a locked store makes a hook miss is read from the transcript later."""
PAYLOAD_LIMIT = 64 * 2**20


def main() -> None:
    with _logged("hook"):
        if output := respond(sys.stdin.buffer.read(PAYLOAD_LIMIT + 1), guarding="--guard" in sys.argv[2:]):
            sys.stdout.write(output + "\n")
            sys.stdout.flush()


def respond(raw: bytes, *, guarding: bool = False) -> str:
    from nexus_core.adapters.clients import payloads
    from nexus_core.errors import Invalid

    if len(raw) > PAYLOAD_LIMIT:
        raise Invalid(
            f"The payload is over the limit of {PAYLOAD_LIMIT >> 20} MiB.", "It was neither kept nor checked."
        )
    try:
        payload = json.loads(raw.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise Invalid("The payload is not a JSON object.", "`nexus hook` is for clients to run; see `nexus setup`.")
    report = payloads.read(payload, os.environ)
    if not guarding and (not report.observations or _is_spare_copy(report)):
        return ""
    from nexus_core.runtime.context import Context

    with Context(actor=f"{report.client}:{report.session}", cwd=report.cwd or None, timeout=TIMEOUT) as ctx:
        if guarding:
            from nexus_tui.hooks import guard

            return guard.respond(ctx, report, payload, _logged)
        context = _start(ctx, report) if report.observations[0].what == "started" else _go_on(ctx, report)
    return json.dumps(payloads.answer(report, context)) if context else ""


def _is_spare_copy(report: "Report") -> bool:
    if report.client != "claude" or not os.environ.get("CLAUDE_PLUGIN_ROOT"):
        return False
    from nexus_core.setup import plugin

    return plugin.is_redundant(report.event)


def _start(ctx: "Context", report: "Report") -> str:
    from nexus_core.insight.brief import compose
    from nexus_core.work import capture

    relayed = False
    # The brief only reads, so it is still worth giving when the store cannot be written.
    with _logged(f"hook {report.event}"):
        if report.session and ctx.settings.flag("capture", True):
            session = capture.record(ctx, report)
            if session["echo"]:
                return ""
            relayed = session["relayed"] and report.observations[0].text == "startup"
            capture.catch_up(ctx, session["project_id"])
            if report.observations[0].text == "compact":
                from nexus_core.knowledge import first_touch

                first_touch.forget(ctx, session)
    if os.environ.get("NEXUS_ATTEMPT") and report.observations[0].text == "startup" and not ctx.hub:
        # A run's prompt has the brief already, without the advice to claim a task.
        return ""
    if ctx.hub:
        from nexus_tui.hooks import hub

        return hub.brief(ctx, report, _logged)
    return compose(ctx, relayed=relayed)["text"]


def _go_on(ctx: "Context", report: "Report") -> str:
    """Capture, then any advice. An adviser counts what it returns as told, so it is asked only if that will arrive."""
    from nexus_core.adapters.clients import payloads
    from nexus_core.work import capture, projects

    if not report.session:
        return ""
    if ctx.settings.flag("capture", True):
        session = capture.record(ctx, report)
    else:
        project = projects.find(ctx) or {"id": 0}
        session = {"agent": ctx.records.actor, "project_id": project["id"], "transcript": report.transcript}
    # What a subagent is told never reaches the agent that started it.
    listens = not report.subagent and payloads.takes_context(report)
    paths = [text for what, text, _ in report.observations if listens and what in ("opened", "edited") and text]
    advice = []
    if ctx.hub:
        from nexus_tui.hooks import hub

        advice.append(hub.send(ctx, report, paths, _logged))
    if ctx.place.has_linked_worktrees:
        with _logged("hook overlaps"):
            from nexus_core.insight import overlaps

            overlaps.nudge(ctx, now=any(what == "paused" for what, *_ in report.observations))
            advice.append(overlaps.advise(ctx, session["agent"]) if listens else "")
    if not listens:
        return ""
    if paths and not ctx.hub:
        with _logged("hook first touch"):
            from nexus_core.knowledge import first_touch

            advice.append(first_touch.advise(ctx, session, paths))
    with _logged("hook fuel"):
        from nexus_core.insight import fuel_warning

        advice.append(fuel_warning.advise(ctx, session))
    return "\n".join(filter(None, advice))


@contextmanager
def _logged(where: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001
        from nexus_core.runtime import failures

        known = failures.record(where, error)
        with suppress(OSError):
            print(f"nexus: {known}", file=sys.stderr)
